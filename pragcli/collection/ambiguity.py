"""Finds the captions that stopped singling out their photos when new photos came."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pragcli.collection.confidence import DISTINCT
from pragcli.collection.describing import Describer
from pragcli.collection.description import Description
from pragcli.collection.look_alikes import against
from pragcli.core.records import Context, Trial
from pragcli.core.sequences import grouped
from pragcli.core.text import words

_RIVALS = 4  # the most new photos that one caption is written again against


class Ambiguity(NamedTuple):
    """Names the new photos that a caption fits too, and the trial that would set it apart."""

    rivals: list[str]
    trial: Trial

    def trial_of(self, duplicate: str) -> Trial:
        return self.trial.model_copy(update={"id": duplicate, "target": Context(duplicate)})


def ambiguous_captions(
    describer: Describer, descriptions: Sequence[Description], arrivals: Collection[str]
) -> dict[str, Ambiguity]:
    """Return the older photos whose caption a new photo repeats, or a new look-alike fits too."""
    source, options, arrived = describer.source, describer.options, set(arrivals)
    old = {one.image: one for one in descriptions if one.image not in arrived}
    seen = {source.original[id_] for id_ in old}
    new = {
        o.image: o
        for o in descriptions
        if o.image in arrived and source.original[o.image] not in seen
    }
    if not (old and new) or options.question is not None:
        return {}
    trials = {trial.id: trial for trial in describer.trials(describer.targets)}
    links = [(id_, other.item) for id_, trial in trials.items() for other in trial.distractors]
    pairs = [
        (id_, rival)
        for id_, rival in dict.fromkeys([*links, *((b, a) for a, b in links)])
        if id_ in old and rival in new and old[id_].distinct is not False
    ]
    chances = describer.confidences(
        [against(source, id_, [rival]) for id_, rival in pairs],
        [old[id_].caption for id_, _ in pairs],
    )
    pairs = [pair for pair, p in zip(pairs, chances, strict=True) if p is not None and p < DISTINCT]
    # A user's own caption has no stored confidence, and may never have singled out its photo.
    unrated = dict.fromkeys(id_ for id_, _ in pairs if old[id_].distinct is None)
    earlier = [
        against(source, i, (c.item for c in trials[i].distractors if c.item in old))
        for i in unrated
    ]
    earlier = [trial for trial in earlier if trial.distractors]
    chances = describer.confidences(earlier, [old[trial.id].caption for trial in earlier])
    vague = {trial.id for trial, p in zip(earlier, chances, strict=True) if (p or 0) < DISTINCT}
    pairs = [pair for pair in pairs if pair[0] not in vague]

    def wording(one: Description) -> tuple[str, ...]:
        return describer.facts.group(one.image), *words(one.caption)

    saying = grouped(new.values(), wording)
    pairs += [
        (id_, same.image)
        for id_, one in old.items()
        for same in saying.get(wording(one), ())[:_RIVALS]
    ]
    found = {}
    for id_, fitting in grouped(dict.fromkeys(pairs), lambda pair: pair[0]).items():
        rivals = [rival for _, rival in fitting][:_RIVALS]
        others = dict.fromkeys([*rivals, *(each.item for each in trials[id_].distractors)])
        found[id_] = Ambiguity(rivals, against(source, id_, others))
    return found
