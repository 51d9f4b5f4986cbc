"""The `describe` command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pragcli.captioning.captioner import Captioner, refuse_unused_models
from pragcli.collection.describing import Describer, DescribingOptions
from pragcli.collection.description import Description
from pragcli.collection.facts import KnownFacts
from pragcli.collection.image_files import ImageFiles
from pragcli.collection.prompts import answering_prompt, prompt_for_facts, tuned_prompt
from pragcli.collection.sidecars import formats_named, write_sidecars
from pragcli.collection.table import CaptionTable, normal
from pragcli.collection.updating import REDO, update_table
from pragcli.collection.wording import Wording
from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, output_suffix, within
from pragcli.core.progress import log
from pragcli.core.workers import WorkerGroup
from pragcli.decoding.methods import DEFAULT_TO_DESCRIBE
from pragcli.decoding.settings import MethodLike, Settings, find_method, gather_settings
from pragcli.items.workspace import Workspace
from pragcli.models.options import ModelOptions
from pragcli.models.presets import DESCRIBING_SPEAKER
from pragcli.models.speakers.served.address import is_url
from pragcli.run.user_cache import scratch_folder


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
    shard: str | None = None,
    out: Path | str | None = None,
    force: bool = False,
    redo: str | None = None,
    export: Sequence[str] = (),
    facts: Path | str | None = None,
    columns: Sequence[str] = (),
    group_by: str | None = None,
    max_words: int | None = None,
    max_characters: int | None = None,
    prefix: str = "",
    drop_opening: bool = False,
    never: Sequence[str] = (),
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
        shard: `I/N` to describe only share I of N. The last shard to end writes `out`.
        out: A `.csv` or `.jsonl` table that is written as the work goes on. If it exists, only new
            and changed photos are described, and the user's edits stay.
        force: Whether to start that table anew. A copy of the old one is kept.
        redo: `unedited` or `nothing`: which of its captions to write again under other options.
        export: Any of `txt`, `metadata` and `xmp`, to write the captions beside the photos too.
        facts: A table of facts about each photo. `{COLUMN}` in the prompt stands for one.
        columns: The columns of `facts` that the speaker is told.
        group_by: A column of `facts`. Only photos that agree in it are told apart.
        max_words: The most words of a caption, which is still a whole sentence.
        max_characters: The most characters, likewise.
        prefix: Text to put before every caption.
        drop_opening: Whether to leave out opening words such as "A photo of".
        never: Words or phrases that no caption may use.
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
    found = find_method(method or DEFAULT_TO_DESCRIBE)
    speaker = DESCRIBING_SPEAKER if speaker in (None, "") else speaker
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
        prompt=tuned_prompt(speaker, found) if prompt is None else prompt,
        model=model,
        revision=revision,
        dtype=dtype,
        device=device,
        mixed_precision=mixed_precision,
        batch_size=batch_size,
        trust_remote_code=trust_remote_code,
    )
    refuse_unused_models([found], options)
    redo = redo and one_of("--redo", redo, REDO)
    if (formats := formats_named("--export", export)) and boxes:
        raise UserError("--export writes the captions of whole photos, and not of a --box.")
    wording = Wording(max_words, max_characters, prefix, drop_opening, _listed(never))
    if out is not None and not Path(out).exists():
        output_suffix(Path(out))
    table = None if out is None else CaptionTable(Path(out))
    if (workers := WorkerGroup.join(shard)).size > 1 and table is None:
        raise UserError("Processes that share the work need a table to fill. Name it with --out.")
    with scratch_folder() as scratch, options.precision():
        source = ImageFiles(paths, boxes, scratch, device)
        models = options.models(Workspace(run), source, force=force, given=given)
        asked = answering_prompt(models, speaker, question) if prompt is None else None
        captioner = Captioner(models, found, replace(options, prompt=asked or options.prompt))
        template = captioner.options.prompt
        template = prompt_for_facts(models, speaker, template) if facts and columns else template
        known = KnownFacts(
            Path(facts) if facts else None,
            source.ids,
            template,
            _listed(columns),
            group_by,
            source.folder,
        )
        every = every or source.folder is not None
        wanted = DescribingOptions(every, distractors, question, explain, wording, known)
        describer = Describer(captioner, options, source, given, wanted)
        if table is None:
            descriptions = describer.describe_all(on_each)
        else:
            descriptions = update_table(table, describer, force, redo, on_each, workers)
    if long := sum(wording.is_too_long(one.caption) for one in descriptions):
        log.warning("%d captions pass the limit, as yours or with no shorter whole sentence.", long)
    if formats:
        captions = {normal(one.image): one.caption for one in descriptions}
        files = write_sidecars(captions, normal(source.folder or paths[0].parent), formats)
        log.info("Wrote %d files beside the photos.", len(files["written"]))
    return descriptions


def _listed(texts: Sequence[str]) -> list[str]:
    """Return one text, which is also a sequence of texts, as a list of one."""
    return [texts] if isinstance(texts, str) else list(texts)
