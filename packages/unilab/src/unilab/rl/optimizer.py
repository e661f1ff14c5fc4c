"""AdamW on one flat vector, with gradient clipping and a guard against non-finite updates.

It does what `torch.optim.AdamW` does, and the tests hold it to that. It exists because with
networks this small the cost of an update is the number of operations, and because here the rate
and the decision to skip stay on the device.
"""

from collections.abc import Iterable, Mapping
from math import inf

import torch
from torch import Tensor, nn

from unilab.rl.ranks import ALONE, Ranks


class Adam:
    """The parameters become views of one vector; do not move them to another device afterwards.

    Attributes:
        rate: the learning rate, to be changed in place.
        skipped: how many updates were left out because the loss or its gradient was not finite.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        rate: float,
        max_grad_norm: float = inf,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        ranks: Ranks = ALONE,
    ) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._flat = torch.cat([parameter.detach().flatten() for parameter in self._parameters])
        views = self._flat.split([parameter.numel() for parameter in self._parameters])
        for parameter, view in zip(self._parameters, views, strict=True):
            parameter.data = view.view_as(parameter)
        self._max_grad_norm, self._betas = max_grad_norm, betas
        self._weight_decay, self._ranks = weight_decay, ranks
        self._first, self._second = torch.zeros_like(self._flat), torch.zeros_like(self._flat)
        self._steps, self.skipped = self._flat.new_zeros(()), self._flat.new_zeros(())
        self.rate = self._flat.new_full((), rate)

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`, averaged over the ranks."""
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            packed = self._ranks.mean(torch.cat([part.flatten() for part in (*parts, loss)]))
            gradient = packed[:-1]
            norm = gradient.norm()
            sound = (norm + packed[-1]).isfinite()
            clipped = gradient * (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
            gradient, taken = torch.where(sound, clipped, 0.0), sound.float()
            self.skipped += 1 - taken
            self._steps += taken
            beta1, beta2 = self._betas
            self._first.lerp_(gradient, (1 - beta1) * taken)
            self._second.lerp_(gradient.square(), (1 - beta2) * taken)
            steps = self._steps.clamp(min=1)
            spread = (self._second / (1 - beta2**steps)).sqrt_().add_(1e-8)
            if self._weight_decay:
                self._flat *= 1 - taken * self.rate * self._weight_decay
            self._flat -= self._first / spread * (taken * self.rate / (1 - beta1**steps))

    def state_dict(self) -> dict[str, Tensor]:
        return {
            "first": self._first,
            "second": self._second,
            "steps": self._steps,
            "skipped": self.skipped,
            "rate": self.rate,
        }

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(saved[name])
