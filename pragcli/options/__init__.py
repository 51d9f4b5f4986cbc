"""Declares each option once, and settles its value."""
