"""The report's gallery: a sample of each set of trials, with what every method said of it."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import torch

from pragcli.core.errors import UserError
from pragcli.core.plugins import is_plugin
from pragcli.core.progress import log, progress
from pragcli.core.records import Item, Trial
from pragcli.core.sequences import grouped, shuffled
from pragcli.data.photos import BadPhoto
from pragcli.data.pictures import Pictures
from pragcli.decoding.decoder import DecodingModels
from pragcli.decoding.explain import explain
from pragcli.decoding.settings import describe_settings
from pragcli.experiment.choice import summarize
from pragcli.experiment.judging import choose_listener, listener_in
from pragcli.experiment.systems import System, decoded_systems
from pragcli.metrics.accuracy import credit
from pragcli.models.inputs import padded
from pragcli.models.listeners.protocol import Listener
from pragcli.models.loading import ModelHandle, Models
from pragcli.models.speakers.attend import AttendNet
from pragcli.models.speakers.served.address import is_url
from pragcli.report.page import data_uri
from pragcli.report.plots import swept_weights, through_best
from pragcli.store.files import fingerprint, read_jsonl
from pragcli.store.run import CAPTIONS, Facts

_SHOWN_DISTRACTORS = 3
_THUMBNAIL = 224
_QUALITY = 70


@dataclass(frozen=True)
class _Slider:
    """Holds one method's captions at each swept value of its weight."""

    method: str
    symbol: str
    best: int
    stops: dict[float, System]


