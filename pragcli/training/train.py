"""The `train` command."""

from pragcli.core.workers import WorkerGroup
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.options.resolving import command
from pragcli.run.directory import Facts
from pragcli.training.job import train_or_reuse
from pragcli.training.options import TrainOptions
from pragcli.training.plan import plan_training


@command(TrainOptions)
def train(options: TrainOptions) -> Facts:
    """Train a speaker or a listener on a run's data, and store it in the run.

    A finished model is reused, and an interrupted training resumes.

    Returns:
        A dictionary with the model's `name`, the `best_epoch` whose weights were kept, that
        epoch's validation score `val` (None without validation data), the `measure` of that
        score, the number of `steps`, a fingerprint of the `vocabulary`, whether the model
        `knows_classes`, and the `teachers` that it started from or was rewarded by.

    Example:
        >>> facts = pragcli.train(run="runs/birds", model="attend", epochs=10)
        >>> facts["name"], facts["measure"]
        ('attend', 'cider_d')
    """
    workers = WorkerGroup.join()
    plan = plan_training(Models(Workspace(options.run), options.device), options)
    return train_or_reuse(plan, workers, options.force)
