"""Chooses a target's distractors."""
