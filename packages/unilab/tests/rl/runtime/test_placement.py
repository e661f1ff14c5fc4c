"""ADR-0019, P1 to P4, P8 and P9, on the off-policy path. It is a pure function."""

from dataclasses import replace

import pytest
import torch

from unilab.process_context import CUDA_LEARNER_CPU_CARRIER_OPT_IN as VARIABLE
from unilab.rl.runtime.placement import resolve_inference_placement
from unisim import BackendKind, find_backend

pytestmark = pytest.mark.contract

HOST = find_backend("mujoco")


def resolve(knob, learner, backend=HOST, **flags):
    return resolve_inference_placement(knob, torch.device(learner), backend, **flags)


def test_p1_the_ring_follows_from_the_one_knob():
    assert resolve("auto", "cpu").ring == resolve("auto", "mps").ring == "shared_memory"
    assert resolve(None, "cuda:0").ring == resolve("cuda", "cuda:0").ring == "cuda_ipc"
    assert resolve("cpu", "cuda:0", rocm=True).ring == "shared_memory"
    with pytest.raises(ValueError, match="auto, cpu or cuda"):
        resolve("gpu", "cuda:0")


def test_p2_auto_is_a_cuda_learners_own_device():
    assert resolve("auto", "cuda:3").carrier == torch.device("cuda:3")


@pytest.mark.parametrize("knob", ["auto", "cuda"])
def test_p2_a_cuda_carrier_needs_a_backend_that_declares_it(knob):
    with pytest.raises(ValueError, match="takes tensors on cpu, not on cuda:0"):
        resolve(knob, "cuda:0", replace(HOST, carriers=("cpu",)))


def test_p2_a_device_resident_backend_has_no_way_round():
    resident = replace(HOST, kind=BackendKind.DEVICE_RESIDENT)
    with pytest.raises(ValueError, match="simulates on the carrier's device") as refusal:
        resolve("cpu", "cuda:0", resident, rocm=True, allow_cpu_carrier_with_cuda_learner=True)
    assert VARIABLE not in str(refusal.value)
    assert resolve("cpu", "cpu", resident).carrier.type == "cpu"


def test_p3_the_refusal_offers_the_choices_and_names_the_variable():
    with pytest.raises(ValueError, match=f"auto or cuda.*{VARIABLE}=1"):
        resolve("cpu", "cuda:0")


def test_p4_only_its_parameter_lifts_the_ban(monkeypatch):
    assert resolve("cpu", "cuda:0", allow_cpu_carrier_with_cuda_learner=True).carrier.type == "cpu"
    monkeypatch.setenv(VARIABLE, "1")
    with pytest.raises(ValueError, match="ADR-0019"):
        resolve("cpu", "cuda:0")


@pytest.mark.parametrize(("learner", "rocm"), [("cpu", False), ("mps", False), ("cuda:0", True)])
def test_p8_the_three_exemptions(learner, rocm):
    assert resolve("cpu", learner, rocm=rocm).carrier.type == "cpu"


@pytest.mark.parametrize(
    ("knob", "learner", "label"),
    [
        ("cuda", "cuda:0", "cuda_no_host_boundary"),
        ("cpu", "cuda:0", "cpu_ring_explicit_learner_actor_h2d_action_d2h"),
        ("cpu", "mps", "cpu_ring_explicit_learner_device_copy"),
        ("cpu", "xpu:0", "cpu_ring_explicit_learner_device_copy"),
        ("cpu", "cpu", "cpu_no_device_transfer"),
    ],
)
def test_p9_the_staging_labels(knob, learner, label):
    assert resolve(knob, learner, allow_cpu_carrier_with_cuda_learner=True).staging_policy == label
