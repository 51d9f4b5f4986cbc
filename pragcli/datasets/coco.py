"""Reads COCO caption annotations, and Karpathy's split files for COCO and Flickr."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pycocotools.coco import COCO

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import read_json
from pragcli.core.progress import log
from pragcli.core.records import Item
from pragcli.core.sequences import grouped
from pragcli.core.splits import split_named
from pragcli.photos.listing import list_photos
from pragcli.photos.matching import PhotoIndex, warn_of_absent
from pragcli.tables.reading import Row, canonical_id


def read_coco(path: Path, folder: Path) -> list[Item]:
    """Return the items whose photos are in `folder`. COCO's own files give them no split."""
    photos, content = list_photos(folder), read_json(path)
    try:
        read = _annotations if "annotations" in content else _karpathy
        listed = list(read(content, path))
    except (KeyError, TypeError, AttributeError) as error:
        lacking = f": an entry has no {error}" if isinstance(error, KeyError) else ""
        raise UserError(
            f"{path} is neither COCO caption annotations nor a Karpathy split file{lacking}."
        ) from None
    if repeated := [id_ for id_, same in grouped(listed, lambda i: i.id).items() if len(same) > 1]:
        raise UserError(f"{path} lists more than one image with id {format_list(repeated)}.")
    index = PhotoIndex(photos, (item.image for item in listed))
    found = [(item, index.find(item.image, str(path))) for item in listed]
    if not any(image for _, image in found):
        raise UserError(
            f"No photo of {path} is in {folder}: {format_list(i.image for i in listed)}"
        )
    warn_of_absent((item.image for item, image in found if image is None), folder)
    return [item.model_copy(update={"image": image}) for item, image in found if image]


def coco_index(content: dict[str, Any]) -> COCO:
    """Return pycocotools' index, with ids in one spelling and without its printing."""
    for entry in (*content["images"], *content["annotations"]):
        entry.update({key: canonical_id(entry[key]) for key in ("id", "image_id") if key in entry})
    coco = COCO()
    coco.dataset = content
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
    return coco


def _annotations(content: dict[str, Any], path: Path) -> Iterator[Item]:
    coco = coco_index(content)
    if unlisted := sorted(coco.imgToAnns.keys() - coco.imgs.keys()):
        log.warning(
            "%s has captions of images that it doesn't list: %s.", path, format_list(unlisted)
        )
    for image in content["images"]:
        texts = [annotation["caption"] for annotation in coco.imgToAnns[image["id"]]]
        yield _item(path, image["id"], "", image["file_name"], texts)


def _karpathy(content: dict[str, Any], path: Path) -> Iterator[Item]:
    for image in content["images"]:
        name = "/".join(filter(None, (image.get("filepath"), image["filename"])))
        texts = [each.get("raw") or " ".join(each["tokens"]) for each in image["sentences"]]
        id_ = canonical_id(image.get("cocoid", Path(name).stem))
        yield _item(path, id_, split_named(image["split"], f"{path}, {name}"), name, texts)


def _item(path: Path, id_: str, split: str, name: str, texts: list[str]) -> Item:
    captions = Row(f"{path}, {name}", {"caption": texts}).texts("caption")
    return Item(id=id_, split=split, image=str(name), captions=tuple(captions))
