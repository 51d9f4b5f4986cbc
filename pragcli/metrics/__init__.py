"""Computes caption scores, listener accuracy and their uncertainty."""
