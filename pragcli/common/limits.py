"""The largest inputs that pragcap accepts. docs/commands.md lists them for users."""

PHOTO_PIXELS = 150_000_000
CAPTION_CHARACTERS = 10_000
CAPTION_TOKENS = 1_000
BEAM = 1_000
SAMPLES = 1_000
DISTRACTORS = 500
SWEEP_POINTS = 200
ALPHA = 1_000
LEXICON = 1_000_000  # cells
DEPTH = 1_000
COUNT = 10**9
