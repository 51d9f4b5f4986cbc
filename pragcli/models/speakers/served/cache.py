"""The folder that keeps a served model's replies."""

import uuid
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from pragcli.core.files import write_text
from pragcli.models.speakers.served.replies import Reply


class _KeptReply(Reply):
    renewal: str = ""  # the last `force` before it was asked for


class ReplyCache:
    """Keeps each of a model's replies in a file, so that a crash loses only those under way.

    `renew` retires all the model's replies at once. So no later command, such as one that goes on
    after a kill, mixes older replies with the new ones.
    """

    def __init__(self, folder: Path, model_id: str, renew: bool = False) -> None:
        self._folder, self._renewal = folder, ""
        self._new_keys: set[str] = set()
        mark = folder / f"{model_id}.renewal"
        if renew:
            write_text(mark, uuid.uuid4().hex)
        with suppress(FileNotFoundError):
            self._renewal = mark.read_bytes().decode(errors="replace")

    def get(self, key: str) -> Reply | None:
        """Return the reply, or None if it is missing, damaged, retired or perhaps all reasoning."""
        try:
            reply = _KeptReply.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        is_unchecked = reply.is_cut and reply.had_room is None
        return None if is_unchecked or reply.renewal != self._renewal else reply

    def put(self, key: str, reply: Reply) -> None:
        kept = _KeptReply(**dict(reply), renewal=self._renewal)
        write_text(self._path(key), kept.model_dump_json())
        self._new_keys.add(key)

    def forget_if_old(self, key: str) -> None:
        """Remove a reply that an earlier command received."""
        if key not in self._new_keys:
            self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"
