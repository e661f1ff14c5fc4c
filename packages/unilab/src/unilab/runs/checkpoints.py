"""Checkpoints: tensors, numbers and strings only, so that loading one runs no pickled code."""

import io
import logging
import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from unilab.base.errors import RunError
from unilab.base.files import NewerFormatError, replacing, require_format

FORMAT = 1

_log = logging.getLogger("unilab")


def checkpoints_in(folder: Path) -> list[Path]:
    """Oldest first."""
    paths = [path for path in folder.glob("step_*.pt") if re.fullmatch(r"step_\d+", path.stem)]
    return sorted(paths, key=lambda path: int(path.stem.removeprefix("step_")))


def checkpoint_at(folder: Path, env_steps: int) -> Path:
    return folder / f"step_{env_steps:012d}.pt"


def save_checkpoint(folder: Path, content: dict[str, Any], keep: int) -> Path:
    """Write the checkpoint of `content["env_steps"]`, and then drop all but the last `keep`."""
    path, packed = checkpoint_at(folder, content["env_steps"]), io.BytesIO()
    torch.save({"format": FORMAT, **content}, packed)
    with replacing(path) as scratch:
        scratch.write_bytes(packed.getbuffer())
    paths = checkpoints_in(folder)
    for old in paths[: paths.index(path) + 1][:-keep]:
        old.unlink()
    return path


def load_checkpoint(path: Path) -> dict[str, Any]:
    packed = path.read_bytes()  # a file that may not be read is not a damaged one
    try:
        if ZipFile(io.BytesIO(packed)).testzip():  # torch does not compare the checksums
            raise BadZipFile
        content: dict[str, Any] = torch.load(io.BytesIO(packed), "cpu", weights_only=True)
        version = content["format"]
    except Exception as error:  # torch raises many kinds for a damaged file
        raise RunError(f"{path} is damaged, or is not a unilab checkpoint") from error
    require_format(path, version, FORMAT)
    return content


def load_latest(folder: Path) -> dict[str, Any]:
    """The newest checkpoint that can be read."""
    for path in reversed(checkpoints_in(folder)):
        try:
            return load_checkpoint(path)
        except NewerFormatError:
            raise
        except RunError as error:
            _log.warning(f"{error}; trying the one before it")
    fix = "restore one, or train a new run" if checkpoints_in(folder) else "resume the run first"
    raise RunError(f"{folder} has no checkpoint that can be read; {fix}")
