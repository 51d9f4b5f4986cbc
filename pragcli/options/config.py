"""Reads and writes the TOML files that hold options."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pragcli.core.errors import UserError
from pragcli.core.files import read_text, write_text
from pragcli.options.record import Layer, Options
from pragcli.options.resolving import running_with

CONFIG = "config.toml"


def read_config(path: Path, record: type[Options], records: Sequence[type[Options]]) -> list[Layer]:
    """Return what a file says for one command: first its own table, and then the top of the file.

    The whole file is checked against `records`, so that a misspelt name is never passed over.
    """
    try:
        content = tomlkit.parse(read_text(path)).unwrap()
    except TOMLKitError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
    commands = {_plain(each.command): each for each in records}
    anywhere = {key: name for each in records for key, name in _spellings(each).items()}
    own: dict[str, Any] = {}
    shared: dict[str, Any] = {}
    for key, value in content.items():
        if isinstance(value, dict) and (other := commands.get(_plain(key))):
            named = _named(f"{path}, [{key}]", value, _spellings(other))
            own |= named if other is record else {}
        else:
            _named(
                str(path),
                {key: value},
                anywhere | {name: name for name in commands if isinstance(value, dict)},
            )
            shared |= {key: value} if _plain(key) in _spellings(record) else {}
    return [Layer(str(path), own), Layer(str(path), _named(str(path), shared, _spellings(record)))]


def _plain(key: str) -> str:
    return key.strip().lower().lstrip("-").replace("-", "_")


def _spellings(record: type[Options]) -> dict[str, str]:
    """Return each option's name, by that name and by its flag."""
    return {
        _plain(spelling): name
        for name, (_, declared) in record.keywords().items()
        for spelling in (declared.spelled(name).partition("/")[0], name)
    }


def _named(place: str, values: Mapping[str, Any], spellings: Mapping[str, str]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in values.items():
        if (name := spellings.get(_plain(key))) is None:
            close = get_close_matches(_plain(key), spellings, n=1)
            hint = f" Did you mean '{close[0]}'?" if close else ""
            raise UserError(f"{place}: there is no option called '{key}'.{hint}")
        if name in named:
            raise UserError(f"{place}: '{key}' is given twice.")
        named[name] = value
    return named


def config_text(options: Options) -> str:
    """Return the options as a config file, with the source of each value in a comment."""
    lines = [f"[{options.command}]"]
    for keys, value, source in _entries(options):
        name = tomlkit.key(keys).as_string()
        source = " ".join(source.split())  # a path's line break would end the comment
        try:
            lines.append(f"{name} = {tomlkit.item(_as_data(value)).as_string()}  # {source}")
        except TOMLKitError:
            lines.append(f"# {name} was passed from Python as an object.")
    return "\n".join(lines) + "\n"


def keep_config(folder: Path) -> None:
    """Write the running command's options into the folder of something that it made."""
    if (options := running_with.get()) is not None:
        write_text(folder / CONFIG, config_text(options))


def _entries(options: Options) -> Iterator[tuple[list[str], Any, str]]:
    for name, declared in options.declared().items():
        value = getattr(options, name)
        if not declared.is_kept or value is None or (isinstance(value, list | tuple) and not value):
            continue
        if not isinstance(value, dict):
            yield [name], value, options.sources.get(name, "default")
            continue
        for key, entry in value.items():
            keys = [key] if key in declared.members else [name, key]
            if entry is not None:
                yield keys, entry, options.sources.get(f"{name}.{key}", "default")


def _as_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    return str(value) if isinstance(value, Path) else value
