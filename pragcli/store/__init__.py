"""The run directory, and reading and writing files."""