class Gallery:
    def __init__(self, models: Models, limit: int, explained: bool) -> None:
        self._models, self._workspace = models, models.workspace
        self._limit, self._explained = limit, explained
        self._pictures = Pictures(models.workspace)
        self._judges: dict[str, ModelHandle[Listener]] = {}

    def sections(self, results: Mapping[str, Facts]) -> list[Facts]:
        """Return one for each set of trials and split, with the fullest first."""
        decoded = grouped(decoded_systems(self._workspace.run, results), lambda s: s.trials)
        sliders: dict[tuple[str, str], dict[tuple[str, str], _Slider]] = {}
        for sweep in map(summarize, self._workspace.run.current("sweeps")):
            if slider := self._slider(sweep):
                latest = sliders.setdefault((sweep["trials"], sweep["split"]), {})
                latest[slider.method, sweep["guides"]["speaker"]] = slider
        places = sorted({*decoded, *sliders}, key=lambda p: (-len(decoded.get(p, ())), p))
        return [
            self._section(*place, decoded.get(place, []), list(sliders.get(place, {}).values()))
            for place in progress(places, "Filling the gallery", len(places))
        ]

    def _slider(self, sweep: Facts) -> _Slider | None:
        weight = next(iter(swept_weights(sweep)), "")
        if not weight:
            return None
        points, run = through_best(sweep, weight), self._workspace.run
        stops = {
            point["settings"][weight]: System(sweep["method"], captions, sweep["signature"])
            for point in points
            if (captions := run.find(point["captions"]))
        }
        symbol = {"lam": "λ", "alpha": "α"}.get(weight, weight)
        return _Slider(sweep["method"], symbol, points.index(sweep["closest"]), stops)

    def _section(
        self, name: str, split: str, systems: list[System], sliders: Sequence[_Slider]
    ) -> Facts:
        trial_set = self._workspace.trial_set(name, split)
        everyone = [*systems, *(stop for slider in sliders for stop in slider.stops.values())]
        # Samples of --limit are nested, so in this order each system has the first few trials.
        counts = sorted({system.count for system in everyone})
        ordered = {t.id: t for n in counts for t in shuffled(trial_set.sample(n), "gallery")}
        trials = list(ordered.values())[: self._limit]
        said = {s.captions.name: self._captions(s, trials[: s.count]) for s in everyone}
        if self._explained and all(trial.distractors for trial in trials):
            for alike in grouped(everyone, lambda s: (_speakers(s), s.count)).values():
                with _optional("shading"):
                    self._explain(alike, trials[: alike[0].count], said)
        numbers = {captions: number for number, captions in enumerate(said)}

        def described(system: System) -> Facts:
            settings = describe_settings(system.captions.options["settings"])
            picked = "pick" in said[system.captions.name][0]
            return {
                "name": system.name,
                "method": system.captions.options["method"],
                "settings": settings,
                "speaker": system.speaker,
                "count": system.count,
                "listener": listener_in(system.signature) if picked else None,
                "said": numbers[system.captions.name],
            }

        return {
            "name": f"{name}, {split}",
            "total": len(trial_set.trials),
            "references": trial_set.references,
            "systems": list(map(described, systems)),
            "sliders": [
                {"method": slider.method, "symbol": slider.symbol, "best": slider.best}
                | {"stops": [described(s) | {"value": v} for v, s in slider.stops.items()]}
                for slider in sliders
            ],
            "trials": [
                self._card(trial)
                | {
                    "said": [
                        lines[place] if place < len(lines) else None for lines in said.values()
                    ]
                }
                for place, trial in enumerate(trials)
            ],
        }

    def _judge(self, system: System, trials: Sequence[Trial]) -> ModelHandle[Listener] | None:
        """Return the listener that scored these captions, if one has."""
        if (name := listener_in(system.signature)) is None:
            return None
        judge = choose_listener(self._models, trials, _loadable(name), guides=())
        return judge and self._judges.setdefault(name, judge)

    def _captions(self, system: System, trials: Sequence[Trial]) -> list[Facts]:
        lines = {line["id"]: line for line in read_jsonl(system.captions.path / CAPTIONS)}
        said = [{k: lines[trial.id][k] for k in ("caption", "truncated")} for trial in trials]
        with _optional("picks"):
            if judge := self._judge(system, trials):
                listener_scores = judge.model(
                    [s["caption"] for s in said], [t.candidates for t in trials]
                )
                for one, scores in zip(said, listener_scores, strict=True):
                    one |= {"pick": scores.index(max(scores)), "credit": credit(scores)}
        return said

    def _explain(
        self, systems: Sequence[System], trials: Sequence[Trial], said: dict[str, list[Facts]]
    ) -> None:
        """Add the words, and where the speaker looked, for systems that share their speakers."""
        options = systems[0].captions.options
        prompt = (options["identities"]["speaker"] or [None])[-1]
        named = self._models.speaker(_loadable(options["guides"]["speaker"]), prompt)
        if trials[0].contrasts_classes and not (
            named.knows_classes or "blind" in options["guides"]
        ):
            return
        speaker, blind = named.model, options["guides"].get("blind")
        models = DecodingModels(speaker, self._models.blind_speaker(blind).model if blind else None)
        captionings = [said[name] for name in dict.fromkeys(s.captions.name for s in systems)]
        tokens = [
            [speaker.tokens(one["caption"])[: -1 if one["truncated"] else None] for one in lines]
            for lines in captionings
        ]
        explained = explain(models, trials, tokens)
        for lines, sentences, found in zip(captionings, tokens, explained, strict=True):
            looks = _attention_maps(speaker, trials, sentences)
            for place, (one, words) in enumerate(zip(lines, found, strict=True)):
                one["words"] = [list(asdict(word).values()) for word in words]
                one |= {"looks": looks[place]} if looks else {}

    def _card(self, trial: Trial) -> Facts:
        shown = self._pictures.candidates(trial)[: 1 + _SHOWN_DISTRACTORS]
        return {
            "id": trial.id,
            "about": trial.issue or trial.group,
            "of_classes": trial.contrasts_classes,
            "contexts": list(map(self._context, shown)),
            "unshown": len(trial.candidates) - len(shown),
            "references": trial.references,
        }

    def _context(self, item: Item) -> Facts:
        if item.color:
            return {"color": item.css_color}
        if not item.image:
            return {"text": item.text or " ".join(item.attributes)}
        try:
            image = data_uri(self._pictures.jpeg(item, _THUMBNAIL, _QUALITY), "image/jpeg")
        except BadPhoto:
            return {"text": f"{item.image} can't be read. If the photos have moved, prep again."}
        return {"image": image, "label": item.label or item.category or item.image}


@contextmanager
def _optional(part: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        log.warning("The gallery goes without some %s: %s", part, error)


def _loadable(name: str) -> str:
    """Return the name of a model that the run records, unless it is code or an address."""
    if is_url(name):
        raise UserError(
            f"{name} is a server, which gives no word's evidence and which a report never contacts."
        )
    if is_plugin(name):
        raise UserError(f"{name} is your own code, which a report never runs.")
    return name


def _speakers(system: System) -> str:
    options = system.captions.options
    cast = [(options["guides"].get(r), options["identities"].get(r)) for r in ("speaker", "blind")]
    return fingerprint(cast)


@torch.inference_mode()
def _attention_maps(
    speaker: Any, trials: Sequence[Trial], sentences: Sequence[Sequence[int]]
) -> list[str]:
    """Return each sentence's attention as a byte for each word and place, in base 64."""
    net = getattr(speaker, "net", None)
    if not isinstance(net, AttendNet) or net.attention is None:
        return []
    inputs = speaker.inputs([trial.target for trial in trials])
    weights = net.attention_maps(inputs, padded(sentences, speaker.inputs.device))
    shades = (255 * weights / weights.amax(dim=-1, keepdim=True)).round().byte().cpu()
    return [
        base64.b64encode(rows[: len(sentence)].numpy().tobytes()).decode()
        for rows, sentence in zip(shades, sentences, strict=True)
    ]
