"""Lets a table of version 0.1 know its photos and its options, whose hashes have changed."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from PIL import Image

from pragcli.collection.describing import Describer
from pragcli.collection.table import CaptionTable, Entry
from pragcli.core.files import file_fingerprint
from pragcli.core.sequences import grouped
from pragcli.decoding.methods import DESCRIBING_SAMPLES
from pragcli.photos.opening import Photo, open_photo, photo_fingerprint, pixel_fingerprint
from pragcli.photos.rgb import WHITE, flattened, in_eight_bits


def renew_recipes(entries: Iterable[Entry], describer: Describer) -> None:
    """Give today's recipe to each entry whose recipe also named a type, or had 16 samples."""
    types = ((), ("bfloat16",), ("float16",))
    is_default = describer.options.parameters.get("samples") == DESCRIBING_SAMPLES
    settings = [{}, {"samples": 16}] if is_default else [{}]
    former = {describer.recipe_with(*named, **then) for named in types for then in settings}
    for entry in entries:
        if entry.recipe in former:
            entry.recipe = describer.recipe


def renew_fingerprints(
    table: CaptionTable, entries: Iterable[Entry], pixels: Mapping[Photo, str]
) -> None:
    """Give today's fingerprint to each entry that holds its photo's uncorrected one."""
    recorded = grouped(entries, lambda entry: entry.pixels)
    if recorded.keys() <= set(pixels.values()):
        return
    corrected = [
        photo
        for photo in pixels
        if pixels[photo] not in recorded
        and photo_fingerprint(photo.path) != file_fingerprint(photo.path)
    ]
    for former, photos in grouped(corrected, _uncorrected_fingerprint).items():
        # All white drawings of one size had the fingerprint of a blank, so their names decide.
        by_path = {table.relative(photo.path): photo for photo in photos}
        by_name = {photo.path.name: photo for photo in photos}
        for entry in recorded.get(former, ()):
            renamed = photos[0] if len(photos) == len(recorded[former]) == 1 else None
            if photo := by_path.get(entry.path) or by_name.get(Path(entry.path).name, renamed):
                entry.pixels = pixels[photo]


def _uncorrected_fingerprint(photo: Photo) -> str:
    def on_white(stored: Image.Image) -> Image.Image:
        stored = in_eight_bits(stored)
        return flattened(stored, WHITE) if stored.has_transparency_data else stored.convert("RGB")

    return pixel_fingerprint(open_photo(photo.path, photo.box, on_white))
