"""From a config to devices and threads: ADR-0019's whole table on both paths, P6 and P10."""

import logging
import os
from functools import cache

import pytest
import torch

from unilab import ConfigError
from unilab.config.loading import load_config
from unilab.config.schema import TrainingCfg
from unilab.process_context import CUDA_LEARNER_CPU_CARRIER_OPT_IN as VARIABLE
from unilab.rl.ranks import ALONE, Ranks
from unilab.training import tensor_runtime
from unilab.training.tensor_runtime import (
    claim_hardware,
    divide_threads,
    hint_at_sharing,
    resolve_collector_tensor_placement,
    resolve_on_policy_placement,
    resolve_training_placement,
)

pytestmark = pytest.mark.contract

BANNED, NEEDS_CUDA = "ADR-0019", "needs a CUDA learner"
TABLE = {  # the carrier for auto, cuda, cpu, and cpu with the variable set
    "cpu": ("cpu", NEEDS_CUDA, "cpu", "cpu"),
    "mps": ("cpu", NEEDS_CUDA, "cpu", "cpu"),
    "cuda": ("cuda:0", "cuda:0", BANNED, "cpu"),
    "cuda:1": ("cuda:1", "cuda:1", BANNED, "cpu"),
    "rocm": ("cuda:0", "cuda:0", "cpu", "cpu"),
}


@cache
def loaded(algo):
    return load_config(["task=cartpole", f"algo={algo}"])


def config(algo="sac", **training):
    return loaded(algo).model_copy(update={"training": TrainingCfg(**training)})


@pytest.mark.parametrize("opted_in", [False, True])
@pytest.mark.parametrize("knob", ["auto", None, "cuda", "cpu"])
@pytest.mark.parametrize("learner", TABLE)
@pytest.mark.parametrize("path", [resolve_collector_tensor_placement, resolve_on_policy_placement])
def test_the_whole_table(path, learner, knob, opted_in, monkeypatch):
    monkeypatch.setenv(VARIABLE, "yes" if opted_in else "")
    monkeypatch.setattr(torch.version, "hip", "6.4" if learner == "rocm" else None)
    cfg = config(device=learner.replace("rocm", "cuda"), collector_tensor_device=knob)
    expected = TABLE[learner][{"cuda": 1, "cpu": 2 + opted_in}.get(knob, 0)]
    if expected in (BANNED, NEEDS_CUDA):
        with pytest.raises(ValueError, match=expected):
            path(cfg)
    else:
        assert str(path(cfg).carrier) == expected


def test_plain_cuda_is_the_local_ranks_gpu():
    placement = resolve_training_placement(config(device="cuda"), Ranks(5, 8, 1, 4))
    assert str(placement.learner) == str(placement.carrier) == "cuda:1"


@pytest.fixture
def gpu_with_mps_control(tmp_path, monkeypatch):
    """One GPU, and a mock of NVIDIA's control program that runs `script`."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        program = tmp_path / "nvidia-cuda-mps-control"
        program.write_text(f'#!/bin/sh\nread question\necho "$*|$question" >> calls\n{script}\n')
        os.chmod(program, 0o755)  # noqa: PTH101

    return install


def claim(**training):
    cfg = config(**training)
    claim_hardware(cfg, resolve_training_placement(cfg))


def test_p10_mps_is_asked_for_an_answer_and_never_started(gpu_with_mps_control, tmp_path):
    gpu_with_mps_control("echo 100.0")
    claim(device="cuda", cuda_process_sharing="mps")
    gpu_with_mps_control("echo Cannot find MPS control daemon process; exit 1")
    with pytest.raises(ConfigError, match="no MPS daemon answers"):
        claim(device="cuda", cuda_process_sharing="mps")
    assert (tmp_path / "calls").read_text() == "|get_default_active_thread_percentage\n" * 2


def test_p10_mps_without_its_program_does_not_fall_back(gpu_with_mps_control):
    with pytest.raises(ConfigError, match="no MPS daemon answers"):
        claim(device="cuda", cuda_process_sharing="mps")


@pytest.mark.parametrize(("device", "hip"), [("cpu", None), ("mps", None), ("cuda", "6.4")])
def test_p10_mps_is_for_nvidia_only(device, hip, gpu_with_mps_control, monkeypatch):
    gpu_with_mps_control("echo 100.0")
    monkeypatch.setattr(torch.version, "hip", hip)
    with pytest.raises(ConfigError, match="NVIDIA GPU"):
        claim(device=device, cuda_process_sharing="mps")


@pytest.mark.parametrize(
    ("algo", "training", "hints"),
    [
        ("sac", {"device": "cuda"}, 1),
        ("appo", {"device": "cuda"}, 1),
        ("ppo", {"device": "cuda"}, 0),
        ("sac", {"device": "cuda", "cuda_process_sharing": "mps"}, 0),
        ("sac", {}, 0),
    ],
)
def test_p10_two_processes_on_a_gpu_without_mps_get_one_hint(algo, training, hints, caplog):
    cfg = config(algo, **training)
    with caplog.at_level(logging.INFO, "unilab"):
        hint_at_sharing(cfg, resolve_training_placement(cfg), ALONE)
    assert caplog.text.count("cuda_process_sharing=mps") == hints


def test_a_gpu_that_is_not_there_is_named(gpu_with_mps_control):
    with pytest.raises(ConfigError, match="no CUDA device cuda:1: this machine has only 1"):
        claim(device="cuda:1")


@pytest.mark.parametrize(
    ("cores", "local_size", "algo", "training", "expected"),
    [
        (2, 1, "ppo", {}, (2, 2)),
        (8, 2, "ppo", {}, (4, 4)),
        (1, 1, "sac", {}, (1, 1)),
        (2, 1, "sac", {}, (1, 1)),
        (64, 1, "appo", {}, (8, 56)),
        (16, 2, "appo", {"device": "cuda"}, (1, 7)),
        (8, 1, "sac", {"threads": 6}, (6, 2)),
    ],
)
def test_threads_are_divided(cores, local_size, algo, training, expected, monkeypatch):
    monkeypatch.setattr(tensor_runtime, "usable_cores", lambda: cores)
    cfg, ranks = config(algo, **training), Ranks(0, local_size, 0, local_size)
    threads = divide_threads(cfg, resolve_training_placement(cfg), ranks)
    assert (threads.learner, threads.physics) == expected
