"""Hugging Face captioners as speakers."""
