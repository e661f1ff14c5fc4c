"""Turns what MuJoCo says while reading and compiling into our errors and notes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco

from unisim.errors import SimError, SourceError

_NUMBER_HINT = "; write numbers like -0.5, with plain spaces between them"


@contextmanager
def diagnosing(subject: str, notes: list[str]) -> Iterator[None]:
    """Blame `subject` for MuJoCo's errors, collect its warnings, and let it write no log file."""
    before, muted = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    muted.logto_console = muted.logto_file = False
    muted.set()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
        notes.extend(f"{subject}: {_one_line(warning.message)}" for warning in caught)
    except SimError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        hint = _NUMBER_HINT if "bad format in attribute" in str(error) else ""
        raise SourceError(f"{subject}: {_one_line(error)}{hint}") from error
    finally:
        before.set()


def some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")


def _one_line(message: object) -> str:
    lines = (line.strip().removeprefix("Error: ") for line in str(message).splitlines())
    return "; ".join(line for line in lines if line)
