"""The commands that train, decode and score."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line, print_scores, print_sweep, print_table
from pragcli.cli.study_output import print_tally
from pragcli.decoding.methods import DEFAULT

_SHOWN_CAPTIONS = 8

aim, truth = o.panel("Objective"), o.panel("Truth")

Objects = Annotated[
    Path | None, truth("Add CHAIR: COCO's instances file, or a table of image and objects.")
]
Synonyms = Annotated[
    Path | None, truth("For CHAIR: a line for each class, with its other names. Default: plurals.")
]
ClipModel = Annotated[
    str | None, truth("The image-text model of CLIPScore, or none. Default: the listener.")
]
Verifier = Annotated[
    str | None, truth("Add support: the model that checks each claim, such as SigLIP.")
]


def train(
    context: Context,
    model: Annotated[
        str | None,
        Option(
            help="attend (the default on photos), show-tell, blind or listener; "
            "on colours, color; on TUNA, learned-s1, learned-s0, published-s1 or published-s0."
        ),
    ] = None,
    name: Annotated[
        str | None, Option(help="A name for it. Default: that of --objective or --model.")
    ] = None,
    objective: Annotated[str, aim("likelihood, vis-exp, mmi or mmi-margin.")] = "likelihood",
    lam: Annotated[
        float | None, aim("Weight of the likelihood against the objective, 0 to 1.", "--lambda")
    ] = None,
    temperature: Annotated[float, aim("mmi, mmi-margin: divides the log-likelihoods.")] = 1.0,
    start_from: Annotated[
        str | None, aim("A speaker to fine-tune. Default: the run's, but none for likelihood.")
    ] = None,
    listener: Annotated[str | None, aim("vis-exp: the trained listener that rewards.")] = None,
    trials: Annotated[
        str | None, aim("mmi: a set with a train split. Default: look-alikes. TUNA: the domain.")
    ] = None,
    use_class: Annotated[
        bool, Option("--class/--no-class", help="Tell the model the class, if there are classes.")
    ] = True,
    finetune_encoder: Annotated[
        bool,
        Option("--finetune-encoder", help="Train show-tell's encoder too, in the second half."),
    ] = False,
    unit: Annotated[str, Option(help="word or char.")] = "word",
    half: Annotated[
        int | None, Option(help="1 or 2: use that half of the data, so the other can judge.")
    ] = None,
    max_length: Annotated[
        int | None, Option(help="Tokens of a caption to learn. Default: 50 words, 240 characters.")
    ] = None,
    preset: Annotated[str | None, Option(help="small or paper. Default: the run's.")] = None,
    epochs: Annotated[int | None, Option(help="Default: the preset's.")] = None,
    learning_rate: Annotated[float | None, Option(help="Default: the preset's.")] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    batch_size: o.BatchSize = None,
    limit: o.Limit = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Train a speaker or a listener. If stopped, the same command resumes.

    Example: `pragcap train --model attend --epochs 10`
    """
    from pragcli.training.train import train

    facts = train(**{name: value for name, value in context.params.items() if name != "json"})
    if json:
        return print_json(facts)
    tested = "" if facts["val"] is None else f", with val {facts['measure']} {facts['val']:.1f}"
    print_line(f"{facts['name']}: kept epoch {facts['best_epoch']}{tested}.")


