"""The vector executor against `mujoco.batch`, at equal threads, on every build this CPU can run.

    tools/run python tools/benchmarks/physics.py [--envs 1024] [--models go2 hopper] [--builds avx2]

The robots follow noisy joint targets, as early in a training, and start again when they have
fallen. Every executor takes each call of 4 steps from the same states with the same controls, so
all see the same contacts and the same noise from the machine. The time includes the passage into
and out of lanes. The error is the largest in a world's `qvel` after the 4 steps.
"""

import argparse
import os
import platform
import re
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import NDArray

from mjbatch import Batch
from mjbatch.vector.library import BUILD_VARIABLE, runnable_builds

ROBOTS = Path(__file__).resolve().parents[2] / "packages/unilab/src/unilab/tasks/robots"
SUBSTEPS = 4
WARM_UP_CALLS = 100  # until falls and fresh starts are well mixed
STATE = ("qpos", "qvel", "qacc_warmstart", "ctrl")

G1_GAINS = {  # stiffness, damping
    "hip_roll|knee": (99, 6.3),
    "hip|waist_yaw": (40, 2.6),
    "ankle|waist": (28.5, 1.8),
    "wrist_pitch|wrist_yaw": (17, 1.1),
    "": (14, 0.9),
}
HOPPER = """<mujoco><compiler angle="radian"/>
  <default><joint axis="0 -1 0" armature="0.1" damping="1"/>
    <geom type="capsule" contype="0" conaffinity="1" friction="0.9"/>
    <motor ctrlrange="-200 200"/></default>
  <worldbody><body pos="0 0 1.25">
    <joint type="slide" axis="1 0 0" armature="0" damping="0"/>
    <joint type="slide" axis="0 0 1" armature="0" damping="0" ref="1.25"/>
    <joint armature="0" damping="0"/><geom size="0.05 0.2"/>
    <body pos="0 0 -0.2"><joint name="hip" range="-2.6 0"/><geom pos="0 0 -0.22" size="0.05 0.22"/>
      <body pos="0 0 -0.45"><joint name="knee" range="-2.6 0"/>
        <geom pos="0 0 -0.25" size="0.04 0.25"/>
        <body pos="0 0 -0.5"><joint name="ankle" range="-0.8 0.8"/>
          <geom fromto="-0.13 0 0 0.26 0 0" size="0.06"/></body></body></body></body></worldbody>
  <actuator><motor joint="hip"/><motor joint="knee"/><motor joint="ankle"/></actuator>
  <keyframe><key qpos="0 1.25 0 -0.1 -0.2 0.1"/></keyframe>
</mujoco>"""


def on_ground(spec: mujoco.MjSpec, gains: dict[str, tuple[float, float]]) -> mujoco.MjModel:
    """Adds a floor, and turns each motor into a position servo with the motor's torque limit."""
    spec.option.timestep = 0.005
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1)
    for actuator in spec.actuators:
        kp, kv = next(pair for joints, pair in gains.items() if re.search(joints, actuator.target))
        actuator.forcerange, actuator.ctrlrange = actuator.ctrlrange.copy(), [0, 0]
        actuator.set_to_position(kp=kp, kv=kv)
    return spec.compile()


def go2() -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(ROBOTS / "go2.xml"))
    spec.add_key(qpos=[0, 0, 0.33, 1, 0, 0, 0, *[0, 0.8, -1.5] * 4])
    return on_ground(spec, {"": (35, 0.5)})


def g1(self_collision: bool = False) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(ROBOTS / "g1.xml"))
    for geom in spec.geoms:
        geom.contype *= self_collision
    return on_ground(spec, G1_GAINS)


MODELS: dict[str, Callable[[], mujoco.MjModel]] = {
    "go2": go2,
    "g1": g1,
    "g1_self_collision": lambda: g1(self_collision=True),
    "hopper": lambda: on_ground(mujoco.MjSpec.from_string(HOPPER), {"": (200, 5)}),
}


