"""The `train` command: a model, its loss and its validation, handed to the one loop."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch

from pragcli.common import limits
from pragcli.common.errors import UserError, one_of, within
from pragcli.common.progress import log
from pragcli.common.sequences import shuffled
from pragcli.common.team import ShareDone, Team
from pragcli.common.text import Vocabulary
from pragcli.decoding.methods import Players, decode
from pragcli.decoding.settings import Settings
from pragcli.listeners.trained import TrainedListener
from pragcli.metrics.accuracy import accuracy
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.speakers.recurrent import RecurrentSpeaker
from pragcli.steps.models import NETS, NGRAM, Models
from pragcli.steps.presets import PRESETS, SCHEDULES, sizes
from pragcli.steps.workspace import Workspace, plain_name
from pragcli.store.checkpoints import BEST, ModelConfig, save_checkpoint
from pragcli.store.files import fingerprint, write_jsonl
from pragcli.store.records import Item, Trial
from pragcli.store.run import Facts, Recipe
from pragcli.training import losses
from pragcli.training.examples import Example
from pragcli.training.loop import Schedule, Task, fit

_VAL_PHOTOS = 500
_RARE_BELOW = 5  # occurrences; in a set of fewer captions than _FEW, every word counts
_FEW = 2000
_LONGEST_EXAMPLE = 2  # times the decoding limit


def train(
    *,
    run: Path | str | None = None,
    model: str = "attend",
    name: str | None = None,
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
    model = one_of("--model", model, NETS)
    if finetune_encoder and model != "show-tell":
        raise UserError("--finetune-encoder is for --model show-tell.")
    unit = one_of("--unit", unit, ("word", "char"))
    within("--half", half, 1, 2)
    name = plain_name(name or model)
    if name in (NGRAM, "none"):
        raise UserError(f"--name {name} already means something to --listener; choose another.")
    for option, value in (("--epochs", epochs), ("--batch-size", batch_size), ("--limit", limit)):
        within(option, value, 1, limits.COUNT)
    within("--learning-rate", learning_rate, 1e-9, 1)
    space, team = Workspace(run), Team.join()
    models = Models(space, device)
    preset = one_of("--preset", preset or space.data.options["preset"], PRESETS)
    given: Facts = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    schedule = Schedule(
        **SCHEDULES[preset, model] | {k: v for k, v in given.items() if v}, seed=seed
    )
    photos = [item for item in space.split("train") if item.captions]
    if not photos:
        raise UserError(f"{space.run.path} has no training photos with captions.")
    config = _configure(space, model, preset, photos, use_class, unit)
    if finetune_encoder:
        config = config.model_copy(update={"encoder": space.encoding.options["encoder"]})
    if half:  # whatever the seed, so that the two halves never overlap
        photos = shuffled(photos, "halves")[half - 1 :: 2]
    photos = shuffled(photos, seed)[:limit]

    def build(folder: Path) -> Facts:
        torch.manual_seed(seed)
        task = _task(models, config, photos, schedule.epochs, folder)
        log.info("Training %s on %d captions of %d photos.", name, len(task.examples), len(photos))
        history = fit(replace(task, mixed_precision=mixed_precision), schedule, folder, team)
        if not team.leads:
            raise ShareDone
        write_jsonl(folder / "history.jsonl", history)
        best = [epoch for epoch in history if epoch["kept"]][-1]
        return {
            "best_epoch": best["epoch"],
            "measure": task.measure,
            "val": best["val"],
            "vocabulary": fingerprint(config.symbols),
            "knows_classes": bool(config.classes),
            "sees_photos": bool(config.reads),
        }

    options = {"model": model, "class": bool(config.classes), "preset": preset, "limit": limit}
    options |= asdict(schedule) | {"sizes": sizes(preset, model, unit)}
    unusual = {
        "finetune_encoder": finetune_encoder,
        "half": half,
        "mixed_precision": mixed_precision,
        "char": unit == "char",
    }
    options |= {option: value for option, value in unusual.items() if value}
    recipe = Recipe(f"models/{name}", f"train --model {model} --name {name}", options, [space.data])
    if team.leads:
        return {"name": name} | space.run.make(recipe, build, force).facts
    if not space.run.reusable(recipe, force):
        build(space.run.draft_path(recipe))
    raise ShareDone


def _configure(
    space: Workspace, model: str, preset: str, photos: Sequence[Item], use_class: bool, unit: str
) -> ModelConfig:
    use_class &= model != "show-tell"
    classes = sorted({item.label for item in space.items.values() if item.label and use_class})
    if model == "blind" and not classes:
        raise UserError("--model blind sees only the class, so it needs data with classes.")
    reads = {
        "attend": "grid",
        "show-tell": "pooled",
        "listener": None if classes else "pooled",
    }.get(model)
    shapes = space.encoding.facts["shapes"]
    if reads and reads not in shapes:
        raise UserError(f"--model {model} needs the grid. Prepare again with --grid --force.")
    captions = [caption for photo in photos for caption in photo.captions]
    vocabulary = Vocabulary.build(captions, _RARE_BELOW if len(captions) >= _FEW else 1, unit)
    if vocabulary.is_empty:
        raise UserError("The training captions have no words to learn.")
    return ModelConfig(
        model=model,
        symbols=vocabulary.symbols,
        unit=unit,
        classes=tuple(classes),
        reads=reads,
        channels=shapes[reads][-1] if reads else 0,
        **sizes(preset, model, unit),
    )


def _task(
    models: Models, config: ModelConfig, photos: Sequence[Item], epochs: int, folder: Path
) -> Task:
    encoding = models.space.encoding.options
    net = models.new_net(config, encoding["pretrained"], encoding["seed"] or 0)
    read = models.inputs(net)
    # An encoder is fine-tuned only in the second half, once the decoder's gradients mean something.
    readers = [models.inputs(net, cached=epoch < epochs // 2) for epoch in range(epochs)]
    longest = _LONGEST_EXAMPLE * config.vocabulary.max_length
    val = shuffled((item for item in models.space.split("val") if item.captions), 0)[:_VAL_PHOTOS]
    task = Task(
        model=net,
        examples=[
            Example(photo.context, config.vocabulary.encode(caption)[:longest])
            for photo in photos
            for caption in photo.captions
        ],
        losses=[partial(losses.likelihood_loss, net, reader) for reader in readers],
        validate=partial(_free_caption_quality, RecurrentSpeaker(net, read), val),
        measure="cider_d",
        save_best=partial(save_checkpoint, folder / BEST, config, net),
        pretrained=net.encoder if config.encoder else None,
    )
    if config.model == "listener":
        task = replace(
            task,
            losses=[partial(losses.choice_loss, net, read)] * epochs,
            validate=partial(_pair_accuracy, TrainedListener(net, read), val),
            measure="accuracy",
            divisible=False,
        )
    if len(val) < 2:
        log.warning("There are too few val photos with captions, so the last epoch is kept.")
        task = replace(task, validate=None)
    return task


def _free_caption_quality(speaker: RecurrentSpeaker, val: Sequence[Item]) -> Facts:
    trials = [Trial(id=item.id, target=item.context) for item in val]
    [captions] = decode(Players(speaker), trials, [Settings("literal", beam=2)])
    texts, references = [c.text for c in captions], [item.captions for item in val]
    return ReferenceScorer()(texts, references, only="cider_d")["cider_d"].summary()


def _pair_accuracy(listener: TrainedListener, val: Sequence[Item]) -> Facts:
    """On human captions, each photo against the one before it in a shuffled list."""
    asked = [
        (caption, (item.context, val[place - 1].context))
        for place, item in enumerate(val)
        for caption in item.captions
    ]
    return accuracy(listener([text for text, _ in asked], [pair for _, pair in asked])).summary()
