"""The vector executor against `mj_step`, on robots and random models, and its worst errors.

`pytest -s` prints the figures of docs/backends.md.
"""

import copy
import functools
import runpy
from pathlib import Path

import mujoco
import numpy as np
import pytest

from mjbatch import Batch
from mjbatch.vector.library import BUILD_VARIABLE, runnable_builds

ROOT = Path(__file__).parents[1]
MODELS = runpy.run_path(str(ROOT / "tools/benchmarks/models.py"))["MODELS"]
RANDOM = runpy.run_path(str(ROOT / "packages/mjbatch-uni/tests/vector/conftest.py"))["Worlds"]()
ROBOTS = ("go2", "g1_self_collision")
DOINGS = ("standing", "walking", "falling", "lying")
STATE = ("qpos", "qvel", "ctrl", "qacc_warmstart", "xfrc_applied")
WORLDS, CALLS = 48, 50


@pytest.fixture(autouse=True, params=runnable_builds() or ["baseline"])
def build(request, monkeypatch):
    monkeypatch.setenv(BUILD_VARIABLE, request.param)
    return request.param


def gait(robot, phase):
    """Offsets to the joint targets: each leg lifts and swings forward for half of the cycle."""
    offsets = np.zeros((len(phase), 12 if robot == "go2" else 29))
    legs = {1: 0, 4: 1, 7: 1, 10: 0} if robot == "go2" else {0: 0, 6: 1}
    for hip, half in legs.items():
        lift = np.sin(phase + half * np.pi).clip(min=0)
        swing = 0.2 * np.cos(phase + half * np.pi)
        if robot == "go2":
            offsets[:, hip], offsets[:, hip + 1] = swing + 0.3 * lift, -0.6 * lift
        else:
            offsets[:, hip], offsets[:, hip + 3] = swing - 0.5 * lift, lift
            offsets[:, hip + 4] = -swing - 0.5 * lift
    return offsets


@functools.cache
def recording(robot, doing):
    """A second of each world under `mj_step`: states exact in float32, and `qvel` 4 steps later."""
    model, rng = MODELS[robot](), np.random.default_rng(0)
    batch = Batch(model, WORLDS, "exact", 1)
    batch.reset(keyframe=0)
    qpos, qvel, ctrl, _, wrench = map(batch.bind, STATE)
    pose, height, phase = qpos[:, 7:].copy(), qpos[0, 2], rng.uniform(0, 2 * np.pi, WORLDS)
    ctrl[:] = pose
    if doing in ("falling", "lying"):
        qvel[:, :6] = rng.normal(0, 1, (WORLDS, 6)) * [1, 1, 0, 2, 2, 2]
        qpos[:, 2] += 0.25
        qpos[:, 3:7] = rng.normal([1, 0, 0, 0], 0.5, (WORLDS, 4))
        batch.step(nstep=200 if doing == "lying" else 1)
    states, after = [], []
    for call in range(CALLS):
        ctrl[:] = pose + rng.normal(0, 0.02 if doing in DOINGS[:2] else 0.5, pose.shape)
        if doing == "walking":
            ctrl += gait(robot, phase + call * 0.25)
        if doing in DOINGS[:2]:  # A hand on the trunk keeps it upright, as a policy would.
            lag = np.array([0.008 * call * (doing == "walking"), 0]) - qpos[:, :2]
            wrench[:, 1, :2] = 600 * lag - 60 * qvel[:, :2]
            wrench[:, 1, 3:5] = -600 * qpos[:, 4:6] - 2 * qvel[:, 3:5]
        states.append({name: batch.bind(name).astype(np.float32) for name in STATE})
        for name, values in states[-1].items():
            batch.bind(name)[:] = values
        batch.step(nstep=4)
        after.append(qvel.copy())
    assert not batch.faults.any()
    assert (np.median(qpos[:, 2]) > 0.75 * height) == (doing in DOINGS[:2])
    assert (qpos[:, 0].min() > 0.2) == (doing == "walking")
    joined = {name: np.concatenate([state[name] for state in states]) for name in STATE}
    return model, joined, np.concatenate(after)


def stepped(model, states, executor):
    batch = Batch(model, len(states["qpos"]), executor, 1)
    for name, values in states.items():
        batch.bind(name)[:] = values
    batch.step(nstep=4)
    assert not batch.faults.any()
    return batch.bind("qvel")


def errors(found, truth):
    return np.abs(found - truth).max(axis=1)


def assert_accurate(label, samples):
    median, most, worst = np.quantile(samples, [0.5, 0.99, 1])
    tail = f"{np.greater(samples, 1e-3).sum()} of {np.size(samples)} over 1e-3"
    print(f"\n{label}: median {median:.0e}, 99 % {most:.0e}, worst {worst:.0e}, {tail}")
    assert median <= 1e-4 and most <= 1e-3


