"""The collision shape of a compiled free body, in that body's frame.

`reach` is exact for primitives and uses the hulls that MuJoCo collides for meshes.
`surface` keeps a mesh's own faces, so it shows the handle of a concave tool.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import mujoco
import numpy as np

from unisim._geometry.meshes import Array, Mesh, convex_hull, hull_faces, quat_to_matrix, unit

_SPHERE = int(mujoco.mjtGeom.mjGEOM_SPHERE)
_CAPSULE = int(mujoco.mjtGeom.mjGEOM_CAPSULE)
_ELLIPSOID = int(mujoco.mjtGeom.mjGEOM_ELLIPSOID)
_CYLINDER = int(mujoco.mjtGeom.mjGEOM_CYLINDER)
_BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
_MAX_HULL_VERTICES = 512


@dataclass(frozen=True)
class Primitive:
    kind: int
    size: Array
    pos: Array
    rotation: Array

    def farthest(self, directions: Array) -> Array:
        """The point that lies farthest along each unit direction."""
        local = directions @ self.rotation
        signs = np.where(local < 0, -1.0, 1.0)
        radius, end = self.size[0], signs * (0, 0, self.size[1])
        if self.kind == _SPHERE:
            points = radius * local
        elif self.kind == _CAPSULE:
            points = radius * local + end
        elif self.kind == _CYLINDER:
            points = radius * unit(local * (1, 1, 0)) + end
        elif self.kind == _ELLIPSOID:
            points = self.size * unit(local * self.size)
        else:
            points = signs * self.size
        return np.asarray(points @ self.rotation.T + self.pos)


class Shape:
    """The geoms of body 1 and of the bodies welded to it. If none collides, all of them count."""

    def __init__(self, model: mujoco.MjModel) -> None:
        centres = [
            _pose(model, body, model.body_ipos[body], model.body_iquat[body])
            for body in range(1, model.nbody)
        ]
        self.centre_of_mass: Array = np.average([pos for pos, _ in centres], 0, model.body_mass[1:])
        self.inertia_axes: Array = centres[0][1].T
        self.round_geoms: list[Primitive] = []
        self._surfaces: list[Mesh] = []
        own = model.geom_bodyid > 0
        colliding = own & (model.geom_contype | model.geom_conaffinity != 0)
        outlines = [
            self._add_geom(model, geom)
            for geom in np.flatnonzero(colliding if colliding.any() else own).tolist()
        ]
        self.points: Array = np.concatenate(outlines)
        self.hull = convex_hull(self.points, _MAX_HULL_VERTICES)

    @cached_property
    def surface(self) -> Mesh:
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in self._surfaces[:-1]])
        faces = [mesh.faces + start for mesh, start in zip(self._surfaces, starts, strict=True)]
        vertices = [mesh.vertices for mesh in self._surfaces]
        return Mesh(np.concatenate(vertices), np.concatenate(faces))

    def reach(self, directions: Array) -> Array:
        """How far the shape extends from the body's origin along each unit direction."""
        reach = (self.points @ directions.T).max(axis=0)
        for geom in self.round_geoms:
            reach = np.maximum(reach, (geom.farthest(directions) * directions).sum(axis=1))
        return np.asarray(reach)

    def _add_geom(self, model: mujoco.MjModel, geom: int) -> Array:
        """Keep the geom's surface, and return the corners of its hull."""
        kind = int(model.geom_type[geom])
        pos, rotation = _pose(
            model, model.geom_bodyid[geom], model.geom_pos[geom], model.geom_quat[geom]
        )
        if kind in (_SPHERE, _CAPSULE, _ELLIPSOID, _CYLINDER, _BOX):
            primitive = Primitive(kind, model.geom_size[geom].copy(), pos, rotation)
            if kind != _BOX:
                self.round_geoms.append(primitive)
            vertices = primitive.farthest(_globe().vertices @ rotation.T)
            self._surfaces.append(Mesh(vertices, _globe().faces))
            return np.unique(vertices.round(9), axis=0)
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        vertices = vertices @ rotation.T + pos
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        self._surfaces.append(Mesh(vertices, faces.astype(np.int64)))
        has_hull = model.mesh_graphadr[mesh] >= 0
        return np.asarray(vertices[np.unique(hull_faces(model, mesh))] if has_hull else vertices)


def _pose(model: mujoco.MjModel, body: int, pos: Array, quat: Array) -> tuple[Array, Array]:
    """Position and rotation in body 1 of a pose given in `body`. Far cheaper than an `MjData`."""
    while body > 1:
        inner, pos, quat = (pos, quat), np.empty(3), np.empty(4)
        mujoco.mju_mulPose(pos, quat, model.body_pos[body], model.body_quat[body], *inner)
        body = model.body_parentid[body]
    return pos.copy(), quat_to_matrix(quat)


@cache
def _globe() -> Mesh:
    """Directions every 15°. The equator is doubled to give both ends of a cylinder their rim."""
    north = np.radians([1e-6, 15, 30, 45, 60, 75, 90 - 1e-6])
    latitude = np.concatenate([-north[::-1], north])[:, None]
    ring = np.cos(latitude) * np.exp(1j * np.radians(np.arange(0, 360, 15)))
    directions = np.stack(np.broadcast_arrays(ring.real, ring.imag, np.sin(latitude)), axis=-1)
    index = np.arange(ring.size).reshape(ring.shape)
    east = np.roll(index, -1, axis=1)
    lower = np.stack([index[:-1], east[:-1], east[1:]], axis=-1)
    upper = np.stack([index[:-1], east[1:], index[1:]], axis=-1)
    return Mesh(directions.reshape(-1, 3), np.concatenate([lower, upper]).reshape(-1, 3))
