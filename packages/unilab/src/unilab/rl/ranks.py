"""The processes that train one policy together, as `torchrun` starts them.

Every rank has its own envs and the same weights. All ranks must make the same calls in the same
order. With one rank, nothing is sent and `torch.distributed` is never started.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from unilab.base.errors import ConfigError, ProcessError

T = TypeVar("T")

PATIENCE = timedelta(minutes=10)
"""How long a rank waits for one that is silent. One that has exited is noticed at once."""


@dataclass(frozen=True)
class Ranks:
    """This process's place among all ranks, and among those on its machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        names = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
        if "RANK" not in os.environ:
            return cls()
        try:
            return cls(*(int(os.environ.get(name, unset)) for name, unset in names.items()))
        except ValueError as error:
            raise ConfigError(
                f"{', '.join(names)} must be whole numbers, as torchrun sets them ({error})"
            ) from error

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def seed(self, seed: int) -> int:
        """This rank's own. The stride keeps it apart from the seeds of a sweep."""
        return (seed + self.rank * 0x9E3779B1) % 2**32

    @contextmanager
    def joined(self, learner: torch.device) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        backend = "cpu:gloo,cuda:nccl" if learner.type == "cuda" else "gloo"
        try:
            dist.init_process_group(backend, timeout=PATIENCE)
        except (ValueError, RuntimeError) as error:
            raise ProcessError(
                f"rank {self.rank} of {self.size} cannot reach the others ({_gist(error)}); start "
                "all of them with torchrun"
            ) from error
        try:
            yield
            # gloo's threads need the GIL to let go of a message, and older torch holds it while it
            # waits for them to end. So they get a turn, and the last message stays ours.
            with self._watching():
                last: Any = dist.barrier(async_op=True)
                last.wait()
        finally:
            dist.destroy_process_group()

    def mean(self, values: Tensor) -> Tensor:
        return values if self.size == 1 else self._reduce(values, dist.ReduceOp.SUM) / self.size

    def max(self, values: Tensor) -> Tensor:
        return values if self.size == 1 else self._reduce(values, dist.ReduceOp.MAX)

    def gather(self, value: T) -> list[T]:
        """Every rank's value on the first rank, and nothing on the others."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size * self.is_first
        with self._watching():
            dist.gather_object(value, values or None)
        return values

    def from_first(self, value: T) -> T:
        box = [value]
        if self.size > 1:
            with self._watching():
                dist.broadcast_object_list(box, src=0)
        return box[0]

    def _reduce(self, values: Tensor, how: dist.ReduceOp.RedOpType) -> Tensor:
        shared = values.to(values.device if values.is_cuda else "cpu", copy=True)
        with self._watching():
            dist.all_reduce(shared, how)
        return shared.to(values.device)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise ProcessError(
                f"rank {self.rank} lost another rank ({_gist(error)}); see that rank's output, "
                "then continue from the last checkpoint with `unilab resume`"
            ) from error


ALONE = Ranks()


def _gist(error: Exception) -> str:
    return str(error).strip().splitlines()[0].rpartition("] ")[2].partition(". ")[0]
