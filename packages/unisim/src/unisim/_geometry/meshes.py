"""Triangle meshes, convex hulls and oriented boxes. Nothing here changes its arguments."""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_BOX_FACES = 48  # the largest faces of a hull, on which a box is tried
_BOX_SLACK = 1.1  # a preferred frame wins unless its box is this much larger than the best


def cross(a: Array, b: Array) -> Array:
    """`np.cross` on the last axis, at a fraction of its overhead on small arrays."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def norm(vectors: Array) -> Array:
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=-1)))


def unit(vectors: Array) -> Array:
    """Normalized along the last axis; zero stays zero."""
    return vectors / np.maximum(norm(vectors), 1e-300)[..., None]


def quat_to_matrix(quat: Array) -> Array:
    matrix = np.empty((3, 3))
    mujoco.mju_quat2Mat(matrix.ravel(), quat)
    return matrix


def solid_angles(corners: Array) -> Array:
    """Signed solid angle of each triangle from the origin (Van Oosterom and Strackee, 1983)."""
    rays = unit(corners)
    cosines = (rays * rays[:, _NEXT]).sum(axis=(1, 2))
    return np.asarray(2 * np.arctan2(np.linalg.det(rays), 1 + cosines))


@dataclass(frozen=True)
class Mesh:
    """Triangles. Volume and inertia hold for a closed mesh wound anticlockwise from outside."""

    vertices: Array
    faces: Indices

    @property
    def corners(self) -> Array:
        """Shape (faces, 3 corners, 3)."""
        return self.vertices[self.faces]

    @property
    def edges(self) -> Indices:
        """Shape (3 × faces, 2): row 3f + k runs from corner k of face f to the next corner."""
        return np.stack([self.faces.ravel(), self.faces[:, _NEXT].ravel()], axis=1)

    def volume(self) -> float:
        return float(np.linalg.det(self.corners).sum() / 6)

    def centroid(self) -> Array:
        corners = self.corners
        weights = np.linalg.det(corners)
        return np.asarray(weights @ corners.sum(axis=1) / (4 * weights.sum()))

    def inertia(self) -> Array:
        """The inertia tensor about the origin at unit density, summed over tetrahedra."""
        corners = self.corners
        points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
        weights = np.repeat(np.linalg.det(corners) / 120, 4)
        moments = (points.reshape(-1, 3).T * weights) @ points.reshape(-1, 3)
        return np.asarray(np.trace(moments) * np.eye(3) - moments)


@dataclass(frozen=True)
class Box:
    """`axes` is a rotation whose rows are the box's x, y and z."""

    centre: Array
    axes: Array
    half_extents: Array


def hull_faces(model: mujoco.MjModel, mesh_id: int) -> Indices:
    """The outward triangles of a compiled mesh's hull, as indices of that mesh's vertices."""
    graph = model.mesh_graph[model.mesh_graphadr[mesh_id] :]
    vertices, faces = int(graph[0]), int(graph[1])
    start = 2 + 3 * vertices + 3 * faces
    return np.asarray(graph[start : start + 3 * faces], dtype=np.int64).reshape(-1, 3)


def convex_hull(points: Array, max_vertices: int = -1) -> Mesh:
    """By the qhull inside MuJoCo. The points must span a volume."""
    centred = points - points.mean(axis=0)
    spec = mujoco.MjSpec()
    spec.memory = 1 << 16
    spec.add_mesh(
        name="hull",
        uservert=(centred / np.abs(centred).max()).ravel().tolist(),
        maxhullvert=max_vertices,
        needhull=True,
    )
    used, faces = np.unique(hull_faces(spec.compile(), 0), return_inverse=True)
    return Mesh(points[used], faces.reshape(-1, 3))


def tight_axes(hull: Mesh, preferred: Array) -> Array:
    """The axes, longest first, of a small box around `hull`.

    Tries the `preferred` frames, shape (n, 3, 3), and those flush with a face and one of its edges.
    A little slack for the former keeps a hammer's box along its handle rather than a diagonal.
    """
    corners = hull.corners
    edges = corners[:, _NEXT] - corners
    areas = cross(edges[:, 0], edges[:, 1])
    largest = np.argsort(-norm(areas), kind="stable")[: min(_BOX_FACES, len(areas) * 3 // 4)]
    x = unit(edges[largest]).reshape(-1, 3)
    z = np.repeat(unit(areas[largest]), 3, axis=0)
    frames = np.concatenate([preferred, np.stack([x, cross(z, x), z], axis=1)])
    along = hull.vertices @ frames.reshape(-1, 3).T
    extents = (along.max(axis=0) - along.min(axis=0)).reshape(-1, 3)
    volumes = extents.prod(axis=1)
    volumes[: len(preferred)] /= _BOX_SLACK
    best = int(np.argmax(volumes <= volumes.min() * (1 + 1e-6)))
    first, second = frames[best, np.argsort(-extents[best].round(7), kind="stable")[:2]]
    return np.stack([first, second, cross(first, second)])


def enclosing_box(axes: Array, reach: Callable[[Array], Array]) -> Box:
    """The box with these axes around a shape that has the support function `reach`."""
    high, low = reach(np.concatenate([axes, -axes])).reshape(2, 3)
    return Box((high - low) / 2 @ axes, axes, (high + low) / 2)
