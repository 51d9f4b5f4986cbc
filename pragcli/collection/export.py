"""The `export` command."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.collection.matching import PhotoFinder
from pragcli.collection.sidecars import formats_named, write_sidecars
from pragcli.collection.staleness import stale_captions
from pragcli.collection.table import CaptionTable, is_reviewed
from pragcli.core.errors import format_list
from pragcli.core.progress import log


def export_captions(
    table: Path | str,
    formats: Sequence[str] | str = "txt",
    *,
    images: Path | str | None = None,
    only_reviewed: bool = False,
) -> dict[str, list[str]]:
    """Write a table's captions into files beside the photos, where other programs read them.

    No photo is changed, and no file is replaced unless it holds what pragcap wrote.

    Args:
        table: A table of image and caption, such as `describe` writes.
        formats: Any of `txt`, `metadata` and `xmp`.
        images: The folder of the photos, if the table's paths don't lead to them.
        only_reviewed: Whether to hold back the unreviewed and the stale captions, and to remove
            what earlier exports wrote of them.

    Returns:
        The paths of the files that were `written`, `unchanged`, `kept` and `removed`, and the
        photos whose captions are `unreviewed`, or `stale` as the photo has changed since.

    Example:
        >>> pragcli.export_captions("alt.csv", ["txt", "xmp"])
    """
    formats, captions = formats_named("--to", formats), CaptionTable(Path(table))
    stored = captions.read()
    finder = PhotoFinder(captions, None if images is None else Path(images), stored)
    rows = finder.rows(stored)
    if rows.missing:
        log.warning("%d photos are missing: %s.", len(rows.missing), format_list(rows.missing))
    texts = {name: stored.text(row, "caption") for name, row in rows.deciding.items()}
    changed = stale_captions(captions, stored, rows, finder.history)
    stale = [name for name in texts if texts[name] and name in changed]
    unreviewed = [n for n in texts if texts[n] and not is_reviewed(stored, rows.deciding[n])]
    held_back = {*unreviewed, *stale} if only_reviewed else set()
    wanted = {rows.photos[n]: None if n in held_back else text for n, text in texts.items()}
    files = write_sidecars(wanted, finder.folder, formats)
    return files | {"unreviewed": unreviewed, "stale": stale}
