"""Turning what goes wrong into one message on stderr."""

import errno
import logging
import os
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from pragcli.cli.options import assignments
from pragcli.core.errors import UserError, first_line
from pragcli.core.progress import log, stderr
from pragcli.core.text import is_unicode, printable
from pragcli.core.workers import ShardFinished
from pragcli.data.columns import naming_columns

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class PlainFailures(TyperGroup):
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
