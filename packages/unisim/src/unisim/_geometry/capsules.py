"""Fills a convex shape with a few capsules, from the inside.

No capsule leaves the shape, so the capsules touch nothing that the shape would not. Each is placed
to shrink the gaps between the shape's surface and the capsules, and placed again whenever another
is added. Nothing is random.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from unisim._geometry.meshes import Array, Indices, convex_hull, cross, norm, tight_axes, unit

MAX_CAPSULES = 8

_HULL_VERTICES = 256
_RADII = np.array([1, 0.92, 0.8, 0.65, 0.45, 0.25])  # as shares of the largest that fits
_CORNER_GAP = 0.6  # of that radius; a thick shape's corners would take many capsules to close
_SOLE_TILT = np.cos(np.radians(45))  # how far from straight down a sole may face
_SOLE_FLATNESS = np.cos(np.radians(3))
_SOLE_SHARE = 0.25  # of the shape's outline seen from below
_RAIL_RADIUS = 0.2  # as a share of the sole's half width


@dataclass(frozen=True)
class Capsule:
    """`start` and `end` are the centres of its caps. Where they coincide it is a sphere."""

    start: Array
    end: Array
    radius: float

    def gaps(self, points: Array) -> Array:
        """How far each point is from its surface."""
        to_axis: Array = _distances(self.start[None], self.end[None, None], points)[0, 0]
        return to_axis - self.radius


def fill(
    points: Array, frames: Array, tolerance: float, down: Array | None = None
) -> tuple[list[Capsule], float]:
    """Capsules inside the hull of `points`, and the widest gap from its surface to them.

    Capsules are added until that gap is within `tolerance` or 30 % of the shape's thickness, or
    there are `MAX_CAPSULES`. `frames`, shape (n, 3, 3), are likely axes of the shape. If it has a
    flat face towards `down`, two capsules are rails that lie level on it, and none is lower.
    """
    solid = _Solid(points, frames)
    surface = solid.surface(256)
    survey = np.concatenate([solid.surface(2048), points])
    rails = [] if down is None else solid.lay_rails(down)
    radii = _RADII * solid.depth(solid.core)
    tolerance = max(tolerance, _CORNER_GAP * radii[0])
    ends = np.stack([solid.rim(solid.core, _lattice(7), radius) for radius in radii])
    free: list[Capsule] = []
    while (gap := float(_gaps(rails + free, survey).max())) > tolerance:
        if len(rails + free) == MAX_CAPSULES:
            break
        free.append(_best(ends, radii, surface, _gaps(rails + free, surface)))
        for index in range(len(free) if free[1:] else 0):
            others = _gaps(rails + free[:index] + free[index + 1 :], surface)
            moved = _best(ends, radii, surface, others)
            costs = [_cost(np.minimum(others, c.gaps(surface))) for c in (free[index], moved)]
            if costs[1] < costs[0]:
                free[index] = moved
    return rails + free, gap


class _Solid:
    """The points x with `normals @ x <= offsets`. `core` is the one deepest inside."""

    def __init__(self, points: Array, frames: Array) -> None:
        hull = convex_hull(points, _HULL_VERTICES)
        a, b, c = hull.corners.transpose(1, 0, 2)
        self.faces = cross(b - a, c - a)
        self.normals = unit(self.faces[norm(self.faces) > 0])
        self.offsets = (hull.vertices @ self.normals.T).max(axis=0)
        self.corners = hull.corners
        self.axes = tight_axes(hull, frames)
        self.half = np.ptp(hull.vertices @ self.axes.T, axis=0) / 2
        self.core = self._deepest(hull.centroid())

    def depth(self, points: Array) -> Array:
        return np.asarray((self.offsets - points @ self.normals.T).min(axis=-1))

    def rim(self, start: Array, directions: Array, radius: float) -> Array:
        """Where a ball that leaves `start` stops. Directions are stretched as the solid is."""
        rays = directions * np.maximum(self.half - radius, 0) @ self.axes
        return self._slide(start, rays, radius)

    def surface(self, count: int) -> Array:
        return self.rim(self.core, np.concatenate([_lattice(3), _spiral(count)]), 0)

    def lay_rails(self, down: Array) -> list[Capsule]:
        """Two capsules that span the sole, if there is one. The solid is cut off below them."""
        areas, normals = norm(self.faces), unit(self.faces)
        alike = normals @ normals.T > _SOLE_FLATNESS
        flats = np.where(normals @ down > _SOLE_TILT, alike @ areas, 0)
        normal = normals[np.argmax(areas * alike[np.argmax(flats)])]
        if flats.max() < _SOLE_SHARE * np.maximum(self.faces @ normal, 0).sum():
            return []
        level = self.axes - np.outer(self.axes @ normal, normal)
        along = unit(level[np.argmax(norm(level) > 0.7)])  # the longest axis that is not upright
        across = cross(normal, along)
        length, width = (float(np.ptp(self.corners @ axis)) / 2 for axis in (along, across))
        radius = min(_RAIL_RADIUS * width, float(self.depth(self.core)))

        # A sole that is not quite flat is taken at the height of its highest part.
        sole = normals @ normal > _SOLE_FLATNESS
        middles = self.corners[sole].mean(axis=1)
        floor = float((middles @ normal).min())
        start = np.average(middles, axis=0, weights=areas[sole])
        start += normal * (floor - radius - start @ normal)
        while self.depth(start) < radius * (1 - 1e-6) and radius > 1e-3 * width:
            start, radius = start + normal * radius / 2, radius / 2
        spread = np.stack([along * (length - radius), across * (width - radius)])
        turn = np.exp(1j * np.radians(np.arange(0, 360, 5)))
        reached = self._slide(start, np.stack([turn.real, turn.imag], axis=1) @ spread, radius)
        shares = (reached - start) @ np.stack([along / length, across / width]).T
        ends = reached[(shares @ np.array([[1, -1, 1, -1], [1, 1, -1, -1]])).argmax(axis=0)]
        self.normals, self.offsets = (
            np.vstack([self.normals, normal]),
            np.append(self.offsets, floor),
        )
        self.core = self._deepest(self.core)
        return [Capsule(ends[0], ends[1], radius), Capsule(ends[2], ends[3], radius)]

    def _slide(self, start: Array, rays: Array, radius: float) -> Array:
        room = np.maximum(self.offsets - self.normals @ start - radius, 0)
        speeds = rays @ self.normals.T
        closing = speeds > 1e-9 * self.half[0]
        times = np.divide(room, speeds, out=np.zeros_like(speeds), where=closing)
        first = times.min(axis=1, where=closing, initial=np.inf)
        return np.asarray(start + rays * np.where(closing.any(axis=1), first, 0)[:, None])

    def _deepest(self, point: Array) -> Array:
        for step in 0.5 ** np.arange(1, 13):
            tried = point + step * (np.vstack([np.zeros(3), _lattice(3)]) * self.half) @ self.axes
            point = tried[_first_least(-self.depth(tried))]
        return point


def _best(ends: Array, radii: Array, surface: Array, gaps: Array) -> Capsule:
    """The capsule that most shrinks `gaps`, between two `ends` (radii, n, 3) of one radius.

    It starts at the widest gap. Then one end stays while the other moves, by turns.
    """
    rows = np.arange(len(radii))
    widest = np.where(np.isfinite(gaps), gaps, norm(surface - surface.mean(axis=0)))
    end = ends[rows, _first_least(norm(ends - surface[_first_least(-widest)]))]
    for _ in range(3):
        start = end
        left = _distances(start, ends, surface, np.float32)  # most of the fit's time is here
        left -= radii.astype(np.float32)[:, None, None]
        costs = _cost(np.minimum(left, gaps.astype(np.float32), out=left))
        end = ends[rows, _first_least(costs)]
    row = int(_first_least(costs.min(axis=1)))
    return Capsule(start[row], end[row], float(radii[row]))


def _distances(starts: Array, ends: Array, points: Array, dtype: DTypeLike = float) -> Array:
    """From the segments between `starts` (m, 3) and `ends` (m, n, 3), shape (m, n, points)."""
    spans, offsets = ends - starts[:, None], points - starts[:, None]
    along = unit(spans).astype(dtype) @ offsets.transpose(0, 2, 1).astype(dtype, order="C")
    foot = np.maximum(along, 0)
    np.minimum(foot, norm(spans).astype(dtype)[..., None], out=foot)
    along *= -2  # in place: |offset|² + foot * (foot - 2 * along)
    along += foot
    along *= foot
    along += (offsets * offsets).sum(axis=-1).astype(dtype)[:, None]
    return np.asarray(np.sqrt(np.abs(along, out=along), out=along))


def _gaps(capsules: list[Capsule], points: Array) -> Array:
    gaps = [capsule.gaps(points) for capsule in capsules]
    return np.asarray(np.min([np.full(len(points), np.inf), *gaps], axis=0))


def _cost(gaps: Array) -> Array:
    """Fourth powers, so that the widest gaps count most."""
    squares = gaps * gaps
    return np.asarray(np.einsum("...i,...i", squares, squares))


def _first_least(values: Array) -> Indices:
    """`argmin` on the last axis, except that rounding never settles a symmetric shape's ties."""
    least = values.min(axis=-1, keepdims=True)
    return np.asarray(np.argmax(values <= least + 1e-5 * np.abs(least), axis=-1))


@cache
def _lattice(side: int) -> Array:
    """The points of a grid that lie on the surface of the cube from -1 to 1."""
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, side)] * 3), axis=-1).reshape(-1, 3)
    return np.asarray(grid[np.abs(grid).max(axis=1) == 1])


@cache
def _spiral(count: int) -> Array:
    """Unit vectors, evenly spread (a Fibonacci lattice)."""
    z = np.linspace(-1, 1, count)
    ring = np.sqrt(1 - z * z) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    return np.stack([ring.real, ring.imag, z], axis=1)
