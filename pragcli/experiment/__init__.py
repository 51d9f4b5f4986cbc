"""Captioning a set of trials, and judging the captions."""
