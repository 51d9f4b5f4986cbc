"""Computes CIDEr-D, BLEU-4 and ROUGE-L of tokenized captions, without Java."""

import math
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from pragcli.metrics.uncertainty import Measure

References = Sequence[Sequence[str]]


def cider_d(captions: Sequence[str], references: References, corpus: References = ()) -> Measure:
    """Return CIDEr-D, with its weights from the references and the rest of a corpus."""
    if not any(text for each in references for text in each):  # pycocoevalcap would fail on it
        return Measure.mean_of([0] * len(captions))
    scored = set(map(tuple, references))
    documents = [*references, *(each for each in corpus if tuple(each) not in scored)]
    answers = {n: [captions[n] if n < len(captions) else ""] for n in range(len(documents))}
    scores = Cider().compute_score(dict(enumerate(map(list, documents))), answers)[1]
    return Measure(scores[: len(captions)])


def rouge_l(captions: Sequence[str], references: References) -> Measure:
    pairs = zip(captions, references, strict=True)
    return Measure.mean_of([Rouge().calc_score([caption], each) for caption, each in pairs])


def bleu4(captions: Sequence[str], references: References) -> Measure:
    """Return corpus BLEU from pycocoevalcap's counts, kept per caption for resampling."""
    pairs = zip(captions, references, strict=True)
    counts = [cook_test(caption, cook_refs(each), eff="closest") for caption, each in pairs]
    rows = [[c["testlen"], c["reflen"], *c["correct"], *c["guess"]] for c in counts]
    return Measure(np.array(rows, dtype=float), _bleu_from_counts)


def _bleu_from_counts(sums: np.ndarray) -> float:
    length, reference_length, correct, guessed = sums[0], sums[1], sums[2:6], sums[6:]
    if not correct.all():
        return 0.0
    return math.exp(np.log(correct / guessed).mean() + min(0, 1 - reference_length / length))


def sacrebleu_tokenize(texts: Sequence[str]) -> list[str]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    return list(map(Tokenizer13a(), texts))


def sacrebleu(captions: Sequence[str], references: References) -> Measure:
    """Return sacreBLEU's corpus score with its default settings, for text it has tokenized."""
    from sacrebleu.metrics import BLEU

    def from_counts(sums: np.ndarray) -> float:
        length, reference_length, *counts = sums.tolist()
        return BLEU.compute_bleu(counts[:4], counts[4:], length, reference_length, "exp").score

    score = BLEU(tokenize="none", effective_order=True, force=True).sentence_score
    each = [score(caption, list(refs)) for caption, refs in zip(captions, references, strict=True)]
    rows = [[one.sys_len, one.ref_len, *one.counts, *one.totals] for one in each]
    return Measure(np.array(rows), from_counts, scale=1)
