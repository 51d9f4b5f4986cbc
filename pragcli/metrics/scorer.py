"""Computes all the metrics that compare captions with references, using one tokenizer."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Self

from pragcli.metrics import java, overlap, tokens
from pragcli.metrics.uncertainty import Measure

_Metric = Callable[[Sequence[str], overlap.References], Measure]


class ReferenceScorer:
    """Scores captions against references. It checks for Java early, and starts METEOR once."""

    def __init__(self, tokenizer: str = "nltk", meteor: bool = False, spice: bool = False) -> None:
        self.tokenizer = tokenizer
        self._tokenize: Callable[[Sequence[str]], list[str]] = tokens.nltk_tokenize
        self._metrics: dict[str, _Metric] = {"bleu4": overlap.bleu4, "rouge_l": overlap.rouge_l}
        self._meteor: java.Meteor | None = None
        if self.tokenizer == "stanford":
            java.require_java("`tokenizer` stanford")
            self._tokenize = java.stanford_tokenize
        if self.tokenizer == "sacrebleu":
            self._tokenize, self._metrics["bleu4"] = overlap.sacrebleu_tokenize, overlap.sacrebleu
        if spice:
            self._metrics["spice"] = java.spice
        if meteor:
            java.require_java("`meteor`")
            self._metrics["meteor"] = self._meteor = java.Meteor()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._meteor is not None:
            self._meteor.close()

    def __call__(
        self,
        captions: Sequence[str],
        references: overlap.References,
        only: str | None = None,
        corpus: overlap.References = (),
    ) -> dict[str, Measure]:
        """Return the metrics by name. `corpus` has further references for CIDEr-D's weights."""
        documents = [*references, *corpus]
        if any(tokens.has_unspaced_script(text) for each in references for text in each):
            self.tokenizer = self.tokenizer.removesuffix("+char") + "+char"
        given = [*captions, *(text for each in documents for text in each)]
        texts = iter(self._tokenize(list(map(tokens.by_character, given))))
        captions = list(islice(texts, len(captions)))
        references = [list(islice(texts, len(each))) for each in references]
        corpus = [list(islice(texts, len(each))) for each in corpus]
        metrics: dict[str, _Metric] = {"cider_d": partial(overlap.cider_d, corpus=corpus)}
        metrics |= self._metrics
        return {
            n: metric(captions, references) for n, metric in metrics.items() if only in (None, n)
        }
