"""Defines the `mine-pairs` command."""

from pragcli.items.workspace import Workspace
from pragcli.models.options import ModelOptions
from pragcli.options.resolving import command
from pragcli.run.directory import Facts
from pragcli.trials.mining import PairMiner, store_own_trials
from pragcli.trials.options import MinePairsOptions


@command(MinePairsOptions)
def mine_pairs(options: MinePairsOptions) -> list[Facts]:
    """Write trials between similar photos or texts: by default, the sets `easy` and `hard`.

    Easy pairs are nearest neighbours. Hard pairs are the neighbours whose generated captions
    overlap most, so they need a speaker. Any one of `neighbour`, `random`, `cluster` and `table`
    writes another set instead.

    Returns:
        For each set that was written, its `name`, `split` and number of `trials`.

    Example:
        >>> pragcli.mine_pairs(run="runs/flickr", split="test", size=500)
    """
    workspace, cluster, neighbour = Workspace(options.run), options.cluster, options.neighbour
    if options.table:
        return store_own_trials(workspace, options.table, options.force)
    miner = PairMiner.for_split(workspace, options)
    if cluster and options.same_object:
        return [miner.write(f"same-object-{cluster}", lambda: miner.object_clusters(cluster))]
    if cluster:
        return [miner.write(f"clusters-{cluster}", lambda: miner.clusters(cluster))]
    if options.random:
        return [miner.write("random", miner.random_pairs)]
    if neighbour:
        return [miner.write(f"neighbour-{neighbour}", lambda: miner.near_pairs(neighbour))]
    return miner.write_easy_and_hard(options.part(ModelOptions))
