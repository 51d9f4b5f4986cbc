"""Options that several commands share, so that each has one name and one help text."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Context, Option

from pragcli import core as common
from pragcli.core.errors import UserError, one_of
from pragcli.decoding.methods import BUILT_IN
from pragcli.decoding.parameters import FLAGGED

DEFAULT_RUN = Path(common.DEFAULT_RUN)
METHODS = ", ".join(BUILT_IN) + ", or your own as FILE.py:NAME"

T = TypeVar("T")
Values = list[str] | None


def panel(title: str) -> Callable[..., Any]:
    def option(text: str, *names: str, **more: Any) -> Any:
        return Option(*names, help=text, rich_help_panel=title, **more)

    return option


def setting_help(name: str) -> str:
    """Return a setting's help, with the methods that read it if only a few do."""
    readers = [method.name for method in BUILT_IN.values() if name in method.settings]
    return FLAGGED[name].help + f" For {', '.join(readers)}." * (len(readers) <= 4)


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

SIDECARS_HELP = "txt, metadata (an imagefolder's metadata.jsonl) or xmp; list several with commas."
Boxes = Annotated[Values, Option("--box", help="X,Y,W,H in pixels, in one photo; repeatable.")]
Trials = Annotated[str | None, Option(help="Which set of trials, if the run has several.")]
Split = Annotated[str | None, Option(help="val or test. Default: test, if there is one.")]

Speaker = Annotated[
    str | None,
    models("A model of this run, a Hugging Face id, a folder, a server's URL or FILE.py:NAME."),
]
Prompt = Annotated[str | None, models("For a pretrained speaker: 'instruction | opening words'.")]
Dtype = Annotated[
    str, models("auto, float32, bfloat16 or float16. auto is bfloat16 if the device has it.")
]
Revision = Annotated[str | None, models("The branch, tag or commit of a Hugging Face speaker.")]
ServedModel = Annotated[str | None, models("The model's name, if the speaker is a server.")]
TrustRemoteCode = Annotated[bool, models("Let a model run its own code.", "--trust-remote-code")]
Blind = Annotated[str | None, models("The blind speaker, if the run has several.")]
RERANKER_HELP = "The listener or back-translator that guides a method that needs one."
RerankerPrompt = Annotated[str | None, models("The back-translator's prompt.")]
Listener = Annotated[
    str | None,
    models(
        "The judge: a model of this run, a Hugging Face id, FILE.py:NAME, ngram, l0, l1, l2, "
        "blend or none."
    ),
]

NoRepeat = Annotated[int | None, search(setting_help("no_repeat"))]
Cap = Annotated[float | None, search(setting_help("cap"))]
Alpha = Annotated[float | None, search(setting_help("alpha"))]
Beta = Annotated[float | None, search(setting_help("beta"))]
ResetPrior = Annotated[
    bool | None,
    search(setting_help("reset_prior"), "--reset-prior/--carry-prior"),
]
Lambda = Annotated[float | None, search(setting_help("lam"), "--lambda")]
Beam = Annotated[int | None, search(setting_help("beam"))]
Samples = Annotated[int | None, search(setting_help("samples"))]
Cut = Annotated[float | None, search(setting_help("cut"))]
MaxLength = Annotated[int | None, search(setting_help("max_length"))]
Set = Annotated[Values, search("NAME=VALUE: any setting of the method; repeatable.", "--set")]


def listed(option: str, values: Values, kind: Callable[[str], T]) -> list[T]:
    """Return the values of an option that may be repeated, or list several with commas."""
    parts = [part.strip() for value in values or [] for part in value.split(",") if part.strip()]
    try:
        return [kind(part) for part in parts]
    except ValueError:
        raise UserError(f"{option} can't read '{','.join(parts)}'; see --help.") from None


def column_option(*names: str) -> Any:
    """Return the option `--column` of a command whose tables have these columns."""

    def checked(typed: Values) -> Values:
        for name in assignments(typed, "--column"):
            one_of("The NAME of --column", name, names)
        return typed

    text = f"NAME=HEADER: which column is the {' or '.join(names)}. With no header, its number."
    return Option("--column", help=text, callback=checked)


def boxes(typed: Values) -> list[list[float]]:
    return [listed("--box", [box], float) for box in typed or ()]


def assignments(typed: Values, option: str = "--set") -> dict[str, str]:
    """Return the values of `--set NAME=VALUE` by name, as they were typed."""
    found: dict[str, str] = {}
    for assignment in typed or ():
        name, equals, value = map(str.strip, assignment.partition("="))
        if not (name and equals and value):
            raise UserError(f"{option} takes NAME=VALUE, not '{assignment}'.")
        if name in found:
            raise UserError(f"{option}: '{name}' is given twice.")
        found[name] = value
    return found


def named_numbers(option: str, values: Values) -> dict[str, float]:
    """Return the values of an option that lists NAME=NUMBER, by name."""
    found: dict[str, float] = {}
    for name, number in listed(option, values, _named_number):
        if name in found:
            raise UserError(f"{option}: '{name}' is given twice.")
        found[name] = number
    return found


def _named_number(text: str) -> tuple[str, float]:
    name, value = text.rsplit("=", 1)
    return name.strip(), float(value)


def record(kind: Callable[..., T], context: Context) -> T:
    """Gather the command's options that are fields of a record of options."""
    names = inspect.signature(kind).parameters
    return kind(**{name: value for name, value in context.params.items() if name in names})


def search_settings(context: Context) -> dict[str, Any]:
    """Return the command's options that are settings of a method."""
    given = {name: value for name, value in context.params.items() if name in FLAGGED}
    return given | {"parameters": assignments(context.params["sets"])}
