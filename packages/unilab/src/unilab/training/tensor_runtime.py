"""From a config to the devices and threads of one process. Rules come first, then the hardware."""

import logging
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass

import torch

from unilab.base import process_device
from unilab.base.errors import ConfigError
from unilab.base.process_device import apply_collector_tensor_device_override
from unilab.config.schema import Config
from unilab.config.tree import Tree
from unilab.process_context import cuda_learner_cpu_carrier_opted_in, usable_cores
from unilab.rl.ranks import ALONE, Ranks
from unilab.rl.runtime.placement import Placement, resolve_inference_placement
from unisim import find_backend

_MPS_CONTROL = "nvidia-cuda-mps-control"
_MAX_LEARNER_THREADS = 8

_log = logging.getLogger("unilab")


def learner_device(cfg: Config, ranks: Ranks = ALONE) -> torch.device:
    """Plain `cuda` gives each of a machine's ranks its own GPU."""
    name = cfg.training.device
    return torch.device(f"cuda:{ranks.local_rank}" if name == "cuda" else name)


def resolve_collector_tensor_placement(cfg: Config, ranks: Ranks = ALONE) -> Placement:
    """The placement for off-policy training."""
    return resolve_inference_placement(
        cfg.training.collector_tensor_device,
        learner_device(cfg, ranks),
        find_backend(cfg.sim.name),
        rocm=process_device.is_rocm(),
        allow_cpu_carrier_with_cuda_learner=cuda_learner_cpu_carrier_opted_in(),
    )


def resolve_on_policy_placement(cfg: Config, ranks: Ranks = ALONE) -> Placement:
    """The placement for PPO and APPO, and for any policy that only acts."""
    learner, requested = learner_device(cfg, ranks), cfg.training.collector_tensor_device
    backend = find_backend(cfg.sim.name)
    return Placement(learner, apply_collector_tensor_device_override(requested, learner, backend))


def resolve_training_placement(cfg: Config, ranks: Ranks = ALONE) -> Placement:
    if cfg.algo._runtime == "off_policy":
        return resolve_collector_tensor_placement(cfg, ranks)
    return resolve_on_policy_placement(cfg, ranks)


def claim_hardware(cfg: Config, placement: Placement) -> None:
    """Check that the machine has what the placement names. Nothing falls back to the CPU."""
    learner, sharing = placement.learner, cfg.training.cuda_process_sharing
    if sharing and (learner.type != "cuda" or process_device.is_rocm()):
        raise ConfigError(
            "training.cuda_process_sharing=mps is NVIDIA's Multi-Process Service, which needs "
            "training.device=cuda on an NVIDIA GPU; leave it out"
        )
    if learner.type == "cuda":
        if learner.index >= (count := torch.cuda.device_count()):
            found = f"only {count}" if count else f"none that torch {torch.__version__} can use"
            raise ConfigError(
                f"there is no CUDA device {learner}: this machine has {found}. Choose another "
                "training.device, such as cpu"
            )
        torch.cuda.set_device(learner)
    elif learner.type == "mps" and not torch.backends.mps.is_available():
        raise ConfigError("there is no Apple mps device here; set training.device=cpu")
    if sharing and not _mps_daemon_answers():
        raise ConfigError(
            "training.cuda_process_sharing is mps, but no MPS daemon answers; start one with "
            f"`{_MPS_CONTROL} -d`, or leave the key out"
        )


def hint_at_sharing(cfg: Config, placement: Placement, ranks: Ranks) -> None:
    shares_a_gpu = has_collector(cfg) and placement.carrier.type == "cuda"
    unshared = not cfg.training.cuda_process_sharing and not process_device.is_rocm()
    if shares_a_gpu and unshared and ranks.is_first:
        _log.info(
            f"The collector and the learner take turns on {placement.carrier}. To let them "
            f"overlap, run `{_MPS_CONTROL} -d` and set training.cuda_process_sharing=mps."
        )


def has_collector(cfg: Config) -> bool:
    return cfg.algo._runtime != "inline"


@dataclass(frozen=True)
class Threads:
    learner: int
    physics: int


def divide_threads(cfg: Config, placement: Placement, ranks: Ranks) -> Threads:
    """A machine's ranks share its cores equally. A collector gets those that its learner leaves."""
    cores = max(1, usable_cores() // ranks.local_size)
    if placement.learner.type != "cpu":
        wanted = 1
    else:
        wanted = min(_MAX_LEARNER_THREADS, max(1, cores // 2) if has_collector(cfg) else cores)
    learner = cfg.training.threads or wanted
    if has_collector(cfg):
        return Threads(learner, max(1, cores - learner))
    return Threads(learner, cores)


def audit_fields(cfg: Config, placement: Placement, ranks: Ranks) -> Tree:
    """The run record's account of where things were."""
    return {
        "device_resolution": {
            "learner": str(placement.learner),
            "collector_tensor": str(placement.carrier),
            "ring": placement.ring if has_collector(cfg) else None,
            "cuda_process_sharing": cfg.training.cuda_process_sharing,
            "learner_threads": divide_threads(cfg, placement, ranks).learner,
            "ranks": ranks.size,
        },
        "staging_policy": placement.staging_policy,
    }


def _mps_daemon_answers() -> bool:
    """Asks it for a number. Without `-d`, the program never starts a daemon."""
    if program := shutil.which(_MPS_CONTROL):
        question = "get_default_active_thread_percentage\n"
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            answer = subprocess.run(
                [program], input=question, capture_output=True, text=True, timeout=10, check=True
            )
            return float(answer.stdout) > 0
    return False
