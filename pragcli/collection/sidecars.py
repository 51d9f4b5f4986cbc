"""Writes captions where other programs read them: in files beside the photos."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import content_fingerprint, json_lines, read_jsonl, write_bytes
from pragcli.core.progress import log
from pragcli.core.sequences import grouped
from pragcli.core.splits import known_split
from pragcli.run.journal import append_to_journal, read_journal

Captions = Mapping[Path, str | None]  # by each photo's absolute path; None if it is held back
Files = dict[Path, str | None]  # None for a file that should not be there

_WRITTEN = ".pragcap-sidecars.jsonl"  # in each folder: hashes of what pragcap wrote there
_METADATA = "metadata.jsonl"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XMP = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="pragcap">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""
    xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:Iptc4xmpCore="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/">
   <dc:description>{text}</dc:description>
   <Iptc4xmpCore:AltTextAccessibility>{text}</Iptc4xmpCore:AltTextAccessibility>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
"""


def _text_files(captions: Captions, folder: Path) -> Files:
    files: Files = {}
    for file, photos in grouped(captions, lambda photo: photo.with_suffix(".txt")).items():
        if len({captions[photo] for photo in photos}) > 1:
            raise UserError(
                f"{file} can't serve both {' and '.join(photo.name for photo in photos)}, whose "
                "captions differ, so nothing was exported. Rename one."
            )
        files[file] = (caption := captions[photos[0]]) and caption + "\n"
    return files


def _xmp_files(captions: Captions, folder: Path) -> Files:
    shared = Counter(photo.with_suffix(".xmp") for photo in captions)
    files: Files = {}
    for photo, caption in captions.items():
        file = photo.with_suffix(".xmp")
        item = f'<rdf:li xml:lang="x-default">{escape(_NOT_XML.sub("", caption or ""))}</rdf:li>'
        file = file if shared[file] == 1 else photo.with_name(f"{photo.name}.xmp")
        files[file] = caption and _XMP.format(text=f"<rdf:Alt>{item}</rdf:Alt>")
    return files


def _metadata_files(captions: Captions, folder: Path) -> Files:
    """Return one file for the folder or, as loaders expect, one for each split's subfolder."""
    while not all(photo.is_relative_to(folder) for photo in captions):
        folder = folder.parent
    tops = grouped(captions, lambda photo: folder / photo.relative_to(folder).parts[0])
    is_split = all(known_split(top.name) for top in tops)
    parts = (
        tops if is_split and not _exported_texts(folder / _METADATA) else {folder: list(captions)}
    )
    files: Files = {}
    for top, photos in parts.items():
        new = {photo.relative_to(top).as_posix(): captions[photo] for photo in photos}
        texts = _exported_texts(file := top / _METADATA) | new
        rows = ({"file_name": name, "text": text} for name, text in texts.items() if text)
        files[file] = json_lines(rows) or None
    return files


def _exported_texts(file: Path) -> dict[str, str]:
    """Return the captions that earlier exports left in a metadata file, for photos still there."""
    if not (file.is_file() and _is_ours(file, _written(file.parent))):
        return {}
    texts = {row["file_name"]: row["text"] for row in read_jsonl(file)}
    return {name: text for name, text in texts.items() if (file.parent / name).is_file()}


FORMATS: dict[str, Callable[[Captions, Path], Files]] = {
    "txt": _text_files,
    "metadata": _metadata_files,
    "xmp": _xmp_files,
}


def write_sidecars(
    captions: Captions, folder: Path, formats: Iterable[str]
) -> dict[str, list[str]]:
    """Write the files, and return those that are `written`, `unchanged`, `kept` and `removed`.

    A file is kept if pragcap did not write it, or if it has been changed since. Any other
    is removed if its caption is held back.
    """
    outcomes: dict[str, list[str]] = {"written": [], "unchanged": [], "kept": [], "removed": []}
    captions = {photo: text for photo, text in captions.items() if text != ""}
    texts = {f: t for name in formats for f, t in FORMATS[name](captions, folder).items()}
    files = {f: (t or "").encode() for f, t in texts.items() if t or f.is_file()}
    for parent, paths in grouped(files, lambda path: path.parent).items():
        states = grouped(paths, partial(_outcome, files=files, ours=_written(parent)))
        for path in states.get("removed", ()):
            path.unlink()
        if due := states.get("written"):
            # This comes first, so that no kill leaves a file of ours that looks like the user's.
            hashes = {path.name: content_fingerprint(files[path]) for path in due}
            append_to_journal(parent / _WRITTEN, hashes)
            for path in due:
                write_bytes(path, files[path])
        for outcome, found in states.items():
            outcomes[outcome] += map(str, found)
    if kept := outcomes["kept"]:
        log.warning(
            "%d files are kept as they are, since pragcap did not write what they hold: %s.",
            *(len(kept), format_list(kept)),
        )
    return outcomes


def _outcome(path: Path, files: Mapping[Path, bytes], ours: set[tuple[str, str]]) -> str:
    if not path.is_file() or path.is_symlink():
        return "kept" if path.is_symlink() or path.exists() else "written"
    if path.read_bytes() == files[path]:
        return "unchanged"
    if not _is_ours(path, ours):
        return "kept"
    return "written" if files[path] else "removed"


def _written(folder: Path) -> set[tuple[str, str]]:
    """Return the name and the hash of all that pragcap has written in a folder."""
    return {item for row in read_journal(folder / _WRITTEN) for item in row.items()}


def _is_ours(path: Path, ours: set[tuple[str, str]]) -> bool:
    return (path.name, content_fingerprint(path.read_bytes())) in ours
