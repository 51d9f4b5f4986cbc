"""The `audit` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pragcli.captioning.guides import recognised_guides, refuse_guide
from pragcli.collection.auditing import Finding, audit_captions
from pragcli.collection.image_files import ImageFiles
from pragcli.core.errors import UserError, output_suffix
from pragcli.core.files import export, refuse_to_replace
from pragcli.datasets.folder import read_folder
from pragcli.evaluation.truth import require_support
from pragcli.items.workspace import Workspace
from pragcli.models.listening import find_listener
from pragcli.models.loading import Models
from pragcli.models.presets import AUDITING_LISTENER
from pragcli.run.user_cache import scratch_folder
from pragcli.tables.reading import table_text


def audit(
    photos: Path | str,
    *,
    captions: Path | str | None = None,
    listener: Path | str | None = None,
    verifier: Any = None,
    trust_remote_code: bool = False,
    device: str = "cpu",
    out: Path | str | None = None,
    force: bool = False,
) -> list[Finding]:
    """Find the captions that are repeated, fit another photo better, or say what isn't there.

    Args:
        photos: The folder of photos.
        captions: A table of image and caption. By default the folder's sidecar files are read.
        listener: An image-text model, such as SigLIP or CLIP, which ranks the photos.
        verifier: The model that checks each claim, or `none`. By default it is the listener.
        trust_remote_code: Whether a Hugging Face model may run its own code.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
        out: A `.csv` or `.jsonl` file for the findings.
        force: Whether to replace that file.

    Returns:
        A `Finding` for each caption and for each photo that has none, the worst first.

    Example:
        >>> worst, *_ = pragcli.audit("photos", captions="alt.csv")
    """
    folder, table = Path(photos), None if captions is None else Path(captions)
    if out is not None:
        output_suffix(Path(out))
        if table and Path(out).exists() and Path(out).samefile(table):
            raise UserError("--out would replace the captions. Name another file.")
        refuse_to_replace(Path(out), force)
    items = read_folder(folder, table)
    if not any(item.captions for item in items):
        raise UserError(f"{folder} has no captions beside its photos. Name a table in --captions.")
    with scratch_folder() as scratch:
        source = ImageFiles([folder], (), scratch, device)
        models = Models(Workspace(scratch), device, trust_remote_code, source)
        ranking = find_listener(models, listener or AUDITING_LISTENER)
        if not hasattr(ranking.model, "photo_vectors"):
            raise UserError(f"--listener {ranking.name} is not an image-text model like SigLIP.")
        pairs = [(str(folder / item.image), text) for item in items for text in item.captions]
        guides = recognised_guides(models.workspace, table or folder, pairs)
        refuse_guide(ranking, guides, "Name another --listener.")
        checking = None
        if verifier != "none":
            require_support(
                handle := ranking if verifier is None else find_listener(models, verifier)
            )
            refuse_guide(handle, guides, "Name another --verifier.")
            checking = handle.model
        readable = [pair for pair in pairs if pair[0] in source.fingerprints]
        findings = audit_captions(source, readable, ranking.model, checking)
    if out is not None:
        export(Path(out), table_text(Path(out), list(map(asdict, findings))), force)
    return findings
