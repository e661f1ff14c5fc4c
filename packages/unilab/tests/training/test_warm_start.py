"""`training.init_from`: the new policy begins by doing what the old one did."""

import json

import pytest
import torch

import unilab
from unilab.base.errors import ConfigError
from unilab.rl.networks import Normalizer
from unilab.runs.checkpoints import checkpoints_in

TERMS = "env.observations.actor.terms"
CALM = [
    f"{TERMS}.{name}.{fault}=0"
    for name in ("base_ang_vel", "projected_gravity", "joint_pos_rel", "joint_vel")
    for fault in ("noise", "bias")
]


def begun(task, overrides):
    """The policy as it is before the first update, and the run."""
    run = unilab.train(task, ["training.keep_checkpoints=9", *overrides])
    return unilab.load(checkpoints_in(run.path / "checkpoints")[0]).policy(), run


def targets(policy, env, steps=10):
    """Each joint's target by its name, after some steps."""
    term = env.actions.terms["joint_position"]
    with env:
        for step in range(steps):
            if not step:  # as if the last action had asked for the default pose
                env.actions.current[:] = (
                    term.robot.default_joint_pos[:, term.joint_ids] - term.centre
                ) / term.scale
                env.observer.refresh(*[torch.ones(env.num_envs, dtype=torch.bool)] * 2)
            env.step(policy(env.observations))
    return {actuator.joint: term.target[:, i] for i, actuator in enumerate(term.actuators)}


def test_a_wider_policy_with_more_inputs_and_other_orders_and_scales_does_the_same(walker, quick):
    changes = [
        "env.actions.joint_position.params={scale:0.25,joints:['.*calf.*','R.*','.*']}",
        f"{TERMS}.joint_pos_rel={{history:3,params:{{joints:['.*thigh.*','.*']}}}}",
        f"{TERMS}.joint_vel.scale=0.05",
        f"{TERMS}.base_lin_vel={{}}",
        "env.actions.joint_position.params.centre={FL_hip_joint:0.05}",
        "algo.actor_hidden=[70,96]",
        "algo.memory=lstm",
    ]
    policy, run = begun("go2_walk", [*quick, *changes, "training.init_from=run"])
    old, new = targets(walker.policy(), walker.make(CALM)), targets(policy, run.make(CALM))
    assert list(old) != list(new)
    torch.testing.assert_close(new, old, atol=2e-3, rtol=0)
    record = json.loads((run.path / "run_config.json").read_text())
    assert record["init_from"] == {"run": "run", "task": "go2_walk", "env_steps": 256}
    learned = run.policy().network.layers.head
    assert learned[2].weight[:64, 64:].any() and learned[0].weight[:64, -64:].any()


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (["algo.memory=gru", "algo.memory_units=5"], ["algo.memory=gru", "algo.memory_units=8"]),
        (["algo.memory=lstm", "algo.memory_units=5"], ["algo.memory=lstm", "algo.optimizer=muon"]),
        (["algo=sac"], ["algo=sac"]),
        ([], ["algo=appo"]),
    ],
)
def test_memories_and_other_learners_carry_over(first, then, quick):
    old = unilab.train("cartpole", [*quick, *first, "training.run_dir=old"]).policy()
    new, _ = begun("cartpole", [*quick, *then, "training.init_from=old"])
    for seen in torch.randn(5, 3, 5, generator=torch.Generator().manual_seed(0)):
        torch.testing.assert_close(new({"actor": seen}), old({"actor": seen}), atol=1e-6, rtol=1e-4)


def test_a_tied_policy_stays_tied_on_rough_ground(walker, quick, caplog):
    caplog.set_level("INFO", "unilab")
    unilab.train("go2_rough", [*quick, "training.init_from=run", "eval.episodes=2"])
    assert "with 36 new inputs" in caplog.text and "untied" not in caplog.text


@pytest.mark.parametrize(
    ("override", "words"),
    [
        (f"{TERMS}.joint_vel=null", r"no place for the observation actor\.joint_vel.*slider"),
        (f"{TERMS}.cart.func=joint_vel", r"no place for the observation actor\.cart"),
        ("env.actions.joint_torque.func=joint_velocity", "velocity"),
        (
            "algo.actor_hidden=[64,32]",
            r"no place for unit 33 of hidden layer 2 \(algo\.actor_hidden",
        ),
        ("algo.actor_hidden=[64]", "2 hidden layers with SiLU, and this one an MLP of 1"),
        ("algo.activation=elu", "with SiLU, and this one .* with ELU"),
        ("algo.memory=lstm", "lacks its gru"),
        ("training.init_from=absent", "training.init_from: .*absent does not exist"),
    ],
)
def test_what_cannot_be_matched_is_named_and_leaves_no_run(override, words, quick, tmp_path):
    same = [*quick, "algo.memory=gru"]
    unilab.train("cartpole", [*same, "training.run_dir=old"])
    with pytest.raises(ConfigError, match=words):
        unilab.train("cartpole", [*same, "training.init_from=old", override])
    assert not (tmp_path / "runs").exists()


def test_a_new_input_takes_its_first_batchs_moments_while_the_others_go_on():
    normalizer = Normalizer(2)
    normalizer.mean[0], normalizer.count[()] = 1.0, 6
    normalizer.update(torch.tensor([[4.0, 50.0], [6.0, 54.0]]))
    assert (normalizer.mean.tolist(), normalizer.var.tolist()) == ([2.0, 52.0], [4.0, 4.0])


def test_what_would_change_a_sac_policy_is_refused(quick):
    unilab.train("cartpole", [*quick, "algo=sac", "training.run_dir=old"])
    for override, words in (
        ("algo.actor_hidden=[64,80]", "LayerNorm"),
        ("env.actions.joint_torque.params.scale=5", "scale"),
    ):
        with pytest.raises(ConfigError, match=words):
            unilab.train("cartpole", [*quick, "algo=sac", "training.init_from=old", override])


def test_another_default_pose_and_twin_robots_with_the_same_joint_names(quick):
    twins = [
        "env.scene.entities.twin={source:'builtin:cartpole',pos:[0,2,1]}",
        "env.actions.twins={func:joint_torque,params:{entity:twin,joints:slider}}",
        f"{TERMS}.last_action={{}}",
    ]
    old = unilab.train("cartpole", [*quick, *twins, "training.run_dir=old"]).policy()
    changes = [
        "env.actions.twins.params.scale=4",
        "env.scene.entities.robot.joint_pos={slider:0.2}",
    ]
    new, _ = begun("cartpole", [*quick, *twins, *changes, "training.init_from=old"])
    seen = 0.3 * torch.randn(9, 7, generator=torch.Generator().manual_seed(0))
    same = (seen - torch.tensor([0.2, 0, 0, 0, 0, 0, 0])) / torch.tensor([1, 1, 1, 1, 1, 1, 4])
    torch.testing.assert_close(new({"actor": same}) * torch.tensor([1, 4]), old({"actor": seen}))


@pytest.mark.parametrize(
    ("first", "then", "words"),
    [
        ("algo.normalize_observations=false", "training.seed=1", "its inputs are not normalized"),
        (
            f"{TERMS}.height_scan.params.points=[2,1]",
            f"{TERMS}.height_scan.params.points=[1,2]",
            r"no place for .*\(-0.500, 0.000\) from the root",
        ),
    ],
)
def test_inputs_that_would_mean_something_else_are_refused(first, then, words, quick):
    unilab.train("cartpole", [*quick, first, "training.run_dir=old"])
    with pytest.raises(ConfigError, match=words):
        unilab.train("cartpole", [*quick, then, "training.init_from=old"])
