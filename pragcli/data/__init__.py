"""Readers of outside formats, builders of trials, kinds of item, tables and photos."""
