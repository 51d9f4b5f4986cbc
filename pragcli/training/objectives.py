"""The objectives that a speaker can be trained with, one record each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pragcli.decoding.rollouts import draw
from pragcli.models.speakers.recurrent import RecurrentSpeaker
from pragcli.training.losses import likelihood_loss
from pragcli.training.parallel import Loss
from pragcli.training.pragmatic import PragmaticLosses, Reward


@dataclass(frozen=True, kw_only=True)
class TrainingObjective:
    """An objective's loss, its default weight, and what it needs besides the captions."""

    name: str  # as `objective` takes it and a run stores it
    loss: Callable[[PragmaticLosses, Reward], Loss]
    lam: float  # the default weight of the likelihood
    # It adds a term to the likelihood, and by default fine-tunes the run's speaker.
    pragmatic: bool = True
    contrastive: bool = False  # it compares the target with distractors, at a `temperature`
    rewarded: bool = False  # a trained listener rewards the samples of a trained speaker


def _vis_exp_loss(losses: PragmaticLosses, reward: Reward) -> Loss:
    net: Any = losses.speaker
    speaker = RecurrentSpeaker(net, losses.read)
    return partial(losses.vis_exp, partial(draw, speaker, max_length=speaker.max_length), reward)


LIKELIHOOD = TrainingObjective(
    name="likelihood",
    loss=lambda losses, _: partial(likelihood_loss, losses.speaker, losses.read),
    lam=1.0,
    pragmatic=False,
)
VIS_EXP = TrainingObjective(name="vis-exp", loss=_vis_exp_loss, lam=0.07, rewarded=True)
MMI = TrainingObjective(name="mmi", loss=lambda losses, _: losses.mmi, lam=0.03, contrastive=True)
MMI_MARGIN = TrainingObjective(
    name="mmi-margin", loss=lambda losses, _: losses.mmi_margin, lam=0.1, contrastive=True
)

OBJECTIVES = {objective.name: objective for objective in (LIKELIHOOD, VIS_EXP, MMI, MMI_MARGIN)}
