"""Speakers, listeners and encoders, and how they are found and loaded."""
