"""The `mine-pairs` command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.core.progress import log
from pragcli.core.records import Trial
from pragcli.core.sequences import shuffled
from pragcli.data.readers.pairings import read_pairings
from pragcli.data.trials import pairs
from pragcli.data.trials.neighbours import nearest
from pragcli.data.workspace import EACH_ALONE, Workspace, write_trials
from pragcli.experiment.captioning import Captioner, ModelOptions
from pragcli.models.loading import Models
from pragcli.store.files import read_jsonl
from pragcli.store.run import CAPTIONS, Artifact, Facts


def mine_pairs(
    *,
    run: Path | str | None = None,
    split: str = "val",
    size: int = 1000,
    neighbour: int | None = None,
    random: bool = False,
    cluster: int | None = None,
    table: Path | str | None = None,
    casting: ModelOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> list[Facts]:
    """Write the easy and hard pairs of a split, or else one other kind of trial between photos."""
    within("--size", size, 1, limits.COUNT)
    within("--neighbour", neighbour, 1, limits.DISTRACTORS)
    within("--cluster", cluster, 2, limits.DISTRACTORS + 1)
    if sum(map(bool, (neighbour, random, cluster, table))) > 1:
        raise UserError("Choose one of --neighbour, --random, --cluster and --table.")
    casting, space = casting or ModelOptions(), Workspace(run)
    if table:
        return _own_trials(space, Path(table), force)
    models, photos = casting.models(space), space.trial_set(EACH_ALONE, split)
    if space.kind.content is None:
        raise UserError(
            f"The {space.kind.name} come with their distractors; there is nothing to mine."
        )
    items = space.split(photos.split)
    # Where only some items came with distractors, the others are the ones that need them.
    stored = [item.id for item in items if not item.among] or [item.id for item in items]
    miner = _Miner(space, models, photos.split, stored, shuffled(stored, seed), size, seed, force)
    if cluster:
        return [miner.write(f"clusters-{cluster}", lambda: miner.clusters(cluster))]
    if random:
        return [miner.write("random", miner.random_pairs)]
    if neighbour:
        return [miner.write(f"neighbour-{neighbour}", lambda: miner.near_pairs(neighbour))]

    captioner = None
    if casting.speaker or models.seeing_speakers():
        captioner = Captioner(models, photos, "literal", casting)
    written = [miner.write("easy", lambda: miner.near_pairs(1))]
    if captioner is None:
        log.warning(
            "The hard set needs a speaker's captions. Run `pragcap train`, or pass --speaker with "
            "a Hugging Face id, and then this command again."
        )
        return written
    [captions] = captioner.caption([captioner.defaults], None, force=False)
    return [*written, miner.write("hard", lambda: miner.hard_pairs(captions), [captions])]


def _own_trials(space: Workspace, table: Path, force: bool) -> list[Facts]:
    trials = [
        pairs.photo_trial(target, others, "+".join(other.id for other in others))
        for target, *others in read_pairings(table, list(space.items.values()))
    ]
    counts = space.store_trials("mine-pairs --table FILE", {"own": trials}, "captions", force)
    return [
        {"name": "own", "split": n.split()[-1], "trials": c} for n, c in counts["trials"].items()
    ]


Mined = tuple[list[Trial], Facts]


@dataclass(frozen=True)
class _Miner:
    space: Workspace
    models: Models
    split: str
    stored: Sequence[str]  # the items, in the order that reads fastest
    ids: Sequence[str]  # the same in random order
    size: int
    seed: int
    force: bool

    def write(self, name: str, mine: Callable[[], Mined], needs: Sequence[Artifact] = ()) -> Facts:
        def build(folder: Path) -> Facts:
            trials, facts = mine()
            if not trials:
                raise UserError(f"The {self.split} split has too few different photos for {name}.")
            if (found := facts.get("pairs", len(trials))) < self.size:
                log.info("%s: the split gives only %d of the %d asked for.", name, found, self.size)
            return write_trials(folder, trials, **facts)

        options = {"size": self.size, "seed": self.seed}
        command = f"mine-pairs --split {self.split}"
        recipe = self.space.trials_recipe(command, name, self.split, options, needs)
        made = self.space.run.make(recipe, build, self.force)
        return {"name": name, "split": self.split} | made.facts

    def near_pairs(self, rank: int) -> Mined:
        # A pair is found at most twice, so twice the size is enough.
        near = self._nearest(self.ids[: 2 * self.size], rank)
        return self._paired([(id_, row[-1][0]) for id_, row in near.items() if len(row) == rank])

    def random_pairs(self) -> Mined:
        turned = zip(self.ids, [*self.ids[1:], self.ids[0]], strict=True)
        vectors = self.models.vectors
        return self._paired([(a, b) for a, b in turned if nearest([a], [b], vectors, 1)[a]])

    def hard_pairs(self, captions: Artifact) -> Mined:
        said = {line["id"]: line["caption"] for line in read_jsonl(captions.path / CAPTIONS)}
        near = self._nearest(self.ids, 1)
        distances = {(id_, other): far for id_, row in near.items() for other, far in row}
        hardest = pairs.hardest_first(distances, said)[: self.size]
        trials, facts = self._paired(hardest)
        return trials, facts | {"identical": sum(said[a] == said[b] for a, b in hardest)}

    def clusters(self, count: int) -> Mined:
        items = self.space.items
        return [
            pairs.photo_trial(
                items[id_], [items[other] for other, _ in row], f"{count - 1}-nearest"
            )
            for id_, row in self._nearest(self.ids[: self.size], count - 1).items()
            if len(row) == count - 1
        ], {}

    def _nearest(self, queries: Sequence[str], count: int) -> dict[str, list[tuple[str, float]]]:
        return nearest(queries, self.stored, self.models.vectors, count)

    def _paired(self, found: Sequence[pairs.Pair]) -> Mined:
        chosen = pairs.different_pairs(found)[: self.size]
        return pairs.both_ways(chosen, self.space.items), {"pairs": len(chosen)}
