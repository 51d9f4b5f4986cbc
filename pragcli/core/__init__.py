"""Small things that every layer needs."""

DEFAULT_RUN = "runs/default"
