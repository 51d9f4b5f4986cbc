"""Captions trials with a method and its models, and keeps the captions in a run."""
