"""Reads the triangles of a COLLADA file, as ROS packages hold them. It needs an extra."""

import re
from importlib.util import find_spec
from io import BytesIO
from math import inf, nan
from pathlib import Path
from typing import Any

import numpy as np

from unisim._formats.mesh_files import MAX_BYTES, MAX_TRIANGLES
from unisim._geometry.meshes import Mesh
from unisim.errors import SourceError

# Exporters often leave dangling references here, for which pycollada would refuse the shape too.
_LOOKS = re.compile(rb"<(bind_material|library_(?:effects|images|materials))>.*?</\1>", re.DOTALL)


def is_collada(path: Path) -> bool:
    return path.suffix.lower() == ".dae"


def can_read_collada() -> bool:
    return find_spec("collada") is not None


def read_collada(path: Path) -> Mesh:
    """All of its scene, in metres. As in ROS, the file's up axis is not applied."""
    import collada

    if path.stat().st_size > MAX_BYTES:
        raise SourceError(f"{path} is over {MAX_BYTES / 1e6:.0f} MB; export it more coarsely")
    try:
        document = collada.Collada(BytesIO(_LOOKS.sub(b"", path.read_bytes())))
        parts, triangles = [], 0
        for part in (p for each in document.scene.objects("geometry") for p in each.primitives()):
            if len(part) and not hasattr(part, "lines"):
                parts.append(part if hasattr(part, "triangles") else part.triangleset())
                if (triangles := triangles + len(parts[-1])) > MAX_TRIANGLES:
                    raise ValueError(f"it has over {MAX_TRIANGLES:,} triangles")
        corners = np.concatenate([part.vertex[part.vertex_index].reshape(-1, 3) for part in parts])
    except Exception as error:  # pycollada lets through whatever a broken file causes
        raise SourceError(f"{path} holds no readable mesh ({error}); export it again") from error
    vertices, faces = np.unique(corners.astype(np.float64), axis=0, return_inverse=True)
    return Mesh(vertices * _metres(path, document.xmlnode), faces.reshape(-1, 3))


def _metres(path: Path, root: Any) -> float:
    """In one of the file's units. pycollada takes a unit that it cannot parse for none."""
    unit = root.find("{*}asset/{*}unit")
    text = "1" if unit is None else unit.get("meter", "1")
    try:
        metres = float(text)
    except ValueError:
        metres = nan
    if not 0 < metres < inf:
        raise SourceError(
            f'{path} has <unit meter="{text}">, so its size is not known; write the metres in one '
            "unit with a decimal point, such as 0.001"
        )
    return metres
