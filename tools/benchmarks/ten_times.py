"""The CPU time and peak memory of whole commands, on input of the usual size and of ten times that.

taskset -c 0 python tools/benchmarks/ten_times.py
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np


def envs(count: int, executor: str) -> list[str]:
    return ["bench", f"env.num_envs={count}", f"sim.options.executor={executor}", "--seconds=0.01"]


def mesh(triangles: int, suffix: str) -> list[str]:
    """A ring, as a grid of 500 vertices a row."""
    index = np.arange(triangles // 2).reshape(-1, 500)
    around, across = 2 * np.pi * np.indices(index.shape) / np.reshape(index.shape, (2, 1, 1))
    radius = 0.1 + 0.02 * np.cos(across)
    points = np.dstack([radius * np.cos(around), radius * np.sin(around), 0.02 * np.sin(across)])
    a, b, c, d = (np.roll(index, by, (0, 1)) for by in [(0, 0), (1, 0), (1, 1), (0, 1)])
    vertices, faces = points.reshape(-1, 3), np.dstack([a, b, c, a, c, d]).reshape(-1, 3)
    with Path(f"ring.{suffix}").open("wb") as file:
        if suffix == "obj":
            np.savetxt(file, vertices, "v %.7f %.7f %.7f")
            np.savetxt(file, faces + 1, "f %d %d %d")
        else:
            records = np.zeros(triangles, [("points", "<f4", (4, 3)), ("unused", "<u2")])
            records["points"][:, 1:] = vertices[faces]
            file.write(bytes(80) + triangles.to_bytes(4, "little") + records.tobytes())
    return ["inspect", f"ring.{suffix}"]


def convert(frames: int) -> list[str]:
    """The G1 stands and sways, at 30 frames a second."""
    sway = 0.05 * np.sin(np.arange(frames)[:, None] / 30 + np.arange(29))
    root = np.tile([0, 0, 0.79, 0, 0, 0, 1], (frames, 1))
    np.savetxt("motion.csv", np.hstack([root, sway]), "%.6f", ",")
    orders = ["--quat-order=xyzw", "--joints=model"]
    return ["motion", "convert", "motion.csv", f"--out={frames}.npz", *orders]


def track(frames: int) -> list[str]:
    clip = f"env.commands.motion.params.motion_file={frames}.npz"
    return [*envs(64, "auto"), "task=g1_track", clip]


CASES: dict[str, tuple[int, Callable[[int], list[str]]]] = {
    "envs, vector": (4096, partial(envs, executor="vector")),
    "envs, exact": (4096, partial(envs, executor="exact")),
    "triangles, binary STL": (100_000, partial(mesh, suffix="stl")),
    "triangles, OBJ": (100_000, partial(mesh, suffix="obj")),
    "frames, converted": (3600, convert),
    "frames, tracked": (3600, track),
}


def cost(arguments: list[str]) -> str:
    command = [sys.executable, "-m", "unilab", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"unilab {' '.join(arguments)} has failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:,.0f} MB"


if __name__ == "__main__":
    # Another process writes the files, since a command's peak memory starts from this one's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        os.chdir(folder)
        for name, (usual, prepare) in CASES.items():
            costs = [cost(writer.submit(prepare, size).result()) for size in (usual, 10 * usual)]
            print(f"| {usual:,} {name} | {' | '.join(costs)} |", flush=True)
