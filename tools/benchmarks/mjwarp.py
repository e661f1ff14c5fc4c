"""The MuJoCo Warp adapter: its speed against a bare loop, and its distance from MuJoCo.

    tools/run python tools/benchmarks/mjwarp.py [speed|agreement] [--envs 256] [--device cuda:0]

speed: the adapter steps as the task's env has it do, readings included. The bare loop replays a
graph of nothing but `mujoco_warp.step`, with the same room, states and controls. They take turns.

agreement: both backends start from one state and get the same controls for 50 physics steps.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from time import perf_counter
from typing import Any

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from report import cpu_name
from torch.utils.dlpack import from_dlpack

import unilab
from unisim import (
    Constant,
    Reading,
    ResetPayload,
    ResetTerm,
    ScenePlan,
    SimBackend,
    Write,
    create_backend,
)

Rows = NDArray[Any]
EXACT = {"executor": "exact", "threads": 1}
STATE = (ResetTerm.QPOS, ResetTerm.QVEL)
HORIZON = 50


@dataclass(frozen=True)
class Start:
    """A plan of one substep, what to write at its start, and the control to hold."""

    plan: ScenePlan
    writes: dict[ResetTerm, Rows]
    control: Rows


def overrides(task: str, envs: int) -> list[str]:
    catalog = [f"env.fixed_model_variants.generate.count={min(envs, 600)}"]
    return [f"env.num_envs={envs}", *(catalog if task in ("tool_lift", "hand_turn") else [])]


@cache
def task_start(task: str, envs: int) -> Start:
    """The task's own first state, with each servo holding its joint where it is."""
    with unilab.make(task, [*overrides(task, envs), "sim.options.executor=exact"]) as env:
        state, layout = env.backend.snapshot(), env.backend.layout
    robot = layout.entities["robot"]
    places = {joint.name: joint.qpos for joint in robot.joints}
    control = np.zeros((envs, layout.nu))
    for actuator in robot.actuators:
        control[:, actuator.column] = state["qpos"][:, places[str(actuator.joint)]]
    return Start(replace(env.plan, substeps=1), {t: state[t.value] for t in STATE}, control)


def begin(backend: SimBackend, start: Start) -> None:
    everyone = np.ones(start.plan.num_envs, bool)
    writes = {term: Write(everyone, rows.astype(np.float32)) for term, rows in start.writes.items()}
    backend.commit(ResetPayload(everyone, writes))


def run(backend: SimBackend, start: Start, steps: int) -> dict[Reading, Rows]:
    """The state and the bodies' poses after `steps` physics steps."""
    frame = backend.watch([*map(Reading, ("diverged", "qpos", "qvel", "body_pos", "body_quat"))])
    begin(backend, start)
    for _ in range(steps):
        backend.step(start.control.astype(np.float32))
    readings = frame.unpack(from_dlpack(frame.data).cpu().numpy().copy())
    assert not readings[Reading.DIVERGED].any()
    return readings


def after(start: Start, steps: int) -> Start:
    with create_backend("mujoco", start.plan, EXACT) as exact:
        readings = run(exact, start, steps)
    return replace(start, writes=start.writes | {t: readings[Reading(t.value)] for t in STATE})


def go2_lands(envs: int) -> Start:
    """Just above the ground, with every leg on its way to a random target."""
    start = task_start("go2_walk", envs)
    swing = np.random.default_rng(0).uniform(-0.3, 0.3, start.control.shape)
    return replace(after(start, 10), control=start.control + swing)


def go2_randomized(envs: int) -> Start:
    start, rng = go2_lands(envs), np.random.default_rng(1)
    with create_backend("mujoco", start.plan, EXACT) as exact:
        nominal = {term: exact.get_reset_term_default(term) for term in ResetTerm}
    writes = {
        term: rows * rng.uniform(0.8, 1.2, (envs, *rows.shape[1:]))
        for term, rows in nominal.items()
    }
    writes[ResetTerm.BODY_WRENCH][:, 1] = rng.uniform(-5, 5, (envs, 6))  # on the trunk
    writes[ResetTerm.JOINT_FRICTION][:, 6:] += rng.uniform(0, 0.2, (envs, 12))
    return replace(start, writes=writes | start.writes)


