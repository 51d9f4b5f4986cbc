"""The `train` command: which model learns what, handed to the one loop."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from pragcli.common import limits
from pragcli.common.errors import UserError, one_of, within
from pragcli.common.progress import log
from pragcli.common.sequences import shuffled
from pragcli.common.team import ShareDone, Team
from pragcli.common.text import Vocabulary
from pragcli.datasets.tuna import FOLDS
from pragcli.encoders.symbols import attribute_vocabulary
from pragcli.steps import presets
from pragcli.steps.lessons import Lesson
from pragcli.steps.listening import RESERVED_NAMES
from pragcli.steps.models import CROSS_VALIDATED, NETS, Models, Named
from pragcli.steps.workspace import TrialSet, Workspace, plain_name
from pragcli.store.checkpoints import BEST, ModelConfig, load_checkpoint
from pragcli.store.files import fingerprint, write_jsonl
from pragcli.store.records import Item
from pragcli.store.run import Facts, Recipe, command_line
from pragcli.training.loop import Schedule, fit

# The models for each kind of item, with the features that each reads. The first is the default.
_READS: dict[str, dict[str, str | None]] = {
    "photos": {"attend": "grid", "show-tell": "pooled", "blind": None, "listener": "pooled"},
    "regions": {"show-tell": "region", "listener": "region"},
    "colors": {"color": "colors", "listener": "colors"},
    "entities": {"learned-s1": "attributes", "learned-s0": "attributes"},
}
_RARE_BELOW = {"piece": 2}  # occurrences, or else 5; among fewer captions than _FEW, all count
_FEW = 2000


def train(
    *,
    run: Path | str | None = None,
    model: str | None = None,
    name: str | None = None,
    objective: str = "likelihood",
    lam: float | None = None,
    temperature: float = 1.0,
    start_from: str | None = None,
    listener: str | None = None,
    trials: str | None = None,
    use_class: bool = True,
    finetune_encoder: bool = False,
    unit: str = "word",
    half: int | None = None,
    preset: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    limit: int | None = None,
    device: str = "cpu",
    mixed_precision: bool = False,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Train a speaker or listener on the run's training captions."""
    model = model and one_of("--model", model, NETS)
    objective = one_of("--objective", objective, presets.OBJECTIVES)
    unit = one_of("--unit", unit, ("word", "char"))
    within("--half", half, 1, 2)
    within("--lambda", lam, 0, 1)
    within("--temperature", temperature, 0.01, 100)
    within("--learning-rate", learning_rate, 1e-9, 1)
    for option, value in (("--epochs", epochs), ("--batch-size", batch_size), ("--limit", limit)):
        within(option, value, 1, limits.COUNT)
    if name is not None and plain_name(name) in RESERVED_NAMES:
        raise UserError(f"--name {name} already means something to --listener; choose another.")
    typed: Facts = {
        "lambda": lam,
        "listener": listener,
        "trials": trials,
        "half": half,
        "limit": limit,
    }
    typed |= {"temperature": temperature != 1 and temperature, "seed": seed or None}
    typed |= {"unit": unit != "word" and unit, "preset": preset}
    space, team = Workspace(run), Team.join()
    models = Models(space, device)
    preset = one_of("--preset", preset or space.data.options["preset"], presets.PRESETS)
    start = _start(models, start_from, model, objective)
    model = _model(space, model, start)
    if finetune_encoder and (model != "show-tell" or space.kind != "photos" or start):
        raise UserError("--finetune-encoder is for a new --model show-tell, on photos.")
    if objective != "likelihood" and model in ("listener", *CROSS_VALIDATED):
        raise UserError(f"--objective {objective} is not for --model {model}.")
    trial_set = _trial_set(space, trials, model, objective)
    taught = _taught(space, trial_set if model in CROSS_VALIDATED else None)

    if start and start.artifact:
        config = load_checkpoint(start.artifact.path / BEST)[0]
        half = half or start.artifact.options.get("half")
    else:
        config = _configure(space, model, preset, taught, use_class, unit)
    if finetune_encoder:
        config = config.model_copy(update={"encoder": space.encoding.options["encoder"]})
    if objective != "likelihood":  # its noise would drown the differences between contexts
        config = config.model_copy(update={"dropout": 0.0})
    if objective == "vis-exp" and not config.classes:
        raise UserError("--objective vis-exp rewards naming the class, so it needs classes.")
    reward = models.trained_listener(listener) if objective == "vis-exp" else None
    if reward and not reward.knows_classes:
        raise UserError(f"{reward.name} is not told the classes, so it can't reward naming one.")
    for flag, is_idle in {
        "--lambda": lam is not None and objective == "likelihood",
        "--temperature": temperature != 1 and not objective.startswith("mmi"),
        "--listener": listener and not reward,
        "--trials": trials and not trial_set,
        "--unit": start and unit not in ("word", config.unit),
        "--no-class": not use_class and config.classes,
    }.items():
        if is_idle:
            log.warning("%s has no effect on this model and objective.", flag)
    if half:  # whatever the seed, so that the two halves never overlap
        taught = shuffled(taught, "halves")[half - 1 :: 2]
    lam = presets.OBJECTIVES[objective] if lam is None or objective == "likelihood" else lam
    lesson = Lesson(
        models,
        config,
        shuffled(taught, seed)[:limit],
        objective,
        lam,
        temperature,
        trial_set,
        start,
        reward,
    )
    given: Facts = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    usual = presets.schedule(preset, model, space.kind, fine_tunes=start is not None)
    schedule = Schedule(**usual | {k: v for k, v in given.items() if v}, seed=seed)

    def build(folder: Path) -> Facts:
        torch.manual_seed(seed)
        task = replace(lesson.task(schedule.epochs, folder), mixed_precision=mixed_precision)
        log.info("Training %s on %d sentences.", name, len(task.examples))
        history = fit(task, schedule, folder, team)
        if not team.leads:
            raise ShareDone
        write_jsonl(folder / "history.jsonl", history)
        best = [epoch for epoch in history if epoch["kept"]][-1]
        teachers = {teacher for named in (start, reward) if named for teacher in named.names}
        return {
            "best_epoch": best["epoch"],
            "measure": task.measure,
            "val": best["val"],
            "steps": schedule.epochs * -(-len(task.examples) // schedule.batch_size),
            "vocabulary": fingerprint(config.symbols),
            "knows_classes": bool(config.classes),
            "teachers": sorted(teachers),
        }

    options = {"model": model, "class": bool(config.classes), "preset": preset, "limit": limit}
    options |= asdict(schedule) | {"sizes": presets.sizes(preset, model, space.kind, config.unit)}
    unusual = {
        "finetune_encoder": finetune_encoder,
        "half": half,
        "mixed_precision": mixed_precision,
        "char": config.unit == "char",
        "objective": objective != "likelihood" and [objective, float(lam)],
        "temperature": objective.startswith("mmi") and temperature != 1 and float(temperature),
        "start_from": start and start.name,
    }
    options |= {option: value for option, value in unusual.items() if value}
    name = name or _usual_name(model, objective, start, trial_set)
    if start and start.name == name:
        raise UserError(f"--name {name} is the speaker that this starts from; choose another.")
    needs = [
        space.data,
        *(a for part in (start, reward, trial_set) if part and (a := part.artifact)),
    ]
    flags = {"model": model, "name": name, "objective": objective, **typed, **given}
    flags |= {"no_class": not use_class, "finetune_encoder": finetune_encoder}
    flags |= {"start_from": start and start.name, "mixed_precision": mixed_precision}
    recipe = Recipe(f"models/{name}", command_line("train", flags), options, needs)
    if team.leads:
        return {"name": name} | space.run.make(recipe, build, force).facts
    if not space.run.reusable(recipe, force):
        build(space.run.draft_path(recipe))
    raise ShareDone


def _start(models: Models, name: str | None, model: str | None, objective: str) -> Named | None:
    """The speaker to fine-tune. A pragmatic objective takes the run's own, if it has one."""
    if name is None and objective != "likelihood":
        plain = [
            found
            for found, artifact in models.seeing_speakers().items()
            if model in (None, artifact.options["model"])
            and not {"objective", "start_from"} & artifact.options.keys()
        ]
        if len(plain) > 1:
            raise UserError(f"Choose the speaker to fine-tune: --start-from {'|'.join(plain)}.")
        if not plain and objective == "vis-exp":
            raise UserError("--objective vis-exp fine-tunes a speaker. Run `pragcap train` first.")
        name = plain[0] if plain else None
    return None if name is None else models.trained_speaker(name, "--start-from")


def _model(space: Workspace, model: str | None, start: Named | None) -> str:
    if space.kind not in _READS:
        raise UserError("Nothing is trained on texts. Give `decode` a pretrained --speaker.")
    if start and start.artifact:
        if model not in (None, own := start.artifact.options["model"]):
            raise UserError(f"{start.name} is a --model {own}, not {model}.")
        return own
    known, shapes = _READS[space.kind], space.encoding.facts["shapes"]
    model = model or next(name for name, reads in known.items() if reads in shapes)
    if known[one_of(f"On {space.kind}, --model", model, known)] not in (None, *shapes):
        raise UserError(f"--model {model} needs the grid. Prepare again with --grid --force.")
    return model


def _trial_set(space: Workspace, name: str | None, model: str, objective: str) -> TrialSet | None:
    """The trials to learn from, where the model or the objective needs any."""
    if model in CROSS_VALIDATED:
        return space.trial_set(name, None)
    contrasts = objective.startswith("mmi") or (model == "listener" and space.kind == "colors")
    if not contrasts or (name is None and space.kind == "photos"):
        return None
    if not (found := space.trial_set(name, "train")).trials[0].distractors:
        raise UserError(f"The trials '{found.name}' have no distractors to learn from.")
    return found


def _taught(space: Workspace, cross_validated: TrialSet | None) -> list[Item]:
    if cross_validated:
        return [space.items[trial.target.item] for trial in cross_validated.trials]
    if not (taught := [item for item in space.split("train") if item.captions]):
        raise UserError(f"{space.run.path} has no training {space.kind} with captions.")
    return taught


def _usual_name(model: str, objective: str, start: Named | None, trials: TrialSet | None) -> str:
    if model in CROSS_VALIDATED and trials:
        return f"{trials.name}-{model.removeprefix('learned-')}"
    return objective if start or objective != "likelihood" else model


def _configure(
    space: Workspace, model: str, preset: str, taught: Sequence[Item], use_class: bool, unit: str
) -> ModelConfig:
    use_class &= model != "show-tell"
    classes = sorted({item.label for item in space.items.values() if item.label and use_class})
    if model == "blind" and not classes:
        raise UserError("--model blind sees only the class, so it needs data with classes.")
    reads = None if model == "listener" and classes else _READS[space.kind][model]
    unit = "piece" if space.kind == "colors" and unit == "word" else unit
    captions = [caption for item in taught for caption in item.captions]
    if model in CROSS_VALIDATED:
        vocabulary = attribute_vocabulary(list(space.items.values()))
    else:
        rarest = _RARE_BELOW.get(unit, 5) if len(captions) >= _FEW else 1
        vocabulary = Vocabulary.build(captions, rarest, unit)
    if vocabulary.is_empty:
        raise UserError("The training captions have no words to learn.")
    return ModelConfig(
        model=model,
        symbols=vocabulary.symbols,
        unit=vocabulary.unit,
        classes=tuple(classes),
        reads=reads,
        channels=space.encoding.facts["shapes"][reads][-1] if reads else 0,
        folds=FOLDS if model in CROSS_VALIDATED else 0,
        **presets.sizes(preset, model, space.kind, unit),
    )
