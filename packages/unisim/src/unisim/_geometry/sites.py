"""Gives a free rigid body the sites that tasks need to place it, size it up and pick it up.

- `bounds`: a tight oriented box around the collision geoms, x the longest side and z the shortest.
- `grasp`: a box the size of the handle, x along it, centred where a parallel gripper should hold.
- `rest_0` to `rest_3`: the table's frame when the body lies in its four most likely stable poses,
  which repeat when there are fewer. z is up, the origin is on the table under the centre of mass,
  and x is the longest side of `bounds` that is not upright, laid level.

A site that the model already has is left as it is. The new ones are in a group that is not drawn.
"""

import mujoco
import numpy as np

from unisim._geometry.grasp import grasp_box
from unisim._geometry.meshes import Array, Box, cross, enclosing_box, tight_axes, unit
from unisim._geometry.rest import rest_directions
from unisim._geometry.shape import Shape

REST_SITES = ("rest_0", "rest_1", "rest_2", "rest_3")
OBJECT_SITES = ("bounds", "grasp", *REST_SITES)

_HIDDEN_GROUP = 4
_REST_SITE_SIZE = np.full(3, 0.002)


def add_object_sites(spec: mujoco.MjSpec) -> None:
    """Add the missing sites if `spec` is one free rigid body with geoms; else do nothing."""
    present = {site.name for site in spec.sites}
    missing = [name for name in OBJECT_SITES if name not in present]
    if not missing or not _is_one_free_body(spec):
        return
    shape = Shape(_compile_unmoved(spec))
    axes = tight_axes(shape.hull, np.stack([np.eye(3), shape.inertia_axes]))
    boxes = {"bounds": enclosing_box(axes, shape.reach)}
    if "grasp" in missing:
        boxes["grasp"] = grasp_box(shape, boxes["bounds"])
    downs = rest_directions(shape, len(REST_SITES))
    tables = _table_frames(shape, downs, axes)
    boxes |= {name: tables[index % len(tables)] for index, name in enumerate(REST_SITES)}
    body = spec.bodies[1]
    for name in missing:
        add_site(body, name, boxes[name])


def add_bounds(spec: mujoco.MjSpec) -> None:
    """Give an entity that does not float `bounds` along its own axes, with its joints at zero."""
    world = spec.worldbody
    if spec.site("bounds") is None and len(world.bodies) == 1 and spec.geoms[len(world.geoms) :]:
        box = enclosing_box(np.eye(3), Shape(spec.copy().compile()).reach)
        add_site(world.bodies[0], "bounds", box)


def _is_one_free_body(spec: mujoco.MjSpec) -> bool:
    joints = spec.joints
    if len(joints) != 1 or joints[0].type != mujoco.mjtJoint.mjJNT_FREE:
        return False
    world = spec.worldbody
    return len(world.bodies) == 1 and len(spec.geoms) > len(world.geoms)


def _compile_unmoved(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a copy, with the body's frame left where the source has it."""
    copy = spec.copy()
    copy.joints[0].align = 0
    copy.memory = 1 << 20
    copy.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    return copy.compile()


def _table_frames(shape: Shape, downs: Array, axes: Array) -> list[Box]:
    centre = shape.centre_of_mass
    origins = centre + downs * (shape.reach(downs) - downs @ centre)[:, None]
    long = np.where(np.abs(downs @ axes[0])[:, None] < 0.9, axes[0], axes[1])
    y = unit(cross(long, downs))
    frames = np.stack([cross(downs, y), y, -downs], axis=1)
    return [Box(at, frame, _REST_SITE_SIZE) for at, frame in zip(origins, frames, strict=True)]


def add_site(body: mujoco.MjsBody, name: str, box: Box) -> None:
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, box.axes.T.ravel())
    site = body.add_site()
    site.name, site.type, site.group = name, mujoco.mjtGeom.mjGEOM_BOX, _HIDDEN_GROUP
    site.pos, site.quat, site.size = box.centre, quat, box.half_extents
    # The model's defaults for sites must not move these.
    site.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    site.fromto[0] = np.nan
