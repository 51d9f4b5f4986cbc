"""Gathers the gallery's rows: what each said of the trials, and what its listener made of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pragcli.captioning.systems import decoded_systems
from pragcli.core.files import read_jsonl
from pragcli.evaluation.judging import listener_in
from pragcli.metrics.signature import signature_parts
from pragcli.run.directory import CAPTIONS, Artifact, Facts, Run
from pragcli.run.results import trial_scores, trials_of


@dataclass(frozen=True)
class Row:
    """Holds one set of captions as one listener scored it. Its mappings are by the trials' ids."""

    name: str
    trials: tuple[str, str]  # the set and the split
    said: Mapping[str, Facts]
    signature: str = ""  # of its scores, if it has any
    decoded: Artifact | None = None  # unless the captions came from an outside file
    credits: Mapping[str, float] = field(default_factory=dict)  # the saved accuracy, in per cent

    @property
    def source(self) -> str:
        """A name that the rows with the same captions share."""
        return self.decoded.name if self.decoded else f"row {self.name}"

    @property
    def options(self) -> Facts:
        """How the captions were decoded, if that is known."""
        return self.decoded.options if self.decoded else {}

    @property
    def listener(self) -> str:
        """The listener's name, with the fingerprint of its code if it is the user's own."""
        parts = signature_parts(self.signature)
        return parts.get("listener", "") + (f" ({parts['code']})" if "code" in parts else "")


def decoded_row(name: str, captions: Artifact, signature: str) -> Row:
    said = {
        line["id"]: {part: line[part] for part in ("caption", "truncated")}
        for line in read_jsonl(captions.path / CAPTIONS)
    }
    trials = captions.options["trials"], captions.options["split"]
    return Row(name, trials, said, signature, captions)


def gallery_rows(run: Run, results: Mapping[str, Facts]) -> tuple[list[Row], dict[str, str]]:
    """Return the saved rows and then the unscored captions; and why any saved row is missing."""
    systems = decoded_systems(run, results)
    scored = {system.name: system.captions for system in systems if system.signature}
    rows, missing = [], {}
    for name, scores in results.items():
        stored = trial_scores(run, scores)
        if name in scored:
            row = decoded_row(name, scored[name], scores["signature"])
        elif stored and stored.captions and all(trials_of(scores)):
            pairs = zip(stored.ids, stored.captions, strict=True)
            said = {id_: {"caption": caption} for id_, caption in pairs}
            row = Row(name, trials_of(scores), said, scores["signature"])
        else:
            missing[name] = _why_missing(scores)
            continue
        if stored and (credits := stored.metrics.get("accuracy")):
            row = replace(row, credits=dict(zip(stored.ids, credits, strict=True)))
        rows.append(row)
    for system in (system for system in systems if not system.signature):
        name = f"{system.name} (unscored)" if system.name in results else system.name
        rows.append(decoded_row(name, system.captions, ""))
    return rows, missing


def _why_missing(scores: Facts) -> str:
    if listener_in(scores["signature"]) == "study":
        return "it holds a study's answers."
    if "captions" in signature_parts(scores["signature"]):
        return "it scores people's own sentences, which the cards list as references."
    if not all(trials_of(scores)):
        return "it was not scored on one of this run's sets of trials."
    return "its captions were not kept. Save it again with `pragcap score FILE --save-as NAME`."
