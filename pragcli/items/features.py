"""Computes the features of items that are not photos: colours, sets of attributes, and texts."""

from collections.abc import Sequence

import numpy as np

from pragcli.core.records import Item
from pragcli.core.text import PAD, Vocabulary, words

_TEXT_FEATURES = 4096


def color_features(items: Sequence[Item]) -> dict[str, np.ndarray]:
    """Return the HSL of each item's two distractors and then of itself, [items, 3, 3]."""
    colors = {item.id: item.color for item in items}
    return {"colors": np.array([[colors[id_] for id_ in (*i.among, i.id)] for i in items])}


def attribute_vocabulary(items: Sequence[Item]) -> Vocabulary:
    """Return the vocabulary that has one token for each attribute of the items."""
    return Vocabulary.build((" ".join(item.attributes) for item in items), 1, "attribute")


def attribute_features(items: Sequence[Item]) -> dict[str, np.ndarray]:
    """Return a table for each item, [items, rows, attributes].

    Row 0 repeats the item's fold, row 1 has its tokens, and later rows have its distractors'.
    """
    vocabulary = attribute_vocabulary(items)
    tokens = {item.id: vocabulary.encode(" ".join(item.attributes))[:-1] for item in items}
    rows = 2 + max(len(item.among) for item in items)
    features = np.full((len(items), rows, max(map(len, tokens.values()))), PAD)
    for table, item in zip(features, items, strict=True):
        table[0] = item.fold
        for row, id_ in enumerate((item.id, *item.among), 1):
            table[row, : len(tokens[id_])] = tokens[id_]
    return {"attributes": features}


def text_features(items: Sequence[Item]) -> dict[str, np.ndarray]:
    """Return TF-IDF vectors of unit length, by which `mine-pairs` finds similar texts."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counts = TfidfVectorizer(
        analyzer=lambda text: words(text) or [text],
        sublinear_tf=True,
        max_features=_TEXT_FEATURES,
        dtype=np.float32,
    )
    return {"pooled": counts.fit_transform([item.text for item in items])}
