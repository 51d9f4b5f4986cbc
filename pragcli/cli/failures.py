"""Turning what goes wrong into one message on stderr."""

import errno
import logging
import os
import sys
from collections import Counter
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from pragcli.cli.commands import RECORDS
from pragcli.cli.flags import with_flags
from pragcli.core.errors import UserError, first_line
from pragcli.core.progress import log, stderr
from pragcli.core.text import printable
from pragcli.core.workers import ShardFinished
from pragcli.options.record import MissingOption

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class PlainFailures(TyperGroup):
    """Ends a command that fails with one message, in which options are spelled as flags."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _without_switch_types(super().get_params(ctx))

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (UserError, FloatingPointError) as error:
            message = _with_flags(str(error), ctx.invoked_subcommand)
            _fail(message, code=2 if isinstance(error, MissingOption) else 1)
        except ShardFinished as note:
            if note.args:
                log.info("%s", note)
        except KeyboardInterrupt:
            _fail("Interrupted. The same command goes on from where it stopped.", code=130)
        except UnicodeEncodeError as error:
            name = error.object[max(0, error.start - 40) : error.end + 20]
            _fail(f"A name is not valid {error.encoding}. Rename it: {name}")
        except BrokenPipeError:
            raise
        except OSError as error:
            cure = " Make room, and the same command goes on." * (error.errno in _FULL)
            _fail(f"{error.filename or 'A file'}: {error.strerror or first_line(error)}.{cure}")
        except (MemoryError, RuntimeError) as error:
            words = ("out of memory", "allocate memory")
            if isinstance(error, MemoryError) or any(word in str(error) for word in words):
                _fail("Out of memory. Lower --batch-size, or else --beam or --samples.")
            raise


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _without_switch_types(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Click would keep only the last value of an option that takes one.
        *_, typed = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(typed).items():
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if count > 1 and not (option.multiple or is_switch):
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise UserError(f"{names} is given {count} times, and `{ctx.info_name}` takes one.")
        return super().parse_args(ctx, args)


def _without_switch_types(parameters: list[Any]) -> list[Any]:
    """Keep Typer from printing `<bool>` beside the switches that it adds itself."""
    for each in parameters:
        if getattr(each, "is_flag", False):
            each.metavar = ""
    return parameters


def _with_flags(message: str, command: str | None) -> str:
    return with_flags(message, sorted(RECORDS, key=lambda record: record.command != command))


def _fail(message: str, code: int = 1) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    raise typer.Exit(code)


class _Messages(logging.Handler):
    def __init__(self, command: str | None) -> None:
        super().__init__()
        self._command = command

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        message = _with_flags(record.getMessage(), self._command)
        stderr.print(prefix + printable(message), emoji=False)


def show_messages(command: str | None) -> None:
    log.handlers = [_Messages(command)]
    # Under torchrun, one worker speaks for all.
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
