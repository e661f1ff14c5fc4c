"""The exact executor: `mj_step` itself, on MuJoCo's own thread pool.

Results are bit-identical to a loop over one `MjData` per simulation, at any thread count.
`mujoco.batch` restarts a diverged simulation, and drops contacts that do not fit, with no more than
a warning counter to show for it. This module turns those counters into `faults`.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mjbatch.executor import Fault, Ids, as_index
from mjbatch.variants.fields import Array

_ROOM_WARNINGS = [
    int(mujoco.mjtWarning.mjWARN_CONTACTFULL),
    int(mujoco.mjtWarning.mjWARN_CNSTRFULL),
]


class ExactExecutor:
    def __init__(
        self, model: mujoco.MjModel, num_sims: int, num_threads: int, rows: Mapping[str, Array]
    ) -> None:
        self._batch = mujoco.batch.Batch(model, num_sims, num_threads)
        self._qpos = self._batch.bind("qpos")
        self._qvel = self._batch.bind("qvel")
        self._warning_counts = self._batch.warning[..., 1]
        self._fault_of_warning = np.full(self._warning_counts.shape[1], Fault.DIVERGED, np.uint8)
        self._fault_of_warning[_ROOM_WARNINGS] = Fault.OUT_OF_ROOM
        self.faults = np.zeros(num_sims, np.uint8)
        self._roots = model.body_rootid.copy()
        self._xvel: Array | None = None
        for name, values in rows.items():
            self.expand(name)[:] = values
        self._radii = rows.get("geom_rbound")
        types = np.broadcast_to(rows.get("geom_type", model.geom_type), (num_sims, model.ngeom))
        self._is_mesh = types == int(mujoco.mjtGeom.mjGEOM_MESH)

    def bind(self, name: str) -> NDArray[Any]:
        if name != "xvel":
            return np.asarray(self._batch.bind(name))
        if self._xvel is None:
            self._xvel = np.zeros_like(self.bind("cvel"))
            self._derive_xvel(None)
        view = self._xvel.view()
        view.flags.writeable = False
        return view

    def expand(self, name: str) -> NDArray[Any]:
        return np.asarray(self._batch.expand(name))

    def set_const(self, ids: Ids) -> None:
        self._batch.set_const(ids)
        if self._radii is not None:
            # That gave each mesh geom the radius that the shared model has.
            sims, radii = as_index(ids), self.expand("geom_rbound")
            radii[sims] = np.where(self._is_mesh[sims], self._radii[sims], radii[sims])

    def step(self, ids: Ids, nstep: int, stage: int) -> None:
        with self._recording(ids):
            self._batch.step(ids, nstep, stage)
        # mj_step checks the state that it starts from, so the last substep's result is unchecked.
        for state in (self._qpos, self._qvel):
            if not np.abs(state).max(initial=0.0) <= mujoco.mjMAXVAL:
                wild = ~(np.abs(state) <= mujoco.mjMAXVAL).all(axis=1)
                self.faults[wild] |= np.uint8(Fault.DIVERGED)

    def forward(self, ids: Ids, stage: int) -> None:
        with self._recording(ids):
            self._batch.forward(ids, stage)

    def reset(self, ids: Ids, keyframe: ArrayLike, stage: int) -> None:
        with self._recording(ids):
            self._batch.reset(ids, keyframe, stage)

    def cast(self, ids: Ids, poses: Array, rays: Array, reach: float) -> NDArray[np.float32]:
        with np.errstate(all="ignore"):  # Of a diverged simulation.
            poses = np.where(np.abs(poses).max(1, keepdims=True) < mujoco.mjMAXVAL, poses, 0.0)
        turns = np.empty((len(poses), 9))
        for turn, quat in zip(turns, poses[:, 3:], strict=True):
            mujoco.mju_normalize4(quat)
            mujoco.mju_quat2Mat(turn, quat)
        to_world = turns.reshape(-1, 3, 3).swapaxes(1, 2)
        starts, directions = poses[:, None, :3] + rays[:, :3] @ to_world, rays[:, 3:] @ to_world
        with _muted_log():
            distances = self._batch.ray(starts, directions, ids=ids)[0]
        return np.where(distances >= 0, np.minimum(distances, reach), reach).astype(np.float32)

    def _derive_xvel(self, ids: Ids) -> None:
        """`cvel` is (angular, linear) about the centre of mass of the body's whole tree."""
        if self._xvel is None:
            return
        sims = as_index(ids)
        cvel, xpos, centres = (self.bind(name)[sims] for name in ("cvel", "xpos", "subtree_com"))
        with np.errstate(all="ignore"):  # Of a diverged simulation.
            linear = cvel[..., 3:] + np.cross(cvel[..., :3], xpos - centres[:, self._roots])
        self._xvel[sims] = np.concatenate([linear, cvel[..., :3]], axis=-1)

    @contextmanager
    def _recording(self, ids: Ids) -> Iterator[None]:
        """Replace the faults and the `xvel` of `ids` with those of the call made inside."""
        failed: list[int] = []
        try:
            with _muted_log():
                yield
        except mujoco.batch.SimulationError as error:
            failed = error.ids.tolist()
        self.faults[as_index(ids)] = 0
        for sim in failed:
            message = self._batch.error(sim)
            no_room = "out of memory" in message or "arena" in message
            self.faults[sim] = Fault.OUT_OF_ROOM if no_room else Fault.DIVERGED
        # MuJoCo's own restart rewrites the counters, so zero them: differences miss repeats.
        if self._warning_counts.any():
            raised = (self._warning_counts != 0) * self._fault_of_warning
            self.faults |= np.bitwise_or.reduce(raised, axis=1)
            self._warning_counts[:] = 0
        self._derive_xvel(ids)


@contextmanager
def _muted_log() -> Iterator[None]:
    """Keep MuJoCo from printing what `faults` reports, and from dropping MUJOCO_LOG.TXT."""
    before, muted = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    muted.logto_console = muted.logto_file = False
    muted.set()
    try:
        yield
    finally:
        before.set()
