"""Gives a student's env what its teacher was trained to observe, and loads the teacher.

The teacher's groups become part of the student's config, so a stored run needs only its weights.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from unilab.base.config_materialization import materialize
from unilab.base.errors import ConfigError, RunError, naming
from unilab.base.user_code import own_modules
from unilab.config.loading import as_tree, checked
from unilab.config.schema import Config
from unilab.config.stored import policy_interface, require_same
from unilab.config.tree import Tree
from unilab.envs.layout import of_groups
from unilab.envs.term_lookup import find_env_terms
from unilab.rl.algos.distill import DistillCfg
from unilab.rl.env import EnvShape
from unilab.rl.learner import actor_groups
from unilab.rl.networks import Network
from unilab.rl.registry import find_learner
from unilab.runs.checkpoints import checkpoint_at, load_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.runs.sources import CODE
from unilab.runs.trust import ForeignCode

_GROUP = "teacher_{}"
_NOISE = {"noise", "noise_std", "bias", "dropout"}  # which would only blur what is taught

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Teacher:
    """Attributes:
    groups: the terms of each group that it reads.
    sensors: those that these terms name, in the scene's tables.
    commands: the settings of the commands that they name.
    acting: what its actions mean.
    """

    checkpoint: Path
    groups: dict[str, Tree]
    sensors: dict[str, Tree]
    commands: dict[str, Tree]
    acting: Tree


def read_teacher(cfg: Config, foreign_code: ForeignCode) -> Teacher | None:
    """This enters the teacher's run, so that any code that it names is approved."""
    if not isinstance(cfg.algo, DistillCfg):
        return None
    if cfg.algo.teacher is None:
        about = f" {cfg.description}" if "teacher" in cfg.description else ""
        raise ConfigError(f"a student needs a trained policy; add algo.teacher=RUN.{about}")
    with naming("algo.teacher"):
        run = RunFolder.open(cfg.algo.teacher, foreign_code)
        tree, env_steps = run.record()["config"], run.load_checkpoint()["env_steps"]
        if not env_steps:
            raise RunError(f"{run.path} has not trained yet; resume it")
        own = checked(tree)
        observed = find_env_terms(own.env).observations
        specs = {group: observed[group] for group in actor_groups(own.algo)}
        named = [value for g in specs.values() for s in g.values() for value in s.params.values()]
        return Teacher(
            run.chosen or checkpoint_at(run.checkpoints, env_steps),
            {
                _GROUP.format(group): {
                    n: s.cfg.model_dump(mode="json", exclude=_NOISE) for n, s in terms.items()
                }
                for group, terms in specs.items()
            },
            {
                table: {n: s for n, s in as_tree(own)["env"]["scene"][table].items() if n in named}
                for table in ("sensors", "ray_sensors")
            },
            {name: settings for name, settings in _commands(own).items() if name in named},
            _acting(own),
        )


def taught_by(teacher: Teacher, cfg: Config) -> Config:
    """`cfg`, with the teacher's groups in place of all that the student does not read."""
    tree, read = as_tree(cfg), actor_groups(cfg.algo)
    observed, scene = find_env_terms(cfg.env).observations, tree["env"]["scene"]
    groups = {g: {n: s.cfg.model_dump(mode="json") for n, s in observed[g].items()} for g in read}
    tree["env"]["observations"] = {g: {"terms": t} for g, t in (groups | teacher.groups).items()}
    if evaluated := tree["eval"]["env"].get("observations"):
        tree["eval"]["env"]["observations"] = {g: evaluated[g] for g in read if g in evaluated}
    tree["algo"] |= {"teacher": str(teacher.checkpoint), "critic": {"groups": [*teacher.groups]}}
    copies = teacher.checkpoint.parent.parent / CODE
    with naming("algo.teacher"):
        require_same(teacher.acting, _acting(cfg))
        for table, sensors in teacher.sensors.items():
            for name, sensor in sensors.items():
                own = scene[table].get(name) or sensor | dict.fromkeys(_NOISE & sensor.keys(), 0.0)
                if any(own[key] != sensor[key] for key in sensor.keys() - _NOISE):
                    raise ConfigError(
                        f"it reads a sensor {name!r} that is unlike this task's; rename this task's"
                    )
                scene[table][name] = own
        try:
            taught = checked(tree)
        except ConfigError as error:
            hint = f". Its own modules are in {copies}" if copies.exists() else ""
            raise ConfigError(f"{error}{hint}") from error
    for name, settings in teacher.commands.items():
        if _commands(cfg).get(name) != settings:
            _log.warning(f"the teacher learned with other settings of the command {name!r}")
    for relative, file in own_modules().items():
        if (copy := copies / relative).is_file() and copy.read_bytes() != file.read_bytes():
            _log.warning(
                f"{file} is not as it was in the teacher's training ({copy}); the teacher's terms "
                "in it must still mean the same"
            )
    return taught


def load_teacher(cfg: Config, shape: EnvShape, layout: Tree) -> Network | None:
    """`shape` and `layout` are of the student's env."""
    if not isinstance(cfg.algo, DistillCfg) or (checkpoint := cfg.algo.teacher) is None:
        return None
    with naming("algo.teacher"):
        record = RunFolder(checkpoint.parent.parent).record()
        settings = record["config"]["algo"]
        algo = materialize(find_learner(settings["name"]), settings, "algo")
        names = {group: _GROUP.format(group) for group in actor_groups(algo)}
        trained = of_groups(record["layout"], names)
        shown = {group: layout["observations"][names[group]] for group in trained["observations"]}
        require_same(trained, layout | {"observations": shown})
        dims = {group: shape.observation_dims[name] for group, name in names.items()}
        own_shape = replace(shape, observation_dims=dims, actor_groups=tuple(names))
        network = algo.make_actor(own_shape, torch.Generator())
        network.load_state_dict(load_checkpoint(checkpoint)["learner"]["actor"])
    return network.requires_grad_(False)


def _commands(cfg: Config) -> dict[str, Tree]:
    return {n: spec.portable_params for n, spec in find_env_terms(cfg.env).commands.items()}


def _acting(cfg: Config) -> Tree:
    interface = policy_interface(cfg)["env"]
    return {
        "env": {
            "actions": interface["actions"],
            "scene": {"entities": interface["scene"]["entities"]},
        }
    }
