"""Takes floors and scenery out of a file, and hands on to the ground what its floors touched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np

from unisim._diagnostics import some
from unisim._geometry.collisions import PAIR_SETTINGS
from unisim.plan import GROUND

_MOST_TILT = np.cos(np.pi / 4)  # A steeper plane is a wall.


@dataclass
class FloorContacts:
    """What an entity's floors touched: by their contact bits, and in pairs, by its geom's name."""

    contype: int = 0
    conaffinity: int = 0
    pairs: dict[str, dict[str, Any]] = field(default_factory=dict)


def find_floors(spec: mujoco.MjSpec) -> list[mujoco.MjsGeom]:
    planes = (geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
    return [plane for plane in planes if not plane.parent.mocap and _up(spec, plane) > _MOST_TILT]


def drop_floors(spec: mujoco.MjSpec, contacts: FloorContacts) -> str:
    """Returns what a user should hear of it, as the end of a sentence."""
    floors, said = find_floors(spec), ""
    names = {floor.name for floor in floors}
    for pair in spec.pairs:
        if (geoms := {pair.geomname1, pair.geomname2}) & names:
            values = {key: np.array(getattr(pair, key)).tolist() for key in PAIR_SETTINGS}
            contacts.pairs |= dict.fromkeys(geoms - names, values)
    for floor in floors:
        contacts.contype |= floor.contype
        contacts.conaffinity |= floor.conaffinity
    lost = _delete(spec, floors)
    if contacts.pairs:
        said += f"; {some(list(contacts.pairs))} touch it with the friction of their <pair>"
    if lost:
        said += f"; the sensors {some(lost)} go with the floor"
    return said


def drop_scenery(spec: mujoco.MjSpec, robot: mujoco.MjsBody) -> None:
    """Leave only the floors, and the tree that `robot` is the top of."""
    floors = find_floors(spec)
    holders = [part for floor in floors for part in _outwards(floor)]
    for body in spec.worldbody.bodies:
        if body is not robot and body not in holders:
            spec.delete(body)
    own = [geom for geom in spec.geoms if robot not in _outwards(geom) and geom not in floors]
    _delete(spec, own)


def _delete(spec: mujoco.MjSpec, geoms: Sequence[mujoco.MjsGeom]) -> list[str]:
    """With the pairs and sensors that name them. Returns the sensors' names."""
    names, lost = {geom.name for geom in geoms}, []
    for pair in list(spec.pairs):
        if {pair.geomname1, pair.geomname2} & names:
            spec.delete(pair)
    for sensor in list(spec.sensors):
        ends = {(sensor.objtype, sensor.objname), (sensor.reftype, sensor.refname)}
        if any(kind == mujoco.mjtObj.mjOBJ_GEOM and name in names for kind, name in ends):
            lost.append(sensor.name or "without a name")
            spec.delete(sensor)
    for geom in geoms:
        spec.delete(geom)
    return lost


def hand_on(
    scene: mujoco.MjSpec, ground: Sequence[mujoco.MjsGeom], entities: dict[str, FloorContacts]
) -> None:
    """An entity that had no floor, or one for show only, meets the ground by the usual bits."""
    contype = conaffinity = 0
    for entity, floor in entities.items():
        had_none = floor == FloorContacts()
        contype |= floor.contype | had_none
        conaffinity |= floor.conaffinity | had_none
        for geom, values in floor.pairs.items():
            scene.add_pair(geomname1=GROUND, geomname2=f"{entity}/{geom}", **values)
    for part in ground:
        part.contype, part.conaffinity = contype, conaffinity


def _up(spec: mujoco.MjSpec, plane: mujoco.MjsGeom) -> float:
    """The upward part of its normal."""
    normal, compiler = np.array([0.0, 0.0, 1.0]), spec.compiler
    for part in _outwards(plane):
        quat = np.array(part.quat)
        if part.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
            quat = np.array(spec.resolve_orientation(compiler.degree, compiler.eulerseq, part.alt))
        mujoco.mju_normalize4(quat)
        mujoco.mju_rotVecQuat(normal, normal.copy(), quat)
    return float(normal[2])


def _outwards(part: Any) -> Iterator[Any]:
    """It, and the frames and bodies that hold it."""
    while part is not None:
        yield part
        part = part.frame or part.parent