def traced(model, state):
    """`qvel` after 4 steps, and at each the number of constraints and of saturated actuators."""
    data, regimes = mujoco.MjData(model), []
    for name, values in state.items():
        getattr(data, name)[:] = values
    for _ in range(4):
        mujoco.mj_step(model, data)
        saturated = data.actuator_force[:, None] == model.actuator_forcerange
        regimes.append((data.nefc, saturated.sum()))
    return data.qvel, regimes


def is_a_switch_one_step_apart(model, state, found):
    """Whether `mj_step` itself gives `found`, through other switches, from positions that differ by
    no more than float32's rounding along a limb."""
    rng, (_, regimes) = np.random.default_rng(0), traced(model, state)
    for _ in range(200):
        nudged = state | {"qpos": state["qpos"] + rng.uniform(-3e-7, 3e-7, model.nq)}
        qvel, others = traced(model, nudged)
        if others != regimes and np.abs(qvel - found).max() < 1e-3:
            return True
    return False


def assert_tail_is_explained(model, states, found, truth):
    tail = np.flatnonzero(errors(found, truth) > 1e-3)
    for world in tail:
        state = {name: values[world] for name, values in states.items()}
        assert is_a_switch_one_step_apart(model, state, found[world]), world
    return len(tail)


@pytest.mark.parametrize("doing", DOINGS)
@pytest.mark.parametrize("robot", ROBOTS)
def test_robots_follow_mj_step(robot, doing, build):
    model, states, truth = recording(robot, doing)
    found = stepped(model, states, "vector")
    assert_accurate(f"{build} {robot} {doing}", errors(found, truth))
    assert_tail_is_explained(model, states, found, truth)


def test_random_models_follow_mj_step(build):
    samples = []
    for model, states in map(RANDOM.sample, range(8)):
        results = [stepped(model, states, executor) for executor in ("vector", "exact")]
        assert_tail_is_explained(model, states, *results)
        samples.append(errors(*results))
    assert_accurate(f"{build} random models", samples)


def mujoco_wavers(model, state, truth, error):
    """Whether `mj_step` itself ends at least a third as far from `truth`, from such positions.

    Its colliders for curved shapes stop at a tolerance, so their points jump without any switch.
    """
    rng = np.random.default_rng(0)
    nudged = (
        state | {"qpos": state["qpos"] + rng.uniform(-3e-7, 3e-7, model.nq)} for _ in range(200)
    )
    return any(np.abs(traced(model, each)[0] - truth).max() > error / 3 for each in nudged)


def is_the_colliders_tolerance(model, state):
    """Whether the two agree once MuJoCo's colliders run to convergence, as the core's own do."""
    converged = copy.copy(model)
    converged.opt.ccd_tolerance, converged.opt.ccd_iterations = 1e-11, 200
    rows = {name: values[None] for name, values in state.items()}
    return errors(*(stepped(converged, rows, each) for each in ("vector", "exact"))) < 1e-3


def test_random_machines_follow_mj_step(build):
    samples = []
    for model, states in map(RANDOM.sample, range(8, 20)):
        found, truth = (stepped(model, states, executor) for executor in ("vector", "exact"))
        samples.append(errors(found, truth))
        for world in np.flatnonzero(samples[-1] > 1e-3):
            state = {name: values[world] for name, values in states.items()}
            wavers = mujoco_wavers(model, state, truth[world], samples[-1][world])
            assert wavers or is_the_colliders_tolerance(model, state), world
    assert_accurate(f"{build} random machines", samples)


@pytest.mark.parametrize("robot", ROBOTS)
def test_large_errors_come_with_a_contact_at_its_threshold_and_go_without_it(robot):
    model, recorded, _ = recording(robot, "falling")
    states = {name: values[:WORLDS].copy() for name, values in recorded.items()}
    states["qvel"][:, 2] = -2
    data, heights = mujoco.MjData(model), []
    for data.qpos in states["qpos"]:
        mujoco.mj_kinematics(model, data)
        solid = np.flatnonzero(model.geom_conaffinity)[1:]  # The floor is the first.
        gap = min(mujoco.mj_geomDistance(model, data, 0, geom, 10, None) for geom in solid)
        heights.append(data.qpos[2] - gap)

    tails = {}
    for clearance in (-1e-5, 0, 1e-5):
        states["qpos"][:, 2] = np.add(heights, clearance)
        results = [stepped(model, states, executor) for executor in ("vector", "exact")]
        tails[clearance] = assert_tail_is_explained(model, states, *results)
    assert tails[0] >= 5 and tails[-1e-5] == tails[1e-5] == 0
