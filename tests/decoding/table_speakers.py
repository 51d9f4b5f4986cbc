"""A speaker whose probabilities are a table, and direct answers to compare the search with."""

import itertools
import math
from dataclasses import dataclass

import torch

START, END, BANNED = 0, 1, 2
WORDS = (3, 4, 5)
SIZE = 6


@dataclass(frozen=True)
class TableState:
    tables: torch.Tensor  # [contexts, token before last, last token, next token]
    before: torch.Tensor
    last: torch.Tensor

    @property
    def log_probs(self):
        return self.tables[torch.arange(len(self.tables))[:, None], self.before, self.last]

    def select(self, contexts):
        return TableState(self.tables[contexts], self.before[contexts], self.last[contexts])

    def advance(self, parents, tokens):
        return TableState(self.tables, self.last.gather(1, parents), tokens)


class TableSpeaker:
    """Remembers two tokens, so that a row which follows the wrong parent shows."""

    end_tokens, banned_tokens, max_length, rows_at_once = (END,), (START, BANNED), 4, 64

    def __init__(self, seed=0, contexts=8, tables=None):
        generator = torch.Generator().manual_seed(seed)
        logits = 1.5 * torch.randn(contexts, SIZE, SIZE, SIZE, generator=generator)
        self.tables = logits.log_softmax(-1) if tables is None else tables
        self.started = []

    def start(self, contexts):
        self.started.append(list(contexts))
        first = torch.full((len(contexts), 1), START, device=self.tables.device)
        return TableState(self.tables[list(contexts)], first, first)

    def text(self, tokens):
        return " ".join(str(token) for token in tokens if token != END)

    def tokens(self, text):
        return [*map(int, text.split()), END]

    def next_probabilities(self, context, prefix):
        before, last = [START, START, *prefix][-2:]
        return self.tables[context, before, last].double().exp().tolist()

    def likelihood(self, context, tokens):
        return sum(
            math.log(self.next_probabilities(context, tokens[:place])[token])
            for place, token in enumerate(tokens)
        )

    def evidence(self, game, tokens):
        others = [math.exp(self.likelihood(context, tokens)) for context in game.distractors]
        return self.likelihood(game.target, tokens) - math.log(sum(others) / len(others))


@dataclass(frozen=True)
class Game:
    target: int
    distractors: tuple
    mates: tuple = ()

    @property
    def id(self):
        return repr(self)

    @property
    def candidates(self):
        return (self.target, *self.distractors)


GAMES = [Game(0, (1,)), Game(1, (0,)), Game(2, (3, 4, 0)), Game(5, (6, 7)), Game(3, (7,))]


def every_sentence(max_length=4):
    """Those that end within the limit, and those that it cuts."""
    for length in range(1, max_length):
        yield from ([*words, END] for words in itertools.product(WORDS, repeat=length))
    yield from map(list, itertools.product(WORDS, repeat=max_length))
