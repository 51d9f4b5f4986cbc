"""The `pick` command: the listener's side, on photos that belong to no run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy.special import softmax

from pragcli.collection.image_files import ImageFiles
from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.records import Context
from pragcli.core.text import tidy
from pragcli.items.workspace import Workspace
from pragcli.metrics.accuracy import require_numbers
from pragcli.models.listening import find_listener
from pragcli.models.loading import Models
from pragcli.run.user_cache import scratch_folder


def pick(
    sentence: str,
    photos: Path | str | Sequence[Path | str],
    *,
    boxes: Sequence[Sequence[float]] = (),
    listener: Any = None,
    trust_remote_code: bool = False,
    run: Path | str | None = None,
    device: str = "cpu",
) -> dict[str, float]:
    """Say which photo, or which box in one photo, a sentence means.

    Args:
        sentence: A caption or a referring expression.
        photos: The candidates: photos, or one folder.
        boxes: Candidates in one photo, each as x, y, width and height in pixels.
        listener: A Hugging Face id, a model of `run`, a reference, or your listener.
        trust_remote_code: Whether a Hugging Face model may run its own code.
        run: The run directory, which is read only if `listener` was trained in it.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.

    Returns:
        Each candidate's probability, by its name.

    Example:
        >>> pragcli.pick("a brown cow lying down", ["a.jpg", "b.jpg"])
    """
    if not 0 < len(sentence := tidy(sentence)) <= limits.CAPTION_CHARACTERS:
        raise UserError(
            f"The sentence must have from 1 to {limits.CAPTION_CHARACTERS:,} characters."
        )
    paths = [Path(photos)] if isinstance(photos, Path | str) else list(map(Path, photos))
    with scratch_folder() as scratch:
        source = ImageFiles(paths, boxes, scratch, device)
        if len(ids := list(source.fingerprints)) < 2:
            raise UserError("There is nothing to pick from: give two photos or two --box, or more.")
        models = Models(Workspace(run), device, trust_remote_code, source)
        handle = find_listener(models, source.kind.listener if listener is None else listener)
        source.adapt_to(handle, models.workspace)
        [scores] = handle.model([sentence], [list(map(Context, ids))])
    require_numbers([scores])
    return dict(zip(ids, softmax(scores).tolist(), strict=True))
