"""An actor as an ONNX model, which onnxruntime has run and found equal to it.

Our MLP is written node by node, since torch's exporter takes seconds and every run exports. Any
other network goes through that exporter.
"""

import logging
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from unilab.base.errors import RunError
from unilab.base.extras import require_extra
from unilab.base.threads import one_torch_thread
from unilab.export.onnx_format import INPUT, OUTPUT, Chain
from unilab.rl.networks import NORMALIZED_LIMIT, GaussianActor, Mlp, Network, SquashedActor

_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Wiring:
    """Fits an actor to a controller that gives one row, laid out in its own way, as `name`.

    The actor gets that row's `columns`, each only while `weights` @ row² is above its `floor`, and
    else 0. The controller gets the actor's `outputs`.
    """

    name: str
    columns: Tensor
    weights: Tensor
    floor: Tensor
    outputs: Tensor


class _Wired(nn.Module):
    def __init__(self, actor: Network, wiring: Wiring) -> None:
        super().__init__()
        self.actor, self.wiring = actor, wiring

    def forward(self, row: Tensor) -> Tensor:
        wiring = self.wiring
        is_on = row.square() @ wiring.weights.T > wiring.floor
        return self.actor(row[:, wiring.columns] * is_on)[:, wiring.outputs]


@torch.no_grad()
@one_torch_thread()
def to_onnx(
    actor: Network, action_dim: int, metadata: Mapping[str, str], wiring: Wiring | None = None
) -> bytes:
    """The file's content. `actor` is on the CPU."""
    whole, samples = _Wired(actor, wiring) if wiring else actor, _samples(actor, wiring)
    if type(actor) in (Network, GaussianActor, SquashedActor) and isinstance(actor.layers, Mlp):
        content = _chained(actor, action_dim, metadata, wiring)
    else:
        content = _traced(whole, samples[0 if wiring else 1], metadata, wiring)
    _require_equal(content, whole, samples)
    return content


def _traced(
    actor: nn.Module, example: Tensor, metadata: Mapping[str, str], wiring: Wiring | None
) -> bytes:
    require_extra("onnx", "exporting a network of your own", "onnxscript")
    log, level = logging.getLogger("torch.onnx"), logging.getLogger("torch.onnx").level
    log.setLevel(logging.ERROR)  # it tells of every library that it could have supported
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                actor.eval(),
                (example,),
                input_names=[wiring.name if wiring else INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=None if wiring else ({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise RunError(f"torch cannot export the network ({cause}); mend its forward") from error
    finally:
        log.setLevel(level)
    assert program is not None
    program.model.metadata_props.update(metadata)
    return bytes(program.model_proto.SerializeToString())


def _chained(
    actor: Network, action_dim: int, metadata: Mapping[str, str], wiring: Wiring | None
) -> bytes:
    chain, normalizer = Chain(wiring.name, 1) if wiring else Chain(), actor.normalizer
    if wiring:
        chain.add("Mul", wiring.name)
        chain.add("Gemm", wiring.weights, -wiring.floor, transB=1)
        chain.add("Sign")
        chain.add("Relu")
        is_on, chain.last = chain.last, wiring.name
        chain.add("Gather", wiring.columns, axis=1)
        chain.add("Mul", is_on)
    chain.add("Sub", normalizer.mean)
    chain.add("Div", normalizer.spread)
    chain.add("Clip", torch.tensor(-NORMALIZED_LIMIT), torch.tensor(NORMALIZED_LIMIT))
    for layer in cast(Mlp, actor.layers):
        _add_layer(chain, layer)
    if isinstance(actor, SquashedActor):
        chain.add("Slice", torch.tensor([0]), torch.tensor([action_dim]), torch.tensor([1]))
        chain.add("Tanh")
        chain.add("Mul", torch.tensor(float(actor.limit)))
    if wiring:
        chain.add("Gather", wiring.outputs, axis=1)
        return chain.model(wiring.weights.shape[1], len(wiring.outputs), metadata)
    return chain.model(len(normalizer.mean), action_dim, metadata)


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


def _samples(actor: Network, wiring: Wiring | None) -> list[Tensor]:
    """Batches of observations, from usual ones to ones past the normalizer's clip."""
    mean, spread = actor.normalizer.mean, actor.normalizer.spread
    draws = torch.randn(64, len(mean), generator=torch.Generator().manual_seed(0))
    samples = mean + spread * draws * torch.logspace(-1, 1.3, len(draws))[:, None]
    if wiring is None:
        return [samples[:1], samples]
    rows = torch.zeros(len(samples), wiring.weights.shape[1])
    rows[:, wiring.columns] = samples
    return list(rows.split(1))


def _require_equal(content: bytes, actor: nn.Module, batches: list[Tensor]) -> None:
    session = open_session(content)
    for batch in batches:
        expected = actor(batch).numpy()
        if not np.isfinite(expected).all():
            raise RunError("the policy's actions are not finite; export an earlier checkpoint")
        (found,) = session.run([OUTPUT], {session.get_inputs()[0].name: batch.numpy()})
        error = np.abs(found - expected).max(1) / np.abs(expected).max(1).clip(min=1)
        if not error.max() <= _TOLERANCE:
            raise RunError(
                "in onnxruntime the actions are off by "
                f"{error.max():.2g}, so no file was written; try another release of onnxruntime"
            )
