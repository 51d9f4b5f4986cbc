"""The kinds of item that a run can hold. Whatever depends on the kind is a field of its record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

IMAGE_TEXT_LISTENER = "google/siglip-base-patch16-224"


@dataclass(frozen=True, kw_only=True)
class ItemKind:
    """Everything that differs between kinds of item, such as photos, colours and texts."""

    name: str  # as a run stores it
    # What a pretrained model is given of an item, or None if only trained models can read it.
    content: Literal["image", "text"] | None
    # The models that `train` offers, with the features that each reads. The first is the default.
    trainable: Mapping[str, str | None] = field(default_factory=dict)
    listener: str | None = None  # the judge, where the user names none
    tokenizer: str = "nltk"  # of the metrics that compare with references
    # The search settings that differ from the paper's for pairs of photos.
    decoding: Mapping[str, Any] = field(default_factory=dict)
    # Whether a speaker can only caption the set of trials that it was cross-validated on.
    cross_validated: bool = False


PHOTOS = ItemKind(
    name="photos",
    content="image",
    trainable={"attend": "grid", "show-tell": "pooled", "blind": None, "listener": "pooled"},
    listener=IMAGE_TEXT_LISTENER,
)
REGIONS = ItemKind(
    name="regions",
    content="image",
    trainable={"show-tell": "region", "listener": "region"},
    listener=IMAGE_TEXT_LISTENER,
)
COLORS = ItemKind(
    name="colors", content=None, trainable={"color": "colors", "listener": "colors"}, listener="l0"
)
ENTITIES = ItemKind(
    name="entities",
    content=None,
    trainable={"learned-s1": "attributes", "learned-s0": "attributes"},
    decoding={"beam": 20},
    cross_validated=True,
)
TEXTS = ItemKind(
    name="texts",
    content="text",
    listener="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    tokenizer="sacrebleu",
    decoding={"lam": 0.5, "beam": 3},
)

KINDS = {kind.name: kind for kind in (PHOTOS, REGIONS, COLORS, ENTITIES, TEXTS)}
