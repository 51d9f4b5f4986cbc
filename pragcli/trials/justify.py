"""Builds justification trials, which ask why a photo shows its species and not a related one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from pragcli.core.errors import UserError
from pragcli.core.progress import log, warn_left_out
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import grouped, shuffled
from pragcli.tables.columns import Texts, plain
from pragcli.tables.headers import CAPTION_HEADERS, IMAGE_HEADERS
from pragcli.tables.reading import Row, canonical_id, read_table

PROXIES_A_TRIAL = 3
_REQUIRED = {
    "image": ("image", "image_id", *IMAGE_HEADERS),
    "distractor": ("distractor", "distractor_class", "distractor_species"),
    "justification": Texts(("justification", "justifications", "references", *CAPTION_HEADERS)),
}
_OPTIONAL = {"target": ("target", "target_class", "target_species"), "excluded": ("excluded",)}

Listen = Callable[[Sequence[str], Sequence[Sequence[Context]]], list[list[float]]]


def families(species: Iterable[str]) -> dict[str, list[str]]:
    """Return the groups of two or more species that share the last word of their name."""
    groups = grouped(sorted(set(species)), lambda name: name.split()[-1].title())
    return {family: members for family, members in groups.items() if len(members) > 1}


def family_trials(
    photos: Sequence[Item], species: Iterable[str], distractors: int, seed: int
) -> list[Trial]:
    """Return a trial for each photo, against up to `distractors` species of its family."""
    relatives: dict[str | None, list[str]] = {
        name: [other for other in members if other != name]
        for members in families(species).values()
        for name in members
    }
    return [
        _trial(photo, sorted(shuffled(relatives[photo.label], seed, photo.id)[:distractors]))
        for photo in photos
        if photo.captions and photo.label in relatives
    ]


def of_some_photos(trials: Sequence[Trial], count: int | None, seed: int) -> list[Trial]:
    """Return the trials of a random sample of the photos, or all if `count` is None."""
    kept = set(shuffled(dict.fromkeys(trial.target.item for trial in trials), seed)[:count])
    return [trial for trial in trials if trial.target.item in kept]


def one_by_one(trials: Sequence[Trial], items: dict[str, Item]) -> list[Trial]:
    """Return a trial for each distractor of each trial, as in the paper's figure 5."""
    return [
        _trial(items[trial.target.item], [str(other.label)], trial.references)
        for trial in trials
        for other in trial.distractors
    ]


def with_proxy_references(
    trials: Sequence[Trial], items: dict[str, Item], listen: Listen
) -> list[Trial]:
    """Return the trials with references: the human captions that best identify the target."""
    queries = [(text, t.candidates) for t in trials for text in items[t.target.item].captions]
    listener_scores = iter(
        listen([text for text, _ in queries], [candidates for _, candidates in queries])
    )
    attached = []
    for trial in trials:
        captions = items[trial.target.item].captions
        scores = np.array([next(listener_scores) for _ in captions])
        log_odds = scores[:, 0] - np.logaddexp.reduce(scores[:, 1:], axis=1)
        best = np.argsort(-log_odds, kind="stable")[:PROXIES_A_TRIAL]
        attached.append(trial.model_copy(update={"references": tuple(captions[n] for n in best)}))
    return attached


def read_justifications(
    path: Path, items: Sequence[Item], species: Iterable[str], excluded: Collection[str] = ()
) -> list[Trial]:
    """Return a trial for each held-out photo and distractor that the file has sentences for.

    Rows that are marked as excluded are left out, and so are those of the `excluded` raters.
    """
    rows = read_table(path, _REQUIRED, _OPTIONAL)
    kept = [
        row
        for row in rows
        if not (row.flag("excluded", if_empty=False) or row.text("rater") in excluded)
    ]
    if len(kept) < len(rows):
        log.warning("Left out %d answers of excluded raters.", len(rows) - len(kept))
    photos = {_photo_key(item.image): item for item in items} | {item.id: item for item in items}
    names = {_species_key(name): name for name in species}
    sentences: dict[tuple[str, str], list[str]] = {}
    for row in kept:
        photo, distractor = _resolve(row, photos, names)
        sentences.setdefault((photo.id, distractor), []).extend(row.numbered("justification"))
    seen = {photos[id_].image for id_, _ in sentences if photos[id_].split == "train"}
    warn_left_out(sorted(seen), "photos that the speaker trains on")
    return [
        _trial(photos[id_], [distractor], texts)
        for (id_, distractor), texts in sorted(sentences.items())
        if texts and photos[id_].split != "train"
    ]


def _resolve(row: Row, photos: dict[str, Item], names: dict[str, str]) -> tuple[Item, str]:
    image, distractor = row.required("image"), row.required("distractor")
    photo = photos.get(canonical_id(image)) or photos.get(_photo_key(image))
    if photo is None:
        raise UserError(f"{row.place}: the run has no photo '{image}'.")
    if _species_key(distractor) not in names:
        raise UserError(f"{row.place}: the run has no training photos of '{distractor}'.")
    own = _species_key(photo.label or "")
    if _species_key(row.text("target")) not in ("", own):
        raise UserError(f"{row.place}: {image} shows {photo.label}, not {row.text('target')}.")
    if _species_key(distractor) == own:
        raise UserError(f"{row.place}: the distractor is the photo's own species, {photo.label}.")
    return photo, names[_species_key(distractor)]


def _photo_key(name: str) -> str:
    return Path(name.replace("\\", "/")).stem.casefold()


def _species_key(name: str) -> str:
    return plain(name).lstrip("0123456789") or plain(name)


def _trial(photo: Item, distractors: Sequence[str], references: Sequence[str] = ()) -> Trial:
    return Trial(
        id=f"{photo.id}-vs-{'+'.join(distractors).replace(' ', '_')}",
        target=photo.context,
        distractors=tuple(Context(photo.id, name) for name in distractors),
        references=tuple(references),
    )
