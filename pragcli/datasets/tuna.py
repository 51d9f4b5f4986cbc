"""Reads the singular trials of the TUNA corpus (van Deemter et al.), one XML file each."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.progress import warn_left_out
from pragcli.core.records import Item, Trial
from pragcli.core.sequences import grouped, shuffled
from pragcli.items.kinds import FOLDS

RIVALS = 10  # targets of other folds, over which learned RSA's listener is normalised


def read_tuna(folder: Path, seed: int) -> tuple[list[Item], dict[str, list[Trial]]]:
    """Return the entities and each domain's trials. All are test, as each fold is held out once."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    roots = {path: _parsed(path) for path in sorted(folder.rglob("[!.]*.[xX][mM][lL]"))}
    scenes = {path: _scene(path, root) for path, root in roots.items() if root.tag == "TRIAL"}
    plural = [path.name for path, scene in scenes.items() if not scene]
    warn_left_out(plural, "trials without exactly one target")
    domains = grouped((p for p in scenes if scenes[p]), lambda p: _domain(roots[p]))
    if not domains:
        raise UserError(f"{folder} holds no singular TUNA trials.")
    items, trials = [], {}
    for domain, paths in domains.items():
        if len(paths) < FOLDS:
            raise UserError(f"{FOLDS} folds need as many trials, and {domain} has {len(paths)}.")
        folds = {scenes[p][0].id: n % FOLDS for n, p in enumerate(shuffled(paths, seed))}
        if len(folds) < len(paths):
            raise UserError(f"{folder} holds two {domain} trials under one file name.")
        for target, *others in map(scenes.__getitem__, paths):
            fold = folds[target.id]
            rivals = shuffled((id_ for id_ in folds if folds[id_] != fold), seed, target.id)
            shared = {"fold": fold, "among": tuple(rivals[:RIVALS])}
            items += [entity.model_copy(update=shared) for entity in (target, *others)]
        trials[domain] = [scenes[p][0].against(scenes[p][1:], id=p.stem) for p in paths]
    return items, trials


def _parsed(path: Path) -> Element:
    try:
        return ElementTree.fromstring(path.read_bytes())
    except (ParseError, DefusedXmlException) as error:
        raise UserError(f"{path} is not valid XML: {error}.") from None


def _domain(root: Element) -> str:
    return root.get("DOMAIN", "tuna").strip().lower()


def _scene(path: Path, root: Element) -> list[Item]:
    """Return the target, with the attributes that a person chose, and then its distractors."""
    roles = grouped(root.iter("ENTITY"), lambda entity: entity.get("TYPE", "").strip())
    if len(roles.get("target", ())) != 1:
        return []
    if not (chosen := _attributes(root.iterfind("ATTRIBUTE-SET/ATTRIBUTE"))):
        raise UserError(f"{path} has no ATTRIBUTE-SET.")
    entities = [
        Item(
            id=f"{_domain(root)}/{path.stem}/{number}",
            split="test",
            attributes=_attributes(entity.iterfind("ATTRIBUTE")),
            captions=() if number else (" ".join(chosen),),
        )
        for number, entity in enumerate([*roles["target"], *roles.get("distractor", ())])
    ]
    if not all(0 < len(entity.attributes) <= limits.ATTRIBUTES for entity in entities):
        raise UserError(f"{path}: an entity must have from 1 to {limits.ATTRIBUTES} attributes.")
    return entities


def _attributes(elements: Iterable[Element]) -> tuple[str, ...]:
    """Return sorted `name:value` texts, without the stray spaces that the corpus has."""
    pairs = ([each.get(part, "").split() for part in ("NAME", "VALUE")] for each in elements)
    return tuple(sorted({":".join("_".join(part) for part in pair) for pair in pairs}))
