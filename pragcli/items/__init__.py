"""Defines the kinds of item, and offers models the items of a run or of a call."""
