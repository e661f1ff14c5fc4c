"""The env: a task's managers around one backend.

Guarantees:

- An episode that ends is reset within the same step, by the same path as `reset`. The first
  observation after it shows the new episode: poses, sensors, commands and history.
- A step makes one backend step and at most one commit. A reset leaves every other env as it was.
- An env whose action, physics, reward or observation is not finite is reset, marked invalid and
  counted. Too many of them raise `DivergenceError`.
- On the CPU, a seed fixes every result bit for bit, whatever the number of physics threads.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.env_config import EnvCfg
from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming
from unilab.base.process_device import CPU
from unilab.base.step import Observations, Step
from unilab.base.tensors import assign
from unilab.base.threads import one_torch_thread
from unilab.envs.divergence import PHYSICS, DivergenceMonitor
from unilab.envs.plan import make_plan
from unilab.envs.statistics import Statistics
from unilab.envs.term_lookup import EnvTerms, find_env_terms
from unilab.managers.action import ActionManager
from unilab.managers.command import CommandManager
from unilab.managers.curriculum import CurriculumManager
from unilab.managers.env import Env
from unilab.managers.event import EventManager
from unilab.managers.motor import MotorManager
from unilab.managers.observation import ObservationManager
from unilab.managers.reward import RewardManager
from unilab.managers.termination import TerminationManager
from unilab.process_context import usable_cores
from unisim import Reading, ScenePlan, create_backend, find_backend

_log = logging.getLogger("unilab")
_HUGE = 1e12  # beyond this, a sum of squares no longer fits in float32


@one_torch_thread()
def build_env(
    cfg: EnvCfg,
    backend_name: str = "mujoco",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    carrier: torch.device = CPU,
    rank: int = 0,
    world_size: int = 1,
    threads: int | None = None,
) -> "ManagerBasedRlEnv":
    """Check terms, build the backend, and return the env, reset. A failure leaves nothing open.

    Unless `options` say otherwise, the backend gets `threads`, or else one for each usable core.
    """
    options = dict(options or {})
    if (name := find_backend(backend_name).threads_option) and options.get(name) is None:
        options[name] = threads or usable_cores()
    terms = find_env_terms(cfg)
    plan = make_plan(cfg, rank, world_size)
    backend = create_backend(backend_name, plan, options, str(carrier))
    try:
        if plan.variants is not None and not backend.capabilities.supports_fixed_variants:
            raise ConfigError(
                f"env.fixed_model_variants is set, but the {backend_name} backend does not declare "
                "supports_fixed_variants; choose a backend that does, or remove the catalog"
            )
        for note in backend.info.notes:
            _log.warning(note)
        bridge = Bridge(backend, find_backend(backend_name).kind, cfg.num_envs, carrier)
        return ManagerBasedRlEnv(cfg, terms, plan, bridge, seed, world_size)
    except BaseException:
        backend.close()
        raise


class ManagerBasedRlEnv(Env):
    """Made by `unilab.make`. It starts reset, so `observations` can be acted on at once."""

    actions: ActionManager
    commands: CommandManager
    rewards: RewardManager
    terminations: TerminationManager
    _is_continued = False  # whether its episodes are a checkpoint's

    def __init__(
        self, cfg: EnvCfg, terms: EnvTerms, plan: ScenePlan, bridge: Bridge, seed: int, ranks: int
    ) -> None:
        super().__init__(cfg, bridge, seed)
        self.plan = plan
        self.backend = bridge.backend
        self._envs_of_all_ranks = cfg.num_envs * ranks
        self.variant_of_env: list[str] | None = None
        if plan.variants is not None:
            self.variant_of_env = [plan.variants.names[i] for i in plan.variants.assignment]
        self.commands = CommandManager(self, terms.commands)
        self.actions = ActionManager(self, terms.actions)
        self.motors = MotorManager(self, terms.motors)
        self.events = EventManager(self, terms.events)
        self.terminations = TerminationManager(self, terms.terminations)
        self.rewards = RewardManager(self, terms.rewards)
        self.curriculum = CurriculumManager(self, terms.curriculum)
        self.observer = ObservationManager(self, terms.observations)
        self.action_dim = self.actions.dim
        self.observation_dims = self.observer.dims
        self._statistics = Statistics(self)
        self.divergence = DivergenceMonitor(self, self.variant_of_env)
        self._everyone = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)

        self.curriculum.at_startup(self._everyone)
        self.observer.advance()  # draws the noise of the first observation
        self.transaction.restart(self._everyone)
        self.events.at_startup(self._everyone)
        self.transaction.keep_as_start()
        with blaming("the first reset"):
            self.reset()

    @property
    def observations(self) -> Observations:
        """A copy of the present observations."""
        return self.observer.read()

    @torch.no_grad()
    def reset(self, mask: Tensor | None = None) -> Observations:
        """Start new episodes where `mask` (num_envs,) is true, or everywhere."""
        if mask is not None and (mask.dtype != torch.bool or mask.shape != (self.num_envs,)):
            raise ValueError(f"the mask must be a bool tensor of shape ({self.num_envs},)")
        self._restart(self._everyone if mask is None else mask.to(self.device).contiguous())
        return self.observations

    @torch.no_grad()
    @one_torch_thread()
    def step(
        self, action: Tensor | NDArray[Any], _watcher: Callable[[], None] | None = None
    ) -> Step:
        """Apply `action` (num_envs, action_dim). Scores watch the result before any reset."""
        if not isinstance(action, Tensor):
            action = torch.from_numpy(np.array(action, np.float32)).to(self.device)
        if action.shape != (self.num_envs, self.action_dim):
            raise ValueError(
                f"the action must have shape {(self.num_envs, self.action_dim)}, "
                f"not {tuple(action.shape)}"
            )
        self.motors.simulate(self.actions.apply(action))
        self.transaction.forget_staged()
        self.steps_taken += 1
        self.episode_step += 1
        self.total_steps += self._envs_of_all_ranks
        self.scene.advance(self.step_dt, self.steps_taken)
        self.terminations.compute()
        reward = self.rewards.compute()
        if _watcher is not None:
            _watcher()
        self.commands.advance()
        self.observer.advance()
        final = observations = self.observations

        diverged = self._find_diverged(reward, final)
        terminated, truncated = self.terminations.terminated, self.terminations.truncated
        ended = terminated | truncated | diverged
        has_ended, has_diverged = _have_any(ended, diverged)
        if has_diverged:
            self._blame(diverged, reward)
            terminated, truncated = terminated & ~diverged, truncated | diverged
        self._statistics.add_step(reward)
        self.curriculum.advance(ended)
        self.events.at_intervals()
        if has_ended:
            self._statistics.add_episodes(ended)
            self._restart(ended)
            observations = self.observations
        elif self.transaction.pending:
            self.observer.refresh(self.transaction.commit(), ended)
            observations = self.observations
        if has_diverged:
            for group, values in final.items():
                assign(values, diverged, observations[group])
        self.divergence.tick()
        return Step(observations, final, reward, terminated.clone(), truncated.clone(), ~diverged)

    def stagger_episodes(self) -> None:
        """Cut the present episodes short at random, so that the envs do not all end together.

        Nor should some end at every step, since resetting one costs nearly as much as resetting
        many. So from now on an episode may time out up to 2 % early, at a step that others share.
        """
        self._is_staggered = True
        self.terminations.grid = max(1, self.max_episode_steps // 50)
        self.episode_step.copy_((self.rand() * self.max_episode_steps).long())

    def pop_log(self) -> dict[str, float]:
        """Statistics since the last call."""
        levels = {f"curriculum/{name}": float(v) for name, v in self.curriculum.levels.items()}
        return {**self._statistics.pop(), **levels, "env/diverged": float(self.divergence.total)}

    def state_dict(self) -> dict[str, Any]:
        """Everything needed to carry on from this step, as tensors, numbers and strings."""
        return {
            "tensors": self.state.state_dict(),
            "rng": self.rng.get_state(),
            "world": self._world,
            "steps_taken": self.steps_taken,
            "is_staggered": self._is_staggered,
            "time_limit_grid": self.terminations.grid,
            "physics": {name: torch.from_numpy(a) for name, a in self.backend.snapshot().items()},
        }

    @torch.no_grad()
    def load_state_dict(self, saved: Mapping[str, Any], same_task: bool = True) -> bool:
        """Carry on from a `state_dict`, and say whether its episodes could be continued.

        In a changed task, or on another backend, only curricula and counters carry over.
        """
        self.steps_taken = saved["steps_taken"]
        whole = self.state.load_state_dict(saved["tensors"])
        if saved["rng"].shape == self.rng.get_state().shape:  # it differs between kinds of device
            self.rng.set_state(saved["rng"])
        if not (whole and same_task and saved["world"] == self._world):
            self.curriculum.at_startup(self._everyone)
            self.transaction.restart(self._everyone)
            self.events.at_startup(self._everyone)
            self.transaction.rewrite_layers()
            self.reset()
            return False
        self.terminations.grid = saved["time_limit_grid"]
        self._is_staggered = saved.get("is_staggered", False)
        self.transaction.rewrite_layers()
        self.transaction.commit()
        self.bridge.restore({name: tensor.numpy() for name, tensor in saved["physics"].items()})
        self._is_continued = True
        return True

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _world(self) -> str:
        info, layout = self.backend.info, self.backend.layout
        return f"{info.name} {info.executor} {self.num_envs} {layout.nq} {layout.nv} {layout.nu}"

    def _restart(self, mask: Tensor) -> None:
        """The one reset path. Whatever interval events have staged goes in the same commit."""
        assign(self.episode_step, mask, 0)
        self.transaction.restart(mask)
        self.events.at_reset(mask)
        if self.scene.terrain is not None:
            self.scene.terrain.place(mask, self.uniform((-1.0, 1.0), (-1.0, 1.0)))
        self.commands.resample(mask)
        changed = self.transaction.commit()
        for sensor in self.scene.ray_sensors.values():
            sensor.restart(mask, self.chosen(mask))
        for part in (
            self.scene,
            self.commands,
            self.actions,
            self.motors,
            self.events,
            self.terminations,
            self.rewards,
            self.curriculum,
            self.observer,
            self._statistics,
        ):
            part.reset(mask)
        self.observer.refresh(changed, mask)

    def _find_diverged(self, reward: Tensor, observations: Observations) -> Tensor:
        """The envs whose sample is unusable."""
        total = reward + self.actions.current.sum(1)
        for values in observations.values():
            total += values.sum(1)
        return _is_wild(total.add_(self.bridge.read(Reading.DIVERGED), alpha=2 * _HUGE))

    def _blame(self, diverged: Tensor, reward: Tensor) -> None:
        """Record why these envs diverged, and zero their reward."""
        physics = self.bridge.read(Reading.DIVERGED) > 0
        causes = {"the action": _is_wild(self.actions.current.sum(1)), PHYSICS: physics}
        for spec, rate in zip(self.rewards.specs.values(), self.rewards.rates, strict=True):
            causes[spec.key] = _is_wild(rate)
        for key, values in self.observer.values.items():
            causes[key] = _is_wild(values.sum(1))
        self.divergence.record(diverged, causes)
        assign(reward, diverged, 0.0)
        assign(self.rewards.rates.T, diverged, 0.0)


def _have_any(ended: Tensor, diverged: Tensor) -> list[bool]:
    """On a GPU this is the step's one wait. Not knowing would cost a whole reset at every step."""
    if ended.is_cpu:
        return [bool(mask.numpy().any()) for mask in (ended, diverged)]
    return torch.stack([ended, diverged]).any(1).tolist()


def _is_wild(values: Tensor) -> Tensor:
    return ~(values.abs() < _HUGE)
