"""The listeners that options name: trained, pretrained, or reasoning about a speaker."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pragcli.common.errors import UserError
from pragcli.decoding.rollouts import by_bayes, draw
from pragcli.listeners.image_text import DEFAULT_LISTENER, ImageTextListener
from pragcli.listeners.pragmatic import BLEND, SamplingListener, blended
from pragcli.listeners.protocol import Candidates, Listener
from pragcli.listeners.text_text import DEFAULT_TEXT_LISTENER, TextListener
from pragcli.steps.models import SPEAKERS, Models, Named
from pragcli.steps.presets import LISTENER_SETS
from pragcli.store.files import fingerprint, read_json, write_json
from pragcli.store.records import Context

NGRAM = "ngram"
RESERVED_NAMES = (NGRAM, "none", *BLEND, "blend")


def usual_listener(models: Models, of_classes: bool) -> str | None:
    match models.album.kind:
        case "colors":
            return "l0" if models.trained_of(["listener"]) else None
        case "entities":
            return None
        case "texts":
            return DEFAULT_TEXT_LISTENER
    return NGRAM if of_classes else DEFAULT_LISTENER


def find_listener(models: Models, name: str | None) -> Named[Listener]:
    if name == NGRAM:
        from pragcli.listeners.ngram import NgramListener  # scikit-learn is slow to import

        return Named(NGRAM, lambda: NgramListener(models.space.split("train")), of_classes=True)
    if name is not None and name in (*BLEND, "blend"):
        return _reasoning(models, name)
    if name in models.trained_of(SPEAKERS):
        speaker = models.speaker(name)
        return Named(speaker.name, lambda: partial(by_bayes, speaker.model), speaker.artifact)
    if name is None or not models.is_pretrained(name):
        return models.trained_listener(name)
    hub = models.hub(name, "--listener")

    def load() -> Listener:
        if models.album.kind == "texts":
            return TextListener(hub, models.space.text, models.device)
        return ImageTextListener(hub, models.album.photo, models.memo(hub))

    return Named(name, load, identity=hub.identity)


def back_translator(models: Models, name: str | None, prompt: str | None) -> Named[Listener]:
    """Scores a sentence by the log-probability of translating it back into its target's source."""
    if models.album.kind != "texts":
        raise UserError("--method cyclic is for texts, from `prep-text`.")
    if name is None:
        raise UserError("--method cyclic needs a model that translates back: --reranker ID.")
    hub = models.hub(name, "--reranker")

    def load() -> Listener:
        speaker = models.pretrained(hub, prompt, str)

        def listen(sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
            sources = [models.space.text(each[0]) for each in candidates]
            return by_bayes(speaker, sources, [[sentence] for sentence in sentences])

        return listen

    return Named(name, load, identity=[hub.identity, prompt])


def _reasoning(models: Models, name: str) -> Named[Listener]:
    """l0, l1, l2 or their blend, from the run's one listener and its one speaker."""
    parts: dict[str, Named] = {}
    if name != "l1" and len(models.trained_of(["listener"])) > 1:
        raise UserError(f"--listener {name} needs a run with just one listener.")
    if name != "l0" and len(models.seeing_speakers()) > 1:
        raise UserError(f"--listener {name} needs a run with just one speaker.")
    if name != "l1":
        parts["listener"] = models.trained_listener(None)
    if name != "l0":
        parts["speaker"] = models.speaker(None)

    def sample(contexts: Sequence[Context], count: int) -> list[list[str]]:
        speaker = parts["speaker"].model
        drawn = draw(speaker, contexts, count, 0, speaker.max_length)
        return [list(map(speaker.text, sentences)) for sentences in drawn]

    def load(level: str) -> Listener:
        if level == "l0":
            return parts["listener"].model
        if level == "l1":
            return partial(by_bayes, parts["speaker"].model)
        if level == "blend":
            return partial(blended, [(load(each), weight) for each, weight in BLEND.items()])
        sets = LISTENER_SETS[models.space.data.options["preset"]]
        stamps = [artifact.manifest.stamp for part in parts.values() for artifact in part.artifacts]
        folder = models.album.memos / fingerprint([stamps, sets])
        return partial(_remembered, SamplingListener(load("l0"), sample, sets), folder)

    return Named(name, partial(load, name), parts=tuple(parts.values()))


def _remembered(
    listen: Listener, folder: Path, sentences: Sequence[str], candidates: Candidates
) -> list[list[float]]:
    """l2 takes minutes, and the blend asks it the same again."""
    if not (path := folder / f"{fingerprint([sentences, candidates])}.json").exists():
        write_json(path, listen(sentences, candidates))
    return read_json(path)
