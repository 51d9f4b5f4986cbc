"""Keeps finished work in a run directory, or in a cache."""
