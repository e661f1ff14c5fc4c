"""`unilab eval`: seeded, measured from the simulation, and failed by a policy that does nothing."""

import json
from pathlib import Path

import pytest

CATALOG = "env.fixed_model_variants"
STILL = "env.actions.joint_position.params.scale=1e-12"


@pytest.fixture
def trained(cli):
    """trained(*overrides) -> scores(*overrides), for a run of one short iteration"""

    def scores(*overrides, run="run"):
        code, output, errors = cli("eval", run, *overrides, "--json")
        assert code == 0, errors
        return json.loads(output)

    def train(*overrides):
        tiny = ["algo=ppo", "env.num_envs=6", "algo.horizon=4", "training.max_env_steps=24"]
        brief = ["eval.episodes=6", "eval.env.episode_length_s=0.2", "training.run_dir=run"]
        code, _, errors = cli("train", *tiny, *brief, "training.threads=1", *overrides)
        assert code == 0, errors
        return scores

    return train


def test_the_report_has_the_walking_scores_and_is_seeded(trained):
    scores = trained()
    first, record = scores(), json.loads(Path("run/run_config.json").read_text())
    for name in ("velocity_error", "yaw_rate_error", "fall_rate", "foot_lift", "mean_return"):
        assert isinstance(first[name], float)
    assert (first["backend"], first["executor"]) == (record["backend"], record["executor"])
    assert (first["episodes"], first["env_steps"], first["diverged"]) == (6, 24, 0)
    assert scores() == first and "variants" not in first
    other = scores("eval.seed=1", "eval.episodes=3")
    assert (other["seed"], other["episodes"]) == (1, 3)
    assert scores("eval.seed=1")["velocity_error"] != first["velocity_error"]
    assert scores(run=min(Path("run/checkpoints").iterdir()))["env_steps"] == 0


def test_it_takes_the_mean_action_and_no_score_looks_at_a_reward(trained):
    scores = trained("algo.initial_std=2")
    first = scores()
    rewards = json.loads(Path("run/run_config.json").read_text())["config"]["env"]["rewards"]
    off = [f"env.rewards.{name}=null" for name in rewards]
    assert scores(*off) == first | {"mean_return": 0}
    # Sampled actions would have a mean square of 4 in each of 12 joints.
    effort = scores(*off, "env.rewards.action_l2.weight=1")["mean_return"] / 0.2
    assert 0 < effort < 1


def test_a_policy_that_does_nothing_fails_the_walking_scores(trained):
    scores = trained(STILL)
    result = scores("eval.episodes=16", "eval.env.episode_length_s=3")
    assert result["velocity_error"] > 0.3 and result["yaw_rate_error"] > 0.3
    assert result["foot_lift"] < 0.01 and result["fall_rate"] == 0

    limp = "env.scene.entities.robot.actuators.legs.stiffness=0.1"
    assert scores(limp, "eval.env.episode_length_s=1.5")["fall_rate"] == 1
    unwatched = "env.terminations={bad_orientation:null,root_height_below:null}"
    assert scores(limp, unwatched, "eval.env.episode_length_s=1.5")["fall_rate"] == 1


def test_the_walking_scores_of_a_robot_afloat_worked_by_hand(trained):
    scores = trained(STILL)
    afloat = [
        "env.physics.gravity=[0,0,0]",
        "env.events.reset_joints_by_offset=null",
        "env.events.reset_root_state_uniform.params.yaw=[1.5707963,1.5707963]",
        "env.events.drift={func:push_by_setting_velocity,mode:reset,params:{y:[0.5,0.5]}}",
        "env.commands.velocity.params={forward:[0.8,0.8],sideways:[0.4,0.4],yaw:[-0.7,-0.7]}",
    ]
    low, high = (scores(*afloat, f"env.scene.entities.robot.pos.2={z}") for z in (1, 1.25))
    assert low["velocity_error"] == pytest.approx(0.5, abs=1e-3)  # |(0.8, 0.4) - (0.5, 0)|
    assert low["yaw_rate_error"] == pytest.approx(0.7, abs=1e-3)
    # The legs reach 0.213 * (cos 0.8 + cos 0.7) down, to feet of radius 0.022.
    assert low["foot_lift"] == pytest.approx(0.667, abs=0.005)
    assert high["foot_lift"] - low["foot_lift"] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize(
    ("task", "seconds", "still"),
    [
        (
            "tool_lift",
            6,
            "env.actions={arm:{params:{translation_m:1e-12,rotation_rad:1e-12}},"
            "gripper:{params:{scale:1e-12}}}",
        ),
        ("hand_turn", 10, STILL),
    ],
    ids=["tool_lift", "hand_turn"],
)
def test_a_policy_that_does_nothing_neither_lifts_nor_turns(trained, task, seconds, still):
    full_length = f"eval.env.episode_length_s={seconds}"
    trained(f"task={task}", f"{CATALOG}.generate.count=6", still, full_length)
    result = json.loads(Path("run/summary.json").read_text())["eval"]
    assert (result["success_rate"], result["diverged"]) == (0, 0)
    assert abs(result.get("turns", 0)) < 0.1


def test_each_variant_and_family_is_scored_also_of_another_catalog(cli, trained, write):
    tool = '<mujoco><worldbody><body><freejoint/><geom size=".02" mass="{}"/></body></worldbody>'
    masses = {"hammer_a": 1, "hammer_b": 2, "pen": 6}
    for name, mass in masses.items():
        write(f"tools/{name}.xml", tool.format(mass) + "</mujoco>")
    terms = """
        import unilab

        class Mass(unilab.ScoreTerm):
            def __init__(self, env):
                self.mass = env.scene["tool"].body_mass.sum(1)

            def update(self, env, running): ...

            def result(self, envs):
                return float(self.mass[envs].mean())
    """
    write("my_scores.py", terms)
    own = ["task=tool_lift", f"{CATALOG}.generate.count=4", "eval.scores.kg.func=my_scores.Mass"]
    scores = trained(*own)
    seen, unseen = scores(), scores(f"{CATALOG}.generate.seed=1")
    assert list(seen["variants"]) == list(unseen["variants"]) and len(seen["variants"]) == 4
    assert seen["kg"] != unseen["kg"]

    result = scores(f"{CATALOG}.glob=tools/*.xml")
    assert {name: row["kg"] for name, row in result["variants"].items()} == masses
    families = {name: (row["kg"], row["episodes"]) for name, row in result["families"].items()}
    assert families == {"hammer": (1.5, 4), "pen": (6, 2)} and result["kg"] == 3
    text = cli("eval", "run", f"{CATALOG}.glob=tools/*.xml")[1]
    assert "By family:" in text and "hammer_b" in text

    many = scores(f"{CATALOG}.generate.count=13")
    assert many["episodes"] == len(many["variants"]) == 13
    assert "lowest returns of 13 variants" in cli("eval", "run", f"{CATALOG}.generate.count=13")[1]


def test_a_nan_term_that_ends_every_episode_at_once_is_named(cli, trained, write):
    trained()
    write("spoiled.py", "def nan(env): return env.episode_step * float('nan')")
    term = "env.rewards.mine={func: spoiled.nan, weight: 1}"
    code, output, errors = cli("eval", "run", term)
    assert (code, output) == (1, "") and "env.rewards.mine went NaN" in errors
    assert "100.0% of the last 6 samples" in errors
    code, _, errors = cli("eval", "run", term, "eval.episodes=2")
    assert code == 0 and "env.rewards.mine went NaN" in errors
