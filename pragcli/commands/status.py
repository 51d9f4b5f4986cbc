"""The `status` command. It reads manifests alone, so it starts without torch."""

from pathlib import Path

from pragcli.decoding.settings import Settings, describe_settings
from pragcli.experiment.choice import POINTS, summarize
from pragcli.models.presets import DEFAULT_SPEAKER
from pragcli.store.results import saved_results
from pragcli.store.run import Artifact, Facts, Run


def status(*, run: Path | str | None = None) -> Facts:
    """What a run holds, what is unfinished or out of date, and the next command."""
    home = Run(run)
    sweeps = home.all("sweeps")
    swept = {name for sweep in sweeps for name in sweep.manifest.needs}
    artifacts = [
        *filter(None, (home.find("features"), home.find("data"))),
        *home.all("trials"),
        *home.all("models"),
        *sweeps,
        *(c for c in home.all("captions") if c.name not in swept),
    ]
    faults = {artifact.name: home.fault(artifact) for artifact in artifacts}
    current, outdated = saved_results(home)
    return {
        "run": str(home.path),
        "artifacts": [
            {"name": a.name, "summary": summary(a), "fault": faults[a.name]} for a in artifacts
        ],
        "unfinished": home.unfinished(),
        "results": current,
        "outdated_results": outdated,
        "next": _next_command(artifacts, faults, bool(current)),
    }


def summary(artifact: Artifact) -> str:
    facts, options = artifact.facts, artifact.options
    match artifact.name.split("/")[0]:
        case "features":
            shapes = (f"{kind} {'x'.join(map(str, s))}" for kind, s in facts["shapes"].items())
            return f"{facts['encoder']}: {', '.join(shapes)}"
        case "data":
            counts = ", ".join(f"{count} {split}" for split, count in facts["items"].items())
            return f"{facts['kind']}: {counts} ({facts['split']})"
        case "trials":
            return f"{facts['trials']} trials, references: {facts.get('references', 'captions')}"
        case "models":
            tested = "" if facts["val"] is None else f", val {facts['measure']} {facts['val']:.1f}"
            return f"{options['model']}, epoch {facts['best_epoch']}{tested}"
        case "sweeps" if (artifact.path / POINTS).is_file():
            best = summarize(artifact)["best"]["settings"]
            return f"{options['trials']} {options['split']}: {describe_settings(Settings(**best))}"
        case "captions":
            return f"{options['trials']}: {describe_settings(Settings(**options['settings']))}"
    return ""


def _next_command(
    artifacts: list[Artifact], faults: dict[str, str | None], has_results: bool
) -> str:
    def sound(kind: str) -> list[Artifact]:
        return [a for a in artifacts if a.name.split("/")[0] == kind and not faults[a.name]]

    for artifact in artifacts:
        if faults[artifact.name] and not artifact.name.startswith(("sweeps/", "captions/")):
            return f"pragcap {artifact.manifest.command} --force"
    if not sound("data"):
        return "pragcap prep-cub DIR (or another prep command)"
    kind = sound("data")[0].facts["kind"]
    if not sound("trials"):
        return f"pragcap {'build-justify' if sound('data')[0].facts['classes'] else 'mine-pairs'}"
    names = sorted({trials.options["name"] for trials in sound("trials")})
    which = f" --trials {names[-1]}" if len(names) > 1 else ""
    if not any(model.options["model"] not in ("blind", "listener") for model in sound("models")):
        facts = sound("data")[0].facts
        if not sound("captions"):
            if kind == "texts":
                return f"pragcap decode{which} --speaker google-t5/t5-small --prompt summarize:"
            if kind == "entities":
                return f"pragcap train{which}"
            pretrained = f"pragcap decode{which} --speaker {DEFAULT_SPEAKER}"
            return "pragcap train" if facts["items"]["train"] else pretrained
    mined = {name for trials in sound("trials") for name in trials.manifest.needs}
    if has_results:
        return "pragcap report"
    if decoded := [c for c in sound("captions") if c.name not in mined]:
        return f"pragcap score {decoded[-1].path / 'captions.jsonl'}"
    if not any(trials.options["split"] == "val" for trials in sound("trials")):
        return f"pragcap decode{which}" + " --method literal" * (kind == "entities")
    if not sound("sweeps"):
        return f"pragcap sweep-lambda --method is{which}"
    return f"pragcap decode --method {sound('sweeps')[-1].options['method']}{which}"
