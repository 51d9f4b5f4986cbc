"""The `export` command."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.collection.matching import PhotoFinder
from pragcli.collection.sidecars import formats_named, write_sidecars
from pragcli.collection.table import CaptionTable
from pragcli.core.errors import format_list
from pragcli.core.progress import log


def export_captions(
    table: Path | str, formats: Sequence[str] | str = "txt", *, images: Path | str | None = None
) -> dict[str, list[str]]:
    """Write a table's captions into files beside the photos, where other programs read them.

    No photo is changed, and no file is replaced unless it holds what pragcap wrote.

    Args:
        table: A table of image and caption, such as `describe` writes.
        formats: Any of `txt`, `metadata` and `xmp`.
        images: The folder of the photos, if the table's paths don't lead to them.

    Returns:
        The paths of the files that were `written`, that were `unchanged`, and that were `kept`.

    Example:
        >>> pragcli.export_captions("alt.csv", ["txt", "xmp"])
    """
    formats, captions = formats_named("--to", formats), CaptionTable(Path(table))
    stored = captions.read()
    finder = PhotoFinder(captions, None if images is None else Path(images))
    rows = finder.rows(stored)
    if rows.missing:
        log.warning("%d photos are missing: %s.", len(rows.missing), format_list(rows.missing))
    texts = {rows.photos[name]: stored.text(row, "caption") for name, row in rows.deciding.items()}
    return write_sidecars(texts, finder.folder, formats)
