"""The one place where tensors meet the backend's arrays.

A tensor from `read` is a live view: the next step or commit rewrites it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unisim import Constant, Reading, ResetPayload, ResetTerm, SimBackend, Write


class Bridge:
    """Attributes:
    derived: values worked out from the present state, by any key. Emptied when the state changes.
    """

    def __init__(self, backend: SimBackend, num_envs: int, device: torch.device) -> None:
        self.backend = backend
        self.num_envs = num_envs
        self.device = device
        self.derived: dict[object, Any] = {}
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

    def step(self, control: Tensor) -> None:
        self.backend.step(control.numpy())
        self.derived.clear()

    def commit(self, restart: Tensor, writes: Mapping[ResetTerm, tuple[Tensor, Tensor]]) -> None:
        arrays = {term: Write(mask.numpy(), rows.numpy()) for term, (mask, rows) in writes.items()}
        self.backend.commit(ResetPayload(restart.numpy(), arrays))
        self.derived.clear()

    def restore(self, snapshot: Mapping[str, NDArray[np.floating]]) -> None:
        self.backend.restore(snapshot)
        self.derived.clear()

    def _watch(self, readings: list[Reading]) -> None:
        frame = self.backend.watch(readings)
        self._readings: dict[Reading, Tensor] = frame.unpack(torch.from_numpy(frame.data))
        self.derived.clear()
