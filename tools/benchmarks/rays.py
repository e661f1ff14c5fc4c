"""A depth camera's rays on the vector executor, against `mujoco.batch.Batch.ray` and its answers.

    tools/run python tools/benchmarks/rays.py

256 Go2 robots stand on a task's terrain, each with a camera of 24 by 32 rays that looks 30° down
and 5 m far. Each time is the least of three calls on one thread. The peer is given its rays in the
world's frame, ready made.
"""

from time import perf_counter

import mujoco
import mujoco.batch
import numpy as np
from report import cpu_name, table

import unilab

CAMERA = "{pattern:pinhole,resolution:[24,32],pos:[0.33,0,0.04],rpy_deg:[0,30,0]}"
SETTINGS = ["env.num_envs=256", "env.curriculum.terrain_levels=null", "sim.options.threads=1"]


def measure(task: str) -> list[str]:
    with unilab.make(task, [*SETTINGS, f"env.scene.ray_sensors.eye={CAMERA}"]) as env:
        sensor = env.scene.ray_sensors["eye"]
        ours = env.backend._batch._groups[0].batch  # type: ignore[attr-defined]
        poses, rays = sensor._pose().double().numpy(), sensor._rays
        peer = mujoco.batch.Batch(ours.model, len(poses), 1)
        peer.bind("qpos")[:] = ours.bind("qpos")
        turns = np.empty((len(poses), 3, 3))
        for turn, pose in zip(turns, poses, strict=True):
            mujoco.mju_quat2Mat(turn.reshape(9), pose[3:])
        starts, directions = (part @ turns.swapaxes(1, 2) for part in np.hsplit(rays.rows, 2))
        starts += poses[:, None, :3]
        times: list[list[float]] = []
        for _ in range(3):
            began = perf_counter()
            found = ours.cast(poses, rays.rows, rays.reach)
            between, wanted = perf_counter(), peer.ray(starts, directions)[0]
            times.append([between - began, perf_counter() - between])
    errors = np.abs(found - np.where(wanted < 0, rays.reach, wanted.clip(max=rays.reach)))
    own_ns, peers_ns = np.min(times, axis=0) * 1e9 / errors.size
    return [
        f"`{task}`, {ours.model.ngeom} geoms",
        f"{own_ns:.0f} ns",
        f"{peers_ns:,.0f} ns",
        f"{peers_ns / own_ns:.0f}×",
        f"{np.count_nonzero(errors > 1e-3)} of {errors.size:,}",
    ]


if __name__ == "__main__":
    heading = ["Terrain", "A ray on `vector`", "`mujoco.batch`", "Ratio", "Over 1 mm apart"]
    print(cpu_name(), table([heading, *map(measure, ("go2_rough", "go2_course"))]), sep="\n")
