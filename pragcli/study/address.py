"""Remembers where a study is served, so that raters' links survive a restart."""

from collections.abc import Mapping
from pathlib import Path
from socket import gethostname
from typing import Any

from pragcli.core.files import read_json, write_json
from pragcli.core.records import Record
from pragcli.serving.guard import is_loopback
from pragcli.study.folder import ADDRESS, TOKEN, stored_secret, write_secret


class Address(Record):
    """Says where a study is served, and how raters reach it. The token is kept apart."""

    host: str = "127.0.0.1"
    port: int = 8000
    public_url: str = ""

    def base_url(self, port: int) -> str:
        """Return the address for raters, given the port that the server really has."""
        if self.public_url:
            return self.public_url.rstrip("/") + "/"
        host = f"[{self.host}]" if ":" in self.host else self.host
        host = gethostname() if self.host in ("", "0.0.0.0", "::") else host
        return f"http://{host}:{port}/"


def changed_address(folder: Path, typed: Mapping[str, Any]) -> Address:
    """Return the stored address with the changes that are not None."""
    stored = read_json(folder / ADDRESS) if (folder / ADDRESS).exists() else {}
    return Address(**stored | {name: value for name, value in typed.items() if value is not None})


def save_address(folder: Path, address: Address, token: str | None) -> str | None:
    """Store the address and any new token, and return the token that raters need, if any."""
    write_json(folder / ADDRESS, address.model_dump())
    if token:
        write_secret(folder / TOKEN, token)
    is_public = address.public_url or not is_loopback(address.host)
    return stored_secret(folder / TOKEN) if is_public or (folder / TOKEN).exists() else None
