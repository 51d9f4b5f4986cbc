"""Declares the options of `pragcap study`."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import field_validator

from pragcli.core.errors import UserError, one_of
from pragcli.options import shared
from pragcli.options.record import Layer, Options, option

_RATERS, _SERVER = "Raters (the study remembers these)", "Server (the study remembers these)"


class Protocol(Options):
    """Holds the options that a study remembers. An empty text takes one back."""

    quota: int | None = option(
        None, "Questions for each rater, at most.", between=shared.POSITIVE, group=_RATERS
    )
    consent: Path | None = option(None, "A text file that raters must agree to.", group=_RATERS)
    instructions: Path | None = option(None, "A text file that raters read first.", group=_RATERS)
    practice: int = option(0, "Practice questions.", between=(0, 100), group=_RATERS)
    checks: int = option(0, "Attention checks for each rater.", between=(0, 100), group=_RATERS)
    allowed_failures: int | None = option(
        None,
        "Exclude a rater who fails more checks than this. Default: 0, and on Prolific 1.",
        between=(0, 100),
        group=_RATERS,
    )
    min_seconds: float = option(
        0, "Exclude a rater whose median answer is quicker.", between=(0, 3600), group=_RATERS
    )
    abandon_after: float = option(
        10, "Minutes until an open question is given out again.", between=(0, 10_000), group=_RATERS
    )
    platform: str = option("", "prolific: take only its participants.", group=_RATERS)
    completion_code: str = option("", "Shown to a rater who has finished.", group=_RATERS)
    completion_url: str = option("", "Where a rater who has finished is sent.", group=_RATERS)
    host: str = option("127.0.0.1", "Any address but loopback needs a token.", group=_SERVER)
    port: int = option(8000, "0 takes any free port.", between=(0, 65535), group=_SERVER)
    public_url: str = option("", "The study's address behind a proxy.", group=_SERVER)

    @property
    def most_failures(self) -> int:
        """How many checks a rater may fail. Prolific rejects nobody for one."""
        if self.allowed_failures is None:
            return 1 if self.platform and self.checks else 0
        return self.allowed_failures

    def check(self) -> None:
        if self.platform:
            one_of("`platform`", self.platform, ["prolific"])
        for name in ("completion_url", "public_url"):
            if (url := getattr(self, name)) and not _is_web_address(url):
                raise UserError(
                    f"`{name}` takes a whole address that begins with https://, not '{url}'."
                )


class StudyOptions(Protocol):
    """Serve a web page on which people judge captions, or write justifications.

    Stop it with Ctrl-C; its `name` is enough to go on. `pragcap score ANSWERS` sums it up.

    Example: `pragcap study literal.jsonl distinct.jsonl --quota 50`
    """

    command = "study"

    files: list[Path] = option(
        [], "Captions from decode. Default: those of the run.", is_argument=True
    )
    task: str = option(
        "choice",
        "choice: pick a caption's photo. truth: mark its false words. issue: answer a question "
        "from it. justify: write what sets a bird apart.",
    )
    name: str = option("", "A name for it. Default: that of `task`.")
    trials: str | None = shared.TRIALS
    split: str | None = option(None, "val or test. Default: test, and for justify both.")
    difference: float = option(
        10, "Say how many answers a lead of this many points needs.", between=(1, 80)
    )
    status: bool = option(False, "Serve nothing, but show progress.", is_kept=False)
    out: Path | None = option(None, "Serve nothing, but export the answers to this .csv or .jsonl.")
    pseudonyms: bool = option(False, "With `out`, replace raters' names and ids.")
    token: str | None = option(
        None,
        "Default: off loopback, a random one.",
        env="PRAGCAP_TOKEN",
        group=_SERVER,
        is_kept=False,
    )
    run: Path = shared.RUN
    limit: int | None = shared.LIMIT
    force: bool = shared.FORCE

    @field_validator("task")
    @classmethod
    def _known_task(cls, typed: str) -> str:
        from pragcli.study.task import all_tasks  # the tasks are slow to import

        return one_of("`task`", typed, all_tasks())

    def check(self) -> None:
        super().check()
        if self.token is not None and not (self.token.isascii() and self.token.isalnum()):
            raise UserError("`token` takes letters and digits.")

    def defaults(self) -> list[Layer]:
        from pragcli.study.protocol import remembered_options  # which imports this module

        name = self.name or self.task
        remembered = remembered_options(self.replace(name=name))
        return [Layer(f"the study {name}", remembered), Layer("default", {"name": name})]


def _is_web_address(url: str) -> bool:
    try:
        return (parts := urlsplit(url)).scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        return False
