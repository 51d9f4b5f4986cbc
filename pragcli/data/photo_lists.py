"""Lists the photos of a folder, each once however many links lead to it."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.text import is_unicode
from pragcli.data.headers import PHOTO_SUFFIXES

_RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}


def list_photos(folder: Path) -> list[str]:
    """Return the relative paths of the photos in a folder and below it, except hidden ones."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    files = sorted(_files(folder), key=lambda file: file[:2])
    if raw := [name for _, name, _ in files if _suffix(name) in _RAW_SUFFIXES]:
        log.warning("Left out raw photos; export them as JPEG: %s.", format_list(raw))
    files = [file for file in files if _suffix(file[1]) in PHOTO_SUFFIXES]
    if garbled := [name for _, name, _ in files if not is_unicode(name)]:
        names = (os.fsencode(name).decode(errors="backslashreplace") for name in garbled)
        log.warning(
            "Left out photos whose names are not UTF-8; rename them: %s.", format_list(names)
        )
    photos: dict[str, str] = {}
    for _, name, real in files:
        if is_unicode(name):
            photos.setdefault(real, name)
    if not photos:
        raise UserError(f"{folder} holds no photos.")
    return sorted(photos.values())


def _files(folder: Path) -> Iterator[tuple[bool, str, str]]:
    """Yield whether a link leads to each file, its relative path, and where it really is."""
    # A link to a folder above would bring in everything beside this one.
    seen, tops = set(folder.resolve().parents), [folder]
    for top in tops:
        for parent, folders, files in os.walk(top):
            here, real = Path(parent), Path(parent).resolve()
            if real in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            tops += [here / name for name in folders if (here / name).is_symlink()]
            for name in (name for name in files if not name.startswith(".")):
                is_link = (path := here / name).is_symlink()
                target = os.path.realpath(path) if is_link else str(real / name)
                yield is_link or top != folder, path.relative_to(folder).as_posix(), target


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
