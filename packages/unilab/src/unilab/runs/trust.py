"""Whether a stored run may run code that is not ours. It is always named first.

A run is trusted if this user made it, or said yes to it, and its record and code are as they were
then. That is kept as a file in the cache, named by their checksum.
"""

import hashlib
import logging
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from unilab.base.errors import RunError
from unilab.base.files import RECORD
from unilab.config.catalog import cache_folder
from unilab.runs.sources import CODE, SOURCES

ForeignCode = Literal["ask", "run", "refuse"]

_log = logging.getLogger("unilab")


def trust(run: Path) -> None:
    with suppress(OSError):  # then the user is only asked again
        (mark := _mark(run)).parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


@dataclass
class Gate:
    """A `StoredCode.approve`."""

    run: Path
    policy: ForeignCode
    _passed: set[str] = field(default_factory=set)

    def __call__(self, module: str, origin: str) -> None:
        if module in self._passed:
            return
        others = [file for file in _code_files(self.run) if str(file) != origin]
        names = ", ".join(ascii(str(file.relative_to(self.run / CODE)))[1:-1] for file in others)
        what = f"{module}, from {origin}" + (f" (it may import {names})" if others else "")
        what = "".join(letter if letter.isprintable() else "?" for letter in what)
        if self.policy == "refuse":
            raise RunError(
                f"the run needs code that is not UniLab's: {what}. Read it, and if you trust it, "
                "open the run without `--foreign-code refuse`"
            )
        is_trusted = _mark(self.run).exists()
        level = logging.INFO if is_trusted else logging.WARNING
        _log.log(level, f"The run uses code that is not UniLab's: {what}")
        if self.policy == "ask" and not is_trusted and _is_at_a_terminal():
            print(
                "You did not make this run, or it has changed. Run it? [y/N] ",
                end="",
                file=sys.stderr,
                flush=True,
            )
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise RunError("nothing was run; to agree beforehand, add `--foreign-code run`")
            trust(self.run)
        self._passed.add(module)


def _is_at_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def _code_files(run: Path) -> list[Path]:
    return sorted(file for file in (run / CODE).rglob("*.py") if file.is_file())


def _mark(run: Path) -> Path:
    checksum = hashlib.sha256()
    for file in (
        run / RECORD,
        *sorted(run.glob(f"{SOURCES}/policies/*/{RECORD}")),
        *_code_files(run),
    ):
        checksum.update(bytes(file.relative_to(run)) + hashlib.sha256(file.read_bytes()).digest())
    return cache_folder() / "trusted" / checksum.hexdigest()
