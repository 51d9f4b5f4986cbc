"""What the web servers of `study` and `review` share. Its modules need the `study` extra."""

from importlib.util import find_spec

from pragcli.core.errors import UserError


def require_web_packages(command: str) -> None:
    """Raise `UserError` unless the packages that serve a page are installed."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError(
            f'`{command}` needs the extra: in pragcap\'s folder, run `pip install ".[study]"`.'
        )
