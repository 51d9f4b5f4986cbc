"""Lists the captions that a run holds, under the names by which people compare them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pragcli.captioning.caption_files import read_results
from pragcli.run.directory import CAPTIONS, Artifact, Facts, Run


@dataclass(frozen=True)
class System:
    name: str
    captions: Artifact
    signature: str = ""  # of its scores, if it has any
    file: Path | None = None  # a user's copy of the captions, perhaps cut or edited

    @property
    def trials(self) -> tuple[str, str]:
        return self.captions.options["trials"], self.captions.options["split"]

    @property
    def count(self) -> int:
        return int(self.captions.options["count"])

    @property
    def speaker(self) -> str:
        return str(self.captions.options["guides"]["speaker"])

    def said(self) -> dict[str, str]:
        """Return each trial's caption, by its id in the one spelling."""
        results = read_results(self.file or self.captions.path / CAPTIONS)
        return {id_: result.caption for id_, result in results.items()}


def decoded_systems(run: Run, results: Mapping[str, Facts]) -> list[System]:
    """Return the saved results under their rows' names, then other captions under their methods'.

    Captions that only served a sweep, or the mining of pairs, are left out, and so are unsaved
    tries on a sample.
    """
    current = {captions.name: captions for captions in run.current("captions")}
    systems = [
        System(row, current[scores["captions"]], scores["signature"])
        for row, scores in results.items()
        if scores.get("captions") in current
    ]
    served = {name for a in (*run.all("sweeps"), *run.all("trials")) for name in a.manifest.needs}
    served -= {name for name, captions in current.items() if captions.facts.get("decoded")}
    served |= {system.captions.name for system in systems}
    systems += [System(c.options["method"], c) for name, c in current.items() if name not in served]
    fullest = {s.trials: s.count for s in sorted(systems, key=lambda system: system.count)}
    return numbered([s for s in systems if s.signature or s.count == fullest[s.trials]])


def numbered(systems: list[System]) -> list[System]:
    """Tell apart the systems that have one name on the same trials."""
    seen: Counter[tuple[str, ...]] = Counter()
    named = []
    for system in systems:
        seen[key := (system.name, *system.trials)] += 1
        name = system.name if seen[key] == 1 else f"{system.name} ({seen[key]})"
        named.append(replace(system, name=name))
    return named
