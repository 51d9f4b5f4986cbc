"""Defines the `status` command. It loads no model, so it starts without torch."""

from pragcli.options.resolving import command
from pragcli.report.options import StatusOptions
from pragcli.report.overview import main_artifacts, next_command, summary
from pragcli.run.directory import Facts, Run
from pragcli.run.results import saved_results, trial_scores


@command(StatusOptions)
def status(options: StatusOptions) -> Facts:
    """Return what a run holds, what is unfinished or out of date, and the next command.

    Returns:
        The path of the `run`; its `artifacts`, each with a name, summary and fault; the names of
        `unfinished` work; the saved `results`; the names of `outdated_results`; and the `next`
        command to run.

    Example:
        >>> pragcli.status(run="runs/birds")["next"]
    """
    run_dir = Run(options.run)
    artifacts = main_artifacts(run_dir)
    faults = {artifact.name: run_dir.fault(artifact) for artifact in artifacts}
    current, outdated = saved_results(run_dir)
    for row in current.values():
        trial_scores(run_dir, row)  # which names a damaged file
    return {
        "run": str(run_dir.path),
        "artifacts": [
            {"name": a.name, "summary": summary(a), "fault": faults[a.name]} for a in artifacts
        ],
        "unfinished": run_dir.unfinished(),
        "results": current,
        "outdated_results": outdated,
        "next": next_command(artifacts, faults, bool(current)),
    }
