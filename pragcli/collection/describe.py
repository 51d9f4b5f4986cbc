"""Describes photos that belong to no run, from the options to the table and its exports."""

from collections.abc import Callable
from typing import Any

from pragcli.captioning.captioner import (
    Captioner,
    as_options,
    default_settings,
    refuse_unused_models,
)
from pragcli.collection.describing import Describer, DescribingOptions
from pragcli.collection.description import Description
from pragcli.collection.facts import KnownFacts
from pragcli.collection.image_files import ImageFiles
from pragcli.collection.options import DescribeOptions
from pragcli.collection.sidecars import write_sidecars
from pragcli.collection.table import CaptionTable, normal
from pragcli.collection.updating import update_table
from pragcli.collection.wording import Wording
from pragcli.core.devices import precision, resolve_device
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.workers import WorkerGroup
from pragcli.decoding.method import DecodingTask, Method
from pragcli.decoding.methods import prompted
from pragcli.decoding.settings import (
    Settings,
    find_method,
    read_settings,
)
from pragcli.items.workspace import Workspace
from pragcli.models.hub import HubModel
from pragcli.models.loading import Models
from pragcli.models.options import ModelOptions
from pragcli.models.presets import DESCRIBING_PROMPT, DESCRIBING_SPEAKER
from pragcli.models.speakers.pretrained.prompts import DEFAULT_PROMPT
from pragcli.models.speakers.served.address import is_url
from pragcli.models.speakers.served.messages import DEFAULT_INSTRUCTION
from pragcli.options.record import Layer
from pragcli.options.resolving import command
from pragcli.run.directory import Facts, Run
from pragcli.run.user_cache import scratch_folder

# Without these opening words, a small model answers in one word or ignores the question.
_ANSWER_OPENING = "In this photo,"


@command(DescribeOptions)
def describe(
    options: DescribeOptions, *, on_each: Callable[[Description], None] = lambda _: None
) -> list[Description]:
    """Say what sets a photo apart from others. This needs no run and no training.

    `on_each` is called with each description as soon as it is ready.

    Returns:
        One `Description` for each photo that is described.

    Example:
        >>> [description] = pragcli.describe(["mine.jpg", "other.jpg"])
        >>> print(description.caption)
    """
    method, given = _method(options)
    speaker, wording = options.speaker, options.part(Wording)
    table = None if options.out is None else CaptionTable(options.out)
    if (workers := WorkerGroup.join(options.shard)).size > 1 and table is None:
        raise UserError("Processes that share the work need a table to fill. Name it with `out`.")
    literal_options = options.part(ModelOptions).replace(
        prompt=options.prompt or tuned_prompt(speaker, method)
    )
    with (
        scratch_folder() as scratch,
        precision(resolve_device(options.device), options.mixed_precision),
    ):
        source = ImageFiles(options.photos, options.boxes, scratch, options.device)
        models = Models.of(options, Workspace(options.run), source, options.force)
        asked = (
            answering_prompt(models, speaker, options.question) if options.prompt is None else None
        )
        prompt = asked or literal_options.prompt
        captioner = Captioner(models, method, literal_options.replace(prompt=prompt))
        if options.facts and options.columns:
            prompt = prompt_for_facts(models, speaker, prompt)
        known = KnownFacts(
            options.facts, source.ids, prompt, options.columns, options.group_by, source.folder
        )
        every = options.every or source.folder is not None
        wanted = DescribingOptions(
            every, options.distractors, options.question, options.explain, wording, known
        )
        describer = Describer(captioner, literal_options, source, given, wanted)
        if table is None:
            descriptions = describer.describe_all(on_each)
        else:
            descriptions = update_table(
                table, describer, options.force, options.redo, on_each, workers
            )
    if long := sum(wording.is_too_long(one.caption) for one in descriptions):
        log.warning("%d captions pass the limit, as yours or with no shorter whole sentence.", long)
    if options.export:
        captions = {normal(one.image): one.caption for one in descriptions}
        folder = normal(source.folder or options.photos[0].parent)
        log.info(
            "Wrote %d files beside the photos.",
            len(write_sidecars(captions, folder, options.export)["written"]),
        )
    return descriptions


def describing_defaults(options: DescribeOptions) -> list[Layer]:
    """Return the prompt, the guide and the settings that the speaker and method leave to say."""
    (method, given), speaker = _method(options), options.speaker
    is_name = isinstance(speaker, str) and "/" not in speaker
    trained = Run(options.run).find(f"models/{speaker}") if is_name else None
    task = DecodingTask(
        characters=bool(trained and trained.options.get("char")),
        served=is_url(speaker),
        describing=True,
    )
    models = {
        "prompt": None if options.question else tuned_prompt(speaker, method),
        "guide": ImageFiles.kind.listener if method.needs == "listener" else None,
    }
    layers = default_settings(method, task, ImageFiles.kind)
    return [Layer("default", models), *as_options(layers, method, given)]


def _method(options: DescribeOptions) -> tuple[Method, Facts]:
    """Return the method and the settings in the options, which are checked before any work."""
    method = find_method(options.method)
    given = read_settings([method], options.parameters)
    Settings(method, **given)
    refuse_unused_models([method], options.part(ModelOptions))
    if "cell" in method.inputs and options.question is None:
        raise UserError(f"`method` {method.name} needs `question`.")
    if options.explain and is_url(options.speaker):
        raise UserError(
            "`explain` needs each word's probability for every photo, which a server does not "
            "give. Leave it out, or use a `speaker` from Hugging Face."
        )
    return method, given


def tuned_prompt(speaker: Any, method: Method) -> str | None:
    """Return the prompt that was tuned for this speaker, unless the method is itself a prompt."""
    return DESCRIBING_PROMPT if speaker == DESCRIBING_SPEAKER and method is not prompted else None


def answering_prompt(models: Models, speaker: Any, question: str | None) -> str | None:
    """Return a prompt that has the speaker answer in a sentence, if it can be asked at all."""
    if not (question and models.is_pretrained(speaker)):
        return None
    if is_url(speaker) or _has_chat_template(models.hub(str(speaker), "`speaker`")):
        return f"{question.replace('|', '/')} | {_ANSWER_OPENING}"
    return None


def prompt_for_facts(models: Models, speaker: Any, prompt: str | None) -> str:
    """Return the prompt before which a photo's known facts are stated."""
    if is_url(speaker):
        return prompt or DEFAULT_INSTRUCTION
    if models.is_pretrained(speaker) and _has_chat_template(models.hub(str(speaker), "`speaker`")):
        return prompt or DEFAULT_PROMPT
    raise UserError("`columns` needs a chat model as `speaker`. Put {COLUMN} in `prompt` instead.")


def _has_chat_template(hub: HubModel) -> bool:
    return any(hub.file(f"chat_template.{suffix}") for suffix in ("jinja", "json"))
