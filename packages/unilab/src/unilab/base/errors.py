"""Errors that the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnilabError(Exception):
    """Base of the errors whose message names the cause and the fix."""


class ConfigError(UnilabError, ValueError):
    """A task file, an override or a term is wrong."""


class RunError(UnilabError, RuntimeError):
    """A run folder or a checkpoint cannot be used."""


class ProcessError(UnilabError, RuntimeError):
    """The collector, or another rank, has failed."""


class DivergenceError(UnilabError, RuntimeError):
    """So much has gone NaN that carrying on would waste the run."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put the key or the file that was being read in front of what is found wrong with it."""
    try:
        yield
    except (ConfigError, RunError) as error:
        raise ConfigError(f"{subject}: {error}") from error


def unknown_format(subject: object, version: object, known: int) -> str:
    """How every kind of stored file is refused when a later release wrote it."""
    return f"{subject} has format {version}, and this unilab reads up to {known}; upgrade unilab"
