"""Answers the collector's observations with actions, and hands the learner what they led to.

Guarantees:

- Actions are served while an update runs, by a copy of the actor. `publish` replaces its weights
  between two answers, so no action comes from half an update.
- Every step is taken once, in order. When the ring is full the collector waits, so a rollout was
  acted by a policy at most `lag` updates older than the one that learns from it.
"""

from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy

import torch
from torch import Tensor

from unilab.base.process_device import CPU
from unilab.rl.env import EnvShape
from unilab.rl.memory import require_memory
from unilab.rl.networks import Actor
from unilab.rl.runtime.process import Collector
from unilab.rl.runtime.ring import Ring, RowLayout, finish_work


class ActionServer:
    """`rng` is the learner's, on its device. Serving begins at the first `take`."""

    def __init__(
        self,
        collector: Collector,
        env: EnvShape,
        actor: Actor,
        rng: torch.Generator,
        horizon: int,
        lag: int,
    ) -> None:
        self.layout = RowLayout.of(env)
        capacity = (lag + 1) * horizon + 1  # so that the collector goes on during `take`'s copy
        keys = "algo.horizon, algo.max_lag or env.num_envs"
        require_memory("the ring", capacity * env.num_envs * self.layout.width, env.device, keys)
        self._ring, handle = Ring.create(
            self.layout, capacity, env.num_envs, env.device, collector.ring_file
        )
        self._collector, self._horizon, self._lead = collector, horizon, lag * horizon
        self._device, self._learner_rng = rng.device, rng
        # Apple's mps has one command stream, which two threads cannot safely share.
        self._serving = self._device if self._device.type == "cuda" else CPU
        self._actor, self._served = actor, deepcopy(actor).requires_grad_(False).to(self._serving)
        self._rng: torch.Generator | None = None
        # On a stream of its own, an answer does not queue behind the update's kernels.
        self._stream = torch.cuda.Stream(self._device) if self._device.type == "cuda" else None
        self._answered = self._taken = 0
        collector.on_post = self._answer_if_due
        collector.send("ring", (handle, horizon))

    def take(self) -> Tensor:
        """The next `horizon` steps, (horizon, num_envs, width), on the learner's device."""
        if self._rng is None:
            self._begin()
        self._collector.wait_for(lambda: self._collector.posts > self._taken + self._horizon)
        with self._collector.changed:
            self._taken += self._horizon
            self._answer_if_due()
        rows = self._ring.copy_out(self._taken - self._horizon, self._horizon, self._device)
        finish_work(self._device)
        return rows

    def publish(self) -> None:
        """Serve from the actor's present weights."""
        finish_work(self._device)  # first, so that serving is not held up for the update's kernels
        with self._collector.changed:
            self._served.load_state_dict(self._actor.state_dict())
            finish_work(self._device)

    def _begin(self) -> None:
        """Only now are the learner's weights and random state those of its checkpoint."""
        self.publish()
        seed = torch.randint(2**31, (), generator=self._learner_rng, device=self._device)
        with self._collector.changed:
            self._rng = torch.Generator(self._serving).manual_seed(int(seed))
            self._answer_if_due()

    def _answer_if_due(self) -> None:
        step = self._answered
        has_room = step < self._taken + self._lead
        if self._rng is None or step == self._collector.posts or not has_room:
            return
        slot = self._ring[step]
        with torch.inference_mode(), self._on_stream():
            observations = slot.actor_observations.to(self._serving)
            actions, log_probs = self._served.sample(observations, self._rng)
            slot.actions.copy_(actions)
            slot.log_probs.copy_(log_probs)
            finish_work(self._device)
        self._answered += 1
        self._collector.give_turn()

    def _on_stream(self) -> AbstractContextManager[object]:
        if self._stream is None:
            return nullcontext()
        # A new thread is on GPU 0, and going back to it afterwards would open a context there.
        torch.cuda.set_device(self._device)
        return torch.cuda.stream(self._stream)
