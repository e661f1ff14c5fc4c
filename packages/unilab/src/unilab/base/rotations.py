"""Batched rotations. Quaternions are unit length and ordered (w, x, y, z).

Products of quaternions are bilinear, so each is one outer product and one matrix product with a
fixed table: two operations in place of thirty, which is what counts at these sizes.
"""

import numpy as np
import torch
from torch import Tensor

from unilab.base.tensors import constant


def _product_table() -> np.ndarray:
    """table[i, j] is the product of the units i and j of (1, i, j, k)."""
    table = np.zeros((4, 4, 4))
    table[0], table[:, 0] = np.eye(4), np.eye(4)
    for a, b, c in ((1, 2, 3), (2, 3, 1), (3, 1, 2)):
        table[a, a, 0], table[a, b, c], table[b, a, c] = -1, 1, -1
    return table


_TABLE = _product_table()
_CONJUGATE = (1.0, -1.0, -1.0, -1.0)
_PRODUCT = tuple(_TABLE.ravel().tolist())
# Column c of the matrix is q * unit(c) * conjugate(q).
_MATRIX = tuple(
    np.einsum("acm,mbr,b->abrc", _TABLE, _TABLE, _CONJUGATE)[..., 1:, 1:].ravel().tolist()
)


def _bilinear(a: Tensor, b: Tensor, table: tuple[float, ...]) -> Tensor:
    return (a[..., :, None] * b[..., None, :]).flatten(-2) @ constant(table, a.device).view(16, -1)


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b` followed by the rotation `a`."""
    return _bilinear(a, b, _PRODUCT)


def quat_conjugate(quat: Tensor) -> Tensor:
    return quat * constant(_CONJUGATE, quat.device)


def quat_to_matrix(quat: Tensor) -> Tensor:
    """(..., 3, 3), whose columns are the rotated frame's axes."""
    return _bilinear(quat, quat, _MATRIX).unflatten(-1, (3, 3))


def rotate(matrix: Tensor, vector: Tensor) -> Tensor:
    """`matrix @ vector`: from the rotated frame to the outer one."""
    return (matrix * vector[..., None, :]).sum(-1)


def rotate_back(matrix: Tensor, vector: Tensor) -> Tensor:
    """`matrix.T @ vector`: from the outer frame to the rotated one."""
    return (matrix * vector[..., :, None]).sum(-2)


def quat_from_rotation_vector(vector: Tensor) -> Tensor:
    """The turn about `vector` by its length."""
    half = 0.5 * vector.norm(dim=-1, keepdim=True)
    return torch.cat([half.cos(), 0.5 * torch.sinc(half / torch.pi) * vector], dim=-1)


def quat_to_rotation_vector(quat: Tensor) -> Tensor:
    """Axis times angle, the short way round."""
    w, axis = quat[..., :1], quat[..., 1:]
    half = torch.atan2(axis.norm(dim=-1, keepdim=True), w.abs())
    return torch.where(w < 0, -2.0, 2.0) * axis / torch.sinc(half / torch.pi)


def quat_from_euler(angles: Tensor) -> Tensor:
    """From (roll, pitch, yaw): turns about the fixed x, y and z axes, in that order."""
    roll, pitch, yaw = quat_from_rotation_vector(torch.diag_embed(angles)).unbind(-2)
    return quat_mul(yaw, quat_mul(pitch, roll))
