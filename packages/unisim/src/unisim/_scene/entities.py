"""Turns one source into a spec that is ready to be attached to a scene.

The result is placed, has its planned actuators, and every body, joint and actuator has a name.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import mujoco

from unisim._formats.bare_mesh import MAX_SIZE_M, mesh_spec
from unisim._formats.masses import drop_visuals, state_masses
from unisim._formats.mesh_assets import check_mesh_assets
from unisim._formats.mjcf import read_mjcf
from unisim._formats.sources import is_mesh, is_urdf, require_file
from unisim._formats.urdf import read_urdf
from unisim._geometry.fitting import fit_primitives
from unisim._geometry.sites import add_bounds, add_object_sites
from unisim._scene.actuators import apply_actuators
from unisim._scene.floors import FloorContacts, drop_floors, drop_scenery, find_floors
from unisim._scene.mounting import (
    exclude_neighbours_of,
    exclude_self_collision,
    set_base,
    set_mocap,
)
from unisim._scene.parts import add_sites, parts_spec
from unisim.errors import PlanError, ScaleError, SourceError
from unisim.layout import match_names
from unisim.plan import EntityPlan, MeshOptions, ScenePlan

# `solref`, which MuJoCo raises to two time steps, and `solimp`.
_HARD = (0.004, 1.0), (0.99, 0.999, 0.001)


def prepare_entity(
    plan: ScenePlan,
    entity: EntityPlan,
    source: Path | None,
    visuals: bool,
    notes: list[str],
    floor: FloorContacts | None = None,
) -> mujoco.MjSpec:
    """Without a `source`, it is made of its parts.

    `floor` takes in what the file's floor touched, if the plan's ground replaces it.
    """
    spec = _read(plan, entity, source, visuals, notes, floor) if source else parts_spec(entity)
    from_urdf = source is not None and not is_mesh(source) and is_urdf(source)
    if spec.compiler.settotalmass > 0 and not visuals:  # which a scene would forget
        state_masses(spec)
    name_the_nameless("body", spec.bodies[1:])
    bolted = set_base(spec, entity)
    name_the_nameless("joint", spec.joints)
    name_the_nameless("actuator", spec.actuators)
    apply_actuators(spec, entity, notes)
    spec = place(spec, entity)
    add_sites(spec, entity, root_body(spec))
    for body in spec.bodies[1:]:
        body.simple = False  # else its centre of mass cannot be randomized or pooled
    if visuals:
        _reveal_if_unseen(spec)
    else:  # what is drawn keeps the file's own shapes
        if bolted or from_urdf:  # a fixed base in MJCF collides as its author saw it do
            exclude_neighbours_of(spec, spec.body(bolted) if bolted else root_body(spec))
        if not entity.self_collision:
            exclude_self_collision(spec)
        if entity.fit_primitives:
            fit_primitives(spec, plan, entity.name, notes)
        _let_resist_twisting(spec, entity)
        for geom in spec.geoms if entity.hard else ():
            geom.solref, geom.solimp[:3] = _HARD
            geom.priority = max(geom.priority, 1)  # or the other geom's softness would be mixed in
        is_obstacle = entity.base == "mocap" or (entity.base == "fixed" and not source)
        (add_bounds if is_obstacle else add_object_sites)(spec)
        bounds = spec.site("bounds") if source and floating_body(spec) else None
        if bounds is not None and 2 * bounds.size[0] > MAX_SIZE_M:
            notes.append(
                f"{entity.name} is over {MAX_SIZE_M:g} m long; MJCF is in metres, so a mesh in "
                'millimetres needs <mesh scale="0.001 0.001 0.001"/>'
            )
    return spec


def _read(
    plan: ScenePlan,
    entity: EntityPlan,
    source: Path,
    visuals: bool,
    notes: list[str],
    floor: FloorContacts | None,
) -> mujoco.MjSpec:
    require_file(source)
    if is_mesh(source):
        varied = plan.variants if plan.is_varied(entity.name) else None
        mesh = varied.mesh if varied else MeshOptions()
        try:
            spec = mesh_spec(source, mesh.scale, mesh.density, notes)
        except ScaleError as error:
            if varied:
                raise
            raise SourceError(
                f"{error}. Outside a catalog, give that scale to `unilab tools import --scale`, "
                "and name the file that it writes"
            ) from None
    elif is_urdf(source):
        spec = read_urdf(source, visuals, notes)
    else:
        spec = read_mjcf(source)

    world = spec.worldbody
    has_floor = plan.ground is not None and bool(find_floors(spec))
    for element in (*spec.keys, *world.lights):
        spec.delete(element)
    spec.nkey = 0
    if not entity.scenery and world.bodies:
        drop_scenery(spec, robot_body(spec))
    if not visuals:
        drop_visuals(spec)  # while the floor's pairs still mark their geoms as needed
    if plan.ground is not None and has_floor:
        floor = floor or FloorContacts()
        more = drop_floors(spec, floor)
        notes.append(f"the floor in {source.name} is replaced by the task's ground{more}")
        if floor.pairs and (plan.ground.terrain or plan.is_varied(entity.name)):
            raise SourceError(
                f"{source} pairs geoms with its own floor, which neither a terrain nor a catalog "
                "can take over; let them collide by contype and conaffinity instead of <pair>"
            )
    check_mesh_assets(spec, source, notes)
    if not world.bodies and not world.geoms:
        raise SourceError(f"{source} has no bodies; name a file with the robot or object in it")
    return spec


def _reveal_if_unseen(spec: mujoco.MjSpec) -> None:
    """Groups from 3 on are hidden, as collision shapes usually are. A file may have no others."""
    own = [geom for body in spec.bodies[1:] for geom in body.geoms]
    own = [geom for geom in own if geom.type != mujoco.mjtGeom.mjGEOM_PLANE]
    if all(geom.group > 2 for geom in own):
        for geom in own:
            geom.group = 0


def _let_resist_twisting(spec: mujoco.MjSpec, entity: EntityPlan) -> None:
    geoms = spec.geoms
    names = [name for geom in geoms for name in (geom.name, geom.parent.name)]
    for pattern in entity.twisting:
        with suppress(PlanError):  # whoever draws their friction has the better message
            for index in match_names([pattern], names, "geom", entity.name):
                geoms[index // 2].condim = max(geoms[index // 2].condim, 4)


def root_body(spec: mujoco.MjSpec) -> mujoco.MjsBody:
    """The first floating body, or else the first that is no mocap body, or else the first."""
    tops = spec.worldbody.bodies
    return floating_body(spec) or next((top for top in tops if not top.mocap), tops[0])


def robot_body(spec: mujoco.MjSpec) -> mujoco.MjsBody:
    """The top of the tree with the most joints."""
    return max(spec.worldbody.bodies, key=lambda top: len(top.find_all("joint")))


def floating_body(spec: mujoco.MjSpec) -> mujoco.MjsBody | None:
    free = (joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE)
    return next((joint.parent for joint in free), None)


def name_the_nameless(kind: str, elements: Sequence[Any]) -> None:
    taken = {element.name for element in elements}
    for index, element in enumerate(elements):
        if not element.name:
            name = f"{kind}_{index}"
            while name in taken:
                name += "_"
            element.name = name


def _under_one_body(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    """Gather a fixed scene's loose parts under one root, so that they can be placed together."""
    for body in spec.bodies:
        body.mocap = False  # only the world may hold one
    holder = mujoco.MjSpec()
    holder.option, holder.memory = spec.option, spec.memory
    root = holder.worldbody.add_body(name="root" if spec.body("root") is None else "root_")
    holder.attach(spec, prefix="", frame=root.add_frame())
    return holder


def place(spec: mujoco.MjSpec, entity: EntityPlan) -> mujoco.MjSpec:
    world = spec.worldbody
    if entity.mocap:
        set_mocap(spec, entity)
    elif (len(world.bodies) != 1 or world.geoms or world.sites) and floating_body(spec) is None:
        spec = _under_one_body(spec)
    root = root_body(spec)
    if entity.base == "mocap":
        if floating_body(spec):
            raise PlanError(f"{entity.name} has several loose bodies, so its base cannot be mocap")
        if root.joints:
            spec = _under_one_body(spec)
            root = root_body(spec)
        root.mocap = True
    if entity.pos is not None:
        root.pos = entity.pos
    if entity.quat is not None:
        root.quat = entity.quat
        root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    return spec
