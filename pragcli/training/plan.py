"""A model's examples, loss and validation, as the task that the training loop takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from pragcli.core.progress import log
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import grouped, shuffled
from pragcli.data.trials.justify import families
from pragcli.data.trials.neighbours import nearest
from pragcli.data.workspace import TrialSet
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.rollouts import draw
from pragcli.decoding.settings import Settings
from pragcli.metrics.accuracy import accuracy
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.models.checkpoints import BEST, ModelConfig, save_checkpoint
from pragcli.models.inputs import InputReader
from pragcli.models.listeners.trained import TrainedListener
from pragcli.models.loading import CROSS_VALIDATED, ModelHandle, Models
from pragcli.models.presets import L2_PENALTY
from pragcli.models.speakers.recurrent import RecurrentSpeaker
from pragcli.store.run import Facts
from pragcli.training import losses
from pragcli.training.examples import Example
from pragcli.training.loop import Task
from pragcli.training.parallel import Loss
from pragcli.training.pragmatic import PragmaticLosses

_VAL_ITEMS = 500
_LONGEST_EXAMPLE = 2  # times the decoding limit
_LOOK_ALIKES = 2  # for MMI, where no trials are named
_MOST_DISTRACTORS = 10


@dataclass(frozen=True)
class TrainingPlan:
    models: Models
    config: ModelConfig
    items: Sequence[Item]
    half: int | None
    objective: str
    lam: float
    temperature: float
    trials: TrialSet | None
    start: ModelHandle | None
    reward: ModelHandle | None

    def task(self, epochs: int, folder: Path) -> Task:
        models, config, encoding = self.models, self.config, self.models.space.encoding.options
        net = models.new_net(config, encoding.get("pretrained", False), encoding.get("seed") or 0)
        if self.start:
            net.load_state_dict(self.start.model.net.state_dict())
        # An encoder learns only in the second half, once the decoder's gradients mean something.
        frozen = 0 if self.start else epochs // 2
        read, listens = models.inputs(net), config.model == "listener"
        val = shuffled((item for item in models.space.split("val") if item.captions), 0)[
            :_VAL_ITEMS
        ]
        task = Task(
            model=net,
            examples=self._examples(),
            losses=[self._loss(net, models.inputs(net, cached=n < frozen)) for n in range(epochs)],
            validate=partial(self._pair_accuracy if listens else _caption_quality, net, read, val),
            measure="accuracy" if listens else "cider_d",
            save_best=partial(save_checkpoint, folder / BEST, config, net),
            pretrained=net.encoder if config.encoder else None,
            divisible=not listens or self.trials is not None,
            # These objectives give up some likeness to ordinary captions on purpose.
            keeps_last=self.start is not None or self.objective != "likelihood",
        )
        if len(val) < 2 and config.model not in CROSS_VALIDATED:
            log.warning("There are too few val items with captions, so the last epoch is kept.")
        return task if len(val) > 1 else replace(task, validate=None)

    def _examples(self) -> list[Example]:
        vocabulary, rivals = self.config.vocabulary, self._distractors()
        longest = _LONGEST_EXAMPLE * vocabulary.max_length
        return [
            Example(item.context, vocabulary.encode(caption)[:longest], rivals.get(item.id, ()))
            for item in self.items
            for caption in item.captions
        ]

    def _distractors(self) -> dict[str, tuple[Context, ...]]:
        if self.trials is not None:
            return {
                id_: tuple(dict.fromkeys(d for t in trials for d in t.distractors))[
                    :_MOST_DISTRACTORS
                ]
                for id_, trials in grouped(self.trials.trials, lambda t: t.target.item).items()
            }
        if not self.objective.startswith("mmi"):
            return {}
        if classes := self.config.classes:  # the contrast that a justification makes
            related = {name: members for members in families(classes).values() for name in members}
            return {
                item.id: tuple(
                    Context(item.id, other)
                    for other in shuffled(related.get(str(item.label), classes), item.id)
                    if other != item.label
                )[:_LOOK_ALIKES]
                for item in self.items
            }
        items, ids = self.models.space.items, [item.id for item in self.items]
        near = nearest(ids, ids, self.models.vectors, _LOOK_ALIKES)
        return {id_: tuple(items[other].context for other, _ in row) for id_, row in near.items()}

    def _loss(self, net: Any, read: InputReader) -> Loss:
        if self.config.model in CROSS_VALIDATED:
            return partial(losses.cross_validated_loss, net, read, L2_PENALTY)
        if self.config.model == "listener":
            return partial(
                losses.trial_choice_loss if self.trials else losses.choice_loss, net, read
            )
        pragmatic = PragmaticLosses(net, read, self.lam, self.temperature)
        match self.objective:
            case "mmi":
                return pragmatic.mmi
            case "mmi-margin":
                return pragmatic.mmi_margin
            case "vis-exp":
                speaker = RecurrentSpeaker(net, read)
                sample = partial(draw, speaker, max_length=speaker.max_length)
                return partial(pragmatic.vis_exp, sample, self._class_probabilities)
        return partial(losses.likelihood_loss, net, read)

    def _class_probabilities(
        self, sentences: Sequence[Sequence[int]], contexts: Sequence[Context]
    ) -> torch.Tensor:
        """The reward of vis-exp: the listener's p(class | sentence), among all classes."""
        assert self.reward is not None
        classes = self.config.classes
        everyone = [Context(contexts[0].item, label) for label in classes]
        texts = list(map(self.config.vocabulary.decode, sentences))
        heard = torch.tensor(self.reward.model(texts, [everyone] * len(texts))).softmax(dim=1)
        own = [classes.index(context.label) for context in contexts]
        return heard[torch.arange(len(own)), own].to(self.models.device)

    def _pair_accuracy(self, net: Any, read: InputReader, val: Sequence[Item]) -> Facts:
        """On human captions: each item against its own distractors, or else a random other."""
        asked = [
            (caption, (item.context, *(list(map(Context, item.among)) or [val[n - 1].context])))
            for n, item in enumerate(val)
            for caption in item.captions
        ]
        heard = TrainedListener(net, read)([text for text, _ in asked], [each for _, each in asked])
        return accuracy(heard).summary()


def _caption_quality(net: Any, read: InputReader, val: Sequence[Item]) -> Facts:
    """Of freely decoded captions."""
    trials = [Trial(id=item.id, target=item.context) for item in val]
    [captions] = decode(
        DecodingModels(RecurrentSpeaker(net, read)), trials, [Settings("literal", beam=2)]
    )
    texts, references = [c.text for c in captions], [item.captions for item in val]
    return ReferenceScorer()(texts, references, only="cider_d")["cider_d"].summary()
