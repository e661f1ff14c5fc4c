"""The Gymnasium adapters, held to Gymnasium's own checker and its own vector env."""

import importlib
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

from unilab.adapters.gymnasium import GymnasiumEnv, GymnasiumVectorEnv

THREE_STEPS = "env.episode_length_s=0.06"
ALWAYS_FALLS = "env.terminations.root_height_below.params.height=1"


@pytest.mark.filterwarnings("ignore:.*Box observation space m..imum value is -?infinity")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("task", ["cartpole", "go2_walk"])
def test_check_env_passes(make, task):
    spec = EnvSpec(task, lambda: GymnasiumEnv(make(task, envs=1)))
    check_env(spec.make().unwrapped)  # without a spec, it would skip the checks of seeding


def test_a_seed_fixes_the_episodes_with_their_noise_and_history(make):
    envs = GymnasiumVectorEnv(make("go2_walk", "env.observations.actor.terms.joint_vel.history=2"))

    def rollout(seed):
        actions = np.full(envs.action_space.shape, 0.3)
        return [envs.reset(seed=seed), *(envs.step(actions) for _ in range(3))]

    first, other, again = rollout(1), rollout(2), rollout(1)
    assert data_equivalence(first, again, exact=True) and not data_equivalence(first, other)
    assert first[0][0] in envs.observation_space


@pytest.mark.parametrize(("override", "ends"), [(THREE_STEPS, (0, 2)), (ALWAYS_FALLS, (7, 0))])
def test_the_vector_env_ends_episodes_as_gymnasiums_own_does(make, override, ends):
    ours = GymnasiumVectorEnv(make("go2_walk", override, envs=1))
    single = GymnasiumEnv(make("go2_walk", override, envs=1))
    theirs = SyncVectorEnv([lambda: single], autoreset_mode=ours.metadata["autoreset_mode"])
    assert ours.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert data_equivalence(ours.reset(seed=5), theirs.reset(seed=5), exact=True)
    actions, counts = np.ones((1, 12), np.float32), np.zeros(2, int)
    for _ in range(7):
        (seen, *outcome, info), (expected, *reference) = ours.step(actions), theirs.step(actions)
        if not counts.any():  # after that, the two have drawn different starts
            assert data_equivalence([*outcome, info], reference, exact=True)
            assert info or np.array_equal(seen, expected)
        if info:  # the last action shows in the episode that ended, and not in the new one
            assert (info["final_obs"][0][30:42] == 1).all() and (seen[0, 30:42] == 0).all()
        counts += np.concatenate(outcome[1:])
    assert tuple(counts) == ends


def test_only_the_envs_that_end_or_are_asked_to_are_reset(make):
    envs = GymnasiumVectorEnv(make("cartpole", "env.max_divergence_rate=1", envs=3))
    before, _ = envs.reset(seed=0)
    after, _ = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before == after).all(1).tolist() == [True, False, True]
    seen, _, terminated, truncated, info = envs.step(np.array([[0], [0], [np.nan]]))
    assert np.isfinite(seen).all() and not terminated.any() and info["final_obs"][0] is None
    for flags in (truncated, info["_final_obs"], info["final_info"]["diverged"]):
        assert flags.tolist() == [False, False, True]


def test_gymnasiums_statistics_count_whole_episodes(make):
    envs = RecordEpisodeStatistics(GymnasiumVectorEnv(make("cartpole", THREE_STEPS, envs=2)))
    envs.reset(seed=0)
    for _ in range(6):
        envs.step(envs.action_space.sample())
    assert list(envs.length_queue) == [3] * 4


def test_mistakes_name_their_fix(make, monkeypatch):
    many = make("cartpole")
    with pytest.raises(ValueError, match=r"env\.num_envs=1"):
        GymnasiumEnv(many)
    with pytest.raises(ValueError, match=r"no group 'actr'.*actor"):
        GymnasiumVectorEnv(many, group="actr")
    with pytest.raises(ValueError, match="one int"):
        GymnasiumVectorEnv(many).reset(seed=[1, 2, 3])
    env = GymnasiumEnv(make("cartpole", "env.episode_length_s=0.02", envs=1), action_limit=2)
    assert env.action_space.high.tolist() == [2]
    with pytest.raises(ValueError, match=r"shape \(1,\)"):
        env.step(np.zeros(2))
    assert env.step(np.zeros(1))[3] is True
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(1))
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "unilab.adapters.gymnasium")
    with pytest.raises(ImportError, match="extra `gymnasium`"):
        importlib.import_module("unilab.adapters.gymnasium")


def test_a_seed_may_be_a_list_or_one_of_numpys_integers(make):
    envs = GymnasiumVectorEnv(make("cartpole", envs=2))
    seeds = (1, np.int64(1), [1, 2], np.array([1, 2]), [1, 3], [None, None])
    plain, numpys, listed, array, other, unseeded = (envs.reset(seed=s)[0] for s in seeds)
    assert (plain == numpys).all() and (listed == array).all()
    assert (listed != other).any() and (other != unseeded).any()


def test_in_the_mode_next_step_an_episode_ends_as_in_gymnasiums_own_env(make):
    events = [f"env.events.{name}=null" for name in make("cartpole").cfg.events]
    one, other = (make("cartpole", THREE_STEPS, *events, envs=1) for _ in range(2))
    ours = GymnasiumVectorEnv(one, autoreset_mode=AutoresetMode.NEXT_STEP)
    theirs = SyncVectorEnv([lambda: GymnasiumEnv(other)])
    ours, theirs = (NormalizeObservation(envs) for envs in (ours, theirs))
    ours.reset(seed=0), theirs.reset(seed=0)
    ends = 0
    for _ in range(12):
        step, expected = (envs.step(np.ones((1, 1), np.float32)) for envs in (ours, theirs))
        assert data_equivalence(step, expected, exact=True)
        ends += step[3].sum()
    assert ends >= 2


def test_without_autoreset_an_ended_env_waits_for_its_reset(make):
    envs = GymnasiumVectorEnv(make("go2_walk", ALWAYS_FALLS, envs=2), autoreset_mode="Disabled")
    last = envs.step(actions := np.zeros((2, 12)))[0]
    seen = envs.reset(options={"reset_mask": np.array([True, False])})[0]
    assert (seen == last).all(1).tolist() == [False, True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(actions)
