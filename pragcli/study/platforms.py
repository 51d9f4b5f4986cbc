"""Reads the ids that Prolific puts into a study's link."""

from collections.abc import Mapping

from pragcli.core.errors import UserError

PARTICIPANT = "PROLIFIC_PID"
_IDS = (PARTICIPANT, "STUDY_ID", "SESSION_ID")  # the last names one submission
LINK_PARAMETERS = [f"{name}={{{{%{name}%}}}}" for name in _IDS]  # Prolific fills these in


def prolific_ids(link: Mapping[str, str], is_required: bool) -> dict[str, str]:
    """Return Prolific's ids in a link, or none if it has none."""
    participant = link.get(PARTICIPANT, "").strip()
    if participant and "{" not in participant:
        return {name: link[name].strip() for name in _IDS if name in link}
    if participant or is_required:
        raise UserError("This link lacks your id. Please open it from Prolific.")
    return {}
