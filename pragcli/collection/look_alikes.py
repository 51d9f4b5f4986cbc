"""Makes trials of photos that belong to no run."""

from collections.abc import Callable, Iterable, Sequence

from pragcli.collection.image_files import ImageFiles
from pragcli.core.progress import log
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import grouped
from pragcli.trials.issues import issue_trials
from pragcli.trials.neighbours import Vectors, nearest

Group = Callable[[str], str]  # gives a photo's group; only photos of one group are told apart


def against(
    source: ImageFiles, target: str, others: Iterable[str], most: int | None = None
) -> Trial:
    """Return a photo's trial against the first few others that are not its duplicates."""
    rivals = [other for other in others if source.original[other] != source.original[target]]
    return Trial(id=target, target=Context(target), distractors=tuple(map(Context, rivals[:most])))


def look_alike_trials(
    source: ImageFiles, targets: Sequence[str], vectors: Vectors, count: int, group: Group
) -> list[Trial]:
    """Return each target's trial against the nearest photos of its group."""
    members = grouped(source.ids, group)
    trials: dict[str, Trial] = {}
    for name, queries in grouped(targets, group).items():
        if len(ids := members[name]) <= count + 1:
            rivals = dict.fromkeys(queries, ids)
        else:
            different = list({source.original[id_]: id_ for id_ in ids}.values())
            near = nearest(queries, different, vectors, count, source.original)
            rivals = {id_: [other for other, _ in row] for id_, row in near.items()}
        trials |= {id_: against(source, id_, others, count) for id_, others in rivals.items()}
    return [trials[id_] for id_ in targets]


def question_trials(
    question: str,
    answers: dict[str, frozenset[str]],
    targets: Sequence[str],
    count: int,
    seed: int,
    group: Group,
) -> list[Trial]:
    """Return each target's trial against photos of its group that give another answer."""
    found: dict[str, Trial] = {}
    for ids in grouped(answers, group).values():
        items = {id_: Item(id=id_, split="test", image=id_) for id_ in ids}
        made = issue_trials({question: answers}, items, count, seed)
        found |= {t.target.item: t.model_copy(update={"id": t.target.item}) for t in made}
    if not found:
        log.warning("Every photo gives the same answer, so the captions are literal.")
    return [found.get(id_) or Trial(id=id_, target=Context(id_)) for id_ in targets]
