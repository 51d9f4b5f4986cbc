"""`generate`: decoding with no run directory, for a notebook."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pragcli.captioning.captioner import Captioner, refuse_unused_models
from pragcli.core.errors import UserError
from pragcli.decoding.decoder import Caption
from pragcli.decoding.methods import DEFAULT
from pragcli.decoding.settings import MethodLike, find_method, gather_settings
from pragcli.items.given_items import GivenItems
from pragcli.items.workspace import Workspace
from pragcli.models.options import ModelOptions


def generate(
    speaker: Any,
    trials: Sequence[Sequence[Any]],
    method: MethodLike = DEFAULT.name,
    *,
    listener: Any = None,
    prompt: str | None = None,
    model: str | None = None,
    revision: str | None = None,
    dtype: str = "auto",
    trust_remote_code: bool = False,
    device: str = "cpu",
    batch_size: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    **settings: Any,
) -> list[Caption]:
    """Caption trials with any speaker and method, and store nothing.

    Args:
        speaker: A Hugging Face id or folder, a server's URL, a reference such as `FILE.py:NAME`,
            or your speaker.
        trials: Lists that each hold a target and then its distractors. These are photos, as paths
            or PIL images; or texts; or any objects that your own speaker can read.
        method: A built-in method's name, a reference, or your method.
        listener: The listener that guides a method that needs one.
        prompt: A pretrained speaker's prompt, as `instruction | opening words`.
        model: The model's name on the server, if the speaker is a server's URL.
        revision: The branch, tag or commit of a Hugging Face speaker.
        dtype: `auto`, `float32`, `bfloat16` or `float16`, for pretrained models that decode.
        trust_remote_code: Whether a Hugging Face model may run its own code.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
        batch_size: How many trials are decoded at once.
        parameters: Settings by name, for those that share a name with an argument above.
        **settings: The method's settings, such as `lam` and `beam`. The defaults are `describe`'s.

    Returns:
        One `Caption` for each trial.

    Example:
        >>> smolvlm = "HuggingFaceTB/SmolVLM-256M-Instruct"
        >>> [caption] = pragcli.generate(smolvlm, [["mine.jpg", "other.jpg"]], margin, floor=1)
        >>> print(caption.text)
    """
    found = find_method(method)
    given = gather_settings([found], settings, parameters)
    options = ModelOptions(
        speaker=speaker,
        reranker=listener,
        prompt=prompt,
        model=model,
        revision=revision,
        dtype=dtype,
        trust_remote_code=trust_remote_code,
        device=device,
        batch_size=batch_size,
    )
    refuse_unused_models([found], options)
    with tempfile.TemporaryDirectory() as scratch:
        source = GivenItems(Path(scratch))
        listed = list(map(source.trial, trials))
        if found.needs_distractors and not all(trial.distractors for trial in listed):
            raise UserError(f"{found.name} needs a distractor in every trial.")
        captioner = Captioner(
            options.models(Workspace(scratch), source, given=given), found, options
        )
        [captions] = captioner.decode(listed, [captioner.defaults.given(**given)])
    return captions
