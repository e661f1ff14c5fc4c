"""Parses a URDF, and refuses by name what MuJoCo would misread or refuse without saying where."""

import math
import shlex
from collections import Counter, defaultdict
from functools import reduce
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from unisim._diagnostics import some
from unisim._formats.sources import read_xml
from unisim._formats.urdf_origins import numbers_in, read_origin, write_origin
from unisim.errors import SourceError, closest

MAX_LINKS = 1000
MAX_DEPTH = 100

LOCKED_PLAY = 1e-6
"""How far to each side a joint may go whose limits are equal."""

_UNLIMITED = 1e9
_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical")
_NUMBERS = {  # For each element, its numeric attributes and how many numbers each holds.
    "origin": {"xyz": 3, "rpy": 3, "quat_xyzw": 4},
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


def parse_urdf(path: Path, notes: list[str]) -> Element:
    """The <robot> element, whose links form one tree and whose numbers are all finite."""
    robot = read_xml(path)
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
            _settle_quaternions(part)
        _note_odd_limits(robot, notes)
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
                many = f"{'three' if count == 3 else 'four'} numbers, with spaces between them,"
                wanted = "a number" if count == 1 else many
                raise SourceError(
                    f'{part.tag} {part.get("name")!r} has <{element.tag} {attribute}="{text}">; '
                    f"write {wanted} like -0.5"
                )
            element.set(attribute, " ".join(map(repr, numbers)))


def _settle_quaternions(part: Element) -> None:
    """MuJoCo reads only rpy."""
    for owner in part.findall(".//origin[@quat_xyzw]/.."):
        origin = owner.findall("origin[@quat_xyzw]")[0].attrib
        if numbers_in(origin.get("rpy", "0")).any() or not numbers_in(origin["quat_xyzw"]).any():
            raise SourceError(
                f"{part.tag} {part.get('name')!r} has an <origin> whose quat_xyzw is zero, or "
                "stands beside an rpy; state its turn in one way"
            )
        write_origin(owner, read_origin(owner))


def _note_odd_limits(robot: Element, notes: list[str]) -> None:
    odd: dict[str, list[str]] = defaultdict(list)
    for joint in robot.findall("joint[limit]"):
        kind, limit = joint.get("type"), joint.findall("limit")[0]
        lower, upper = (float(limit.get(key, 0)) for key in ("lower", "upper"))
        if kind == "planar" and lower < upper:
            remark = "a planar joint's limits are not used; write it as prismatic joints"
        elif kind in ("revolute", "prismatic") and lower == upper == 0:
            remark = 'limits from 0 to 0 are taken as none; give a range, or use type="fixed"'
        elif kind == "revolute" and 20 <= max(abs(lower), abs(upper)) <= 360:
            remark = "the limits look like degrees, and are read as radians; convert them"
        else:
            continue
        odd[remark].append(joint.attrib["name"])
    notes += [f"joint {some(names)}: {remark}" for remark, names in odd.items()]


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
        if 0 < abs(lower) < _UNLIMITED and lower == upper and joint.get("type") != "continuous":
            lower, upper = lower - LOCKED_PLAY, upper + LOCKED_PLAY
        if 0 < upper - lower < 2 * _UNLIMITED:
            limit.attrib |= {"lower": repr(lower), "upper": repr(upper)}


def _settle_floating_root(robot: Element) -> None:
    """Empty links such as `map` and `odom`, from which the whole robot floats, are the world."""
    joints, links = (
        robot.findall("joint"),
        {link.get("name"): link for link in robot.findall("link")},
    )
    (name,) = links.keys() - {_link_of(joint, "child") for joint in joints}
    chain: list[Element] = []
    while not chain or chain[-1].get("type") == "fixed":
        held = [joint for joint in joints if _link_of(joint, "parent") == name]
        if len(links[name]) or len(held) != 1:
            return
        chain, name = chain + held, _link_of(held[0], "child")
    if chain[-1].get("type") != "floating":
        return
    if chain[1:]:
        write_origin(chain[-1], reduce(np.matmul, map(read_origin, chain)))
    for fixed in chain[:-1]:
        robot.remove(fixed)
        robot.remove(links[_link_of(fixed, "parent")])
    links[_link_of(chain[-1], "parent")].set("name", "world")
    chain[-1].findall("parent")[0].set("link", "world")
