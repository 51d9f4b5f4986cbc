"""The `train` command: a lesson, handed to the one loop and kept in the run."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from pragcli.common.errors import UserError
from pragcli.common.progress import log
from pragcli.common.team import ShareDone, Team
from pragcli.steps import presets
from pragcli.steps.lesson_plan import Request, plan_lesson
from pragcli.steps.lessons import Lesson
from pragcli.steps.models import CROSS_VALIDATED, Models
from pragcli.steps.workspace import Workspace
from pragcli.store.files import fingerprint, write_jsonl
from pragcli.store.run import Facts, Recipe, command_line
from pragcli.training.loop import Schedule, fit


def train(
    *, run: Path | str | None = None, device: str = "cpu", force: bool = False, **options: Any
) -> Facts:
    """Train a speaker or listener. The options are the command's, as `Request` lists them."""
    asked, space, team = Request(**options), Workspace(run), Team.join()
    models, preset = Models(space, device), asked.preset or space.data.options["preset"]
    lesson = plan_lesson(models, asked, preset)
    usual = presets.schedule(preset, lesson.config.model, space.kind, lesson.start is not None)
    given = {name: value for name, value in asdict(asked).items() if name in usual and value}
    schedule, name = Schedule(**usual | given, seed=asked.seed), asked.name or _usual_name(lesson)
    if lesson.start and lesson.start.name == name:
        raise UserError(f"--name {name} is the speaker that this starts from; choose another.")

    def build(folder: Path) -> Facts:
        torch.manual_seed(asked.seed)
        task = replace(lesson.task(schedule.epochs, folder), mixed_precision=asked.mixed_precision)
        log.info("Training %s on %d sentences.", name, len(task.examples))
        history = fit(task, schedule, folder, team)
        if not team.leads:
            raise ShareDone
        write_jsonl(folder / "history.jsonl", history)
        best = [epoch for epoch in history if epoch["kept"]][-1]
        teachers = (named for named in (lesson.start, lesson.reward) if named)
        return {
            "best_epoch": best["epoch"],
            "measure": task.measure,
            "val": best["val"],
            "steps": schedule.epochs * -(-len(task.examples) // schedule.batch_size),
            "vocabulary": fingerprint(lesson.config.symbols),
            "knows_classes": bool(lesson.config.classes),
            "teachers": sorted({name for teacher in teachers for name in teacher.names}),
        }

    sources = (part.artifact for part in (lesson.start, lesson.reward, lesson.trials) if part)
    recipe = Recipe(
        f"models/{name}",
        _command(replace(asked, name=name), lesson),
        _options(asked, lesson, preset) | asdict(schedule),
        [space.data, *filter(None, sources)],
    )
    if team.leads:
        return {"name": name} | space.run.make(recipe, build, force).facts
    if not space.run.reusable(recipe, force):
        build(space.run.draft_path(recipe))
    raise ShareDone


def _usual_name(lesson: Lesson) -> str:
    model = lesson.config.model
    if model in CROSS_VALIDATED and lesson.trials:
        return f"{lesson.trials.name}-{model.removeprefix('learned-')}"
    return lesson.objective if lesson.start or lesson.objective != "likelihood" else model


def _options(asked: Request, lesson: Lesson, preset: str) -> Facts:
    """What decides the model. Usual values are left out, so that a new option outdates nothing."""
    config, objective, temperature = lesson.config, lesson.objective, float(lesson.temperature)
    unusual = {
        "finetune_encoder": asked.finetune_encoder,
        "half": lesson.half,
        "mixed_precision": asked.mixed_precision,
        "char": config.unit == "char",
        "objective": objective != "likelihood" and [objective, float(lesson.lam)],
        "temperature": objective.startswith("mmi") and temperature != 1 and temperature,
        "start_from": lesson.start and lesson.start.name,
    }
    return {
        "model": config.model,
        "class": bool(config.classes),
        "preset": preset,
        "limit": asked.limit,
        "sizes": presets.sizes(preset, config.model, lesson.models.space.kind, config.unit),
    } | {option: value for option, value in unusual.items() if value}


def _command(asked: Request, lesson: Lesson) -> str:
    defaults, start = asdict(Request()), lesson.start and lesson.start.name
    flags = {name: value for name, value in asdict(asked).items() if value != defaults[name]}
    flags["lambda"], flags["no_class"] = flags.pop("lam", None), not flags.pop("use_class", True)
    return command_line("train", {"model": lesson.config.model} | flags | {"start_from": start})
