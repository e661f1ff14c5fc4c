"""What `Batch` asks of an executor, and the faults that an executor reports."""

import enum
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ids = ArrayLike | None
"""Sorted, unique simulation ids, a boolean mask of shape (num_sims,), or None for all."""


class Fault(enum.IntFlag):
    """Why a simulation's last step cannot be trusted."""

    DIVERGED = 1
    """A control, position, velocity or acceleration was NaN or huge, or the solver broke down."""

    OUT_OF_ROOM = 2
    """The arena (`MjSpec.memory`) could not hold the contacts, constraints or scratch space."""


class UnsupportedError(ValueError):
    """The vector executor is not installed, or lacks something that the message names."""


class Executor(Protocol):
    """Runs the simulations. `Batch` documents each member."""

    faults: NDArray[np.uint8]

    def bind(self, name: str) -> NDArray[Any]: ...

    def expand(self, name: str) -> NDArray[Any]: ...

    def set_const(self, ids: Ids) -> None: ...

    def step(self, ids: Ids, nstep: int, stage: int) -> None: ...

    def forward(self, ids: Ids, stage: int) -> None: ...

    def cast(
        self, ids: Ids, poses: NDArray[Any], rays: NDArray[Any], reach: float
    ) -> NDArray[np.float32]: ...

    def reset(self, ids: Ids, keyframe: ArrayLike, stage: int) -> None: ...
