"""Builds an entity from its plan's parts, and adds its plan's sites."""

import mujoco
import numpy as np

from unisim._geometry.meshes import Array, Box, quat_to_matrix
from unisim._geometry.sites import add_site
from unisim.errors import PlanError, closest
from unisim.parts import PartPlan
from unisim.plan import EntityPlan, MeshOptions


def parts_spec(entity: EntityPlan) -> mujoco.MjSpec:
    """Its first part floats, as a mesh does."""
    spec, bodies = mujoco.MjSpec(), dict[str, mujoco.MjsBody]()
    spec.compiler.degree = False
    first = entity.parts[0]
    if first.joint is not None:
        raise PlanError(
            f"{first.name!r} is the root of {entity.name}, and so has no joint; "
            "list a part before it for it to move on"
        )
    for part in entity.parts:
        if part.parent is not None and part.parent not in bodies:
            raise PlanError(
                f"the parent of {entity.name}'s part {part.name!r} must be an earlier part, not "
                f"{part.parent!r}; {closest(part.parent, bodies)}"
            )
        parent = bodies[part.parent or first.name] if bodies else spec.worldbody
        body = bodies[part.name] = parent.add_body(name=part.name, pos=part.pos, quat=part.quat)
        _add_geoms(body, part)
        if joint := part.joint:
            added = body.add_joint(name=part.name, axis=joint.axis, pos=joint.anchor)
            added.type = getattr(mujoco.mjtJoint, f"mjJNT_{joint.kind.upper()}")
            added.range = joint.range or (0, 0)
            added.damping[0], added.frictionloss = joint.damping, joint.friction
    bodies[first.name].add_freejoint()
    return spec


def add_sites(spec: mujoco.MjSpec, entity: EntityPlan, root: mujoco.MjsBody) -> None:
    for site in entity.sites:
        if spec.site(site.name) is not None:
            raise PlanError(f"{entity.name} has a site {site.name!r} already; rename the new one")
        bodies = {body.name: body for body in spec.bodies[1:]}
        if site.body is not None and site.body not in bodies:
            raise PlanError(
                f"site {site.name!r}: {entity.name} has no body {site.body!r}; "
                + closest(site.body, bodies)
            )
        axes = quat_to_matrix(np.divide(site.quat, np.linalg.norm(site.quat))).T
        box = Box(np.array(site.pos), axes, np.divide(site.size, 2))
        add_site(bodies[site.body or root.name], site.name, box)


def _add_geoms(body: mujoco.MjsBody, part: PartPlan) -> None:
    half = np.divide(part.size, 2)
    if part.shape == "bin":
        pieces = _walls(half, part.wall / 2)
    else:
        half[1:] -= half[0] * (part.shape == "capsule")
        pieces = {"": (np.zeros(3), np.pad(half, (0, 3 - len(half))))}
    volume = sum(size.prod() for _, size in pieces.values())
    for suffix, (pos, size) in pieces.items():
        geom = body.add_geom(name=part.name + suffix, pos=pos, size=size, rgba=part.rgba)
        kind = "box" if part.shape == "bin" else part.shape
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}")
        geom.friction[0], geom.density = part.friction, MeshOptions.density
        if part.mass is not None:
            geom.mass = part.mass * (size.prod() / volume if suffix else 1)


def _walls(inner: Array, wall: float) -> dict[str, tuple[Array, Array]]:
    """The centre and the half extents of a bin's floor and walls, which do not overlap."""
    x, y, z = inner
    pieces = {
        "_floor": ((0, 0, -z - wall), (x + 2 * wall, y + 2 * wall, wall)),
        "_front": ((x + wall, 0, 0), (wall, y + 2 * wall, z)),
        "_back": ((-x - wall, 0, 0), (wall, y + 2 * wall, z)),
        "_left": ((0, y + wall, 0), (x, wall, z)),
        "_right": ((0, -y - wall, 0), (x, wall, z)),
    }
    return {name: (np.array(pos), np.array(size)) for name, (pos, size) in pieces.items()}
