"""The replay buffer: the last `steps` steps of every env, on the learner's device."""

from typing import NamedTuple

import torch
from torch import Tensor

from unilab.rl.runtime.ring import RowLayout


class Batch(NamedTuple):
    """The value of `actions` is `rewards` + `discounts` * the value of the final observations."""

    actor_observations: Tensor
    critic_observations: Tensor
    final_actor_observations: Tensor
    final_critic_observations: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    valid: Tensor


class Replay:
    """Holds transitions of up to `n_step` steps. An invalid one is all zeros.

    A transition ends early where its episode does, and before a step that is invalid.
    """

    def __init__(
        self,
        layout: RowLayout,
        steps: int,
        num_envs: int,
        gamma: float,
        n_step: int,
        device: torch.device,
    ) -> None:
        self._layout, self._gamma, self._n_step = layout, gamma, n_step
        self._sizes = [layout.actor_dim, layout.critic_dim] * 2 + [layout.action_dim, 3]
        self._rows = torch.empty(steps, num_envs, sum(self._sizes), device=device)
        self._waiting = torch.empty(0, num_envs, layout.width, device=device)
        self.steps_added = 0

    def add(self, rows: Tensor) -> None:
        """`rows` is (steps, num_envs, width). The last `n_step - 1` wait for their successors."""
        window = torch.cat([self._waiting, rows])
        count = max(0, len(window) - self._n_step + 1)
        self._waiting = window[count:]
        for folded in self._fold(window, count):
            self._rows[self.steps_added % len(self._rows)] = folded
            self.steps_added += 1

    def sample(self, size: int, rng: torch.Generator) -> Batch:
        stored = self._rows[: self.steps_added].flatten(0, 1)
        chosen = torch.randint(len(stored), (size,), generator=rng, device=stored.device)
        *vectors, numbers = stored.index_select(0, chosen).split(self._sizes, dim=1)
        return Batch(*vectors, *numbers.unbind(1))

    def _fold(self, window: Tensor, count: int) -> Tensor:
        first = self._layout.split(window[:count])
        finals = torch.cat([first.final_actor_observations, first.final_critic_observations], -1)
        rewards, discounts = first.rewards, self._gamma * (1 - first.terminated)
        going = (first.terminated + first.truncated) == 0
        for offset in range(1, self._n_step):
            later = self._layout.split(window[offset : offset + count])
            going = going & (later.valid > 0)
            reached = [later.final_actor_observations, later.final_critic_observations]
            finals = torch.where(going[..., None], torch.cat(reached, -1), finals)
            rewards = torch.where(going, rewards + discounts * later.rewards, rewards)
            discounts = discounts * torch.where(going, self._gamma * (1 - later.terminated), 1.0)
            going = going & ((later.terminated + later.truncated) == 0)
        numbers = torch.stack([rewards, discounts, first.valid], -1)
        starts = (first.actor_observations, first.critic_observations)
        rows = torch.cat([*starts, finals, first.actions, numbers], -1)
        return torch.where(first.valid[..., None] > 0, rows, 0.0)
