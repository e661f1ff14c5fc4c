"""Assembles a plan's entities into one compiled scene."""

import unisim._engine  # noqa: F401
