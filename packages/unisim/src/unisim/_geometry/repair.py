"""Turns triangles as exported into the closed, outward surface of a solid.

Repeated vertices are welded, stray faces turned, holes capped and inside-out shells reversed. A
shell that faces inwards within another is a cavity and stays so. Overlapping shells are not merged.
"""

import numpy as np

from unisim._geometry.meshes import Indices, Mesh, solid_angles

_WELD_CELLS = 2**20  # along the longest side; three coordinates then fit one integer


def weld(mesh: Mesh) -> Mesh:
    """Without repeated or unused vertices, and without collapsed or repeated faces."""
    corners = mesh.corners.reshape(-1, 3)
    low = corners.min(axis=0)
    cells = np.rint((corners - low) / (corners - low).max() * _WELD_CELLS).astype(np.int64)
    _, first, index = np.unique(cells @ (1 << 42, 1 << 21, 1), True, True)
    faces = index.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    turns = (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3
    return Mesh(corners[first], np.unique(np.take_along_axis(faces, turns, axis=1), axis=0))


def close(mesh: Mesh) -> Mesh:
    """The solid that a welded mesh bounds."""
    return _face_outwards(_cap_holes(_wind_alike(mesh)))


def _components(count: int, a: Indices, b: Indices) -> Indices:
    """For each of `count` nodes, the lowest node that the links a[i] to b[i] join it with."""
    labels = np.arange(count)
    while (labels[a] != labels[b]).any():
        left, right = labels[a], labels[b]
        np.minimum.at(labels, np.maximum(left, right), np.minimum(left, right))
        while (labels != labels[labels]).any():
            labels = labels[labels]
    return labels


def _edge_keys(mesh: Mesh) -> tuple[Indices, Indices]:
    """For each edge, a number that ignores its direction, and that direction as ±1."""
    start, end = mesh.edges.T
    keys = np.minimum(start, end) * len(mesh.vertices) + np.maximum(start, end)
    return keys, np.sign(end - start)


def _wind_alike(mesh: Mesh) -> Mesh:
    """Turn the faces that disagree with most of their patch of surface."""
    keys, directions = _edge_keys(mesh)
    order = np.argsort(keys)
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[starts[counts == 2]], order[starts[counts == 2] + 1]
    clash = (directions[one] == directions[other]).astype(np.int64)
    if not clash.any():
        return mesh
    # Node 2f is face f as it is and node 2f + 1 is that face turned; links join those that agree.
    a, b = 2 * (one // 3), 2 * (other // 3) + clash
    labels = _components(2 * len(mesh.faces), np.append(a, a ^ 1), np.append(b, b ^ 1))
    kept, turned = labels[0::2], labels[1::2]
    votes = np.bincount(kept, minlength=len(labels))
    turn = (votes[turned] > votes[kept]) | ((votes[turned] == votes[kept]) & (turned < kept))
    return Mesh(mesh.vertices, np.where(turn[:, None], mesh.faces[:, ::-1], mesh.faces))


def _cap_holes(mesh: Mesh) -> Mesh:
    """Join the rim of each hole to its middle."""
    keys, directions = _edge_keys(mesh)
    keys, index = np.unique(keys, return_inverse=True)
    surplus = np.bincount(index, directions).astype(np.int64)
    if not surplus.any():
        return mesh
    low, high = np.divmod(np.repeat(keys, np.abs(surplus)), len(mesh.vertices))
    rising = np.repeat(surplus, np.abs(surplus)) > 0
    start, end = np.where(rising, low, high), np.where(rising, high, low)
    _, hole = np.unique(_components(len(mesh.vertices), start, end)[start], return_inverse=True)
    sums = np.stack([np.bincount(hole, column) for column in mesh.vertices[start].T], axis=1)
    middles = sums / np.bincount(hole)[:, None]
    caps = np.stack([end, start, len(mesh.vertices) + hole], axis=1)
    return Mesh(np.concatenate([mesh.vertices, middles]), np.concatenate([mesh.faces, caps]))


def _face_outwards(mesh: Mesh) -> Mesh:
    start, end = mesh.edges.T
    shell = _components(len(mesh.vertices), start, end)[mesh.faces[:, 0]]
    corners = mesh.corners
    volumes = np.bincount(shell, np.linalg.det(corners))
    sign = np.sign(volumes[np.abs(volumes).argmax()])
    turn = np.full(len(shell), sign < 0)
    # The largest shell is no cavity. One wound the other way is a cavity only if it is enclosed.
    for odd in np.flatnonzero(volumes * sign < -1e-3 * np.abs(volumes).max()):
        angle = solid_angles(corners[shell != odd] - mesh.vertices[odd]).sum()
        if abs(angle) < 2 * np.pi:
            turn ^= shell == odd
    return Mesh(mesh.vertices, np.where(turn[:, None], mesh.faces[:, ::-1], mesh.faces))
