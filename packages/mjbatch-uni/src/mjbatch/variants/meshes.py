"""Identifies meshes by content, and carries them from a variant's spec into a pool's.

Two meshes are one if they compile to the same vertices, faces and hull, whatever their names and
sources. A carried mesh is compiled from its source again, so it comes out the same bit for bit.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

_SETTINGS = ("content_type", "inertia", "smoothnormal", "maxhullvert")
_ARRAYS = {
    "refpos": np.float64,
    "refquat": np.float64,
    "uservert": np.float32,
    "userface": np.int32,
}


@dataclass(frozen=True)
class MeshSource:
    """What it takes to compile a mesh again, without the spec that it came from."""

    attributes: dict[str, Any]
    file: str
    content: bytes | None
    """The file's bytes, if it lies in `MjSpec.assets` and not on disk."""

    def add_to(self, spec: mujoco.MjSpec, name: str) -> None:
        file = self.file
        if self.content is not None:
            file = Path(name).name + Path(file).suffix
            spec.assets[file] = self.content
        spec.add_mesh(name=name, file=file, **self.attributes)


def mesh_digest(model: mujoco.MjModel, mesh: int) -> str:
    vert, face, graph = (
        int(adr[mesh]) for adr in (model.mesh_vertadr, model.mesh_faceadr, model.mesh_graphadr)
    )
    digest = hashlib.blake2b(digest_size=16)
    digest.update(model.mesh_vert[vert : vert + model.mesh_vertnum[mesh]])
    digest.update(model.mesh_face[face : face + model.mesh_facenum[mesh]])
    if graph >= 0:
        num_verts, num_faces = model.mesh_graph[graph : graph + 2]
        digest.update(model.mesh_graph[graph : graph + 2 + 3 * num_verts + 6 * num_faces])
    return digest.hexdigest()


def mesh_source(spec: mujoco.MjSpec, model: mujoco.MjModel, index: int) -> MeshSource | None:
    """The source of mesh `index` of `spec`'s model, or None if only `spec` can compile it."""
    mesh = spec.mesh(model.mesh(index).name)
    if mesh is None or mesh.plugin.active or model.mesh_octadr[index] >= 0:
        return None
    attributes = {name: getattr(mesh, name) for name in _SETTINGS}
    for name, dtype in _ARRAYS.items():
        if len(values := getattr(mesh, name)):
            attributes[name] = np.fromiter(values, dtype, len(values))
    attributes["scale"] = model.mesh_scale[index].copy()  # A frame may have resized it.
    attributes["needhull"] = bool(model.mesh_graphadr[index] >= 0)
    if not mesh.file:
        return MeshSource(attributes, "", None)
    relative = Path(mesh.compiler.meshdir, Path(mesh.file).name if spec.strippath else mesh.file)
    for key in (relative.as_posix(), mesh.file, relative.name):
        if key in spec.assets:
            return MeshSource(attributes, mesh.file, spec.assets[key])
    # A mesh that came by attachment is found from its own spec's folder, which the model records.
    start = model.mesh_pathadr[index]
    recorded = os.fsdecode(model.paths[start : model.paths.index(0, start)])
    for path in (Path(spec.modelfiledir, mesh.compiler.meshdir, recorded), Path(recorded)):
        if path.is_file():
            return MeshSource(attributes, str(path.absolute()), None)
    return None