def noise_of(name: str, model: mujoco.MjModel) -> list[float]:
    """In radians, for each actuator. To touch itself, G1 swings its arms widely."""
    arms = [re.search("shoulder|elbow", model.actuator(i).name) for i in range(model.nu)]
    return [1.5 if arm and name == "g1_self_collision" else 0.15 for arm in arms]


def contacts_of(model: mujoco.MjModel, positions: NDArray[np.floating]) -> str:
    data, counts = mujoco.MjData(model), []
    for data.qpos in positions:
        mujoco.mj_fwdPosition(model, data)
        counts.append((data.ncon, (data.contact.geom != 0).all(axis=1).any()))
    contacts, share = np.mean(counts, axis=0)
    return f"{contacts:.1f} contacts a world; {share:.0%} of the worlds touch themselves"


def vector_batch(model: mujoco.MjModel, envs: int, build: str, threads: int) -> Batch:
    os.environ[BUILD_VARIABLE] = build
    return Batch(model, envs, "vector", threads)


def measure(name: str, envs: int, builds: list[str], threads: list[int], calls: int) -> None:
    model, rng = MODELS[name](), np.random.default_rng(0)
    start = model.key_qpos[0]
    pose = start[model.jnt_qposadr[model.actuator_trnid[:, 0]]]
    height, noise = 1 if name == "hopper" else 2, noise_of(name, model)
    leader = vector_batch(model, envs, builds[0], max(threads))
    leader.reset(keyframe=0)
    batches = {("mujoco", n): mujoco.batch.Batch(model, envs, n) for n in threads}
    batches |= {(b, n): vector_batch(model, envs, b, n) for b in builds for n in threads}
    seconds: dict[tuple[str, int], list[float]] = {key: [] for key in batches}
    errors: dict[str, list[float]] = {build: [] for build in builds}

    for call in range(WARM_UP_CALLS + calls):
        fallen = leader.bind("qpos")[:, height] < 0.45 * start[height]
        leader.reset(fallen | (rng.random(envs) < 0.01), keyframe=0)
        leader.bind("ctrl")[:] = pose + rng.normal(0, noise, (envs, model.nu))
        if call >= WARM_UP_CALLS:
            for key, batch in batches.items():
                for field in STATE:
                    batch.bind(field)[:] = leader.bind(field)
                began = perf_counter()
                batch.step(nstep=SUBSTEPS)
                seconds[key].append(perf_counter() - began)
            truth = batches["mujoco", threads[0]].bind("qvel")
            for build in builds:
                errors[build] += list(abs(batches[build, threads[0]].bind("qvel") - truth).max(1))
        leader.step(nstep=SUBSTEPS)

    step_us = {key: 1e6 * np.median(spent) / envs / SUBSTEPS for key, spent in seconds.items()}
    for (build, n), cost in step_us.items():
        ratios = (step_us["mujoco", n] / cost, step_us[build, threads[0]] / cost)
        line = f"{name:<19}{build:<10}{n:>7}{cost:>11.3f}{ratios[0]:>10.1f}{ratios[1]:>10.2f}"
        if build in errors and n == threads[0]:
            line += "".join(f"{e:>9.0e}" for e in np.quantile(errors[build], [0.5, 0.99, 1]))
        print(line)
    print(f"{'':<19}{contacts_of(model, leader.bind('qpos'))}", flush=True)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return found[1] if found else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    builds = runnable_builds()[::-1]
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--builds", nargs="+", choices=builds, default=builds)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--calls", type=int, default=25, help="timed calls (default: 25)")
    args = parser.parse_args()
    if min(args.envs, args.calls, *args.threads) < 1:
        parser.error("--envs, --calls and --threads must be at least 1")
    if not builds:
        parser.error("mjbatch-uni was installed without a C++ compiler; install one and reinstall")
    print(f"{cpu_name()}, {args.envs} envs, median of {args.calls} calls of {SUBSTEPS} steps")
    print(
        f"{'model':<19}{'executor':<10}threads  µs a step  × mujoco   scaling"
        "   error: median, 99 %, worst"
    )
    for name in args.models:
        measure(name, args.envs, args.builds, args.threads, args.calls)


if __name__ == "__main__":
    main()
