"""Reads CUB-200-2011 (Wah et al.) with the captions of Reed et al., whole or in part."""

from dataclasses import dataclass
from pathlib import Path

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import read_text
from pragcli.core.progress import warn_left_out
from pragcli.core.records import Box, Item
from pragcli.core.sequences import grouped, shuffled
from pragcli.core.text import tidy

HELD_OUT = 15
CAPTION_FOLDERS = ("text_c10", "text", "cvpr2016_cub/text_c10")  # the last, as Reed's unpacks


@dataclass(frozen=True)
class CubFolder:
    """Locates and reads the files of a CUB download."""

    root: Path  # holds images.txt

    @classmethod
    def find(cls, folder: Path) -> "CubFolder":
        if not folder.is_dir():
            raise UserError(f"There is no folder {folder}. docs/data.md says where to get CUB.")
        for root in (folder, folder / "CUB_200_2011"):
            if (root / "images.txt").is_file():
                return cls(root.resolve())
        raise UserError(f"{folder} holds neither images.txt nor CUB_200_2011/images.txt.")

    @property
    def photos(self) -> Path:
        return self.root / "images"

    def beside(self, *names: str) -> Path | None:
        """Return the first of `names` that is in the data set's folder or next to it."""
        paths = (base / name for name in names for base in (self.root, self.root.parent))
        return next((path for path in paths if path.exists()), None)

    def listing(self, name: str | Path) -> dict[str, str]:
        """Read one of CUB's files of `id value` lines."""
        path, entries = self.root / name, {}
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if fields := line.split(maxsplit=1):
                if len(fields) < 2:
                    raise UserError(f"{path}, line {number}: expected an id and a value.")
                entries[fields[0]] = fields[1].strip()
        return entries

    def lookup(self, name: str, ids: list[str]) -> dict[str, str]:
        """Return the values that a listing gives the ids, all of which it must have."""
        entries = self.listing(name)
        if missing := [id_ for id_ in dict.fromkeys(ids) if id_ not in entries]:
            raise UserError(f"{self.root / name} has no line for id {format_list(missing)}.")
        return {id_: entries[id_] for id_ in ids}


def species_name(folder_name: str) -> str:
    """Return "Black footed Albatross" for the folder `001.Black_footed_Albatross`."""
    return folder_name.lstrip("0123456789").removeprefix(".").replace("_", " ")


def read_cub(cub: CubFolder, captions: Path | None, crop: bool, seed: int) -> list[Item]:
    """Return an item for each listed photo that is present, with its species and split."""
    captions = captions or cub.beside(*CAPTION_FOLDERS)
    if captions is None or not captions.is_dir():
        raise UserError(
            f"There is no folder of captions at {captions or cub.root / 'text_c10'}. They are a "
            "separate download (see docs/data.md); name their folder with `captions`."
        )
    photos = _by_stem(cub.photos, "*/*.*")
    texts = _by_stem(captions, "*/*.[tT][xX][tT]")
    stems = {id_: _stem(Path(name)) for id_, name in cub.listing("images.txt").items()}
    ids = [id_ for id_, stem in stems.items() if stem in photos]
    if not ids:
        raise UserError(f"None of the photos in {cub.root / 'images.txt'} is in {cub.photos}.")
    if not any(stems[id_] in texts for id_ in ids):
        raise UserError(
            f"{captions} has no captions of the photos in {cub.photos}. It should hold a folder "
            "for each species, with a .txt file for each photo."
        )
    absent = (set(stems.values()) | set(texts)) - {stems[id_] for id_ in ids}
    warn_left_out(sorted(absent), "listed or captioned photos that are absent")

    classes = cub.lookup("image_class_labels.txt", ids)
    names = cub.lookup("classes.txt", list(classes.values()))
    splits = _hold_out(classes, cub.lookup("train_test_split.txt", ids), seed)
    boxes = cub.lookup("bounding_boxes.txt", ids) if crop else {}
    return [
        Item(
            id=id_,
            split=splits[id_],
            image=photos[stems[id_]].relative_to(cub.photos).as_posix(),
            captions=_captions(texts[stems[id_]]) if stems[id_] in texts else (),
            label=species_name(names[classes[id_]]),
            box=_box(cub, id_, boxes[id_]) if crop else None,
        )
        for id_ in ids
    ]


def _stem(path: Path) -> str:
    # The downloads differ in letter case between the lists, the photos and the captions.
    return f"{path.parent.name}/{path.stem}".casefold()


def _by_stem(folder: Path, pattern: str) -> dict[str, Path]:
    return {_stem(p): p for p in sorted(folder.glob(pattern)) if not p.name.startswith(".")}


def _captions(path: Path) -> tuple[str, ...]:
    lines = read_text(path).replace("\N{REPLACEMENT CHARACTER}", " ").split("\n")
    return tuple(filter(None, map(tidy, lines)))


def _box(cub: CubFolder, id_: str, text: str) -> Box:
    try:
        x, y, width, height = map(float, text.split())
    except ValueError:
        raise UserError(f"{cub.root / 'bounding_boxes.txt'}: id {id_} needs 4 numbers.") from None
    return x, y, width, height


def _hold_out(classes: dict[str, str], is_training: dict[str, str], seed: int) -> dict[str, str]:
    """Hold out some of each species' official test photos: a third for val, the rest for test."""
    splits = dict.fromkeys(classes, "train")
    held: list[str] = []
    for species, ids in grouped(classes, classes.__getitem__).items():
        official = shuffled((id_ for id_ in ids if is_training[id_] == "0"), seed, species)
        held += official[: min(HELD_OUT, len(ids) // 2)]
    return splits | {id_: "test" if place % 3 else "val" for place, id_ in enumerate(held)}
