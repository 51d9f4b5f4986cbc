"""Estimates the chance that a caption holds a false detail, and finds the phrase most in doubt."""
