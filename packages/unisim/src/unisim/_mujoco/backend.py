"""`SimBackend` on mjbatch: MuJoCo on CPU threads."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib.metadata import version
from math import ceil
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import mjbatch
from unisim._mujoco.options import LIMITS, Options
from unisim._mujoco.writer import TermWriter
from unisim._options import parse_options
from unisim._scene.compiled import compile_scene
from unisim._scene.terms import NEED_SET_CONST, READING_FIELDS
from unisim.backend import BackendInfo, Constant, Frame, Rays, Reading, SimBackend
from unisim.capabilities import EVERYTHING
from unisim.errors import OutOfRoomError, PlanError
from unisim.plan import ScenePlan
from unisim.reset import Array, ResetPayload, ResetTerm

_FIELDS = READING_FIELDS | {Reading.BODY_VEL: "xvel"}
_CURRENT_AFTER_STEP = {Reading.DIVERGED, Reading.QPOS, Reading.QVEL, Reading.ACTUATOR_FORCE}
_NO_STAGE, _ALL_STAGES = int(mujoco.mjtStage.mjSTAGE_NONE), int(mujoco.mjtStage.mjSTAGE_ACC)
_SNAPSHOT_FIELDS = ("time", "qpos", "qvel", "act", "ctrl", "qacc_warmstart", "xfrc_applied")
_RARE_STATE = ("history", "plastic")  # The vector executor has neither, and refuses such a model.


class MujocoBackend(SimBackend):
    def __init__(self, plan: ScenePlan, options: Mapping[str, Any]) -> None:
        chosen = parse_options("mujoco", Options, LIMITS, options)
        self._scene = scene = compile_scene(plan, chosen.memory_mb and chosen.memory_mb << 20)
        try:
            self._batch = batch = mjbatch.RoutedBatch(
                scene.pools, scene.assignment, chosen.executor, chosen.threads
            )
        except mjbatch.UnsupportedError as error:
            raise PlanError(str(error)) from error
        self._substeps = plan.substeps
        self._writer = TermWriter(scene, batch)
        self._diverged = np.zeros(plan.num_envs, bool)
        # That a model needs `exact` is only recorded. A missing core is a fault of the install.
        lacks_core = chosen.executor == "auto" and not mjbatch.runnable_builds()
        self.layout = scene.layout
        self.capabilities = EVERYTHING
        self.info = BackendInfo(
            name="mujoco",
            executor=batch.executor,
            executor_reason=batch.executor_reason,
            pinned_options={"executor": batch.executor},
            threads=batch.num_threads,
            versions={name: version(name) for name in ("unisim", "mjbatch-uni", "mujoco")},
            notes=(*scene.notes, batch.executor_reason) if lacks_core else scene.notes,
        )
        model = scene.pools.pools[0].model
        self._state = _SNAPSHOT_FIELDS + tuple(f for f in _RARE_STATE if getattr(model, f"n{f}"))
        self._state += ("mocap_pos", "mocap_quat") if model.nmocap else ()
        self._force = np.zeros((plan.num_envs, scene.layout.nu), np.float32)
        self._views: dict[Reading, Array] = {}
        self._writer.hold_pose(np.arange(plan.num_envs))
        self._batch.forward(None, _ALL_STAGES)
        self._publish(None)
        self.watch(())

    def watch(self, readings: Collection[Reading]) -> Frame:
        # Computing a new reading computes forces too, for the present state and not the last step.
        forces = {Reading.ACTUATOR_FORCE: self._force.copy()}
        forces |= {r: view for r, view in self._views.items() if r is Reading.SENSORS}
        values = {reading: self._read(reading, None) for reading in readings}
        data = np.empty(sum(value.size for value in values.values()), np.float32)
        frame = Frame(data, {reading: value.shape for reading, value in values.items()})
        self._views = frame.unpack(data)
        # Poses lag the state by a substep unless they are computed again, at about a tenth more.
        current = _CURRENT_AFTER_STEP.issuperset(readings)
        self._stage = _NO_STAGE if current else int(mujoco.mjtStage.mjSTAGE_VEL)
        self._batch.forward(None, _ALL_STAGES)
        self._publish(None)
        self._force = forces[Reading.ACTUATOR_FORCE]
        for reading in forces.keys() & self._views:
            self._views[reading][:] = forces[reading]
        return frame

    def step(self, control: Array) -> None:
        self._batch.write("ctrl", None, control)
        self._batch.step(self._substeps, self._stage)
        self._publish(None)

    def commit(self, payload: ResetPayload) -> None:
        touched = np.array(payload.restart, bool)
        needs_constants = np.zeros(len(touched), bool)
        if len(restarted := touched.nonzero()[0]):
            self._batch.reset(restarted, _NO_STAGE)
            self._diverged[restarted] = False
        for term, (mask, rows) in payload.writes.items():
            if rows.size and len(ids := mask.nonzero()[0]):
                self._writer.write(term, ids, rows[ids])
                touched[ids] = True
                if term in NEED_SET_CONST:
                    needs_constants[ids] = True
        self._writer.finish()
        if len(restarted):
            self._writer.hold_pose(restarted)
        if len(ids := needs_constants.nonzero()[0]):
            self._batch.set_const(ids)
        if len(ids := touched.nonzero()[0]):
            self._batch.forward(ids, _ALL_STAGES)
            self._publish(ids)

    def cast_rays(self, rays: Rays, poses: Array, mask: Array) -> Array:
        if len(ids := mask.nonzero()[0]) == len(mask):
            return self._batch.cast(poses, rays.rows, rays.reach)
        distances = np.empty((len(mask), len(rays.rows)), np.float32)
        distances[ids] = self._batch.cast(poses[ids], rays.rows, rays.reach, ids)
        return distances

    def get_reset_term_default(self, term: ResetTerm) -> NDArray[np.float64]:
        return self._scene.default(term)

    def get_constant(self, constant: Constant) -> NDArray[np.float64]:
        return self._scene.constant(constant)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        return {name: np.array(self._batch.read(name)) for name in self._state}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        for name in self._state:
            if name in snapshot:  # an early release left the rare fields out
                self._batch.write(name, None, snapshot[name])
        self._diverged[:] = False
        self._batch.forward(None, _ALL_STAGES)
        self._publish(None)

    def close(self) -> None:
        for owner in ("_batch", "_writer", "_scene"):  # MuJoCo joins its threads when freed
            vars(self).pop(owner, None)

    def _publish(self, ids: NDArray[np.intp] | None) -> None:
        """Take in the last call's faults, and copy the readings of `ids` into the frame."""
        if (executor := self._batch.executor) != self.info.executor:  # `auto` has changed over
            reason, pinned = self._batch.executor_reason, {"executor": executor}
            self.info = replace(
                self.info, executor=executor, executor_reason=reason, pinned_options=pinned
            )
        if np.count_nonzero(faults := self._batch.faults):
            self._diverged |= (faults & mjbatch.Fault.DIVERGED) != 0
            if len(
                cramped := np.flatnonzero((faults == mjbatch.Fault.OUT_OF_ROOM) & ~self._diverged)
            ):
                room_mb = max(pool.model.narena for pool in self._scene.pools.pools) / 2**20
                raise OutOfRoomError(
                    f"{len(cramped)} envs, env {cramped[0]} first, need more than {room_mb:.3g} MB "
                    f"for their contacts and constraints; "
                    f"set sim.options.memory_mb={ceil(4 * room_mb)}"
                )
        with np.errstate(all="ignore"):  # a diverged env's values may not fit in float32
            rows = slice(None) if ids is None else ids
            self._force[rows] = self._read(Reading.ACTUATOR_FORCE, ids)
            for reading, view in self._views.items():
                view[rows] = self._read(reading, ids)

    def _read(self, reading: Reading, ids: NDArray[np.intp] | None) -> NDArray[Any]:
        if reading is Reading.DIVERGED:
            return self._diverged if ids is None else self._diverged[ids]
        return self._batch.read(_FIELDS[reading], ids)
