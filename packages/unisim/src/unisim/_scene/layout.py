"""Reads the neutral layout off a compiled scene."""

from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

import mjbatch
from unisim._scene.actuators import actuator_kind
from unisim._scene.sensors import PLAN_SENSOR_PREFIX
from unisim._scene.servos import FILTERS, find_rest
from unisim._scene.speed_limits import is_helper, speed_limit
from unisim.errors import SourceError
from unisim.layout import Actuator, EntityLayout, Joint, Layout, Linkage, Part
from unisim.plan import ScenePlan

_LINEAR_GAINS = (int(mujoco.mjtGain.mjGAIN_FIXED), int(mujoco.mjtGain.mjGAIN_AFFINE))
_LINEAR_BIASES = (int(mujoco.mjtBias.mjBIAS_NONE), int(mujoco.mjtBias.mjBIAS_AFFINE))


def describe(plan: ScenePlan, pools: mjbatch.VariantPools) -> Layout:
    model = pools.pools[0].model
    if (model.actuator_ctrlnum != 1).any() or (model.actuator_outnum != 1).any():
        raise SourceError(
            "an actuator has several inputs or outputs, which is not supported; use one motor or "
            "servo for each joint"
        )
    entities = {entity.name: _entity(f"{entity.name}/", model, pools) for entity in plan.entities}
    return Layout(model.nq, model.nv, model.nu, model.opt.timestep, entities, _sensors(model))


def _entity(prefix: str, model: mujoco.MjModel, pools: mjbatch.VariantPools) -> EntityLayout:
    bodies = tuple(
        Part(column.name.removeprefix(prefix), index, column.body)
        for index, column in enumerate(pools.bodies)
        if column.name.startswith(prefix)
    )
    owned = {body.column for body in bodies}

    def parts(columns: Sequence[mjbatch.Column]) -> tuple[Part, ...]:
        return tuple(
            Part(column.name.removeprefix(prefix), index, column.body)
            for index, column in enumerate(columns)
            if column.body in owned
        )

    followers = find_followers(model) if _is_shared(pools, "eq_data") else {}
    joints, others = list[Joint](), list[Joint]()
    for index in range(model.njnt):
        joint, body = model.joint(index), int(pools.joint_bodies[index])
        if body not in owned:
            continue
        kind = mujoco.mjtJoint(joint.type[0]).name.removeprefix("mjJNT_").lower()
        place = index, int(joint.qposadr[0]), int(joint.dofadr[0]), body
        described = Joint(joint.name.removeprefix(prefix), kind, *place)
        if index in followers:
            leader, polynomial = followers[index]
            name = model.joint(leader).name.removeprefix(prefix)
            described = replace(
                described, follows=(name, tuple(polynomial.coef.astype(float).tolist()))
            )
        (joints if kind in ("hinge", "slide") else others).append(described)
    root = next((joint for joint in others if joint.kind == "free"), None)

    actuators = tuple(
        describe_actuator(prefix, model, index)
        for index in range(model.nu)
        if model.actuator(index).name.startswith(prefix) and not is_helper(model, index)
    )
    if any(each.linkage for each in actuators):
        fields = ("actuator_gainprm", "actuator_biasprm", "actuator_gear")
        actuators = tuple(
            a if all(_is_shared(pools, f, a.column) for f in fields) else replace(a, linkage=None)
            for a in actuators
        )
    mocap = {
        name.removeprefix(prefix): int(model.body_mocapid[body])
        for body in np.flatnonzero(model.body_mocapid >= 0)
        if (name := model.body(body).name).startswith(prefix)
    }
    tops = [body for body in bodies if body.body not in owned]
    fixed_root = next((body for body in tops if body.name not in mocap), bodies[0])
    return EntityLayout(
        root_body=root.body if root else fixed_root.column,
        root_qpos=root.qpos if root else None,
        root_dof=root.dof if root else None,
        joints=tuple(joints),
        actuators=actuators,
        bodies=bodies,
        geoms=parts(pools.geoms),
        sites=parts(pools.sites),
        lacking=_lacking(prefix, pools),
        other_joints=tuple(joint for joint in others if joint is not root),
        mocap=mocap,
    )


def _is_shared(pools: mjbatch.VariantPools, field: str, part: int | slice = slice(None)) -> bool:
    rows = pools.default(field)[:, part]
    return bool((rows == rows[:1]).all())


def find_followers(model: mujoco.MjModel) -> dict[int, tuple[int, Polynomial]]:
    """For each joint that an equality gears to another: that one, and its value from that one's."""
    couples = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & (model.eq_obj2id >= 0)
    followers = {}
    for index in np.flatnonzero(couples & model.eq_active0):
        joints = [int(model.eq_obj1id[index]), int(model.eq_obj2id[index])]
        own_zero, leaders_zero = model.qpos0[model.jnt_qposadr[joints]]
        change = Polynomial(model.eq_data[index, :5])(Polynomial([-leaders_zero, 1]))
        followers[joints[0]] = joints[1], (change + own_zero).trim()
    return followers


def describe_actuator(prefix: str, model: mujoco.MjModel, index: int) -> Actuator:
    actuator = model.actuator(index)
    name = actuator.name.removeprefix(prefix)
    described = Actuator(
        name,
        "other",
        index,
        None,
        filter_s=float(actuator.dynprm[0]) if actuator.dyntype[0] in FILTERS else 0.0,
        delay_s=float(model.actuator_delay[index]),
        tunable=actuator.gaintype[0] in _LINEAR_GAINS and actuator.biastype[0] in _LINEAR_BIASES,
    )
    if (rest := find_rest(model, index)) and not rest.integrates:
        joints = tuple(model.joint(joint).name.removeprefix(prefix) for joint in rest.weights)
        linkage = Linkage(joints, tuple(rest.weights.values()), rest.offset)
        described = replace(described, linkage=linkage)
    if actuator.trntype != mujoco.mjtTrn.mjTRN_JOINT:
        return described
    kind, joint = actuator_kind(actuator), actuator.trnid[0]
    return replace(
        described,
        kind=kind,
        joint=model.joint(joint).name.removeprefix(prefix),
        speed_limit=speed_limit(model, index),
        linkage=None if kind == "position" else described.linkage,
        capped=bool(model.jnt_actfrclimited[joint]) and acts_alone(model, index),
    )


def acts_alone(model: mujoco.MjModel, actuator: int) -> bool:
    """Whether no other actuator has its joint or tendon, so that a cap there is its own."""
    same = model.actuator_trntype == model.actuator_trntype[actuator]
    return bool(np.sum(model.actuator_trnid[same, 0] == model.actuator_trnid[actuator, 0]) == 1)


def _lacking(prefix: str, pools: mjbatch.VariantPools) -> dict[str, str]:
    return {
        name.removeprefix(prefix): pools.missing(kind, name)[0]
        for kind, name in pools.partial_names
        if name.startswith(prefix)
    }


def _sensors(model: mujoco.MjModel) -> dict[str, slice]:
    """A plan's sensor is a run of MuJoCo sensors, one for each part."""
    spans: dict[str, slice] = {}
    for index in range(model.nsensor):
        sensor = model.sensor(index)
        name, start, stop = sensor.name, int(sensor.adr[0]), int(sensor.adr[0] + sensor.dim[0])
        if name.startswith(PLAN_SENSOR_PREFIX):
            name = name.removeprefix(PLAN_SENSOR_PREFIX).rpartition("/")[0]
        if name:
            spans[name] = slice(spans[name].start if name in spans else start, stop)
    return spans
