import pytest


@pytest.fixture
def cue(write):
    """A task in which a sign is shown for one step, and the action should have it 5 steps later."""
    write(
        "my_cue.py",
        """
        import torch
        import unilab

        def sign(env):
            return env.commands["cue"].value[:, :1].sign()

        def glimpse(env):
            return sign(env) * (env.episode_step == 0)[:, None]

        def answer(env):
            return (env.actions.current * sign(env))[:, 0].clamp(-1, 1) * (env.episode_step > 5)

        class Recalled(unilab.ScoreTerm):
            def __init__(self, env):
                self.is_right = env.buffer("is_right")

            def update(self, env, running):
                unilab.assign(self.is_right, running, (answer(env) > 0).float())

            def result(self, envs):
                return float(self.is_right[envs].mean())
        """,
    )
    return write(
        "cue.yaml",
        """
        env:
          num_envs: 128
          episode_length_s: 0.1
          substeps: 1
          physics: {timestep_s: 0.01}
          scene: {entities: {robot: {source: "builtin:cartpole"}}}
          actions: {joint_torque: {params: {joints: slider}}}
          commands: {cue: {func: uniform_position, params: {x: [-1, 1], y: [0, 0], z: [0, 0]}}}
          observations: {actor: {terms: {cue: {func: my_cue.glimpse}}}}
          rewards: {answer: {func: my_cue.answer, weight: 100}}
        algo: {actor_hidden: [16], critic_hidden: [16], horizon: 8}
        eval: {scores: {recalled: {func: my_cue.Recalled}}}
        training: {max_env_steps: 30000, threads: 1}
        """,
    )
