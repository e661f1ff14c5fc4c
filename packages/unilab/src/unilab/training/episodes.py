"""Writes a policy's episodes as a Minari dataset, which offline and imitation learning tools read.

They are the evaluation's: the first episode of each of its envs. One that diverged is left out.
"""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from unilab.base.errors import ConfigError
from unilab.base.extras import require_extra
from unilab.base.files import writing
from unilab.base.progress import progress_bar
from unilab.base.threads import one_torch_thread
from unilab.config.overrides import Arguments
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.rl.memory import require_memory
from unilab.runs.policy import Policy
from unilab.runs.run_folder import RunFolder
from unilab.training.evaluation import trained

_log = logging.getLogger("unilab")


def write_episodes(run: RunFolder, path: Path, arguments: Arguments, noise: float) -> Path:
    """`path` is the dataset's folder, which appears whole or not at all."""
    require_extra("minari", "writing episodes", "minari", "h5py")
    from gymnasium.spaces import Box, Dict
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    if not 0 <= noise < np.inf:
        raise ConfigError(f"the noise is {noise}; give a standard deviation, or 0 for none")
    if path.exists() or path.is_symlink():
        raise ConfigError(f"{path} exists already; choose another name for the dataset")
    cfg = run.evaluation_config(arguments)
    with trained(run, cfg) as (env, policy, env_steps), writing(path):
        spaces: dict[str, Any] = {
            g: Box(-np.inf, np.inf, (n,), np.float32) for g, n in env.observation_dims.items()
        }
        actions = Box(-np.inf, np.inf, (env.action_dim,), np.float32)
        path.absolute().parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(".partial", f".{path.name}.", path.absolute().parent))
        try:
            (data := scratch / "dataset" / "data").parent.mkdir()
            storage = MinariStorage.new(data, Dict(spaces), actions, data_format="hdf5")
            variants = []
            for index, episode in _episodes(env, policy, noise, cfg.training.seed):
                storage.update_episodes([EpisodeBuffer(**episode, infos={})])
                variants.append(env.variant_of_env[index] if env.variant_of_env else None)
            if env.variant_of_env:
                storage.update_episode_metadata([{"variant": name} for name in variants])
            about = (
                f"{cfg.task} after {env_steps} env steps, seed {cfg.training.seed}, noise {noise}"
            )
            storage.update_metadata(
                {
                    "dataset_id": path.name,
                    "algorithm_name": cfg.algo.name,
                    "description": about,
                    "minari_version": version("minari"),
                }
            )
            data.parent.rename(path)
        finally:
            shutil.rmtree(scratch)
    if lost := env.num_envs - len(variants):
        _log.warning(f"{lost} of the {env.num_envs} episodes diverged, and are left out")
    return path


def _episodes(
    env: ManagerBasedRlEnv, policy: Policy, noise: float, seed: int
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each env's first episode. It has one observation more than actions: the final one."""
    width = sum(env.observation_dims.values()) + env.action_dim
    floats = 2 * env.num_envs * env.max_episode_steps * width
    require_memory("these episodes", floats, torch.device("cpu"), "eval.episodes")
    running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
    observations = env.observations
    rng = torch.Generator(env.device).manual_seed(seed + 1)  # so that noise changes no other draw
    groups, rows = {g: [values.cpu()] for g, values in observations.items()}, []
    bar = progress_bar("Collecting", env.max_episode_steps * env.num_envs)
    with bar, torch.no_grad(), one_torch_thread():
        while running.any():
            action = policy(observations)
            action += noise * torch.randn(action.shape, generator=rng, device=env.device)
            step = env.step(action)
            for group, values in step.final_observations.items():
                # After an interval event, what is acted on next is not the final observation.
                ended = (step.terminated | step.truncated)[:, None]
                groups[group].append(values.where(ended, step.observations[group]).cpu())
            row = (action, step.reward, step.terminated, step.truncated, step.valid)
            rows.append([column.cpu() for column in row])
            running &= ~(step.terminated | step.truncated)
            observations = step.observations
            bar.update(env.num_envs)
    stacked = {group: torch.stack(steps, 1).numpy() for group, steps in groups.items()}
    columns = [torch.stack(column, 1).numpy() for column in zip(*rows, strict=True)]
    for index, (actions, rewards, terminated, truncated, valid) in enumerate(
        zip(*columns, strict=True)
    ):
        if valid[: (length := int((terminated | truncated).argmax()) + 1)].all():
            yield (
                index,
                {
                    "observations": {
                        g: values[index, : length + 1] for g, values in stacked.items()
                    },
                    "actions": actions[:length],
                    "rewards": rewards[:length],
                    "terminations": terminated[:length],
                    "truncations": truncated[:length],
                },
            )
