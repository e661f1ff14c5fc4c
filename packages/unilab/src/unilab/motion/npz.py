"""Motion files: the NPZ that tracking systems share, to which ours add names and a format.

A clip is taken from the root's pose and the joint angles. The other bodies are the evidence for the
orders of the joints and quaternions: the robot's own kinematics must put its bodies in the same
places. So the bodies may come in any order after the root, and there may be more or fewer of them.
"""

import logging
import zipfile
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unilab.base.errors import ConfigError, naming, unknown_format
from unilab.motion.clip import FPS_RANGE, UNIT_TOLERANCE, Clip, require_length
from unilab.motion.orders import (
    QUAT_ORDERS,
    as_wxyz,
    in_model_order,
    stated_joint_order,
    usual_joint_orders,
)
from unisim import Skeleton

FORMAT = 1
MAX_BYTES = 2**30
MAX_BODIES = 1000

_FORMAT_KEY = "unilab_format"
_NEEDED = ("fps", "joint_pos", "body_pos_w", "body_quat_w")
_TOLERANCE_M = 0.03
_LEVER_M = 0.1  # a body that is turned by 1 rad counts as this far off
_FRAMES_CHECKED = 32

_log = logging.getLogger("unilab")


def write_npz(path: Path, clip: Clip, skeleton: Skeleton) -> None:
    arrays = {name: values.numpy() for name, values in clip.arrays(skeleton).items()} | {
        _FORMAT_KEY: np.array(FORMAT),
        "fps": np.array([clip.fps]),
        "joint_names": np.array(skeleton.joint_names),
        "body_names": np.array(skeleton.body_names),
    }
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_npz(
    path: Path, skeleton: Skeleton, joints: Sequence[str] = (), quat_order: str | None = None
) -> Clip:
    """`joints` and `quat_order` state the file's orders, and are checked like any other."""
    with naming(path):
        return read_noting(path, skeleton, _log.log, joints, quat_order)


def read_noting(
    path: Path,
    skeleton: Skeleton,
    note: Callable[[int, str], None],
    joints: Sequence[str] = (),
    quat_order: str | None = None,
) -> Clip:
    """`note` is given what the user should hear of, with its level for the log."""
    stored = _load(path)
    fps, joint_pos, pos, quat = _checked(stored, len(skeleton.joint_names))
    joint_names, body_names = _names(stored, "joint_names"), _names(stored, "body_names")
    if not pos[:, 0].any() and pos.shape[1] > 1 and (quat[:, 0].abs().amax(1) == 1).all():
        pos, quat, body_names = pos[:, 1:], quat[:, 1:], body_names[1:]  # the world
    wanted = skeleton.body_names[skeleton.root]
    root = body_names.index(wanted) if wanted in body_names[: pos.shape[1]] else 0

    is_ours, orders = _FORMAT_KEY in stored, usual_joint_orders(skeleton)
    if stated := joints or joint_names[-len(skeleton.joint_names) :]:  # a free joint may lead
        orders = {"stated": stated_joint_order(stated, skeleton)}
    quat_orders = [quat_order] if quat_order else QUAT_ORDERS[:1] if is_ours else QUAT_ORDERS
    frames = torch.linspace(0, len(pos) - 1, _FRAMES_CHECKED).long()
    readings = []
    for (label, order), quats in product(orders.items(), quat_orders):
        angles = in_model_order(joint_pos, order, skeleton)
        qpos = torch.cat([pos[:, root], as_wxyz(quat[:, root], quats), angles], dim=1)
        gap, body = _misfit(skeleton, qpos[frames], pos[frames], as_wxyz(quat[frames], quats))
        readings.append((gap, body, f"joints in the {label} order and {quats} quaternions", qpos))
    (gap, body, reading, qpos), *others = sorted(readings, key=lambda entry: entry[0])

    if gap > _TOLERANCE_M:
        problem = f"its bodies are not where the robot's joints put them: {body} is {gap:.2f} m off"
        if not is_ours:
            raise ConfigError(
                f"{problem} at best, with {reading}. If it is a motion of this robot, state its "
                "orders to `unilab motion convert`, as --joints NAME NAME ... and --quat-order"
            )
        remark = f"{path}: {problem}. It was made for another model; only its angles are used"
        note(logging.WARNING, remark)
    for other_gap, _, other, other_qpos in others:
        if other_gap <= _TOLERANCE_M and not torch.allclose(qpos, other_qpos, atol=1e-3):
            raise ConfigError(
                f"its bodies fit {reading}, and also {other}; state which to "
                "`unilab motion convert`, with --joints and --quat-order"
            )
    if not is_ours:
        note(logging.INFO, f"{path.name} has {reading}, as the poses of its bodies show.")
    return Clip(fps, qpos)


