"""Collects the options that went into a saved row, to tell whether only seeds set two apart."""

from typing import Any

from pragcli.captioning.choice import summarize
from pragcli.run.directory import Artifact, Facts, Run

# Fingerprints of what a seed draws: the items' splits, and the trials that come with them.
_DRAWN = ("captions or splits", "of")


class Lineage:
    """Holds the options of every artifact behind a row, by the artifact's and the option's name.

    Attributes:
        seeds: The seeds, and the fingerprints of what seeds drew.
    """

    def __init__(self, run: Run, row: Facts) -> None:
        self._run = run
        self._options: Facts = {}
        self._by_seed: set[str] = set()  # options whose values may follow from the seed
        self.seeds: Facts = {}
        self._add_needs(row.get("needs", {}), "captions")

    def differences(self, other: "Lineage") -> list[str]:
        """Return the options that differ, other than seeds and what follows from them."""
        names = (self._options.keys() | other._options.keys()) - (self._by_seed & other._by_seed)
        return sorted(name for name in names if self._options.get(name) != other._options.get(name))

    def _add_needs(self, needs: Facts, label_of_captions: str) -> None:
        for artifact in filter(None, map(self._run.find, needs)):
            is_captions = artifact.name.startswith("captions/")
            label = label_of_captions if is_captions else artifact.name
            options = self._of_captions(label, artifact) if is_captions else artifact.options
            if artifact.name == "data":
                options = options | {"captions": artifact.facts.get("captions")}
            self._add(label, options)
            self._add_needs(artifact.manifest.needs, f"captions for {label}")

    def _add(self, label: str, options: Facts) -> None:
        for key, value in options.items():
            if isinstance(value, dict):
                self._add(f"{label} {key}", value)
            elif key in ("seed", *_DRAWN):
                self.seeds[f"{label} {key}"] = value
            else:
                self._options[f"{label} {key}"] = value

    def _of_captions(self, label: str, captions: Artifact) -> Facts:
        options = captions.options
        self._by_seed |= {f"{label} settings {name}" for name in self._tuned(options)}
        if options["count"] == self._size_of_set(options):
            self._by_seed.add(f"{label} count")
        # A model that was trained in the run has a plain name, and is known by its own options.
        outside = [role for role, name in options["guides"].items() if {"/", ":"} & set(name)]
        return options | {"identities": {role: options["identities"].get(role) for role in outside}}

    def _size_of_set(self, options: Facts) -> Any:
        if trials := self._run.find("trials/{trials}.{split}".format(**options)):
            return trials.facts["trials"]
        return (data := self._run.find("data")) and data.facts["items"][options["split"]]

    def _tuned(self, options: Facts) -> set[str]:
        """Return the settings for which a sweep on val chose the captions' value among others."""
        sweeps = [
            summarize(sweep)
            for sweep in self._run.current("sweeps")
            if sweep.options["split"] == "val"
            and all(sweep.options[part] == options[part] for part in ("method", "identities"))
        ]
        return {
            name
            for sweep in sweeps
            for name, value in sweep["closest"]["settings"].items()
            if options["settings"].get(name) == value
            and any(point["settings"].get(name) != value for point in sweep["points"])
        }
