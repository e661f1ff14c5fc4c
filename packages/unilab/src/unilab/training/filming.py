"""Videos during training. Each is `unilab play` on a checkpoint, in a process of its own.

So training goes on meanwhile, its results stay the same, and a failure is only a warning.
"""

import contextlib
import logging
import shutil
import subprocess
import time
from collections.abc import Sequence

from unilab.base.children import Child, start_child
from unilab.config.schema import Config
from unilab.runs.checkpoints import checkpoints_in
from unilab.runs.run_folder import RunFolder

PATIENCE_S = 600.0
"""A video that takes longer than this is given up."""

_log = logging.getLogger("unilab")


class Filming:
    """Every rank asks `is_due`, as all must save then. Only the one with the `run` films."""

    def __init__(self, run: RunFolder | None, cfg: Config, env_steps: int) -> None:
        self._run, self._interval = run, cfg.training.video_interval_steps
        self._devices = [*cfg.training._device_overrides(), "training.threads=1"]
        self._env_steps = env_steps
        self._process: Child | None = None

    def is_due(self, env_steps: int) -> bool:
        """Whether a multiple of the interval has passed since the last call."""
        self._look_in()
        before, self._env_steps = self._env_steps, env_steps
        return self._interval is not None and env_steps // self._interval > before // self._interval

    def start(self, env_steps: int) -> None:
        """Film the checkpoint that was just saved, unless the last video is still being made."""
        if self._run is None:
            return
        if self._process is not None:
            _log.warning("videos are due faster than they can be made, so some are left out")
            return
        self._video = self._run.path / "videos" / f"step_{env_steps:012d}.mp4"
        self._report = self._video.with_name(f".{self._video.stem}.log")
        checkpoint = self._report.with_suffix(".pt")  # a copy, which training will not prune
        play = ["play", str(checkpoint), *self._devices, "--video", str(self._video)]
        play += ["--width", "480", "--foreign-code", "run"]  # it is running here already
        try:
            self._video.parent.mkdir(exist_ok=True)
            saved = checkpoints_in(self._run.checkpoints)
            shutil.copyfile(next(p for p in saved if p.stem == self._video.stem), checkpoint)
            with self._report.open("wb") as report:
                options = {"stdout": subprocess.DEVNULL, "stderr": report}
                self._process = start_child("unilab.cli.main:main", play, **options)
        except OSError as error:
            _log.warning(f"no video was made, and training goes on: {error}")
        self._deadline = time.monotonic() + PATIENCE_S

    def wait(self, stops: Sequence[int]) -> None:
        """Let the last video finish, unless `stops` has or gains a signal."""
        if self._process is not None and not stops:
            _log.info("Finishing the last video.")
        while self._process is not None and not stops:
            time.sleep(0.05)
            self._look_in()

    def close(self) -> None:
        """End the video under way, with its renderer and encoder, and remove its scratch files."""
        if self._process is None:
            return
        self._process.end()
        self._process = None
        with contextlib.suppress(OSError):
            for scratch in self._video.parent.glob(f".{self._video.stem}.*"):
                scratch.unlink()

    def _look_in(self) -> None:
        if self._process is None:
            return
        code = self._process.poll()
        if code is None and time.monotonic() < self._deadline:
            return
        if code != 0:
            cause = (
                f"it took over {PATIENCE_S:.0f} s"
                if code is None
                else f"it {self._process.exit_reason}"
            )
            with contextlib.suppress(OSError):
                said = "\n" + self._report.read_text(errors="replace").strip()
                if code == 2:  # a message of our own
                    cause = said.rpartition("\nerror: ")[2].strip()
                elif code == 1:  # a traceback
                    cause = said.rpartition("\n")[2]
            _log.warning(f"no video was made, and training goes on: {cause}")
        self.close()
