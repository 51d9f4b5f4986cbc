"""The folder that keeps work on photos outside any run, from one command to the next."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from pragcli.core.progress import log


def user_cache(fallback: Path) -> Path:
    """Return the user's cache folder, or `fallback` if that can't be written.

    Every command shares it, so it may hold only files that are named after their inputs' content.
    """
    folder = Path(os.environ.get("PRAGCAP_CACHE") or user_cache_path("pragcap")).expanduser()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        log.warning(
            "Nothing is cached, as %s can't be written (%s). PRAGCAP_CACHE names another folder.",
            *(folder, error.strerror),
        )
        return fallback
    return folder
