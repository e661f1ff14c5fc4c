"""Opens a model file, however it was saved."""

import codecs
import re
from pathlib import Path

import mujoco

from unisim.errors import SourceError, closest

MESH_SUFFIXES = (".obj", ".stl")
MAX_MODEL_BYTES = 64 * 2**20


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in MESH_SUFFIXES


def require_file(path: Path) -> None:
    if path.is_dir():
        raise SourceError(f"{path} is a folder; name the model file inside it")
    if not path.is_file():
        beside = [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = closest(path.name, beside) if beside else f"check the folder {path.parent}"
        raise SourceError(f"the model file {path} does not exist; {hint}")


def read_text(path: Path) -> str:
    """An XML file's text, from UTF-8 or UTF-16 with or without a mark, or else Windows-1252."""
    if (size := path.stat().st_size) > MAX_MODEL_BYTES:
        raise SourceError(
            f"{path} has {size >> 20} MB, over the limit of {MAX_MODEL_BYTES >> 20} MB for a model "
            "file; keep meshes in files of their own"
        )
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    try:
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def read_mjcf(path: Path) -> mujoco.MjSpec:
    text = read_text(path)
    root = re.search(r"<([A-Za-z][\w:.-]*)", re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL))
    if root is None or root[1] != "mujoco":
        found = f"starts with <{root[1]}>" if root else "holds no XML"
        raise SourceError(f"{path} {found}; a model must be MJCF (<mujoco>), or an OBJ or STL mesh")
    # MuJoCo goes by the suffix and reads UTF-8 only, so it gets our text under a name it knows.
    alias = path.with_suffix(".xml")
    return mujoco.MjSpec.from_file(str(alias), include={alias.name: text.encode()})
