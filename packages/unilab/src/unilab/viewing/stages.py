"""What can be watched or filmed: a run, a shipped demo, or a task without a policy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.step import Observations
from unilab.base.threads import one_torch_thread
from unilab.config.loading import as_tree, listed, load_config
from unilab.config.overrides import Arguments
from unilab.config.schema import Config
from unilab.config.stored import evaluation_config
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.runs.policy import Policy
from unilab.runs.run_folder import RunFolder
from unilab.training.building import first_envs, open_env, place
from unilab.training.evaluation import fitting_policy, trained
from unilab.viewing.demos import read_demo
from unisim import Camera, Marker, Picture, Reading


@dataclass(frozen=True)
class Stage:
    """An env with the policy that acts in it."""

    cfg: Config
    env: ManagerBasedRlEnv
    policy: Callable[[Observations], Tensor]

    @property
    def camera(self) -> Camera:
        return Camera(**dict(self.cfg.camera))

    @torch.no_grad()
    @one_torch_thread()
    def step(self) -> None:
        step = self.env.step(self.policy(self.env.observations))
        self._forget(step.terminated | step.truncated)

    def reset(self) -> None:
        self.env.reset()
        self._forget(None)

    def _forget(self, ended: Tensor | None) -> None:
        if isinstance(self.policy, Policy):
            self.policy.reset(ended)

    def pose(self) -> tuple[NDArray[np.floating], list[list[Marker]], NDArray[np.floating] | None]:
        """Each env's `qpos`, the markers of its commands and rays, and its mocap bodies' poses."""
        env, commands = self.env, self.env.commands.terms.values()
        markers = [[m for c in commands for m in c.markers(env, i)] for i in range(env.num_envs)]
        for sensor in env.scene.ray_sensors.values():
            markers = [a + b for a, b in zip(markers, sensor.markers(), strict=True)]
        qpos, mocap = env.bridge.read(Reading.QPOS), env.transaction.mocap_poses()
        return qpos.cpu().numpy(), markers, None if mocap is None else mocap.cpu().numpy()

    def pictures(self) -> list[list[Picture]]:
        """What each env's ray sensors see."""
        sensors = self.env.scene.ray_sensors.items()
        return [[s.picture(name, i) for name, s in sensors] for i in range(self.env.num_envs)]


@dataclass(frozen=True)
class EnvCount:
    """How many envs to show: `envs`, or else one, or with a catalog up to `variants`."""

    envs: int | None
    variants: int

    def with_few_variants(self, cfg: Config) -> Config:
        """A generated set starts the same at any length, so only those shown need be made."""
        catalog = cfg.env.fixed_model_variants
        if catalog is None or catalog.generate is None or catalog.explicit_variant_names:
            return cfg
        shown = min(catalog.generate.count, self.envs or self.variants)
        generate = catalog.generate.model_copy(update={"count": shown})
        change = {"fixed_model_variants": catalog.model_copy(update={"generate": generate})}
        return cfg.model_copy(update={"env": cfg.env.model_copy(update=change)})

    def of(self, cfg: Config) -> Config:
        catalog = cfg.env.fixed_model_variants
        usual = min(self.variants, len(catalog.names)) if catalog else 1
        return first_envs(cfg, self.envs or usual)


@contextmanager
def stage_run(run: RunFolder, arguments: Arguments, count: EnvCount) -> Iterator[Stage]:
    cfg = count.of(run.evaluation_config(arguments))
    with trained(run, cfg) as (env, policy, _):
        yield Stage(cfg, env, policy)


@contextmanager
def stage_demo(task: str, arguments: Arguments, count: EnvCount) -> Iterator[Stage]:
    demo = read_demo(task)
    stored = as_tree(count.with_few_variants(load_config([f"task={task}"]))) | {"algo": demo.algo}
    cfg = count.of(evaluation_config(stored, None, arguments))
    placement = place(cfg)
    with open_env(cfg, placement) as env:
        yield Stage(cfg, env, fitting_policy(cfg, env, demo.layout, demo.actor, placement.learner))


@contextmanager
def stage_task(arguments: Arguments, count: EnvCount) -> Iterator[Stage]:
    """The training's env, under actions of zero."""
    cfg = count.of(listed(count.with_few_variants(load_config(arguments))))
    with open_env(cfg) as env:
        rest = torch.zeros(env.num_envs, env.action_dim, device=env.device)
        yield Stage(cfg, env, lambda _: rest)
