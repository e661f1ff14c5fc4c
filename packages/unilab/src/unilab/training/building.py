"""From a config to its env, and from a checkpoint to its policy."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from os import PathLike, fspath
from typing import Any

import torch
from torch import nn

from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv, build_env
from unilab.training.config.loading import listed, load_config
from unilab.training.config.schema import Config


def make(task: str | PathLike[str], overrides: Sequence[str] = ()) -> ManagerBasedRlEnv:
    """The env of a built-in task or a task file, with overrides as on the command line.

    with unilab.make("go2_walk", overrides=["env.num_envs=64"]) as env:
        step = env.step(torch.zeros(env.num_envs, env.action_dim))
    """
    if isinstance(overrides, str):
        raise TypeError(f"overrides is a list of strings; write [{overrides!r}]")
    return open_env(load_config([f"task={fspath(task)}", *overrides]))


def open_env(cfg: Config) -> ManagerBasedRlEnv:
    return build_env(listed(cfg).env, cfg.sim.name, cfg.sim.options, cfg.training.seed)


def first_envs(cfg: Config, count: int) -> Config:
    """`cfg`, whose catalog is listed, with `count` envs and only the variants that they hold."""
    changes: dict[str, Any] = {"num_envs": count}
    if (catalog := cfg.env.fixed_model_variants) is not None:
        names = tuple(islice(cycle(catalog.explicit_variant_names or catalog.names), count))
        variants = tuple(variant for variant in catalog.variants or () if variant.name in names)
        update = {"variants": variants, "explicit_variant_names": names}
        changes["fixed_model_variants"] = catalog.model_copy(update=update)
    return cfg.model_copy(update={"env": cfg.env.model_copy(update=changes)})


def load_policy(cfg: Config, env: ManagerBasedRlEnv, checkpoint: Mapping[str, Any]) -> nn.Module:
    """Maps the actor's observations to its mean action."""
    actor = cfg.algo.make_actor(env.observation_dims["actor"], env.action_dim, torch.Generator())
    actor.load_state_dict(checkpoint["learner"]["actor"])
    return actor.requires_grad_(False).to(env.device)
