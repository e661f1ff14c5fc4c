"""The one place where tensors meet the backend's arrays.

A tensor from `read` is a live view: the next step or commit rewrites it.
"""

from collections.abc import Callable, Mapping
from itertools import chain
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.transfer import choose_transfer
from unisim import BackendKind, Constant, Rays, Reading, ResetPayload, ResetTerm, SimBackend, Write

T = TypeVar("T")


class Bridge:
    """Attributes:
    derived: values worked out from the present state, by any key. Emptied when the state changes.
    backend_s: how long the host has spent in the backend's steps and commits.
    """

    def __init__(
        self, backend: SimBackend, kind: BackendKind, num_envs: int, device: torch.device
    ) -> None:
        self.backend = backend
        self.num_envs = num_envs
        self.device = device
        self.transfer = choose_transfer(kind, device)
        self.derived: dict[object, Any] = {}
        self.backend_s = 0.0
        self._tables: dict[ResetTerm | Constant, Tensor] = {}
        self._watch([Reading.DIVERGED, Reading.QPOS, Reading.QVEL])

    def read(self, reading: Reading) -> Tensor:
        """The backend computes a reading only from the first time that a term asks for it."""
        if reading not in self._readings:
            self._watch([*self._readings, reading])
        return self._readings[reading]

    def table(self, name: ResetTerm | Constant) -> Tensor:
        """Nominal model values, with a row for each env. Never write to them."""
        if name not in self._tables:
            if isinstance(name, ResetTerm):
                rows = self.backend.get_reset_term_default(name)
            else:
                rows = self.backend.get_constant(name)
            tensor = torch.tensor(rows, dtype=torch.float32, device=self.device)
            self._tables[name] = tensor.expand(self.num_envs, *rows.shape[1:])
        return self._tables[name]

    def once_a_step(self, compute: Callable[..., T], *arguments: Any) -> T:
        """`compute(*arguments)`, which is worked out only once for the present state."""
        if (key := (compute, arguments)) not in self.derived:
            self.derived[key] = compute(*arguments)
        return self.derived[key]

    def tensors(self) -> list[Tensor]:
        """All that has been handed out for the present state."""
        derived = [value for value in self.derived.values() if isinstance(value, Tensor)]
        return [*self._readings.values(), *self._tables.values(), *derived]

    def step(self, control: Tensor) -> None:
        self._call(self.backend.step, self.transfer.send([control])[0])

    def commit(self, restart: Tensor, writes: Mapping[ResetTerm, tuple[Tensor, Tensor]]) -> None:
        restarted, *parts = self.transfer.send([restart, *chain(*writes.values())])
        arrays = dict(zip(writes, map(Write, parts[::2], parts[1::2]), strict=True))
        self._call(self.backend.commit, ResetPayload(restarted, arrays))

    def cast_rays(self, rays: Rays, poses: Tensor, mask: Tensor) -> Tensor:
        began = perf_counter()
        distances = self.backend.cast_rays(rays, *self.transfer.send([poses, mask]))
        self.backend_s += perf_counter() - began
        return self.transfer.fetch(distances)

    def restore(self, snapshot: Mapping[str, NDArray[np.floating]]) -> None:
        self._call(self.backend.restore, snapshot)

    def _call(self, change: Callable[[T], None], argument: T) -> None:
        began = perf_counter()
        change(argument)
        self.backend_s += perf_counter() - began
        self.transfer.receive()
        self.derived.clear()

    def _watch(self, readings: list[Reading]) -> None:
        frame = self.backend.watch(readings)
        self._readings: dict[Reading, Tensor] = frame.unpack(self.transfer.attach(frame.data))
        self.derived.clear()
