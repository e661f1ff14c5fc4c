"""The two ways to a `Config`: from a task and overrides, and from that to its evaluation's.

Either way every key, value and term has been checked, and nothing has been built.
"""

import logging
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from unilab.base.config_materialization import materialize
from unilab.base.env_config import EnvCfg, enabled
from unilab.base.errors import ConfigError
from unilab.base.ray_config import RaySensorCfg
from unilab.base.user_code import enter_task
from unilab.base.variants import CATALOG_FORMS, FixedModelVariantsCfg
from unilab.config.builtin import CONF
from unilab.config.catalog import with_listed_catalog
from unilab.config.overrides import (
    Arguments,
    Override,
    apply_overrides,
    parse_overrides,
    require_known_nulls,
)
from unilab.config.paths import literal, resolved
from unilab.config.schema import Config, TrainingCfg
from unilab.config.task_files import TaskFile, compose, interpolate, read_task
from unilab.config.tree import CATALOG, Key, Tree, map_paths, merged, walk
from unilab.envs.term_lookup import find_env_terms, find_terms
from unilab.managers.observation import GroupSpecs
from unilab.rl.learner import LearnerCfg
from unilab.rl.registry import BUILT_IN, find_learner
from unilab.terms.observations import sensor
from unisim import closest

MAX_NUMBER = 1e18

_log = logging.getLogger("unilab")


def load_config(arguments: Arguments = ()) -> Config:
    """The config that `unilab train` gets from these arguments. Its catalog is not yet listed."""
    choices, overrides = parse_overrides(arguments)
    task = read_task(choices.get("task"), Path.cwd())
    enter_task([file.path.parent for file in task.lineage() if CONF not in file.path.parents])
    homes: dict[Key, Path] = {}
    tree = compose(task, choices, homes)
    escaped = [
        Override(o.key, map_paths(o.value, lambda _, t: literal(t), o.key)) for o in overrides
    ]
    cfg = checked(resolved(interpolate(apply_overrides(tree, escaped)), homes), overrides, tree)
    _require_no_bare_terms(cfg, task, overrides)
    _require_no_blank_catalog(task)
    _check_entity_names(cfg, tree)
    evaluation_tree(as_tree(cfg))  # a mistake there must not wait for the end of training
    return cfg


def checked(tree: Tree, overrides: Sequence[Override] = (), before: Tree | None = None) -> Config:
    """`tree` as a config, where `overrides` made it from `before`."""
    _require_keys_in_their_place(tree)
    _require_modest_numbers(tree)
    algo = tree.get("algo")
    if not isinstance(algo, dict):
        raise ConfigError(
            "algo is a mapping of the learner's keys; choose a learner with algo=NAME"
        )
    if "teacher" in algo and algo.get("name") in BUILT_IN.keys() - {"distill"}:
        raise ConfigError("algo.teacher is for a student; add algo=distill")
    algo = materialize(find_learner(algo.get("name")), algo, "algo")
    cfg = materialize(Config, tree | {"algo": algo})
    require_known_nulls(overrides, before or {}, set(_tables(cfg)))
    if (catalog := cfg.env.fixed_model_variants) is not None:
        unused = ("env", "scene", "entities", catalog.entity, "source")
        if any(override.key == unused and override.value for override in overrides):
            raise ConfigError(
                f"{'.'.join(unused)} would not be used, because the catalog gives that entity its "
                f"sources; set env.{CATALOG}.glob instead, or env.{CATALOG}=null as well"
            )
    _require_networks(algo, cfg.env)
    find_terms("score", cfg.eval.scores, "eval.scores")
    return cfg


def as_tree(cfg: Config) -> Tree:
    return cfg.model_dump(mode="json")


def listed(cfg: Config) -> Config:
    """The same config with its catalog as entries, generating them if need be."""
    return cfg.model_copy(update={"env": with_listed_catalog(cfg.env)})


def evaluation_tree(tree: Tree) -> Tree:
    """The evaluation's env in place of the training's: one env an episode, and no curriculum."""
    evaluation = tree["eval"]
    if "num_envs" in evaluation["env"]:
        raise ConfigError("eval.env.num_envs would not be used; set eval.episodes instead")
    env = merged(tree["env"], {"curriculum": dict.fromkeys(tree["env"]["curriculum"])})
    if env[CATALOG]:
        env = merged(env, {CATALOG: {"explicit_variant_names": []}})
    env = _merged_onto_enabled(env, evaluation["env"])
    changes = {"num_envs": evaluation["episodes"]}
    result = merged(tree | {"env": env | changes}, {"training": {"seed": evaluation["seed"]}})
    try:
        checked(result, [Override(("env",), evaluation["env"])], tree)
    except ConfigError as error:
        raise ConfigError(f"in eval.env: {error}") from error
    return dict(result)


def rays_read(env: EnvCfg, group: GroupSpecs) -> Iterator[tuple[str, RaySensorCfg]]:
    """The ray sensors that a group's terms read, with their names."""
    for spec in group.values():
        if spec.func is sensor and (rays := env.scene.ray_sensors.get(spec.params["name"])):
            yield spec.params["name"], rays


