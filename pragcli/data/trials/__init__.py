"""Ways to choose a target's distractors."""
