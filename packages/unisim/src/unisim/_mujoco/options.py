"""The options of the MuJoCo adapter (`sim.options` in unilab). None of them changes the physics."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from mjbatch import EXECUTORS
from unisim.errors import PlanError, closest

_LIMITS = {"threads": 1024, "memory_mb": 16384}


@dataclass(frozen=True)
class Options:
    executor: str = "auto"  #: `exact`, `vector`, or `auto`: vector where it can
    threads: int | None = None  #: Physics threads; by default a share of the usable cores
    memory_mb: int | None = None  #: Room for one world's contacts, on the exact executor


def parse_options(given: Mapping[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for key in given:
        if key not in known:
            raise PlanError(f"the mujoco backend has no option {key!r}; {closest(key, known)}")
    options = Options(**{key: value for key, value in given.items() if value is not None})
    if options.executor not in EXECUTORS:
        raise PlanError(
            f"the mujoco backend has no executor {options.executor!r}; "
            f"choose from {', '.join(EXECUTORS)}"
        )
    for key, limit in _LIMITS.items():
        value = given.get(key)
        if value is not None and (type(value) is not int or not 1 <= value <= limit):
            raise PlanError(
                f"the option {key} must be a whole number from 1 to {limit}, or null; got {value!r}"
            )
    return options