def tools_set_down(envs: int) -> Start:
    """At a distance of exactly zero, so that rounding decides which corners touch at first."""
    return task_start("tool_lift", envs)


def tools_rest(envs: int) -> Start:
    return after(tools_set_down(envs), 200)


def _tools_thrown(envs: int, height: float) -> Start:
    start, rng = task_start("tool_lift", envs), np.random.default_rng(2)
    qpos, qvel = (start.writes[term].copy() for term in STATE)
    quat = rng.normal(size=(envs, 4))
    qpos[:, -7:-4], qpos[:, -4:] = (-1, 0, height), quat / np.linalg.norm(quat, axis=1)[:, None]
    qvel[:, -6:] = rng.normal(size=(envs, 6)) * (0.3, 0.3, 0.3, 3, 3, 3)
    return replace(start, writes=dict(zip(STATE, (qpos, qvel), strict=True)))


def tools_fly(envs: int) -> Start:
    return _tools_thrown(envs, height=2)


def tools_tumble(envs: int) -> Start:
    return _tools_thrown(envs, height=0.2)


def tools_gripped(envs: int) -> Start:
    """Held in the air by friction alone, while the arm swings up and sideways."""
    start = task_start("tool_lift", envs)
    with create_backend("mujoco", start.plan, EXACT) as exact:
        poses, entities = run(exact, start, 0), exact.layout.entities
        tcp = next(site for site in entities["robot"].sites if site.name == "tcp")
        grasp = next(site for site in entities["tool"].sites if site.name == "grasp").column
        pos, size = map(exact.get_constant, (Constant.SITE_POS, Constant.SITE_SIZE))
    qpos, control = start.writes[ResetTerm.QPOS].copy(), start.control.copy()
    hand_pos, hand_quat = (poses[r][:, tcp.body] for r in (Reading.BODY_POS, Reading.BODY_QUAT))
    for env in range(envs):
        offset = np.empty(3)
        mujoco.mju_rotVecQuat(offset, pos[env, tcp.column], hand_quat[env].astype(float))
        qpos[env, -7:] = (*(hand_pos[env] + offset - pos[env, grasp]), 1, 0, 0, 0)
    qpos[:, 6:8], control[:, 6:8] = size[:, grasp, 1:2], -0.02
    held = after(Start(start.plan, start.writes | {ResetTerm.QPOS: qpos}, control), 40)
    return replace(held, control=control + np.array([0.1, -0.1, 0, 0, 0, 0, 0, 0]))


def hand_holds(envs: int) -> Start:
    start = task_start("hand_turn", envs)
    return replace(after(start, 20), control=start.control + 0.2)


SCENES: dict[str, Callable[[int], Start]] = {
    "Go2 lands and kicks": go2_lands,
    "the same, every term randomized": go2_randomized,
    "tools at rest": tools_rest,
    "tools in free flight": tools_fly,
    "tools set down, just touching": tools_set_down,
    "tools tumble onto the table": tools_tumble,
    "tools gripped and swung": tools_gripped,
    "a hand closes on its object": hand_holds,
}


def ends(start: Start, device: str) -> list[Rows]:
    """`qpos` after `HORIZON` steps, on the exact executor and on MuJoCo Warp."""
    with (
        create_backend("mujoco", start.plan, EXACT) as exact,
        create_backend("mjwarp", start.plan, {}, device) as warp,
    ):
        return [run(backend, start, HORIZON)[Reading.QPOS] for backend in (exact, warp)]


