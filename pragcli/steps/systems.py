"""The captions that a run holds, under the names by which people compare them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pragcli.store.run import Artifact, Facts, Run


@dataclass(frozen=True)
class System:
    name: str
    captions: Artifact
    signature: str = ""  # of its scores, if it has any

    @property
    def trials(self) -> tuple[str, str]:
        return self.captions.options["trials"], self.captions.options["split"]

    @property
    def guides(self) -> set[str]:
        return set(self.captions.options["guides"].values())


def decoded_systems(run: Run, results: Mapping[str, Facts]) -> list[System]:
    """The saved results by their rows' names, then other current captions by their methods'.

    Captions that only served a sweep, or the mining of pairs, are left out.
    """
    current = {
        captions.name: captions for captions in run.all("captions") if not run.fault(captions)
    }
    systems = [
        System(row, current[scores["captions"]], scores["signature"])
        for row, scores in results.items()
        if scores.get("captions") in current
    ]
    served = {name for a in (*run.all("sweeps"), *run.all("trials")) for name in a.manifest.needs}
    served |= {system.captions.name for system in systems}
    systems += [System(c.options["method"], c) for name, c in current.items() if name not in served]
    return numbered(systems)


def numbered(systems: list[System]) -> list[System]:
    """Tell apart the systems that have one name on the same trials."""
    seen: Counter[tuple[str, ...]] = Counter()
    named = []
    for system in systems:
        seen[key := (system.name, *system.trials)] += 1
        name = system.name if seen[key] == 1 else f"{system.name} ({seen[key]})"
        named.append(replace(system, name=name))
    return named
