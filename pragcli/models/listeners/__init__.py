"""Models that answer: given a sentence, which context?"""
