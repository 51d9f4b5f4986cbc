"""The speaker protocol, the objectives and the one search."""
