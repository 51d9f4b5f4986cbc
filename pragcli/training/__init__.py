"""The one training loop, and the losses that plug into it."""
