"""Checks what a backend is given against the dataclass that lists its options."""

from collections.abc import Mapping
from typing import Any, TypeVar

from unisim.errors import PlanError, closest

Options = TypeVar("Options")


def parse_options(
    backend: str, kind: type[Options], limits: Mapping[str, int], given: Mapping[str, Any]
) -> Options:
    """`limits` has the most that each whole number may be. None stands for an option's default."""
    defaults = vars(kind())
    chosen = {key: value for key, value in given.items() if value is not None}
    for key in given:
        if key not in defaults:
            raise PlanError(
                f"the {backend} backend has no option {key!r}; {closest(key, defaults)}"
            )
    for key, value in chosen.items():
        if type(defaults[key]) is bool and type(value) is not bool:
            raise PlanError(f"the option {key} must be true or false; got {value!r}")
        if (limit := limits.get(key)) and (type(value) is not int or not 1 <= value <= limit):
            raise PlanError(
                f"the option {key} must be a whole number from 1 to {limit}, or null; got {value!r}"
            )
    return kind(**chosen)
