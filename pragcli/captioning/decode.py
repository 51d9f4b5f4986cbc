"""The `decode` command."""

from pragcli.captioning.captioner import as_options, refuse_unused_models
from pragcli.captioning.exporting import export_decoded
from pragcli.captioning.guides import record_guides
from pragcli.captioning.options import DecodeOptions
from pragcli.captioning.run_captioner import Decoded, RunCaptioner
from pragcli.captioning.tuned_settings import tuned_settings
from pragcli.decoding.settings import Settings, find_method, read_settings
from pragcli.items.workspace import EACH_ALONE, Workspace
from pragcli.models.loading import Models
from pragcli.options.record import Layer
from pragcli.options.resolving import command
from pragcli.run.directory import Facts


@command(DecodeOptions)
def decode(options: DecodeOptions) -> Decoded:
    """Caption a set of trials, and keep the captions in the run.

    Returns:
        A record with the `captions`, their `path` in the run, and the `settings`.

    Example:
        >>> decoded = pragcli.decode(run="runs/birds", lam=0.5)
        >>> print(decoded.captions[0]["caption"])
    """
    captioner, given = _captioner(options)
    decoded = captioner.decode_set(
        Settings(captioner.method, **given), options.limit, options.force
    )
    if options.out is not None:
        trial_set = captioner.trial_set
        export_decoded(options.out, options.out_format, decoded.captions, trial_set, options.force)
        targets = {trial.id: trial.target.item for trial in trial_set.trials}
        pairs = [(i, x["caption"]) for x in decoded.captions for i in (x["id"], targets[x["id"]])]
        record_guides(options.out, captioner.marks, pairs)
    return decoded


def decoding_defaults(options: DecodeOptions) -> list[Layer]:
    """Return what the run, the sweep on val, the method and the kind of item leave to say."""
    captioner, given = _captioner(options)
    method, trials = captioner.method, captioner.trial_set
    typed = {k: v for k, v in Settings(method, **given).used().items() if k in given}
    layers = [tuned_settings(captioner, trials, options.sweep, typed), *captioner.default_layers]
    of_run = Layer("the run", {"trials": trials.name, "split": trials.split})
    return [of_run, *as_options(layers, method, given)]


def _captioner(options: DecodeOptions) -> tuple[RunCaptioner, Facts]:
    """Return the captioner, whose models are not loaded yet, and the settings in the options."""
    method = find_method(options.method)
    given = read_settings([method], options.parameters)
    Settings(method, **given)  # a value out of range is refused before anything is read
    refuse_unused_models([method], options)
    workspace, trials = Workspace(options.run), options.trials
    models = Models.of(options, workspace, force=options.force)
    if not method.needs_distractors and not workspace.run.all("trials"):
        trials = trials or EACH_ALONE
    return RunCaptioner(models, workspace.trial_set(trials, options.split), method, options), given
