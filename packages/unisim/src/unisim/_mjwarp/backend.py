"""`SimBackend` on MuJoCo Warp: physics on the caller's device, in captured graphs.

Guarantees:

- After the first step with a frame, a step is one copy of the control and one graph launch. It
  allocates no array, and reads nothing back but on every `overflow_interval`-th step.
- A commit never reads from the device, and leaves the envs outside its masks the same bit for bit.
- Only that look at overflow, `watch`, `snapshot`, `restore` and `close` wait for the device.
"""

import logging
from collections.abc import Callable, Collection, Mapping
from functools import partial
from importlib.metadata import version
from math import prod
from typing import Any

import mujoco_warp as mjw
import numpy as np
import warp as wp
from numpy.typing import NDArray

from unisim._diagnostics import diagnosing
from unisim._mjwarp.device import borrow, capture, open_device, telling_of_compiles
from unisim._mjwarp.groups import make_groups
from unisim._mjwarp.options import LIMITS, Options
from unisim._mjwarp.rays import Caster
from unisim._mjwarp.room import FIXED_LIMITS
from unisim._mjwarp.worlds import Worlds, assign
from unisim._mjwarp.writer import TermWriter
from unisim._options import parse_options
from unisim._scene.compiled import CompiledScene, compile_scene
from unisim._scene.terms import NEED_SET_CONST, Actuation
from unisim.backend import BackendInfo, Constant, Frame, Rays, Reading, SimBackend
from unisim.capabilities import EVERYTHING
from unisim.errors import OutOfRoomError, PlanError
from unisim.plan import ScenePlan
from unisim.reset import Array, ResetPayload, ResetTerm

_log = logging.getLogger("unisim")

_MOCAP_FIELDS = ("mocap_pos", "mocap_quat")
_SNAPSHOT_FIELDS = (
    *("time", "qpos", "qvel", "act", "ctrl", "qacc_warmstart", "xfrc_applied"),
    *("history", "plastic"),
)


