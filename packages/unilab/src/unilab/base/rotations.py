"""Batched rotations. Quaternions are unit length and ordered (w, x, y, z).

Products of quaternions are bilinear, so each is one outer product and one matrix product with a
fixed table: a few operations in place of thirty, which is what counts at these sizes. On the
CPU, the kernel takes the common ones in a single call.
"""

from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from unilab.base.kernel import kernel_for, rows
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


class _Operation(IntEnum):
    QUAT_MUL, QUAT_TO_MATRIX, ROTATE, ROTATE_BACK, QUAT_FROM_EULER = range(5)


# Of one row: the shapes of the two operands, and of the result.
_SHAPES = (
    ((4,), (4,), (4,)),
    ((4,), (4,), (3, 3)),
    ((3, 3), (3,), (3,)),
    ((3, 3), (3,), (3,)),
    ((3,), (3,), (4,)),
)


def _in_kernel(operation: _Operation, a: Tensor, b: Tensor) -> Tensor | None:
    first, second, result = _SHAPES[operation]
    *batch, _ = b.shape
    if (a.shape, b.shape) != ((*batch, *first), (*batch, *second)):
        return None
    if not (library := kernel_for(a, b)):
        return None
    out = a.new_empty((*batch, *result))
    if a.ndim != 2 or len(batch) != 1:
        a, b = a.reshape(-1, first[0] ** len(first)), b.reshape(-1, second[0])
    library.ul_rotation(operation, *rows(a), *rows(b), b.shape[0], out.data_ptr())
    return out


def _bilinear(a: Tensor, b: Tensor, table: tuple[float, ...]) -> Tensor:
    """With the batch as the last axis, the outer product's inner loop is long enough for SIMD."""
    same = a is b
    a, b = torch.broadcast_tensors(a, b)
    left = a.reshape(-1, 4).T.contiguous()
    right = left if same else b.reshape(-1, 4).T.contiguous()
    weights = constant(table, a.device).view(16, -1)
    products = weights.T @ (left[:, None] * right).flatten(0, 1)
    return products.T.unflatten(0, a.shape[:-1]) if a.ndim > 1 else products[:, 0]


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b` followed by the rotation `a`."""
    fast = _in_kernel(_Operation.QUAT_MUL, a, b)
    return _bilinear(a, b, _PRODUCT) if fast is None else fast


def quat_conjugate(quat: Tensor) -> Tensor:
    return quat * constant(_CONJUGATE, quat.device)


def quat_to_matrix(quat: Tensor) -> Tensor:
    """(..., 3, 3), whose columns are the rotated frame's axes."""
    fast = _in_kernel(_Operation.QUAT_TO_MATRIX, quat, quat)
    return _bilinear(quat, quat, _MATRIX).unflatten(-1, (3, 3)) if fast is None else fast


def rotate(matrix: Tensor, vector: Tensor) -> Tensor:
    """`matrix @ vector`: from the rotated frame to the outer one."""
    fast = _in_kernel(_Operation.ROTATE, matrix, vector)
    return (matrix @ vector[..., None])[..., 0] if fast is None else fast


def rotate_back(matrix: Tensor, vector: Tensor) -> Tensor:
    """`matrix.T @ vector`: from the outer frame to the rotated one."""
    fast = _in_kernel(_Operation.ROTATE_BACK, matrix, vector)
    return (vector[..., None, :] @ matrix)[..., 0, :] if fast is None else fast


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
    if (fast := _in_kernel(_Operation.QUAT_FROM_EULER, angles, angles)) is not None:
        return fast
    half = 0.5 * angles.movedim(-1, 0).contiguous()
    (cr, cp, cy), (sr, sp, sy) = half.cos(), half.sin()
    w, x, y, z = cp * cr, cp * sr, sp * cr, -sp * sr  # pitch after roll
    return torch.stack([cy * w - sy * z, cy * x - sy * y, cy * y + sy * x, cy * z + sy * w], -1)
