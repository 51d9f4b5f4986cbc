"""Scores captions, and says which differences between systems are more than chance."""
