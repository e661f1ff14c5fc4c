"""Loads MuJoCo, which loads the OpenGL back end that MUJOCO_GL names, even if nothing is drawn."""

import os

from unisim.errors import RenderError

try:
    import mujoco  # noqa: F401
except (RuntimeError, AttributeError, OSError) as error:
    if not (chosen := os.environ.get("MUJOCO_GL")):
        raise
    raise RenderError(
        f"MuJoCo does not load with MUJOCO_GL={chosen} ({error}); unset MUJOCO_GL, and a back end "
        "that works is found when one is needed"
    ) from error