def _load(path: Path) -> dict[str, NDArray[np.generic]]:
    """The arrays that are used. Names that were pickled are left out, unread."""
    if not path.is_file():
        raise ConfigError("there is no such file; check the path")
    if not zipfile.is_zipfile(path):
        raise ConfigError("it is not a whole NPZ file; `unilab motion convert` makes one of a CSV")
    stored = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            used = [k for k in (_FORMAT_KEY, *_NEEDED, "joint_names", "body_names") if k in members]
            if sum(members[key].file_size for key in used) > MAX_BYTES:
                raise ConfigError(
                    f"unpacked, it is over the limit of {MAX_BYTES >> 20} MB; split it"
                )
            for key in used:
                with archive.open(members[key]) as member:
                    try:
                        array = np.lib.format.read_array(member, allow_pickle=False)
                        if array.dtype.str.startswith("<U"):  # NumPy does not check that it is text
                            array.tobytes().decode("utf-32-le")
                        stored[key] = array
                    except ValueError as error:
                        if key in _NEEDED:
                            raise ConfigError(
                                f"{key} is not a plain array ({error}). Pickles can run code and "
                                "are never loaded; save it as numbers"
                            ) from error
    except ConfigError:
        raise
    except Exception as error:  # zipfile and NumPy let through whatever a broken file causes
        raise ConfigError(f"it is damaged ({error}); copy or convert it again") from error
    for key, array in stored.items():
        if array.size > (MAX_BYTES // 16 if key in _NEEDED[1:] else MAX_BODIES):
            raise ConfigError(f"{key} has {array.size:,} values, which is too many; check the file")
    if (version := stored.get(_FORMAT_KEY, np.array(FORMAT)).ravel().tolist()) != [FORMAT]:
        raise ConfigError(unknown_format("it", ", ".join(map(str, version)), FORMAT))
    if missing := [key for key in _NEEDED if key not in stored]:
        raise ConfigError(
            f"it lacks {', '.join(missing)}, and has {', '.join(list(members)[:12]) or 'nothing'}; "
            "write the motion as a CSV file for `unilab motion convert`"
        )
    return stored


@np.errstate(over="ignore", invalid="ignore")  # what float32 cannot hold is not finite
def _checked(
    stored: dict[str, NDArray[np.generic]], joints: int
) -> tuple[float, Tensor, Tensor, Tensor]:
    for key in _NEEDED:
        if stored[key].dtype.kind not in "fiu":
            raise ConfigError(f"{key} holds {stored[key].dtype.name}; save it as numbers")
    fps, joint_pos, pos, quat = (torch.from_numpy(stored[k].astype(np.float32)) for k in _NEEDED)
    if fps.numel() != 1 or not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise ConfigError(f"fps must be one number from {FPS_RANGE[0]:g} to {FPS_RANGE[1]:g}")
    if joint_pos.ndim != 2 or joint_pos.shape[1] not in (joints, 7 + joints):
        raise ConfigError(
            f"joint_pos has the shape {tuple(joint_pos.shape)}, and the robot needs (frames, "
            f"{joints}); use the robot that the motion was made for"
        )
    require_length(frames := len(joint_pos), float(fps))
    if (bodies := max(1, pos.shape[1]) if pos.ndim == 3 else 1) > MAX_BODIES:
        raise ConfigError(f"it has {bodies:,} bodies, and the limit is {MAX_BODIES:,}; drop some")
    if (pos.shape, quat.shape) != ((frames, bodies, 3), (frames, bodies, 4)):
        raise ConfigError(
            f"body_pos_w and body_quat_w have the shapes {tuple(pos.shape)} and "
            f"{tuple(quat.shape)}; they must be ({frames}, bodies, 3) and ({frames}, bodies, 4)"
        )
    faults = {
        "joint_pos is not finite": ~joint_pos.isfinite(),
        "body_pos_w is not finite": ~pos.isfinite(),
        "body_quat_w is not of length 1": ~((quat.norm(dim=2) - 1).abs() <= UNIT_TOLERANCE),
    }
    for fault, where in faults.items():
        if where.any():
            raise ConfigError(f"{fault} in frame {int(where.nonzero()[0, 0])}; export it again")
    return float(stored["fps"].item()), joint_pos[:, -joints:], pos, quat


def _names(stored: dict[str, NDArray[np.generic]], key: str) -> list[str]:
    """Without the prefix of a scene, as in "robot/pelvis"."""
    names = stored[key].ravel().tolist() if key in stored else []
    texts = (name.decode(errors="replace") if type(name) is bytes else str(name) for name in names)
    return [text.removeprefix("robot/") for text in texts]


def _misfit(skeleton: Skeleton, qpos: Tensor, pos: Tensor, quat: Tensor) -> tuple[float, str]:
    """Pairs each body of the smaller set with its nearest in the other. The worst pair's gap."""
    own = torch.from_numpy(skeleton.body_poses(qpos.numpy()))
    cosines = (own[..., 3:] @ quat.mT).abs().clamp(max=1)
    gaps = (torch.cdist(own[..., :3], pos) + 2 * _LEVER_M * cosines.acos()).mean(0)
    if pos.shape[1] < own.shape[1]:
        gap, place = gaps.amin(0).max(0)
        return float(gap), f"its body {int(place)}"
    gap, place = gaps.amin(1).max(0)
    return float(gap), skeleton.body_names[int(place)]
