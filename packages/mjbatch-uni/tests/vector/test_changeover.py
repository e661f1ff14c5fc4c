"""Under `auto`, a program gets whatever it asks for, and keeps the arrays that it has."""

import mujoco
import mujoco.batch
import numpy as np
import pytest

from mjbatch import Batch, Fault, RoutedBatch

MODEL = """<mujoco><worldbody><geom name="table" type="box" size="1 1 0.1" pos="0 0 -0.1"/>
  <body pos="0 0 0.06"><freejoint/><geom type="box" size="0.05 0.05 0.05"/>
    <body pos="0 0 0.1"><joint name="j" axis="0 1 0"/><geom size="0.03" pos="0.05 0 0"/></body>
  </body></worldbody><actuator><motor joint="j"/></actuator></mujoco>"""


def bind_more(batch):
    return batch.bind("qfrc_constraint")


def expand_more(batch):
    batch.expand("geom_contype")[1] = 0
    return batch.bind("qpos")


def move_the_table(batch):
    batch.expand("geom_pos")[1, 0, 2] -= 0.01
    return batch.bind("qpos")


@pytest.mark.parametrize(
    ("ask", "cause"),
    [(bind_more, "qfrc_constraint"), (expand_more, "geom_contype"), (move_the_table, "obstacle")],
)
def test_it_carries_on_from_the_same_state_with_the_same_arrays(ask, cause):
    def program(executor):
        batch = Batch(mujoco.MjModel.from_xml_string(MODEL), 3, executor)
        qpos, ctrl, xpos, time = map(batch.bind, ("qpos", "ctrl", "xpos", "time"))
        mass, faults = batch.expand("body_mass"), batch.faults
        mass[:, 1], ctrl[:, 0] = (1, 2, 3), (0.01, 0.02, 0.03)
        batch.set_const()
        batch.step(nstep=20)
        first = batch.executor
        more = ask(batch)
        ctrl[:] *= -1
        mass[2, 2] *= 2
        batch.step([0, 1], nstep=10)
        qpos[0, 0] += 0.3
        batch.step(nstep=10)
        results = [np.array(each) for each in (qpos, xpos, time, more)]
        assert batch.bind("qpos") is qpos or executor == "exact"
        qpos[2, 0] = np.nan
        batch.step()
        assert faults.tolist() == [0, 0, Fault.DIVERGED]
        return batch, first, results

    batch, first, found = program("auto")
    assert (first, batch.executor) == ("vector", "exact") and cause in batch.executor_reason
    for ours, truth in zip(found, program("exact")[2], strict=True):
        np.testing.assert_allclose(ours, truth, rtol=1e-3, atol=1e-4)


def test_after_an_early_changeover_the_results_are_exacts_to_the_last_bit():
    batches = [Batch(mujoco.MjModel.from_xml_string(MODEL), 2, each) for each in ("auto", "exact")]
    for batch in batches:
        batch.bind("qpos"), batch.expand("body_mass"), batch.bind("qfrc_bias")
        for _ in range(30):
            batch.step()
    np.testing.assert_array_equal(*(batch.bind("qvel") for batch in batches))


def test_a_field_given_as_rows_can_still_be_changed():
    model = mujoco.MjModel.from_xml_string(MODEL)
    batch = Batch(model, 2, rows={"geom_conaffinity": [[1, 1, 1], [1, 1, 0]]})
    assert batch.executor == "vector"
    batch.expand("geom_conaffinity")[0] = batch.expand("geom_contype")[0] = 0
    batch.step(nstep=200)
    assert batch.bind("qpos")[0, 2] < -0.5 and batch.bind("qpos")[1, 2] > 0.04


def test_pooled_meshes_change_over_together_and_keep_their_own_shapes(kit):
    tools = [kit.tool(seed, ["mesh"]) for seed in range(3)]
    tools[2].bodies[1].add_body().add_geom(size=[0.02, 0, 0])
    pools = kit.pool(tools)
    assert len(pools.pools) == 2
    batches = [RoutedBatch(pools, np.arange(3), executor) for executor in ("auto", "exact")]
    for batch in batches:
        batch.read("geom_type"), batch.read("qpos")
        batch.set_const()
        batch.step(5)
    assert batches[0].executor == "vector"
    found, truth = (batch.read("geom_rbound") for batch in batches)
    assert batches[0].executor == "exact" and "geom_rbound" in batches[0].executor_reason
    np.testing.assert_allclose(found, truth, rtol=1e-6)
    for batch in batches:
        batch.step(20)
    np.testing.assert_allclose(*(batch.read("qpos") for batch in batches), atol=1e-4)


def test_a_later_edit_of_the_model_does_not_reach_the_batch():
    batch = Batch(model := mujoco.MjModel.from_xml_string(MODEL), 1)
    model.opt.timestep = 0.01
    batch.bind("qfrc_bias")
    batch.step(nstep=10)
    assert batch.executor == "exact" and batch.bind("time")[0] == pytest.approx(0.02)


def test_a_constant_that_was_written_after_set_const_is_kept():
    batch = Batch(mujoco.MjModel.from_xml_string(MODEL), 2)
    batch.set_const()
    batch.expand("body_invweight0")[1, 1] = 7
    batch.bind("qfrc_bias")
    assert batch.executor == "exact" and (batch.expand("body_invweight0")[1, 1] == 7).all()


def test_a_changeover_that_fails_loses_nothing():
    ball = '<mujoco><worldbody><body><freejoint/><geom size="0.1"/></body></worldbody></mujoco>'
    batch = Batch(mujoco.MjModel.from_xml_string(ball), 1)
    batch.expand("body_ipos")[:, 1, 0] = 0.01  # MuJoCo has compiled this body as a simple one
    batch.set_const()
    batch.step(nstep=10)
    with pytest.raises(mujoco.batch.SimulationError):
        batch.bind("qfrc_bias")
    batch.step(nstep=10)
    assert batch.executor == "vector" and batch.bind("time")[0] == pytest.approx(0.04)
