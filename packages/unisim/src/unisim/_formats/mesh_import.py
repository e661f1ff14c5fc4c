"""Imports bare meshes as MJCF files whose convex parts collide as the concave shape would.

Each source becomes one self-contained file, written atomically, with the mass and inertia of the
source's own solid. The same source and settings give the same file. Only a file that an import
wrote, and that nobody has edited since, is ever replaced.
"""

import hashlib
import io
import logging
import os
import unicodedata
import uuid
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from unisim._formats.bare_mesh import MAX_HULL_VERTICES, Solid, check_positive, read_solid
from unisim._geometry.meshes import Array, Mesh, convex_hull, tight_axes
from unisim.errors import SourceError
from unisim.plan import MeshOptions
from unisim.reports import ImportedMesh

CONVEX_FILL = 0.97  # a mesh that fills this much of its hull is left whole
MAX_PART_VERTICES = 64

_CACHE_VERSION, _SEED = 1, 0
_SEARCH = {"mcts_nodes": 10, "mcts_iterations": 40, "mcts_max_depth": 2, "resolution": 1000}


def import_meshes(
    sources: Sequence[Path],
    out: Path,
    cache: Path,
    mesh: MeshOptions,
    threshold: float,
    on_imported: Callable[[ImportedMesh], None] | None,
) -> list[ImportedMesh]:
    check_positive("density", mesh.density)
    if not 0.01 <= threshold <= 1:
        raise SourceError(f"the concavity threshold is {threshold:g}; set it between 0.01 and 1")
    imported = []
    for source, target in zip(sources, _targets(sources, out), strict=True):
        solid = read_solid(source, mesh.scale)
        for remark in solid.remarks:
            logging.getLogger("unisim").warning(f"{source}: {remark}")
        if solid.fill >= CONVEX_FILL:
            parts, cached = [convex_hull(solid.hull.vertices, MAX_HULL_VERTICES).vertices], False
        else:
            parts, cached = _cached_parts(source, solid.mesh, cache, threshold)
        _write_atomically(target, _signed(_mjcf(source.stem, solid, parts, mesh.density)))
        mass = mesh.density * solid.mesh.volume()
        imported.append(
            ImportedMesh(source.stem, target, len(parts), mass, _size(solid.hull), cached)
        )
        if on_imported is not None:
            on_imported(imported[-1])
    return imported


def _targets(sources: Sequence[Path], out: Path) -> list[Path]:
    """The files to write, checked before any slow work. Some file systems ignore case."""
    seen: dict[str, Path] = {}
    for source in sources:
        name = unicodedata.normalize("NFC", source.stem).casefold()
        if name in seen:
            raise SourceError(
                f"{seen[name]} and {source} would both be named {source.stem!r}; rename one"
            )
        seen[name] = source
    targets = [out / f"{source.stem}.xml" for source in sources]
    for target in targets:
        if os.path.lexists(target) and not _is_unedited_import(target):
            raise SourceError(
                f"{target} exists and is not an unedited import, so it is kept; "
                "move it away or choose another output folder"
            )
    return targets


def _signed(model: bytes) -> bytes:
    digest = hashlib.sha256(model).hexdigest()[:16]
    return f"<!-- Imported mesh, checksum {digest} -->\n".encode() + model


def _is_unedited_import(path: Path) -> bool:
    try:
        content = path.read_bytes().replace(b"\r\n", b"\n")
    except OSError:
        return False
    return content == _signed(content.partition(b"\n")[2])


def _write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror}; choose another folder") from None


def _cached_parts(
    source: Path, mesh: Mesh, cache: Path, threshold: float
) -> tuple[list[Array], bool]:
    """The corners of each convex part, and whether the cache had them."""
    settings = (_CACHE_VERSION, _SEARCH, MAX_PART_VERTICES, float(threshold), _SEED)
    key = hashlib.sha256(repr(settings).encode() + mesh.vertices.tobytes() + mesh.faces.tobytes())
    entry = cache / f"{key.hexdigest()}.npz"
    try:
        with entry.open("rb") as file, np.load(file) as stored:
            return [stored[name] for name in stored.files], True
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        pass  # missing or damaged, and made again either way
    parts = _decompose(source, mesh, threshold)
    archive = io.BytesIO()
    np.savez(archive, *parts)
    _write_atomically(entry, archive.getvalue())
    return parts, False


def _decompose(source: Path, mesh: Mesh, threshold: float) -> list[Array]:
    try:
        import coacd
    except ImportError:
        raise SourceError(
            f"{source} is concave, and splitting it into convex parts needs CoACD; "
            'in the checkout, run: pip install ".[decompose]"'
        ) from None
    coacd.set_log_level("off")
    pieces = coacd.run_coacd(
        coacd.Mesh(mesh.vertices, mesh.faces), threshold=threshold, seed=_SEED, **_SEARCH
    )
    # MuJoCo refuses the slivers that a cut can leave.
    least = 1e-5 * mesh.volume()
    parts = [
        convex_hull(vertices, MAX_PART_VERTICES).vertices
        for vertices, faces in pieces
        if abs(Mesh(vertices, faces).volume()) > least
    ]
    if not parts:
        raise SourceError(f"CoACD found no solid part in {source}; export it again as a solid")
    return sorted(parts, key=lambda part: part.mean(axis=0).round(6).tolist())


def _size(hull: Mesh) -> tuple[float, float, float]:
    axes = tight_axes(hull, np.eye(3)[None])
    length, width, height = np.ptp(hull.vertices @ axes.T, axis=0).tolist()
    return length, width, height


def _mjcf(name: str, solid: Solid, parts: list[Array], density: float) -> bytes:
    model = ElementTree.Element("mujoco", model="".join(filter(str.isprintable, name)))
    assets = ElementTree.SubElement(model, "asset")
    body = ElementTree.SubElement(ElementTree.SubElement(model, "worldbody"), "body", name="root")
    ElementTree.SubElement(body, "freejoint", name="root")
    mass, inertia = solid.mass_properties(density)
    ElementTree.SubElement(
        body, "inertial", pos="0 0 0", mass=f"{mass:.9g}", fullinertia=_numbers(inertia)
    )
    for index, part in enumerate(parts):
        mesh = f"part_{index}"
        ElementTree.SubElement(assets, "mesh", name=mesh, vertex=_numbers(part))
        ElementTree.SubElement(body, "geom", name=mesh, type="mesh", mesh=mesh)
    ElementTree.indent(model)
    return ElementTree.tostring(model, encoding="unicode").encode() + b"\n"


def _numbers(values: Array) -> str:
    return " ".join(f"{value:.9g}" for value in values.ravel().tolist())
