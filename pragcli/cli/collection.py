"""The commands that look after a collection's captions."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line, print_table
from pragcli.core.errors import format_list

Table = Annotated[Path, Argument(help="A table of image and caption, such as describe writes.")]
Images = Annotated[
    Path | None, Option(help="The photos' folder, if the table's paths don't lead to them.")
]


def review(
    table: Table = Path("alt.csv"),
    images: Images = None,
    port: Annotated[int, Option(help="0 takes any free port.")] = 8000,
    json: o.Json = False,
) -> None:
    """Accept or correct captions in a browser, the least confident first.

    Each decision goes into the table at once. Stop the server with Ctrl-C.

    Example: `pragcap review alt.csv`
    """
    from pragcli.collection.review.serve import serve_review

    def announce(url: str) -> None:
        print_json({"url": url}) if json else print_line(f"Open {url} and stop with Ctrl-C.")

    serve_review(table, images=images, port=port, on_ready=announce)


def export(
    table: Table,
    to: Annotated[o.Values, Option(help=f"{o.SIDECARS_HELP} Default: txt.")] = None,
    images: Images = None,
    only_reviewed: Annotated[
        bool, Option("--only-reviewed", help="Leave out unreviewed and stale captions.")
    ] = False,
    json: o.Json = False,
) -> None:
    """Write captions into files beside the photos, for other programs.

    It never changes a photo, or a file that holds anything but what pragcap wrote. It says how
    many captions are unreviewed, and how many are stale because their photo has changed.

    Example: `pragcap export alt.csv --to txt,xmp`
    """
    from pragcli.collection.export import export_captions

    formats = o.listed("--to", to, str) or "txt"
    files = export_captions(table, formats, images=images, only_reviewed=only_reviewed)
    if json:
        return print_json(files)
    unreviewed, stale = files.pop("unreviewed"), files.pop("stale")
    counts = (f"{len(paths)} {what}" for what, paths in files.items() if paths or what != "removed")
    print_line(f"Files: {', '.join(counts)}.")
    verdict = "They were left out." if only_reviewed else "--only-reviewed leaves them out."
    print_line(
        f"Captions: {len(unreviewed)} unreviewed, {len(stale)} stale."
        + (f" {verdict}" if unreviewed or stale else "")
    )
    if stale:
        print_line(f"Stale, as the photo has changed: {format_list(stale)}.")


def audit(
    photos: Annotated[Path, Argument(help="The folder of photos.")],
    captions: Annotated[
        Path | None, Option(help="A table of image and caption. Default: the folder's sidecars.")
    ] = None,
    limit: Annotated[int, Option(min=0, help="How many faulty captions to show.")] = 20,
    out: Annotated[Path | None, Option(help="Write all findings to this .csv or .jsonl.")] = None,
    listener: Annotated[
        str | None, o.models("A SigLIP or CLIP id. Default: SigLIP 2, a download of 1.5 GB.")
    ] = None,
    verifier: Annotated[
        str | None, o.models("The model that checks each claim, or none. Default: the listener.")
    ] = None,
    trust_remote_code: o.TrustRemoteCode = False,
    column: Annotated[o.Values, o.column_option("image", "caption")] = None,
    device: o.Device = "cpu",
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """List captions that are repeated, fit another photo better, or are unsupported.

    The worst come first.

    Example: `pragcap audit photos --captions alt.csv`
    """
    from pragcli.collection.audit import audit

    findings = audit(
        photos,
        captions=captions,
        listener=listener,
        verifier=verifier,
        trust_remote_code=trust_remote_code,
        device=device,
        out=out,
        force=force,
    )
    if json:
        for finding in findings:
            print_json(asdict(finding))
        return
    if faulty := [finding for finding in findings if finding.faults][:limit]:
        print_table(["photo", "caption", "faults"], [(f.image, f.caption, _why(f)) for f in faulty])
        print_line()
    counts = Counter(fault for finding in findings for fault in finding.faults)
    listed = "".join(f"; {fault}: {count}" for fault, count in counts.most_common())
    print_line(
        f"Without a fault: {sum(not f.faults for f in findings)} of {len(findings)}{listed}."
    )


def _why(finding: Any) -> str:
    reasons = {
        "missing": "no caption",
        "unsupported": f"unsupported: {finding.weakest_claim}",
        "fits another": f"fits {finding.fits_better} better",
        "repeated": f"said of {finding.repeats} more",
    }
    return "; ".join(reasons[fault] for fault in finding.faults)
