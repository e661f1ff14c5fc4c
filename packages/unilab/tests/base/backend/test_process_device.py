"""ADR-0019, P5 and P6: the on-policy path, and the one way round."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

import unilab
from unilab.base.process_device import apply_collector_tensor_device_override
from unilab.process_context import (
    CUDA_LEARNER_CPU_CARRIER_OPT_IN,
    cuda_learner_cpu_carrier_opted_in,
)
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


def test_p5_p6_the_rule_and_the_variable_are_each_written_once():
    assert CUDA_LEARNER_CPU_CARRIER_OPT_IN == VARIABLE
    sources = {path.name: path.read_text() for path in Path(unilab.__file__).parent.rglob("*.py")}

    def files_with(text):
        return [name for name, source in sources.items() if text in source]

    assert files_with(VARIABLE) == ["process_context.py"]
    assert files_with("(CUDA_LEARNER_CPU_CARRIER_OPT_IN") == ["process_context.py"]
    assert files_with("[CUDA_LEARNER_CPU_CARRIER_OPT_IN") == []
    assert files_with("is not allowed with a CUDA learner") == ["process_device.py"]
