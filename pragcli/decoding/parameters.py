"""The settings that a method can have, and those that several methods share."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, within

_TRUTH_VALUES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Parameter:
    """The range, help text and usual sweep of one of a method's parameters.

    Args:
        low: The lowest value that is allowed.
        high: The highest value that is allowed.
        help: A sentence that says what the parameter does.
        sweep: The values that `sweep-lambda` tries where the user lists none.
        default: The value where the user gives none. It is taken from the method's signature.
        type: `float`, `int`, `bool` or `str`. It is taken from the method's signature.

    Example:
        >>> @pragcli.method(parameters={"floor": pragcli.Parameter(0, 10, sweep=[1, 2, 4])})
        ... def margin(prefix, step, floor=2.0): ...
    """

    low: float = -math.inf
    high: float = math.inf
    help: str = ""
    sweep: Sequence[Any] = ()
    default: Any = None
    type: Any = None
    flag: str | None = None  # of a built-in parameter, where that is not its name with dashes

    def checked(self, name: str, value: Any) -> Any:
        """Return the value in the parameter's type, whether it was typed or passed from Python."""
        option = f"`{name}`"
        if self.type is str:
            return str(value)
        if self.type is bool:
            if (truth := _TRUTH_VALUES.get(str(value).strip().lower())) is None:
                raise UserError(f"{option} must be true or false, not '{value}'.")
            return truth
        if isinstance(value, str):
            with suppress(ValueError):
                value = float(value) if self.type else json.loads(value)
        if not isinstance(value, Real):
            if self.type is None and isinstance(value, str):
                return value
            hint = " Only `pragcap sweep-lambda` takes a list." * ("," in str(value))
            raise UserError(f"{option} must be a number, not '{value}'.{hint}")
        number = float(value)
        if self.type is not float and number.is_integer():
            number = value if isinstance(value, int) else int(number)
        elif self.type is int:
            raise UserError(f"{option} must be a whole number, not {value}.")
        within(option, number, self.low, self.high)
        return number


_TENTHS = [tenths / 10 for tenths in range(11)]
_ALPHAS = [0, 0.5, 1, 2, 3, 5, 10, 20]

COMMON_PARAMETERS = {
    "lam": Parameter(
        0,
        1,
        "Weight of fluency against discrimination, from 0 to 1.",
        _TENTHS,
        0.5,
        float,
        "--lambda",
    ),
    "beam": Parameter(1, limits.BEAM, "How many captions the search keeps open.", (), 10, int),
    "samples": Parameter(1, limits.SAMPLES, "How many captions to choose among.", (), 10, int),
    "max_length": Parameter(1, limits.CAPTION_TOKENS, "Length limit, in tokens.", (), None, int),
    "cut": Parameter(
        0, 1, "Allow only tokens with this share of the top token's probability.", (), 0.0, float
    ),
    "seed": Parameter(help="Seed of every random choice.", default=0, type=int),
    "no_repeat": Parameter(
        0, limits.CAPTION_TOKENS, "Never repeat a run of this many tokens; 0 allows it.", (), 0, int
    ),
    "cap": Parameter(
        0, limits.COUNT, "The evidence, in nats, beyond which only fluency counts.", (), 8.0, float
    ),
    "alpha": Parameter(0, limits.ALPHA, "Weight of the listener, from 0.", _ALPHAS, 1.0, float),
    "beta": Parameter(0, 1, "Weight of saying nothing else, from 0 to 1.", (), 0.0, float),
    "reset_prior": Parameter(
        help="The listener forgets its belief at every token.",
        default=False,
        type=bool,
        flag="--reset-prior/--carry-prior",
    ),
}

# The settings that each kind of search reads, whatever the method.
SEARCH_SETTINGS = {
    "beam": ("beam", "max_length", "cut", "no_repeat"),
    "sample": ("samples", "seed", "max_length", "cut", "no_repeat"),
}
