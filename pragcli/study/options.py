"""Declares the options of `pragcap study`."""

from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError
from pragcli.options import shared
from pragcli.options.record import Options, option

_RATERS, _SERVER = "Raters (the study remembers these)", "Server (the study remembers these)"
# The options that are read when nothing is served, beside those that find the study.
_READ_WITH = {"out": {"pseudonyms", "force"}, "status": {"difference"}}
_ALWAYS_READ = {"task", "name", "run", "token"}


def _of_raters(help: str, between: tuple[int, int] | None = None) -> Any:
    return option(None, help, between=between, group=_RATERS)


class RaterOptions(Options):
    """Holds the changes to a study's protocol."""

    quota: int | None = _of_raters("Questions for each rater, at most.", shared.POSITIVE)
    consent: Path | None = _of_raters("A text file that raters must agree to.")
    instructions: Path | None = _of_raters("A text file that raters read first.")
    practice: int | None = _of_raters("Practice questions. Default: 0.", (0, 100))
    checks: int | None = _of_raters("Attention checks for each rater. Default: 0.", (0, 100))
    allowed_failures: int | None = _of_raters(
        "Exclude a rater who fails more checks than this. Default: 0, and on Prolific 1.", (0, 100)
    )
    min_seconds: float | None = _of_raters(
        "Exclude a rater whose median answer is quicker than this.", (0, 3600)
    )
    abandon_after: float | None = _of_raters(
        "Minutes until an open question goes back to the pool. Default: 10.", (0, 10_000)
    )
    platform: str | None = _of_raters("prolific: take only its participants.")
    completion_code: str | None = _of_raters("Shown to a rater who has finished.")
    completion_url: str | None = _of_raters("Where a rater who has finished is sent.")


class StudyOptions(RaterOptions):
    """Serve a web page on which people judge captions, or write justifications.

    Stop it with Ctrl-C; its `name` is enough to go on. `pragcap score ANSWERS` sums it up.

    Example: `pragcap study literal.jsonl distinct.jsonl --quota 50`
    """

    command = "study"

    files: list[Path] = option(
        [], "Captions from decode. Default: those of the run.", is_argument=True
    )
    task: str | None = option(
        None,
        "choice (the default): pick a caption's photo. truth: mark its false words. issue: answer "
        "a question from it. justify: write what sets a bird apart.",
    )
    name: str | None = option(None, "A name for it. Default: that of `task`.")
    trials: str | None = shared.TRIALS
    split: str | None = option(None, "val or test. Default: test, and for justify both.")
    difference: float | None = option(
        None, "Say how many answers a lead of this many points needs. Default: 10.", between=(1, 80)
    )
    status: bool = option(False, "Serve nothing, but show progress.")
    out: Path | None = option(None, "Serve nothing, but export the answers to this .csv or .jsonl.")
    pseudonyms: bool = option(False, "With `out`, replace raters' names and ids.")
    host: str | None = option(
        None, "Any address but loopback needs a token. Default: 127.0.0.1.", group=_SERVER
    )
    port: int | None = option(
        None, "0 takes any free port. Default: 8000.", between=(0, 65535), group=_SERVER
    )
    token: str | None = option(
        None,
        "Default: off loopback, a random one.",
        env="PRAGCAP_TOKEN",
        group=_SERVER,
        is_kept=False,
    )
    public_url: str | None = option(None, "The study's address behind a proxy.", group=_SERVER)
    run: Path = shared.RUN
    limit: int | None = shared.LIMIT
    force: bool = shared.FORCE

    @property
    def study_name(self) -> str:
        return self.name or (self.task or "choice").strip().lower()

    def check(self) -> None:
        mode = next((name for name in _READ_WITH if getattr(self, name)), None)
        fields = type(self).model_fields
        for name in (name for name, value in self if value != fields[name].default):
            if mode and name not in {mode, *_READ_WITH[mode], *_ALWAYS_READ}:
                raise UserError(f"With `{mode}`, `{name}` would be ignored. Leave one of them out.")
            if not mode and name in _READ_WITH["out"]:
                raise UserError(f"`{name}` is for an export. Name its file with `out`.")
        if self.token is not None and not (self.token.isascii() and self.token.isalnum()):
            raise UserError("`token` takes letters and digits.")
