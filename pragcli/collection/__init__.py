"""A collection of photos with a table of their captions, which the user edits and keeps."""
