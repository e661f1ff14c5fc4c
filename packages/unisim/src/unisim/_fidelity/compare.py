"""Compiles each entity's file alone, and lists how the assembled scene departs from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from unisim._diagnostics import diagnosing
from unisim._fidelity.causes import Cause, Causes
from unisim._fidelity.facts import PRESENCE, Fact, are_alike, read_facts
from unisim._fidelity.rollout import STEPS, drift
from unisim._fidelity.view import View
from unisim._formats.plain import Keyframe, find_start, inner_joints, read_plain
from unisim._formats.sources import is_mesh, is_urdf, read_xml
from unisim._scene.assembly import SceneBuilder
from unisim._scene.entities import floating_body, name_the_nameless, place, robot_body
from unisim._scene.floors import FloorContacts, drop_floors, drop_scenery, find_floors
from unisim._scene.mounting import set_base
from unisim.errors import PlanError, SourceError
from unisim.layout import match_names
from unisim.plan import GROUND, EntityPlan, ScenePlan
from unisim.reports import Difference

Found = tuple[Fact, Cause]
Poses = Mapping[str, Mapping[str, Any]]


def compare(plan: ScenePlan, joint_pos: Poses, variants: int) -> tuple[Difference, ...]:
    builder, catalog = SceneBuilder(plan, visuals=False), plan.variants
    differences: list[Difference] = []
    for index in range(min(variants, len(catalog.names)) if catalog else 1):
        with diagnosing("the scene", []):
            model = builder.build(builder.variant(index) if catalog else None).compile()
        for entity in plan.entities:
            name, source = entity.name, entity.source
            if catalog and catalog.entity == name:
                name, source = f"{name} ({catalog.names[index]})", catalog.sources[index]
            elif index:
                continue
            if source is not None and not is_mesh(source):  # a bare mesh states no physics
                others = [
                    stated
                    for owner, stated in builder.stated.items()
                    if owner != entity.name or index
                ]
                with diagnosing(f"cannot compare {source}", []):
                    found = list(of_entity(plan, entity, source, model, others, joint_pos))
                differences += _grouped(name, found)
    return tuple(differences)


def of_entity(
    plan: ScenePlan,
    entity: EntityPlan,
    source: Path,
    model: mujoco.MjModel,
    options: Sequence[Mapping[str, Any]],
    joint_pos: Poses,
) -> Iterator[Found]:
    """`model` is the assembled scene."""
    try:
        with diagnosing("MuJoCo cannot read it without our repairs", []):
            spec = read_plain(source)
            key = None if is_urdf(source) else find_start(spec.copy().compile())
            spec, mounting = _mounted(spec, entity, source, plan.ground is not None)
            plain = _compiled(spec)
    except SourceError as error:
        yield Fact("file", source.name, "not compared"), ("known", str(error))
        return
    yield from mounting
    floors = [floor.id for floor in find_floors(spec)] if plan.ground else []
    file = View(plain, floors=floors)
    scene = View(model, f"{entity.name}/", [model.geom(GROUND).id] if floors else [], file.ids)
    causes = Causes(plan, entity, source, spec, file, scene, options)
    before, after, differing = read_facts(file), read_facts(scene), []
    for fact in before | after:
        is_in_both = all(fact._replace(quantity=PRESENCE) in facts for facts in (before, after))
        if fact.kind in file.ids and fact.quantity != PRESENCE and not is_in_both:
            continue
        old, new = before.get(fact), after.get(fact)
        if not are_alike(old, new):
            differing.append(fact)
            values = f"the file has {_shown(old)}, and the scene {_shown(new)}"
            yield fact, causes.of(fact, old, new) or ("unexplained", values)
    for joint in causes.planned:
        if joint in scene.ids["joint"] and not causes.obeys_plan(joint):
            yield Fact("joint", joint, "actuator"), ("unexplained", "it is not as the task states")
    if key is not None:
        yield from _of_keyframe(key, file, joint_pos.get(entity.name, {}))
    if gaps := drift(file, scene, differing):
        cause = f"after {STEPS} steps from one state, they are up to {max(gaps.values()):.2g} apart"
        yield from ((Fact("joint", name, "motion"), ("unexplained", cause)) for name in gaps)


def _mounted(
    spec: mujoco.MjSpec, entity: EntityPlan, source: Path, has_ground: bool
) -> tuple[mujoco.MjSpec, list[Found]]:
    """The file on the base and in the place that the task gives it, with our names for parts."""
    for key in list(spec.keys):
        spec.delete(key)
    spec.nkey, found = 0, list[Found]()
    if not entity.scenery:
        drop_scenery(spec, robot_body(spec))
        found.append((Fact("scenery", "", "presence"), ("asked", "the task has scenery: false")))
    name_the_nameless("body", spec.bodies[1:])
    tops = spec.worldbody.bodies
    if is_urdf(source) and read_xml(source).find("link[@name='world']") is None:
        tops[0].add_freejoint()
        if entity.base is None:
            cause = "a URDF floats unless its root link is `world`; `base: fixed` bolts it down"
            found.append((Fact("body", tops[0].name, "base"), ("known", cause)))
    floated = floating_body(spec)
    set_base(spec, entity)
    if (root := floated or floating_body(spec)) and bool(floated) != bool(floating_body(spec)):
        found.append(
            (Fact("body", root.name, "base"), ("asked", f"the task has base: {entity.base}"))
        )
    name_the_nameless("joint", spec.joints)
    name_the_nameless("actuator", spec.actuators)
    is_moved = entity.pos is not None or entity.quat is not None
    if is_moved or entity.mocap or entity.base == "mocap":
        if has_ground and not floating_body(spec):  # the floor would move with it
            drop_floors(spec, FloorContacts())
        spec = place(spec, entity)
        cause = "the task has a pos or a quat" if is_moved else "the task places it as a mocap body"
        found.append((Fact("root", "", "place"), ("asked", cause)))
    return spec, found


def _compiled(spec: mujoco.MjSpec) -> mujoco.MjModel:
    for body in spec.bodies[1:]:
        body.simple = False  # as in the scene, so that values can be copied in
    return spec.compile()


def _of_keyframe(key: Keyframe, file: View, stated: Mapping[str, Any]) -> Iterator[Found]:
    """Episodes start in the task's pose. A joint of which that says nothing may surprise."""
    model, names = file.model, file.joints
    inner, drawn = inner_joints(model), np.split(model.qpos0, model.jnt_qposadr[1:])
    start: dict[int, Any] = {}
    for pattern, value in stated.items():
        with suppress(PlanError):  # which building the env reports
            for index in match_names([pattern], [names[joint] for joint in inner], "joint", ""):
                start |= {inner[index]: value} if np.size(value) == len(drawn[inner[index]]) else {}
    for joint, wanted in key.of(model).items():
        if not np.allclose(start.get(joint, drawn[joint]), wanted, atol=1e-3):
            cause: Cause = ("asked", "the task's joint_pos sets another start")
            if joint not in start:
                cause = "known", "keyframes are not used; `unilab init` copies one into joint_pos"
            yield Fact("joint", names[joint], f"value in the keyframe {key.name!r}"), cause


def _shown(value: Any) -> str:
    if value is None or value is True:
        return "it" if value else "none"
    if isinstance(value, str):
        return value or "none"
    numbers = np.asarray(value, float).ravel()
    return " ".join(f"{number:.5g}" for number in np.trim_zeros(numbers, "b")[:9]) or "0"


def _grouped(entity: str, found: list[Found]) -> Iterator[Difference]:
    """One line for each cause and kind of part. The unexplained has its values for a cause."""
    groups: dict[tuple[str, Cause], list[Fact]] = defaultdict(list)
    for fact, cause in found:
        groups[fact.kind, cause].append(fact)
    for (kind, (verdict, why)), facts in groups.items():
        parts = tuple(dict.fromkeys(fact.part for fact in facts))
        quantities = list(dict.fromkeys(fact.words for fact in facts))
        quantity = ", ".join(quantities) if len(quantities) <= 3 else "several values"
        yield Difference(entity, kind, parts, quantity, verdict, why)
