"""Pictures of a plan's envs, each with its own variant and its visual meshes.

Drawing happens in a child process. So the OpenGL back end is chosen before MuJoCo is imported,
another can be tried if it fails, and a crash in a driver is a `RenderError` and no more.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unisim.closing import Closing
from unisim.display import Camera, Marker
from unisim.errors import PlanError, RenderError, SimError
from unisim.plan import ScenePlan

_GL_BY_PLATFORM = {"linux": ("egl", "osmesa", "glfw"), "darwin": ("cgl",)}


class Playback(Closing):
    """Draws the envs `env_ids` of `plan`. `notes` says what could not be shown."""

    def __init__(
        self,
        plan: ScenePlan,
        env_ids: Sequence[int],
        width: int = 480,
        height: int = 360,
        camera: Camera | None = None,
    ) -> None:
        if not env_ids or not all(0 <= env < plan.num_envs for env in env_ids):
            raise PlanError(f"playback needs env ids from 0 to {plan.num_envs - 1}, got {env_ids}")
        chosen = os.environ.get("MUJOCO_GL")
        failures = []
        for gl in [chosen] if chosen else _GL_BY_PLATFORM.get(sys.platform, ("glfw",)):
            self._start(gl)
            try:
                self.notes: list[str] = self._ask(
                    (plan, env_ids, width, height, camera or Camera())
                )
                return
            except RenderError as error:
                failures.append(f"  {gl}: {error}")
        raise RenderError(
            "no OpenGL back end works here. Install one (on Debian or Ubuntu: apt-get install "
            "libosmesa6), or name one in MUJOCO_GL.\n" + "\n".join(failures)
        )

    def render(
        self,
        qpos: NDArray[np.floating],
        markers: Sequence[Sequence[Marker]] = (),
        mocap: NDArray[np.floating] | None = None,
    ) -> NDArray[np.uint8]:
        """RGB pictures (envs, height, width, 3), from a row of `qpos` for each of `env_ids`.

        `mocap` (envs, mocap bodies, 7) has the positions and quaternions that resets gave those.
        """
        return np.asarray(self._ask((np.asarray(qpos), markers, mocap)))

    def close(self) -> None:
        self._worker.kill()
        with contextlib.suppress(OSError, ValueError):
            self._worker.communicate()
        self._log.close()

    def _start(self, gl: str) -> None:
        environment = {**os.environ, "MUJOCO_GL": gl}
        environment.pop("PYOPENGL_PLATFORM", None)  # MuJoCo sets it to match
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the worker)
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "unisim._playback.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
        )

    def _ask(self, request: object) -> Any:
        assert self._worker.stdin is not None and self._worker.stdout is not None
        try:
            pickle.dump(request, self._worker.stdin)
            self._worker.stdin.flush()
            answer = pickle.load(self._worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code = self._worker.wait()
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").strip().splitlines()
            answer = RenderError(lines[-1] if lines else f"the renderer ended with code {code}")
        if isinstance(answer, SimError):
            self.close()
            raise answer
        return answer
