"""The clips of a file, a folder or a glob, end to end as tables with a row for each frame."""

import glob
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from unilab.base.errors import ConfigError, naming
from unilab.base.files import RECORD
from unilab.base.globs import find_files, names_of
from unilab.motion.clip import Clip
from unilab.motion.npz import read_noting
from unisim import Skeleton

MAX_LIBRARY_FRAMES = 5_000_000

_BODY_STATE = ("body_pos_w", "body_quat_w", "body_lin_vel_w", "body_ang_vel_w")

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class Library:
    """Attributes:
    lengths: each clip's frames.
    joints: (frames, 2 * joints), the angles and then the speeds.
    root, bodies: (frames, 13) and (frames, bodies, 13), each a pose and its velocities.
    """

    names: list[str]
    lengths: Tensor
    joints: Tensor
    root: Tensor
    bodies: Tensor


def clip_files(source: Path) -> list[Path]:
    """A folder stands for all the NPZ files in it, however deep, but for runs' own copies."""
    if not source.is_dir():
        is_glob = not source.is_file() and glob.escape(str(source)) != str(source)
        return find_files(str(source)) if is_glob else [source]
    if not any(path.suffix.lower() == ".npz" for path in source.rglob("*")):
        raise ConfigError(f"{source} has no NPZ file; `unilab motion convert` makes one of a CSV")
    runs = [record.parent for record in source.rglob(RECORD)]
    files = find_files(f"{glob.escape(str(source))}/**/*.npz")
    return [file for file in files if not any(map(file.is_relative_to, runs))] or files


def read_library(source: Path, skeleton: Skeleton, fps: float, bodies: Sequence[int]) -> Library:
    files = clip_files(source)
    clips = _read_all(files, skeleton, fps)
    lengths = [len(clip.qpos) for clip in clips]
    shapes = (2 * len(skeleton.joint_names),), (13,), (len(bodies), 13)
    joints, root, tracked = (torch.empty(sum(lengths), *shape) for shape in shapes)
    start = 0
    for clip in clips:
        arrays, rows = clip.arrays(skeleton), slice(start, start := start + len(clip.qpos))
        states = torch.cat([arrays[part] for part in _BODY_STATE], dim=2)
        joints[rows] = torch.cat([arrays["joint_pos"], arrays["joint_vel"]], dim=1)
        root[rows], tracked[rows] = states[:, skeleton.root], states[:, bodies]
    return Library(names_of(files), torch.tensor(lengths), joints, root, tracked)


def _read_all(files: Sequence[Path], skeleton: Skeleton, fps: float) -> list[Clip]:
    """Of the remarks of each kind only the first is made, since a library's files are alike."""
    clips, frames, remarks = [], 0, Counter[int]()

    def note(level: int, text: str) -> None:
        if not remarks[level]:
            _log.log(level, text)
        remarks[level] += 1

    for file in files:
        with naming(file):
            clips.append(read_noting(file, skeleton, note).resampled(fps))
        if (frames := frames + len(clips[-1].qpos)) > MAX_LIBRARY_FRAMES:
            raise ConfigError(
                f"by {file.name} the clips have over {MAX_LIBRARY_FRAMES:,} frames; take fewer"
            )
    if (others := remarks[logging.WARNING] - 1) > 0:
        _log.warning(f"{others:,} more of the clips were made for another model")
    return clips
