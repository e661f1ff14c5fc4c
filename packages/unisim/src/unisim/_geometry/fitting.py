"""Replaces an entity's collision shapes with capsules and spheres.

Afterwards only spheres and capsules can touch each other, boxes and cylinders touch nothing but
planes, and condim is 1 or 3. Every new shape lies inside the one that it replaces and has its
contact settings, so no pose gains a contact. Masses and inertias do not change.
"""

from collections import Counter

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._diagnostics import some
from unisim._geometry.capsules import Capsule, fill
from unisim._geometry.collisions import PAIR_SETTINGS, colliding, may_meet
from unisim._geometry.meshes import Array, hull_faces, norm, quat_to_matrix, unit
from unisim._geometry.shape import Primitive
from unisim.errors import PlanError
from unisim.layout import match_names
from unisim.plan import ScenePlan

TOLERANCE = 0.02
"""The gap that is good enough, as a share of the diagonal of the box around the entity."""

_Type = mujoco.mjtGeom
_ALWAYS = (_Type.mjGEOM_MESH, _Type.mjGEOM_ELLIPSOID)
_GOOD_ON_A_PLANE = (_Type.mjGEOM_BOX, _Type.mjGEOM_CYLINDER)
_NEVER = (_Type.mjGEOM_HFIELD, _Type.mjGEOM_SDF)
_GEOM_SETTINGS = (
    *("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "margin"),
    *("gap", "adhesion", "surfacevel", "group", "rgba", "userdata"),
)


def fit_primitives(spec: mujoco.MjSpec, plan: ScenePlan, entity: str, notes: list[str]) -> None:
    """`spec` has no visual geoms, and stands as it does in the scene."""
    model, ids = _compile_as_written(spec)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    collides = colliding(model)
    # Another entity's shapes are not known here, so any of them may come near.
    crowded = _meets_a_shape(model) | (len(plan.entities) > 1)
    geoms = {index: geom for index, geom in zip(ids, spec.geoms, strict=True) if collides[index]}
    outlines = {
        index: outline(model, index)
        for index, geom in geoms.items()
        if geom.type not in (_Type.mjGEOM_PLANE, *_NEVER)
    }
    chosen = [
        index
        for index, geom in geoms.items()
        if geom.type in _ALWAYS or (geom.type in _GOOD_ON_A_PLANE and crowded[index])
    ]
    said = _lower_condim([*geoms.values(), *spec.pairs])
    if left := [geom for geom in geoms.values() if geom.type in _NEVER]:
        said.append(f"{_count_types(left)} cannot be fitted and stay")
    if chosen:
        fits = _fit(model, data, outlines, chosen)
        worst = max(chosen, key=lambda index: fits[index][1])
        pieces = [(geoms[index], fits[index][0]) for index in chosen]
        said = [
            f"{_count_types([geoms[index] for index in chosen])} became "
            f"{sum(len(capsules) for _, capsules in pieces)} capsules and spheres inside them, at "
            f"most {1000 * fits[worst][1]:.1f} mm from the surface (on {geoms[worst].parent.name})",
            *said,
            *_check_names(spec, plan, entity, pieces),
        ]
        _fix_inertias(spec, model)
        for geom, capsules in pieces:
            _replace(spec, geom, capsules)
        spec.discard_visual()
    notes.append(f"fit_primitives on {entity}: {'; '.join(said) or 'nothing needed changing'}")


def _compile_as_written(spec: mujoco.MjSpec) -> tuple[mujoco.MjModel, list[int]]:
    """A model whose bodies have the spec's frames and masses, and the id of each geom in it."""
    copy = spec.copy()
    copy.compiler.fusestatic, copy.compiler.settotalmass = False, -1
    for joint in copy.joints:
        joint.align = 0
    return copy.compile(), [geom.id for geom in copy.geoms]


def _meets_a_shape(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Which geoms MuJoCo's filter lets touch a geom that is not a plane."""
    meets = may_meet(model)
    meets[model.pair_geom1, model.pair_geom2] = True
    return np.asarray((meets | meets.T)[:, model.geom_type != _Type.mjGEOM_PLANE].any(axis=1))


def outline(model: mujoco.MjModel, geom: int) -> Array:
    """Points on the geom whose hull is, or nearly fills, its shape. In its body's frame."""
    pos, rotation = model.geom_pos[geom], quat_to_matrix(model.geom_quat[geom])
    if model.geom_type[geom] == _Type.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        corners = model.mesh_vertadr[mesh] + np.unique(hull_faces(model, mesh))
        return np.asarray(model.mesh_vert[corners] @ rotation.T + pos)
    up, around = np.radians(np.mgrid[-80:81:20, 0:360:10]).reshape(2, -1)
    directions = unit(np.stack([np.cos(around), np.sin(around), np.tan(up)], axis=1))
    primitive = Primitive(model.geom_type[geom], model.geom_size[geom], np.zeros(3), np.eye(3))
    return np.asarray(np.unique(primitive.farthest(directions), axis=0) @ rotation.T + pos)


def _fit(
    model: mujoco.MjModel, data: mujoco.MjData, outlines: dict[int, Array], chosen: list[int]
) -> dict[int, tuple[list[Capsule], float]]:
    """The shapes that reach as low as the entity does are its feet, and keep their flat soles."""
    turns, shifts = data.xmat[model.geom_bodyid].reshape(-1, 3, 3), data.xpos[model.geom_bodyid]
    placed = {geom: points @ turns[geom].T + shifts[geom] for geom, points in outlines.items()}
    whole = np.concatenate(list(placed.values()))
    tolerance = TOLERANCE * float(norm(np.ptp(whole, axis=0)))
    fits = {}
    for geom in chosen:
        is_foot = placed[geom][:, 2].min() < whole[:, 2].min() + tolerance / 4
        frames = np.stack([quat_to_matrix(model.geom_quat[geom]).T, np.eye(3)])
        fits[geom] = fill(outlines[geom], frames, tolerance, -turns[geom, 2] if is_foot else None)
    return fits


def _lower_condim(elements: list[mujoco.MjsGeom | mujoco.MjsPair]) -> list[str]:
    high = [element for element in elements if element.condim > 3]
    for element in high:
        element.condim = 3
    if not high:
        return []
    names = some([element.name or "unnamed" for element in high])
    return [f"condim lowered to 3, without torsional or rolling friction, on {names}"]


def _check_names(
    spec: mujoco.MjSpec,
    plan: ScenePlan,
    entity: str,
    pieces: list[tuple[mujoco.MjsGeom, list[Capsule]]],
) -> list[str]:
    """A name stays with the first of a shape's capsules, so it may now mean less than it did."""
    split = {geom.name: geom for geom, capsules in pieces if geom.name and capsules[1:]}
    names = [geom.name for geom in spec.geoms]
    for sensor in (sensor for sensor in plan.sensors if sensor.entity == entity):
        for index in match_names(sensor.geoms, names, "geom", f"{entity} (sensor {sensor.name!r})"):
            if geom := split.get(names[index]):
                raise PlanError(
                    f"sensor {sensor.name!r} names the geom {geom.name!r}, which fit_primitives "
                    f"makes into several capsules; put the sensor on its body, {geom.parent.name!r}"
                )
    said = []
    if split:
        first = next(iter(split))
        said.append(
            f"{some(list(split))} now in several parts, which a pattern like '{first}.*' matches"
        )
    replaced = {(mujoco.mjtObj.mjOBJ_GEOM, geom.name) for geom, _ in pieces}
    if moved := [
        sensor.name or "unnamed"
        for sensor in spec.sensors
        if {(sensor.objtype, sensor.objname), (sensor.reftype, sensor.refname)} & replaced
    ]:
        said.append(f"the file's sensors {some(moved)} now read their geom's first capsule")
    return said


def _fix_inertias(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """State what the geoms gave each body, so that they no longer count."""
    forced = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    for body in spec.bodies[1:]:
        if body.compiler.inertiafromgeom == forced or not body.explicitinertial:
            compiled = model.body(body.name)
            body.mass, body.inertia = compiled.mass[0], compiled.inertia
            body.ipos, body.iquat = compiled.ipos, compiled.iquat
            body.fullinertia[0], body.ialt.type = np.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT
            body.explicitinertial = True
    for body in spec.bodies:
        body.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO


def _replace(spec: mujoco.MjSpec, old: mujoco.MjsGeom, capsules: list[Capsule]) -> None:
    """Add the capsules, and leave `old` as a visual geom to be discarded."""
    name, old.name = old.name, ""
    pairs = [pair for pair in spec.pairs if name and name in (pair.geomname1, pair.geomname2)]
    for index, capsule in enumerate(capsules):
        new = old.parent.add_geom()
        _copy(old, new, _GEOM_SETTINGS)
        new.name, span = _piece_name(name, index), capsule.end - capsule.start
        new.pos, new.size = capsule.start + span / 2, (capsule.radius, norm(span) / 2, 0)
        is_long = norm(span) > 1e-3 * capsule.radius
        new.type = _Type.mjGEOM_CAPSULE if is_long else _Type.mjGEOM_SPHERE
        mujoco.mju_quatZ2Vec(new.quat, unit(span))
        # The model's defaults for geoms must not reshape these.
        new.alt.type, new.fromto[0], new.meshname = (
            mujoco.mjtOrientation.mjORIENTATION_QUAT,
            np.nan,
            "",
        )
        new.material = ""
        for pair in pairs if index else ():
            other = pair.geomname2 if pair.geomname1 == name else pair.geomname1
            _copy(pair, spec.add_pair(geomname1=new.name, geomname2=other), PAIR_SETTINGS)
    old.contype = old.conaffinity = 0


def _copy(source: object, target: object, settings: tuple[str, ...]) -> None:
    for setting in settings:
        setattr(target, setting, getattr(source, setting))


def _piece_name(name: str, index: int) -> str:
    return f"{name}#{index + 1}" if name and index else name


def _count_types(geoms: list[mujoco.MjsGeom]) -> str:
    counts = Counter(geom.type.name.removeprefix("mjGEOM_").lower() for geom in geoms)
    return f"{', '.join(f'{count} {kind}' for kind, count in counts.items())} geoms"
