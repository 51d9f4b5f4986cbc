"""The `prep-*` commands for photos: a data set's items and features into a run."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pragcli.core import limits
from pragcli.core.devices import resolve_device
from pragcli.core.errors import UserError, format_list, one_of, within
from pragcli.core.progress import log
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import batched
from pragcli.core.workers import WorkerGroup
from pragcli.data.readers.coco import read_coco
from pragcli.data.readers.cub import CubFolder, read_cub
from pragcli.data.readers.folder import read_folder
from pragcli.data.readers.regions import read_regions
from pragcli.data.readers.splits import assign_splits
from pragcli.data.workspace import Workspace, store_items
from pragcli.models.encoders.extraction import Extractor
from pragcli.models.encoders.timm_encoder import TimmEncoder
from pragcli.models.presets import ENCODERS, PRESETS
from pragcli.store.chunks import ChunkedWork, merging
from pragcli.store.features import CHUNK_PHOTOS, SUFFIX, FeatureCache
from pragcli.store.files import file_fingerprint, fingerprint, write_json
from pragcli.store.run import Facts, Recipe, Run


@dataclass(frozen=True, kw_only=True)
class EncoderOptions:
    """How photos become features."""

    preset: str = "small"
    encoder: str | None = None
    random_weights: bool = False
    grid: bool = True
    skip_bad: bool = False
    batch_size: int | None = None
    device: str = "cpu"
    mixed_precision: bool = False
    shard: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "preset", one_of("--preset", self.preset, PRESETS))
        within("--batch-size", self.batch_size, 1, limits.COUNT)
        resolve_device(self.device)
        WorkerGroup.join(self.shard)


def prep_cub(
    folder: Path | str,
    *,
    run: Path | str | None = None,
    captions: Path | str | None = None,
    crop: bool = False,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read CUB, hold out about 15 photos a species, and cache the features."""
    cub = CubFolder.find(Path(folder))
    items = read_cub(cub, Path(captions) if captions else None, crop, seed)
    source = _Source(
        "prep-cub", "CUB, about 15 official test photos a species held out", cub.photos
    )
    return _store(Run(run), source, items, encoding or EncoderOptions(), seed, force)


