"""The `describe` command."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.data.growing import GrowingTable
from pragcli.data.workspace import Workspace
from pragcli.decoding.settings import MethodLike, Settings, find_method, gather_settings
from pragcli.experiment.captioner import Captioner
from pragcli.experiment.describing import Describer, Description
from pragcli.experiment.describing_defaults import (
    answering_prompt,
    usual_method,
    usual_prompt,
    usual_speaker,
)
from pragcli.models.image_files import ImageFiles
from pragcli.models.options import ModelOptions
from pragcli.models.speakers.served.address import is_url


def describe(
    photos: Path | str | Sequence[Path | str],
    *,
    boxes: Sequence[Sequence[float]] = (),
    every: bool = False,
    distractors: int = 2,
    question: str | None = None,
    explain: bool = False,
    method: MethodLike | None = None,
    speaker: Any = None,
    listener: Any = None,
    prompt: str | None = None,
    model: str | None = None,
    revision: str | None = None,
    dtype: str = "auto",
    trust_remote_code: bool = False,
    run: Path | str | None = None,
    device: str = "cpu",
    mixed_precision: bool = False,
    batch_size: int | None = None,
    out: Path | str | None = None,
    force: bool = False,
    on_each: Callable[[Description], None] = lambda _: None,
    parameters: Mapping[str, Any] | None = None,
    **settings: Any,
) -> list[Description]:
    """Say what sets a photo apart from others. This needs no run and no training.

    Args:
        photos: A target photo and its distractors, or a folder, whose photos are all described.
        boxes: A target and its distractors in one photo, each as x, y, width and height in pixels.
        every: Whether to describe each listed photo, as in a folder.
        distractors: How many look-alikes each photo is set against, in a folder or with `every`.
        question: A question that the captions should answer.
        explain: Whether to give each word's evidence for the target.
        method: A built-in method's name, a reference such as `FILE.py:NAME`, or your method.
        speaker: A Hugging Face id or folder, a server's URL, a model of `run`, a reference, or
            your speaker.
        listener: The listener that guides a method that needs one.
        prompt: A pretrained speaker's prompt, as `instruction | opening words`.
        model: The model's name on the server, if the speaker is a server's URL.
        revision: The branch, tag or commit of a Hugging Face speaker.
        dtype: `auto`, `float32`, `bfloat16` or `float16`, for pretrained models that decode.
        trust_remote_code: Whether a Hugging Face model may run its own code.
        run: The run directory, which is read only if a model was trained in it.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
        mixed_precision: Whether to compute in bfloat16 where that is safe.
        batch_size: How many photos are described at once.
        out: A `.csv` or `.jsonl` file that is written as the work goes on.
        force: Whether to replace that file.
        on_each: A function that is called with each description as soon as it is ready.
        parameters: Settings by name, as `--set` gives them.
        **settings: The method's settings, such as `lam` and `beam`.

    Returns:
        One `Description` for each photo that is described.

    Example:
        >>> [description] = pragcli.describe(["mine.jpg", "other.jpg"])
        >>> print(description.caption)
    """
    paths = [Path(photos)] if isinstance(photos, Path | str) else list(map(Path, photos))
    if explain and is_url(speaker):
        raise UserError(
            "--explain needs each word's probability for every photo, which a server does not "
            "give. Leave it out, or use a --speaker from Hugging Face."
        )
    found = find_method(method or usual_method(speaker, listener, question, settings, parameters))
    speaker = usual_speaker(found, speaker, question)
    given = gather_settings([found], settings, parameters)
    Settings(found, **given)  # a value out of range is refused before anything is read
    if "cell" in found.inputs and question is None:
        raise UserError(f"--method {found.name} needs --question.")
    within("--distractors", distractors, 1, limits.DISTRACTORS)
    if not every and len(boxes or paths) - 1 > limits.DISTRACTORS:
        raise UserError(f"A photo takes up to {limits.DISTRACTORS} distractors; try --all.")
    options = ModelOptions(
        speaker=speaker,
        reranker=listener,
        prompt=usual_prompt(found, speaker) if prompt is None else prompt,
        model=model,
        revision=revision,
        dtype=dtype,
        device=device,
        mixed_precision=mixed_precision,
        batch_size=batch_size,
        trust_remote_code=trust_remote_code,
    )
    table = None if out is None else GrowingTable(Path(out), force)
    with tempfile.TemporaryDirectory() as scratch, options.precision():
        source = ImageFiles(paths, boxes, Path(scratch), device)
        models = options.models(Workspace(run), source)
        asked = answering_prompt(models, speaker, question) if prompt is None else None
        captioner = Captioner(models, found, replace(options, prompt=asked or options.prompt))
        describer = Describer(captioner, options, source, given, explain)
        trials = describer.trials(every or bool(source.folder), distractors, question)
        return describer.describe(trials, table, on_each)
