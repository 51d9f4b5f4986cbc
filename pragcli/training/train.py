"""Carries out a training plan, and stores the model in the run."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch

from pragcli.core.files import fingerprint, write_jsonl
from pragcli.core.progress import log
from pragcli.core.workers import ShardFinished, WorkerGroup
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.options.resolving import command
from pragcli.run.directory import Facts, Recipe, command_line
from pragcli.training.loop import fit
from pragcli.training.options import TrainOptions
from pragcli.training.plan import TrainingPlan, plan_training
from pragcli.training.task import make_task


@command(TrainOptions)
def train(options: TrainOptions) -> Facts:
    """Train a speaker or a listener on a run's data, and store it in the run.

    A finished model is reused, and an interrupted training resumes.

    Returns:
        A dictionary with the model's `name`, the `best_epoch` whose weights were kept, that
        epoch's validation score `val` (None without validation data), the `measure` of that
        score, the number of `steps`, a fingerprint of the `vocabulary`, whether the model
        `knows_classes`, and the `teachers` that it started from or was rewarded by.

    Example:
        >>> facts = pragcli.train(run="runs/birds", model="attend", epochs=10)
        >>> facts["name"], facts["measure"]
        ('attend', 'cider_d')
    """
    workers = WorkerGroup.join()
    plan = plan_training(Models(Workspace(options.run), options.device), options)
    return train_or_reuse(plan, workers, options.force)


def train_or_reuse(plan: TrainingPlan, workers: WorkerGroup, force: bool) -> Facts:
    """Return the planned model's name and facts, training it unless the run already has it.

    Only the main worker returns. The others raise `ShardFinished` when their part is done.
    """
    run, recipe, build = plan.workspace.run, _recipe(plan), partial(_train, plan, workers)
    if workers.is_main:
        return {"name": plan.name} | run.make(recipe, build, force).facts
    if not run.reusable(recipe, force):
        build(run.draft_path(recipe))
    raise ShardFinished


def _train(plan: TrainingPlan, workers: WorkerGroup, folder: Path) -> Facts:
    """Train the model into `folder`, and return the facts that its manifest records."""
    schedule = plan.schedule
    torch.manual_seed(schedule.seed)
    task = make_task(plan, folder)
    log.info("Training %s on %d sentences.", plan.name, len(task.examples))
    history = fit(task, schedule, folder, workers)
    if not workers.is_main:
        raise ShardFinished
    write_jsonl(folder / "history.jsonl", history)
    best = [epoch for epoch in history if epoch["kept"]][-1]
    teachers = (model for model in (plan.start, plan.reward) if model)
    return {
        "best_epoch": best["epoch"],
        "measure": task.measure,
        "val": best["val"],
        "steps": schedule.epochs * -(-len(task.examples) // schedule.batch_size),
        "vocabulary": fingerprint(plan.config.symbols),
        "knows_classes": bool(plan.config.classes),
        "teachers": sorted({name for teacher in teachers for name in teacher.names}),
    }


def _recipe(plan: TrainingPlan) -> Recipe:
    sources = (part.artifact for part in (plan.start, plan.reward, plan.trials) if part)
    return Recipe(
        f"models/{plan.name}",
        _command(plan),
        _stored_options(plan) | asdict(plan.schedule),
        [plan.workspace.data, *filter(None, sources)],
    )


def _stored_options(plan: TrainingPlan) -> Facts:
    """Return the options that decide the model, by which a run knows whether to reuse it."""
    options, config, objective = plan.options, plan.config, plan.objective
    temperature = float(options.temperature)
    # These are left out at their defaults, so that adding an option outdates no stored model.
    optional = {
        "finetune_encoder": options.finetune_encoder,
        "half": plan.half,
        "max_length": options.max_length,
        "mixed_precision": options.mixed_precision,
        "char": config.unit == "char",
        "objective": objective.pragmatic and [objective.name, float(plan.lam)],
        "temperature": objective.contrastive and temperature != 1 and temperature,
        "start_from": plan.start and plan.start.name,
    }
    return {
        "model": config.model,
        "class": bool(config.classes),
        "preset": plan.preset,
        "limit": options.limit,
        "sizes": plan.spec.sizes_for(plan.preset, config.unit),
    } | {option: value for option, value in optional.items() if value}


def _command(plan: TrainingPlan) -> str:
    """Return the command line that trains the same model again."""
    given = {
        k: v
        for k, v in plan.options
        if plan.options.is_given(k) and k not in ("run", "device", "force")
    }
    given["lambda"], given["no_class"] = given.pop("lam", None), not given.pop("use_class", True)
    start = plan.start and plan.start.name
    return command_line(
        "train", {"model": plan.config.model} | given | {"name": plan.name, "start_from": start}
    )
