"""One reader per outside format, each giving common records."""
