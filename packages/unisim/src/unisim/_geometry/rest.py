"""Finds the ways in which a shape lies at rest on a table, most likely first.

The model is quasi-static. The shape lands on a face of its hull with a chance in proportion to the
solid angle of that face from the centre of mass, then tips over edges until that centre is above a
face. Poses that a slight tilt would topple are left out, and so are rare ones, such as a hammer
standing on its head, because tasks draw evenly from what remains.
"""

import numpy as np

from unisim._geometry.meshes import (
    Array,
    Indices,
    Mesh,
    convex_hull,
    cross,
    norm,
    solid_angles,
    unit,
)
from unisim._geometry.shape import Shape

_COPLANAR = np.cos(0.01)  # MuJoCo merges hull faces within this angle too
_DISTINCT = np.cos(np.radians(25))
_MIN_TIPPING_SLOPE = np.tan(np.radians(3))
_RARE = 0.2  # of the likeliest pose's chance
_SAME_HEIGHT = 0.02  # relative
_ROLL_SPANS_RAD = (0.3, 0.06, 0.012)
_MAX_ROLLS = 20


def rest_directions(shape: Shape, count: int) -> Array:
    """Up to `count` unit vectors in the body, at least one, that point down when it is at rest."""
    hull = Mesh(shape.hull.vertices - shape.centre_of_mass, shape.hull.faces)
    downs = _stable_normals(hull)
    chosen: list[Array] = []
    while len(downs) and len(chosen) < count:
        down = _roll_to_rest(shape, downs[0]) if shape.round_geoms else downs[0]
        if all(down @ other < _DISTINCT for other in chosen):
            chosen.append(down)
        downs = downs[1:][downs[1:] @ downs[0] < _DISTINCT]
    return np.array(chosen)


def _normals(hull: Mesh) -> Array:
    corners = hull.corners
    return unit(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def _neighbours(hull: Mesh) -> Indices:
    """The face across each edge of each face, shape (faces, 3)."""
    start, end = hull.edges.T
    face_left_of = np.zeros((len(hull.vertices),) * 2, dtype=np.int64)
    face_left_of[start, end] = np.arange(len(start)) // 3
    return np.asarray(face_left_of[end, start].reshape(-1, 3))


def _stable_normals(hull: Mesh) -> Array:
    """Of a hull whose centre of mass is the origin, most likely first."""
    corners, normals, neighbours = hull.corners, _normals(hull), _neighbours(hull)
    heights = (corners[:, 0] * normals).sum(axis=1)
    outward = unit(cross(corners[:, [1, 2, 0]] - corners, normals[:, None]))
    margins = (corners * outward).sum(axis=2)  # how far inside each edge the centre of mass falls
    faces = np.arange(len(normals))
    holds = (margins.min(axis=1) > -1e-6 * heights) & (norm(normals) > 0)
    ends_on = np.where(holds, faces, neighbours[faces, margins.argmin(axis=1)])
    for _ in range(len(faces).bit_length()):
        ends_on = ends_on[ends_on]
    chances = np.bincount(ends_on, np.abs(solid_angles(corners)), len(faces)) / (4 * np.pi)

    stable = np.flatnonzero(chances > 0)
    level = normals[stable] @ normals.T > _COPLANAR
    rim = level[:, :, None] & ~level[:, neighbours]
    firm = np.where(rim, margins, np.inf).min(axis=(1, 2)) > _MIN_TIPPING_SLOPE * heights[stable]
    # A finely faceted ball or rod is firm on few faces or none, and rests all the same.
    if chances[stable[firm]].sum() > 0.25:
        stable = stable[firm]
    # Faces at one height count together, or a rod's many sides would each lose to its ends.
    alike = np.abs(heights[stable, None] - heights[stable]) <= _SAME_HEIGHT * abs(heights[stable])
    own = chances[stable]
    shared = alike @ own
    order = np.lexsort((-own.round(6), -shared.round(6)))
    return np.asarray(normals[stable[order[shared[order] >= _RARE * shared.max()]]])


def _roll_to_rest(shape: Shape, down: Array) -> Array:
    """Follow the true curved surfaces, which the hull only samples, to a low centre of mass."""
    for span in _ROLL_SPANS_RAD:
        for _ in range(_MAX_ROLLS):
            previous, down = down, _lowest_nearby(shape, down, span)
            if previous @ down > np.cos(span / 4):
                break
    return down


def _lowest_nearby(shape: Shape, down: Array, span: float) -> Array:
    steps = np.linspace(-span, span, 5)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    fan = unit(down + grid @ np.linalg.svd(down[None]).Vh[1:])
    patches = [geom.farthest(fan) for geom in shape.round_geoms]
    underside = shape.points[np.unique((shape.points @ fan.T).argmax(axis=0))]
    core = shape.centre_of_mass + 1e-4 * np.eye(4, 3)  # keeps the hull from being flat
    normals = _normals(convex_hull(np.concatenate([underside, core, *patches])))
    nearby = np.concatenate([down[None], fan, normals[normals @ down > np.cos(span)]])
    heights = shape.reach(nearby) - nearby @ shape.centre_of_mass
    return np.asarray(nearby[np.argmax(heights <= heights.min() + 1e-10)])
