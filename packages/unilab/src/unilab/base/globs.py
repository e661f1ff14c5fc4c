"""The files that a user's glob stands for, and their names."""

import glob
import os
import re
import unicodedata
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.base.variants import MAX_VARIANTS


def find_files(pattern: str) -> list[Path]:
    """The files that match, with numbers in natural order. A suffix matches in either case."""
    suffix = Path(pattern).suffix if re.fullmatch(r"\.\w+", Path(pattern).suffix) else ""
    any_case = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix)
    stem = pattern.removesuffix(suffix)
    brackets_as_text = re.sub(r"\[\[\]|\[", "[[]", stem)
    for candidate in (stem, brackets_as_text):
        _require_no_circle(candidate)
        files = []
        for match in glob.iglob(candidate + any_case, recursive=True):  # noqa: PTH207 (absolute)
            if Path(match).is_file():
                files.append(Path(match))
            if len(files) > MAX_VARIANTS:
                raise ConfigError(f"{pattern} matches more than {MAX_VARIANTS:,} files; narrow it")
        if files:
            return sorted(
                files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path))
            )
    raise ConfigError(
        f"the glob {pattern} matches no file; write it like folder/*{suffix or '.xml'}"
    )


def _require_no_circle(pattern: str) -> None:
    """`**` follows links, and would follow a circle of them almost for ever."""
    top, deep, _ = pattern.partition("**")
    for folder in map(Path, glob.iglob(top + "**/", recursive=True) if deep else ()):  # noqa: PTH207
        if folder.is_symlink() and any(map(folder.samefile, folder.parents)):
            raise ConfigError(f"{folder} links to a folder above it; remove it, or do without **")


def names_of(paths: list[Path]) -> list[str]:
    """Each file is named by its stem. Where stems repeat, as in `*/model.xml`, with its folder."""
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        top = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(top).with_suffix("").as_posix() for path in paths]
    return [unicodedata.normalize("NFC", name) for name in names]  # as typed, not as macOS stores
