"""Our own networks' layers as ONNX nodes."""

from typing import cast

import torch
from torch import Tensor, nn

from unilab.export.onnx_format import MEMORY_INPUT, Chain
from unilab.rl.networks import Mlp
from unilab.rl.stages import Eyes, Memory, Staged


def is_ours(body: nn.Module) -> bool:
    return isinstance(body.head if isinstance(body, Staged) else body, Mlp)


def add_body(chain: Chain, body: nn.Module) -> None:
    if isinstance(body, Staged):
        _add_eyes(chain, body.eyes)
        if body.memory is not None:
            features = chain.last
            chain.add("Concat", _add_memory(chain, body.memory), to=features, axis=1)
        body = body.head
    for layer in cast(nn.Sequential, body):
        _add_layer(chain, layer)


def _add_eyes(chain: Chain, eyes: Eyes) -> None:
    if not eyes.images:
        return
    joined, parts, start = chain.last, [], 0
    for group, size in eyes.inputs.items():
        chain.columns(joined, start, size)
        if group in eyes.images:
            add_body(chain, eyes.encoders[eyes.images.index(group)])
        parts.append(chain.last)
        start += size
    chain.add("Concat", *parts[1:], to=parts[0], axis=1)


def _add_memory(chain: Chain, memory: Memory) -> str:
    """Returns its output. Plain nodes, which every runtime has, in the order of torch's gates."""
    cell, units, add = memory.cell, memory.units, chain.add
    fed = add("Gemm", cell.weight_ih, cell.bias_ih, transB=1)
    before = chain.columns(MEMORY_INPUT, 0, units)
    kept = add("Gemm", cell.weight_hh, cell.bias_hh, transB=1)
    both = add("Add", fed)

    def gate(index: int, squashing: str = "Sigmoid") -> str:
        return add(squashing, to=chain.columns(both, index * units, units))

    if memory.kind == "gru":
        recalled = add("Mul", gate(0), to=chain.columns(kept, 2 * units, units))
        fresh = add("Tanh", to=add("Add", recalled, to=chain.columns(fed, 2 * units, units)))
        state = output = add("Add", fresh, to=add("Mul", gate(1), to=add("Sub", fresh, to=before)))
    else:
        written = add("Mul", gate(0), to=gate(2, "Tanh"))
        left = add("Mul", gate(1), to=chain.columns(MEMORY_INPUT, units, units))
        cells = add("Add", written, to=left)
        output = add("Mul", gate(3), to=add("Tanh", to=cells))
        state = add("Concat", cells, to=output, axis=1)
    chain.carry(state, memory.size)
    return output


def _add_layer(chain: Chain, layer: nn.Module) -> None:
    match layer:
        case nn.Linear():
            chain.add("Gemm", layer.weight, layer.bias, transB=1)
        case nn.Conv2d():
            pads = cast(tuple[int, ...], layer.padding) * 2
            chain.add(
                "Conv", layer.weight, cast(Tensor, layer.bias), strides=layer.stride, pads=pads
            )
        case nn.Unflatten():
            chain.add("Reshape", torch.tensor([-1, *layer.unflattened_size]))
        case nn.Flatten():
            chain.add("Flatten")
        case nn.LayerNorm():
            chain.add("LayerNormalization", torch.ones(layer.normalized_shape), epsilon=layer.eps)
        case nn.ELU():
            chain.add("Elu")
        case nn.ReLU():
            chain.add("Relu")
        case nn.Tanh():
            chain.add("Tanh")
        case nn.SiLU():
            before = chain.last
            chain.add("Sigmoid")
            chain.add("Mul", before)
        case _:
            raise NotImplementedError(f"{layer} has no ONNX form")
