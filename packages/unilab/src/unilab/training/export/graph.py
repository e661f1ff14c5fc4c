"""An actor as an ONNX model, which onnxruntime has run and found equal to it.

The graph is written node by node: torch's exporter takes seconds to load, and every run exports.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from unilab.base.errors import RunError
from unilab.rl.networks import NORMALIZED_LIMIT, Actor, SquashedActor
from unilab.training.export.onnx_format import INPUT, OUTPUT, Chain

_TOLERANCE = 1e-4


@torch.no_grad()
def to_onnx(actor: Actor, action_dim: int, metadata: Mapping[str, str]) -> bytes:
    """The file's content. `actor` is on the CPU."""
    chain, normalizer = Chain(), actor.normalizer
    chain.add("Sub", normalizer.mean)
    chain.add("Div", normalizer.spread)
    chain.add("Clip", torch.tensor(-NORMALIZED_LIMIT), torch.tensor(NORMALIZED_LIMIT))
    for layer in actor.layers:
        _add_layer(chain, layer)
    if isinstance(actor, SquashedActor):
        chain.add("Slice", torch.tensor([0]), torch.tensor([action_dim]), torch.tensor([1]))
        chain.add("Tanh")
        chain.add("Mul", torch.tensor(float(actor.limit)))
    content = chain.model(len(normalizer.mean), action_dim, metadata)
    _require_equal(content, actor)
    return content


def _add_layer(chain: Chain, layer: nn.Module) -> None:
    match layer:
        case nn.Linear():
            chain.add("Gemm", layer.weight, layer.bias, transB=1)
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


def open_session(content: bytes) -> Any:
    """An `onnxruntime.InferenceSession` on one thread."""
    # Unless this is set when it loads, onnxruntime reports its use to its makers over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _require_equal(content: bytes, actor: Actor) -> None:
    """Compare in two batch sizes, on observations from usual to past the normalizer's clip."""
    session = open_session(content)
    mean, spread = actor.normalizer.mean, actor.normalizer.spread
    draws = torch.randn(64, len(mean), generator=torch.Generator().manual_seed(0))
    samples = mean + spread * draws * torch.logspace(-1, 1.3, len(draws))[:, None]
    for batch in (samples[:1], samples):
        expected = actor(batch).numpy()
        if not np.isfinite(expected).all():
            raise RunError("the policy's actions are not finite; export an earlier checkpoint")
        (found,) = session.run([OUTPUT], {INPUT: batch.numpy()})
        error = np.abs(found - expected).max(1) / np.abs(expected).max(1).clip(min=1)
        if not error.max() <= _TOLERANCE:
            raise RunError(
                "in onnxruntime the actions are off by "
                f"{error.max():.2g}, so no file was written; try another release of onnxruntime"
            )
