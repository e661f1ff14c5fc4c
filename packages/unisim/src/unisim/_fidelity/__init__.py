"""Holds each entity of an assembled scene to its file, compiled by MuJoCo alone."""

import unisim._engine  # noqa: F401
