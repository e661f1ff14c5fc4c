"""Joint targets that show what `identify` looks for.

Slow, wide swings show friction, and the motors' strength against gravity. Fast, small ones tell
armature, damping and delay apart. Each joint has its own frequencies.
"""

import csv
import logging
from dataclasses import replace
from math import tau
from pathlib import Path

import numpy as np

from unilab.base.errors import ConfigError
from unilab.base.files import replacing
from unilab.identification.stand import Floats, Stand
from unisim import Reading, ResetPayload, ResetTerm, SensorPlan, Write, create_backend

SECONDS, RATE_HZ = 30.0, 50.0

_WAVES = {0.2: 0.45, 0.55: 0.2, 1.3: 0.12, 2.7: 0.1, 4.6: 0.08, 7.3: 0.05}  # Hz: share of the swing
_SWING = {"hinge": 0.7, "slide": 0.1}  # at most, to either side
_FADE_S = 1.0

_log = logging.getLogger("unilab")


def write_excitation(stand: Stand, path: Path) -> None:
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise ConfigError(f"cannot write the motion to {path}; name a file that ends in .csv")
    names = list(stand.drives) or [name for name, j in stand.joints.items() if not j.follows]
    columns, rest = [stand.joints[name].qpos for name in names], stand.qpos
    low, high = np.array([stand.limits[name] for name in names]).T
    swing = np.minimum([_SWING[stand.joints[name].kind] for name in names], 0.4 * (high - low))
    inward = rest[columns].clip(low + 1.1 * swing, high - 1.1 * swing) - rest[columns]

    times, rng = np.arange(round(SECONDS * RATE_HZ) + 1) / RATE_HZ, np.random.default_rng(0)
    rates = np.array([*_WAVES])[:, None] * rng.uniform(0.8, 1.2, (len(_WAVES), len(names)))
    waves = np.sin(tau * (rates * times[:, None, None] + rng.random(rates.shape)))
    fade = np.sin(tau / 4 * np.minimum(np.minimum(times, SECONDS - times) / _FADE_S, 1)) ** 2
    motion = fade[:, None] * (inward + swing * np.einsum("twj,w->tj", waves, [*_WAVES.values()]))

    poses = np.tile(rest, (len(times), 1))
    for share in 0.8 ** np.arange(10):
        poses[:, columns] = rest[columns] + share * motion
        if not _collides(stand, poses):
            break
    else:
        _log.warning("parts of the robot touch even in a small motion; watch it closely")
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *(f"{name}.target" for name in names)])
        writer.writerows(np.column_stack([times, poses[:, columns]]).round(5).tolist())


def _collides(stand: Stand, poses: Floats) -> bool:
    """Whether a body touches the robot in some pose, and not in the first."""
    if not stand.solid:
        return False
    name = stand.entity.name
    plan = replace(
        stand.plan,
        num_envs=len(poses),
        entities=(replace(stand.entity, self_collision=True),),
        sensors=(SensorPlan("touch", "contact_force", name, bodies=stand.solid, against=name),),
    )
    with create_backend("mujoco", plan, {"executor": "exact"}) as backend:
        frame, every = backend.watch([Reading.SENSORS]), np.ones(len(poses), bool)
        backend.commit(ResetPayload(every, {ResetTerm.QPOS: Write(every, poses.astype("f"))}))
        forces = frame.unpack(frame.data)[Reading.SENSORS][:, backend.layout.sensors["touch"]]
        touching = forces.reshape(len(poses), -1, 3).any(2)
    return bool((touching & ~touching[0]).any())
