"""Makes one free body of a bare OBJ or STL file.

The body keeps the file's axes and has its centre of mass at the origin. Mass and inertia are those
of the solid that the surface bounds, with any holes capped; where it bounds nothing, of its hull.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from unisim._formats.mesh_assets import set_triangles
from unisim._formats.mesh_files import read_mesh
from unisim._geometry import repair
from unisim._geometry.meshes import Array, Mesh, convex_hull, cross, norm
from unisim.errors import ScaleError, SourceError

MIN_SIZE_M, MAX_SIZE_M = 0.003, 3.0
MAX_HULL_VERTICES = 256
CLEARLY_CONCAVE_FILL = 0.8

_FLAT_RATIO = 1e-4  # of thickness to length
_MIN_FILL = 1e-3  # below this the surface is a loose sheet that bounds nothing
_WIDE_OPEN = 0.05  # of the surface


@dataclass(frozen=True)
class Solid:
    """A closed mesh in metres about its centroid, and the share of its hull that it fills.

    `remarks` is what the user should hear of the file.
    """

    mesh: Mesh
    hull: Mesh
    fill: float
    remarks: tuple[str, ...] = ()

    def mass_properties(self, density: float) -> tuple[float, Array]:
        """The mass, and the inertia in the order of MJCF's `fullinertia`."""
        inertia = self.mesh.inertia()[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        return density * self.mesh.volume(), density * inertia


def mesh_spec(path: Path, scale: float, density: float, notes: list[str]) -> mujoco.MjSpec:
    """A free body "root" with one mesh geom. `scale` gives metres; `density` is in kg/m³."""
    check_positive("density", density)
    solid = read_solid(path, scale)
    spec = mujoco.MjSpec()
    mesh = spec.add_mesh(name="part_0", maxhullvert=MAX_HULL_VERTICES)
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    set_triangles(mesh, solid.mesh)
    body = spec.worldbody.add_body(name="root", explicitinertial=True, ipos=np.zeros(3))
    body.mass, body.fullinertia = solid.mass_properties(density)
    body.add_freejoint(name="root")
    body.add_geom(name="part_0", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="part_0")
    notes += solid.remarks
    if solid.fill < CLEARLY_CONCAVE_FILL and not solid.remarks:
        notes.append(
            "the mesh is concave but collides as its convex hull; `unilab tools import` splits it"
        )
    return spec


def check_positive(key: str, value: float) -> None:
    if not (math.isfinite(value) and value > 0):
        raise SourceError(f"mesh.{key} is {value:g}; set it to a number above zero")


def read_solid(path: Path, scale: float) -> Solid:
    check_positive("scale", scale)
    mesh = read_mesh(path)
    corners = mesh.corners.reshape(-1, 3)
    unused = 1 - len(np.unique(mesh.faces)) / len(mesh.vertices)
    low, high = corners.min(axis=0), corners.max(axis=0)
    _check_size(path, float((high - low).max()), scale)
    mesh = repair.weld(Mesh((mesh.vertices - (low + high) / 2) * scale, mesh.faces))
    _check_not_flat(path, mesh)
    hull = convex_hull(mesh.vertices)
    surface, mesh = _area(mesh), repair.close(mesh)
    missing, remarks = 1 - surface / _area(mesh), list[str]()
    if missing > 1e-9 and (unused > _WIDE_OPEN or missing > _WIDE_OPEN):
        cut = f", and no face uses {unused:.0%} of its vertices" if unused > 0.005 else ""
        remarks.append(
            f"the mesh is open, as in a file that was cut off: {missing:.0%} of its surface is "
            f"missing{cut}. Its holes are capped, so its mass and shape are a guess; export it "
            "again as a closed solid"
        )
    fill = mesh.volume() / hull.volume()
    if fill < _MIN_FILL or not _could_be_inertia(mesh):
        mesh, fill = hull, 1.0
    centre = mesh.centroid()
    mesh, hull = (Mesh(each.vertices - centre, each.faces) for each in (mesh, hull))
    return Solid(mesh, hull, fill, tuple(remarks))


def _area(mesh: Mesh) -> float:
    a, b, c = mesh.corners.transpose(1, 0, 2)
    return float(norm(cross(b - a, c - a)).sum() / 2)


def _could_be_inertia(mesh: Mesh) -> bool:
    """False for a surface so tangled that parts of it count as negative mass."""
    least, middle, most = np.linalg.eigvalsh(
        Mesh(mesh.vertices - mesh.centroid(), mesh.faces).inertia()
    )
    return bool(least + middle > most)


def _check_size(path: Path, length: float, scale: float) -> None:
    if MIN_SIZE_M <= length * scale <= MAX_SIZE_M:
        return
    if length == 0:
        raise SourceError(f"{path} is a single point; export the part again as a solid")
    likely = next((s for s in (1, 0.001) if MIN_SIZE_M <= length * s <= MAX_SIZE_M), None)
    if likely == 1:
        advice = f"It looks drawn in metres: set mesh.scale to 1, which makes it {length:.3g} m"
    elif likely:
        advice = (
            f"It looks drawn in millimetres: set mesh.scale to 0.001, which makes it "
            f"{length / 1000:.3g} m (0.01 for centimetres, 0.0254 for inches)"
        )
    else:
        advice = f"Set mesh.scale to the metres in one of its units; {0.1 / length:.3g} gives 0.1 m"
    error = ScaleError(
        f"{path} is {length * scale:.4g} m long at scale {scale:g}, and a bare mesh must be "
        f"{MIN_SIZE_M:g} to {MAX_SIZE_M:g} m. {advice}"
    )
    error.likely_scale = likely
    raise error


def _check_not_flat(path: Path, mesh: Mesh) -> None:
    centred = mesh.vertices - mesh.vertices.mean(axis=0)
    extents = np.ptp(centred @ np.linalg.eigh(centred.T @ centred).eigenvectors, axis=0)
    if not len(mesh.faces) or extents.min() < _FLAT_RATIO * extents.max():
        raise SourceError(
            f"{path} is flat, so it has no volume or mass; give the part a thickness and "
            "export it again"
        )
