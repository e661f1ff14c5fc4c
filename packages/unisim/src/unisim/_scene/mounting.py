"""Overrides what a file says of its base and of contacts within itself."""

from itertools import combinations

import mujoco

from unisim.errors import PlanError
from unisim.plan import EntityPlan


def set_base(spec: mujoco.MjSpec, entity: EntityPlan) -> None:
    free = [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if entity.base == "fixed" and free:
        spec.delete(free[0])
    elif entity.base == "floating" and not free:
        tops = spec.worldbody.bodies
        if len(tops) != 1 or tops[0].joints:
            raise PlanError(
                f"{entity.name} cannot float, since it has no one body that carries all the rest "
                f"(joined to the world: {', '.join(top.name for top in tops)}); keep it fixed"
            )
        tops[0].add_freejoint()


def exclude_self_collision(spec: mujoco.MjSpec) -> None:
    """By exclusions, which unlike contact bits leave its contacts with other entities alone."""
    solid = [b.name for b in spec.bodies[1:] if any(g.contype or g.conaffinity for g in b.geoms)]
    present = {frozenset((pair.bodyname1, pair.bodyname2)) for pair in spec.excludes}
    for one, other in combinations(solid, 2):
        if frozenset((one, other)) not in present:
            spec.add_exclude(bodyname1=one, bodyname2=other)
