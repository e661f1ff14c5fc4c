"""How long each part of a contact sensor has been in the air or in contact."""

from collections.abc import Callable

import torch
from torch import Tensor

from unilab.base.state import StateStore
from unilab.base.tensors import assign

TOUCH_N = 1.0


class ContactTimes:
    """Tensors of shape (num_envs, parts). Contact is looked at once a step, at its end.

    Attributes:
        air_s, contact_s: how long the present flight or contact has lasted. The other is zero.
        landed_s: how long the flight that ended in this step was, and else zero.
    """

    def __init__(self, forces: Callable[[], Tensor], state: StateStore) -> None:
        self._forces = forces
        self.air_s, self.contact_s, self.landed_s = (
            state.keep(name, torch.zeros_like(self.touching, dtype=torch.float32))
            for name in ("air_s", "contact_s", "landed_s")
        )

    @property
    def touching(self) -> Tensor:
        return self._forces().square().sum(2) > TOUCH_N**2

    def advance(self, step_dt: float) -> None:
        touching = self.touching
        torch.mul(self.air_s, touching, out=self.landed_s)
        self.air_s.add_(step_dt).masked_fill_(touching, 0.0)
        self.contact_s.add_(step_dt).mul_(touching)

    def reset(self, mask: Tensor) -> None:
        for times in (self.air_s, self.contact_s, self.landed_s):
            assign(times, mask, 0.0)
