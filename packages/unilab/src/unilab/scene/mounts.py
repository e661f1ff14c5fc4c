"""What a reset can place: a floating root, or a mocap body."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from unilab.base.reset_state import ResetTransaction
from unisim import ResetTerm

Pose = tuple[Tensor, Tensor]
"""A position and a quaternion."""


class Mount(ABC):
    def __init__(self, transaction: ResetTransaction) -> None:
        self._transaction = transaction

    @property
    def default(self) -> Pose:
        return self._pose(self._transaction.start)

    @property
    def staged(self) -> Pose:
        """Where the events so far have put it."""
        return self._pose(self._transaction.staged)

    @abstractmethod
    def write(self, mask: Tensor, pos_w: Tensor, quat_w: Tensor) -> None: ...

    @abstractmethod
    def _pose(self, rows: Callable[[ResetTerm], Tensor]) -> Pose: ...


class FreeMount(Mount):
    def __init__(self, transaction: ResetTransaction, columns: slice) -> None:
        super().__init__(transaction)
        self._columns = columns

    def write(self, mask: Tensor, pos_w: Tensor, quat_w: Tensor) -> None:
        pose = torch.cat([pos_w, quat_w], dim=1)
        self._transaction.write_state(ResetTerm.QPOS, mask, self._columns, pose)

    def _pose(self, rows: Callable[[ResetTerm], Tensor]) -> Pose:
        pose = rows(ResetTerm.QPOS)[:, self._columns]
        return pose[:, :3], pose[:, 3:]


class MocapMount(Mount):
    def __init__(self, transaction: ResetTransaction, row: int) -> None:
        super().__init__(transaction)
        self._row = row

    def write(self, mask: Tensor, pos_w: Tensor, quat_w: Tensor) -> None:
        row = slice(self._row, self._row + 1)
        self._transaction.write_state(ResetTerm.MOCAP_POS, mask, row, pos_w[:, None])
        self._transaction.write_state(ResetTerm.MOCAP_QUAT, mask, row, quat_w[:, None])

    def _pose(self, rows: Callable[[ResetTerm], Tensor]) -> Pose:
        return rows(ResetTerm.MOCAP_POS)[:, self._row], rows(ResetTerm.MOCAP_QUAT)[:, self._row]
