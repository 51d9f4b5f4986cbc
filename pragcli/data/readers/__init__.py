"""Holds one reader for each outside format. All of them return the common records."""
