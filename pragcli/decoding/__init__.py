"""The speaker protocol, the methods and the one search."""
