"""Holds the tasks of a study. NAME.py defines `TASK`, and NAME.html is its part of the page."""
