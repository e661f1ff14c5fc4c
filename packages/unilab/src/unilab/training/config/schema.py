"""The whole config of a run."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from unilab.base.env_config import MAX_ENVS, EnvCfg, TermCfg
from unilab.base.process_device import CarrierRequest
from unilab.base.schema import Cfg, Count, Positive, Seed, Vec3
from unilab.rl.algos.appo import AppoCfg
from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.algos.sac import SacCfg

ALGOS: dict[str, type[Cfg]] = {"ppo": PpoCfg, "appo": AppoCfg, "sac": SacCfg}

DEVICE_KEYS = ("device", "collector_tensor_device", "cuda_process_sharing", "threads")
"""The keys of `training` that describe the machine. A run does not store them."""


def _device_name(name: str) -> str:
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise ValueError("it should be cpu, cuda, mps, or one GPU such as cuda:1")
    return name


def _project_name(name: str) -> str:
    if not re.fullmatch(r"[^/\\#?%:]{1,128}", name):
        raise ValueError("W&B takes 1 to 128 characters, and none of / \\ # ? % :")
    return name


class SimCfg(Cfg):
    """`options` go to the backend unread. It checks them itself."""

    name: str
    options: dict[str, Any] = {}


class WandbCfg(Cfg):
    """An `entity` or `mode` left out is that of W&B's own settings."""

    project: Annotated[str, AfterValidator(_project_name)] = "unilab"
    entity: str | None = None
    mode: Literal["online", "offline"] | None = None


class TrainingCfg(Cfg):
    seed: Seed = 0
    max_env_steps: Count = 2_000_000
    run_dir: Path | None = None
    checkpoint_interval_s: Positive = 60.0
    keep_checkpoints: Count = 5
    wandb: WandbCfg | None = None
    video_interval_steps: Count | None = None
    device: Annotated[str, AfterValidator(_device_name)] = "cpu"
    collector_tensor_device: CarrierRequest = "auto"
    cuda_process_sharing: Literal["mps"] | None = None
    threads: Annotated[Count, Field(le=1024)] | None = None


class EvalCfg(Cfg):
    """`env` holds the ways in which the evaluation's env differs from the training's."""

    episodes: Annotated[Count, Field(le=MAX_ENVS)] = 256
    seed: Seed = 12345
    env: dict[str, Any] = {}
    scores: dict[str, TermCfg | None] = {}


class CameraCfg(Cfg):
    target: Vec3 = (0.0, 0.0, 0.3)
    follow: str | None = None
    distance: Positive = 2.0
    azimuth_deg: float = 120.0
    elevation_deg: float = -20.0


class Config(Cfg):
    task: str
    description: str = ""
    env: EnvCfg
    algo: Annotated[PpoCfg | AppoCfg | SacCfg, Field(discriminator="name")]
    sim: SimCfg
    training: TrainingCfg = TrainingCfg()
    eval: EvalCfg = EvalCfg()
    camera: CameraCfg = CameraCfg()


class TuningCfg(Cfg):
    """What a task may change for one learner. None of it changes the task itself."""

    algo: dict[str, Any] = {}
    num_envs: Count | None = None
    max_env_steps: Count | None = None