def prep_coco(
    file: Path | str,
    images: Path | str,
    *,
    run: Path | str | None = None,
    split: str | None = None,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read COCO caption annotations or a Karpathy split file, and cache the features."""
    items, how = read_coco(Path(file), Path(images)), f"Karpathy's, from {Path(file).name}"
    if split or not items[0].split:
        items, how = assign_splits(items, split, seed)
    source = _Source("prep-coco", how, Path(images))
    return _store(Run(run), source, items, encoding or EncoderOptions(), seed, force)


def prep_images(
    folder: Path | str,
    *,
    run: Path | str | None = None,
    captions: Path | str | None = None,
    split: str | None = None,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read a folder of photos, with a table of captions or without, and cache the features."""
    items, how = read_folder(Path(folder), Path(captions) if captions else None), "the table's"
    if split or not items[0].split:
        items, how = assign_splits(items, split, seed)
    source = _Source("prep-images", how, Path(folder))
    return _store(Run(run), source, items, encoding or EncoderOptions(), seed, force)


def prep_regions(
    file: Path | str,
    images: Path | str,
    *,
    run: Path | str | None = None,
    instances: Path | str | None = None,
    split: str | None = None,
    min_side: int = 32,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read objects and their referring expressions, cache the features, and write the trials."""
    boxes = Path(instances) if instances else None
    (items, targets), how = (
        read_regions(Path(file), boxes, Path(images), min_side),
        "the file's own",
    )
    if split or not items[0].split:  # by photo, so that no distractor crosses a split
        photos = {i.image: i.model_copy(update={"id": i.image}) for i in items if i.id in targets}
        photos = {i.image: i.model_copy(update={"id": i.image}) for i in items} | photos
        drawn, how = assign_splits(list(photos.values()), split, seed)
        splits = {photo.id: photo.split for photo in drawn}
        items = [item.model_copy(update={"split": splits[item.image]}) for item in items]
    source = _Source("prep-regions", how, Path(images), kind="regions")
    facts = _store(Run(run), source, items, encoding or EncoderOptions(), seed, force)
    kept = (space := Workspace(run)).items
    trials = [
        Trial(
            id=id_,
            target=Context(id_),
            distractors=tuple(Context(other) for other in kept[id_].among if other in kept),
            references=kept[id_].captions,
            group=part,
        )
        for id_, part in targets.items()
        if id_ in kept and any(other in kept for other in kept[id_].among)
    ]
    return facts | space.store_trials(source.command, {"regions": trials}, "expressions", force)


@dataclass(frozen=True)
class _Source:
    command: str
    split: str  # in words, for the record
    photos: Path
    kind: str = "photos"


def _store(
    run: Run, source: _Source, items: list[Item], encoding: EncoderOptions, seed: int, force: bool
) -> Facts:
    silent = [item.image for item in items if not item.captions]
    if 0 < len(silent) < len(items) and source.kind == "photos":
        log.warning(
            "%d of %d photos have no captions: %s.", len(silent), len(items), format_list(silent)
        )
    workers = WorkerGroup.join(encoding.shard)
    work = _extract(run, source, items, encoding, seed, workers, force)

    def summarize(folder: Path, _: list[Path]) -> Facts:
        if not (shapes := FeatureCache(folder).shapes):
            raise UserError(f"None of the photos in {source.photos} can be read.")
        return {"encoder": work.recipes[0].options["encoder"], "shapes": shapes}

    with merging(run, workers):
        [features] = work.finish(summarize)
        cached = FeatureCache(features.path)
        skipped = list(dict.fromkeys(item.image for item in items if item.id not in cached))
        facts = {"kind": source.kind, "split": source.split, "skipped": skipped}
        options = {"preset": encoding.preset, "seed": seed}
        kept = [item for item in items if item.id in cached]
        data = store_items(run, source.command, kept, features, options, facts, force)
        _remember_photos(run, source.photos)
    return data.facts | features.facts


def _extract(
    run: Run,
    source: _Source,
    items: list[Item],
    encoding: EncoderOptions,
    seed: int,
    workers: WorkerGroup,
    force: bool,
) -> ChunkedWork:
    name = encoding.encoder or ENCODERS[encoding.preset]
    content = cache(_content)
    photos = [(item.id, item.box, content(source.photos / item.image)) for item in items]
    kinds = ("grid", "pooled") if encoding.grid else ("pooled",)
    kinds = ("region", "pooled") if source.kind == "regions" else kinds
    options = {
        "encoder": name,
        "pretrained": not encoding.random_weights,
        "seed": seed if encoding.random_weights else None,
        "grid": "grid" in kinds,
        "photos": fingerprint(photos),
    } | ({"mixed_precision": True} if encoding.mixed_precision else {})
    recipe, chunks = Recipe("features", source.command, options), batched(items, CHUNK_PHOTOS)
    work = ChunkedWork(run, [recipe], len(chunks), SUFFIX, workers)

    @cache
    def extractor() -> Extractor:
        return Extractor(
            TimmEncoder(name, not encoding.random_weights, seed).to(
                resolve_device(encoding.device)
            ),
            source.photos,
            kinds,
            encoding.batch_size,
            encoding.skip_bad,
            encoding.mixed_precision,
        )

    def write(number: int, paths: dict[int, Path]) -> None:
        extractor().write(paths[0], chunks[number])

    # New captions or splits need --force, which should not cost the features too.
    old = run.find("features")
    intact = old is not None and old.manifest.recipe == recipe.key and not run.fault(old)
    work.fill("Encoding photos", write, force and not intact)
    return work


def _content(photo: Path) -> str | None:
    return file_fingerprint(photo) if os.access(photo, os.R_OK) else None


def _remember_photos(run: Run, photos: Path) -> None:
    """Kept outside the artifacts, so that moving the photos outdates nothing."""
    photos, home = photos.resolve(), run.path.resolve()
    folder = photos.relative_to(home) if photos.is_relative_to(home) else photos
    write_json(run.path / "photos.json", {"folder": str(folder)})
