"""The `compare` command."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.core.progress import log
from pragcli.evaluation.comparing import choose_rows, compare_rows
from pragcli.evaluation.seeds import summarize_seeds
from pragcli.run.directory import Facts, Run
from pragcli.run.results import save_comparison, saved_results


def compare(
    rows: Sequence[str] = (),
    *,
    baseline: str | None = None,
    run: Path | str | Sequence[Path | str] | None = None,
    seed: int = 0,
) -> Facts:
    """Compare saved rows with a baseline, with Holm's correction, and keep that in the run.

    Args:
        rows: Rows that `score` saved. By default they are all with the baseline's trials and judge.
        baseline: The row to compare them with. By default it is the first of the literal method.
        run: The run directory, or several that differ only in their seed. The first keeps the
            result.
        seed: The seed of the bootstrap.

    Returns:
        What `compare --json` prints. Under `rows`, each row's metrics have a `difference`, its 95%
        interval from `low` to `high`, and `p`; and with Holm's correction `low_holm`, `high_holm`
        and `p_holm`. Several runs add a `mean` and an `sd`. With too few clusters, the intervals
        and p-values are None, and `untested` says why.

    Example:
        >>> compared = pragcli.compare(baseline="literal", run="runs/birds")
        >>> print(compared["rows"]["is"]["accuracy"]["p_holm"])
    """
    paths = [run] if isinstance(run, Path | str) else run or ()
    first, *others = runs = [Run(path) for path in paths] or [Run(None)]
    names, (saved, _) = [rows] if isinstance(rows, str) else rows, saved_results(first)
    if others:
        comparison = summarize_seeds(runs, names, baseline, seed)
    else:
        chosen = choose_rows(first, saved, names, baseline)
        comparison = compare_rows(first, saved, chosen, seed)
        if not names and (apart := [name for name in saved if name not in chosen]):
            log.info("Left out, for other trials or another judge: %s.", ", ".join(apart))
    if warning := comparison.get("warning"):
        log.warning("%s", warning)
    save_comparison(first, comparison, [comparison["baseline"], *comparison["rows"]])
    return comparison
