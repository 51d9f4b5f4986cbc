"""Reads the ids that crowd platforms put into a study's link, and says how their raters finish."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pragcli.core.errors import UserError


class Platform(NamedTuple):
    """Describes one platform by the parameters that its documentation gives."""

    title: str
    rater: str  # the parameter that names a person
    visit: tuple[str, ...]  # those that name the job and this taking of it
    placeholder: str = ""  # how a link asks for a parameter, if they are not always added
    framed_by: str = "'none'"


PLATFORMS = {
    "prolific": Platform("Prolific", "PROLIFIC_PID", ("STUDY_ID", "SESSION_ID"), "{{%NAME%}}"),
    "mturk": Platform(
        "Mechanical Turk", "workerId", ("assignmentId", "hitId"), framed_by="https://*.mturk.com"
    ),
}
_MTURK_SITES = ("https://www.mturk.com", "https://workersandbox.mturk.com")


def is_preview(link: Mapping[str, str]) -> bool:
    """Return whether a worker is looking at the job and has not accepted it."""
    return link.get("assignmentId") == "ASSIGNMENT_ID_NOT_AVAILABLE"


def platform_ids(link: Mapping[str, str], required: str | None) -> dict[str, str]:
    """Return the platform's ids in a link, with the rater's first, or none if it has none."""
    for platform in [PLATFORMS[required]] if required else PLATFORMS.values():
        rater = link.get(platform.rater, "").strip()
        if rater and "{" not in rater:
            return {platform.rater: rater} | {n: link[n] for n in platform.visit if n in link}
        if rater or required:
            raise UserError(f"This link lacks your id. Please open it from {platform.title}.")
    return {}


def link_parameters(name: str | None) -> list[str]:
    """Return what the link that is given to a platform must hold."""
    if name is None or not (platform := PLATFORMS[name]).placeholder:
        return []
    names = platform.rater, *platform.visit
    return [f"{each}={platform.placeholder.replace('NAME', each)}" for each in names]


def submission(link: Mapping[str, str], first_ids: Mapping[str, str]) -> dict[str, Any] | None:
    """Return the form that hands in a Mechanical Turk assignment, if the link is of one."""
    site, assignment = link.get("turkSubmitTo", "").rstrip("/"), link.get("assignmentId")
    if site not in _MTURK_SITES or not assignment:
        return None
    if first_ids.get("assignmentId", assignment) != assignment:
        raise UserError("You have finished this study already. Please return this HIT.")
    # Mechanical Turk refuses a form that has no field but the assignment's id.
    fields = {"assignmentId": assignment, "finished": "yes"}
    return {"action": f"{site}/mturk/externalSubmit", "fields": fields}
