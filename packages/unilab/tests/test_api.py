"""The Python API, networks and motors of a user's own, and episodes as data."""

import json
import signal
from pathlib import Path

import minari
import numpy as np
import onnxruntime
import pytest
import torch

import unilab

NETWORKS = """
    import torch
    from torch import nn

    class Sum(nn.Module):
        def __init__(self, inputs, outputs, width: int = 8):
            super().__init__()
            self.parts = nn.ModuleDict({g: nn.Linear(n, width) for g, n in inputs.items()})
            self.head = nn.Sequential(nn.Dropout(0.5), nn.Tanh(), nn.Linear(width, outputs))
            self.unused = nn.Linear(1, 1)
            self.frozen = nn.Parameter(torch.ones(outputs), requires_grad=False)

        def forward(self, observations):
            return self.frozen * self.head(sum(p(observations[g]) for g, p in self.parts.items()))

    class Narrow(Sum):
        def forward(self, observations):
            return super().forward(observations)[:, 0]
"""
MOTORS = """
    import unilab

    def pd(env, control, pos, vel, kp: float, kv: float):
        return kp * (control - pos) - kv * vel

    class Late(unilab.Term):
        def __init__(self, env, joints):
            self.last = env.buffer("last", len(joints))

        def __call__(self, env, control, pos, vel):
            torque = self.last.clone()
            self.last.copy_(30 * (control - pos))
            return torque

        def reset(self, mask):
            unilab.assign(self.last, mask, 0.0)
"""
EXTRA = {"env.observations.speeds.terms": {"joint_vel": {"history": 2}}}
LEGS = "env.scene.entities.robot.actuators.legs"


@pytest.fixture
def small(quick):
    return {key: json.loads(value) for key, _, value in (word.partition("=") for word in quick)}


def test_a_run_is_what_the_command_makes_and_steals_nothing(small, quick, cli, capsys, monkeypatch):
    threads = torch.get_num_threads()
    with monkeypatch.context() as patch:
        patch.setattr(signal, "signal", lambda *_: pytest.fail("it set a handler"))
        run = unilab.train("cartpole", small)
    assert capsys.readouterr().out == "" and torch.get_num_threads() == threads
    cli("train", "task=cartpole", "training.run_dir=other", *quick)
    assert run.summary["eval"] == unilab.load("other").summary["eval"] == run.evaluate()
    assert run.evaluate({"eval.seed": 3}) == json.loads(
        cli("eval", "other", "eval.seed=3", "--json")[1]
    )
    assert run.resume({"training.max_env_steps": 320}).summary["env_steps"] == 320
    first = unilab.load(min((run.path / "checkpoints").iterdir()))
    assert first.evaluate()["env_steps"] == 0 and first.export().name == "step_000000000000.onnx"
    with pytest.raises(unilab.ConfigError, match="closest: num_envs"):
        run.make({"env.num_env": 3})


def test_the_policy_and_the_env_of_a_run_give_its_score(small):
    run = unilab.train("cartpole", small)
    policy, total = run.policy(), 0.0
    with run.make() as env:
        observations = env.observations
        for _ in range(env.max_episode_steps):
            step = env.step(policy(observations))
            observations, total = step.observations, total + step.reward
    assert float(total.mean()) == pytest.approx(run.summary["eval"]["mean_return"])


def test_a_term_that_is_edited_between_two_trainings_is_read_again(small, write):
    paid = []
    for wage in (1, 300):
        write("my_terms.py", f"def pay(env):\n    return env.episode_step * 0.0 + {wage}\n")
        run = unilab.train(
            "cartpole", small | {"env.rewards.pay": {"func": "my_terms.pay", "weight": 1}}
        )
        paid.append(
            json.loads((run.path / "metrics.jsonl").read_text().splitlines()[0])["reward/pay"]
        )
    assert paid == [1, 300]


@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_a_network_of_the_users_is_actor_and_critic(algo, small, write):
    write("my_networks.py", NETWORKS)
    network = {"func": "my_networks.Sum", "groups": ["speeds", "actor"], "params": {"width": 5}}
    more = {"algo.warmup_steps": 2, "algo.batch_size": 8} if algo == "sac" else {}
    run = unilab.train(
        "cartpole",
        small | EXTRA | more | {"algo": algo, "algo.actor": network, "algo.critic": network},
    )
    Path("my_networks.py").unlink()
    first, policy = unilab.load(min((run.path / "checkpoints").iterdir())).policy(), run.policy()
    before, after = (each.network.layers.module for each in (first, policy))
    assert not torch.equal(before.parts["speeds"].weight, after.parts["speeds"].weight)
    assert (after.frozen == 1).all()

    session = onnxruntime.InferenceSession(run.path / "policy.onnx")
    terms = json.loads(session.get_modelmeta().custom_metadata_map["unilab"])["observations"]
    assert [(term["group"], term["start"]) for term in terms[:2]] == [("speeds", 0), ("actor", 4)]
    inputs = torch.randn(7, terms[-1]["start"] + terms[-1]["size"])
    expected = policy({"speeds": inputs[:, :4], "actor": inputs[:, 4:]})
    np.testing.assert_allclose(
        session.run(None, {"observation": inputs.numpy()})[0], expected, atol=1e-5
    )
    with pytest.raises(unilab.ConfigError, match=r"algo\.actor is fixed when a run starts"):
        run.resume({"algo.actor.params.width": 6})
    with pytest.raises(unilab.ConfigError, match=r"speeds\.terms\.joint_vel\.history was 2"):
        run.evaluate({"env.observations.speeds.terms.joint_vel.history": 3})


