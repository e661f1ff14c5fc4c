"""Running out of room, diverged worlds, and what the adapter refuses to build."""

import re

import numpy as np
import pytest

from unisim import OutOfRoomError, PlanError, Reading, ResetTerm, create_backend
from unisim.conformance import Harness
from unisim.conformance.harness import assert_near, throw

# Room for the clearance sensor's pair of geoms and no more. The constraints keep their default.
TIGHT = {"contacts_per_env": 1, "constraints_per_env": 96}


def put_the_ball_on_the_elbow(world):
    qpos, ball = world.default(ResetTerm.QPOS), world.layout.entities["ball"].root_qpos
    qpos[:, ball : ball + 3] = 0.3, 2, 1.1
    world.commit(range(3), {ResetTerm.QPOS: qpos})


def advice(error):
    return {key: int(n) for key, n in re.findall(r"sim\.options\.(\w+)=(\d+)", str(error))}


def test_too_few_contacts_stop_the_run_with_a_value_that_is_enough(warp):
    def run(**options):
        with warp(**options).world() as world:
            put_the_ball_on_the_elbow(world)
            world.step(3)
            return world[Reading.QPOS]

    with pytest.raises(OutOfRoomError) as stop:
        run(**TIGHT)
    wanted = advice(stop.value)
    assert list(wanted) == ["contacts_per_env"]
    assert_near(run(**TIGHT | wanted, overflow_interval=1), run(), 0, "with the advised room")


@pytest.mark.slow
def test_too_few_constraints_stop_the_run_with_a_value_that_is_enough(warp):
    def run(**options):
        with warp(**options, overflow_interval=1).world() as world:
            return throw(world)

    with pytest.raises(OutOfRoomError) as stop:
        run(constraints_per_env=4)
    wanted = advice(stop.value)
    assert list(wanted) == ["constraints_per_env"]
    assert_near(run(**wanted), run(), 1e-5, "with the advised room")


@pytest.mark.parametrize("ending", ["step", "snapshot", "close"])
def test_a_shortage_between_two_looks_is_not_lost(ending, warp, caplog):
    with warp(**TIGHT, overflow_interval=4).world() as world:
        world.step(1)
        put_the_ball_on_the_elbow(world)
        world.step(1)
        world.commit(range(3), {}, restart=True)  # which wipes MuJoCo Warp's own record
        world.step(2)
        if ending != "close":
            with pytest.raises(OutOfRoomError, match="contacts_per_env"):
                world.step(1) if ending == "step" else world.backend.snapshot()
    assert ("contacts_per_env" in caplog.text) == (ending == "close")


@pytest.mark.parametrize("term", [ResetTerm.QPOS, ResetTerm.QVEL, ResetTerm.BODY_WRENCH])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_diverged_world_takes_no_room_from_the_others(term, value, warp):
    with warp(**TIGHT, overflow_interval=1).world() as world:
        world.commit([1], {term: np.full_like(world.default(term), value)})
        world.step(2)
        assert world[Reading.DIVERGED].tolist() == [0, 1, 0]
        world.commit([1], {}, restart=True)
        world.step(2)
        assert not world[Reading.DIVERGED].any()
        fall = world[Reading.QVEL][:, world.layout.entities["ball"].root_dof + 2]
        assert_near(fall, -9.81 * 0.02 * np.array([4, 2, 4]), 1e-5, "speed")


def test_room_grows_with_the_model(tmp_path):
    import mujoco

    from unisim._mjwarp.options import Options
    from unisim._mjwarp.room import size_room

    def stack(boxes, condim):
        bodies = "".join(
            f'<body pos="0 0 {0.099 + 0.199 * level}"><freejoint/>'
            f'<geom type="box" size="0.1 0.1 0.1" condim="{condim}"/></body>'
            for level in range(boxes)
        )
        xml = f'<mujoco><worldbody><geom type="plane" size="1 1 1"/>{bodies}</worldbody></mujoco>'
        model = mujoco.MjModel.from_xml_string(xml)
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        return size_room(model, Options()), data

    for boxes, condim in ((2, 3), (20, 3), (20, 6)):
        room, data = stack(boxes, condim)
        assert data.ncon <= room.contacts <= 4 * data.ncon
        assert data.nefc <= room.constraints <= 4 * data.nefc


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"executor": "exact"}, "no option 'executor'; choose from: contacts_per_env"),
        ({"contact_per_env": 8}, "closest: contacts_per_env"),
        ({"contacts_per_env": 0}, "whole number from 1"),
        ({"constraints_per_env": 64.0}, "whole number from 1"),
        ({"overflow_interval": True}, "whole number from 1"),
        ({"deterministic": "yes"}, "true or false"),
    ],
)
def test_a_bad_option_is_named(options, message, tmp_path):
    with pytest.raises(PlanError, match=message):
        create_backend("mjwarp", Harness("mjwarp", tmp_path).plan(), options)


def test_a_device_that_warp_lacks_is_named(tmp_path):
    with pytest.raises(PlanError, match="cannot simulate on 'cuda:99'; Warp finds cpu"):
        create_backend("mjwarp", Harness("mjwarp", tmp_path).plan(), {}, "cuda:99")


def test_what_the_engine_lacks_is_named(tmp_path):
    harness = Harness("mjwarp", tmp_path)
    xml = (plan := harness.plan()).entities[1].source.read_text()
    source = harness.write(xml.replace("<worldbody>", '<option solver="PGS"/><worldbody>'))
    with pytest.raises(PlanError, match=r"mjSOL_PGS.*choose the mujoco backend"):
        create_backend("mjwarp", harness.with_source(plan, "ball", source))
