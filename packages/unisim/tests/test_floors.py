"""A task's ground takes the place of a file's floor, and a robot meets it as it did that."""

import mujoco
import numpy as np
import pytest

from unisim import EntityPlan, GroundPlan, ScenePlan
from unisim._scene.assembly import SceneBuilder

SLED = """<mujoco><option gravity="4 0 -9.81"/><worldbody>{world}<body pos="0 0 0.05"><freejoint/>
  <geom name="sled" type="box" size="0.2 0.2 0.02" {bits}/></body></worldbody>{more}</mujoco>"""
FLOOR = '<geom name="floor" type="plane" size="0 0 1" {}/>'
NO_BITS = 'contype="0" conaffinity="0"'
PAIR = '<contact><pair geom1="sled" geom2="floor" friction="0.2 0.2" margin="0.01"/></contact>'
WALL = '<frame euler="0 -90 0" pos="0.3 0 0"><geom type="plane" size="0 0 1"/></frame>'


@pytest.fixture
def scenes(tmp_path):
    def build(world, bits="", more="", friction=1.0):
        (path := tmp_path / "sled.xml").write_text(SLED.format(world=world, bits=bits, more=more))
        plan = ScenePlan(1, (EntityPlan("sled", path),), ground=GroundPlan(friction))
        builder = SceneBuilder(plan, visuals=False)
        return builder.build().compile(), mujoco.MjModel.from_xml_path(str(path)), builder.notes

    return build


def rest_of(model):
    mujoco.mj_step(model, data := mujoco.MjData(model), 300)
    return data.qpos


@pytest.mark.parametrize(
    ("world", "bits", "more"),
    [
        (FLOOR.format(""), NO_BITS, PAIR),
        (FLOOR.format(NO_BITS) + WALL, "", PAIR),
        (FLOOR.format('contype="4" conaffinity="0"'), 'contype="0" conaffinity="4"', ""),
        (FLOOR.format('conaffinity="0"'), 'conaffinity="0"', ""),
        ('<body euler="0 90 0">' + FLOOR.format('zaxis="-1 0 0"') + "</body>", "", ""),
    ],
    ids=["pair", "wall", "other bits", "bits that miss", "in a body"],
)
def test_the_robot_moves_as_on_its_own_floor(scenes, world, bits, more):
    ours, plain, _ = scenes(world, bits, more)
    assert ours.ngeom == plain.ngeom and ours.geom(0).name == "ground"
    np.testing.assert_allclose(rest_of(ours), rest_of(plain), atol=1e-6)


def test_a_robot_that_nothing_can_touch_gets_a_note(scenes):
    (note,) = scenes("", NO_BITS)[2]
    assert "falls through the ground" in note


def test_sensors_of_the_floor_are_named_as_they_go(scenes):
    (note,) = scenes(
        FLOOR.format(""), more='<sensor><contact name="down" geom1="floor"/></sensor>'
    )[2]
    assert "the sensors down go with the floor" in note
