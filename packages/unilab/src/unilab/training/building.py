"""From a config to its env."""

from unilab.config.loading import listed
from unilab.config.schema import Config
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv, build_env
from unilab.rl.runtime.placement import Placement
from unilab.training.tensor_runtime import claim_hardware, resolve_on_policy_placement


def place(cfg: Config) -> Placement:
    """The devices of a command that does not train."""
    placement = resolve_on_policy_placement(cfg)
    claim_hardware(cfg, placement)
    return placement


def open_env(cfg: Config, placement: Placement | None = None) -> ManagerBasedRlEnv:
    carrier = (placement or place(cfg)).carrier
    return build_env(listed(cfg).env, cfg.sim.name, cfg.sim.options, cfg.training.seed, carrier)


def first_envs(cfg: Config, count: int) -> Config:
    """`cfg`, whose catalog is listed, with `count` envs and only the variants that they hold."""
    return cfg.model_copy(update={"env": cfg.env.with_envs(count)})
