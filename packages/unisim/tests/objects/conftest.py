import numpy as np
import pytest


@pytest.fixture
def extruded_obj():
    """Makes the OBJ text of an anticlockwise outline in xz, extruded along y with n-gon ends."""

    def make(outline, depth, rotation=None, offset=(0, 0, 0)):
        n = len(outline)
        vertices = np.array([(x, y, z) for y in (depth / 2, -depth / 2) for x, z in outline])
        vertices = vertices @ (np.eye(3) if rotation is None else rotation).T + offset
        faces = [range(n, 0, -1), range(n + 1, 2 * n + 1)]
        faces += [(i + 1, (i + 1) % n + 1, (i + 1) % n + 1 + n, i + 1 + n) for i in range(n)]
        lines = [f"v {x!r} {y!r} {z!r}\n" for x, y, z in vertices.tolist()]
        return "".join(lines + [f"f {' '.join(map(str, face))}\n" for face in faces])

    return make


@pytest.fixture
def channel_obj(extruded_obj):
    """A U of 192 cm³: 10 cm wide, 8 cm tall and 8 cm deep, with a floor and walls 1 cm thick."""
    outline = [(-5, 0), (5, 0), (5, 8), (4, 8), (4, 1), (-4, 1), (-4, 8), (-5, 8)]
    return extruded_obj(np.array(outline) / 100, 0.08)
