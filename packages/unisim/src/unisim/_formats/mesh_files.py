"""Reads the triangles of an OBJ or STL file, in the file's own units and in double precision.

A file is read whole or refused with a `SourceError` that names it; nothing beside it is opened.
MuJoCo's readers are not used: they refuse ASCII STL, STL over 200,000 faces and a byte-order mark,
and silently keep the faces of only the first object in an OBJ file.
"""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unisim._formats.sources import is_mesh
from unisim._geometry.meshes import Array, Indices, Mesh
from unisim.errors import SourceError
from unisim.text import decode_text

MAX_BYTES = 200_000_000
MAX_TRIANGLES = 1_000_000
MAX_POLYGON_CORNERS = 2_000

_OBJ_ROW = re.compile(r"^[^\S\n]*+([vf])(?!\S)(.*)", re.MULTILINE)
_STL_HEADER_BYTES = 84
_STL_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


class _Broken(Exception):
    """What is wrong with the content, as a clause that follows the file's name."""


def read_bytes(path: Path) -> bytes:
    """The content of a mesh file that has a known suffix and is within the size limit."""
    if not is_mesh(path):
        raise SourceError(f"{path} is not an .obj or .stl file; export the mesh as one of those")
    try:
        if not path.is_file():
            raise SourceError(f"there is no mesh file at {path}; check the path")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise SourceError(
                f"{path} is {size / 1e6:,.0f} MB, over the limit of {MAX_BYTES / 1e6:.0f} MB; "
                "export it with a coarser tessellation"
            )
        content = path.read_bytes()
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None
    if content.startswith(b"version https://git-lfs"):
        raise SourceError(f"{path} is a Git LFS pointer, not the mesh; run `git lfs pull` there")
    return content


def read_mesh(path: Path) -> Mesh:
    """At least one triangle, with finite corners. Vertices may repeat or be unused."""
    content = read_bytes(path)
    try:
        mesh = _stl(content) if path.suffix.lower() == ".stl" else _obj(_text(content))
        if not len(mesh.faces):
            raise _Broken("has no faces; export the part again as a surface mesh")
        _check_count(len(mesh.faces))
        _check_finite(mesh.vertices)
    except _Broken as error:
        raise SourceError(f"{path} {error}") from None
    return mesh


def _check_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise _Broken(
            f"has more than the limit of {MAX_TRIANGLES:,} triangles; "
            "export it with a coarser tessellation"
        )


def _check_finite(vertices: Array) -> None:
    if not (np.abs(vertices) < 1e30).all():
        raise _Broken("has a vertex that is NaN or infinite; repair the mesh or export it again")


def _text(content: bytes) -> str:
    """Lower case with Unix line ends. Only names and comments can be other than ASCII."""
    return (
        decode_text(content).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").lower()
    )


def is_binary_stl(content: bytes) -> bool:
    # Binary files may start with "solid" too, so the length decides. Read as a count, four bytes
    # of text promise gigabytes.
    count = int.from_bytes(content[80:_STL_HEADER_BYTES], "little")
    return count == (len(content) - _STL_HEADER_BYTES) // _STL_RECORD.itemsize


def _stl(content: bytes) -> Mesh:
    if is_binary_stl(content):
        count = (len(content) - _STL_HEADER_BYTES) // _STL_RECORD.itemsize
        _check_count(count)
        records = np.frombuffer(content, _STL_RECORD, count, _STL_HEADER_BYTES)
        corners = records["corners"].reshape(-1, 3)
        _check_finite(corners)
    else:
        corners = _ascii_stl_corners(_text(content))
    return Mesh(corners.astype(np.float64), np.arange(len(corners)).reshape(-1, 3))


