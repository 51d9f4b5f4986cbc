"""The `pick` command: the listener's side, on photos that belong to no run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from scipy.special import softmax

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.records import Context
from pragcli.core.text import tidy
from pragcli.data.workspace import Workspace
from pragcli.models.image_files import ImageFiles
from pragcli.models.listening import find_listener
from pragcli.models.loading import Models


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
        source = ImageFiles(paths, boxes, Path(scratch), device)
        if len(ids := list(source.content)) < 2:
            raise UserError("There is nothing to pick from: give two photos or two --box, or more.")
        models = Models(Workspace(run), device, trust_remote_code, source)
        named = find_listener(models, listener or source.kind.listener)
        source.suit(named, models.space)
        [scores] = named.model([sentence], [list(map(Context, ids))])
    return dict(zip(ids, softmax(scores).tolist(), strict=True))
