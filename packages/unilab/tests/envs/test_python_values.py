"""`unilab.make` and `step` take what a Python program has at hand."""

import numpy as np
import pytest
import torch

import unilab


@pytest.mark.parametrize("dtype", [np.float64, np.float32, int])
def test_an_array_acts_as_the_same_tensor(dtype):
    action = np.array([[1], [0], [-1]], dtype)[::-1]
    few = ["env.num_envs=3"]
    with unilab.make("cartpole", few) as one, unilab.make("cartpole", few) as other:
        expected = one.step(torch.tensor([[-1.0], [0.0], [1.0]])).observations["actor"]
        assert other.step(action).observations["actor"].equal(expected)


def test_overrides_may_be_a_dict_of_dotted_and_nested_keys():
    robot = {"joint_pos": {r"FL_calf.*": np.float32(-1.25)}, "pos": (0, 0, 0.75)}
    overrides = {"env.num_envs": np.int64(3), "env": {"scene": {"entities": {"robot": robot}}}}
    with unilab.make("go2_walk", overrides | {"sim": "mujoco"}) as env:
        robot = env.scene["robot"]
        assert env.num_envs == 3 and robot.default_root_pose[0][0, 2] == 0.75
        assert robot.default_joint_pos[0, robot.joint_names.index("FL_calf_joint")] == -1.25


def test_a_mistake_in_a_dict_is_named():
    with pytest.raises(unilab.ConfigError, match="num_env"):
        unilab.make("cartpole", {"env": {"num_env": 3}})
    with pytest.raises(unilab.ConfigError, match=r"cannot set 'env\.num_envs'"):
        unilab.make("cartpole", {"env.num_envs": object()})


def test_the_public_names_are_offered_for_completion():
    assert set(unilab.__all__) <= set(dir(unilab))
