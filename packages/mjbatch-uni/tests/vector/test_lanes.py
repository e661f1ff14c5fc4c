"""A world's result is its own, bit for bit, and so are its faults."""

import multiprocessing
from itertools import product

import mujoco
import numpy as np
import pytest

from mjbatch import Batch, Fault

RESULTS = ("qpos", "qvel", "qacc_warmstart", "sensordata", "xpos", "qacc")
VARIED = ("body_mass", "dof_frictionloss", "dof_damping", "jnt_stiffness", "geom_friction")


def run(worlds, seed, chosen, threads=1, ids=None, spoil=lambda batch: None):
    """The `chosen` worlds of a sample, each with its own model values, after 12 steps."""
    model, states = worlds.sample(seed)
    states = {name: values[chosen] for name, values in states.items()}
    batch = worlds.batch(model, states, num_threads=threads, bind=RESULTS)
    factors = np.random.default_rng(0).uniform(0.5, 1.5, (len(VARIED), 101))
    factors[1:4, ::3] = 0  # Which lets a block skip work, or not, according to its worlds.
    for field, factor in zip(VARIED, factors, strict=True):
        batch.expand(field).T[:] *= factor[chosen]
    batch.set_const(ids)
    spoil(batch)
    batch.step(ids, nstep=12, stage=3)
    return batch


def bits(batch):
    rows = [batch.bind(field).reshape(batch.num_sims, -1) for field in RESULTS]
    return np.concatenate(rows, axis=1).view(np.uint32)


@pytest.mark.parametrize("seed", [*range(4), *range(8, 16)])
def test_lane_neighbours_and_threads_change_no_bit(worlds, build, seed):
    together = bits(run(worlds, seed, np.arange(101)))
    shuffled = np.random.default_rng(seed).permutation(101)
    for chosen, threads in (
        (shuffled, 1),
        (shuffled[:67], 3),
        (np.arange(0, 101, 3), 2),
        *(([world], 1) for world in shuffled[:6]),
    ):
        np.testing.assert_array_equal(bits(run(worlds, seed, chosen, threads)), together[chosen])


def test_a_call_touches_only_its_ids(worlds, build):
    everyone, ids = np.arange(101), np.array([0, 5, 6, 40, *range(80, 101)])
    expected = bits(run(worlds, 0, everyone, ids=[]))
    expected[ids] = bits(run(worlds, 0, everyone))[ids]
    for chosen in (ids, np.isin(everyone, ids)):
        batch = run(worlds, 0, everyone, ids=chosen)
        np.testing.assert_array_equal(bits(batch), expected)
        np.testing.assert_array_equal(np.flatnonzero(batch.bind("time")), ids)


def test_steps_may_be_taken_in_any_grouping(worlds, build):
    at_once, singly = (worlds.batch(*worlds.sample(1), bind=RESULTS) for _ in range(2))
    at_once.step(nstep=3)
    for _ in range(3):
        singly.forward()
        singly.step()
    np.testing.assert_array_equal(bits(at_once), bits(singly))


@pytest.mark.parametrize(
    ("field", "poison"),
    [
        *product(["qpos", "qvel", "qfrc_applied", "xfrc_applied"], [np.nan, np.inf, 1e30]),
        ("body_mass", np.nan),
    ],
)
@pytest.mark.parametrize("seed", [0, 9])
def test_a_wild_value_stays_in_its_lane_and_is_reported(worlds, build, seed, field, poison):
    def spoil(batch):
        rows = batch.expand(field) if field == "body_mass" else batch.bind(field)
        rows[3, 2] = poison

    chosen = np.arange(40)  # The blocks that follow reuse the spoilt one's memory.
    sound, spoilt = run(worlds, seed, chosen), run(worlds, seed, chosen, spoil=spoil)
    assert spoilt.faults.tolist() == [Fault.DIVERGED * (world == 3) for world in chosen]
    np.testing.assert_array_equal(bits(spoilt)[chosen != 3], bits(sound)[chosen != 3])
    if field != "body_mass":
        spoilt.reset([3])
        spoilt.step()
        assert not spoilt.faults.any()


