"""Encoders turn items, such as photos and colours, into the features that a run caches."""
