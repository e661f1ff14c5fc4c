"""Writing files so that a crash leaves the old version or the new one, never a part of either."""

import errno
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unilab.base.errors import RunError, unknown_format

RECORD = "run_config.json"
SUMMARY = "summary.json"

SCRATCH = ".*.partial*"
"""Matches what a process that was killed while writing leaves behind."""


RUN_FORMAT = 1
"""Of a run's record and of its summary."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal to write `path`, or something in it, into a message."""
    try:
        yield
    except BrokenPipeError:  # of standard output
        raise
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "make room there" if is_full else "make it writable"
        cause = error.strerror or error
        raise RunError(f"cannot write {path}: {cause}; {fix}, or use another folder") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to write. It takes the place of `path` once it is whole and on disk."""
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.unlink(missing_ok=True)  # it could be a link to a file elsewhere
        scratch.touch(exist_ok=False)
        try:
            yield scratch
            with scratch.open("rb") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite becomes null."""

    def finite(inner: Any) -> Any:
        if isinstance(inner, dict):
            return {key: finite(item) for key, item in inner.items()}
        return None if isinstance(inner, float) and not math.isfinite(inner) else inner

    return json.dumps(finite(value), indent=indent)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(to_json(value, indent=2) + "\n")


class NewerFormatError(RunError):
    """The file was written by a later release."""


def require_format(path: Path, version: int, known: int) -> None:
    if version > known:
        raise NewerFormatError(unknown_format(path, version, known))


def read_json(path: Path) -> dict[str, Any] | None:
    """A run's record or summary, or None if there is no such file."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        require_format(path, content["format"], RUN_FORMAT)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise RunError(f"{path} is damaged ({error}); restore it from a copy") from error
    return content


def read_field(path: Path, key: str) -> Any:
    return (read_json(path) or {}).get(key)
