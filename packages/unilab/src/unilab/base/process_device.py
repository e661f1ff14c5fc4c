"""Chooses the carrier: the device of the tensors that the env computes on (ADR-0018, ADR-0019).

The rule is written once, in `choose_carrier`. It looks at no hardware and loads no engine, so a
forbidden pairing is reported in the same words on every machine.
"""

from typing import Literal

import torch

from unilab.base.errors import ConfigError
from unilab.process_context import (
    CUDA_LEARNER_CPU_CARRIER_OPT_IN,
    cuda_learner_cpu_carrier_opted_in,
)
from unisim import BackendEntry, BackendKind

CarrierRequest = Literal["auto", "cpu", "cuda"] | None

CPU = torch.device("cpu")
_KEY = "training.collector_tensor_device"


def is_rocm() -> bool:
    """A ROCm build of torch calls its devices `cuda` too."""
    return torch.version.hip is not None


def apply_collector_tensor_device_override(
    requested: CarrierRequest, learner: torch.device, backend: BackendEntry
) -> torch.device:
    """The carrier for PPO, APPO, `eval`, `play` and an env made from Python."""
    opted_in = cuda_learner_cpu_carrier_opted_in()
    return choose_carrier(requested, learner, backend, rocm=is_rocm(), opted_in=opted_in)


def choose_carrier(
    requested: CarrierRequest,
    learner: torch.device,
    backend: BackendEntry,
    *,
    rocm: bool,
    opted_in: bool,
) -> torch.device:
    if requested not in (None, "auto", "cpu", "cuda"):
        raise ConfigError(f"{_KEY} is {requested!r}, but it should be auto, cpu or cuda")
    if learner.type != "cuda" and requested == "cuda":
        raise ConfigError(
            f"{_KEY}=cuda needs a CUDA learner, and training.device is {learner}; "
            f"set training.device=cuda, or {_KEY}=auto"
        )
    if learner.type == "cuda" and rocm and backend.needs_nvidia:
        raise ConfigError(
            f"the {backend.name} backend needs an NVIDIA GPU, and this torch is built for ROCm; "
            "choose another backend, or training.device=cpu"
        )
    if learner.type == "cuda" and requested == "cpu":
        if backend.kind is BackendKind.DEVICE_RESIDENT:
            raise ConfigError(
                f"the {backend.name} backend simulates on the carrier's device, so {_KEY}=cpu "
                f"would take the physics away from the learner on {learner}; set it to auto or cuda"
            )
        if not (rocm or opted_in):
            raise ConfigError(
                f"{_KEY}=cpu is not allowed with a CUDA learner ({learner}): it adds host copies "
                "and gains no speed (ADR-0019). Set it to auto or cuda. For a baseline or for "
                f"debugging, set the environment variable {CUDA_LEARNER_CPU_CARRIER_OPT_IN}=1"
            )
    carrier = learner if learner.type == "cuda" and requested != "cpu" else CPU
    if carrier.type not in backend.carriers:
        raise ConfigError(
            f"the {backend.name} backend takes tensors on {' or '.join(backend.carriers)}, not on "
            f"{carrier}; choose another training.device, or another backend"
        )
    return carrier
