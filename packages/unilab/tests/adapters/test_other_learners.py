"""The real rsl_rl and Stable-Baselines3 on the adapters, scored by the task's own evaluation."""

import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from unilab.adapters.gymnasium import GymnasiumEnv
from unilab.adapters.rsl_rl import RslRlVecEnv
from unilab.config.loading import as_tree, load_config
from unilab.config.stored import evaluation_config
from unilab.training.building import open_env
from unilab.training.evaluation import evaluate

ONE_THREAD = "sim.options.threads=1"
BALANCES = 0.7  # what UniLab's own learners are held to


def rsl_rl_runner(env, log_dir=None):
    torch.manual_seed(0)
    network = {"class_name": "MLPModel", "hidden_dims": [64, 64], "obs_normalization": True}
    config = {
        "num_steps_per_env": 32,
        "save_interval": 100,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "algorithm": {"class_name": "PPO", "gamma": 0.98},
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": network,
    }
    return OnPolicyRunner(RslRlVecEnv(env), config, log_dir)


def upright_share(policy):
    """The share of the time that the pole is up, in episodes that start with it hanging down."""
    cfg = evaluation_config(as_tree(load_config(["task=cartpole", ONE_THREAD])), None)
    with open_env(cfg) as env:
        share = evaluate(cfg, env, lambda groups: policy(groups["actor"]))["upright_share"]
    print(f"upright_share {share:.3f}")
    return share


def test_rsl_rl_gets_time_outs_apart_from_falls_and_the_final_observations(make):
    env = RslRlVecEnv(make("go2_walk", envs=2))
    env.episode_length_buf = torch.tensor([0, env.max_episode_length - 1])
    before = env.get_observations()
    kept = before.clone()
    seen, _, dones, extras = env.step(torch.ones(2, env.num_actions))
    assert dones.tolist() == extras["time_outs"].tolist() == [False, True]
    assert env.episode_length_buf.tolist() == [1, 0] and (before == kept).all()
    assert seen["critic"].shape[1] > seen["actor"].shape[1]
    last_action = slice(30, 42)
    assert (extras["final_obs"]["critic"][:, last_action] == 1).all()
    assert seen["actor"][:, last_action].mean(1).tolist() == [1, 0]

    falling = RslRlVecEnv(make("go2_walk", "env.terminations.root_height_below.params.height=1"))
    _, _, dones, extras = falling.step(torch.zeros(4, env.num_actions))
    assert dones.all() and not extras["time_outs"].any()


def test_rsl_rl_trains_and_logs_and_leaves_the_env_usable(make, capsys):
    env = make("cartpole", "env.episode_length_s=0.4")
    rsl_rl_runner(env, "logs").learn(2, init_at_random_ep_len=True)
    assert "reward/upright" in capsys.readouterr().out and env.total_steps == 2 * 32 * 4
    assert not env.terminations.truncated.is_inference()
    assert env.step(torch.zeros(4, 1)).valid.all()


@pytest.mark.slow
def test_rsl_rl_learns_cartpole(make):
    runner = rsl_rl_runner(make("cartpole", ONE_THREAD, envs=256))
    runner.learn(100, init_at_random_ep_len=True)
    policy = runner.get_inference_policy()
    assert upright_share(lambda seen: policy(TensorDict({"actor": seen}, len(seen)))) > BALANCES


@pytest.mark.slow
def test_stable_baselines3_learns_cartpole(make):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def make_one():
        return GymnasiumEnv(make("cartpole", ONE_THREAD, envs=1))

    check_env(make_one())
    envs = VecNormalize(DummyVecEnv([make_one] * 16), gamma=0.98)
    model = PPO("MlpPolicy", envs, 1e-3, n_steps=128, batch_size=256, gamma=0.98, seed=0)
    model.learn(150_000)

    def policy(seen):
        actions, _ = model.predict(envs.normalize_obs(seen.numpy()), deterministic=True)
        return torch.from_numpy(actions)

    assert upright_share(policy) > BALANCES
