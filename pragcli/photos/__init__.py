"""Opens, lists and matches photos, and finds their duplicates."""
