"""The ngram listener tells which class a sentence is about, without seeing any photo."""

from collections.abc import Sequence

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from pragcli.core.errors import UserError, format_list
from pragcli.core.records import Item
from pragcli.core.text import words
from pragcli.models.listeners.protocol import Candidates


class NgramListener:
    """A naive Bayes classifier over words and word pairs, fitted to the training captions."""

    def __init__(self, training: Sequence[Item]) -> None:
        examples = [(text, item.label) for item in training if item.label for text in item.captions]
        if not examples:
            raise UserError("The ngram listener needs training captions with classes.")
        captions, labels = zip(*examples, strict=True)
        # These settings were chosen by accuracy on the human captions of CUB's val photos.
        min_count = 3 if len(captions) > 100 else 1
        self._counts = CountVectorizer(
            tokenizer=words,
            token_pattern=None,
            lowercase=False,
            ngram_range=(1, 2),
            min_df=min_count,
        )
        self._classifier = MultinomialNB(alpha=0.3, fit_prior=False)
        self._classifier.fit(self._counts.fit_transform(captions), labels)
        self._columns = {label: n for n, label in enumerate(self._classifier.classes_)}

    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        if unknown := {c.label for each in candidates for c in each} - set(self._columns):
            raise UserError(
                f"The ngram listener saw no training captions of {format_list(unknown)}."
            )
        scores = self._classifier.predict_log_proba(self._counts.transform(sentences))
        return [
            row[[self._columns[context.label] for context in contexts]].tolist()
            for row, contexts in zip(scores, candidates, strict=True)
        ]