@pytest.mark.parametrize(
    ("actor", "message"),
    [
        ({"groups": ["speed"]}, "names 'speed', which is not in env.observations; closest: speeds"),
        ({}, "env.observations.speeds would not be used"),
        ({"func": "my_networks.Sum", "params": {"widht": 1}}, "closest: width"),
        ({"func": "my_networks.Narrow", "groups": "speeds"}, r"must return the shape \(3, 1\)"),
        ({"func": "torch.nn.Linear"}, "never a term"),
    ],
)
def test_a_mistake_in_a_network_is_named_before_a_folder_is_made(actor, message, small, write):
    write("my_networks.py", NETWORKS)
    with pytest.raises(unilab.ConfigError, match=message):
        unilab.train(
            "cartpole", small | EXTRA | {"algo.actor": actor, "algo.critic.groups": "actor"}
        )
    assert not Path("runs").exists()


SERVO = {"stiffness": 35, "damping": 0.5}


def with_motor(model):
    off = {f"env.events.{name}": None for name in ("randomize_pd_gains", "push")}
    off |= {"env.num_envs": 3, "env.physics.integrator": "euler"}
    return off | ({LEGS: {"stiffness": None, "damping": None, "model": model} if model else SERVO})


def test_a_motor_model_acts_at_every_substep_as_the_servo_that_it_copies(write):
    write("my_motors.py", MOTORS)
    poses = []
    for model in (None, {"func": "my_motors.pd", "params": {"kp": 35, "kv": 0.5}}):
        with unilab.make("go2_walk", with_motor(model)) as env:
            for _ in range(10):
                env.step(torch.full((3, 12), 0.7))
            poses.append(env.scene["robot"].joint_pos.clone())
    assert torch.allclose(*poses, atol=1e-4) and env.step_dt == 0.02


def test_a_motor_models_state_is_reset_saved_and_named_in_the_contract(write, small):
    write("my_motors.py", MOTORS)
    settings = with_motor({"func": "my_motors.Late"})
    with unilab.make("go2_walk", settings) as env, unilab.make("go2_walk", settings) as twin:
        env.step(action := torch.ones(3, 12))
        assert twin.load_state_dict(env.state_dict())
        assert torch.equal(
            env.step(action).observations["actor"], twin.step(action).observations["actor"]
        )
        env.reset(torch.tensor([True, False, False]))
        assert env.motors.terms["robot/legs"].last.any(1).tolist() == [False, True, True]
    session = onnxruntime.InferenceSession(unilab.train("go2_walk", settings | small).export())
    contract = json.loads(session.get_modelmeta().custom_metadata_map["unilab"])
    assert contract["entities"]["robot"]["motor_models"][0]["func"] == "my_motors.Late"


def test_minari_reads_the_episodes_and_they_replay(small, cli, monkeypatch):
    few = {"env.fixed_model_variants.generate.count": 2, "eval.env.fixed_model_variants": {}}
    run = unilab.train("tool_lift", small | few)
    assert cli("collect", run.path, "--out", "data/lift-v0", "--noise", "0.3")[0] == 0
    monkeypatch.setenv("MINARI_DATASETS_PATH", "data")
    dataset = minari.load_dataset("lift-v0")
    episodes = list(dataset.iterate_episodes())
    labels = [each["variant"] for each in dataset.storage.get_episode_metadata(range(4))]
    again = minari.MinariDataset(run.collect("again-v0", noise=0.3) / "data")
    assert np.array_equal(again[3].actions, episodes[3].actions)
    with run.make() as env:
        assert labels == env.variant_of_env and dataset.total_steps == 4 * env.max_episode_steps
        assert np.array_equal(episodes[1].observations["actor"][0], env.observations["actor"][1])
        for time in range(env.max_episode_steps):
            step = env.step(np.stack([episode.actions[time] for episode in episodes]))
            assert episodes[1].rewards[time] == step.reward[1]
        assert np.array_equal(
            episodes[1].observations["actor"][-1], step.final_observations["actor"][1]
        )
    assert episodes[1].truncations.nonzero()[0].tolist() == [time]
    assert "exists already" in cli("collect", run.path, "--out", "again-v0")[2]
