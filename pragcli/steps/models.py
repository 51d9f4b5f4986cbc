"""Finding the speakers and listeners that options name, and loading them when they are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import torch

from pragcli.common.devices import resolve_device
from pragcli.common.errors import UserError
from pragcli.decoding.protocol import Speaker
from pragcli.listeners.ngram import NgramListener
from pragcli.listeners.protocol import Listener
from pragcli.listeners.trained import ListenerNet, TrainedListener
from pragcli.speakers.attend import AttendNet
from pragcli.speakers.recurrent import RecurrentSpeaker
from pragcli.steps.workspace import Workspace
from pragcli.store.checkpoints import BEST, ModelConfig, load_checkpoint
from pragcli.store.inputs import InputReader
from pragcli.store.run import Artifact

NETS: dict[str, Callable[[ModelConfig], Any]] = {
    "attend": AttendNet,
    "blind": AttendNet,
    "listener": ListenerNet,
}
NGRAM = "ngram"

M = TypeVar("M")


@dataclass(frozen=True)
class Named(Generic[M]):
    """A model, known by name before it is loaded: finished work is reused without loading it."""

    name: str
    load: Callable[[], M]
    artifact: Artifact | None = None  # if it was trained in the run

    @cached_property
    def model(self) -> M:
        return self.load()

    @property
    def facts(self) -> dict[str, Any]:
        return self.artifact.facts if self.artifact else {}

    @property
    def knows_classes(self) -> bool:
        return self.name == NGRAM or bool(self.facts.get("knows_classes"))


class Models:
    def __init__(self, space: Workspace, device: str) -> None:
        self.space, self.device = space, resolve_device(device)

    def speaker(self, name: str | None) -> Named[Speaker]:
        return self._trained("--speaker", name, ("attend",), ("blind",), RecurrentSpeaker)

    def blind_speaker(self, name: str | None) -> Named[Speaker]:
        return self._trained("--blind", name, ("blind",), (), RecurrentSpeaker)

    def listener(self, name: str | None) -> Named[Listener]:
        if name == NGRAM:
            return Named(NGRAM, lambda: NgramListener(self.space.split("train")))
        return self._trained("--listener", name, ("listener",), (), TrainedListener)

    def new_net(self, config: ModelConfig) -> Any:
        return NETS[config.model](config).to(self.device)

    def inputs(self, config: ModelConfig) -> InputReader:
        def read(ids: Sequence[str]) -> torch.Tensor:
            return torch.from_numpy(self.space.features.read(str(config.reads), ids))

        return InputReader(read if config.reads else None, config.classes, self.device)

    def _trained(
        self,
        option: str,
        name: str | None,
        usual: Sequence[str],
        also_by_name: Sequence[str],
        wrap: Callable[[Any, InputReader], M],
    ) -> Named[M]:
        kinds = [*usual, *also_by_name] if name else usual
        found = {
            m.path.name: m for m in self.space.run.all("models") if m.options["model"] in kinds
        }
        if name is None and len(found) == 1:
            [name] = found
        if name not in found:
            self.space.data  # noqa: B018 - an unprepared run has a more useful message
            raise UserError(
                f"Choose a model of this run: {option} {'|'.join(found)}."
                if found
                else f"{self.space.run.path} has no model for {option} yet. "
                f"Run `pragcap train --model {usual[0]}` first."
            )
        artifact = self.space.run.trusted(found[name])

        def load() -> M:
            config, weights = load_checkpoint(artifact.path / BEST)
            net = self.new_net(config)
            net.load_state_dict(weights)
            return wrap(net.eval(), self.inputs(config))

        return Named(name, load, artifact)
