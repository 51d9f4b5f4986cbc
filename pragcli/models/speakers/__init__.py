"""Models that give the next token's probability in a context."""
