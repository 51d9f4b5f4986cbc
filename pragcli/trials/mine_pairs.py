"""Defines the `mine-pairs` command."""

from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.items.workspace import Workspace
from pragcli.models.options import ModelOptions
from pragcli.run.directory import Facts
from pragcli.trials.mining import PairMiner, store_own_trials


def mine_pairs(
    *,
    run: Path | str | None = None,
    split: str = "val",
    size: int = 1000,
    neighbour: int | None = None,
    random: bool = False,
    cluster: int | None = None,
    same_object: bool = False,
    table: Path | str | None = None,
    models: ModelOptions | None = None,
    casting: ModelOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> list[Facts]:
    """Write trials between similar photos or texts: by default, the sets `easy` and `hard`.

    Easy pairs are nearest neighbours. Hard pairs are the neighbours whose generated captions
    overlap most, so they need a speaker. Any one of `neighbour`, `random`, `cluster` and `table`
    writes another set instead.

    Args:
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        split: The split whose items are paired.
        size: The most pairs or clusters in a set. A pair gives two trials.
        neighbour: Pair each item with its nearest neighbour of this rank.
        random: Pair the items at random.
        cluster: Make clusters of this size, each an item and its nearest neighbours.
        same_object: Whether a cluster is instead of photos whose captions name the same object.
        table: Read the trials from a CSV or JSONL file with the columns target and distractor.
        models: Which speaker captions the items for the hard set, and on which device.
        casting: The older name of `models`.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        For each set that was written, its `name`, `split` and number of `trials`.

    Example:
        >>> pragcli.mine_pairs(run="runs/flickr", split="test", size=500)
    """
    within("--size", size, 1, limits.COUNT)
    within("--neighbour", neighbour, 1, limits.DISTRACTORS)
    within("--cluster", cluster, 2, limits.DISTRACTORS + 1)
    if sum(map(bool, (neighbour, random, cluster, table))) > 1:
        raise UserError("Choose one of --neighbour, --random, --cluster and --table.")
    if same_object and not cluster:
        raise UserError("--same-object needs the size of its clusters, as in --cluster 10.")
    model_options, workspace = models or casting or ModelOptions(), Workspace(run)
    if table:
        return store_own_trials(workspace, Path(table), force)
    miner = PairMiner.for_split(workspace, model_options, split, size, seed, force)
    if cluster and same_object:
        return [miner.write(f"same-object-{cluster}", lambda: miner.object_clusters(cluster))]
    if cluster:
        return [miner.write(f"clusters-{cluster}", lambda: miner.clusters(cluster))]
    if random:
        return [miner.write("random", miner.random_pairs)]
    if neighbour:
        return [miner.write(f"neighbour-{neighbour}", lambda: miner.near_pairs(neighbour))]
    return miner.write_easy_and_hard(model_options)
