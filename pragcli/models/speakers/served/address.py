"""A server's URL, and the key that may be sent to it."""

import os
import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from pragcli.core.errors import UserError

KEY_VARIABLE = "PRAGCAP_API_KEY"

_URL = re.compile(r"://|^[^/\s]+:\d+(/|$)")  # the second form is a URL that lacks its scheme
_OPENAI = "https://api.openai.com/"


def is_url(name: object) -> bool:
    """Tell whether a model's name is a server's address, or holds one."""
    return isinstance(name, str) and bool(_URL.search(name))


def checked_url(typed: str) -> str:
    """Return a server's URL in one spelling. No message quotes it, since it may hold a secret."""
    if any(mark in typed for mark in "@?#"):
        raise UserError(
            "The URL in `speaker` is stored with the results, so it can't hold a user name, a "
            f"password or a query. Put the key in the environment variable {KEY_VARIABLE}."
        )
    try:
        url = urlsplit(typed.strip())
        is_whole = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not re.fullmatch(r"[!-~]+", url.geturl()):
        raise UserError("`speaker` takes a server's URL as http://HOST:PORT/v1 or https://HOST/v1.")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    return f"{url.scheme}://{url.netloc.lower()}{path or '/v1'}"


def is_openai(url: str) -> bool:
    """Tell whether a checked URL is OpenAI's own."""
    return url.startswith(_OPENAI)


def is_confidential(url: str) -> bool:
    """Tell whether nobody on the network can read what is sent to a checked URL."""
    parts = urlsplit(url)
    if parts.scheme == "https" or parts.hostname == "localhost":
        return True
    try:
        address = ip_address(parts.hostname or "")
    except ValueError:  # any other name may lead anywhere
        return False
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address


def key_variable(url: str) -> str:
    """Return the environment variable that holds the key for a server.

    OPENAI_API_KEY is often set for good, so only OpenAI gets it. Beside another provider's base
    URL it holds that provider's key, and then nobody does.
    """
    bases = (os.environ.get(name, "").strip() for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"))
    is_openais_key = all(is_openai(f"{base.lower()}/") for base in bases if base)
    if is_openai(url) and is_openais_key and os.environ.get("OPENAI_API_KEY", "").strip():
        return "OPENAI_API_KEY"
    return KEY_VARIABLE


def key_for(url: str) -> str | None:
    """Return the key for a server, or None if there is none or others could read it on the way."""
    key = os.environ.get(variable := key_variable(url), "").strip()
    if not (key and is_confidential(url)):
        return None
    if not re.fullmatch(r"[!-~]+", key):
        raise UserError(f"{variable} holds a space or a character that no key has.")
    return key
