"""Reads a URDF as vendors ship it. MuJoCo parses it, after what it would trip over is put right.

Every link becomes a body of its name, also behind a fixed joint. A link weighs what the file says,
and nothing if it says nothing. The root floats unless it is the link `world`. A joint's effort caps
its actuators, which come from the plan, and a mimic joint follows by an equality constraint.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._diagnostics import some
from unisim._formats.collada import can_read_collada, is_collada, read_collada
from unisim._formats.mesh_assets import check_mesh_assets, has_several_objects, set_triangles
from unisim._formats.mesh_files import read_bytes, read_mesh
from unisim._formats.sources import is_mesh, read_xml
from unisim._formats.urdf_meshes import MeshFinder
from unisim._formats.urdf_tree import LOCKED_PLAY, parse_urdf
from unisim._geometry.repair import weld
from unisim.errors import SourceError, closest

_LEAST_MASS, _LEAST_INERTIA = 1e-3, 1e-9
_INERTIA_KEYS = [f"i{min(row, column)}{max(row, column)}" for row in "xyz" for column in "xyz"]
_BARELY = 1e-14
_HIDDEN_GROUP = 3
_MUJOCO_READS = {"<compiler>", "<option>", "<size>"}
_GEARED_IMPEDANCE = 0.999  # With MuJoCo's default, a light finger gives way by centimetres.
_CONVERT = (
    "put an OBJ or STL file of the same name beside each, or for COLLADA "
    'run `pip install ".[collada]"` in the checkout'
)


def read_urdf(path: Path, visuals: bool, notes: list[str]) -> mujoco.MjSpec:
    robot = parse_urdf(path, notes)
    aliases, undrawn = _resolve_meshes(robot, path, visuals, notes)
    _mend_inertias(robot, notes)
    mimics = _take_mimics(robot, path)
    _set_compiler(robot)
    if unread := sorted({f"<{tag.tag}>" for tag in robot.findall("mujoco/*")} - _MUJOCO_READS):
        notes.append(
            f"{some(unread)} in the <mujoco> tag of {path.name} is not read; state actuators and "
            "armature in the task, or use an MJCF file"
        )
    try:
        spec = mujoco.MjSpec.from_string(tostring(robot, "unicode"))
    except ValueError as error:  # whose line is not the file's
        raise ValueError(re.sub(r",? line \d+", "", str(error))) from error
    for mesh in spec.meshes:
        _load(mesh, aliases[mesh.file])
    _weigh(spec, notes)
    for group in _rigid_groups(spec):
        geoms = [geom for body in group for geom in body.geoms]
        if not all(geom.contype for geom in geoms) and not undrawn & {b.name for b in group}:
            for geom in geoms:
                geom.group = _HIDDEN_GROUP if geom.contype else geom.group
    for joint, (leader, offset, multiplier) in mimics.items():
        equality = spec.add_equality(name=joint, name1=joint, name2=leader)
        equality.type, equality.objtype = mujoco.mjtEq.mjEQ_JOINT, mujoco.mjtObj.mjOBJ_JOINT
        equality.data[:5] = offset, multiplier, 0, 0, 0
        equality.solimp[:2] = _GEARED_IMPEDANCE
    for each in spec.joints:
        if 0 < np.ptp(each.range) < 3 * LOCKED_PLAY:
            _start_at(each, float(each.range.mean()))
    if robot.find("link[@name='world']") is None:
        spec.worldbody.bodies[0].add_freejoint()
    return spec


def read_plain_urdf(path: Path) -> mujoco.MjSpec:
    """With nothing put right but the paths of meshes, and inertias that MuJoCo would refuse."""
    robot = read_xml(path)
    robot[:] = [part for part in robot if part.tag in ("link", "joint", "material", "mujoco")]
    aliases, _ = _resolve_meshes(robot, path, False, [])
    _set_compiler(robot)
    spec = mujoco.MjSpec.from_string(tostring(robot, "unicode"))
    for mesh in spec.meshes:
        _load(mesh, aliases[mesh.file])
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # which a flat one has too
    compiler = spec.compiler
    compiler.balanceinertia = True
    compiler.boundmass = compiler.boundmass or _BARELY
    compiler.boundinertia = compiler.boundinertia or _BARELY
    return spec


def _start_at(joint: mujoco.MjsJoint, value: float) -> None:
    """Make `value` the joint's default, with every value meaning the pose that it did."""
    body, axis = joint.parent, joint.axis / np.linalg.norm(joint.axis)
    if joint.type == mujoco.mjtJoint.mjJNT_SLIDE:
        mujoco.mju_rotVecQuat(axis, axis.copy(), body.quat)
        body.pos += value * axis
    else:
        mujoco.mju_quatIntegrate(body.quat, axis, value)
    joint.ref = value


