"""Adds a plan's sensors to a scene, as MuJoCo sensors called "<name>/<index>" under one prefix."""

from collections.abc import Mapping

import mujoco

from unisim.errors import PlanError
from unisim.layout import match_names
from unisim.plan import GROUND, SensorPlan

PLAN_SENSOR_PREFIX = "/"  # no entity has an empty name, so this clashes with no file's sensor

_BODY, _GEOM, _SUBTREE = (
    mujoco.mjtObj.mjOBJ_BODY,
    mujoco.mjtObj.mjOBJ_GEOM,
    mujoco.mjtObj.mjOBJ_XBODY,
)
_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # data, reduction, slots
_MAX_CLEARANCE_M = 100.0


def add_sensor(scene: mujoco.MjSpec, plan: SensorPlan, roots: Mapping[str, str]) -> None:
    """`roots` gives the scene's name for each entity's root body."""
    prefix = f"{plan.entity}/"
    parts = []
    for kind, what, patterns, elements in (
        (_BODY, "body", plan.bodies, scene.bodies),
        (_GEOM, "geom", plan.geoms, scene.geoms),
    ):
        names = [e.name.removeprefix(prefix) for e in elements if e.name.startswith(prefix)]
        matches = match_names(patterns, names, what, f"{plan.entity} (sensor {plan.name!r})")
        parts += [(kind, prefix + names[index]) for index in matches]

    for index, (kind, name) in enumerate(parts or [(_BODY, roots[plan.entity])]):
        if kind == _BODY and not scene.body(name).geoms:
            raise PlanError(
                f"sensor {plan.name!r}: body {name!r} has no collision geom; name a body that has "
                "one, or list the geoms themselves"
            )
        sensor = scene.add_sensor(name=f"{PLAN_SENSOR_PREFIX}{plan.name}/{index}")
        # The part comes second: MuJoCo reports the force that the first exerts on the second.
        sensor.reftype, sensor.refname = kind, name
        if plan.kind == "clearance" or plan.against == GROUND:
            sensor.objtype, sensor.objname = _GEOM, GROUND
        elif plan.against is not None:
            sensor.objtype, sensor.objname = _SUBTREE, roots[plan.against]
        if plan.kind == "clearance":
            sensor.type, sensor.cutoff = mujoco.mjtSensor.mjSENS_GEOMDIST, _MAX_CLEARANCE_M
        else:
            sensor.type, sensor.intprm = mujoco.mjtSensor.mjSENS_CONTACT, _NET_FORCE
