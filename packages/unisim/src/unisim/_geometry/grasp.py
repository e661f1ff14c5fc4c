"""Finds where a parallel gripper should hold a shape.

The surface is cut into slices along a few likely axes. The handle is the stretch of nearly even
cross-section that best suits a gripper: long, not wire-thin and not too wide. A shape with no
handle, such as a block, is its own handle.
"""

from dataclasses import dataclass

import numpy as np

from unisim._geometry.meshes import Array, Box, Indices, Mesh, convex_hull, cross, tight_axes
from unisim._geometry.shape import Shape

_SLICES = 64
_EVEN = 0.2  # how far a slice's outline may stray within a handle, as a share of its width
_FULL_GRIP_M = 0.02  # a thicker handle is no better
_WIDE_M = 0.035  # a wider one is worse
_FINGER_CLEARANCE_M = 0.02  # from the grasp point to either end of the handle


@dataclass(frozen=True)
class _Handle:
    box: Box
    score: float
    outline: Array  # points around its slices, in the body's frame


def grasp_box(shape: Shape, bounds: Box) -> Box:
    """Sized as the handle, x along it, and centred on its point nearest the centre of mass."""
    frames = (bounds.axes, bounds.axes[[1, 2, 0]])
    handle = max((_find_handle(shape.surface, axes) for axes in frames), key=lambda h: h.score)
    if (handle.box.half_extents < 0.9 * bounds.half_extents).any():
        handle = _realigned(shape.surface, handle)
    box = handle.box
    room = max(box.half_extents[0] - _FINGER_CLEARANCE_M, 0.0)
    along = np.clip((shape.centre_of_mass - box.centre) @ box.axes[0], -room, room)
    return Box(box.centre + along * box.axes[0], box.axes, box.half_extents)


def _realigned(surface: Mesh, handle: _Handle) -> _Handle:
    """Slice again along the handle's own axis, from which a one-sided head turns the bounds."""
    spread = np.linalg.svd(handle.outline - handle.outline.mean(axis=0), compute_uv=False)
    if len(spread) < 3 or spread[2] < 1e-3 * spread[0]:
        return handle
    axes = tight_axes(convex_hull(handle.outline, 64), np.empty((0, 3, 3)))
    axes = np.roll(axes, -int(np.abs(axes @ handle.box.axes[0]).argmax()), axis=0)
    if abs(axes[0] @ handle.box.axes[0]) > np.cos(np.radians(1.5)):
        return handle
    x = axes[0] * np.sign(axes[0] @ handle.box.axes[0])
    other = _find_handle(surface, np.stack([x, axes[1], cross(x, axes[1])]))
    return max(handle, other, key=lambda h: h.score)


def _find_handle(surface: Mesh, axes: Array) -> _Handle:
    vertices = surface.vertices @ axes.T
    start, step = vertices[:, 0].min(), np.ptp(vertices[:, 0]) / _SLICES
    slices, points = _cut(vertices[surface.edges], start + step / 2, step)
    low, high = np.full((2, _SLICES), np.inf), np.full((2, _SLICES), -np.inf)
    for side in range(2):
        np.minimum.at(low[side], slices, points[:, side + 1])
        np.maximum.at(high[side], slices, points[:, side + 1])
    empty = np.isinf(low[0])
    low[:, empty] = high[:, empty] = 0.0
    widths = high - low

    # Row i marks the slices that are like slice i and joined to it by such slices.
    stray = np.maximum(abs(low[:, None] - low[..., None]), abs(high[:, None] - high[..., None]))
    like = (stray <= _EVEN * widths[..., None]).all(axis=0) & ~empty
    breaks = np.cumsum(~like, axis=1)
    runs = like & (breaks == breaks.diagonal()[:, None])
    thin, wide = widths.min(axis=0), widths.max(axis=0)
    grip = np.minimum(thin, _FULL_GRIP_M) * (_WIDE_M / np.maximum(wide, _WIDE_M)) ** 2
    scores = runs.sum(axis=1) * step * grip
    run = np.flatnonzero(runs[scores.argmax()]) if scores.any() else np.arange(_SLICES)

    near = np.array([start + run[0] * step, *low[:, run].mean(axis=1)])
    far = np.array([start + (run[-1] + 1) * step, *high[:, run].mean(axis=1)])
    box = Box((near + far) / 2 @ axes, axes, np.maximum((far - near) / 2, 1e-4))
    inner = (slices > run[0]) & (slices < run[-1]) if len(run) > 3 else slices >= 0
    return _Handle(box, float(scores.max()), points[inner] @ axes)


def _cut(edges: Array, first: float, step: float) -> tuple[Indices, Array]:
    """Where edges, shape (n, 2, 3), cross the planes x = first + i × step: each i and point."""
    begin, end = (edges[:, :, 0].T - first) / step
    lowest = np.ceil(np.minimum(begin, end)).astype(np.int64)
    counts = np.ceil(np.maximum(begin, end)).astype(np.int64) - lowest
    edge = np.repeat(np.arange(len(edges)), counts)
    slices = np.arange(len(edge)) + (lowest + counts - counts.cumsum())[edge]
    share = (slices - begin[edge]) / (end - begin)[edge]
    origins, spans = edges[:, 0], edges[:, 1] - edges[:, 0]
    return slices, origins.take(edge, axis=0) + share[:, None] * spans.take(edge, axis=0)
