"""Finding the speakers and listeners that options name, and loading them when they are needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch

from pragcli.common.devices import resolve_device
from pragcli.common.errors import UserError
from pragcli.common.hub import HubModel
from pragcli.decoding.protocol import Speaker
from pragcli.decoding.rollouts import by_bayes
from pragcli.listeners.image_text import ImageTextListener
from pragcli.listeners.protocol import Listener
from pragcli.listeners.trained import ListenerNet, TrainedListener
from pragcli.speakers.attend import AttendNet
from pragcli.speakers.recurrent import RecurrentSpeaker
from pragcli.speakers.show_tell import ShowTellNet
from pragcli.steps.workspace import Workspace
from pragcli.store.checkpoints import BEST, ModelConfig, load_checkpoint
from pragcli.store.inputs import InputReader
from pragcli.store.memo import PhotoMemo
from pragcli.store.photos import Photo
from pragcli.store.records import Context
from pragcli.store.run import Artifact

NETS: dict[str, Callable[[ModelConfig], Any]] = {
    "attend": AttendNet,
    "show-tell": ShowTellNet,
    "blind": AttendNet,
    "listener": ListenerNet,
}
NGRAM = "ngram"
_SEEING_SPEAKERS = ("attend", "show-tell")

M = TypeVar("M")


class Album(Protocol):
    """Where models get their photos: a run's data set, or the files that `describe` is given."""

    @property
    def memos(self) -> Path: ...

    def photo(self, context: Context) -> Photo: ...

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray: ...


@dataclass(frozen=True)
class Named(Generic[M]):
    """A model, known by name before it is loaded: finished work is reused without loading it."""

    name: str
    load: Callable[[], M]
    artifact: Artifact | None = None  # if it was trained in the run
    identity: Any = None  # otherwise, what decides its output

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
    """Slow libraries are imported where a model needs them, so other commands start sooner."""

    def __init__(
        self,
        space: Workspace,
        device: str,
        trust_remote_code: bool = False,
        album: Album | None = None,
    ) -> None:
        self.space, self.device = space, resolve_device(device)
        self._trust, self._album = trust_remote_code, album or space

    def has_speaker(self) -> bool:
        return bool(self._trained_of(_SEEING_SPEAKERS))

    def speaker(self, name: str | None, prompt: str | None = None) -> Named[Speaker]:
        if name is None or not self._is_pretrained(name):
            if prompt is not None:
                raise UserError("--prompt is for a pretrained --speaker.")
            kinds = (*_SEEING_SPEAKERS, "blind") if name else _SEEING_SPEAKERS
            return self._trained("--speaker", name, kinds, RecurrentSpeaker)
        hub = HubModel(name, self._trust)

        def load() -> Speaker:
            from pragcli.speakers.pretrained.speaker import PretrainedSpeaker

            return PretrainedSpeaker(hub, prompt, self._album.photo, self._memo(hub))

        return Named(name, load, identity=[hub.identity, prompt])

    def blind_speaker(self, name: str | None) -> Named[Speaker]:
        return self._trained("--blind", name, ("blind",), RecurrentSpeaker)

    def listener(self, name: str | None) -> Named[Listener]:
        if name == NGRAM:
            from pragcli.listeners.ngram import NgramListener

            return Named(NGRAM, lambda: NgramListener(self.space.split("train")))
        if name in self._trained_of((*_SEEING_SPEAKERS, "blind")):
            speaker = self.speaker(name)
            return Named(speaker.name, lambda: partial(by_bayes, speaker.model), speaker.artifact)
        if name is None or not self._is_pretrained(name):
            return self._trained("--listener", name, ("listener",), TrainedListener)
        hub = HubModel(name, self._trust)
        return Named(
            name,
            lambda: ImageTextListener(hub, self._album.photo, self._memo(hub)),
            identity=hub.identity,
        )

    def vectors(self, ids: Sequence[str]) -> torch.Tensor:
        return torch.from_numpy(self._album.read("pooled", ids)).to(self.device)

    def new_net(self, config: ModelConfig, pretrained: bool = False, seed: int = 0) -> Any:
        net = NETS[config.model](config)
        if config.encoder:
            from pragcli.encoders.timm_encoder import TimmEncoder

            net.encoder = TimmEncoder(config.encoder, pretrained, seed)
        return net.to(self.device)

    def inputs(self, net: Any, cached: bool = False) -> InputReader:
        """A net with its own encoder reads pixels, unless the `cached` features are asked for."""
        config = net.config

        def pixels(ids: Sequence[str]) -> torch.Tensor:
            photos = (self._album.photo(Context(id_)).open() for id_ in ids)
            return torch.stack([net.encoder.pixels(photo) for photo in photos])

        def features(ids: Sequence[str]) -> torch.Tensor:
            return torch.from_numpy(self._album.read(config.reads, ids))

        read = pixels if config.encoder and not cached else features
        return InputReader(read if config.reads else None, config.classes, self.device)

    def _is_pretrained(self, name: str) -> bool:
        return name not in self._trained_of(NETS) and HubModel.could_be(name)

    def _memo(self, hub: HubModel) -> PhotoMemo:
        return PhotoMemo(self._album.memos / hub.identity, self.device)

    def _trained_of(self, kinds: Any) -> dict[str, Artifact]:
        return {m.path.name: m for m in self.space.run.all("models") if m.options["model"] in kinds}

    def _trained(
        self,
        option: str,
        name: str | None,
        kinds: Sequence[str],
        wrap: Callable[[Any, InputReader], M],
    ) -> Named[M]:
        found, run = self._trained_of(kinds), self.space.run
        if name is None and len(found) == 1:
            [name] = found
        if name not in found:
            hub = "" if option == "--blind" else ", or give a Hugging Face id as owner/name"
            raise UserError(
                f"Choose a model of this run, {option} {'|'.join(found)}{hub}."
                if found
                else f"{run.path} has no model {repr(name) + ' ' if name else ''}for {option}. "
                f"Run `pragcap train --model {kinds[0]}` first{hub}."
            )
        artifact = run.trusted(found[name])

        def load() -> M:
            config, weights = load_checkpoint(artifact.path / BEST)
            net = self.new_net(config)
            net.load_state_dict(weights)
            return wrap(net.eval(), self.inputs(net))

        return Named(name, load, artifact)
