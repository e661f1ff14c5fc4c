"""Adds a plan's sensors to a scene, as MuJoCo sensors called "<name>/<index>" under one prefix."""

from collections.abc import Mapping

import mujoco

from unisim.errors import PlanError
from unisim.layout import match_names
from unisim.plan import GROUND, SensorPlan

PLAN_SENSOR_PREFIX = "/"  # no entity has an empty name, so this clashes with no file's sensor

_BODY, _GEOM, _SITE, _SUBTREE = (
    mujoco.mjtObj.mjOBJ_BODY,
    mujoco.mjtObj.mjOBJ_GEOM,
    mujoco.mjtObj.mjOBJ_SITE,
    mujoco.mjtObj.mjOBJ_XBODY,
)
_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # data, reduction, slots
_COUNT = [1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 3, 1]
_MAX_CLEARANCE_M = 100.0
_IMU = (
    mujoco.mjtSensor.mjSENS_GYRO,
    mujoco.mjtSensor.mjSENS_ACCELEROMETER,
    mujoco.mjtSensor.mjSENS_FRAMEQUAT,
)


def add_sensor(
    scene: mujoco.MjSpec, plan: SensorPlan, roots: Mapping[str, str], has_terrain: bool
) -> None:
    """`roots` gives the scene's name for each entity's root body."""
    prefix = f"{plan.entity}/"
    parts = []
    for kind, what, patterns, elements in (
        (_BODY, "body", plan.bodies, scene.bodies),
        (_GEOM, "geom", plan.geoms, scene.geoms),
        (_SITE, "site", plan.sites, scene.sites),
    ):
        names = [e.name.removeprefix(prefix) for e in elements if e.name.startswith(prefix)]
        matches = match_names(patterns, names, what, f"{plan.entity} (sensor {plan.name!r})")
        parts += [(kind, prefix + names[index]) for index in matches]

    whole = _SUBTREE if plan.kind == "touch" else _BODY, roots[plan.entity]
    for index, (kind, name) in enumerate(parts or [whole]):
        if plan.kind == "imu":
            if kind == _BODY:
                name = scene.body(name).add_site(name=f"{name}/{plan.name}/{index}", group=5).name
            add_imu(scene, name, f"{PLAN_SENSOR_PREFIX}{plan.name}/{index}.")
            continue
        if kind == _BODY and not scene.body(name).geoms:
            raise PlanError(
                f"sensor {plan.name!r}: body {name!r} has no collision geom; name a body that has "
                "one, or list the geoms themselves"
            )
        sensor = scene.add_sensor(name=f"{PLAN_SENSOR_PREFIX}{plan.name}/{index}")
        if plan.kind == "position":
            sensor.type = mujoco.mjtSensor.mjSENS_FRAMEPOS
            sensor.objtype, sensor.objname = _SUBTREE if kind == _BODY else kind, name
            continue
        # The part comes second: MuJoCo reports the force that the first exerts on the second.
        sensor.reftype, sensor.refname = kind, name
        if plan.kind != "clearance" and plan.against == GROUND and has_terrain:
            sensor.objtype, sensor.objname = _BODY, scene.worldbody.name
        elif plan.kind == "clearance" or plan.against == GROUND:
            sensor.objtype, sensor.objname = _GEOM, GROUND
        elif plan.against is not None:
            sensor.objtype, sensor.objname = _SUBTREE, roots[plan.against]
        if plan.kind == "clearance":
            sensor.type, sensor.cutoff = mujoco.mjtSensor.mjSENS_GEOMDIST, _MAX_CLEARANCE_M
        else:
            sensor.type = mujoco.mjtSensor.mjSENS_CONTACT
            sensor.intprm = _COUNT if plan.kind == "touch" else _NET_FORCE


def add_imu(spec: mujoco.MjSpec, site: str, prefix: str) -> None:
    """Its sensors are called `prefix` and a number from 0."""
    for number, measure in enumerate(_IMU):
        spec.add_sensor(name=f"{prefix}{number}", type=measure, objtype=_SITE, objname=site)
