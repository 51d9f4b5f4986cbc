"""From the options of `train` to a lesson: which model, starting where, learns from what."""

from collections.abc import Sequence
from dataclasses import dataclass

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.core.progress import log
from pragcli.core.records import Item
from pragcli.core.sequences import shuffled
from pragcli.core.text import Vocabulary
from pragcli.data.readers.tuna import FOLDS
from pragcli.data.workspace import TrialSet, Workspace, plain_name
from pragcli.decoding.settings import flag
from pragcli.models import presets
from pragcli.models.checkpoints import BEST, ModelConfig, load_checkpoint
from pragcli.models.encoders.symbols import attribute_vocabulary
from pragcli.models.listening import RESERVED_NAMES
from pragcli.models.loading import CROSS_VALIDATED, NETS, ModelHandle, Models
from pragcli.training.plan import TrainingPlan

_RARE_BELOW = {"piece": 2}  # occurrences, or else 5; among fewer captions than _FEW, all count
_FEW = 2000


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """The options of `train` that decide its model."""

    model: str | None = None
    name: str | None = None
    objective: str = "likelihood"
    lam: float | None = None
    temperature: float = 1.0
    start_from: str | None = None
    listener: str | None = None
    trials: str | None = None
    use_class: bool = True
    finetune_encoder: bool = False
    unit: str = "word"
    half: int | None = None
    preset: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    limit: int | None = None
    mixed_precision: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for field, choices in (
            ("model", NETS),
            ("objective", presets.OBJECTIVES),
            ("unit", ("word", "char")),
            ("preset", presets.PRESETS),
        ):
            if (value := getattr(self, field)) is not None:
                object.__setattr__(self, field, one_of(flag(field), value, choices))
        for field, low, high in (
            ("half", 1, 2),
            ("lam", 0, 1),
            ("temperature", 0.01, 100),
            ("learning_rate", 1e-9, 1),
            ("epochs", 1, limits.COUNT),
            ("batch_size", 1, limits.COUNT),
            ("limit", 1, limits.COUNT),
        ):
            within(flag(field), getattr(self, field), low, high)
        if self.name is not None and plain_name(self.name) in RESERVED_NAMES:
            raise UserError(f"--name {self.name} already means something to --listener.")


def plan_training(models: Models, asked: TrainOptions, preset: str) -> TrainingPlan:
    space, objective = models.space, asked.objective
    start = _start(models, asked.start_from, asked.model, objective)
    model = _model(space, asked.model, start)
    if asked.finetune_encoder and (model != "show-tell" or space.kind.name != "photos" or start):
        raise UserError("--finetune-encoder is for a new --model show-tell, on photos.")
    if objective != "likelihood" and model in ("listener", *CROSS_VALIDATED):
        raise UserError(f"--objective {objective} is not for --model {model}.")
    trials = _trial_set(space, asked.trials, model, objective)
    train_items, half = _taught(space, trials if model in CROSS_VALIDATED else None), asked.half
    if start and start.artifact:
        config = load_checkpoint(start.artifact.path / BEST)[0]
        half = half or start.artifact.options.get("half")
    else:
        config = _configure(space, model, preset, train_items, asked.use_class, asked.unit)
    if asked.finetune_encoder:
        config = config.model_copy(update={"encoder": space.encoding.options["encoder"]})
    if objective != "likelihood":  # its noise would drown the differences between contexts
        config = config.model_copy(update={"dropout": 0.0})
    if half:  # whatever the seed, so that the two halves never overlap
        train_items = shuffled(train_items, "halves")[half - 1 :: 2]
    plan = TrainingPlan(
        models=models,
        config=config,
        items=shuffled(train_items, asked.seed)[: asked.limit],
        half=half,
        objective=objective,
        lam=presets.OBJECTIVES[objective] if asked.lam is None else asked.lam,
        temperature=asked.temperature,
        trials=trials,
        start=start,
        reward=_reward(models, asked.listener, config) if objective == "vis-exp" else None,
    )
    _warn_of_idle_options(asked, plan)
    return plan


def _warn_of_idle_options(asked: TrainOptions, plan: TrainingPlan) -> None:
    for option, is_idle in {
        "--lambda": asked.lam is not None and plan.objective == "likelihood",
        "--temperature": asked.temperature != 1 and not plan.objective.startswith("mmi"),
        "--listener": asked.listener and not plan.reward,
        "--trials": asked.trials and not plan.trials,
        "--unit": asked.unit not in ("word", plan.config.unit),
        "--no-class": not asked.use_class and plan.config.classes,
    }.items():
        if is_idle:
            log.warning("%s has no effect on this model and objective.", option)


def _reward(models: Models, name: str | None, speaker: ModelConfig) -> ModelHandle:
    if not speaker.classes:
        raise UserError("--objective vis-exp rewards naming the class, so it needs classes.")
    if not (listener := models.trained_listener(name)).knows_classes:
        raise UserError(f"{listener.name} is not told the classes, so it can't reward naming one.")
    return listener


def _start(
    models: Models, name: str | None, model: str | None, objective: str
) -> ModelHandle | None:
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


def _model(space: Workspace, model: str | None, start: ModelHandle | None) -> str:
    if not space.kind.trainable:
        raise UserError("Nothing is trained on texts. Give `decode` a pretrained --speaker.")
    if start and start.artifact:
        if model not in (None, own := start.artifact.options["model"]):
            raise UserError(f"{start.name} is a --model {own}, not {model}.")
        return own
    known, shapes = space.kind.trainable, space.encoding.facts["shapes"]
    model = model or next(name for name, reads in known.items() if reads in shapes)
    if known[one_of(f"On {space.kind.name}, --model", model, known)] not in (None, *shapes):
        raise UserError(f"--model {model} needs the grid. Prepare again with --grid --force.")
    return model


def _trial_set(space: Workspace, name: str | None, model: str, objective: str) -> TrialSet | None:
    """The trials to learn from, where the model or the objective needs any."""
    if model in CROSS_VALIDATED:
        return space.trial_set(name, None)
    contrasts = objective.startswith("mmi") or (model == "listener" and space.kind.name == "colors")
    if not contrasts or (name is None and space.kind.name == "photos"):
        return None
    if not (found := space.trial_set(name, "train")).trials[0].distractors:
        raise UserError(f"The trials '{found.name}' have no distractors to learn from.")
    return found


def _taught(space: Workspace, cross_validated: TrialSet | None) -> list[Item]:
    if cross_validated:
        return [space.items[trial.target.item] for trial in cross_validated.trials]
    if not (train_items := [item for item in space.split("train") if item.captions]):
        raise UserError(f"{space.run.path} has no training {space.kind.name} with captions.")
    return train_items


def _configure(
    space: Workspace,
    model: str,
    preset: str,
    train_items: Sequence[Item],
    use_class: bool,
    unit: str,
) -> ModelConfig:
    use_class &= model != "show-tell"
    classes = sorted({item.label for item in space.items.values() if item.label and use_class})
    if model == "blind" and not classes:
        raise UserError("--model blind sees only the class, so it needs data with classes.")
    reads = None if model == "listener" and classes else space.kind.trainable[model]
    unit = "piece" if space.kind.name == "colors" and unit == "word" else unit
    captions = [caption for item in train_items for caption in item.captions]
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
        **presets.sizes(preset, model, space.kind.name, unit),
    )
