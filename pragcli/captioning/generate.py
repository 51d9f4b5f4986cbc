"""Decodes with no run directory, for a notebook."""

import tempfile
from pathlib import Path

from pragcli.captioning.captioner import Captioner, refuse_unused_models
from pragcli.captioning.options import GenerateOptions
from pragcli.core.errors import UserError
from pragcli.decoding.decoder import Caption
from pragcli.decoding.settings import find_method, read_settings
from pragcli.items.given_items import GivenItems
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.models.options import ModelOptions
from pragcli.options.resolving import command


@command(GenerateOptions, positional=("speaker", "trials", "method"))
def generate(options: GenerateOptions) -> list[Caption]:
    """Caption trials with any speaker and method, and store nothing.

    The method's settings have the defaults of `describe`.

    Returns:
        One `Caption` for each trial.

    Example:
        >>> smolvlm = "HuggingFaceTB/SmolVLM-256M-Instruct"
        >>> [caption] = pragcli.generate(smolvlm, [["mine.jpg", "other.jpg"]], margin, floor=1)
        >>> print(caption.text)
    """
    method, model_options = find_method(options.method), options.part(ModelOptions)
    given = read_settings([method], options.parameters)
    refuse_unused_models([method], model_options)
    with tempfile.TemporaryDirectory() as scratch:
        source = GivenItems(Path(scratch))
        trials = list(map(source.trial, options.trials))
        if method.needs_distractors and not all(trial.distractors for trial in trials):
            raise UserError(f"{method.name} needs a distractor in every trial.")
        captioner = Captioner(Models.of(options, Workspace(scratch), source), method, model_options)
        [captions] = captioner.decode(trials, [captioner.defaults.given(**given)])
    return captions
