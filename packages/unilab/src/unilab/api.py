"""Training, and all that can be done with a run. The command's verbs for these call this.

Nothing here exits, prints to standard output or handles a signal, and any number of runs may share
a process. `overrides` are a dict, or strings as on the command line.
"""

from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Self

from unilab.base.errors import RunError
from unilab.base.files import SUMMARY, read_json
from unilab.config.loading import load_config
from unilab.config.overrides import Overrides, as_arguments
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.export.policy_file import export
from unilab.runs.policy import Policy
from unilab.runs.run_folder import RunFolder
from unilab.training import runner
from unilab.training.building import first_envs, open_env
from unilab.training.episodes import write_episodes
from unilab.training.evaluation import evaluate_run, trained
from unilab.viewing.stages import EnvCount, stage_run
from unilab.viewing.video import film

StrPath = str | PathLike[str]


def make(task: StrPath, overrides: Overrides = ()) -> ManagerBasedRlEnv:
    """The env of a built-in task or a task file."""
    return open_env(load_config([f"task={fspath(task)}", *as_arguments(overrides)]))


def train(task: StrPath | None = None, overrides: Overrides = ()) -> "Run":
    """Train a built-in task or a task file in a new run folder, then export and evaluate."""
    chosen = [] if task is None else [f"task={fspath(task)}"]
    return load(runner.train([*chosen, *as_arguments(overrides)]), "run")


def load(path: StrPath, foreign_code: Literal["ask", "run", "refuse"] = "ask") -> "Run":
    """Open a run's folder, or one of its checkpoints.

    `foreign_code` is for terms and networks that are not UniLab's. `ask` asks at a terminal, unless
    you made the run, and elsewhere runs them.
    """
    return Run(RunFolder.open(Path(path), foreign_code))


class Run:
    """Made by `train` and `load`. It uses its own stored config, files and code."""

    def __init__(self, _folder: RunFolder) -> None:
        self._folder = _folder

    def __repr__(self) -> str:
        return f"unilab.load({str(self._folder.chosen or self.path)!r})"

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def summary(self) -> dict[str, Any]:
        """`summary.json`, which a run has once it has trained to its end."""
        if (summary := read_json(self.path / SUMMARY)) is None:
            raise RunError(f"{self.path} has not finished, so it has no summary; resume it")
        return summary

    def evaluate(self, overrides: Overrides = ()) -> dict[str, Any]:
        """Score the policy, with a fixed seed and its mean action."""
        return evaluate_run(self._folder.entered(), as_arguments(overrides))

    def resume(self, overrides: Overrides = ()) -> Self:
        """Train on from the last checkpoint, then export and evaluate."""
        runner.resume(self._folder.entered(), as_arguments(overrides))
        return self

    def export(self, path: StrPath | None = None) -> Path:
        """Write the policy as ONNX, by default into the run's folder."""
        return export(self._folder.entered(), None if path is None else Path(path).expanduser())

    def record(
        self,
        path: StrPath,
        overrides: Overrides = (),
        *,
        seconds: float = 6.0,
        envs: int | None = None,
        width: int = 720,
    ) -> Path:
        """Film the policy, as .mp4, .mov, .webm or .gif."""
        run, arguments = self._folder.entered(), as_arguments(overrides)
        stage = stage_run(run, arguments, EnvCount(envs, variants=6))
        return film(stage, Path(path).expanduser(), seconds, width)

    def collect(self, path: StrPath, overrides: Overrides = (), *, noise: float = 0.0) -> Path:
        """Write the evaluation's episodes as a Minari dataset. `noise` is added to each action."""
        run, arguments = self._folder.entered(), as_arguments(overrides)
        return write_episodes(run, Path(path).expanduser(), arguments, noise)

    def policy(self, overrides: Overrides = ()) -> Policy:
        """On the CPU, unless `training.device` is overridden."""
        cfg = self._folder.entered().evaluation_config(as_arguments(overrides))
        with trained(self._folder, first_envs(cfg, 1)) as (_, policy, _):
            return policy

    def make(self, overrides: Overrides = ()) -> ManagerBasedRlEnv:
        """The env in which the policy is evaluated."""
        return open_env(self._folder.entered().evaluation_config(as_arguments(overrides)))
