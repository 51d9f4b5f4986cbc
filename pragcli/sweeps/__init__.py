"""Tries settings on val, and records the best."""
