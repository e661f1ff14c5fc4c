"""The MuJoCo adapter."""

import unisim._engine  # noqa: F401
