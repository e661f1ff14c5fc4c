"""Looks at one robot by itself: to report on it, and to guess how a task should set it up."""

import unisim._engine  # noqa: F401