def _ascii_stl_corners(text: str) -> Array:
    if not text.strip():
        return np.empty((0, 3))
    _check_count(max(text.count("endfacet"), text.count("vertex ") // 3))
    facets = len(re.findall(r"^[ \t]*endfacet", text, re.MULTILINE))
    rows = re.findall(r"^[ \t]*vertex\b(.*)", text, re.MULTILINE)
    if "endsolid" not in text[text.rfind("endfacet") + 1 :] or len(rows) != 3 * facets:
        raise _Broken("is cut short, damaged or not an STL file; export it again")
    return _coordinates(rows)


def _coordinates(rows: list[str]) -> Array:
    """The first three numbers of each row; a weight or a colour may follow them."""
    vertices = np.empty((len(rows), 3))
    for index, row in enumerate(rows):
        try:
            x, y, z = row.split(maxsplit=3)[:3]
            vertices[index] = float(x), float(y), float(z)
        except ValueError:
            raise _Broken(
                f"has the vertex {row.strip()[:60]!r}, which is not three numbers with decimal "
                "points; export it again"
            ) from None
    return vertices


def _obj(text: str) -> Mesh:
    _check_count(text.count("\nf "))
    rows: list[str] = []
    polygons: list[list[int]] = []
    triangles = 0
    for found in _OBJ_ROW.finditer(re.sub(r"#.*", "", text).replace("\\\n", " ")):
        if found[1] == "v":
            rows.append(found[2])
        else:
            polygons.append(_polygon(found[2], len(rows)))
            triangles += len(polygons[-1]) - 2
        _check_count(max(triangles, len(rows) // 3))
    vertices = _coordinates(rows)
    _check_finite(vertices)
    faces = []
    for polygon in polygons:
        if min(polygon) < 0 or max(polygon) >= len(rows):
            raise _Broken(
                f"has a face with a vertex that is not among its {len(rows)}; export it again"
            )
        faces += [polygon] if len(polygon) == 3 else _triangulate(polygon, vertices)
    return Mesh(vertices, np.array(faces, dtype=np.int64).reshape(-1, 3))


def _polygon(row: str, vertices_so_far: int) -> list[int]:
    """Zero-based vertex indices. Negative ones count back from the latest vertex."""
    if len(corners := row.split(maxsplit=MAX_POLYGON_CORNERS)) > MAX_POLYGON_CORNERS:
        raise _Broken(f"has a face of over {MAX_POLYGON_CORNERS:,} corners; export it as triangles")
    try:
        indices = [int(corner.partition("/")[0]) for corner in corners]
    except ValueError:
        indices = []
    if len(indices) < 3:
        raise _Broken(
            f"has the face {row.strip()[:60]!r}, which is not three or more vertex numbers; "
            "export it again"
        )
    return [index + vertices_so_far if index < 0 else index - 1 for index in indices]


def _triangulate(polygon: list[int], vertices: Array) -> list[list[int]]:
    """Clip ears until the rest is convex, then make a fan, so that no notch is covered."""
    if len(polygon) == 4:
        return _split_quad(polygon, vertices)
    corners: Indices = np.array(polygon)
    points = vertices[corners] - vertices[corners[0]]
    normal = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0)
    axis = int(np.abs(normal).argmax())
    flat = points[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * points[:, (axis + 2) % 3]
    triangles = []
    while len(corners) > 3 and (ear := _ear(flat)) is not None:
        triangles.append(corners.take([ear - 1, ear, ear + 1], mode="wrap").tolist())
        corners, flat = np.delete(corners, ear), np.delete(flat, ear)
    first, *others = corners.tolist()
    return triangles + [[first, *others[at : at + 2]] for at in range(len(others) - 1)]


def _split_quad(quad: list[int], vertices: Array) -> list[list[int]]:
    """Along the diagonal that has the other two corners on opposite sides of it."""
    a, b, c, d = quad
    left, diagonal, right = vertices[quad[1:]] - vertices[a]
    if (left @ diagonal) * (right @ diagonal) >= (left @ right) * (diagonal @ diagonal):
        return [[a, b, c], [a, c, d]]
    return [[b, c, d], [b, d, a]]


def _ear(points: NDArray[np.complex128]) -> int | None:
    """A corner of an anticlockwise polygon that can be cut off; None if the polygon is convex."""
    before, after = np.roll(points, 1), np.roll(points, -1)
    turns = ((points - before).conj() * (after - points)).imag
    reflex = points[turns < 0]
    if len(reflex):
        for corner in np.flatnonzero(turns > 0):
            ear = np.array([before[corner], points[corner], after[corner]])[:, None]
            inside = ((ear[[1, 2, 0]] - ear).conj() * (reflex - ear)).imag >= 0
            if not (inside.all(axis=0) & (reflex != ear).all(axis=0)).any():
                return int(corner)
    return None
