"""Parses a URDF, and refuses by name what MuJoCo would misread or refuse without saying where."""

import math
import shlex
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element

from unisim._scene.sources import parse_xml, read_text
from unisim.errors import SourceError, closest

MAX_LINKS = 1000
MAX_DEPTH = 100

_UNLIMITED = 1e9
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
    robot = parse_xml(path, read_text(path))
    is_template = any(element.tag.startswith("xacro:") for element in robot.iter())
    robot[:] = [part for part in robot if part.tag in ("link", "joint", "material", "mujoco")]
    values = (value for element in robot.iter() for value in element.attrib.values())
    if is_template or any("${" in value or "$(arg " in value for value in values):
        plain = path.with_name(path.name.removesuffix(".xacro").removesuffix(".urdf") + ".urdf")
        plain = plain.with_stem(f"{plain.stem}_expanded") if plain.exists() else plain
        raise SourceError(
            f"{path} is a xacro template; expand it with `xacro {shlex.quote(str(path))} -o "
            f"{shlex.quote(str(plain))}` (from ROS, or `pip install xacro`), and name that file"
        )
    try:
        _check_size(robot)
        _check_tree(robot)
        for part in (*robot.findall("link"), *robot.findall("joint")):
            _check_numbers(part)
        for joint in robot.findall("joint"):
            _settle_limit(joint)
        _settle_floating_root(robot)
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
        if (child := _link_of(joint, "child")) == "world":
            raise SourceError(f"the link 'world' must be the root, but joint {name!r} moves it")
        if child in parents:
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
            if element.tag == "limit":  # where "inf" is how some files say that there is none
                numbers = [min(max(number, -_UNLIMITED), _UNLIMITED) for number in numbers]
            if len(numbers) != count or not all(map(math.isfinite, numbers)):
                wanted = "a number" if count == 1 else "three numbers, with spaces between them,"
                raise SourceError(
                    f'{part.tag} {part.get("name")!r} has <{element.tag} {attribute}="{text}">; '
                    f"write {wanted} like -0.5"
                )
            element.set(attribute, " ".join(map(repr, numbers)))


def _settle_limit(joint: Element) -> None:
    """MuJoCo would drop a range that lacks an end, which in URDF is 0, or that is reversed."""
    for limit in joint.findall("limit"):
        lower, upper, effort = (float(limit.get(key, 0)) for key in ("lower", "upper", "effort"))
        if lower > upper and joint.get("type") in ("revolute", "prismatic"):
            raise SourceError(
                f"joint {joint.get('name')!r} has a lower limit of {lower:g}, above its upper "
                f"limit of {upper:g}; swap them"
            )
        # CAD exporters write 0 for "not filled in".
        limit.attrib = {"effort": repr(effort)} if 0 < effort < _UNLIMITED else {}
        if 0 < upper - lower < 2 * _UNLIMITED:
            limit.attrib |= {"lower": repr(lower), "upper": repr(upper)}


def _settle_floating_root(robot: Element) -> None:
    """An empty root such as `odom`, from which the whole robot floats, stands for the world."""
    joints = robot.findall("joint")
    children = {_link_of(joint, "child") for joint in joints}
    (root,) = (link for link in robot.findall("link") if link.get("name") not in children)
    held = [joint for joint in joints if _link_of(joint, "parent") == root.get("name")]
    if not len(root) and [joint.get("type") for joint in held] == ["floating"]:
        root.set("name", "world")
        held[0].findall("parent")[0].set("link", "world")
