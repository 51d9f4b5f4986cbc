"""One thin, typed function for each command."""