def _resolve_meshes(
    robot: Element, path: Path, visuals: bool, notes: list[str]
) -> tuple[dict[str, Path], set[str]]:
    """The file behind each mesh's new name, and the links that lost a visual mesh.

    MuJoCo would take visual/arm.stl and collision/arm.stl for one mesh, so each gets an alias.
    """
    finder, aliases, undrawn = MeshFinder(path, robot), dict[Path, str](), set[str]()
    faults: dict[str, dict[str, None]] = defaultdict(dict)
    for link in robot.findall("link"):
        for shape in (*link.findall("collision"), *link.findall("visual")):
            usable = visuals or shape.tag == "collision"
            if (mesh := shape.find("geometry/mesh")) is not None:
                name = mesh.get("filename", "")
                found = finder.find(name)
                if found is None or not _is_known_format(found):
                    fault = "missing" if found is None else "foreign"
                elif usable and shape.tag == "visual" and found not in aliases:
                    fault = "" if _is_drawable(found) else "broken"
                else:
                    fault = ""
                if fault:
                    faults[f"{fault} {shape.tag}"][name], usable = None, False
                    undrawn.add(link.attrib["name"])
                elif usable and found is not None:
                    alias = f"{len(aliases)}-{re.sub(r'[^A-Za-z0-9.]', '_', found.name)}"
                    mesh.set("filename", aliases.setdefault(found, alias))
            if not usable:
                link.remove(shape)
    if finder.borrowed:
        notes.append(
            f"{path.name} names several packages, and {some(list(finder.borrowed))} was not "
            "found, so meshes of the same names near the file are used; add its parent to "
            "ROS_PACKAGE_PATH"
        )
    _report(path, finder, {fault: list(names) for fault, names in faults.items()}, notes)
    return {alias: file for file, alias in aliases.items()}, undrawn


def _report(path: Path, finder: MeshFinder, faults: dict[str, list[str]], notes: list[str]) -> None:
    if missing := faults.get("missing collision"):
        by_folders = defaultdict(list)
        for name in missing:
            by_folders[tuple(dict.fromkeys(p.parent for p in finder.places(name)))].append(name)
        lines = [f"{path} names collision meshes that are missing:"]
        for folders, names in by_folders.items():
            lines += [*(f"  {n}" for n in names), "  sought in:", *(f"    {f}" for f in folders)]
        fix = "Put them in one of those folders, or add their package's parent to ROS_PACKAGE_PATH."
        raise SourceError("\n".join([*lines, fix]))
    if foreign := faults.get("foreign collision"):
        raise SourceError(
            f"{path} collides by meshes that are not OBJ or STL ({some(foreign)}); {_CONVERT}"
        )
    for fault, what, fix in (
        ("missing", "are missing", "put them where it says, or set ROS_PACKAGE_PATH"),
        ("foreign", "are not OBJ or STL", _CONVERT),
        ("broken", "cannot be read", "export them again"),
    ):
        if lost := faults.get(f"{fault} visual"):
            notes.append(
                f"visual meshes of {path.name} {what} ({some(lost)}), so collision shapes are "
                f"drawn in their place; training does not need them, but to see them, {fix}"
            )


def _is_known_format(file: Path) -> bool:
    return is_mesh(file) or (is_collada(file) and can_read_collada())


def _load(mesh: mujoco.MjsMesh, file: Path) -> None:
    """As in ROS, all the objects of a file count."""
    mesh.file = str(file)
    if is_collada(file):
        set_triangles(mesh, read_collada(file))
    elif file.suffix.lower() == ".obj" and has_several_objects(read_bytes(file)):
        set_triangles(mesh, weld(read_mesh(file)))


