"""The whole config of a run."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SerializeAsAny

from unilab.base.env_config import MAX_ENVS, EnvCfg, TermCfg
from unilab.base.process_device import CarrierRequest
from unilab.base.schema import Cfg, Count, Positive, Seed, Vec3
from unilab.rl.learner import LearnerCfg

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
    name: str  #: Set by `sim=NAME`
    options: dict[str, Any] = {}  #: They go to the backend unread, and it checks them


class WandbCfg(Cfg):
    project: Annotated[str, AfterValidator(_project_name)] = "unilab"  #: W&B's project
    entity: str | None = None  #: By default W&B's own setting
    mode: Literal["online", "offline"] | None = None  #: By default W&B's own setting, else online


class TrainingCfg(Cfg):
    seed: Seed = 0  #: With PPO on the CPU, it fixes the run bit for bit
    max_env_steps: Count = 2_000_000  #: Over all envs and ranks, rounded up to whole iterations
    run_dir: Path | None = None  #: New or without files; by default `runs/TASK-ALGO-DATE-TIME`
    init_from: Path | None = None  #: A run or a checkpoint, from whose policy this one starts
    checkpoint_interval_s: Positive = 60.0  #: There is also one at the start and at the end
    keep_checkpoints: Count = 5  #: The newest are kept
    wandb: WandbCfg | None = None  #: Setting any of its keys logs to Weights & Biases
    video_interval_steps: Count | None = None  #: Env steps between videos
    #: The learner's: `cpu`, `cuda` (the local rank's GPU), `cuda:N` or `mps` (Apple)
    device: Annotated[str, AfterValidator(_device_name)] = "cpu"
    collector_tensor_device: CarrierRequest = "auto"  #: Where the env computes
    cuda_process_sharing: Literal["mps"] | None = None  #: Insist on NVIDIA's Multi-Process Service
    #: The learner's CPU threads; by default a share of the cores
    threads: Annotated[Count, Field(le=1024)] | None = None

    def _device_overrides(self) -> list[str]:
        """With which a later command computes where this one does."""
        chosen = self.model_dump(include=set(DEVICE_KEYS), exclude_none=True)
        return [f"training.{key}={value}" for key, value in chosen.items()]


class EvalCfg(Cfg):
    episodes: Annotated[Count, Field(le=MAX_ENVS)] = 256  #: Each in an env of its own
    seed: Seed = 12345  #: Fixes the episodes
    env: dict[str, Any] = {}  #: Keys of `env` that differ from the training's
    scores: dict[str, TermCfg | None] = {}  #: What is reported


class CameraCfg(Cfg):
    target: Vec3 = (0.0, 0.0, 0.3)  #: The point that it looks at, m
    follow: str | None = None  #: An entity to move with
    distance: Positive = 2.0  #: From the target, m; also the spacing of envs in a grid
    azimuth_deg: float = 120.0  #: The heading of its gaze, from x
    elevation_deg: float = -20.0  #: Below 0 it looks down


class Config(Cfg):
    task: str  #: Set by `task=NAME` or `task=FILE`
    description: str = ""  #: One line, for `unilab list`
    env: EnvCfg  #: The scene and the terms
    algo: SerializeAsAny[LearnerCfg]  #: The learner's settings
    sim: SimCfg  #: The backend
    training: TrainingCfg = TrainingCfg()  #: The seed, the budget, the folder and the devices
    eval: EvalCfg = EvalCfg()  #: How a policy is scored
    camera: CameraCfg = CameraCfg()  #: For the viewer and videos


class TuningCfg(Cfg):
    """What a task may change for one learner. None of it changes the task itself."""

    algo: dict[str, Any] = {}  #: Keys of `algo`
    num_envs: Count | None = None  #: In place of `env.num_envs`
    max_env_steps: Count | None = None  #: In place of `training.max_env_steps`
