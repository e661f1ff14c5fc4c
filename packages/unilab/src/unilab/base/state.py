"""The tensors of an env's state, gathered in one place so that a checkpoint has them all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from torch import Tensor


class StateStore:
    """Keeps tensors by their owner's name. Owners change them in place and never replace them."""

    def __init__(self) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._owner = "env"

    @contextmanager
    def owned_by(self, owner: str) -> Iterator[None]:
        outer, self._owner = self._owner, owner
        try:
            yield
        finally:
            self._owner = outer

    def keep(self, name: str, tensor: Tensor) -> Tensor:
        key = f"{self._owner}/{name}"
        if key in self._tensors:
            raise ValueError(f"{self._owner} already keeps a tensor called {name!r}")
        self._tensors[key] = tensor
        return tensor

    def state_dict(self) -> dict[str, Tensor]:
        return {key: tensor.to("cpu", copy=True) for key, tensor in self._tensors.items()}

    def load_state_dict(self, saved: Mapping[str, Tensor]) -> bool:
        """Take each saved tensor that still has an owner and a shape that fits. True if all did."""
        fitting = [k for k, t in self._tensors.items() if k in saved and saved[k].shape == t.shape]
        for key in fitting:
            self._tensors[key].copy_(saved[key])
        return len(fitting) == len(self._tensors) == len(saved)
