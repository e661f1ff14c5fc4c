"""Reads MJCF, URDF, COLLADA and mesh files, each into an `MjSpec` or arrays."""

import unisim._engine  # noqa: F401
