"""The `train` command."""

from pathlib import Path
from typing import Any

from pragcli.core.workers import WorkerGroup
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.run.directory import Facts
from pragcli.training.job import train_or_reuse
from pragcli.training.options import TrainOptions
from pragcli.training.plan import plan_training


def train(
    *, run: Path | str | None = None, device: str = "cpu", force: bool = False, **options: Any
) -> Facts:
    """Train a speaker or a listener on a run's data, and store it in the run.

    A finished model is reused, and an interrupted training resumes.

    Args:
        run: The run directory. The default is `PRAGCAP_RUN`, or else runs/default.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
        force: Train again, and replace a stored model of the same name.
        **options: The other options of `pragcap train`, such as `model`, `name`, `objective`,
            `preset`, `epochs` and `seed`. `--lambda` is `lam` and `--class` is `use_class`.
            `pragcli.training.options.TrainOptions` lists them all, with their types.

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
    train_options, workspace, workers = TrainOptions(**options), Workspace(run), WorkerGroup.join()
    plan = plan_training(Models(workspace, device), train_options)
    return train_or_reuse(plan, workers, force)
