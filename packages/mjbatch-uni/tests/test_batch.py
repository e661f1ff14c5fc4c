import copy

import mujoco
import numpy as np
import pytest

from mjbatch import Batch, Fault

ARM_AND_BOX = """
<mujoco>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body pos="0 0 0.3">
      <joint name="hinge" axis="0 1 0"/>
      <geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.03"/>
    </body>
    <body name="box" pos="0.3 0 0.06"><freejoint/><geom type="box" size="0.05 0.05 0.05"/></body>
  </worldbody>
  <actuator><motor joint="hinge"/></actuator>
</mujoco>
"""


@pytest.fixture
def model():
    return mujoco.MjModel.from_xml_string(ARM_AND_BOX)


def pile(memory):
    boxes = "".join(
        f'<body pos="{0.01 * i} 0 0.04"><freejoint/><geom type="box" size=".05 .05 .05"/></body>'
        for i in range(10)
    )
    return mujoco.MjModel.from_xml_string(
        f'<mujoco><size memory="{memory}"/><worldbody><geom type="plane" size="0 0 1"/>{boxes}'
        "</worldbody></mujoco>"
    )


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_matches_mj_step_bit_for_bit(model, threads):
    batch = Batch(model, 7, "exact", threads)
    controls = np.linspace(-3, 3, 7)
    batch.bind("ctrl")[:, 0] = controls
    batch.step(nstep=200)
    for sim, control in enumerate(controls):
        data = mujoco.MjData(model)
        data.ctrl[0] = control
        mujoco.mj_step(model, data, 200)
        np.testing.assert_array_equal(batch.bind("qpos")[sim], data.qpos)
    assert not batch.faults.any()


def test_stage_makes_derived_fields_current(model):
    batch = Batch(model, 2, "exact")
    xpos, qpos = batch.bind("xpos"), batch.bind("qpos")
    batch.step(nstep=3)
    assert xpos[0, 2, 2] != qpos[0, 3]
    batch.step(nstep=3, stage=mujoco.mjtStage.mjSTAGE_VEL)
    assert xpos[0, 2, 2] == qpos[0, 3]


def test_expanded_fields_apply_to_their_own_simulation(model):
    batch = Batch(model, 2, "exact")
    batch.expand("body_mass")[1, 2] *= 5
    batch.set_const([1])
    batch.step(nstep=200)
    heavy = copy.copy(model)
    heavy.body_mass[2] *= 5
    mujoco.mj_setConst(heavy, mujoco.MjData(heavy))
    for sim, reference in enumerate([model, heavy]):
        data = mujoco.MjData(reference)
        mujoco.mj_step(reference, data, 200)
        np.testing.assert_array_equal(batch.bind("qpos")[sim], data.qpos)


def test_reset_touches_only_its_ids(model):
    batch = Batch(model, 3, "exact")
    batch.step(nstep=100)
    before = batch.bind("qpos").copy()
    batch.reset([1])
    batch.reset([])
    np.testing.assert_array_equal(batch.bind("qpos"), [before[0], model.qpos0, before[2]])
    assert not batch.bind("qacc_warmstart")[1].any()


@pytest.mark.parametrize(
    ("field", "value"),
    [("qpos", np.nan), ("qvel", 1e12), ("ctrl", np.nan), ("qfrc_applied", 1e30)],
)
def test_divergence_is_reported_every_time(model, field, value, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    batch = Batch(model, 3, "exact")
    for _ in range(2):
        batch.bind(field)[1, 0] = value
        batch.step(nstep=4)
        assert batch.faults.tolist() == [0, Fault.DIVERGED, 0]
    batch.reset(batch.faults != 0)
    batch.step()
    assert not batch.faults.any()
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_divergence_in_the_last_substep_is_reported(model):
    batch = Batch(model, 2, "exact")
    batch.bind("qpos")[0, 0] = 0.999e10
    batch.bind("qvel")[0, 0] = 0.9e10
    batch.step()
    assert batch.faults.tolist() == [Fault.DIVERGED, 0]


@pytest.mark.parametrize("memory", ["32K", "100K", "200K"])
def test_running_out_of_room_is_reported(memory):
    batch = Batch(pile(memory), 2, "exact")
    batch.bind("qpos")[1, 2::7] = np.arange(1, 11)  # this pile is spread out in the air
    batch.step()
    assert batch.faults.tolist() == [Fault.OUT_OF_ROOM, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_sims": 0}, "num_sims"),
        ({"num_sims": 1, "num_threads": 0}, "num_threads"),
        ({"num_sims": 1, "executor": "fast"}, "choose from auto, exact"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        Batch(model, **arguments)
