"""The errors that unisim raises for a mistake in what it was given. Each message names the fix."""

import difflib
from collections.abc import Iterable


class SimError(Exception):
    """Base of all errors that the user can mend by changing a file or a setting."""


class PlanError(SimError, ValueError):
    """The plan, or a backend's options, ask for something that cannot be built."""


class SourceError(SimError, ValueError):
    """A model or mesh file is missing, unreadable or broken."""


class ScaleError(SourceError):
    """A bare mesh is too large or too small. `likely_scale` is 1 or 0.001, if either would fit."""

    likely_scale: float | None = None


class OutOfRoomError(SimError, RuntimeError):
    """A world needed more room for contacts or constraints than the backend has."""


class RenderError(SimError, RuntimeError):
    """This machine cannot draw pictures as it is set up."""


def closest(name: str, choices: Iterable[str]) -> str:
    """The tail of an error message: the choices most like `name`, or else what there is."""
    known = list(dict.fromkeys(choice for choice in choices if choice))
    by_lower_case = {choice.lower(): choice for choice in known}
    if alike := difflib.get_close_matches(name.lower(), by_lower_case, n=3, cutoff=0.5):
        return "closest: " + ", ".join(by_lower_case[choice] for choice in alike)
    if not known:
        return "there are none"
    return "choose from: " + ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
