"""The options of the MuJoCo Warp adapter (`sim.options` in unilab). None changes the physics."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from unisim.errors import PlanError, closest

_LIMITS = {"contacts_per_env": 2**16, "constraints_per_env": 2**16, "overflow_interval": 10_000}


@dataclass(frozen=True)
class Options:
    contacts_per_env: int | None = None  #: Mean room for contacts; by default from the model
    constraints_per_env: int | None = None  #: Room for constraint rows, likewise
    overflow_interval: int = 50  #: Steps between two looks at whether either was too small
    deterministic: bool = False  #: A fixed order of contacts and sums, which a CPU has anyway


def parse_options(given: Mapping[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for key, value in given.items():
        if key not in known:
            raise PlanError(f"the mjwarp backend has no option {key!r}; {closest(key, known)}")
        if value is None:
            continue
        if key not in _LIMITS:
            if type(value) is not bool:
                raise PlanError(f"the option {key} must be true or false; got {value!r}")
        elif type(value) is not int or not 1 <= value <= _LIMITS[key]:
            raise PlanError(
                f"the option {key} must be a whole number from 1 to {_LIMITS[key]}, or null; "
                f"got {value!r}"
            )
    return Options(**{key: value for key, value in given.items() if value is not None})
