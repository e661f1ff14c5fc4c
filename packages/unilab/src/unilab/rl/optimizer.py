"""AdamW and Muon on one flat vector, with gradient clipping and a guard against non-finite updates.

Adam does what `torch.optim.AdamW` does, and the tests hold it to that. It exists because with
networks this small the cost of an update is the number of operations, and because here the rate
and the decision to skip stay on the device.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from math import inf, sqrt

import torch
from torch import Tensor, nn

from unilab.base.kernel import kernel_for
from unilab.rl import fused
from unilab.rl.ranks import ALONE, Ranks
from unilab.rl.symmetry import Mirror

# Steps X <- a X + (b G + c G G) X, with G = X X', take every singular value to near 1.
_NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ = 5, (3.4445, -4.7750, 2.0315)
_MUON_SIZE = 0.4  # the root mean square of a matrix's step, in learning rates


class Adam:
    """The parameters become views of one vector; do not move them to another device afterwards.

    Attributes:
        rate: the learning rate, to be changed in place.
        skipped: how many updates were left out because the loss or its gradient was not finite.
        flat: all the parameters.
        mirror: if set, gradients and parameters are kept to their own mirror images.
    """

    mirror: Mirror | None = None
    _shapes: Sequence[tuple[int, ...]] = ()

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
        self.flat = torch.cat([parameter.detach().flatten() for parameter in self._parameters])
        views = self.flat.split([parameter.numel() for parameter in self._parameters])
        for parameter, view in zip(self._parameters, views, strict=True):
            parameter.data = view.view_as(parameter)
        self._max_grad_norm, self._betas = max_grad_norm, betas
        self._weight_decay, self._ranks = weight_decay, ranks
        self._first, self._second = torch.zeros_like(self.flat), torch.zeros_like(self.flat)
        self._steps, self.skipped = self.flat.new_zeros(()), self.flat.new_zeros(())
        self.rate = self.flat.new_full((), rate)

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`, averaged over the ranks."""
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        self.step(torch.cat([part.flatten() for part in (*parts, loss.detach())]))

    @torch.no_grad()
    def step(self, packed: Tensor, threads: int = 1) -> None:
        """`packed` is this rank's flat gradient, and then its loss. It is used up."""
        packed = self._ranks.mean(packed)
        if packed.shape == (len(self.flat) + 1,) and kernel_for(packed, self.flat):
            state = self.flat, self._first, self._second, self._steps, self.skipped, self.rate
            mirror = (self.mirror.sources, self.mirror.signs) if self.mirror else (None, None)
            settings = self._max_grad_norm, *self._betas, self._weight_decay, _MUON_SIZE
            fused.step((*state, *mirror), self._shapes, settings, packed, threads)
            return
        gradient = self.mirror.symmetric(packed[:-1]) if self.mirror else packed[:-1]
        norm = gradient.norm()
        sound = (norm + packed[-1]).isfinite()
        clipped = gradient * (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
        gradient, taken = torch.where(sound, clipped, 0.0), sound.float()
        self.skipped += 1 - taken
        self._steps += taken
        beta1, beta2 = self._betas
        self._first.lerp_(gradient, (1 - beta1) * taken)
        self._second.lerp_(gradient.square(), (1 - beta2) * taken)
        if self._weight_decay:
            self.flat *= 1 - taken * self.rate * self._weight_decay
        self.flat.addcmul_(self._direction(), taken * self.rate, value=-1)
        if self.mirror:
            self.flat.copy_(self.mirror.symmetric(self.flat))

    def _direction(self) -> Tensor:
        steps, (beta1, beta2) = self._steps.clamp(min=1), self._betas
        spread = (self._second / (1 - beta2**steps)).sqrt_().add_(1e-8)
        return self._first / spread.mul_(1 - beta1**steps)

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


class Muon(Adam):
    """Adam, except that each of `matrices` steps along its momentum, orthogonalized.

    So it learns in every direction at once, and not mostly in the few that have large gradients.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        matrices: Iterable[Tensor],
        rate: float,
        max_grad_norm: float = inf,
        ranks: Ranks = ALONE,
    ) -> None:
        super().__init__(parameters, rate, max_grad_norm, ranks=ranks)
        chosen = set(map(id, matrices))
        starts = accumulate((parameter.numel() for parameter in self._parameters), initial=0)
        placed = zip(starts, self._parameters, strict=False)
        self._shapes = [(start, *matrix.shape) for start, matrix in placed if id(matrix) in chosen]

    def _direction(self) -> Tensor:
        direction = super()._direction()
        for start, rows, columns in self._shapes:
            place = slice(start, start + rows * columns)
            matrix = orthogonalized(self._first[place].view(rows, columns))
            direction[place] = matrix.flatten() * (_MUON_SIZE * sqrt(max(rows, columns)))
        return direction


def hidden_matrices(network: nn.Module) -> list[Tensor]:
    """For Muon: the weights of a memory, and of every linear layer but the last."""
    modules = list(network.modules())
    cells = [m for m in modules if isinstance(m, nn.GRUCell | nn.LSTMCell)]
    linears = [module.weight for module in modules if isinstance(module, nn.Linear)][:-1]
    return [*linears, *(matrix for cell in cells for matrix in (cell.weight_ih, cell.weight_hh))]


def orthogonalized(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    x, (a, b, c) = matrix / (matrix.norm() + 1e-12), _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