def _is_drawable(file: Path) -> bool:
    spec = mujoco.MjSpec()
    mesh = spec.add_mesh(name="mesh", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    try:
        _load(mesh, file)
        check_mesh_assets(spec, file, [])
        spec.compile()
    except ValueError:
        return False
    return True


def _mend_inertias(robot: Element, notes: list[str]) -> None:
    mended = []
    for link in robot.findall("link"):
        if (inertial := link.find("inertial")) is None:
            continue
        mass = sum(float(tag.get("value", 0)) for tag in inertial.findall("mass"))
        if mass < 0:
            raise ValueError(f"link {link.get('name')!r} has a mass of {mass}; make it positive")
        if mass == 0:
            link.remove(inertial)
            continue
        if (tag := inertial.find("inertia")) is None:
            tag = SubElement(inertial, "inertia")
        if not is_possible(matrix := read_inertia(link)):
            mended.append(link.attrib["name"])
            moments, axes = np.linalg.eigh(matrix)
            matrix = axes * _nearest_moments(moments) @ axes.T
        tag.attrib = dict(zip(_INERTIA_KEYS, map(repr, matrix.ravel().tolist()), strict=True))
    if mended:
        notes.append(
            f"no real body has the inertia of {some(mended)}, so the nearest that one can have is "
            "used; correct <inertia> in the file"
        )


def read_inertia(link: Element) -> NDArray[np.float64]:
    stated = next((tag.attrib for tag in link.findall("inertial/inertia")), {})
    return np.reshape([float(stated.get(key, 0)) for key in _INERTIA_KEYS], (3, 3))


def is_possible(inertia: NDArray[np.float64]) -> bool:
    """No body can have one principal moment above the sum of the others, and MuJoCo checks."""
    least, middle, most = np.linalg.eigvalsh(inertia)
    return bool(least >= 1e-13 and least + middle >= most)


def _nearest_moments(moments: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of rising moments. They keep a little way inside the bounds, for MuJoCo's rounding."""
    moments = moments.clip(min=max(1e-4 * moments[2], _LEAST_INERTIA))
    excess = max(0.0, 1.0001 * moments[2] - moments[0] - moments[1])
    return np.asarray(moments + np.array([1, 1, -1]) * excess / 3)


def _take_mimics(robot: Element, path: Path) -> dict[str, tuple[str, float, float]]:
    """For each mimic joint, the joint that it follows, the offset and the multiplier."""
    scalar = {
        joint.attrib["name"]: joint
        for joint in robot.findall("joint")
        if joint.get("type") in ("revolute", "continuous", "prismatic")
    }
    mimics = {}
    for name, joint in scalar.items():
        if (mimic := joint.find("mimic")) is not None:
            if (leader := mimic.get("joint", "")) not in (others := scalar.keys() - {name}):
                raise SourceError(
                    f"{path}: joint {name!r} mimics {leader!r}, which is no other moving joint; "
                    + closest(leader, sorted(others))
                )
            mimics[name] = leader, float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1))
            joint.remove(mimic)
    return mimics


def _set_compiler(robot: Element) -> None:
    """The file's own <mujoco> settings hold, but for those that lose names, shapes or paths."""
    extension = robot.find("mujoco")
    extension = SubElement(robot, "mujoco") if extension is None else extension
    compiler = extension.find("compiler")
    compiler = SubElement(extension, "compiler") if compiler is None else compiler
    compiler.attrib |= dict.fromkeys(("fusestatic", "discardvisual", "strippath"), "false")
    for folder in ("meshdir", "assetdir"):
        compiler.attrib.pop(folder, None)


def _weigh(spec: mujoco.MjSpec, notes: list[str]) -> None:
    """MuJoCo would fill every link without <inertial> with water. Only what moves needs mass."""
    guessed = []
    for group in _rigid_groups(spec):
        geoms = [geom for body in group for geom in body.geoms]
        moves = group[0].joints or group[0].parent.name == "world"
        lacks_mass = moves and not any(body.explicitinertial for body in group)
        for geom in geoms:
            geom.density = geom.density if lacks_mass and geom.contype else 0
        if lacks_mass:
            guessed.append(group[0].name)
            if not any(geom.contype for geom in geoms):
                body = group[0]
                body.mass, body.inertia, body.ipos = _LEAST_MASS, [1e-6] * 3, [0, 0, 0]
                body.explicitinertial = True
    for mesh in spec.meshes:  # a flat or open mesh has no volume, and needs none unless it weighs
        if not any(geom.density and geom.meshname == mesh.name for geom in spec.geoms):
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    if guessed:
        notes.append(
            f"the file gives no mass for {some(guessed)}, so each weighs as much as its collision "
            "shapes full of water, or else 1 g; add <inertial> to the file"
        )


def _rigid_groups(spec: mujoco.MjSpec) -> Iterator[list[mujoco.MjsBody]]:
    """The bodies that move as one, each group's topmost first."""
    tops = list(spec.worldbody.bodies)
    for top in tops:
        group = [top]
        for body in group:
            for child in body.bodies:
                (tops if child.joints else group).append(child)
        yield group
