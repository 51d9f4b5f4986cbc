"""Finds the settings that a sweep on val chose for the trials that are being decoded."""

from pragcli.captioning.captioner import Captioner
from pragcli.captioning.choice import POINTS, best_point, summarize
from pragcli.core.errors import UserError
from pragcli.core.files import read_json
from pragcli.core.progress import log
from pragcli.items.workspace import TrialSet
from pragcli.options.record import Layer
from pragcli.run.directory import Artifact, Facts


def tuned_settings(
    captioner: Captioner, trials: TrialSet, named: str | None, given: Facts
) -> Layer:
    """Return the best val setting that keeps the values which the user gave, or no settings.

    It comes from the newest sweep that chose a setting for this very task. If the user has named
    a set of trials, it comes from the newest sweep on that set, whatever its shortcomings.
    """
    run = captioner.models.workspace.run
    wanted = {"split": "val", "method": captioner.method.name, "guides": captioner.guides}
    sweeps = [sweep for sweep in run.all("sweeps") if wanted.items() <= sweep.options.items()]
    sweep = _named(captioner, sweeps, named) if named else _matching(captioner, sweeps, trials)
    if sweep is None:
        return Layer("no sweep", {})
    log.info(
        "Settings that you left out come from the sweep on %d val trials of '%s', %s.",
        *(sweep.options["count"], sweep.options["trials"], sweep.path),
    )
    points = read_json(sweep.path / POINTS)
    for name, value in given.items():
        points = [point for point in points if point["settings"].get(name) == value] or points
    return Layer(f"the sweep {sweep.path}", best_point(points, sweep.options)["settings"])


def _named(captioner: Captioner, sweeps: list[Artifact], trials: str) -> Artifact:
    found = [sweep for sweep in sweeps if sweep.options["trials"].lower() == trials.lower()]
    if not found:
        raise UserError(
            f"`sweep` {trials}: {captioner.method.name} has no sweep on val with those trials and "
            "these models. Run `pragcap sweep-lambda` on them first."
        )
    return captioner.models.workspace.run.trusted(found[-1])


def _matching(captioner: Captioner, sweeps: list[Artifact], trials: TrialSet) -> Artifact | None:
    """Return the newest sweep that suits the trials, and name the newest one if it doesn't."""
    for sweep in reversed(sweeps):
        if (reason := _mismatch(captioner, sweep, trials)) is None:
            return sweep
        if sweep is sweeps[-1]:
            log.warning("Passed over %s, which %s.", sweep.path, reason)
    return None


def _mismatch(captioner: Captioner, sweep: Artifact, trials: TrialSet) -> str | None:
    """Return why a sweep's choice does not hold for these trials, or None if it does."""
    workspace, options = captioner.models.workspace, sweep.options
    if workspace.run.outdated(sweep):
        return "is out of date; run `pragcap sweep-lambda` again"
    if options["trials"] != trials.name:
        reason = f"is on the trials '{options['trials']}'"
    elif options["count"] < (whole := len(workspace.trial_set(trials.name, "val").trials)):
        reason = f"tried only {options['count']} of the {whole} val trials"
    elif not (
        captioner.identity.items() <= options.items()
        or captioner.behaviour == sweep.facts.get("behaviour")
    ):
        reason = "was made with other code, weights or another prompt"
    elif summarize(workspace.run.trusted(sweep))["best"] is None:
        reason = "found no setting within its `at_least` and `at_most`"
    else:
        return None
    return f"{reason}; `sweep` {options['trials']} takes its settings all the same"
