"""Holds the small things that every layer needs."""
