"""The ways in which tensors reach a backend and its readings come back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from unisim import BackendKind


class Transfer(ABC):
    """`label` is the run record's `backend_transfer`."""

    label: str

    @abstractmethod
    def send(self, tensors: Sequence[Tensor]) -> list[Any]:
        """The tensors as the backend's arrays, valid until the next call."""

    def attach(self, data: Any) -> Tensor:
        """The carrier's copy, or view, of a frame's data. It replaces any earlier one."""
        return from_dlpack(data)

    def fetch(self, data: Any) -> Tensor:
        """An array that the backend has returned, on the carrier, until its next call."""
        self.receive()
        return from_dlpack(data)

    def receive(self) -> None:  # noqa: B027 (a view needs nothing)
        """Bring the attached tensor up to date."""


def choose_transfer(kind: BackendKind, carrier: torch.device) -> Transfer:
    if kind is BackendKind.DEVICE_RESIDENT:
        return _CudaViews(carrier) if carrier.type == "cuda" else _DeviceViews()
    return _HostViews() if carrier.type == "cpu" else _PinnedCopies(carrier)


class _HostViews(Transfer):
    label = "host_zero_copy"

    def send(self, tensors: Sequence[Tensor]) -> list[Any]:
        return [tensor.numpy() for tensor in tensors]


class _DeviceViews(Transfer):
    label = "device_zero_copy"

    def send(self, tensors: Sequence[Tensor]) -> list[Any]:
        return [tensor.contiguous() for tensor in tensors]


class _CudaViews(_DeviceViews):
    """The backend keeps in order with the default stream. A caller on another is joined to that.

    Only streams wait, never the host.
    """

    def __init__(self, carrier: torch.device) -> None:
        self._carrier = carrier
        self._default = torch.cuda.default_stream(carrier)

    def send(self, tensors: Sequence[Tensor]) -> list[Any]:
        arrays = super().send(tensors)
        if (current := torch.cuda.current_stream(self._carrier)) != self._default:
            self._default.wait_stream(current)
        return arrays

    def receive(self) -> None:
        if (current := torch.cuda.current_stream(self._carrier)) != self._default:
            current.wait_stream(self._default)


class _PinnedCopies(Transfer):
    """Physics on the host and a carrier on a GPU: one packed, pinned copy for each call."""

    label = "packed_pinned_copies"

    def __init__(self, carrier: torch.device) -> None:
        self._carrier = carrier
        self._outbox = torch.empty(0)

    def send(self, tensors: Sequence[Tensor]) -> list[Any]:
        packed = torch.cat([tensor.flatten().float() for tensor in tensors])
        if len(self._outbox) < len(packed):
            self._outbox = torch.empty(len(packed), pin_memory=True)
        on_host = self._outbox[: len(packed)].copy_(packed)  # the one wait for the device
        parts = on_host.split([tensor.numel() for tensor in tensors])
        return [
            part.view(tensor.shape).to(tensor.dtype).numpy()
            for part, tensor in zip(parts, tensors, strict=True)
        ]

    def attach(self, data: Any) -> Tensor:
        self._source = from_dlpack(data)
        self._inbox = torch.empty(len(self._source), pin_memory=True)
        self._frame = self._source.to(self._carrier)
        return self._frame

    def fetch(self, data: Any) -> Tensor:
        return from_dlpack(data).to(self._carrier)

    def receive(self) -> None:
        # Nothing waits for this copy. The next `send` does, before the inbox is filled again.
        self._frame.copy_(self._inbox.copy_(self._source), non_blocking=True)
