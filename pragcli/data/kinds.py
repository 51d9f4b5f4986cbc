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
    listener: str | None = None  # the judge, where the user names none
    tokenizer: str = "nltk"  # of the metrics that compare with references
    # The search settings that differ from the paper's for pairs of photos.
    decoding: Mapping[str, Any] = field(default_factory=dict)
    # Whether a speaker can only caption the set of trials that it was cross-validated on.
    cross_validated: bool = False
    word_unit: str = "word"  # how a trained model splits captions under --unit word
    # Whether MMI training takes nearest neighbours as distractors, where no trials are named.
    trains_on_neighbours: bool = False


PHOTOS = ItemKind(
    name="photos",
    content="image",
    listener=IMAGE_TEXT_LISTENER,
    trains_on_neighbours=True,
)
REGIONS = ItemKind(
    name="regions",
    content="image",
    listener=IMAGE_TEXT_LISTENER,
)
COLORS = ItemKind(name="colors", content=None, listener="l0", word_unit="piece")
ENTITIES = ItemKind(
    name="entities",
    content=None,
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
