"""Turning what goes wrong into one message on stderr."""

import errno
import logging
import os
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from pragcli.core.errors import UserError, first_line
from pragcli.core.progress import log, stderr
from pragcli.core.workers import ShardFinished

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


def _fail(message: str, code: int = 1) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    raise typer.Exit(code)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        stderr.print(prefix + record.getMessage(), emoji=False)


def show_messages() -> None:
    log.handlers = [_Messages()]
    # Under torchrun, one worker speaks for all.
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
