"""Options that several commands share, so that each has one name and one help text."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Context, Option

from pragcli import core as common
from pragcli.core.errors import UserError
from pragcli.decoding.settings import READS

DEFAULT_RUN = Path(common.DEFAULT_RUN)
METHODS = ", ".join(READS)

T = TypeVar("T")
Values = list[str] | None


def panel(title: str) -> Callable[..., Any]:
    def option(text: str, *names: str, **more: Any) -> Any:
        return Option(*names, help=text, rich_help_panel=title, **more)

    return option


running, features, search, models = map(panel, ("Running", "Features", "Search", "Models"))

RunDir = Annotated[Path, running("The run directory.", "--run", envvar="PRAGCAP_RUN")]
Device = Annotated[str, running("cpu, cuda, cuda:N, mps or auto.", envvar="PRAGCAP_DEVICE")]
MixedPrecision = Annotated[bool, running("Use bfloat16 where it is safe.", "--mixed-precision")]
Shard = Annotated[str | None, running("I/N: do share I of N, from 0. The last to end merges.")]
Seed = Annotated[int, running("Seed of every random choice.")]
BatchSize = Annotated[int | None, running("How many to compute at once.")]
Force = Annotated[bool, running("Replace finished work.", "--force")]
Json = Annotated[bool, running("Print JSON.", "--json")]
Limit = Annotated[int | None, running("Use a fixed random sample of this many.")]

Preset = Annotated[str, features("small, for a laptop's CPU, or paper, with VGG-16.")]
Encoder = Annotated[str | None, features("Any timm model, in place of the preset's.")]
RandomWeights = Annotated[
    bool,
    features("Leave the encoder untrained: no download, for trying things.", "--random-weights"),
]
Grid = Annotated[bool, features("Store the spatial grid, which attention needs.")]
SkipBad = Annotated[bool, features("Go on without photos that can't be read.", "--skip-bad")]

Boxes = Annotated[Values, Option("--box", help="X,Y,W,H in pixels, in one photo; repeatable.")]
Trials = Annotated[str | None, Option(help="Which set of trials, if the run has several.")]
Split = Annotated[str | None, Option(help="val or test. Default: test, if there is one.")]

Speaker = Annotated[
    str | None, models("A speaker trained in this run, a Hugging Face id or a folder.")
]
Prompt = Annotated[str | None, models("For a pretrained speaker: 'instruction | opening words'.")]
TrustRemoteCode = Annotated[bool, models("Let a model run its own code.", "--trust-remote-code")]
Blind = Annotated[str | None, models("The blind speaker, if the run has several.")]
RERANKER_HELP = "The listener that guides rs-listener, or the back-translator of cyclic."
RerankerPrompt = Annotated[str | None, models("The back-translator's prompt.")]
Listener = Annotated[
    str | None,
    models("The judge: a model of this run, a Hugging Face id, ngram, l0, l1, l2, blend or none."),
]

LAMBDA_HELP = "Weight of fluency against discrimination, 0 to 1; 1 is literal."
BEAM_HELP = "Beam width."
SAMPLES_HELP = "Samples that the rs methods, consensus and cyclic re-rank."
CUT_HELP = "Allow only tokens with this share of the top token's probability."
NO_REPEAT_HELP = "Never repeat a run of this many tokens; 0 allows it."
CAP_HELP = "bounded-is: the evidence, in nats, beyond which only fluency counts."
ALPHA_HELP = "rsa, issue and cyclic: weight of the listener; 0 is literal."
BETA_HELP = "issue: weight of saying nothing else, 0 to 1; 0.4 was published."
NoRepeat = Annotated[int | None, search(NO_REPEAT_HELP)]
Cap = Annotated[float | None, search(CAP_HELP)]
Alpha = Annotated[float | None, search(ALPHA_HELP)]
Beta = Annotated[float | None, search(BETA_HELP)]
ResetPrior = Annotated[
    bool | None,
    search("rsa: the listener forgets its belief at every token.", "--reset-prior/--carry-prior"),
]
Lambda = Annotated[float | None, search(LAMBDA_HELP, "--lambda")]
Beam = Annotated[int | None, search(BEAM_HELP)]
Samples = Annotated[int | None, search(SAMPLES_HELP)]
Cut = Annotated[float | None, search(CUT_HELP)]
MaxLength = Annotated[int | None, search("Length limit, in tokens.")]


def listed(option: str, values: Values, kind: Callable[[str], T]) -> list[T]:
    """The values of an option that may be repeated, or list several with commas."""
    parts = [part.strip() for value in values or [] for part in value.split(",") if part.strip()]
    try:
        return [kind(part) for part in parts]
    except ValueError:
        raise UserError(f"{option} can't read '{','.join(parts)}'; see --help.") from None


def boxes(typed: Values) -> list[list[float]]:
    return [listed("--box", [box], float) for box in typed or ()]


def named_number(text: str) -> tuple[str, float]:
    name, value = text.rsplit("=", 1)
    return name.strip(), float(value)


def record(kind: Callable[..., T], context: Context) -> T:
    """Gather the command's options that are fields of one of the steps' option records."""
    names = inspect.signature(kind).parameters
    return kind(**{name: value for name, value in context.params.items() if name in names})


def search_settings(context: Context) -> dict[str, Any]:
    """The command's options that are settings of the search, less the method."""
    names = {name for read in READS.values() for name in read}
    return {name: value for name, value in context.params.items() if name in names}
