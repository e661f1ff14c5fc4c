"""From a task's config straight to unisim's plan."""

import logging
from dataclasses import replace

from unilab.base.env_config import ActuatorCfg, EnvCfg, enabled
from unilab.base.errors import ConfigError
from unilab.base.schema import ALL
from unilab.base.variants import assign_variants
from unilab.envs.term_lookup import find_terms
from unilab.scene.scene import POSITIONS
from unilab.terms.randomization import RandomizeFriction
from unisim import (
    ActuatorPlan,
    Difference,
    EntityPlan,
    FixedVariantPlan,
    GroundPlan,
    MeshOptions,
    PhysicsOptions,
    ScenePlan,
    SensorPlan,
    compare_with_files,
)

_log = logging.getLogger("unilab")


def make_plan(cfg: EnvCfg, rank: int = 0, world_size: int = 1) -> ScenePlan:
    scene, catalog, variants = cfg.scene, cfg.fixed_model_variants, None
    num_envs_in_all = cfg.num_envs * world_size
    if catalog is not None:
        if catalog.variants is None:
            raise ConfigError("the catalog's glob or generated set has not been listed yet")
        variants = FixedVariantPlan(
            entity=catalog.entity,
            names=catalog.names,
            sources=tuple(variant.source_model_file for variant in catalog.variants),
            assignment=assign_variants(catalog, cfg.num_envs, rank, world_size),
            mesh=MeshOptions(**dict(catalog.mesh)),
        )
        if (
            unused := len(catalog.names) - num_envs_in_all
        ) > 0 and not catalog.explicit_variant_names:
            _log.warning(
                f"{unused} of the {len(catalog.names)} variants are unused, from "
                f"{catalog.names[num_envs_in_all]!r} on; raise env.num_envs to use them all "
                "(in an evaluation, eval.episodes)"
            )
    entities = tuple(
        EntityPlan(
            name,
            entity.source,
            entity.pos,
            entity.quat,
            tuple(_actuator_plan(group, cfg) for group in enabled(entity.actuators).values()),
            entity.fit_primitives,
            entity.base,
            entity.self_collision,
            entity.scenery,
            _twisting(cfg, name),
            tuple(part.plan(key) for key, part in enabled(entity.parts).items()),
            tuple(site.plan(key) for key, site in enabled(entity.sites).items()),
            entity.mocap,
            entity.hard,
        )
        for name, entity in enabled(scene.entities).items()
    )
    groups = [g for e in enabled(scene.entities).values() for g in enabled(e.actuators).values()]
    terrain = scene.ground.terrain.plan() if scene.ground and scene.ground.terrain else None
    sensors = [SensorPlan(name, **dict(s)) for name, s in enabled(scene.sensors).items()]
    sensors += [
        replace(sensor, name=POSITIONS.format(sensor.name), kind="position")
        for sensor in sensors
        if terrain and sensor.kind == "clearance"
    ]
    return ScenePlan(
        num_envs=cfg.num_envs,
        entities=entities,
        substeps=1 if any(group.model for group in groups) else cfg.substeps,
        physics=PhysicsOptions(**dict(cfg.physics)),
        ground=GroundPlan(scene.ground.friction, terrain) if scene.ground else None,
        sensors=tuple(sensors),
        variants=variants,
    )


def _twisting(cfg: EnvCfg, entity: str) -> tuple[str, ...]:
    """The geoms and bodies whose torsional friction an event draws."""
    drawing = {
        name: event for name, event in enabled(cfg.events).items() if "torsion" in event.params
    }
    return tuple(
        pattern
        for spec in find_terms("event", {**drawing}, "env.events").values()
        if spec.func is RandomizeFriction
        and spec.params["torsion"]
        and spec.params["entity"] == entity
        for pattern in (*spec.params["geoms"], *spec.params["bodies"]) or ALL
    )


def _actuator_plan(group: ActuatorCfg, cfg: EnvCfg) -> ActuatorPlan:
    """To the backend, a motor with a model of the user's is a source of torque."""
    plan = ActuatorPlan(**group.model_dump(exclude={"model"}))
    if plan.no_load_speed is not None and cfg.physics.integrator == "euler":
        _log.warning("no_load_speed is not used with the euler integrator; implicitfast has it")
        plan = replace(plan, no_load_speed=None, stall_effort=None)
    return replace(plan, kind="torque") if group.model else plan


def differences_from_files(cfg: EnvCfg, variants: int = 1) -> tuple[Difference, ...]:
    """`cfg` has its catalog listed."""
    poses = {name: entity.joint_pos for name, entity in enabled(cfg.scene.entities).items()}
    count = min(variants, len(catalog.names)) if (catalog := cfg.fixed_model_variants) else 1
    return compare_with_files(make_plan(cfg.with_envs(count)), poses, variants)
