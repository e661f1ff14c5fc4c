"""Parses a URDF, and refuses by name what MuJoCo would misread or refuse without saying where."""

import math
import re
import shlex
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from unisim._scene.sources import read_text, require_well_formed, without_comments
from unisim.errors import SourceError, closest

MAX_LINKS = 1000
MAX_DEPTH = 100

_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical")
_NUMBERS = {  # For each element, its numeric attributes and how many numbers each holds.
    "origin": {"xyz": 3, "rpy": 3},
    "axis": {"xyz": 3},
    "mass": {"value": 1},
    "inertia": dict.fromkeys(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), 1),
    "limit": dict.fromkeys(("lower", "upper", "effort"), 1),
    "dynamics": dict.fromkeys(("damping", "friction"), 1),
    "mimic": dict.fromkeys(("multiplier", "offset"), 1),
    "box": {"size": 3},
    "sphere": {"radius": 1},
    "cylinder": {"radius": 1, "length": 1},
    "capsule": {"radius": 1, "length": 1},
    "mesh": {"scale": 3},
}


def parse_urdf(path: Path) -> Element:
    """The <robot> element, whose links form one tree and whose numbers are all finite."""
    text = read_text(path)
    if re.search(r"<xacro:|\$\{|\$\(arg ", without_comments(text)):
        plain = path.with_name(path.name.removesuffix(".xacro").removesuffix(".urdf") + ".urdf")
        plain = plain.with_stem(f"{plain.stem}_expanded") if plain.exists() else plain
        raise SourceError(
            f"{path} is a xacro template; expand it with `xacro {shlex.quote(str(path))} -o "
            f"{shlex.quote(str(plain))}` (from ROS, or `pip install xacro`), and name that file"
        )
    require_well_formed(path, text)
    # Without namespaces, since Gazebo's and Drake's tags often come with undeclared prefixes.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.Parse(text.lstrip(), True)
    robot = builder.close()
    robot[:] = [part for part in robot if part.tag in ("link", "joint", "material", "mujoco")]
    try:
        _check_size(robot)
        _check_tree(robot)
        for part in (*robot.findall("link"), *robot.findall("joint")):
            _check_numbers(part)
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None
    return robot


def _link_of(joint: Element, role: str) -> str:
    """The name of a joint's "parent" or "child"."""
    return next((end.get("link", "") for end in joint.findall(role)), "")


def _check_size(robot: Element) -> None:
    if not 0 < (count := len(robot.findall("link"))) <= MAX_LINKS:
        raise SourceError(f"it has {count} links; a robot needs from 1 to {MAX_LINKS}")
    if robot.find("/".join("*" * MAX_DEPTH)) is not None:
        raise SourceError(f"its tags are nested over {MAX_DEPTH} deep; check that it is a URDF")


def _check_tree(robot: Element) -> None:
    for tag in ("link", "joint"):
        for name, count in Counter(part.get("name") for part in robot.findall(tag)).items():
            if not name:
                raise SourceError(f"a {tag} has no name; give it one")
            if count > 1:
                raise SourceError(f"{count} {tag}s are called {name!r}; rename all but one")
    links = [link.attrib["name"] for link in robot.findall("link")]
    parents: dict[str, str] = {}
    for joint in robot.findall("joint"):
        name, kind = joint.get("name"), joint.get("type", "")
        if kind not in _JOINT_TYPES:
            raise SourceError(
                f"joint {name!r} has the type {kind!r}; {closest(kind, _JOINT_TYPES)}"
            )
        for role in ("parent", "child"):
            if (link := _link_of(joint, role)) not in links:
                raise SourceError(
                    f"the {role} of joint {name!r} is {link!r}, which is not a link; "
                    + closest(link, links)
                )
        if (child := _link_of(joint, "child")) in parents:
            raise SourceError(
                f"link {child!r} is the child of two joints; URDF cannot close a loop, so remove "
                f"{name!r} or use MJCF"
            )
        parents[child] = _link_of(joint, "parent")
    if len(roots := [link for link in links if link not in parents]) > 1:
        raise SourceError(
            f"the links {', '.join(map(repr, roots))} are not joined; add a joint between them"
        )
    for link in links:
        seen = set()
        while link in parents:
            if link in seen:
                raise SourceError(f"link {link!r} is its own ancestor; remove a joint of the loop")
            seen.add(link)
            link = parents[link]


def _check_numbers(part: Element) -> None:
    for element in part.iter():
        for attribute, count in _NUMBERS.get(element.tag, {}).items():
            if (text := element.get(attribute)) is None:
                continue
            try:
                numbers = [float(word) for word in text.split()]
            except ValueError:
                numbers = []
            if len(numbers) != count or not all(map(math.isfinite, numbers)):
                wanted = "a number" if count == 1 else "three numbers, with spaces between them,"
                raise SourceError(
                    f'{part.tag} {part.get("name")!r} has <{element.tag} {attribute}="{text}">; '
                    f"write {wanted} like -0.5"
                )
            element.set(attribute, " ".join(map(repr, numbers)))
