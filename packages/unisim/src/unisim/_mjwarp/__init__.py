"""The MuJoCo Warp adapter."""

import unisim._engine  # noqa: F401
