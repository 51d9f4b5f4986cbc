"""A model behind an OpenAI-compatible chat server, as a speaker that draws whole sentences."""
