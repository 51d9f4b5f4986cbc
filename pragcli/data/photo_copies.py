"""Settles by their pixels whether two files of one name may share a caption."""

from pathlib import Path

from pragcli.data.duplicates import is_copy
from pragcli.data.photos import BadPhoto, open_photo


def are_different_pictures(one: Path, other: Path) -> bool:
    """Return whether both files can be read, and neither is a copy of the other."""
    try:
        small, large = sorted(map(open_photo, (one, other)), key=lambda p: p.width * p.height)
    except BadPhoto:  # whoever needs the photo will say what is wrong
        return False
    return not is_copy(large, small)
