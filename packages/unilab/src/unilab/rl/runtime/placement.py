"""Where the learner, the carrier and the ring live. Nothing here looks at the machine."""

from dataclasses import dataclass

import torch

from unilab.base.process_device import CPU, CarrierRequest, choose_carrier
from unisim import BackendEntry


@dataclass(frozen=True)
class Placement:
    learner: torch.device = CPU
    carrier: torch.device = CPU

    @property
    def ring(self) -> str:
        return "cuda_ipc" if self.carrier.type == "cuda" else "shared_memory"

    @property
    def staging_policy(self) -> str:
        """The copies between carrier and learner."""
        if self.carrier.type == "cuda":
            return "cuda_no_host_boundary"
        if self.learner.type == "cuda":
            return "cpu_ring_explicit_learner_actor_h2d_action_d2h"
        if self.learner.type == "cpu":
            return "cpu_no_device_transfer"
        return "cpu_ring_explicit_learner_device_copy"


def resolve_inference_placement(
    requested: CarrierRequest,
    learner: torch.device,
    backend: BackendEntry,
    *,
    rocm: bool = False,
    allow_cpu_carrier_with_cuda_learner: bool = False,
) -> Placement:
    """The placement for off-policy training. A pure function of its arguments."""
    opted_in = allow_cpu_carrier_with_cuda_learner
    carrier = choose_carrier(requested, learner, backend, rocm=rocm, opted_in=opted_in)
    return Placement(learner, carrier)
