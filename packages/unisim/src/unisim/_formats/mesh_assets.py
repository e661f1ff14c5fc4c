"""Looks at the mesh files of an MJCF model, for what MuJoCo would refuse or silently misread.

A file that MuJoCo reads stays MuJoCo's to read, so that the model is the one that its author saw.
"""

import codecs
import re
from pathlib import Path

import mujoco

from unisim._formats.mesh_files import is_binary_stl, read_bytes, read_mesh
from unisim._formats.sources import is_mesh, require_same_case
from unisim._geometry.meshes import Mesh
from unisim._geometry.repair import weld

_MAX_STL_BYTES = 84 + 50 * 200_000  # MuJoCo's limit of faces
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DECIMAL_COMMA = re.compile(rb"\nv[ \t][^\n#,]*+,")  # MuJoCo would take 1,5 for 1
_FACE = re.compile(rb"\nf[ \t]")
_NEXT_OBJECT = re.compile(rb"\n[og][ \t]")


def check_mesh_assets(spec: mujoco.MjSpec, source: Path, notes: list[str]) -> None:
    for mesh in spec.meshes:
        path = source.parent / mesh.compiler.meshdir / mesh.file.replace("\\", "/")
        if not is_mesh(path):
            continue
        if not path.is_file():  # MuJoCo has more places to look, and says so if it finds none
            require_same_case(path, source)
            continue
        content = read_bytes(path)
        if path.suffix.lower() == ".stl":
            is_readable = is_binary_stl(content) and len(content) <= _MAX_STL_BYTES
        else:
            is_readable = not content.startswith(_MARKS) and not _DECIMAL_COMMA.search(content)
            if is_readable and has_several_objects(content):
                notes.append(
                    f"MuJoCo reads only the first object or group in {path.name}; export it as "
                    "one, or give each a file and a geom of its own"
                )
        if not is_readable:
            mesh.name = mesh.name or path.stem
            set_triangles(mesh, weld(read_mesh(path)))


def set_triangles(mesh: mujoco.MjsMesh, read: Mesh) -> None:
    mesh.file, mesh.content_type = "", ""
    mesh.uservert, mesh.userface = read.vertices.ravel().tolist(), read.faces.ravel().tolist()


def has_several_objects(obj: bytes) -> bool:
    face = _FACE.search(obj)
    start = face and _NEXT_OBJECT.search(obj, face.end())
    return bool(start and _FACE.search(obj, start.end()))
