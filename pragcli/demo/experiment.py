"""Runs the real commands on drawn birds, and picks captions to show."""

from collections.abc import Mapping, Sequence

from pragcli.captioning.decode import decode
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.records import Trial
from pragcli.core.sequences import grouped
from pragcli.datasets.prep import prep_cub
from pragcli.decoding.methods import introspective, literal
from pragcli.demo.drawn_birds import JUSTIFICATIONS, draw_birds
from pragcli.demo.options import DemoOptions
from pragcli.evaluation.score import score
from pragcli.items.workspace import Workspace
from pragcli.options.resolving import command
from pragcli.report.writing import write_report
from pragcli.run.directory import Facts, Run
from pragcli.sweeps.sweep import sweep_lambda
from pragcli.training.train import train
from pragcli.trials.build_justify import build_justify


@command(DemoOptions)
def demo(options: DemoOptions) -> Facts:
    """Draw birds, train a speaker on them, and set literal captions beside introspective ones.

    Returns:
        A few `examples` of captions, each method's `results`, and the path of the `report`.

    Example:
        >>> demo(run="runs/demo")["report"]
    """
    run, device, force = options.run, options.device, options.force
    birds = run / "drawn-birds"
    if Run(run).find("data") and not birds.is_dir():
        raise UserError(f"{run} holds another experiment. Give the demo a new `run`.")
    if not (birds / JUSTIFICATIONS).exists():
        log.info("Drawing birds into %s.", birds)
        draw_birds(birds)

    log.info("$ pragcap prep-cub")
    # Random weights see enough of flat colours, and spare the demo a download.
    prep_cub(birds, run=run, encoder="resnet18", random_weights=True, device=device, force=force)
    log.info("$ pragcap build-justify")
    build_justify(run=run, references=birds / JUSTIFICATIONS, force=force)
    log.info("$ pragcap train")
    train(run=run, epochs=8, batch_size=32, device=device, force=force)
    log.info("$ pragcap sweep-lambda")
    sweep_lambda(run=run, device=device, force=force)
    captions, results = {}, {}
    for method in (literal.name, introspective.name):
        log.info("$ pragcap decode --method %s, then score", method)
        decoded = decode(run=run, method=method, device=device, force=force)
        captions[method] = {line["id"]: line["caption"] for line in decoded.captions}
        results[method] = score(decoded.path, run=run, save_as=method, device=device)

    trials = Workspace(run).trial_set("justify", "test").trials
    log.info("$ pragcap report")
    page = write_report(run=run, device=device)["report"]
    return {"examples": example_rows(trials, captions), "results": results, "report": page}


def example_rows(trials: Sequence[Trial], captions: Mapping[str, Mapping[str, str]]) -> list[Facts]:
    """Return one trial of every second class, with its caption from each method in `captions`."""
    return [
        {"target": trial.target.label, "distractor": trial.distractors[0].label}
        | {method: captions[method][trial.id] for method in captions}
        for trial, *_ in list(grouped(trials, lambda t: t.target.label).values())[::2]
    ]