def agreement(envs: int, device: str) -> None:
    print(f"{f'qpos after {HORIZON} steps':34}{'median':>9}{'90 %':>9}{'worst':>9}  within 1e-4")
    for name, scene in SCENES.items():
        gaps = np.abs(np.subtract(*ends(scene(envs), device))).max(axis=1)
        figures = "".join(f"{figure:9.0e}" for figure in np.quantile(gaps, (0.5, 0.9, 1)))
        print(f"{name:34}{figures}  {(gaps <= 1e-4).sum()} of {envs}")


def race(task: str, envs: int, device: str, steps: int) -> tuple[float, float, float]:
    """Seconds in the bare loop, in the adapter's steps, and in commits whose masks are empty."""
    import mujoco_warp as mjw
    import warp as wp

    from unisim._mjwarp.groups import make_groups
    from unisim._mjwarp.options import Options
    from unisim._mjwarp.room import size_room
    from unisim._mjwarp.worlds import assign
    from unisim._scene.compiled import compile_scene

    with unilab.make(task, overrides(task, envs)) as env:
        env.step(torch.zeros(envs, env.action_dim))
        readings = [reading for reading in Reading if reading in vars(env.bridge)["_readings"]]
    plan, start = env.plan, task_start(task, envs)
    adapter = create_backend("mjwarp", plan, {}, device)
    adapter.watch(readings)
    begin(adapter, start)
    nobody = torch.zeros(envs, dtype=torch.bool, device=device)
    rows = {t: torch.tensor(start.writes[t], dtype=torch.float32, device=device) for t in STATE}
    idle = ResetPayload(nobody, {term: Write(nobody, rows[term]) for term in STATE})
    control = torch.zeros(start.control.shape, device=device)

    with wp.ScopedDevice(device), adapter:
        (group,) = make_groups(compile_scene(plan))
        model = mjw.put_model(group.model, dict.fromkeys(group.rows, envs))
        model.opt.warn_overflow = False
        for name, values in group.rows.items():
            assign(getattr(model, name), values)
        room = size_room(group.model, Options())
        data = mjw.make_data(group.model, envs, nconmax=room.contacts, njmax=room.constraints)
        with wp.ScopedCapture() as bare:
            for _ in range(plan.substeps):
                mjw.step(model, data)

        calls: tuple[Callable[[], None], ...] = (
            lambda: wp.capture_launch(bare.graph),
            lambda: adapter.step(control),
            lambda: adapter.commit(idle),
        )
        seconds, rng = np.zeros((steps + 1, 3)), np.random.default_rng(0)
        for lap in seconds:
            control[:] = torch.tensor(start.control + rng.normal(0, 0.05, control.shape))
            for name, values in (adapter.snapshot() | {"ctrl": control.cpu().numpy()}).items():
                assign(getattr(data, name), values)
            for index, call in enumerate(calls):
                wp.synchronize_device()
                began = perf_counter()
                call()
                wp.synchronize_device()
                lap[index] = perf_counter() - began
    bare_s, step_s, commit_s = np.median(seconds[1:], axis=0)  # the first lap captures
    return bare_s, step_s, commit_s


def speed(envs: int, device: str, steps: int) -> None:
    print(
        f"{'env steps/s':14}{'bare':>10}{'adapter':>10}{'ratio':>8}{'idle commit, of a step':>25}"
    )
    for task in ("go2_walk", "tool_lift", "hand_turn"):
        bare_s, step_s, commit_s = race(task, envs, device, steps)
        print(
            f"{task:14}{envs / bare_s:10,.0f}{envs / step_s:10,.0f}"
            f"{bare_s / step_s:8.0%}{commit_s / step_s:25.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", choices=("speed", "agreement"), help="default: both")
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20, help="for the speed table")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    gpu = torch.cuda.get_device_name(arguments.device) if arguments.device != "cpu" else None
    print(f"{arguments.envs} envs on {gpu or cpu_name()}")
    if arguments.table != "agreement":
        speed(arguments.envs, arguments.device, arguments.steps)
    if arguments.table != "speed":
        agreement(arguments.envs, arguments.device)


if __name__ == "__main__":
    main()
