"""Manages the run directory, and reads and writes files."""
