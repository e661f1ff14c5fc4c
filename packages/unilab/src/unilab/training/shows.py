"""What can be watched or filmed: a run, a shipped demo, or a task without a policy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.threads import one_torch_thread
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.training.building import Policy, built_layout, first_envs, load_policy, open_env, place
from unilab.training.config.loading import as_tree, listed, load_config
from unilab.training.config.schema import Config
from unilab.training.config.stored import evaluation_config, require_same
from unilab.training.demos import read_demo
from unilab.training.evaluation import trained
from unilab.training.run_folder import RunFolder
from unisim import Camera, Marker, Reading


@dataclass(frozen=True)
class Show:
    cfg: Config
    env: ManagerBasedRlEnv
    policy: Policy

    @property
    def camera(self) -> Camera:
        return Camera(**dict(self.cfg.camera))

    @torch.no_grad()
    @one_torch_thread()
    def step(self) -> None:
        self.env.step(self.policy(self.env.observations["actor"]))

    def pose(self) -> tuple[NDArray[np.floating], list[list[Marker]]]:
        """Each env's `qpos`, and the markers of its commands."""
        env, commands = self.env, self.env.commands.terms.values()
        markers = [[m for c in commands for m in c.markers(env, i)] for i in range(env.num_envs)]
        return env.bridge.read(Reading.QPOS).cpu().numpy(), markers


@dataclass(frozen=True)
class Crowd:
    """How many envs to show: `envs`, or else one, or with a catalog up to `variants`."""

    envs: int | None
    variants: int

    def generating_few(self, cfg: Config) -> Config:
        """A generated set starts the same at any length, so only those shown need be made."""
        catalog = cfg.env.fixed_model_variants
        if catalog is None or catalog.generate is None or catalog.explicit_variant_names:
            return cfg
        count = min(catalog.generate.count, self.envs or self.variants)
        generate = catalog.generate.model_copy(update={"count": count})
        change = {"fixed_model_variants": catalog.model_copy(update={"generate": generate})}
        return cfg.model_copy(update={"env": cfg.env.model_copy(update=change)})

    def of(self, cfg: Config) -> Config:
        catalog = cfg.env.fixed_model_variants
        usual = min(self.variants, len(catalog.names)) if catalog else 1
        return first_envs(cfg, self.envs or usual)


@contextmanager
def show_run(run: RunFolder, arguments: Sequence[str], crowd: Crowd) -> Iterator[Show]:
    cfg = crowd.of(run.evaluation_config(arguments))
    with trained(run, cfg) as (env, policy, _):
        yield Show(cfg, env, policy)


@contextmanager
def show_demo(task: str, arguments: Sequence[str], crowd: Crowd) -> Iterator[Show]:
    demo = read_demo(task)
    stored = as_tree(crowd.generating_few(load_config([f"task={task}"]))) | {"algo": demo.algo}
    cfg = crowd.of(evaluation_config(stored, None, arguments))
    placement = place(cfg)
    with open_env(cfg, placement) as env:
        require_same(demo.layout, built_layout(env, "actor"))
        checkpoint = {"learner": {"actor": demo.actor}}
        yield Show(cfg, env, load_policy(cfg, env, checkpoint, placement.learner))


@contextmanager
def show_task(arguments: Sequence[str], crowd: Crowd) -> Iterator[Show]:
    """The training's env, under actions of zero."""
    cfg = crowd.of(listed(crowd.generating_few(load_config(arguments))))
    with open_env(cfg) as env:

        def rest(observations: Tensor) -> Tensor:
            return observations.new_zeros(env.num_envs, env.action_dim)

        yield Show(cfg, env, rest)
