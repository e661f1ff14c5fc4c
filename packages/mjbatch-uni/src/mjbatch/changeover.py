"""The executor `auto`: `vector`, until a program asks for something that only `exact` has.

It then carries on from the same state on `exact`. The arrays that it has handed out stay live:
around each call, what was written to them is passed on, and the results are copied back.
"""

from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mjbatch.exact import ExactExecutor
from mjbatch.executor import Ids, UnsupportedError, as_index
from mjbatch.variants.fields import Array
from mjbatch.vector.executor import VectorExecutor
from mjbatch.vector.tables import Packed


class _Mirror:
    """A float32 array of the vector executor, kept equal to the exact executor's."""

    def __init__(self, shown: Array, real: Array, known: Array) -> None:
        """`known` is what `shown` would hold if nobody had written to it."""
        self.shown, self._real, self._known = shown, real, known.astype(shown.dtype)

    def pass_on_writes(self) -> None:
        """Only those, so that every other value keeps its double precision."""
        if self.shown.flags.writeable and (written := self.shown != self._known).any():
            self._real[written] = self.shown[written]

    def refresh(self) -> None:
        is_writeable, self.shown.flags.writeable = self.shown.flags.writeable, True
        self.shown[:] = self._known[:] = self._real
        self.shown.flags.writeable = is_writeable


class ChangeoverExecutor:
    """Attributes:
    cause: what made it change over, or "" while it has not.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        num_sims: int,
        num_threads: int,
        rows: Mapping[str, Array],
        packed: Packed,
    ) -> None:
        self._arguments = (model, num_sims, num_threads, rows)
        self._vector = VectorExecutor(*self._arguments, packed)
        self._exact: ExactExecutor | None = None
        self._mirrors: dict[str, _Mirror] = {}
        self._handed_out: set[str] = set()
        self._derived = np.zeros(num_sims, bool)  # Whose constants `set_const` has derived.
        self.faults = self._vector.faults
        self.cause = ""

    def bind(self, name: str) -> NDArray[Any]:
        return self._array(name, lambda executor: executor.bind(name))

    def expand(self, name: str) -> NDArray[Any]:
        if self._exact is None and name in self._arguments[3] and not self._vector.may_change(name):
            self.change_over(f"the vector executor cannot change {name}")
        return self._array(name, lambda executor: executor.expand(name))

    def set_const(self, ids: Ids) -> None:
        self._call(lambda executor: executor.set_const(ids))
        self._derived[as_index(ids)] = True

    def step(self, ids: Ids, nstep: int, stage: int) -> None:
        self._call(lambda executor: executor.step(ids, nstep, stage))

    def forward(self, ids: Ids, stage: int) -> None:
        self._call(lambda executor: executor.forward(ids, stage))

    def reset(self, ids: Ids, keyframe: ArrayLike, stage: int) -> None:
        self._call(lambda executor: executor.reset(ids, keyframe, stage))

    def cast(self, ids: Ids, poses: Array, rays: Array, reach: float) -> NDArray[np.float32]:
        found = []
        self._call(lambda executor: found.append(executor.cast(ids, poses, rays, reach)))
        return found[0]

    def change_over(self, cause: str) -> None:
        if self._exact is not None:
            return
        exact = ExactExecutor(*self._arguments)
        fields = {
            name: _Mirror(array, exact.expand(name), exact.expand(name))
            for name, array in self._vector.expanded.items()
            if array.flags.writeable and array.size
        }
        for mirror in fields.values():
            mirror.pass_on_writes()
        if self._derived.any():  # It has more constants, such as the geoms' bounds.
            exact.set_const(self._derived)
            for name in fields.keys() & self._vector.constants:  # Some may have been written since.
                ours, theirs = fields[name].shown, exact.expand(name)
                np.copyto(theirs, ours, where=~np.isclose(ours, theirs, rtol=1e-3, atol=1e-6))
        for name, array in self._vector.bound.items():
            fields[name] = _Mirror(array, exact.bind(name), exact.bind(name))
            fields[name].pass_on_writes()
        warmstart = exact.bind("qacc_warmstart").copy()
        exact.forward(None, int(mujoco.mjtStage.mjSTAGE_ACC))  # For the derived fields.
        exact.bind("qacc_warmstart")[:] = warmstart
        self._exact, self.cause = exact, cause.removesuffix("; use the exact executor")
        self._mirrors = {name: fields[name] for name in self._handed_out & fields.keys()}
        for mirror in self._mirrors.values():
            if mirror.shown.flags.writeable:
                mirror.refresh()

    def _array(
        self, name: str, get: Callable[[VectorExecutor | ExactExecutor], NDArray[Any]]
    ) -> NDArray[Any]:
        if name in self._mirrors:
            return self._mirrors[name].shown
        if self._exact is not None:
            return get(self._exact)
        try:
            array = get(self._vector)
        except UnsupportedError as error:
            self.change_over(str(error))
            return self._array(name, get)
        self._handed_out.add(name)
        return array

    def _call(self, call: Callable[[VectorExecutor | ExactExecutor], None]) -> None:
        if self._exact is None:
            try:
                call(self._vector)
            except UnsupportedError as error:
                self.change_over(str(error))
                self._call(call)
            return
        for mirror in self._mirrors.values():
            mirror.pass_on_writes()
        self._exact.faults[:] = self.faults
        call(self._exact)
        self.faults[:] = self._exact.faults
        with np.errstate(over="ignore"):  # Of a diverged simulation.
            for mirror in self._mirrors.values():
                mirror.refresh()
