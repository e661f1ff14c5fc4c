"""The `Rig`, on `mj_step` itself."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import mujoco
import numpy as np
from numpy.typing import NDArray

import mjbatch
from unisim._diagnostics import diagnosing
from unisim._geometry.collisions import colliding
from unisim._scene.actuators import actuator_kind, apply_actuators
from unisim._scene.entities import floating_body, prepare_entity
from unisim._scene.floors import find_floors
from unisim._scene.sensors import add_imu
from unisim.errors import PlanError, closest
from unisim.layout import match_names
from unisim.plan import ScenePlan
from unisim.rig import Floats, Rig, RigPlan

_DROP_M = 0.01
_IMU = "rig imu {} {}"


class MujocoRig(Rig):
    def __init__(self, plan: RigPlan) -> None:
        notes: list[str] = []
        with diagnosing(f"cannot use {plan.entity.source}", notes):
            spec, outside = _prepare(plan, notes)
            floor, base = find_floors(spec)[0], floating_body(spec)
            self._model = model = spec.compile()
        self.notes, self._name, drives = tuple(notes), plan.entity.name, plan.entity.actuators
        assert base is not None
        self._qpos0, self._dof0 = (
            int(table[model.body_jntadr[base.id]])
            for table in (model.jnt_qposadr, model.jnt_dofadr)
        )
        self._substeps = ceil(round(plan.period_s / model.opt.timestep, 6))
        self.timestep_s = model.opt.timestep = plan.period_s / self._substeps
        self.mass_kg = float(model.body_subtreemass[base.id])

        names = [drive.joints[0] for drive in drives]
        self._qpos, self._dofs = self._columns(names)
        by_joint = {actuator.target: actuator.id for actuator in spec.actuators}
        self._motors, self._outside = [by_joint[name] for name in names], np.array(outside)
        kinds = np.array([drive.kind for drive in drives])
        self._is_position = kinds == "position"
        self._stiffness, self._damping = np.array(
            [(drive.stiffness or 0.0, drive.damping or 0.0) for drive in drives]
        ).T
        self._gain = np.select(
            [self._is_position, kinds == "velocity"], [self._stiffness, self._damping], 1.0
        )
        self.effort_limits = _effort_limits(model, self._motors)

        data = self._standing(plan, floor.id, base.id)
        self.too_light = tuple(np.array(names)[self._unstable(data)].tolist())
        self._batch = mjbatch.Batch(model, len(plan.worlds), "exact")
        self._impose(plan, base.id)
        self._q, self._v, self._ctrl, self._torque, self._xpos, self._sensors = map(
            self._batch.bind, ("qpos", "qvel", "ctrl", "qfrc_actuator", "xpos", "sensordata")
        )
        self._q[:] = data.qpos
        self._delays = np.array([round(w.delay_s / self.timestep_s) for w in plan.worlds])
        depth = self._delays.max() // self._substeps + 2
        self._sent = np.repeat(self._q[None, :, self._qpos] * self._is_position, depth, 0)
        self._ctrl[:, self._motors] = self._sent[0] * ~self._outside
        self._batch.forward()
        self.peak_effort, self.peak_speed = np.zeros((2, len(plan.worlds), len(drives)))
        self.diverged = np.zeros(len(plan.worlds), bool)

    def step(self, controls: Floats, running: NDArray[np.bool_]) -> None:
        self._sent = np.concatenate([controls[None], self._sent[:-1]])  # the newest first
        ids = np.flatnonzero(running & ~self.diverged)
        rows = ids[:, None]
        for substep in range(self._substeps if len(ids) else 0):
            control = self._sent[-((substep - self._delays[ids]) // self._substeps), ids]
            pos, vel = self._q[rows, self._qpos], self._v[rows, self._dofs]
            torque = self._gain * control - self._stiffness * pos - self._damping * vel
            self._ctrl[rows, self._motors] = np.where(self._outside, torque, control)
            is_last = substep == self._substeps - 1
            stage = mujoco.mjtStage.mjSTAGE_VEL if is_last else mujoco.mjtStage.mjSTAGE_NONE
            self._batch.step(ids, 1, int(stage))
            self.diverged[ids] |= self._batch.faults[ids] != 0
            for peaks, values in (self.peak_effort, self._torque), (self.peak_speed, self._v):
                peaks[ids] = np.fmax(peaks[ids], np.abs(values[rows, self._dofs]))

    def push(self, velocity_w: Floats) -> None:
        self._v[:, self._dof0 : self._dof0 + 3] += velocity_w

    def root(self) -> tuple[Floats, Floats, Floats, Floats]:
        pose, velocity = self._q[:, self._qpos0 :], self._v[:, self._dof0 :]
        axes = _matrices(pose[:, 3:7])
        linear = np.einsum("eij,ei->ej", axes, velocity[:, :3])
        return pose[:, 2] - self._floor_m, axes, linear, velocity[:, 3:6].copy()

    def joints(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        qpos, dofs = self._columns(names)
        return self._q[:, qpos], self._v[:, dofs]

    def heights(self, bodies: Sequence[str]) -> Floats:
        names = [self._model.body(body).name for body in range(1, self._model.nbody)]
        found = np.array(match_names(bodies, names, "body", self._name)) + 1
        return np.asarray(self._xpos[:, found, 2] - self._floor_m)

    def imu(self, index: int) -> tuple[Floats, Floats, Floats]:
        start = self._model.sensor(_IMU.format(index, 0)).adr[0]
        gyro, acceleration, quat = np.hsplit(self._sensors[:, start : start + 10], [3, 6])
        return gyro, acceleration, -_matrices(quat)[:, 2]

    def _columns(self, names: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        joints = [self._model.joint(name).id for name in names]
        return self._model.jnt_qposadr[joints], self._model.jnt_dofadr[joints]

    def _standing(self, plan: RigPlan, floor: int, base: int) -> mujoco.MjData:
        model, data = self._model, mujoco.MjData(self._model)
        data.qpos[self._columns(list(plan.joint_pos))[0]] = list(plan.joint_pos.values())
        mujoco.mj_kinematics(model, data)
        self._floor_m = float(data.geom_xpos[floor, 2])
        geoms = np.flatnonzero(colliding(model) & (model.body_rootid[model.geom_bodyid] == base))
        gaps = [mujoco.mj_geomDistance(model, data, floor, geom, 1e3, None) for geom in geoms]
        data.qpos[self._qpos0 + 2] += _DROP_M - min(gaps, default=0.0)
        mujoco.mj_forward(model, data)
        return data

    def _unstable(self, data: mujoco.MjData) -> NDArray[np.bool_]:
        """A PD loop that acts once a step h is stable while 2 h damping + h² stiffness < 4 M."""
        model, h = self._model, self.timestep_s
        mass = np.zeros((model.nv, model.nv))
        mujoco.mj_fullM(model, data, mass)
        mobility = np.linalg.inv(mass + np.diag(h * model.dof_damping))
        gains = np.sqrt((2 * h * self._damping + h * h * self._stiffness) * self._outside)
        rates, modes = np.linalg.eigh(
            mobility[np.ix_(self._dofs, self._dofs)] * np.outer(gains, gains)
        )
        return np.asarray(np.square(modes[:, rates > 4]).sum(1) > 0.2)

    def _impose(self, plan: RigPlan, base: int) -> None:
        expand, fields = self._batch.expand, ("gainprm", "biasprm", "forcerange")
        for index, world in enumerate(plan.worlds):
            expand("body_mass")[index, base] += world.payload_share * self.mass_kg
            for field in fields:
                expand(f"actuator_{field}")[index, self._motors] *= world.strength
            expand("jnt_actfrcrange")[index] *= world.strength
            if world.friction is not None:
                expand("geom_friction")[index, :, 0] = world.friction
                if self._model.npair:
                    expand("pair_friction")[index, :, :2] = world.friction
        self._batch.set_const()


def _prepare(plan: RigPlan, notes: list[str]) -> tuple[mujoco.MjSpec, list[bool]]:
    """The file with a floor, motors and IMUs, and for each actuator whether we close its loop."""
    entity, source = replace(plan.entity, actuators=()), plan.entity.source
    assert source is not None
    spec = prepare_entity(ScenePlan(1, (entity,)), entity, source, False, notes)
    joints = [joint.name for joint in spec.joints]
    for name in (name for name in plan.joint_pos if name not in joints):
        raise PlanError(
            f"{source} has no joint {name!r}, which the policy's robot has; {closest(name, joints)}"
        )
    if (base := floating_body(spec)) is None:
        raise PlanError(f"the robot in {source} is fixed to the world; give it a <freejoint/>")
    if not find_floors(spec):
        floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        floor.contype, floor.conaffinity, floor.condim, floor.priority = 1, 1, 3, 0
        floor.friction, floor.margin = [1, 0.005, 0.0001], 0  # whatever the file's defaults say

    kinds = {actuator.target: actuator_kind(actuator) for actuator in spec.actuators}
    outside = [kinds.get(drive.joints[0]) != drive.kind for drive in plan.entity.actuators]
    drives = [
        replace(drive, kind="torque", stiffness=None, damping=None) if is_ours else drive
        for drive, is_ours in zip(plan.entity.actuators, outside, strict=True)
    ]
    apply_actuators(spec, replace(entity, actuators=tuple(drives)), notes)

    for index, (kind, pattern) in enumerate(plan.imus):
        parts = spec.sites if kind == "site" else spec.bodies
        names = [part.name for part in parts]
        part = parts[match_names([pattern or base.name], names, kind, source.name)[0]]
        site = part if kind == "site" else part.add_site(name=_IMU.format(index, "site"))
        add_imu(spec, site.name, _IMU.format(index, ""))
    return spec, outside


def _effort_limits(model: mujoco.MjModel, motors: list[int]) -> Floats:
    joints = model.actuator_trnid[motors, 0]
    own = np.where(model.actuator_forcelimited, model.actuator_forcerange[:, 1], np.inf)
    caps = np.where(model.jnt_actfrclimited, model.jnt_actfrcrange[:, 1], np.inf)
    return np.asarray(np.minimum(own[motors], caps[joints]))


def _matrices(quats: Floats) -> Floats:
    w, axis = quats[:, :1, None], quats[:, 1:]
    cross = np.cross(np.eye(3), axis[:, None])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)
