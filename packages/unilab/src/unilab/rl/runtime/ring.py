"""The ring: a fixed number of slots that two processes share, each one step of all envs.

Step `t` lies in slot `t % capacity`. Its observations are posted with step `t - 1`, the learner
answers with its actions, and the collector adds what they led to. A slot has one writer at a time,
and nothing is pickled: whose turn it is goes over a socket, as a message with no content.

The memory has no name, so none can be left behind, and the size of /dev/shm does not limit it.
"""

import mmap
import os
import tempfile
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.multiprocessing.reductions import reduce_tensor

from unilab.base.step import Observations, Step
from unilab.rl.env import EnvShape, join


class Transitions(NamedTuple):
    """Views of the columns of some rows. Flags are 0 or 1. `log_probs` are the acting policy's."""

    actor_observations: Tensor
    critic_observations: Tensor
    final_actor_observations: Tensor
    final_critic_observations: Tensor
    actions: Tensor
    log_probs: Tensor
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor


@dataclass(frozen=True)
class RowLayout:
    """One transition of one env as one row of float32, so that it moves in one copy."""

    actor_dim: int
    critic_dim: int
    action_dim: int
    actor_groups: tuple[str, ...] = ("actor",)
    critic_groups: tuple[str, ...] = ("critic",)

    @classmethod
    def of(cls, env: EnvShape) -> Self:
        sizes = (sum(inputs.values()) for inputs in (env.actor_inputs, env.critic_inputs))
        actor_dim, critic_dim = sizes
        return cls(actor_dim, critic_dim, env.action_dim, env.actor_groups, env.critic_groups)

    @property
    def width(self) -> int:
        return 2 * (self.actor_dim + self.critic_dim) + self.action_dim + 5

    def split(self, rows: Tensor) -> Transitions:
        sizes = [self.actor_dim, self.critic_dim] * 2 + [self.action_dim, 5]
        *vectors, numbers = rows.split(sizes, dim=-1)
        return Transitions(*vectors, *numbers.unbind(-1))


@dataclass(frozen=True)
class RingHandle:
    """What another process needs to open a ring. `cuda_ipc` is None for one in host memory."""

    layout: RowLayout
    shape: tuple[int, int, int]
    cuda_ipc: Any


def nameless_file() -> int:
    """An empty file in memory, to be inherited by the collector and to hold a host ring."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("unilab-ring")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Ring:
    def __init__(self, layout: RowLayout, rows: Tensor) -> None:
        self.layout = layout
        self.capacity = len(rows)
        self._rows = rows
        self._slots = [layout.split(slot) for slot in rows]

    @classmethod
    def create(
        cls, layout: RowLayout, capacity: int, num_envs: int, carrier: torch.device, file: int
    ) -> tuple[Self, RingHandle]:
        shape = (capacity, num_envs, layout.width)
        if carrier.type == "cuda":
            rows = torch.empty(shape, device=carrier)
            return cls(layout, rows), RingHandle(layout, shape, reduce_tensor(rows))
        os.ftruncate(file, 4 * prod(shape))
        handle = RingHandle(layout, shape, None)
        return cls.open(handle, file), handle

    @classmethod
    def open(cls, handle: RingHandle, file: int) -> Self:
        if handle.cuda_ipc is not None:
            rebuild, arguments = handle.cuda_ipc
            return cls(handle.layout, rebuild(*arguments))
        memory = mmap.mmap(file, 4 * prod(handle.shape))
        return cls(handle.layout, torch.frombuffer(memory, dtype=torch.float32).view(handle.shape))

    def __getitem__(self, step: int) -> Transitions:
        return self._slots[step % self.capacity]

    def post_observations(self, step: int, observations: Observations) -> None:
        self[step].actor_observations.copy_(join(observations, self.layout.actor_groups))
        self[step].critic_observations.copy_(join(observations, self.layout.critic_groups))

    def post_outcome(self, step: int, outcome: Step) -> None:
        """Completes `step`, and begins the next."""
        slot, final = self[step], outcome.final_observations
        slot.final_actor_observations.copy_(join(final, self.layout.actor_groups))
        slot.final_critic_observations.copy_(join(final, self.layout.critic_groups))
        slot.rewards.copy_(outcome.reward)
        slot.terminated.copy_(outcome.terminated)
        slot.truncated.copy_(outcome.truncated)
        slot.valid.copy_(outcome.valid)
        self.post_observations(step + 1, outcome.observations)

    def copy_out(self, step: int, count: int, device: torch.device) -> Tensor:
        """The rows of `count` steps from `step` on, (count, num_envs, width), on `device`."""
        start = step % self.capacity
        wrapped = max(0, start + count - self.capacity)
        return torch.cat([self._rows[start : start + count], self._rows[:wrapped]]).to(device)


def finish_work(device: torch.device) -> None:
    """Wait for this thread's queued work, before another thread or process is told to go on."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
