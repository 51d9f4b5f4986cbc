"""Reads outside formats, builds trials, and defines kinds of item, tables and photos."""
