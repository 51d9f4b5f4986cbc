"""Reads a user's own folder of photos, with or without a table of captions."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.records import Item
from pragcli.core.text import tidy
from pragcli.data.readers.splits import split_named
from pragcli.data.tables import canonical_id, read_table
from pragcli.store.files import read_text

FILE_HEADERS = ("image", "file", "file_name", "photo", "path", "image_path")
IMAGE_HEADERS = (*FILE_HEADERS, "image_id", "id")
CAPTION_HEADERS = ("caption", "captions", "text", "description", "alt_text", "caption_1")
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"}
_UNREAD_SUFFIXES = {".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw"}


def list_photos(folder: Path) -> list[str]:
    """Return the relative paths of the photos in a folder and below it, except hidden ones."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    names: list[PurePosixPath] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        below = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        names += [below / name for name in files if not name.startswith(".")]
    if unread := sorted(str(name) for name in names if name.suffix.lower() in _UNREAD_SUFFIXES):
        log.warning("Left out HEIC and raw photos; export them as JPEG: %s.", format_list(unread))
    photos = sorted(str(name) for name in names if name.suffix.lower() in _SUFFIXES)
    if not photos:
        raise UserError(f"{folder} holds no photos.")
    return photos


class PhotoIndex:
    """Finds a photo by its path, name or stem, however its case, accents or slashes are typed."""

    def __init__(self, images: Iterable[str]) -> None:
        self._found: dict[str, list[str]] = {}
        for image in images:
            path = PurePosixPath(_folded(image))
            for key in {*_tails(path), canonical_id(path.stem)}:
                self._found.setdefault(key, []).append(image)

    def find(self, name: str, place: str) -> str | None:
        keys = [*_tails(PurePosixPath(_folded(name))), canonical_id(name)]
        matches = next((self._found[key] for key in keys if key in self._found), [])
        if name in matches:
            return name
        if len(matches) > 1:
            raise UserError(
                f"{place}: '{name}' could be {format_list(matches)}. Give its whole path."
            )
        return matches[0] if matches else None


class CocoPhotoIndex(PhotoIndex):
    """Also takes 42, 000000000042.jpg and COCO_val2014_000000000042.jpg for the same photo."""

    def __init__(self, images: Collection[str]) -> None:
        super().__init__(images)
        for image in images:
            if (key := _coco_stem(image)) != canonical_id(PurePosixPath(_folded(image)).stem):
                self._found.setdefault(key, []).append(image)

    def find(self, name: str, place: str) -> str | None:
        return super().find(name, place) or super().find(_coco_stem(name), place)


class ItemIndex:
    """Finds a run's item by its id, or else by its photo."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._by_id = {canonical_id(item.id): item for item in items}
        self._by_image = {item.image: item for item in items if item.image}
        self._photos = PhotoIndex(self._by_image)

    def find(self, name: str, place: str) -> Item | None:
        by_id = self._by_id.get(canonical_id(name))
        return by_id or self._by_image.get(self._photos.find(name, place) or "")


def _folded(name: str) -> str:
    return tidy(name).replace("\\", "/").casefold()


def _coco_stem(name: str) -> str:
    path = PurePosixPath(_folded(name))
    stem = path.stem if path.suffix in _SUFFIXES else path.name
    return canonical_id(re.sub(r"^coco_[a-z]+\d{4}_(?=\d+$)", "", stem))


def _tails(path: PurePosixPath) -> list[str]:
    return ["/".join(path.parts[start:]) for start in range(len(path.parts))]


def read_folder(folder: Path, captions: Path | None) -> list[Item]:
    """Return an item for each photo. They have no split unless the table has that column."""
    images = list_photos(folder)
    texts: dict[str, list[str]] = {image: [] for image in images}
    splits: dict[str, str] = {}
    if captions is None:
        texts |= _sidecar_texts(folder, images)
    else:
        index, absent = PhotoIndex(images), []
        columns = {"image": IMAGE_HEADERS, "caption": CAPTION_HEADERS}
        for row in read_table(captions, columns, {"split": ("split",)}):
            if (image := index.find(row.required("image"), row.place)) is None:
                absent.append(row.text("image"))
                continue
            texts[image] += row.numbered("caption", "captions")
            if "split" in row.cells:
                split = split_named(row.required("split"), row.place)
                if splits.setdefault(image, split) != split:
                    raise UserError(f"{row.place}: {image} is in both {splits[image]} and {split}.")
        if not any(texts.values()):
            cause = (
                f"its photos are not there: {format_list(absent)}"
                if absent
                else "they are all empty"
            )
            raise UserError(f"No caption of {captions} is for a photo in {folder}; {cause}.")
        warn_of_absent(absent, folder)
    unlisted = "train" if splits else ""
    return [
        Item(id=image, split=splits.get(image, unlisted), image=image, captions=tuple(texts[image]))
        for image in images
    ]


def _sidecar_texts(folder: Path, images: Sequence[str]) -> dict[str, list[str]]:
    """Return the lines of the .txt file beside each photo that has one."""
    files = {image: (folder / image).with_suffix(".txt") for image in images}
    lines = {image: read_text(file).split("\n") for image, file in files.items() if file.is_file()}
    return {image: list(filter(None, map(tidy, found))) for image, found in lines.items()}


def warn_of_absent(names: Iterable[str], folder: Path) -> None:
    if absent := list(dict.fromkeys(names)):
        log.warning(
            "%d captioned photos are not in %s: %s.", len(absent), folder, format_list(absent)
        )
