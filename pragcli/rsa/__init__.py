"""Computes the Rational Speech Acts model on tables. Nothing here imports torch."""
