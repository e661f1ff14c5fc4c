"""One group's worlds on the device: a MuJoCo Warp model, its data, and the work of a step.

Every array is made here, once, and is only ever written in place, so graphs may hold on to it.
Methods only issue work, and so can be captured, unless they say otherwise.
"""

import copy
from collections.abc import Collection, Mapping
from math import ceil
from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from numpy.typing import NDArray

from unisim._mjwarp import kernels
from unisim._mjwarp.device import floats
from unisim._mjwarp.groups import Group
from unisim._mjwarp.options import Options
from unisim._mjwarp.room import WATCHED, size_room
from unisim._scene.terms import READING_FIELDS
from unisim.backend import Reading

WRITTEN = (
    *("body_mass", "body_inertia", "body_ipos", "geom_size", "geom_friction"),
    *("dof_damping", "dof_armature", "dof_frictionloss"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
    *("jnt_actfrcrange", "tendon_actfrcrange"),
)
DERIVED = (
    *("body_subtreemass", "body_invweight0", "dof_invweight0", "dof_length", "actuator_acc0"),
    *("geom_aabb", "geom_rbound", "geom_fluid", "eq_data"),
    *("tendon_length0", "tendon_invweight0", "wrap_prm"),
    *("cam_pos0", "cam_poscom0", "cam_mat0", "light_pos0", "light_poscom0", "light_dir0"),
)
"""What `set_const` writes. Without a row for each world, it would silently keep one for all."""

_POSES = {Reading.BODY_POS, Reading.BODY_QUAT, Reading.JOINT_ANCHOR, Reading.JOINT_AXIS}
_PER_BODY = {Reading.BODY_POS, Reading.BODY_QUAT, Reading.BODY_VEL}
_KINEMATIC_SENSORS = {
    int(getattr(mujoco.mjtSensor, f"mjSENS_{name}"))
    for name in (
        *("JOINTPOS", "JOINTVEL", "BALLQUAT", "BALLANGVEL", "GYRO", "VELOCIMETER", "MAGNETOMETER"),
        *("FRAMEPOS", "FRAMEQUAT", "FRAMEXAXIS", "FRAMEYAXIS", "FRAMEZAXIS", "FRAMELINVEL"),
        *("FRAMEANGVEL", "SUBTREECOM", "SUBTREELINVEL", "SUBTREEANGMOM", "CLOCK", "RANGEFINDER"),
        *("GEOMDIST", "GEOMNORMAL", "GEOMFROMTO"),
    )
}
"""Those that need poses, velocities and distances, but no inertia, force or constraint."""


class Worlds:
    def __init__(self, group: Group, options: Options) -> None:
        host, self.count = group.model, len(group.envs)
        self.group, self.room = group, size_room(host, options)
        self.model = _put_model(group)
        self.model.opt.deterministic = options.deterministic
        self.model.opt.contact_sensor_maxmatch = max(64, self.room.contacts)
        self.data = _make_data(group, self.room.contacts, self.room.constraints)
        self.envs = wp.array(group.envs, dtype=int)
        self.everyone = wp.ones(self.count, dtype=bool)
        self.diverged = wp.zeros(self.count, dtype=float)
        self._shortage = wp.zeros(3, dtype=int)
        self._body_velocity = wp.zeros_like(self.data.cvel)
        self._body_ids = id_table(group.ids["body"])
        self.same_ids = id_table(np.arange(max(1, host.njnt))[None])

        is_force = host.sensor_needstage == int(mujoco.mjtStage.mjSTAGE_ACC)
        self._has_force_sensors = bool(is_force.any())
        self._state_sensors = set(host.sensor_type[~is_force].tolist())
        self._unsensed = copy.copy(self.model)
        if not self.model.has_sensor_history:  # which must be fed on every substep
            self._unsensed.opt = copy.copy(self.model.opt)
            self._unsensed.opt.disableflags |= int(mjw.DisableBit.SENSOR)

    def step(self, control: wp.array, substeps: int, readings: Collection[Reading]) -> None:
        """Advance under `control`, which has a row for each env, and compute `readings`."""
        wp.launch(kernels.take_control, self.data.ctrl.shape, [self.envs, control, self.data.ctrl])
        self.catch_faults()
        for remaining in reversed(range(substeps)):
            sensed = not remaining and self._has_force_sensors and Reading.SENSORS in readings
            mjw.step(self.model if sensed else self._unsensed, self.data)
            self.catch_faults()
        self._update_kinematics(readings)

    def update(self, readings: Collection[Reading]) -> None:
        """Compute `readings`, forces included, for a state that no step led to."""
        sensed = self._has_force_sensors and Reading.SENSORS in readings
        if sensed or Reading.ACTUATOR_FORCE in readings:
            mjw.forward(self.model, self.data)
        else:
            self._update_kinematics(readings)

    def publish(self, views: Mapping[Reading, wp.array], marked: wp.array) -> None:
        """Copy the readings of the `marked` worlds to their envs' rows of `views`."""
        model, data = self.model, self.data
        for reading, view in views.items():
            if reading is Reading.DIVERGED:
                source = self.diverged
            elif reading is Reading.BODY_VEL:
                source = self._body_velocity
                inputs = [model.body_rootid, data.xpos, data.subtree_com, data.cvel, source]
                wp.launch(kernels.body_velocity, source.shape, inputs)
            else:
                source = getattr(data, READING_FIELDS[reading])
            columns = view.shape[1] if view.ndim == 3 else 1
            ids, entries = self.same_ids, columns
            if reading in _PER_BODY:
                ids, entries = self._body_ids, model.nbody
            inputs = [marked, self.envs, ids, floats(source, entries), floats(view, columns)]
            wp.launch(kernels.read_rows, (self.count, columns), inputs)

    def catch_faults(self) -> None:
        data = self.data
        wp.launch(
            kernels.catch_faults,
            self.count,
            [
                int(mjw.OverflowType.BADQACC),
                int(WATCHED),
                self.model.qpos0,
                data.ncollision,
                data.nacon,
                data.nefc,
            ],
            [
                data.qpos,
                data.qvel,
                data.act,
                data.ctrl,
                data.qacc_warmstart,
                data.overflow,
                self.diverged,
                self._shortage,
            ],
        )

    def read_shortage(self) -> tuple[int, int, int]:
        """All overflow bits so far, and the most contacts and constraints that an env then wanted.

        This waits for the device, and cannot be captured.
        """
        overflow, contacts, constraints = self._shortage.numpy().tolist()
        return overflow, ceil(contacts / self.count), constraints

    def _update_kinematics(self, readings: Collection[Reading]) -> None:
        """Poses and velocities lag the state by a substep unless they are computed again."""
        model, data = self.model, self.data
        sensors = self._state_sensors if Reading.SENSORS in readings else set()
        if not sensors <= _KINEMATIC_SENSORS:
            mjw.fwd_position(model, data, factorize=False)
            mjw.fwd_velocity(model, data)
        elif sensors or Reading.BODY_VEL in readings:
            mjw.fwd_kinematics(model, data)
            mjw.com_vel(model, data)
            if sensors and model.nsensorcollision:
                mjw.collision(model, data)
        elif not _POSES.isdisjoint(readings):
            mjw.kinematics(model, data)
        if sensors:
            mjw.sensor_pos(model, data)
            mjw.sensor_vel(model, data)


def id_table(ids: NDArray[np.integer]) -> wp.array:
    """`ids` (worlds, columns) on the device, as one row if all worlds agree."""
    return wp.array(ids[:1] if (ids == ids[0]).all() else ids, dtype=int)


def _put_model(group: Group) -> mjw.Model:
    count = len(group.envs)
    model = mjw.put_model(group.model, dict.fromkeys((*WRITTEN, *DERIVED, *group.rows), count))
    for name, rows in group.rows.items():
        assign(getattr(model, name), rows)
    model.opt.gravity = wp.array(np.tile(group.model.opt.gravity, (count, 1)), dtype=wp.vec3)
    model.opt.warn_overflow = False  # it would print from the device; `catch_faults` keeps count
    return model


def _make_data(group: Group, contacts: int, constraints: int) -> mjw.Data:
    host = copy.copy(group.model)
    host.dof_frictionloss[:] = 1  # Room is counted from this, and a reset may give any joint some.
    data = mjw.make_data(host, len(group.envs), nconmax=contacts, njmax=constraints)
    # Warp takes every world's start from the one host model, and never moves a static geom again.
    if placed := group.rows.keys() & {"qpos0", "body_pos", "body_quat", "geom_pos", "geom_quat"}:
        host.geom_sameframe[:] = int(mujoco.mjtSameFrame.mjSAMEFRAME_NONE)
        state = mujoco.MjData(host)
        names = ("qpos", "mocap_pos", "mocap_quat", "geom_xpos", "geom_xquat")
        starts: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
        for world in range(len(group.envs)):
            for name in placed:
                getattr(host, name)[:] = group.rows[name][world]
            mujoco.mj_resetData(host, state)
            mujoco.mj_kinematics(host, state)
            for name, rows in starts.items():
                rows.append(getattr(state, name).copy())
        for name, rows in starts.items():
            assign(getattr(data, name), np.array(rows))
    return data


def assign(target: wp.array, rows: NDArray[Any]) -> None:
    """Fill `target` in place from the host. This cannot be captured."""
    if target.size:
        target.assign(wp.array(rows, target.dtype, target.shape, device="cpu"))
