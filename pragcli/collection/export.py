"""The `export` command."""

from pragcli.collection.matching import PhotoFinder
from pragcli.collection.options import ExportOptions
from pragcli.collection.sidecars import write_sidecars
from pragcli.collection.staleness import stale_captions
from pragcli.collection.table import CaptionTable, is_reviewed
from pragcli.core.errors import format_list
from pragcli.core.progress import log
from pragcli.options.resolving import command


@command(ExportOptions, positional=("table", "formats"))
def export_captions(options: ExportOptions) -> dict[str, list[str]]:
    """Write a table's captions into files beside the photos, where other programs read them.

    No photo is changed, and no file is replaced unless it holds what pragcap wrote.

    Returns:
        The paths of the files that were `written`, `unchanged`, `kept` and `removed`, and the
        photos whose captions are `unreviewed`, or `stale` as the photo has changed since.

    Example:
        >>> pragcli.export_captions("alt.csv", ["txt", "xmp"])
    """
    captions = CaptionTable(options.table)
    stored = captions.read()
    finder = PhotoFinder(captions, options.images, stored)
    rows = finder.rows(stored)
    if rows.missing:
        log.warning("%d photos are missing: %s.", len(rows.missing), format_list(rows.missing))
    texts = {name: stored.text(row, "caption") for name, row in rows.deciding.items()}
    changed = stale_captions(captions, stored, rows, finder.history)
    stale = [name for name in texts if texts[name] and name in changed]
    unreviewed = [n for n in texts if texts[n] and not is_reviewed(stored, rows.deciding[n])]
    held_back = {*unreviewed, *stale} if options.only_reviewed else set()
    wanted = {rows.photos[n]: None if n in held_back else text for n, text in texts.items()}
    files = write_sidecars(wanted, finder.folder, options.formats)
    return files | {"unreviewed": unreviewed, "stale": stale}
