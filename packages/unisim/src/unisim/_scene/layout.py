"""Reads the neutral layout off a compiled scene."""

from collections.abc import Sequence

import mujoco

import mjbatch
from unisim._scene.actuators import actuator_kind
from unisim._scene.sensors import PLAN_SENSOR_PREFIX
from unisim._scene.speed_limits import is_helper, speed_limit
from unisim.errors import SourceError
from unisim.layout import Actuator, EntityLayout, Joint, Layout, Part
from unisim.plan import ScenePlan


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

    joints, free = [], []
    for index in range(model.njnt):
        joint, body = model.joint(index), int(pools.joint_bodies[index])
        place = int(joint.qposadr[0]), int(joint.dofadr[0]), body
        name = joint.name.removeprefix(prefix)
        if body not in owned:
            continue
        if joint.type == mujoco.mjtJoint.mjJNT_FREE:
            free.append(place)
        elif joint.type == mujoco.mjtJoint.mjJNT_HINGE:
            joints.append(Joint(name, "hinge", index, *place))
        elif joint.type == mujoco.mjtJoint.mjJNT_SLIDE:
            joints.append(Joint(name, "slide", index, *place))
    root_qpos, root_dof, root_body = free[0] if free else (None, None, bodies[0].column)

    actuators = tuple(
        describe_actuator(prefix, model, index)
        for index in range(model.nu)
        if model.actuator(index).name.startswith(prefix) and not is_helper(model, index)
    )
    return EntityLayout(
        root_body=root_body,
        root_qpos=root_qpos,
        root_dof=root_dof,
        joints=tuple(joints),
        actuators=actuators,
        bodies=bodies,
        geoms=parts(pools.geoms),
        sites=parts(pools.sites),
        lacking=_lacking(prefix, pools),
    )


def describe_actuator(prefix: str, model: mujoco.MjModel, index: int) -> Actuator:
    actuator = model.actuator(index)
    name = actuator.name.removeprefix(prefix)
    if actuator.trntype != mujoco.mjtTrn.mjTRN_JOINT:
        return Actuator(name, "other", index, None)
    kind = actuator_kind(
        actuator.dyntype[0],
        actuator.gaintype[0],
        actuator.biastype[0],
        actuator.gainprm[0],
        actuator.biasprm,
        actuator.gear[0],
    )
    joint = model.joint(actuator.trnid[0]).name.removeprefix(prefix)
    return Actuator(name, kind, index, joint, speed_limit(model, index))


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
