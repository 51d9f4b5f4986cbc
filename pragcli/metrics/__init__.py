"""Caption scores, listener accuracy and their uncertainty."""