def sweep_lambda(
    context: Context,
    method: Annotated[
        o.Values, Option(help=f"One or more of {o.METHODS}. Default: {DEFAULT.name}.")
    ] = None,
    trials: o.Trials = None,
    split: Annotated[str, Option(help="Only a sweep on val is used by decode.")] = "val",
    choose_by: Annotated[
        str | None,
        Option(
            help="Default: cider_d on justifications, issue_f1 on issues, or accuracy, "
            "which without references must not cost fluency or truth."
        ),
    ] = None,
    at_least: Annotated[o.Values, Option(help="A floor for the choice, as in accuracy=97.")] = None,
    at_most: Annotated[o.Values, Option(help="A ceiling for it, as in chair_s=8.")] = None,
    lam: Annotated[
        o.Values, o.search(f"{o.setting_help('lam')} Default: 0, 0.1 ... 1.", "--lambda")
    ] = None,
    beam: Annotated[o.Values, o.search(o.setting_help("beam"))] = None,
    samples: Annotated[o.Values, o.search(o.setting_help("samples"))] = None,
    cut: Annotated[o.Values, o.search(o.setting_help("cut"))] = None,
    no_repeat: Annotated[o.Values, o.search(o.setting_help("no_repeat"))] = None,
    cap: Annotated[o.Values, o.search(o.setting_help("cap"))] = None,
    alpha: Annotated[o.Values, o.search(f"{o.setting_help('alpha')} Default: 0 ... 20.")] = None,
    beta: Annotated[o.Values, o.search(o.setting_help("beta"))] = None,
    reset_prior: o.ResetPrior = None,
    max_length: o.MaxLength = None,
    sets: Annotated[
        o.Values, o.search("NAME=A,B: values of any setting; repeatable.", "--set")
    ] = None,
    speaker: o.Speaker = None,
    prompt: o.Prompt = None,
    model: o.ServedModel = None,
    revision: o.Revision = None,
    dtype: o.Dtype = "auto",
    trust_remote_code: o.TrustRemoteCode = False,
    blind: o.Blind = None,
    reranker: Annotated[str | None, o.models(o.RERANKER_HELP)] = None,
    reranker_prompt: o.RerankerPrompt = None,
    listener: o.Listener = None,
    objects: Objects = None,
    synonyms: Synonyms = None,
    clip_model: ClipModel = None,
    verifier: Verifier = None,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    shard: o.Shard = None,
    batch_size: o.BatchSize = None,
    limit: o.Limit = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Try settings on val, plot them, and record the best for decode.

    Search options take lists with commas, and every combination is tried.

    Example: `pragcap sweep-lambda --lambda 0.3,0.5,0.7 --beam 2,10`
    """
    from pragcli.models.options import ModelOptions
    from pragcli.sweeps.sweep import sweep_lambda

    swept = sweep_lambda(
        run=run,
        methods=o.listed("--method", method, str) or [DEFAULT.name],
        trials=trials,
        split=split,
        models=o.record(ModelOptions, context),
        listener=listener,
        objects=objects,
        synonyms=synonyms,
        clip_model=clip_model,
        verifier=verifier,
        choose_by=choose_by,
        at_least=o.named_numbers("--at-least", at_least),
        at_most=o.named_numbers("--at-most", at_most),
        limit=limit,
        force=force,
        lam=o.listed("--lambda", lam, float),
        beam=o.listed("--beam", beam, int),
        samples=o.listed("--samples", samples, int),
        cut=o.listed("--cut", cut, float),
        no_repeat=o.listed("--no-repeat", no_repeat, int),
        cap=o.listed("--cap", cap, float),
        alpha=o.listed("--alpha", alpha, float),
        beta=o.listed("--beta", beta, float),
        reset_prior=None if reset_prior is None else [reset_prior],
        max_length=None if max_length is None else [max_length],
        seed=[seed],
        parameters={k: o.listed("--set", [v], str) for k, v in o.assignments(sets).items()},
    )
    if json:
        return print_json({"sweeps": swept.sweeps, "plots": list(map(str, swept.plots))})
    for sweep in swept.sweeps:
        print_sweep(sweep)
    for plot in swept.plots:
        print_line(f"Plot: {plot}")


def decode(
    context: Context,
    method: Annotated[str, Option(help=f"One of {o.METHODS}.")] = DEFAULT.name,
    trials: o.Trials = None,
    split: o.Split = None,
    sweep: Annotated[
        str | None,
        Option(help="Take settings from the val sweep of these trials, even a partial one."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="Also write the captions to this .jsonl, .json or .csv file.")
    ] = None,
    out_format: Annotated[
        str | None, Option("--format", help="jsonl or coco. Default: coco if --out ends in .json.")
    ] = None,
    lam: o.Lambda = None,
    beam: o.Beam = None,
    samples: o.Samples = None,
    cut: o.Cut = None,
    no_repeat: o.NoRepeat = None,
    cap: o.Cap = None,
    alpha: o.Alpha = None,
    beta: o.Beta = None,
    reset_prior: o.ResetPrior = None,
    max_length: o.MaxLength = None,
    sets: o.Set = None,
    speaker: o.Speaker = None,
    prompt: o.Prompt = None,
    model: o.ServedModel = None,
    revision: o.Revision = None,
    dtype: o.Dtype = "auto",
    trust_remote_code: o.TrustRemoteCode = False,
    blind: o.Blind = None,
    reranker: Annotated[str | None, o.models(o.RERANKER_HELP, "--reranker", "--listener")] = None,
    reranker_prompt: o.RerankerPrompt = None,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    shard: o.Shard = None,
    batch_size: o.BatchSize = None,
    limit: o.Limit = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Caption every trial with one method.

    Search options that you leave out come from a whole sweep of these trials on val, or else
    from the paper.

    Example: `pragcap decode --lambda 0.5 --out captions.jsonl`
    """
    from pragcli.captioning.decode import decode
    from pragcli.models.options import ModelOptions

    decoded = decode(
        run=run,
        method=method,
        trials=trials,
        split=split,
        sweep=sweep,
        models=o.record(ModelOptions, context),
        limit=limit,
        out=out,
        out_format=out_format,
        force=force,
        **o.search_settings(context),
    )
    if json:
        for line in decoded.captions:
            print_json(line)
        return
    if out is None:
        every = max(1, len(decoded.captions) // _SHOWN_CAPTIONS)
        shown = decoded.captions[::every][:_SHOWN_CAPTIONS]
        print_table(["trial", "caption"], [(line["id"], line["caption"]) for line in shown])
    print_line(f"{len(decoded.captions)} captions are in {out or decoded.path}")


def score(
    file: Annotated[
        Path | None, Argument(help="Captions from decode, COCO results, or a study's answers.")
    ] = None,
    baseline: Annotated[
        Path | None, Argument(help="Captions to compare them with; for a study, a method.")
    ] = None,
    references: Annotated[
        Path | None, Option(help="COCO annotations, or a table of id and caption. Needs no run.")
    ] = None,
    corpus: Annotated[
        Path | None, Option(help="More references, from which CIDEr-D takes its weights.")
    ] = None,
    trials: o.Trials = None,
    split: o.Split = None,
    tokenizer: Annotated[
        str | None, Option(help="nltk; stanford, which needs Java; or sacrebleu, as on texts.")
    ] = None,
    meteor: Annotated[bool, Option("--meteor", help="Add METEOR, which needs Java.")] = False,
    spice: Annotated[bool, Option("--spice", help="Add SPICE: Java and a download.")] = False,
    save_as: Annotated[
        str | None, Option(help="Keep as this row of the run's results.json.")
    ] = None,
    listener: o.Listener = None,
    objects: Objects = None,
    synonyms: Synonyms = None,
    clip_model: ClipModel = None,
    verifier: Verifier = None,
    images: Annotated[
        Path | None, truth("The folder of the photos that the ids name. Needs no run.")
    ] = None,
    trust_remote_code: o.TrustRemoteCode = False,
    column: Annotated[
        o.Values, o.column_option("id", "image", "caption", "reference", "objects")
    ] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    seed: o.Seed = 0,
    force: Annotated[bool, o.running("Let --save-as replace another result.", "--force")] = False,
    json: o.Json = False,
) -> None:
    """Score captions: against references, for truth, and by whether a listener finds the target.

    With no file, it scores the listener on the sentences that people said in the trials.

    Example: `pragcap score results.json --references captions_val2014.json --meteor`
    """
    from pragcli.evaluation.score import score

    scores = score(
        file,
        baseline,
        run=run,
        references=references,
        corpus=corpus,
        trials=trials,
        split=split,
        listener=listener,
        objects=objects,
        synonyms=synonyms,
        clip_model=clip_model,
        verifier=verifier,
        images=images,
        tokenizer=tokenizer,
        meteor=meteor,
        spice=spice,
        save_as=save_as,
        force=force,
        trust_remote_code=trust_remote_code,
        device=device,
        seed=seed,
    )
    (print_json if json else print_tally if "raters" in scores else print_scores)(scores)
