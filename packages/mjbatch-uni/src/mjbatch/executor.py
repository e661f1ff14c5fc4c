"""What the executors share: the ids that they take, and the faults that they report."""

import enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ids = ArrayLike | None
"""Sorted, unique simulation ids, a boolean mask of shape (num_sims,), or None for all."""


def as_index(ids: Ids) -> slice | NDArray[Any]:
    """What picks their rows of an array. NumPy would take an empty list for one of floats."""
    return slice(None) if ids is None else np.asarray(ids, None if np.size(ids) else np.intp)


class Fault(enum.IntFlag):
    """Why a simulation's last step cannot be trusted."""

    DIVERGED = 1
    """A control, position, velocity or acceleration was NaN or huge, or the solver broke down."""

    OUT_OF_ROOM = 2
    """The arena (`MjSpec.memory`) could not hold the contacts, constraints or scratch space."""


class UnsupportedError(ValueError):
    """The vector executor is not installed, or lacks something that the message names."""
