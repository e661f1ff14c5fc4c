"""The shipped policies. Each is a NumPy archive of an actor's weights, for one built-in task."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.files import replacing
from unilab.config.builtin import built_in_tasks, demo_files
from unilab.config.loading import checked, load_config
from unilab.config.stored import policy_interface, require_same
from unilab.config.tree import Tree
from unilab.envs.layout import of_groups
from unilab.rl.learner import actor_groups
from unilab.runs.run_folder import RunFolder
from unisim import closest

_MOST_IN_FULL_PRECISION = 38_000  # weights; with more, matrices are rounded to keep the wheel small


@dataclass(frozen=True)
class Demo:
    """`algo` is the learner's config, and `layout` what the actor sees and drives."""

    actor: dict[str, Tensor]
    algo: Tree
    layout: Tree
    seed: int
    env_steps: int


def read_demo(task: str) -> Demo:
    if task not in (files := demo_files()):
        raise ConfigError(f"there is no demo {task!r}; {closest(task, files)}")
    with np.load(files[task], allow_pickle=False) as archive:
        actor = {name: torch.from_numpy(archive[name]) for name in archive if name != "about"}
        return Demo(actor, **json.loads(archive["about"].item()))


def pack_demo(run: RunFolder, folder: Path) -> Path:
    """Write the policy of a run of a built-in task into `folder`."""
    record, checkpoint = run.record(), run.load_checkpoint()
    cfg = checked(record["config"])
    if cfg.task not in built_in_tasks():
        raise ConfigError(f"{run.path} is a run of {cfg.task}; a demo needs a built-in task")
    built_in = load_config([f"task={cfg.task}"])
    require_same(policy_interface(cfg), policy_interface(built_in))
    about = {
        "algo": cfg.algo.model_dump(mode="json", exclude={"teacher", "critic"}),
        "layout": of_groups(record["layout"], actor_groups(cfg.algo)),
        "seed": cfg.training.seed,
        "env_steps": checkpoint["env_steps"],
    }
    actor = checkpoint["learner"]["actor"]
    large = sum(tensor.numel() for tensor in actor.values()) > _MOST_IN_FULL_PRECISION
    weights = {name: (t.half() if large and t.ndim > 1 else t).numpy() for name, t in actor.items()}
    with replacing(path := folder / f"{cfg.task}.npz") as scratch:
        np.savez_compressed(scratch, about=json.dumps(about), **weights)
    return path
