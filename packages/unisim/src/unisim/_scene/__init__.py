"""From a plan to MuJoCo specs, for the adapters and for playback."""

import unisim._engine  # noqa: F401
