import pytest
import torch

import unilab
from unisim import ResetTerm

PLAIN = [
    f"env.events.{name}=null"
    for name in ("randomize_mass", "randomize_friction", "randomize_pd_gains", "randomize_com")
] + ["env.scene.entities.robot.actuators.legs.no_load_speed=null"]  # which adds to the damping


def event(func, params, name="mine", mode="reset"):
    return f"env.events.{name}={{func:{func},mode:{mode},params:{{{params}}}}}"


def in_engine(env, field):
    """What the physics really uses."""
    return torch.tensor(env.backend._batch.read(field), dtype=torch.float32)


@pytest.mark.parametrize(
    ("func", "params", "field", "where", "expected"),
    [
        ("randomize_mass", "bodies:base_link,mass:{add:[2,2]}", "body_mass", (1,), 8.921),
        ("randomize_inertia", "inertia:{set:[0.5,0.5]}", "body_inertia", (1, 2), 0.5),
        ("randomize_com", "com:{add:[0.1,0.1]},axes:x", "body_ipos", (1, 0), 0.1211),
        ("randomize_com", "com:{add:[0.1,0.1]},axes:x", "body_ipos", (1, 1), 0),
        ("randomize_friction", "friction:{scale:[2,2]}", "geom_friction", (1, 0), 1.2),
        ("randomize_geom_size", "geoms:trunk,size:{scale:[2,2]}", "geom_size", (1, 2), 0.114),
        ("randomize_joints", "damping:{set:[3,3]}", "dof_damping", (6,), 3),
        ("randomize_joints", "armature:{add:[1,1]}", "dof_armature", (6,), 1.01),
        ("randomize_joints", "friction:{scale:[2,2]}", "dof_frictionloss", (6,), 0.4),
        ("randomize_pd_gains", "stiffness:{scale:[2,2]}", "actuator_gainprm", (0, 0), 40),
        ("randomize_pd_gains", "damping:{add:[1,1]}", "actuator_biasprm", (0, 2), -2),
        (
            "randomize_motor_strength",
            "strength:{set:[0.5,0.5]}",
            "actuator_forcerange",
            (0, 1),
            11.85,
        ),
        ("randomize_gravity", "gravity:{scale:[0.5,0.5]}", "opt.gravity", (2,), -4.905),
        ("apply_external_force", "force:{set:[7,7]},axes:y", "xfrc_applied", (1, 1), 7),
        ("apply_external_force", "torque:{add:[2,2]}", "xfrc_applied", (1, 5), 2),
    ],
)
def test_each_term_reaches_the_engine(make, func, params, field, where, expected):
    env = make("go2_walk", *PLAIN, event(func, params))
    env.reset()
    assert in_engine(env, field)[(slice(None), *where)].tolist() == pytest.approx(
        [expected] * 4, abs=1e-4
    )


@pytest.mark.parametrize(
    ("draw", "low", "high", "median"),
    [
        ("set:[1,100]", 1, 100, 50.5),
        ("set:[1,100],distribution:log_uniform", 1, 100, 10),
        ("set:[10,2],distribution:normal", 4, 16, 10),
    ],
)
def test_draws_follow_their_distribution(make, draw, low, high, median):
    env = make("go2_walk", *PLAIN, event("randomize_joints", f"damping:{{{draw}}}"), envs=256)
    values = in_engine(env, "dof_damping")[:, 6:]
    assert low <= values.min() < 1.3 * low and 0.9 * high < values.max() <= high
    assert values.median() == pytest.approx(median, rel=0.1)


def test_a_shared_draw_is_one_for_each_env(make):
    feet = in_engine(make("go2_walk"), "geom_friction")[..., 0]
    varied = feet[:, feet.std(0) > 0]
    assert varied.shape == (4, 4) and (varied == varied[:, :1]).all()


def test_pitfalls_7_and_10_a_thousand_resets_draw_afresh_around_each_variants_own_value(make):
    catalog = "env.fixed_model_variants.generate.count=4"
    env = make("tool_lift", catalog, event("randomize_mass", "entity:tool,mass:{scale:[0.5,1.5]}"))
    tool = env.scene["tool"].layout.root_body
    nominal = torch.tensor(env.backend.get_reset_term_default(ResetTerm.BODY_MASS)[:, tool])
    assert len(nominal.unique()) == 4
    factors = []
    for _ in range(1000):
        env.reset()
        factors.append(in_engine(env, "body_mass")[:, tool] / nominal)
    factors = torch.stack(factors)
    assert 0.499 < factors.min() < 0.51 and 1.49 < factors.max() < 1.501
    assert factors[-500:].mean(0).tolist() == pytest.approx([1] * 4, abs=0.04)
    assert (factors[1:] != factors[:-1]).all()


