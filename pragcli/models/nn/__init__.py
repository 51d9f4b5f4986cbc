"""Holds the layers that networks are built of, several of them fused for speed."""
