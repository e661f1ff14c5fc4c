"""Many simulations of one model, behind one interface whichever executor runs them.

    batch = Batch(model, num_sims=1024)
    qpos, ctrl = batch.bind("qpos"), batch.bind("ctrl")
    for _ in range(1000):
        ctrl[:] = policy(qpos)
        batch.step(nstep=4)
        batch.reset(batch.faults != 0)

Guarantees:

- Arguments and field names are those of `mujoco.batch`.
- `bind` and `expand` return live `(num_sims, ...)` arrays, valid as long as the batch. Their float
  type and strides are the executor's. A write to a state or model row applies at the next call.
- Derived fields (`xpos`, `sensordata`, ...) are read-only, and one substep old after `step` unless
  `stage` asks for more.
- A call touches only the simulations in `ids`. Results do not depend on the thread count.
- A simulation that diverges or runs out of room raises nothing and stops no other. It is flagged in
  `faults` until its next call, and its state means nothing until it is reset.
- No executor ignores anything. What `vector` lacks raises `UnsupportedError`: a feature of the
  model when the batch is made, a field at `bind` or `expand`. `auto` takes `exact` instead, from
  the start or from then on, and the arrays that it has handed out stay live.
- A batch must not be used from two Python threads at once.
"""

import copy
import os
from collections.abc import Mapping
from typing import Any

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mjbatch.changeover import ChangeoverExecutor
from mjbatch.choice import choose_executor
from mjbatch.exact import ExactExecutor
from mjbatch.executor import Ids, as_index
from mjbatch.variants.fields import DATA_FIELDS, model_field
from mjbatch.variants.pools import require_field
from mjbatch.vector.executor import VectorExecutor

NO_STAGE = int(mujoco.mjtStage.mjSTAGE_NONE)
ALL_STAGES = int(mujoco.mjtStage.mjSTAGE_ACC)
MOST_REACH_M = 1e4


class Batch:
    """`num_sims` simulations of `model`, on `num_threads` threads (None: every usable core).

    `executor` is "exact", "vector", or "auto" for "vector" if that supports the model and is the
    faster. `rows` gives model fields, each of shape (num_sims, ...), in which the simulations
    differ from the start.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        num_sims: int,
        executor: str = "auto",
        num_threads: int | None = None,
        *,
        rows: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if num_sims < 1:
            raise ValueError(f"num_sims must be at least 1, got {num_sims}")
        if num_threads is not None and num_threads < 1:
            raise ValueError(f"num_threads must be at least 1, or None, got {num_threads}")
        self.model = model
        self.num_sims = num_sims
        self.num_threads = min(num_threads or _usable_cores(), num_sims)
        arrays = {name: np.asarray(values) for name, values in (rows or {}).items()}
        for name, values in arrays.items():
            require_field(name, mujoco.batch.MODEL_FIELDS)
            shape = (num_sims, *np.shape(model_field(model, name)))
            if values.shape != shape and name != "bvh_aabb":  # That has only the bodies' part.
                raise ValueError(f"rows[{name!r}] must have shape {shape}, got {values.shape}")
        self._chosen, self._reason, packed = choose_executor(executor, [(model, arrays)])
        self._executor: ExactExecutor | VectorExecutor | ChangeoverExecutor
        if self._chosen == "exact":
            self._executor = ExactExecutor(model, num_sims, self.num_threads, arrays)
        else:  # It reads them later, when the caller may have changed them.
            model, arrays = copy.copy(model), {name: array.copy() for name, array in arrays.items()}
            kind = ChangeoverExecutor if executor == "auto" else VectorExecutor
            self._executor = kind(model, num_sims, self.num_threads, arrays, *packed)
        if arrays:
            self.reset(stage=NO_STAGE)

    @property
    def executor(self) -> str:
        """The name of the executor that runs them now."""
        return "exact" if self._cause_of_change() else self._chosen

    @property
    def executor_reason(self) -> str:
        """Why it is that one."""
        return self._cause_of_change() or self._reason

    @property
    def faults(self) -> NDArray[np.uint8]:
        """Each simulation's `Fault` bits from its last call, shape (num_sims,); 0 is sound."""
        return self._executor.faults

    def bind(self, name: str) -> NDArray[Any]:
        """An `MjData` field of every simulation. A derived field is filled by the next call.

        There is also "xvel", shape (num_sims, nbody, 6): the linear velocity of each body's origin
        and then its angular velocity, in the world's axes. It needs positions and velocities of
        the same moment, so it means nothing after a call whose `stage` is mjSTAGE_POS.
        """
        require_field(name, DATA_FIELDS)
        return self._executor.bind(name)

    def expand(self, name: str) -> NDArray[Any]:
        """Give an `MjModel` field, or `opt.<name>`, a value per simulation, and return them."""
        return self._executor.expand(name)

    def set_const(self, ids: Ids = None) -> None:
        """Derive the constants that follow from expanded fields, as `mj_setConst` does."""
        self._executor.set_const(ids)

    def step(self, ids: Ids = None, nstep: int = 1, stage: int = NO_STAGE) -> None:
        """Take `nstep` physics steps, then compute the new state's fields up to `stage`."""
        self._executor.step(ids, nstep, int(stage))

    def forward(self, ids: Ids = None, stage: int = ALL_STAGES) -> None:
        """Compute the derived fields up to `stage`, without advancing time."""
        self._executor.forward(ids, int(stage))

    def reset(self, ids: Ids = None, keyframe: ArrayLike = -1, stage: int = ALL_STAGES) -> None:
        """Wipe the state, the solver's included, back to `qpos0` or a keyframe."""
        self._executor.reset(ids, keyframe, int(stage))

    def cast(
        self, poses: ArrayLike, rays: ArrayLike, reach: float, ids: Ids = None
    ) -> NDArray[np.float32]:
        """How far each ray goes in each simulation, as `mj_ray` finds, and at most `reach`.

        `rays` (n, 6) are starts and unit directions in a sensor's frame. `poses` has that frame's
        position and quaternion in each simulation of `ids`. The last call must have had a `stage`.
        """
        frames, fan = np.asarray(poses, float), np.asarray(rays, float)
        count = self.num_sims if ids is None else len(np.arange(self.num_sims)[as_index(ids)])
        if frames.shape != (count, 7):
            raise ValueError(f"poses must have shape {(count, 7)}, got {frames.shape}")
        if fan.shape[1:] != (6,) or not fan.size or not np.isfinite(fan).all():
            raise ValueError(f"rays must be finite and of shape (n, 6), got {fan.shape}")
        if np.abs(np.linalg.norm(fan[:, 3:], axis=1) - 1).max() > 1e-4:
            raise ValueError("the rays' directions must be of length 1")
        if not 0 < reach <= MOST_REACH_M:
            raise ValueError(f"reach must be above 0 and at most {MOST_REACH_M:g}, got {reach}")
        if not count:
            return np.empty((0, len(fan)), np.float32)
        return self._executor.cast(ids, frames, fan, reach)

    def _change_over(self, cause: str) -> None:
        if isinstance(self._executor, ChangeoverExecutor):
            self._executor.change_over(cause)

    def _cause_of_change(self) -> str:
        return self._executor.cause if isinstance(self._executor, ChangeoverExecutor) else ""


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
