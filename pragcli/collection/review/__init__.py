"""The page on which a user accepts and corrects the captions of a collection."""
