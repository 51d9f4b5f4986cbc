"""The `train` command: a lesson, handed to the one loop and kept in the run."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.workers import ShardFinished, WorkerGroup
from pragcli.data.workspace import Workspace
from pragcli.models import presets
from pragcli.models.loading import CROSS_VALIDATED, Models
from pragcli.store.files import fingerprint, write_jsonl
from pragcli.store.run import Facts, Recipe, command_line
from pragcli.training.loop import Schedule, fit
from pragcli.training.plan import TrainingPlan
from pragcli.training.planning import TrainOptions, plan_training


def train(
    *, run: Path | str | None = None, device: str = "cpu", force: bool = False, **options: Any
) -> Facts:
    """Train a speaker or listener. The options are the command's, as `Request` lists them."""
    asked, space, workers = TrainOptions(**options), Workspace(run), WorkerGroup.join()
    models, preset = Models(space, device), asked.preset or space.data.options["preset"]
    plan = plan_training(models, asked, preset)
    usual = presets.schedule(preset, plan.config.model, space.kind.name, plan.start is not None)
    given = {name: value for name, value in asdict(asked).items() if name in usual and value}
    schedule, name = Schedule(**usual | given, seed=asked.seed), asked.name or _usual_name(plan)
    if plan.start and plan.start.name == name:
        raise UserError(f"--name {name} is the speaker that this starts from; choose another.")

    def build(folder: Path) -> Facts:
        torch.manual_seed(asked.seed)
        task = replace(plan.task(schedule.epochs, folder), mixed_precision=asked.mixed_precision)
        log.info("Training %s on %d sentences.", name, len(task.examples))
        history = fit(task, schedule, folder, workers)
        if not workers.is_main:
            raise ShardFinished
        write_jsonl(folder / "history.jsonl", history)
        best = [epoch for epoch in history if epoch["kept"]][-1]
        teachers = (named for named in (plan.start, plan.reward) if named)
        return {
            "best_epoch": best["epoch"],
            "measure": task.measure,
            "val": best["val"],
            "steps": schedule.epochs * -(-len(task.examples) // schedule.batch_size),
            "vocabulary": fingerprint(plan.config.symbols),
            "knows_classes": bool(plan.config.classes),
            "teachers": sorted({name for teacher in teachers for name in teacher.names}),
        }

    sources = (part.artifact for part in (plan.start, plan.reward, plan.trials) if part)
    recipe = Recipe(
        f"models/{name}",
        _command(replace(asked, name=name), plan),
        _options(asked, plan, preset) | asdict(schedule),
        [space.data, *filter(None, sources)],
    )
    if workers.is_main:
        return {"name": name} | space.run.make(recipe, build, force).facts
    if not space.run.reusable(recipe, force):
        build(space.run.draft_path(recipe))
    raise ShardFinished


def _usual_name(plan: TrainingPlan) -> str:
    model = plan.config.model
    if model in CROSS_VALIDATED and plan.trials:
        return f"{plan.trials.name}-{model.removeprefix('learned-')}"
    return plan.objective if plan.start or plan.objective != "likelihood" else model


def _options(asked: TrainOptions, plan: TrainingPlan, preset: str) -> Facts:
    """What decides the model. Usual values are left out, so that a new option outdates nothing."""
    config, objective, temperature = plan.config, plan.objective, float(plan.temperature)
    unusual = {
        "finetune_encoder": asked.finetune_encoder,
        "half": plan.half,
        "mixed_precision": asked.mixed_precision,
        "char": config.unit == "char",
        "objective": objective != "likelihood" and [objective, float(plan.lam)],
        "temperature": objective.startswith("mmi") and temperature != 1 and temperature,
        "start_from": plan.start and plan.start.name,
    }
    return {
        "model": config.model,
        "class": bool(config.classes),
        "preset": preset,
        "limit": asked.limit,
        "sizes": presets.sizes(preset, config.model, plan.models.space.kind.name, config.unit),
    } | {option: value for option, value in unusual.items() if value}


def _command(asked: TrainOptions, plan: TrainingPlan) -> str:
    defaults, start = asdict(TrainOptions()), plan.start and plan.start.name
    flags = {name: value for name, value in asdict(asked).items() if value != defaults[name]}
    flags["lambda"], flags["no_class"] = flags.pop("lam", None), not flags.pop("use_class", True)
    return command_line("train", {"model": plan.config.model} | flags | {"start_from": start})
