"""The kernel's passes over our own MLPs on the CPU, on tiles of samples that stay in the cache."""

import ctypes
from collections.abc import Sequence
from ctypes import c_float, c_int, c_int64, c_void_p

import torch
from torch import Tensor, nn

from unilab.base.kernel import address, kernel, kernel_for

_MOST_LAYERS = 33
_ACTIVATIONS = (nn.ELU, nn.ReLU, nn.SiLU, nn.Tanh)


class MlpSpec(ctypes.Structure):
    """It points into the weights, so it holds only until they are moved."""

    _fields_ = (
        ("layers", c_int),
        ("activation", c_int),
        ("sizes", c_int * (_MOST_LAYERS + 1)),
        ("weights", c_void_p * _MOST_LAYERS),
        ("biases", c_void_p * _MOST_LAYERS),
    )


class _PpoBatch(ctypes.Structure):
    _fields_ = (
        ("columns", c_void_p * 8),
        ("chosen", c_void_p),
        ("count", c_int64),
        ("log_std", c_void_p),
        ("old_log_std", c_void_p),
        ("settings", c_float * 4),
    )


class _Optimizer(ctypes.Structure):
    _fields_ = (("arrays", c_void_p * 9), ("sizes", c_int64 * 2), ("settings", c_float * 5))


def mlp_spec(modules: Sequence[nn.Module]) -> MlpSpec | None:
    """None unless the kernel is there, and these are linear layers around one activation."""
    linears, kinds = modules[::2], {type(module) for module in modules[1::2]} or {nn.ReLU}
    if len(kinds) > 1 or (kind := kinds.pop()) not in _ACTIVATIONS:
        return None
    if len(modules) % 2 == 0 or len(linears) > _MOST_LAYERS:
        return None
    spec = MlpSpec(len(linears), _ACTIVATIONS.index(kind))
    for place, layer in enumerate(linears):
        if type(layer) is not nn.Linear or not kernel_for(layer.weight.data):
            return None
        spec.sizes[place], spec.sizes[place + 1] = layer.in_features, layer.out_features
        spec.weights[place], spec.biases[place] = layer.weight.data_ptr(), layer.bias.data_ptr()
    return spec


def forward(
    spec: MlpSpec,
    moments: tuple[Tensor, Tensor],
    limit: float,
    observations: Tensor,
    normalized: Tensor | None,
    threads: int,
) -> Tensor:
    """The outputs for `observations`, which on the way are normalized, into `normalized` if any."""
    rows = observations.contiguous()
    outputs = rows.new_empty((*rows.shape[:-1], spec.sizes[spec.layers]))
    _library().ul_forward(
        ctypes.byref(spec),
        *(moment.data_ptr() for moment in moments),
        limit,
        rows.data_ptr(),
        rows.shape[-1],
        rows.numel() // rows.shape[-1],
        address(normalized),
        outputs.data_ptr(),
        threads,
    )
    return outputs


def moments(batch: Tensor, centre: Tensor, reach: Tensor) -> Tensor:
    """The means of d and d² as doubles, where d is a row less `centre`, within `reach`."""
    batch, sums = batch.contiguous(), torch.zeros(2, len(centre), dtype=torch.float64)
    pointers = (each.data_ptr() for each in (centre, reach, *sums))
    _library().ul_moments(batch.data_ptr(), len(centre), len(batch), len(centre), *pointers)
    return sums / len(batch)


def ppo_gradient(
    specs: Sequence[MlpSpec],
    columns: Sequence[Tensor],
    chosen: Tensor,
    log_stds: tuple[Tensor, Tensor],
    settings: tuple[float, float, float, float],
    gradient: Tensor,
    threads: int,
) -> list[float]:
    """Fill `gradient`, and return the policy's loss, the value's and the KL. See `kernel/ppo.h`."""
    batch, losses = _PpoBatch(), (c_float * 3)()
    batch.columns[:] = [column.data_ptr() for column in columns]
    batch.chosen, batch.count, batch.settings[:] = chosen.data_ptr(), len(chosen), settings
    batch.log_std, batch.old_log_std = (each.data_ptr() for each in log_stds)
    structures = map(ctypes.byref, (*specs, batch))
    _library().ul_ppo_gradient(*structures, gradient.data_ptr(), losses, threads)
    return list(losses)


def step(
    arrays: Sequence[Tensor | None],
    shapes: Sequence[Sequence[int]],
    settings: Sequence[float],
    packed: Tensor,
    threads: int,
) -> None:
    """The arguments are the fields of `Optimizer` in `kernel/optimizer.h`, in their order."""
    table = (c_int64 * (3 * len(shapes)))(*(number for shape in shapes for number in shape))
    pointers = (*map(address, arrays), ctypes.addressof(table))
    optimizer = _Optimizer(pointers, (len(packed) - 1, len(shapes)), tuple(settings))
    _library().ul_step(ctypes.byref(optimizer), packed.data_ptr(), threads)


def _library() -> ctypes.CDLL:
    library = kernel()
    assert library is not None
    return library
