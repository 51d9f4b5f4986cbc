"""Finding the method that an option names, and the values of its settings. It imports no torch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pragcli.core.errors import UserError, format_list, one_of
from pragcli.core.plugins import is_plugin, load_plugin
from pragcli.decoding.method import Method, Situation
from pragcli.decoding.method import method as make_method
from pragcli.decoding.methods import BUILT_IN
from pragcli.decoding.parameters import FLAGGED, flag

MethodLike = str | Method | Callable[..., Any]

_SEARCH_ORDER = ("beam", "samples", "seed", "max_length", "cut", "no_repeat")


def find_method(given: MethodLike) -> Method:
    """Return a built-in method by its name, or a user's by its reference or as an object."""
    if isinstance(given, Method) and (given.plugin or given is BUILT_IN.get(given.name)):
        return given
    if isinstance(given, str) and not is_plugin(given):
        return BUILT_IN[one_of("--method, unless it is FILE.py:NAME,", given, BUILT_IN)]
    plugin = load_plugin(given, "--method")
    if not callable(plugin.value):
        raise UserError(f"--method {plugin.name} is not a function.")
    found = plugin.value if isinstance(plugin.value, Method) else make_method(plugin.value)
    if found is BUILT_IN.get(found.name):
        return found
    if found.name.lower() in BUILT_IN:
        raise UserError(f"A built-in method is called '{found.name}'. Give yours another name.")
    reference = given if isinstance(given, str) else plugin.name
    return replace(found, reference=reference, plugin=plugin)


class Settings:
    """A method with a value for each of its settings. Values of None are left at the default."""

    def __init__(self, method: MethodLike, /, **values: Any) -> None:
        self.method = find_method(method)
        own = self.method.settings
        self._values = {
            name: FLAGGED[name].default if name in FLAGGED else None for name in own
        } | {name: each.default for name, each in own.items() if each.default is not None}
        for name, value in values.items():
            if name not in own and name not in FLAGGED:
                raise _unknown(name, [self.method])
            if value is not None:
                checked = (own.get(name) or FLAGGED[name]).checked(name, value)
                self._values |= {name: checked} if name in own else {}

    @classmethod
    def usual(cls, method: Method, situation: Situation, usual: Mapping[str, Any]) -> "Settings":
        """Return the defaults. The method's own come before those `usual` for the trials."""
        own = {name for name, each in method.parameters.items() if each.default is not None}
        open_to_usual = {name: value for name, value in usual.items() if name not in own}
        return cls(method, **open_to_usual | {**method.defaults(situation)})

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    @property
    def rows(self) -> int:
        """The number of captions that the search holds for each trial."""
        return self["samples" if self.method.search == "sample" else "beam"]

    @property
    def arguments(self) -> dict[str, Any]:
        """The values of the parameters of the method's function."""
        return {name: self[name] for name in self.method.parameters}

    def used(self) -> dict[str, Any]:
        """Return the method's name and its settings, as a run stores them."""
        return {"method": self.method.name} | self._values

    def given(self, /, **choices: Any) -> "Settings":
        """Return these settings with the choices that are not None."""
        Settings(self.method, **dict.fromkeys(choices))
        return Settings(self.method, **self._values | _without_none(choices))


def gather_settings(
    methods: Sequence[Method], flags: Mapping[str, Any], parameters: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Join the settings from flags with those from `--set`, and refuse any that goes unread."""
    read = [name for method in methods for name in method.settings]
    known = [*FLAGGED, *(name for method in BUILT_IN.values() for name in method.settings), *read]
    spellings = {setting_named(name): name for name in known}
    if unknown := [name for name in flags if name not in known]:
        raise _unknown(unknown[0], methods)
    given = _without_none(flags)
    for typed, value in (parameters or {}).items():
        if (name := typed if typed in read else spellings.get(setting_named(typed))) is None:
            raise _unknown(typed, methods)
        if name in given and name != "seed":  # the seed's flag always has a value
            raise UserError(f"The setting '{typed}' is given twice.")
        given[name] = value
    for name in given:
        if name != "seed" and name not in read:
            readers = [each for each in BUILT_IN.values() if name in each.settings]
            raise unread_option(flag(name), methods, readers)
    return given


def unread_option(option: str, methods: Sequence[Method], readers: Sequence[Method]) -> UserError:
    """Return the error for an option that the methods don't read, naming those that do."""
    chosen, others = (", ".join(each.name for each in some) for some in (methods, readers))
    return UserError(
        f"{option} has no effect on {chosen}. Leave it out, or choose a --method that reads it: "
        f"{others}."
    )


def describe_settings(used: Mapping[str, Any]) -> str:
    """Return stored settings as the options that give them. It needs none of the method's code."""
    own = [name for name in used if name not in ("method", *_SEARCH_ORDER)]
    parts = []
    for name in (*own, *(name for name in _SEARCH_ORDER if name in used)):
        if name not in FLAGGED:
            parts += [f"{flag(name)}={used[name]}"] * (used[name] is not None)
        elif used[name] or FLAGGED[name].sweep:
            parts.append(f"{flag(name)} {used[name]}".removesuffix(" True"))
    return " ".join(parts)


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def setting_named(typed: str) -> str:
    """Return a setting's name, however its case and dashes were typed."""
    name = typed.strip().lower().lstrip("-").replace("-", "_")
    return "lam" if name == "lambda" else name


def _unknown(name: str, methods: Iterable[Method]) -> UserError:
    known = dict.fromkeys(setting for method in methods for setting in method.settings)
    return UserError(f"There is no setting called '{name}'. There are {format_list(known, 20)}.")
