"""The `sweep-lambda` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pragcli.captioning.captioner import refuse_unused_models
from pragcli.captioning.choice import summarize
from pragcli.captioning.run_captioner import RunCaptioner
from pragcli.core.progress import log
from pragcli.decoding.methods import DEFAULT
from pragcli.decoding.settings import MethodLike, Settings, find_method, gather_settings
from pragcli.evaluation.corpus import Corpus, usual_corpus
from pragcli.evaluation.judging import Judge, choose_listener
from pragcli.evaluation.truth import TruthOptions, choose_truth_judge
from pragcli.items.workspace import Workspace
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.models.options import ModelOptions
from pragcli.run.chunks import merging
from pragcli.sweeps.plot_files import save_sweep_plots
from pragcli.sweeps.sweeping import Swept, as_lists, choice_rule, score_sweep, settings_grid


def sweep_lambda(
    *,
    run: Path | str | None = None,
    methods: Sequence[MethodLike] = (DEFAULT.name,),
    trials: str | None = None,
    split: str = "val",
    models: ModelOptions | None = None,
    casting: ModelOptions | None = None,
    listener: Any = None,
    objects: Path | str | None = None,
    synonyms: Path | str | None = None,
    clip_model: Path | str | None = None,
    verifier: Any = None,
    choose_by: str | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    limit: int | None = None,
    force: bool = False,
    parameters: Mapping[str, Any] | None = None,
    **values: Sequence[Any] | None,
) -> Swept:
    """Decode and score every combination of the settings' values, and record the best on val.

    Args:
        run: The run directory.
        methods: Built-in methods' names, references such as `FILE.py:NAME`, or your methods.
        trials: The set of trials, if the run has several.
        split: The split. `decode` takes its defaults only from a sweep on val.
        models: The speaker and the other models, and how they run.
        casting: Another name for `models`.
        listener: The listener that judges, by name or as an object.
        objects: COCO's instances file, or a table of image and objects. It adds CHAIR.
        synonyms: A line for each class, with its other names. By default only plurals count.
        clip_model: The image-text model of CLIPScore, or `none`. By default it is the listener.
        verifier: The model that says how likely each claim is to be true. It adds `support`.
        choose_by: The metric whose best value wins.
        at_least: The value that each of some metrics must reach.
        at_most: The value that each of some metrics must not pass.
        limit: The size of a fixed random sample of the trials.
        force: Whether to replace finished work.
        parameters: Lists of values by name, as `--set` gives them.
        **values: The values to try of each setting, such as `lam=[0.3, 0.5]`.

    Returns:
        A record with each method's points in `sweeps`, and the files of the `plots`.

    Example:
        >>> swept = pragcli.sweep_lambda(run="runs/birds", lam=[0.3, 0.5, 0.7])
        >>> print(swept.sweeps[0]["best"]["settings"])
    """
    asked = TruthOptions(objects, synonyms, clip_model, verifier)
    found = list(map(find_method, methods))
    given = gather_settings(found, as_lists(values), as_lists(parameters or {}))
    for method in found:
        settings_grid(Settings(method), given)  # a value out of range is refused first
    options, workspace = models or casting or ModelOptions(), Workspace(run)
    refuse_unused_models(found, options)
    loader, trial_set = (
        options.models(workspace, force=force, given=given),
        workspace.trial_set(trials, split),
    )
    captioners = [RunCaptioner(loader, trial_set, method, options) for method in found]
    guides = [mark for captioner in captioners for mark in captioner.marks]
    judging = choose_listener(loader, trial_set.trials, listener, guides)
    truth = choose_truth_judge(loader, asked, trial_set.sample(limit), judging, guides)
    scorer = ReferenceScorer(workspace.kind.tokenizer)
    corpus = usual_corpus(trial_set.sample(limit), workspace, trial_set, Corpus())
    judge = Judge(scorer, judging, trial_set.references, trial_set.issues, truth, corpus)
    rule = choice_rule(trial_set, judge, choose_by, at_least or {}, at_most or {})
    if trial_set.split != "val":
        log.info("This sweep is not on val, so `decode` will not take its settings.")
    elif len(trial_set.sample(limit)) < len(trial_set.trials):
        log.info(
            "This sweep leaves out some trials, so `decode` takes its settings only with "
            "--sweep %s.",
            trial_set.name,
        )
    works = [each.share(settings_grid(each.defaults, given), limit, force) for each in captioners]
    with merging(workspace.run, captioners[0].workers):
        sweeps = [
            score_sweep(captioner, trial_set, work.finish(captioner.merge), judge, rule, force)
            for captioner, work in zip(captioners, works, strict=True)
        ]
        return Swept(list(map(summarize, sweeps)), save_sweep_plots(workspace.run, sweeps[-1]))
