"""Assembles a plan's entities, ground and sensors into one scene, each entity under "<name>/"."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import mujoco

from unisim._diagnostics import diagnosing
from unisim._scene.entities import floating_body, prepare_entity, root_body
from unisim._scene.floors import FloorContacts, hand_on
from unisim._scene.ground import add_ground
from unisim._scene.options import set_options, settle_options, stated_options
from unisim._scene.sensors import add_sensor
from unisim.errors import PlanError, SimError
from unisim.plan import EntityPlan, ScenePlan


class SceneBuilder:
    """Reads the fixed entities once, and builds the scene around any variant.

    Without `visuals`, geoms that do not collide are dropped and their meshes are never opened.

    Attributes:
        stated: by entity, the physics options that its file or its first variant states.
    """

    def __init__(self, plan: ScenePlan, visuals: bool) -> None:
        self._plan = plan
        self._visuals = visuals
        self._notes: list[str] = []
        self._variants_by_note: dict[str, list[str]] = defaultdict(list)
        self._fixed: dict[str, mujoco.MjSpec] = {}
        self._floors = {entity.name: FloorContacts() for entity in plan.entities}
        self.stated = stated = dict[str, dict[str, Any]]()
        for entity in plan.entities:
            if plan.is_varied(entity.name):
                self._varied = entity
                stated[entity.name] = stated_options(self._read_variant(0, []))
            else:
                self._fixed[entity.name] = self._read_fixed(entity)
                stated[entity.name] = stated_options(self._fixed[entity.name])
        self._options = settle_options(plan.physics, stated, self._notes)

    @property
    def notes(self) -> list[str]:
        """What the user should hear of. What holds for many variants is said once."""
        return self._notes + [
            f"variant {names[0]!r}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}"
            for note, names in self._variants_by_note.items()
        ]

    def variant(self, index: int) -> mujoco.MjSpec:
        assert self._plan.variants is not None
        notes: list[str] = []
        spec = self._read_variant(index, notes)
        if lost := [k for k, value in stated_options(spec).items() if self._options[k] != value]:
            notes += [f"physics options that are not used: {', '.join(lost)}"] if index else []
        set_options(spec, self._options)
        for note in notes:
            self._variants_by_note[note].append(self._plan.variants.names[index])
        return spec

    def variants(self) -> Iterator[tuple[str, mujoco.MjSpec]]:
        assert self._plan.variants is not None
        for index, name in enumerate(self._plan.variants.names):
            yield name, self.variant(index)

    def build(self, variant: mujoco.MjSpec | None = None) -> mujoco.MjSpec:
        plan, scene = self._plan, mujoco.MjSpec()
        set_options(scene, self._options)
        ground = add_ground(scene, plan.ground) if plan.ground else []
        roots = {}
        for entity in plan.entities:
            spec = variant if plan.is_varied(entity.name) else self._fixed[entity.name].copy()
            assert spec is not None
            set_options(spec, self._options)
            scene.memory = max(scene.memory, spec.memory)
            spec.memory = scene.memory
            _require_one_solid_tree(spec, entity, plan)
            roots[entity.name] = f"{entity.name}/{root_body(spec).name}"
            scene.attach(spec, prefix=f"{entity.name}/", frame=scene.worldbody.add_frame())
        hand_on(scene, ground, self._floors)
        for sensor in plan.sensors:
            add_sensor(scene, sensor, roots, bool(plan.ground and plan.ground.terrain))
        return scene

    def _read_fixed(self, entity: EntityPlan) -> mujoco.MjSpec:
        source = entity.source
        with diagnosing(f"cannot use {source or entity.name}", []):
            floor = self._floors[entity.name]
            spec = prepare_entity(self._plan, entity, source, self._visuals, self._notes, floor)
            spec.copy().compile()  # alone, so that an error is laid at this file's door
        is_solid = floor.pairs or any(geom.contype or geom.conaffinity for geom in spec.geoms)
        if source and self._plan.ground and floating_body(spec) and not is_solid:
            self._notes.append(
                f"no geom of {source.name} collides, so it falls through the ground; give some a "
                "contype, or name the file that pairs them with a floor"
            )
        return spec

    def _read_variant(self, index: int, notes: list[str]) -> mujoco.MjSpec:
        assert self._plan.variants is not None
        name, source = self._plan.variants.names[index], self._plan.variants.sources[index]
        try:
            with diagnosing(f"cannot use {source}", []):
                return prepare_entity(self._plan, self._varied, source, self._visuals, notes)
        except SimError as error:
            error.args = (f"variant {name!r}: {error}",)
            raise


def _require_one_solid_tree(spec: mujoco.MjSpec, entity: EntityPlan, plan: ScenePlan) -> None:
    """A sensor of a whole entity sees only what hangs on its root, which no mocap body does."""
    if not entity.mocap:
        return
    others = [top for top in spec.worldbody.bodies if top.name != root_body(spec).name]
    solid = [t.name for t in others if any(g.contype or g.conaffinity for g in t.find_all("geom"))]
    for sensor in plan.sensors if solid else ():
        is_whole = sensor.kind == "touch" and not (sensor.bodies or sensor.geoms)
        if sensor.against == entity.name or (is_whole and sensor.entity == entity.name):
            raise PlanError(
                f"sensor {sensor.name!r} would miss {solid[0]!r}, which does not hang on the root "
                f"of {entity.name}; put the sensor on that entity's `bodies`, or make that body an "
                "entity of its own"
            )
