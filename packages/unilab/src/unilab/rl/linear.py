"""A linear layer that uses all of an AMD CPU's vector width.

torch multiplies matrices with Intel's MKL, which leaves AVX-512 unused on AMD. oneDNN, which torch
also ships, uses it and is about twice as fast there, once a product outweighs its cost per call.
"""

from typing import Any

import torch
from torch import Tensor, nn

_WORTHWHILE = 10_000_000  # multiplications
_ONEDNN_IS_FASTER = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if _ONEDNN_IS_FASTER and input.is_cpu and input.numel() * self.out_features > _WORTHWHILE:
            rows = input.flatten(0, -2)
            rows = _OneDnnLinear.apply(rows, self.weight, self.bias)  # type: ignore[no-untyped-call]
            return rows.unflatten(0, input.shape[:-1])
        return super().forward(input)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _linear(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        rows, weight = ctx.saved_tensors
        by_rows = _linear(slope, weight.T) if ctx.needs_input_grad[0] else None
        return by_rows, _linear(slope.T, rows.T), slope.sum(0)


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
