"""The building blocks of config types and of terms' parameters."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Cfg(BaseModel):
    """Frozen, finite, and without unknown keys. A name may be a number."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str | int) else value


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("a range is [low, high], with the low end first")
    return bounds


def _paired(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float | str) else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a whole number")
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
"""One name or regular expression, or a list of them."""

Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
Vec3 = tuple[float, float, float]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Delay = Annotated[
    tuple[NonNegative, NonNegative], BeforeValidator(_paired), AfterValidator(_ordered)
]
"""Seconds: one number, or a range to draw from."""

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_not_a_flag)]

ALL: Names = (".*",)
