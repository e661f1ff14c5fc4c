"""Overrides what a file says of its base and of contacts within itself."""

from collections.abc import Iterable
from itertools import combinations, product

import mujoco

from unisim.errors import PlanError
from unisim.layout import match_names
from unisim.plan import EntityPlan


def set_base(spec: mujoco.MjSpec, entity: EntityPlan) -> str | None:
    """Returns the name of the body that has lost its free joint, if any has."""
    free = [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if entity.base in ("fixed", "mocap") and free:
        base: str = free[0].parent.name
        spec.delete(free[0])
        return base
    if entity.base == "floating" and not free:
        tops = spec.worldbody.bodies
        if len(tops) != 1 or tops[0].joints:
            raise PlanError(
                f"{entity.name} cannot float, since it has no one body that carries all the rest "
                f"(joined to the world: {', '.join(top.name for top in tops)}); keep it fixed"
            )
        tops[0].add_freejoint()
    return None


def set_mocap(spec: mujoco.MjSpec, entity: EntityPlan) -> None:
    bodies = spec.bodies[1:]
    for index in match_names(entity.mocap, [body.name for body in bodies], "body", entity.name):
        if (body := bodies[index]).joints or body not in spec.worldbody.bodies:
            raise PlanError(
                f"{entity.name}'s body {body.name!r} has a joint or a parent, so it cannot be in "
                "`mocap`; name one that hangs on the world, or make it an entity of its own"
            )
        body.mocap = True


def exclude_neighbours_of(spec: mujoco.MjSpec, base: mujoco.MjsBody) -> None:
    """MuJoCo lets a link collide with its parent if that is fixed to the world, and so jam."""
    if base.joints or spec.option.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT:
        return
    fixed = _welded(base)
    links = [b for body in fixed for child in body.bodies if child.joints for b in _welded(child)]
    _exclude(spec, product(_solid(fixed), _solid(links)))


def exclude_self_collision(spec: mujoco.MjSpec) -> None:
    """By exclusions, which unlike contact bits leave its contacts with other entities alone."""
    _exclude(spec, combinations(_solid(spec.bodies[1:]), 2))
    geoms = (geom for body in spec.bodies[1:] for geom in body.geoms)
    own = {geom.name for geom in geoms if geom.type != mujoco.mjtGeom.mjGEOM_PLANE}
    for pair in list(spec.pairs):
        if {pair.geomname1, pair.geomname2} <= own:
            spec.delete(pair)


def _welded(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """It, and all below it that move with it."""
    return [body, *(b for child in body.bodies if not child.joints for b in _welded(child))]


def _solid(bodies: Iterable[mujoco.MjsBody]) -> list[str]:
    return [body.name for body in bodies if any(g.contype or g.conaffinity for g in body.geoms)]


def _exclude(spec: mujoco.MjSpec, pairs: Iterable[tuple[str, str]]) -> None:
    present = {frozenset((pair.bodyname1, pair.bodyname2)) for pair in spec.excludes}
    for one, other in pairs:
        if frozenset((one, other)) not in present:
            spec.add_exclude(bodyname1=one, bodyname2=other)
