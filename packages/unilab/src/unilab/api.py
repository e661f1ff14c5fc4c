"""Training, and all that can be done with a run. The command's verbs for these call this.

Nothing here exits, prints to standard output or handles a signal, and any number of runs may share
a process. `overrides` are a dict, or strings as on the command line.
"""

from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Self

from unilab.base.errors import ConfigError, RunError
from unilab.base.files import SUMMARY, read_json
from unilab.config.loading import load_config
from unilab.config.overrides import Overrides, as_arguments
from unilab.config.paths import absolute
from unilab.deploy.check import check
from unilab.deploy.unitree import export_unitree
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.export.policy_file import export
from unilab.identification.fit import fit
from unilab.identification.log import read_log
from unilab.identification.results import describe, write_fragment
from unilab.identification.stand import Stand
from unilab.reports.figures import require_drawable, save_figure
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


def train(
    task: StrPath | None = None,
    overrides: Overrides = (),
    *,
    foreign_code: Literal["ask", "run", "refuse"] = "ask",
) -> "Run":
    """Train a built-in task or a task file in a new run folder, then export and evaluate.

    `foreign_code` is as for `load`, for the runs of `algo.teacher` and `training.init_from`.
    """
    chosen = [] if task is None else [f"task={fspath(task)}"]
    return load(runner.train([*chosen, *as_arguments(overrides)], foreign_code), "run")


def load(path: StrPath, foreign_code: Literal["ask", "run", "refuse"] = "ask") -> "Run":
    """Open a run's folder, or one of its checkpoints.

    `foreign_code` is for terms and networks that are not UniLab's. `ask` asks at a terminal, unless
    you made the run, and elsewhere runs them.
    """
    return Run(RunFolder.open(Path(path), foreign_code))


def identify(
    model: StrPath,
    log: StrPath,
    *,
    task: StrPath | None = None,
    out: StrPath | None = None,
    plot: StrPath | None = None,
) -> dict[str, Any]:
    """Fit a robot's joints, motors and delay to its log. `out` gets them as a task fragment."""
    fragment, picture = _path(out), _picture(plot)
    if fragment and (fragment.suffix not in (".yaml", ".yml") or fragment.is_dir()):
        raise ConfigError(f"cannot write a task to {fragment}; name a file that ends in .yaml")
    if fragment and task is not None and fragment.resolve() == Path(task).resolve():
        raise ConfigError(f"the fragment would replace its task, {task}; give it another name")
    stand = Stand(_model(model), None if task is None else fspath(task))
    logged = read_log(Path(log).expanduser(), stand)
    result = describe(fitted := fit(stand, logged), logged)
    if fragment:
        write_fragment(result, stand, fragment)
    if picture:
        from unilab.reports.robot_plots import draw_fit

        save_figure(lambda: draw_fit(fitted, logged.joints), picture)
    return result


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

    def check(
        self,
        model: StrPath | None = None,
        *,
        delay_s: float = 0.02,
        add_armature: bool = False,
        episodes: int = 10,
        seconds: float = 10.0,
        plot: StrPath | None = None,
    ) -> dict[str, Any]:
        """Try the exported policy in plain MuJoCo, on `model` as it is, and find what breaks it."""
        picture = _picture(plot)
        result = check(
            self._folder.entered(),
            None if model is None else _model(model),
            delay_s=delay_s,
            add_armature=add_armature,
            episodes=episodes,
            seconds=seconds,
        )
        if picture:
            from unilab.reports.robot_plots import draw_check

            save_figure(lambda: draw_check(result), picture)
        return result

    def export(
        self,
        path: StrPath | None = None,
        *,
        format: Literal["onnx", "unitree"] = "onnx",
        model: StrPath | None = None,
    ) -> Path:
        """Write the policy as ONNX, or as the folder that Unitree's controller reads.

        By default it goes into the run's folder. The actuators of `model` number Unitree's motors.
        """
        run = self._folder.entered()
        if format == "unitree":
            numbered = None if model is None else _model(model)
            own = run.path / (f"unitree_{run.chosen.stem}" if run.chosen else "unitree")
            return export_unitree(run, _path(path) or own, numbered)
        if format != "onnx":
            raise ConfigError(f"there is no format {format!r}; choose onnx or unitree")
        if model is not None:
            raise ConfigError("a model is for the format unitree; add that, or leave the model out")
        return export(run, _path(path))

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


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _model(model: StrPath) -> Path:
    return Path(absolute(("the model",), fspath(model), Path.cwd()))


def _picture(path: StrPath | None) -> Path | None:
    """Refused before the work if it could not be drawn after it."""
    if picture := _path(path):
        require_drawable(picture)
    return picture
