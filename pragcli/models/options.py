"""The options that say which models decode, and how they run."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from pragcli.core import limits
from pragcli.core.devices import precision, resolve_device
from pragcli.core.errors import within
from pragcli.decoding.protocol import Speaker
from pragcli.items.workspace import Workspace
from pragcli.models.loading import ItemSource, ModelHandle, Models


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Which models decode, and how they run. Where a run has one of a kind, it needs no name.

    Attributes:
        speaker: A model trained in the run, a Hugging Face id or folder, a server's URL, a
            reference such as `FILE.py:NAME`, or your own speaker as an object.
        prompt: A pretrained speaker's prompt, as `instruction | opening words`.
        model: The model's name on the server, if the speaker is a server's URL.
        revision: The branch, tag or commit of a Hugging Face speaker.
        dtype: `auto`, `float32`, `bfloat16` or `float16`, for pretrained models that decode.
        trust_remote_code: Whether a Hugging Face model may run its own code.
        blind: The blind speaker, if the run has several.
        reranker: The listener or back-translator that guides a method, named as a speaker is.
        reranker_prompt: The back-translator's prompt.
        batch_size: How many trials are decoded at once.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
        mixed_precision: Whether to compute in bfloat16 where that is safe.
        shard: `I/N`, to do share I of N.

    Example:
        >>> models = pragcli.ModelOptions(speaker="HuggingFaceTB/SmolVLM-256M-Instruct")
        >>> pragcli.decode(run="runs/mine", models=models)
    """

    speaker: Any = None
    prompt: str | None = None
    model: str | None = None
    revision: str | None = None
    dtype: str = "auto"
    trust_remote_code: bool = False
    blind: str | None = None
    reranker: Any = None
    reranker_prompt: str | None = None
    batch_size: int | None = None
    device: str = "cpu"
    mixed_precision: bool = False
    shard: str | None = None

    def __post_init__(self) -> None:
        within("--batch-size", self.batch_size, 1, limits.COUNT)

    def precision(self) -> AbstractContextManager:
        """Return the context in which the models compute."""
        return precision(resolve_device(self.device), self.mixed_precision)

    def models(
        self,
        workspace: Workspace,
        source: ItemSource | None = None,
        *,
        force: bool = False,
        given: Collection[str] = (),
    ) -> Models:
        """Return the loader of models for a run's items, or for those of `source`.

        With `force`, a server is asked again. `given` names the settings that the user gave.
        """
        return Models(
            workspace,
            self.device,
            self.trust_remote_code,
            source,
            self.dtype,
            force=force,
            needs_cut="cut" in given,
        )

    def find_speaker(self, models: Models, prompt: str | None) -> ModelHandle[Speaker]:
        """Return the speaker that these options name, with the given prompt."""
        return models.speaker(self.speaker, prompt, revision=self.revision, model=self.model)
