"""Holds the small things that every layer needs."""

DEFAULT_RUN = "runs/default"