@pytest.mark.parametrize("follows", [True, False])
def test_pitfall_8_mass_scales_inertia_by_default(make, follows):
    params = "mass:{add:[0.5,3]}" + ("" if follows else ",scale_inertia:false")
    env, nominal = (
        make("go2_walk", *PLAIN, event("randomize_mass", params)),
        make("go2_walk", *PLAIN),
    )
    mass, inertia = (
        in_engine(env, f)[:, 1:5] / in_engine(nominal, f)[:, 1:5]
        for f in ("body_mass", "body_inertia")
    )
    assert (mass > 1.05).all()
    assert torch.allclose(inertia, mass[..., None] if follows else torch.ones(()))


def test_pitfall_9_a_randomized_env_behaves_like_a_model_written_with_the_values(make, write):
    ball = (
        '<mujoco><worldbody><body pos="0 0 .3"><freejoint/><geom size="{}" mass="{}"/></body>'
        "</worldbody></mujoco>"
    )

    def path_of_ball(source, *events):
        scene = ["env.scene.ground={}", f"env.scene.entities.ball.source={source}"]
        throw = event("push_by_setting_velocity", "entity:ball,x:[2,2]", name="throw")
        env = make("cartpole", *scene, throw, *events, envs=1)
        for _ in range(40):
            env.step(torch.zeros(1, 1))
        return env.scene["ball"].root_pos_w[0].clone()

    small, big = write("small.xml", ball.format(0.125, 1)), write("big.xml", ball.format(0.25, 8))
    grown = path_of_ball(
        small,
        event("randomize_geom_size", "entity:ball,size:{scale:[2,2]}", name="size"),
        event("randomize_mass", "entity:ball,mass:{scale:[8,8]}", name="mass"),
        event("randomize_inertia", "entity:ball,inertia:{scale:[4,4]}", name="inertia"),
    )
    assert torch.allclose(grown, path_of_ball(big), atol=1e-5)
    assert not torch.allclose(grown, path_of_ball(small), atol=1e-2)


def test_terms_on_one_value_combine_whatever_their_modes(make):
    payload = event("randomize_mass", "bodies:base_link,mass:{add:[1,5]}", "payload", "startup")
    env = make("go2_walk", *PLAIN, payload, event("randomize_mass", "mass:{scale:[2,2]}"))
    trunk = in_engine(env, "body_mass")[:, 1]
    assert (trunk > 2 * 7.92).all() and len(trunk.unique()) == 4
    env.reset()
    assert torch.equal(in_engine(env, "body_mass")[:, 1], trunk)
    assert torch.equal(env.scene["robot"].body_mass[:, 0], trunk)


def test_encoder_bias_hides_from_the_policy_and_moves_the_joint(make):
    env = make(
        "go2_walk",
        "env.physics.gravity=[0,0,0]",
        "env.scene.entities.robot.pos=[0,0,1]",
        event("randomize_encoder_bias", "bias:{set:[0.2,0.2]}"),
    )
    for _ in range(40):
        step = env.step(torch.zeros(4, 12))
    robot = env.scene["robot"]
    assert torch.allclose(robot.joint_pos - robot.default_joint_pos, torch.tensor(-0.2), atol=0.02)
    assert step.observations["critic"][:, 6:18].abs().max() < 0.02


@pytest.mark.parametrize(
    ("func", "params", "message"),
    [
        ("randomize_mass", "mass:{add:[-1,1]}", "can make body_mass -0.759"),
        ("randomize_mass", "mass:{scale:[1,0.4],distribution:normal}", "can make body_mass"),
        ("randomize_mass", "mass:{scale:[1,2],add:[0,1]}", "exactly one of scale, add and set"),
        ("randomize_mass", "mass:{scale:[2,1]}", "low end first"),
        ("randomize_mass", "mass:{scale:[0,1],distribution:log_uniform}", "above zero"),
        ("randomize_mass", "bodies:FL_foot,mass:{scale:[1,2]}", "nothing that it names"),
        ("randomize_joints", "", "draws nothing"),
        ("randomize_encoder_bias", "bias:{scale:[1,2]}", "use add or set"),
    ],
)
def test_an_impossible_draw_is_refused(make, func, params, message):
    with pytest.raises(unilab.ConfigError, match=f"env.events.mine.*{message}"):
        make("go2_walk", event(func, params))
