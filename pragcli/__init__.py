"""Captions that say what sets a photo apart from its look-alikes."""
