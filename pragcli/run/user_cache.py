"""The cache that keeps work on photos outside any run, from one command to the next."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from pragcli.core.errors import UserError
from pragcli.run.cache import Cache

_DEFAULT_GIGABYTES = 5


def user_cache() -> Cache:
    """Return the user's cache. Every command shares it, so a key must name its inputs' content."""
    return Cache(cache_folder(), _most_bytes())


def cache_folder() -> Path:
    """Return the folder of the user's cache. A new one is for that user's eyes alone."""
    folder = Path(os.environ.get("PRAGCAP_CACHE") or user_cache_path("pragcap")).expanduser()
    with suppress(OSError):  # `Cache` warns of it
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _most_bytes() -> float:
    typed = os.environ.get("PRAGCAP_CACHE_GB") or str(_DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if (gigabytes := float(typed)) >= 0:
            return gigabytes * 1e9
    raise UserError(f"PRAGCAP_CACHE_GB must be a number of gigabytes, such as 2.5, not '{typed}'.")