class MjwarpBackend(SimBackend):
    def __init__(self, plan: ScenePlan, options: Mapping[str, Any], device: str) -> None:
        self._options = parse_options("mjwarp", Options, LIMITS, options)
        self._device = open_device(device)
        self._scene = scene = compile_scene(plan)
        self._num_envs, self._substeps = plan.num_envs, plan.substeps
        self._row_shapes = {term: scene.default(term).shape[1:] for term in ResetTerm}
        self._steps = 0
        self._has_stopped = False
        self._reported = 0  # the fixed limits that the user has heard of
        self._last_control: tuple[Array, wp.array] | None = None
        self._graphs: dict[str, wp.Graph] = {}
        self._views: dict[Reading, wp.array] = {}
        self._casters: dict[Rays, Caster] = {}

        notes = list(scene.notes)
        with wp.ScopedDevice(self._device), diagnosing("MuJoCo Warp", notes):
            try:
                self._groups = [Worlds(group, self._options) for group in make_groups(scene)]
            except NotImplementedError as error:
                raise PlanError(
                    f"the mjwarp backend cannot simulate this scene: {str(error).rstrip('.')}; "
                    "take that out of the scene, or choose the mujoco backend"
                ) from error
            actuation = Actuation(scene)
            self._writers = [TermWriter(worlds, actuation) for worlds in self._groups]
            self._control = wp.zeros((plan.num_envs, scene.layout.nu), dtype=float)
            self._restart = wp.zeros(plan.num_envs, dtype=bool)
        if len(self._groups) > 1:
            notes.append(
                f"the variants need {len(self._groups)} MuJoCo Warp models, which are stepped in "
                "turn; variants share one if they differ only in numbers and meshes"
            )

        self.layout = scene.layout
        self.capabilities = EVERYTHING
        self.info = BackendInfo(
            name="mjwarp",
            executor="graph",
            executor_reason=f"MuJoCo Warp on {self._device.alias} ({self._device.name})",
            versions={n: version(n) for n in ("unisim", "mujoco", "mujoco-warp", "warp-lang")},
            notes=tuple(dict.fromkeys(notes)),
        )

    def watch(self, readings: Collection[Reading]) -> Frame:
        shapes = {r: (self._num_envs, *_reading_shape(r, self._scene)) for r in readings}
        with wp.ScopedDevice(self._device):
            wp.synchronize_device()  # the old graphs may still be running
            self._graphs.clear()
            data = wp.zeros(sum(map(prod, shapes.values())), dtype=float)
            filled = {reading: shape for reading, shape in shapes.items() if prod(shape)}
            earlier, self._views = self._views, Frame(data, filled).unpack(data)
            # That computes forces too, for the present state and not the last step.
            forces = [wp.clone(worlds.data.actuator_force) for worlds in self._groups]
            self._publish_all()
            for worlds, force in zip(self._groups, forces, strict=True) if self._steps else ():
                wp.copy(worlds.data.actuator_force, force)
                worlds.publish(self._views, worlds.everyone)
            if Reading.SENSORS in earlier.keys() & self._views:
                wp.copy(self._views[Reading.SENSORS], earlier[Reading.SENSORS])
        # On the CPU the same memory goes out as NumPy's, whose DLPack export NumPy may write to.
        return Frame(data.numpy() if self._device.is_cpu else data, shapes)

    def step(self, control: Array) -> None:
        with wp.ScopedDevice(self._device):
            if self._control.size:
                wp.copy(self._control, self._view_of_control(control))
            self._launch("step", self._issue_step)
        if self._steps % self._options.overflow_interval == 0:
            self._require_room()
        self._steps += 1

    def commit(self, payload: ResetPayload) -> None:
        with wp.ScopedDevice(self._device):
            restart = borrow(payload.restart, wp.bool, (self._num_envs,), "the restart mask")
            writes = {
                term: (
                    borrow(mask, wp.bool, (self._num_envs,), f"the mask of {term.name}"),
                    borrow(rows, wp.float32, (self._num_envs, *shape), f"the rows of {term.name}"),
                )
                for term, (mask, rows) in payload.writes.items()
                if prod(shape := self._row_shapes[term])
            }
            wp.copy(self._restart, restart)
            self._launch("restart", self._issue_restart)
            for writer in self._writers:  # straight from the caller's arrays, which no graph knows
                for term, (mask, rows) in writes.items():
                    writer.write(term, mask, rows)
            derive = not NEED_SET_CONST.isdisjoint(writes)
            self._launch("derive" if derive else "settle", partial(self._issue_settle, derive))

    def cast_rays(self, rays: Rays, poses: Array, mask: Array) -> Array:
        with wp.ScopedDevice(self._device):
            frames = borrow(poses, wp.float32, (self._num_envs, 7), "the poses")
            wanted = borrow(mask, wp.bool, (self._num_envs,), "the rays' mask")
            if rays not in self._casters:
                self._casters[rays] = Caster(rays, self._groups)
            distances = self._casters[rays].cast(frames, wanted)
        return distances.numpy() if self._device.is_cpu else distances

    def get_reset_term_default(self, term: ResetTerm) -> NDArray[np.float64]:
        return self._scene.default(term)

    def get_constant(self, constant: Constant) -> NDArray[np.float64]:
        return self._scene.constant(constant)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        self._require_room()
        order = np.argsort(np.concatenate([worlds.group.envs for worlds in self._groups]))
        return {
            name: np.concatenate([getattr(w.data, name).numpy() for w in self._groups])[order]
            for name in _SNAPSHOT_FIELDS + _MOCAP_FIELDS * bool(self._groups[0].model.nmocap)
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        with wp.ScopedDevice(self._device):
            wp.synchronize_device()  # the caller may still be reading the frame
            for worlds in self._groups:
                for name in _SNAPSHOT_FIELDS + _MOCAP_FIELDS:
                    if name in snapshot and (target := getattr(worlds.data, name)).size:
                        assign(target, snapshot[name][worlds.group.envs])
                worlds.diverged.zero_()
            self._publish_all()
            wp.synchronize_device()

    def close(self) -> None:
        if not self._has_stopped and (shortage := self._find_shortage()):
            _log.warning(shortage)  # since the last look, and too late to stop anything
        self._groups, self._writers, self._graphs, self._views = [], [], {}, {}
        self._last_control, self._casters = None, {}

    def _view_of_control(self, control: Array) -> wp.array:
        """A DLPack array that is handed over again and again is imported once."""
        if self._last_control is not None and self._last_control[0] is control:
            return self._last_control[1]
        view = borrow(control, wp.float32, self._control.shape, "the control")
        if not isinstance(control, np.ndarray):  # whose view may be a copy
            self._last_control = control, view
        return view

    def _launch(self, name: str, issue: Callable[[], None]) -> None:
        if name not in self._graphs:
            self._graphs[name] = capture(issue)
        wp.capture_launch(self._graphs[name])

    def _issue_step(self) -> None:
        for worlds in self._groups:
            worlds.step(self._control, self._substeps, self._views)
            worlds.publish(self._views, worlds.everyone)

    def _issue_restart(self) -> None:
        for writer in self._writers:
            writer.restart(self._restart)

    def _issue_settle(self, with_constants: bool) -> None:
        for writer in self._writers:
            writer.settle(with_constants, self._views)

    def _publish_all(self) -> None:
        with telling_of_compiles():
            for worlds in self._groups:
                worlds.update(self._views)
                worlds.publish(self._views, worlds.everyone)

    def _require_room(self) -> None:
        if shortage := self._find_shortage():
            self._has_stopped = True
            raise OutOfRoomError(shortage)

    def _find_shortage(self) -> str | None:
        for worlds in self._groups:
            overflow, contacts, constraints = worlds.read_shortage()
            if limits := mjw.OverflowType(overflow & FIXED_LIMITS & ~self._reported):
                self._reported |= limits
                _log.warning(
                    f"a pair of geoms went past a fixed limit of MuJoCo Warp ({limits.name}), so "
                    "some of its contacts were missed; coarser meshes or height fields avoid that"
                )
            if shortage := worlds.room.shortage(overflow, contacts, constraints):
                return shortage
        return None


def _reading_shape(reading: Reading, scene: CompiledScene) -> tuple[int, ...]:
    model, bodies = scene.pools.pools[0].model, len(scene.pools.bodies)
    shapes: dict[Reading, tuple[int, ...]] = {
        Reading.DIVERGED: (),
        Reading.QPOS: (model.nq,),
        Reading.QVEL: (model.nv,),
        Reading.BODY_POS: (bodies, 3),
        Reading.BODY_QUAT: (bodies, 4),
        Reading.BODY_VEL: (bodies, 6),
        Reading.JOINT_ANCHOR: (model.njnt, 3),
        Reading.JOINT_AXIS: (model.njnt, 3),
        Reading.ACTUATOR_FORCE: (model.nu,),
        Reading.SENSORS: (model.nsensordata,),
    }
    return shapes[reading]
