"""Runs a whole experiment on drawn birds."""
