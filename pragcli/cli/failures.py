"""Turning what goes wrong into one message on stderr."""

import errno
import logging
import os
import sys
from collections import Counter
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from pragcli.cli.options import assignments
from pragcli.core.errors import UserError, first_line
from pragcli.core.progress import log, stderr
from pragcli.core.text import is_unicode, printable
from pragcli.core.workers import ShardFinished
from pragcli.tables.columns import naming_columns

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _with_placeholders(parameters: list[Any]) -> list[Any]:
    """Have the help say which options take a value, where Typer would print Python's types."""
    for each in parameters:
        if each.param_type_name == "option":
            each.metavar = "" if each.is_flag else " ".join(["VALUE"] * each.nargs)
    return parameters


class PlainFailures(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_placeholders(super().get_params(ctx))

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (UserError, FloatingPointError) as error:
            _fail(str(error))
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


class CheckedCommand(TyperCommand):
    """Refuses values that no command can use, and applies `--column` to every table."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_placeholders(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Click would keep only the last value of an option that takes one.
        *_, typed = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(typed).items():
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if count > 1 and not (option.multiple or is_switch):
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise UserError(f"{names} is given {count} times, and `{ctx.info_name}` takes one.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        for option in self.params:
            given = ctx.params.get(option.name)
            for value in given if isinstance(given, list | tuple) else [given]:
                if isinstance(value, int) and not -(2**63) <= value < 2**64:
                    raise UserError(f"{option.opts[0]} is too large: it takes up to 19 digits.")
                if not is_unicode(str(value)):
                    raise UserError(f"{value} is not valid UTF-8. Rename or retype it.")
        with naming_columns(assignments(ctx.params.get("column"), "--column")):
            return super().invoke(ctx)


def _fail(message: str, code: int = 1) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    raise typer.Exit(code)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        stderr.print(prefix + printable(record.getMessage()), emoji=False)


def show_messages() -> None:
    log.handlers = [_Messages()]
    # Under torchrun, one worker speaks for all.
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
