"""Runs studies with people: their questions, their answers, and the web page they use."""
