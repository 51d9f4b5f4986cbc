"""Builds sets of trials: justifications, mined pairs and issues."""
