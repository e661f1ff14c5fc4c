"""Opens a model file, however it was saved."""

import codecs
import re
from pathlib import Path
from xml.parsers import expat

import mujoco

from unisim.errors import SourceError, closest

MESH_SUFFIXES = (".obj", ".stl")
MAX_MODEL_BYTES = 64 * 2**20

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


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
        return raw.decode("utf-16" if raw.startswith(_UTF16_MARKS) else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def is_urdf(path: Path) -> bool:
    """Whether a model file is URDF and not MJCF. Its content says so, whatever its suffix."""
    root = re.search(r"<([A-Za-z][\w:.-]*)", without_comments(read_text(path)))
    if root is None or root[1] not in ("mujoco", "robot"):
        found = f"starts with <{root[1]}>" if root else "holds no XML"
        raise SourceError(
            f"{path} {found}; a model must be MJCF (<mujoco>), URDF (<robot>) or an OBJ or STL mesh"
        )
    return root[1] == "robot"


def read_mjcf(path: Path) -> mujoco.MjSpec:
    text = read_text(path)
    # MuJoCo goes by the suffix and reads UTF-8 only, so it gets our text under a name it knows.
    # It matches that name in any folder, so the name must be one that no included file has.
    alias = path.with_name("unisim-main-file.xml")
    try:
        return mujoco.MjSpec.from_file(str(alias), include={alias.name: text.encode()})
    except ValueError as error:
        if "XML parse error" in str(error):
            require_well_formed(path, text)
            _require_sound_includes(path, path.parent, {path})
        raise


def without_comments(text: str) -> str:
    return re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL)


def _require_sound_includes(path: Path, home: Path, seen: set[Path]) -> None:
    """MuJoCo does not say which included file it could not parse."""
    text = without_comments(read_text(path))
    for _, name in re.findall(r"<include\s+file\s*=\s*([\"'])(.*?)\1", text):
        for included in {(folder / name).resolve() for folder in (home, path.parent)} - seen:
            if included.is_file():
                seen.add(included)
                require_well_formed(included, read_text(included))
                if included.read_bytes().startswith(_UTF16_MARKS):
                    raise SourceError(f"{included} is in UTF-16; save an included file as UTF-8")
                _require_sound_includes(included, home, seen)


def require_well_formed(path: Path, text: str) -> None:
    """MuJoCo gives a code number for a slip in the XML itself. Expat gives words and a place."""
    try:
        expat.ParserCreate().Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        line = error.lineno + text[: len(text) - len(text.lstrip())].count("\n")
        problem = expat.ErrorString(error.code)
        if problem == expat.errors.XML_ERROR_NO_ELEMENTS:
            problem = "the file ends before all its tags are closed"
        raise SourceError(f"{path}, line {line}: broken XML: {problem}") from error
