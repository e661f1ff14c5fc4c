"""Opens a model file, however it was saved."""

import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from unisim.errors import SourceError, closest
from unisim.text import decode_text

MESH_SUFFIXES = (".obj", ".stl")
MAX_MODEL_BYTES = 64 * 2**20
MAX_ELEMENTS = 50_000

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_COMMENT_OR_TAG = re.compile(
    rf"""{_COMMENT.pattern}|<(/?\w++)(?:"[^"]*+"|'[^']*+'|[^<>"']++)*+>""", re.DOTALL
)
_PATH_ATTRIBUTE = re.compile(
    r"\b(file\w*|meshdir|texturedir|assetdir)\s*=\s*([\"'])(.*?)\2", re.DOTALL
)


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in MESH_SUFFIXES


def require_file(path: Path) -> None:
    if re.search("[\ud800-\udfff]", str(path)):
        raise SourceError(f"the path {str(path)!r} is not UTF-8, which MuJoCo needs; rename it")
    if path.is_dir():
        raise SourceError(f"{path} is a folder; name the model file inside it")
    if not path.is_file():
        beside = [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = closest(path.name, beside) if beside else f"check the folder {path.parent}"
        raise SourceError(f"the model file {path} does not exist; {hint}")


def read_text(path: Path) -> str:
    if (size := path.stat().st_size) > MAX_MODEL_BYTES:
        raise SourceError(
            f"{path} has {size >> 20} MB, over the limit of {MAX_MODEL_BYTES >> 20} MB for a model "
            "file; keep meshes in files of their own"
        )
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    return decode_text(raw)


def is_urdf(path: Path) -> bool:
    """Whether a model file is URDF and not MJCF. Its content says so, whatever its suffix."""
    root = re.search(r"<([A-Za-z][\w:.-]*)", without_comments(read_text(path)))
    if root is None or root[1] not in ("mujoco", "robot"):
        found = f"starts with <{root[1]}>" if root else "holds no XML"
        raise SourceError(
            f"{path} {found}; a model must be MJCF (<mujoco>), URDF (<robot>) or an OBJ or STL mesh"
        )
    return root[1] == "robot"


def without_comments(text: str) -> str:
    """With its lines where they were. ROS and MuJoCo allow comments that XML does not."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def tags(text: str) -> Iterator[re.Match[str]]:
    """Each tag outside comments. Its group 1 is the name, which has a slash if the tag closes."""
    return (found for found in _COMMENT_OR_TAG.finditer(text) if found[1])


def references(tag: re.Match[str]) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """(attribute, path, where the path stands in the text) for each path in a tag."""
    for found in _PATH_ATTRIBUTE.finditer(tag.string, *tag.span()):
        yield found[1], html.unescape(found[3]).replace("\\", "/"), found.span(3)


def in_any_case(path: Path) -> Path | None:
    """Names from Windows often differ in letter case, and those from macOS in their accents."""
    try:
        if path.exists():
            return path
        folder = in_any_case(path.parent)
        alike = [p for p in folder.iterdir() if _folded(p) == _folded(path)] if folder else []
    except (OSError, ValueError):
        return None
    return min(alike, key=lambda other: (other.name != path.name, other), default=None)


def require_same_case(missing: Path, source: Path) -> None:
    if not missing.exists() and (found := in_any_case(missing)):
        raise SourceError(
            f"{source} names {missing}, but the file is {found}; rename it, as letter case and "
            "the form of accents matter on this system"
        )


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", path.name).casefold()


def read_xml(path: Path) -> Element:
    """MuJoCo gives a code number for a slip in the XML itself. Expat gives words and a place."""
    # Without namespaces, since Gazebo's and Drake's tags often come with undeclared prefixes.
    text, parser, builder = without_comments(read_text(path)), expat.ParserCreate(), TreeBuilder()
    parser.EndElementHandler, elements = builder.end, count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        require_few_elements(path, next(elements))
        builder.start(tag, attributes)

    parser.StartElementHandler = start
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        line = error.lineno + text[: len(text) - len(text.lstrip())].count("\n")
        problem = expat.ErrorString(error.code)
        if problem == expat.errors.XML_ERROR_NO_ELEMENTS:
            problem = "the file ends before all its tags are closed"
        raise SourceError(f"{path}, line {line}: broken XML: {problem}") from error
    return builder.close()


def require_few_elements(path: Path, elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise SourceError(
            f"{path} has over {MAX_ELEMENTS:,} elements, with all that it includes or repeats; "
            "name a file with one robot or object in it"
        )
