"""Runs a study, and prints its start, its progress and its results."""

from pragcli.cli.output import Facts, print_json, print_line, print_table
from pragcli.report.tables import comparison_table, results_table, title
from pragcli.study.options import StudyOptions


def study(options: StudyOptions, json: bool) -> None:
    from pragcli.study.commands import export_study, serve_study, study_status

    if options.out is not None:
        count = export_study(options, options.out)
        print_json({"answers": count}) if json else print_line(
            f"{count} answers are in {options.out}"
        )
    elif options.status:
        (print_json if json else _print_progress)(study_status(options))
    else:
        serve_study(options, print_json if json else _print_start)


def _print_start(study: Facts) -> None:
    for arm, count in study["arms"].items():
        print_line(f"{arm}: {count} questions")
    _print_needed(study)
    print_line(f"Each rater gets {study['quota']} questions. Answers go to {study['answers']}")
    print_line(f"Raters open {study['url']}")


def _print_progress(progress: Facts) -> None:
    header = ["", "questions", "answered", "answers", "excluded", "median seconds"]
    print_table(header, [[arm, *map(_cell, c.values())] for arm, c in progress["arms"].items()])
    print_line()
    fields = ["answers", "median_seconds", "passed_checks", "failed_checks", "excluded"]
    rows = [[name, *(_cell(r[f]) for f in fields)] for name, r in progress["raters"].items()]
    print_table(["rater", *(field.replace("_", " ") for field in fields)], rows)
    _print_needed(progress)


def print_tally(scores: Facts) -> None:
    _print_methods(scores, "")
    if everyone := scores.get("with_excluded"):
        _print_methods(everyone, f"With the {scores['excluded_raters']} excluded raters:")
    if agreement := scores.get("agreement"):
        alpha = "undefined" if agreement["alpha"] is None else f"{agreement['alpha']:.2f}"
        print_line(
            f"Two raters agree {agreement['agree']:.0f}% of the time, on {agreement['captions']} "
            f"captions that several judged. Krippendorff's alpha is {alpha}.\n"
        )
    if judges := scores.get("judges"):
        figures = ("n", "agree", "kappa", "auc")
        rows = [
            [title(j["metric"]), j["judge"], *(_cell(j.get(name)) for name in figures)]
            for j in judges.values()
        ]
        header = ["metric", "judge", "answers", "agrees, %", "kappa", "AUC"]
        print_table(header, rows, "How well each model judge predicts people's answers:")
        print_line()
    print_line(f"n={scores['n']}  {scores['signature']}")


def _print_methods(scores: Facts, above: str) -> None:
    print_table(*results_table(scores["groups"]), above)
    print_line()
    for trials, comparison in scores["differences"].items():
        print_table(*comparison_table(comparison), f"Against {comparison['baseline']} on {trials}:")
        print_line()


def _print_needed(study: Facts) -> None:
    if needed := study.get("needed"):
        print_line(
            f"To find a lead of {needed['difference']:g} points four times in five, each method "
            f"needs about {needed['answers']} answers."
        )


def _cell(value: object) -> object:
    return "" if value is None else round(value, 2) if isinstance(value, float) else value
