"""Holds what the web servers of the study and the review share."""