def test_a_world_that_diverges_starts_again_as_in_mujoco(worlds, build):
    model, states = worlds.sample(0)
    batch = worlds.batch(model, states)
    batch.bind("qvel")[5, 0] = np.nan
    batch.step()
    assert np.flatnonzero(batch.faults) == [5] and not batch.bind("qvel")[5].any()
    np.testing.assert_allclose(batch.bind("qpos")[5], model.qpos0, rtol=1e-6)


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
def test_either_solver_gives_a_world_the_same_bits_beside_worlds_that_take_the_other(
    worlds, build, cone
):
    """A chain that curls up touches itself at more points than the low-rank way takes."""
    link = '<body pos="0.06 0 0"><joint type="ball" damping="0.01"/><geom size="0.04" condim="4"/>'
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><option cone="{cone}"/><worldbody>
        {link * 10}{"</body>" * 10}</worldbody></mujoco>""")
    bends = (
        np.random.default_rng(0).normal(size=(101, 10, 4)) * np.linspace(0, 1, 101)[:, None, None]
    )
    qpos = np.float32(bends + np.eye(4)[0]).reshape(101, -1)
    order = np.random.default_rng(1).permutation(101)
    batches = [*worlds.both(model, {"qpos": qpos}), worlds.batch(model, {"qpos": qpos[order]})]
    contacts = batches[1].bind("ncon")
    for batch in batches:
        batch.step(nstep=4)
    assert set(range(7)) <= set(contacts.tolist())
    np.testing.assert_array_equal(batches[2].bind("qvel"), batches[0].bind("qvel")[order])
    assert np.quantile(worlds.errors(batches[:2], "qvel"), 0.95) < 1e-3


def test_a_control_that_is_nan_is_reported_even_where_it_is_clamped(worlds, build):
    model, states = worlds.sample(0)
    batch = worlds.batch(model, states)
    batch.bind("ctrl")[np.arange(model.nu), np.arange(model.nu)] = np.nan
    batch.step()
    assert model.actuator_ctrllimited.any()
    np.testing.assert_array_equal(np.flatnonzero(batch.faults), np.arange(model.nu))


PENDULUM = """<mujoco><worldbody><body><joint name="j" axis="0 1 0" ref="10"/>
    <geom size="0.1" pos="1 0 0"/></body><body mocap="true" pos="1 2 3" quat="0 1 0 0"/></worldbody>
    <actuator><general joint="j" dyntype="filter"/></actuator>
    <equality><joint joint1="j" active="false"/></equality><keyframe>
    <key time="2" qpos="0.5" qvel="-1" act="2" ctrl="3" mpos="4 5 6"/></keyframe></mujoco>"""


def test_reset_is_mujocos():
    model = mujoco.MjModel.from_xml_string(PENDULUM)
    batches = [Batch(model, 4, executor) for executor in ("vector", "exact")]
    for batch in batches:
        batch.bind("xpos"), batch.bind("qacc_warmstart")
        batch.bind("qfrc_applied")[:] = batch.bind("ctrl")[:] = 1
        batch.bind("mocap_pos")[:] = batch.bind("eq_active")[:3] = 1
        batch.step(nstep=5)
        batch.reset([0, 1], keyframe=[0, -1])
        batch.reset([2])
    for field in (
        "time",
        "qpos",
        "qvel",
        "act",
        "ctrl",
        "qfrc_applied",
        "xpos",
        "mocap_quat",
        "eq_active",
    ):
        np.testing.assert_allclose(*(batch.bind(field) for batch in batches), atol=1e-6)
    assert not batches[0].bind("qacc_warmstart")[:3].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda batch: batch.step([4]), r"in \[0, 4\)"),
        (lambda batch: batch.forward([-1]), r"in \[0, 4\)"),
        (lambda batch: batch.set_const([2, 1]), "sorted and unique"),
        (lambda batch: batch.reset([1, 1]), "sorted and unique"),
        (lambda batch: batch.step([0.5]), "integers"),
        (lambda batch: batch.step([True]), r"shape \(4,\)"),
        (lambda batch: batch.step(nstep=0), "nstep"),
        (lambda batch: batch.step(stage=4), "stage"),
        (lambda batch: batch.reset(keyframe=1), "keyframe"),
        (lambda batch: batch.reset(keyframe=[0, 0]), "one for each"),
        (lambda batch: batch.bind("qposs"), "closest: qpos"),
        (lambda batch: batch.expand("body_mas"), "closest: body_mass"),
        (lambda batch: batch.bind("xpos").fill(0), "read-only"),
    ],
)
def test_bad_arguments_never_reach_the_core(call, message):
    with pytest.raises(ValueError, match=message):
        call(Batch(mujoco.MjModel.from_xml_string(PENDULUM), 4, "vector"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_steps_without_its_parents_threads():
    batch = Batch(mujoco.MjModel.from_xml_string(PENDULUM), 256, "vector", 3)
    batch.step()

    def step_on():
        for _ in range(20):
            batch.step()
        assert batch.bind("qvel").min() > 0.3

    child = multiprocessing.get_context("fork").Process(target=step_on, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
