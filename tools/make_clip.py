"""Remake the clip that `g1_track` ships with: a squat, then a knee lift and a twist to each side.

python tools/make_clip.py [OUT.npz]

It can be balanced by construction. The centre of pressure is planned inside the feet that stand,
the centre of mass follows from it as a linear inverted pendulum, and inverse kinematics places the
pelvis and the legs under the planned arms and waist.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np
import torch

from unilab.config.builtin import ROBOTS
from unilab.motion.clip import Clip
from unilab.motion.npz import write_npz
from unisim import EntityPlan, Skeleton

G1 = ROBOTS / "g1.xml"
SHIPPED = ROBOTS.parent / "motions" / "g1_exercise.npz"
FPS, DURATION_S = 25.0, 7.0
TIMES = np.arange(round(DURATION_S * FPS) + 1) / FPS
SIDES = {"left": 1, "right": -1}


def eased(*keys: tuple[float, float]) -> np.ndarray:
    """A curve through (time, value) pairs that rests at each, with the least jerk between."""
    times, values = zip(*keys, strict=True)
    place = np.interp(TIMES, times, range(len(keys)))
    s = place % 1
    eased_place = place - s + s**3 * (10 - 15 * s + 6 * s**2)
    return np.asarray(np.interp(eased_place, range(len(keys)), values))


def bump(start: float, end: float) -> np.ndarray:
    return eased((start, 0), ((start + end) / 2, 1), (end, 0))


SQUAT = bump(0.2, 2.2)
LIFT = {"right": bump(2.7, 4.1), "left": bump(4.7, 6.1)}
WEIGHT_ON_THE_LEFT = eased((2.2, 0), (2.7, 1), (4.1, 1), (4.7, -1), (6.1, -1), (6.6, 0))


def upper_body() -> dict[str, np.ndarray]:
    """Offsets from the standing pose. Both arms reach out in the squat, then one goes overhead."""
    twist = LIFT["left"] - LIFT["right"]
    offsets = {"waist_yaw_joint": 0.45 * twist, "waist_pitch_joint": 0.15 * SQUAT}
    spread = eased((1.8, 0), (2.8, 1), (6.0, 1), (6.9, 0))
    for side, sign in SIDES.items():
        raised = bump(2.5, 4.4) if side == "left" else bump(4.4, 6.3)
        offsets[f"{side}_shoulder_pitch_joint"] = -1.5 * SQUAT - 0.6 * raised
        offsets[f"{side}_shoulder_roll_joint"] = sign * (0.8 * spread + 1.0 * raised)
        offsets[f"{side}_elbow_joint"] = 0.6 * SQUAT + 0.6 * spread - 0.5 * raised
    return offsets


def centre_of_mass(pressure: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Solves pressure = c - height / g * c'' for c, at rest at both ends."""
    steps = np.diff(np.eye(len(TIMES)), axis=0)
    return np.linalg.solve(
        np.eye(len(TIMES)) + (height * FPS**2 / 9.81)[:, None] * (steps.T @ steps), pressure
    )


def exercise() -> Clip:
    model = mujoco.MjModel.from_xml_path(str(G1))
    data = mujoco.MjData(model)
    data.qpos = stand = model.key("stand").qpos
    mujoco.mj_forward(model, data)
    feet = {side: data.site(f"{side}_foot").xpos * [1, 0.7, 1] for side in SIDES}  # close together
    x, _, z = data.subtree_com[1]
    height = z - 0.01 * eased((0, 0), (1, 1)) - 0.15 * SQUAT
    forward = eased((0, x), (1, feet["left"][0] - 0.01))
    sideways = centre_of_mass(feet["left"][1] * WEIGHT_ON_THE_LEFT, height)
    offsets, frames = upper_body(), []
    for frame, centre in enumerate(np.stack([forward, sideways, height], axis=1)):
        for name, offset in offsets.items():
            data.joint(name).qpos = stand[model.joint(name).qposadr] + offset[frame]
        lean = 0.35 * SQUAT[frame]
        data.qpos[3:7] = np.cos(lean / 2), 0, np.sin(lean / 2), 0
        soles = {side: feet[side] + LIFT[side][frame] * np.array([0.12, 0, 0.2]) for side in SIDES}
        place_legs(model, data, centre, soles)
        frames.append(data.qpos.copy())
    return Clip(FPS, torch.tensor(np.array(frames), dtype=torch.float32))


def place_legs(
    model: mujoco.MjModel, data: mujoco.MjData, centre: np.ndarray, soles: dict[str, np.ndarray]
) -> None:
    """Newton's method on the pelvis's position and the twelve leg joints. The feet stay level."""
    free = np.r_[0:3, 6:18]
    for _ in range(10):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        jacobian, error = np.zeros((5, 3, model.nv)), np.zeros((5, 3))
        mujoco.mj_jacSubtreeCom(model, data, jacobian[0], 1)
        error[0] = centre - data.subtree_com[1]
        for row, (side, sole) in zip((1, 3), soles.items(), strict=True):
            site = data.site(f"{side}_foot")
            mujoco.mj_jacSite(model, data, jacobian[row], jacobian[row + 1], site.id)
            error[row] = sole - site.xpos
            mujoco.mju_quat2Vel(error[row + 1], data.body(f"{side}_ankle_roll_link").xquat, -1)
        step = np.zeros(model.nv)
        step[free] = np.linalg.solve(jacobian.reshape(15, -1)[:, free], error.ravel())
        mujoco.mj_integratePos(model, data.qpos, step, 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", nargs="?", type=Path, default=SHIPPED)
    out = parser.parse_args().out
    write_npz(out, exercise(), Skeleton(EntityPlan("robot", G1)))
    print(f"{out} ({out.stat().st_size / 1000:.0f} kB)")


if __name__ == "__main__":
    main()
