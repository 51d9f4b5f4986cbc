"""Reads each data set, and stores its items and features in a run."""
