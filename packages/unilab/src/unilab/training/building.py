"""From a config to its env, and from a checkpoint to its policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from os import PathLike, fspath
from typing import Any, Self

import torch
from torch import Tensor

from unilab.base.env_config import enabled
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv, build_env
from unilab.envs.plan import make_plan
from unilab.rl.runtime.placement import Placement
from unilab.training.config.loading import listed, load_config
from unilab.training.config.schema import Config
from unilab.training.config.tree import Tree
from unilab.training.tensor_runtime import claim_hardware, resolve_on_policy_placement
from unisim import BackendInfo, Difference, compare_with_files

Policy = Callable[[Tensor], Tensor]
"""From the actor's observations to its mean action, both on the env's device."""


def make(
    task: str | PathLike[str], overrides: Sequence[str] | Mapping[str, Any] = ()
) -> ManagerBasedRlEnv:
    """The env of a built-in task or a task file, with overrides as on the command line or a dict.

    with unilab.make("go2_walk", overrides=["env.num_envs=64"]) as env:
        step = env.step(torch.zeros(env.num_envs, env.action_dim))
    """
    if isinstance(overrides, str):
        raise TypeError(f"overrides is a list of strings; write [{overrides!r}]")
    if isinstance(overrides, Mapping):
        return open_env(load_config([f"task={fspath(task)}"], dict(overrides)))
    return open_env(load_config([f"task={fspath(task)}", *overrides]))


def place(cfg: Config) -> Placement:
    """The devices of a command that does not train."""
    placement = resolve_on_policy_placement(cfg)
    claim_hardware(cfg, placement)
    return placement


def open_env(cfg: Config, placement: Placement | None = None) -> ManagerBasedRlEnv:
    carrier = (placement or place(cfg)).carrier
    return build_env(listed(cfg).env, cfg.sim.name, cfg.sim.options, cfg.training.seed, carrier)


def differences_from_files(cfg: Config, variants: int = 1) -> tuple[Difference, ...]:
    """`cfg` has its catalog listed."""
    poses = {name: entity.joint_pos for name, entity in enabled(cfg.env.scene.entities).items()}
    count = min(variants, len(catalog.names)) if (catalog := cfg.env.fixed_model_variants) else 1
    return compare_with_files(make_plan(first_envs(cfg, count).env), poses, variants)


def built_layout(env: ManagerBasedRlEnv, group: str | None = None) -> Tree:
    """What only the built env can tell of a policy's inputs, in `group` or in all, and outputs."""
    return {
        "step_dt": round(env.step_dt, 12),
        "joints": {n: list(e.joint_names) for n, e in env.scene.entities.items() if e.joint_names},
        "actions": {
            name: [actuator.joint or actuator.name for actuator in term.actuators]
            for name, term in env.actions.terms.items()
        },
        "observations": {
            g: sizes for g, sizes in env.observer.term_sizes.items() if group in (None, g)
        },
    }


@dataclass(frozen=True)
class BuiltEnv:
    """What a run's record needs of its env, which may live in another process."""

    layout: Tree
    info: BackendInfo
    transfer: str

    @classmethod
    def of(cls, env: ManagerBasedRlEnv) -> Self:
        return cls(built_layout(env), env.backend.info, env.bridge.transfer.label)


def first_envs(cfg: Config, count: int) -> Config:
    """`cfg`, whose catalog is listed, with `count` envs and only the variants that they hold."""
    changes: dict[str, Any] = {"num_envs": count}
    if (catalog := cfg.env.fixed_model_variants) is not None:
        names = tuple(islice(cycle(catalog.explicit_variant_names or catalog.names), count))
        variants = tuple(variant for variant in catalog.variants or () if variant.name in names)
        update = {"variants": variants, "explicit_variant_names": names}
        changes["fixed_model_variants"] = catalog.model_copy(update=update)
    return cfg.model_copy(update={"env": cfg.env.model_copy(update=changes)})


def load_policy(
    cfg: Config, env: ManagerBasedRlEnv, checkpoint: Mapping[str, Any], device: torch.device
) -> Policy:
    actor = cfg.algo.make_actor(env.observation_dims["actor"], env.action_dim, torch.Generator())
    actor.load_state_dict(checkpoint["learner"]["actor"])
    actor.requires_grad_(False).to(device)
    return lambda observations: actor(observations.to(device)).to(env.device)
