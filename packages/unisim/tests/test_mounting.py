"""Which of an entity's own parts touch, once the task has fixed its base or ruled that out."""

import mujoco
import pytest

from unisim import EntityPlan, GroundPlan, ScenePlan
from unisim._scene.assembly import SceneBuilder

BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
CHAIN = [("base", "plate", "fixed"), ("plate", "turret", "continuous")]
CHAIN += [("turret", "cover", "fixed"), ("cover", "arm", "continuous")]
URDF = "<robot name='bot'>{}{}</robot>".format(
    "".join(f'<link name="{n}">{BALL}</link>' for n in ("base", "plate", "turret", "cover", "arm")),
    "".join(
        f'<joint name="{b}" type="{kind}"><parent link="{a}"/><child link="{b}"/></joint>'
        for a, b, kind in CHAIN
    ),
)
MJCF = """<mujoco><worldbody><geom name="floor" type="plane" size="1 1 1" contype="0"
  conaffinity="0"/><body name="base">{free}<geom name="base" size="0.1"/>
  <body name="turret"><joint/><geom name="turret" size="0.1"/></body></body></worldbody>
  <contact>{pairs}</contact></mujoco>"""


@pytest.fixture
def touching(tmp_path):
    def find(name, text, **settings):
        (path := tmp_path / name).write_text(text)
        plan = ScenePlan(1, (EntityPlan("robot", path, **settings),))
        model = SceneBuilder(plan, visuals=False).build().compile()
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        names = [[model.body(b).name for b in model.geom_bodyid[c.geom]] for c in data.contact]
        return {" ".join(sorted(pair)).replace("robot/", "") for pair in names}

    return find


@pytest.mark.parametrize("base", ["fixed", "floating"])
def test_neighbours_in_a_urdf_never_touch(touching, base):
    assert touching("bot.urdf", URDF, base=base) == {"arm base", "arm plate"}


def test_bolting_a_robot_down_adds_no_contact_and_a_files_own_base_is_left_alone(touching):
    assert not touching("bot.xml", MJCF.format(free="<freejoint/>", pairs=""), base="fixed")
    assert touching("bot.xml", MJCF.format(free="", pairs="")) == {"base turret"}


def test_without_self_collision_only_the_pairs_with_the_floor_remain(touching):
    pairs = '<pair geom1="base" geom2="turret"/><pair geom1="floor" geom2="base"/>'
    text = MJCF.format(free="<freejoint/>", pairs=pairs)
    assert touching("bot.xml", text) == {"base turret", "base world"}
    assert touching("bot.xml", text, self_collision=False) == {"base world"}


def test_the_ground_takes_over_every_number_of_a_pair_with_the_floor(tmp_path):
    pair = """<pair geom1="floor" geom2="base" condim="4" friction=".3 .4 .01 .02 .03" adhesion="5"
      solref=".03 .9" solreffriction=".04 .8" solimp=".8 .9 .002 .4 3" margin=".02" gap=".01"/>"""
    (path := tmp_path / "bot.xml").write_text(MJCF.format(free="<freejoint/>", pairs=pair))
    plan = ScenePlan(1, (EntityPlan("robot", path),), ground=GroundPlan())
    ours = SceneBuilder(plan, visuals=False).build().compile()
    own = mujoco.MjModel.from_xml_path(str(path))
    for name in (name for name in dir(own) if name.startswith("pair_")):
        if name not in ("pair_geom1", "pair_geom2", "pair_signature"):
            assert getattr(ours, name).tolist() == getattr(own, name).tolist(), name
