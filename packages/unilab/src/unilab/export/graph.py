"""An actor as an ONNX model, which onnxruntime has run and found equal to it.

Our own networks are written node by node, since torch's exporter takes seconds and every run
exports. Any other goes through that exporter.
"""

import logging
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unilab.base.errors import RunError
from unilab.base.extras import require_extra
from unilab.base.threads import one_torch_thread
from unilab.export.layers import add_body, is_ours
from unilab.export.onnx_format import INPUT, MEMORY_INPUT, MEMORY_OUTPUT, OUTPUT, Chain
from unilab.rl.networks import NORMALIZED_LIMIT, GaussianActor, Network, SquashedActor

_TOLERANCE = 1e-4

_Inputs = tuple[Tensor, ...]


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


class _Recalling(nn.Module):
    def __init__(self, actor: Network) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor.recall(observation, memory)


@torch.no_grad()
@one_torch_thread()
def to_onnx(
    actor: Network, action_dim: int, metadata: Mapping[str, str], wiring: Wiring | None = None
) -> bytes:
    """The file's content. `actor` is on the CPU."""
    whole = _Wired(actor, wiring) if wiring else _Recalling(actor) if actor.memory_size else actor
    samples = _samples(actor, wiring)
    if type(actor) in (Network, GaussianActor, SquashedActor) and is_ours(actor.layers):
        content = _chained(actor, action_dim, metadata, wiring)
    else:
        content = _traced(whole, samples[0 if wiring else 1], metadata, wiring)
    _require_equal(content, whole, samples)
    return content


def _traced(
    actor: nn.Module, example: _Inputs, metadata: Mapping[str, str], wiring: Wiring | None
) -> bytes:
    require_extra("onnx", "exporting a network of your own", "onnxscript")
    log, level = logging.getLogger("torch.onnx"), logging.getLogger("torch.onnx").level
    log.setLevel(logging.ERROR)  # it tells of every library that it could have supported
    batch = torch.export.Dim("batch", max=2**31)  # torch 2.7 cannot slice one without a bound
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                actor.eval(),
                example,
                input_names=[wiring.name if wiring else INPUT, MEMORY_INPUT][: len(example)],
                output_names=[OUTPUT, MEMORY_OUTPUT][: len(example)],
                dynamic_shapes=None if wiring else ({0: batch},) * len(example),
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
    add_body(chain, actor.layers)
    if isinstance(actor, SquashedActor):
        chain.columns(chain.last, 0, action_dim)
        chain.add("Tanh")
        chain.add("Mul", torch.tensor(float(actor.limit)))
    if wiring:
        chain.add("Gather", wiring.outputs, axis=1)
        return chain.model(wiring.weights.shape[1], len(wiring.outputs), metadata)
    return chain.model(len(normalizer.mean), action_dim, metadata)


def open_session(content: bytes) -> Any:
    """An `onnxruntime.InferenceSession` on one thread."""
    # Unless this is set when it loads, onnxruntime reports its use to its makers over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _samples(actor: Network, wiring: Wiring | None) -> list[_Inputs]:
    """Batches of observations, from usual ones to ones past the normalizer's clip."""
    mean, spread = actor.normalizer.mean, actor.normalizer.spread
    draws = torch.randn(64, len(mean), generator=(rng := torch.Generator().manual_seed(0)))
    samples = mean + spread * draws * torch.logspace(-1, 1.3, len(draws))[:, None]
    if wiring is None:
        memory = 2 * torch.rand(len(samples), actor.memory_size, generator=rng) - 1
        inputs = (samples, memory) if actor.memory_size else (samples,)
        return [tuple(each[:1] for each in inputs), inputs]
    rows = torch.zeros(len(samples), wiring.weights.shape[1])
    rows[:, wiring.columns] = samples
    return [(row,) for row in rows.split(1)]


def _require_equal(content: bytes, actor: nn.Module, batches: list[_Inputs]) -> None:
    session = open_session(content)
    for batch in batches:
        results = actor(*batch)
        expected = (torch.cat(results, dim=1) if batch[1:] else results).numpy()
        if not np.isfinite(expected).all():
            raise RunError("the policy's actions are not finite; export an earlier checkpoint")
        fed = {n.name: each.numpy() for n, each in zip(session.get_inputs(), batch, strict=True)}
        found = np.hstack(session.run(None, fed))
        error = np.abs(found - expected).max(1) / np.abs(expected).max(1).clip(min=1)
        if not error.max() <= _TOLERANCE:
            raise RunError(
                "in onnxruntime the actions are off by "
                f"{error.max():.2g}, so no file was written; try another release of onnxruntime"
            )
