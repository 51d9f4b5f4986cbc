"""The `compare` command."""

from pragcli.core.progress import log
from pragcli.evaluation.comparing import choose_rows, compare_rows
from pragcli.evaluation.options import CompareOptions
from pragcli.evaluation.seeds import summarize_seeds
from pragcli.options.resolving import command
from pragcli.run.directory import Facts, Run
from pragcli.run.results import save_comparison, saved_results


@command(CompareOptions)
def compare(options: CompareOptions) -> Facts:
    """Compare saved rows with a baseline, with Holm's correction, and keep that in the run.

    Returns:
        What `compare --json` prints. Under `rows`, each row's metrics have a `difference`, its 95%
        interval from `low` to `high`, and `p`; and with Holm's correction `low_holm`, `high_holm`
        and `p_holm`. Several runs add a `mean` and an `sd`. With too few clusters, the intervals
        and p-values are None, and `untested` says why.

    Example:
        >>> compared = pragcli.compare(baseline="literal", run="runs/birds")
        >>> print(compared["rows"]["is"]["accuracy"]["p_holm"])
    """
    first, *others = runs = [Run(path) for path in options.run]
    names, (saved, _) = options.rows, saved_results(first)
    if others:
        comparison = summarize_seeds(runs, names, options.baseline, options.seed)
    else:
        chosen = choose_rows(first, saved, names, options.baseline)
        comparison = compare_rows(first, saved, chosen, options.seed)
        if not names and (apart := [name for name in saved if name not in chosen]):
            log.info("Left out, for other trials or another judge: %s.", ", ".join(apart))
    if warning := comparison.get("warning"):
        log.warning("%s", warning)
    save_comparison(first, comparison, [comparison["baseline"], *comparison["rows"]])
    return comparison
