"""ADR-0019, P5 and P6: the on-policy path, and the one way round."""

import inspect
import os
import subprocess
import sys

import pytest
import torch

from unilab.base.process_device import apply_collector_tensor_device_override
from unilab.config.loading import load_config
from unilab.process_context import (
    CUDA_LEARNER_CPU_CARRIER_OPT_IN,
    cuda_learner_cpu_carrier_opted_in,
)
from unilab.training.tensor_runtime import resolve_training_placement
from unisim import find_backend

pytestmark = pytest.mark.contract

VARIABLE = "UNILAB_ALLOW_CUDA_LEARNER_CPU_CARRIER"


def test_p5_the_ban_holds_for_a_host_bridge_backend(monkeypatch):
    request = ("cpu", torch.device("cuda:0"), find_backend("mujoco"))
    with pytest.raises(ValueError, match=f"auto or cuda.*{VARIABLE}"):
        apply_collector_tensor_device_override(*request)
    monkeypatch.setenv(VARIABLE, "1")
    assert apply_collector_tensor_device_override(*request) == torch.device("cpu")


def test_p3_p5_the_refusal_comes_before_any_engine_is_loaded():
    script = """
import sys, unilab
try:
    unilab.make("tool_lift", ["training.device=cuda", "training.collector_tensor_device=cpu"])
except ValueError as error:
    print("ADR-0019" in str(error), {"mujoco", "mjbatch", "warp"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "True set()", result.stderr


@pytest.mark.parametrize("value", ["1", "true", "yes", "on", "TRUE", " Yes ", "oN\n"])
def test_p6_the_values_that_opt_in(value, monkeypatch):
    monkeypatch.setenv(VARIABLE, value)
    assert cuda_learner_cpu_carrier_opted_in()


@pytest.mark.parametrize("value", ["", "0", "false", "no", "off", "2", "y", "enabled", "1 1"])
def test_p6_any_other_value_does_not(value, monkeypatch):
    monkeypatch.setenv(VARIABLE, value)
    assert not cuda_learner_cpu_carrier_opted_in()


def test_p5_p6_both_paths_take_the_one_rule_and_the_one_reading_of_the_variable(monkeypatch):
    assert CUDA_LEARNER_CPU_CARRIER_OPT_IN == VARIABLE
    monkeypatch.delenv(VARIABLE, raising=False)
    read, readers, refusals = type(os.environ).__getitem__, set(), []

    def spy(environment, name):
        if name == VARIABLE:
            readers.add(next(f.function for f in inspect.stack(0) if "unilab/src" in f.filename))
        return read(environment, name)

    monkeypatch.setattr(type(os.environ), "__getitem__", spy)
    for algo in ("ppo", "sac"):
        words = ["task=cartpole", "training.device=cuda", "training.collector_tensor_device=cpu"]
        with pytest.raises(ValueError) as refusal:
            resolve_training_placement(load_config([f"algo={algo}", *words]))
        refusals.append((refusal.traceback[-1].name, str(refusal.value)))
    assert refusals[0] == refusals[1] and refusals[0][0] == "choose_carrier"
    assert readers == {"cuda_learner_cpu_carrier_opted_in"}