def _require_networks(algo: LearnerCfg, env: EnvCfg) -> None:
    groups = find_env_terms(env).observations
    if not algo.actor.groups and "actor" not in groups:
        raise ConfigError("env.observations has no group `actor`; it is what the policy sees")
    for key, network in (("algo.actor", algo.actor), ("algo.critic", algo.critic)):
        for group in network.groups:
            if group not in groups:
                raise ConfigError(
                    f"{key}.groups names {group!r}, which is not in env.observations; "
                    f"{closest(group, groups)}"
                )
        for group, shape in network.images.items():
            for name, rays in rays_read(env, groups.get(group, {})):
                if rays.resolution != shape:
                    raise ConfigError(
                        f"{key}.images.{group} is {list(shape)}, and the sensor {name!r} has the "
                        f"resolution {list(rays.resolution)}; make them the same"
                    )
        if network.func:
            network.find(key)


def _merged_onto_enabled(base: Any, change: Any, key: Key = ()) -> Any:
    """`merged`, but a term that the training has switched off stays off."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    is_table = key[-1:] in [("commands",), ("events",), ("rewards",), ("terminations",), ("terms",)]
    return base | {
        name: _merged_onto_enabled(base.get(name), value, (*key, name))
        for name, value in change.items()
        if not (is_table and name in base and base[name] is None)
    }


def _tables(value: Any, key: Key = ()) -> Iterator[Key]:
    """The keys of the config's tables of named entries, in which null switches an entry off."""
    if isinstance(value, BaseModel):
        for name, inner in value:
            if name not in ("params", "options") and (*key, name) != ("eval", "env"):
                yield from _tables(inner, (*key, name))
    elif isinstance(value, dict):
        yield key
        for name, inner in value.items():
            yield from _tables(inner, (*key, name))


def _require_keys_in_their_place(tree: Tree) -> None:
    """The nearest name is no help where the name is right and its section is left out."""
    if "tuning" in tree:
        raise ConfigError(
            "`tuning` is for task files; set algo.KEY, env.num_envs or training.max_env_steps"
        )
    sections: list[tuple[str, type[BaseModel]]] = [("algo", model) for model in BUILT_IN.values()]
    sections += [
        ("env", EnvCfg),
        ("training", TrainingCfg),
        (f"env.{CATALOG}", FixedModelVariantsCfg),
    ]
    keys: list[Key] = [(at, name) for at, model in sections for name in model.model_fields]
    keys += [key for key, _ in walk(tree) if key[0] in Config.model_fields]
    for key in keys:
        if key[-1] in tree and key[-1] not in Config.model_fields:
            raise ConfigError(f"unknown key {key[-1]}; closest: {'.'.join(key)}")


def _require_modest_numbers(tree: Tree) -> None:
    """So that each fits a tensor of any type. An infinite one is the schema's to judge."""
    for key, value in walk(tree):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, int | float) and MAX_NUMBER < abs(item) < inf:
                raise ConfigError(f"{'.'.join(key)} is too large; keep it within ±{MAX_NUMBER:g}")


def _check_entity_names(cfg: Config, before: Tree) -> None:
    """`before` is the task without overrides. Any name is a valid entity, so a slip only warns."""
    names = list(enabled(cfg.env.scene.entities))
    if (followed := cfg.camera.follow) is not None and followed not in names:
        raise ConfigError(
            f"camera.follow names the unknown entity {followed!r}; {closest(followed, names)}"
        )
    own = [key[-1] for key, _ in walk(before) if key[:-1] == ("env", "scene", "entities")]
    for name in names:
        if own and name not in own:
            _log.warning(f"{name!r} is added to the scene as a new entity, beside {', '.join(own)}")


def _require_no_bare_terms(cfg: Config, task: TaskFile, overrides: Sequence[Override]) -> None:
    """In YAML, `name:` alone is null. With nothing to switch off, the user meant `name: {}`."""
    layers = [file.content for file in task.lineage()]
    stated = {key for layer in layers for key, value in walk(layer) if value is not None}
    tables, given = set(_tables(cfg)), {key for o in overrides for key, _ in walk(o.layer)}
    for layer in layers:
        for key, value in walk(layer):
            if value is None and key[:-1] in tables and key not in stated | given:
                siblings = sorted(other[-1] for other in stated if other[:-1] == key[:-1])
                raise ConfigError(
                    f"{'.'.join(key)} is empty, which switches an entry off, but there is none of "
                    f"that name ({closest(key[-1], siblings)}); to add it with its defaults, write "
                    f"`{key[-1]}: {{}}`"
                )


def _require_no_blank_catalog(task: TaskFile) -> None:
    """With `glob:` left blank, the run would take the inherited catalog without a word."""
    for file in task.lineage():
        for key, catalog in walk(file.content):
            if key[-1] == CATALOG and isinstance(catalog, dict):
                forms = [form for form in CATALOG_FORMS if form in catalog]
                if forms and all(catalog[form] in (None, []) for form in forms):
                    raise ConfigError(
                        f"{file.path}: {'.'.join(key)}.{forms[0]} is empty; fill it in, or remove "
                        "it to keep the catalog of the task that this one builds on"
                    )
