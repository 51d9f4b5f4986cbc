"""The `mine-pairs` command."""

from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.data.workspace import Workspace
from pragcli.experiment.captioning import ModelOptions
from pragcli.experiment.mining import PairMiner, store_own_trials
from pragcli.store.run import Facts


def mine_pairs(
    *,
    run: Path | str | None = None,
    split: str = "val",
    size: int = 1000,
    neighbour: int | None = None,
    random: bool = False,
    cluster: int | None = None,
    table: Path | str | None = None,
    models: ModelOptions | None = None,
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
    model_options, workspace = models or casting or ModelOptions(), Workspace(run)
    if table:
        return store_own_trials(workspace, Path(table), force)
    miner = PairMiner.for_split(workspace, model_options, split, size, seed, force)
    if cluster:
        return [miner.write(f"clusters-{cluster}", lambda: miner.clusters(cluster))]
    if random:
        return [miner.write("random", miner.random_pairs)]
    if neighbour:
        return [miner.write(f"neighbour-{neighbour}", lambda: miner.near_pairs(neighbour))]
    return miner.write_easy_and_hard(model_options)
