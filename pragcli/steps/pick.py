"""The `pick` command: the listener's side, on photos that belong to no run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from scipy.special import softmax

from pragcli.common import limits
from pragcli.common.errors import UserError
from pragcli.common.text import tidy
from pragcli.listeners.image_text import DEFAULT_LISTENER
from pragcli.steps.listening import find_listener
from pragcli.steps.loose_photos import LoosePhotos
from pragcli.steps.models import Models
from pragcli.steps.workspace import Workspace
from pragcli.store.records import Context


def pick(
    sentence: str,
    photos: Path | str | Sequence[Path | str],
    *,
    boxes: Sequence[Sequence[float]] = (),
    listener: str | None = None,
    trust_remote_code: bool = False,
    run: Path | str | None = None,
    device: str = "cpu",
) -> dict[str, float]:
    """The probability that the sentence means each photo, or each of the `boxes` in one photo."""
    if not 0 < len(sentence := tidy(sentence)) <= limits.CAPTION_CHARACTERS:
        raise UserError(
            f"The sentence must have from 1 to {limits.CAPTION_CHARACTERS:,} characters."
        )
    paths = [Path(photos)] if isinstance(photos, Path | str) else list(map(Path, photos))
    with tempfile.TemporaryDirectory() as scratch:
        album = LoosePhotos(paths, boxes, Path(scratch), device)
        if len(ids := list(album.content)) < 2:
            raise UserError("There is nothing to pick from: give two photos or two --box, or more.")
        models = Models(Workspace(run), device, trust_remote_code, album)
        named = find_listener(models, listener or DEFAULT_LISTENER)
        album.suit(named, models.space)
        [scores] = named.model([sentence], [list(map(Context, ids))])
    return dict(zip(ids, softmax(scores).tolist(), strict=True))
