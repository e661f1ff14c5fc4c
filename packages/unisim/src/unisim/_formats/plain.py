"""A model file as MuJoCo itself takes it: what assembly is held to, and its keyframes."""

import re
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._formats.masses import drop_visuals
from unisim._formats.mesh_assets import check_mesh_assets
from unisim._formats.mjcf import read_mjcf
from unisim._formats.sources import is_urdf
from unisim._formats.urdf import read_plain_urdf

_START = re.compile("home|stand", re.IGNORECASE)


@dataclass(frozen=True)
class Keyframe:
    """`root` is the pose of the first free joint. `joints` has all others' names and values."""

    name: str
    root: NDArray[np.float64] | None
    joints: list[tuple[str, NDArray[np.float64]]]

    def of(self, model: mujoco.MjModel) -> dict[int, NDArray[np.float64]]:
        """By the joints of a model of the same file, which may have another base or no scenery."""
        ids = {model.joint(joint).name: joint for joint in inner_joints(model)}
        sizes = np.diff(model.jnt_qposadr, append=model.nq)
        nameless = iter(j for name, j in ids.items() if name not in dict(self.joints))
        found = [(ids.get(n) if n else next(nameless, None), values) for n, values in self.joints]
        return {j: values for j, values in found if j is not None and sizes[j] == len(values)}


def read_plain(source: Path) -> mujoco.MjSpec:
    """We only find and decode its files. MuJoCo itself drops what is only drawn, to save time."""
    spec = read_plain_urdf(source) if is_urdf(source) else read_mjcf(source)
    spec.compiler.fusestatic = False  # which changes no motion, and loses names
    drop_visuals(spec)
    check_mesh_assets(spec, source, [])
    return spec


def find_start(model: mujoco.MjModel) -> Keyframe | None:
    """The keyframe called `home`, `stand` or the like.

    A part that is attached from another file brings its own, as `hand/home`, for its joints alone.
    """
    names = [model.key(index).name for index in range(model.nkey)]
    by_prefix: dict[str, int] = {}
    for index in sorted(range(model.nkey), key=lambda index: len(names[index])):
        if found := _START.search(names[index]):
            by_prefix.setdefault(names[index][: found.start()], index)
    if not by_prefix:
        return None
    drawn, used = np.split(model.qpos0, model.jnt_qposadr[1:]), list[str]()
    joints = list(drawn)
    for prefix, index in by_prefix.items():
        values = np.split(model.key_qpos[index], model.jnt_qposadr[1:])
        moved = [j for j in range(model.njnt) if not np.allclose(values[j], drawn[j])]
        is_a_part = all(
            model.joint(j).name.startswith(prefix) or not model.joint(j).name for j in moved
        )
        if not used or (is_a_part and all(np.allclose(joints[j], drawn[j]) for j in moved)):
            used.append(names[index])
            for joint in moved:
                joints[joint] = values[joint]
    inner = inner_joints(model)
    root = next((joints[joint] for joint in range(model.njnt) if joint not in inner), None)
    return Keyframe(" with ".join(used), root, [(model.joint(j).name, joints[j]) for j in inner])


def inner_joints(model: mujoco.MjModel) -> list[int]:
    """All but the first free one."""
    free = np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE))
    return [joint for joint in range(model.njnt) if joint not in free[:1]]
