"""The run folder: repeating a run, resuming it, moving it, and what may change afterwards."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

from unilab.config.builtin import robot_files
from unilab.config.tree import walk

ROBOT = "env.scene.entities.robot"
GO2 = robot_files()["go2"].read_text()
EVENTFUL = [  # resets, pushes, new commands, history and a curriculum all happen within the run
    "env.episode_length_s=0.2",
    "env.events.push.interval_s=[0.05,0.15]",
    "env.commands.velocity.resample_s=[0.05,0.15]",
    "env.observations.actor.terms.joint_vel.history=2",
    "env.curriculum.widen_velocity_commands.params={error:5,growth_per_s:0.5}",
]


@pytest.fixture
def train(cli, quick):
    def run(folder, *overrides):
        code, _, errors = cli("train", "algo=ppo", *quick, f"training.run_dir={folder}", *overrides)
        assert code == 0, errors
        return Path(folder)

    return run


def read(path):
    return json.loads(path.read_text())


def checkpoints(run):
    return sorted((run / "checkpoints").iterdir())


def outcome(run):
    """The last checkpoint, the curves and the scores, without their timings."""
    lines = (run / "metrics.jsonl").read_text().splitlines()
    checkpoint = torch.load(checkpoints(run)[-1], weights_only=True)
    everything = {
        "checkpoint": checkpoint | {"ranks": dict(enumerate(checkpoint["ranks"]))},
        "metrics": dict(enumerate(map(json.loads, lines))),
        "eval": read(run / "summary.json")["eval"],
    }
    return {
        key: value.tolist() if isinstance(value, torch.Tensor) else repr(value)
        for key, value in walk(everything)
        if not isinstance(value, dict) and key[-1] not in ("training_s", "steps_per_s")
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_pitfall_27_a_run_leaves_only_its_folder_under_runs(cli, quick):
    code, output, errors = cli("train", "task=cartpole", *quick)
    assert code == 0 and "upright_share" in output and "Training" in errors
    assert [path.name for path in Path().iterdir()] == ["runs"]
    (run,) = Path("runs").iterdir()
    assert f"unilab play {run}" in output and list(run.glob("events.out.tfevents.*"))

    record, summary = read(run / "run_config.json"), read(run / "summary.json")
    assert record["config"]["env"]["num_envs"] == 8 and record["executor_reason"]
    assert {"unilab", "unisim", "torch", "mujoco"} <= set(record["versions"])
    assert summary["env_steps"] == 256 and summary["wall_s"] > 256 / summary["steps_per_s"] > 0
    assert summary["eval"]["executor"] == record["executor"]
    curve = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert [entry["env_steps"] for entry in curve] == [64, 128, 192, 256]
    assert all(stored["format"] >= 1 for stored in (record, summary, curve[0]))
    stored_paths = json.dumps(record["config"])
    assert (
        str(Path.cwd()) not in stored_paths and str(robot_files()["cartpole"]) not in stored_paths
    )


def test_pitfall_6_a_seed_fixes_a_whole_run_at_any_thread_count(train):
    size = [*EVENTFUL, "env.num_envs=32", "training.max_env_steps=512"]
    one, two = (train(f"on{n}", *size, f"sim.options.threads={n}") for n in (1, 2))
    assert [read(run / "run_config.json")["threads"] for run in (one, two)] == [1, 2]
    assert outcome(one) == outcome(two)
    assert outcome(one) != outcome(train("other", *size, "training.seed=1"))


@pytest.mark.parametrize(
    "task",
    [
        EVENTFUL,
        ["task=hand_turn", "env.fixed_model_variants.generate.count=3", "env.episode_length_s=0.5"],
    ],
    ids=["go2_walk", "hand_turn"],
)
def test_pitfall_17_a_resumed_run_equals_an_uninterrupted_one(cli, train, task):
    whole = train("whole", *task, "training.checkpoint_interval_s=1e-9")
    killed = Path(shutil.copytree(whole, "killed"))
    *_, cut_short, last = checkpoints(killed)
    last.unlink(), (killed / "summary.json").unlink()
    cut_short.write_bytes(cut_short.read_bytes()[:100])
    code, _, errors = cli("resume", killed, "training.threads=1")  # as the whole run had
    assert code == 0 and f"{cut_short.name} is damaged" in errors
    assert outcome(killed) == outcome(whole)


@pytest.mark.parametrize("algo", ["appo", "sac"])
def test_pitfall_17_an_asynchronous_run_goes_on_from_its_counts(cli, quick, algo):
    small = ["algo.warmup_steps=4", "algo.batch_size=16"] if algo == "sac" else []
    ramp = "env.curriculum.ramp_reward_weight.params={reward:calm,env_steps:1000}"
    assert cli("train", "task=cartpole", f"algo={algo}", *quick, *small, ramp)[0] == 0
    (run,) = Path("runs").iterdir()
    before = outcome(run)
    assert cli("resume", run, "training.max_env_steps=320", "training.threads=1")[0] == 0
    after = outcome(run)

    # One iteration after four: a count that began again would now be lower.
    ends = ("count", "steps", "iterations")  # of normalizers, optimizers, the env and the run
    counts = [key for key in before if key[0] == "checkpoint" and key[-1].endswith(ends)]
    assert all(any(key[-1].endswith(end) for key in counts) for end in (*ends, "total_steps"))
    assert all(0 < int(before[key]) < int(after[key]) for key in counts)
    eased = [float(after["metrics", str(i), "curriculum/ramp_reward_weight"]) for i in range(5)]
    assert eased == sorted(eased) and eased[-1] >= 0.32


def test_resume_keeps_the_executor_unless_told_otherwise(cli, train):
    run = train("run", "task=cartpole", "sim.options.executor=exact")
    for steps, overrides, executor in ((320, [], "exact"), (384, ["sim=mujoco"], "vector")):
        more = [f"training.max_env_steps={steps}", "training.threads=1"]
        assert cli("resume", run, *more, *overrides)[0] == 0
        record = read(run / "run_config.json")
        assert record["executor"] == record["config"]["sim"]["options"]["executor"] == executor
        assert read(run / "summary.json")["eval"]["executor"] == executor


def test_pitfall_19_an_executor_that_was_only_chosen_gives_way_to_another_model(cli, train, write):
    cartpole = robot_files()["cartpole"].read_text()
    write("sticky.xml", cartpole.replace("<default>", '<option noslip_iterations="2"/><default>'))
    run = train("run", "task=cartpole")
    assert cli("resume", run, "training.max_env_steps=320", "training.threads=1")[0] == 0
    assert read(run / "run_config.json")["config"]["sim"]["options"]["executor"] == "vector"
    other = f"{ROBOT}.source=sticky.xml"
    assert json.loads(cli("eval", run, other, "--json")[1])["executor"] == "exact"
    code, _, errors = cli("eval", run, other, "sim.options.executor=vector")
    assert code == 2 and "does not support" in errors
    assert cli("resume", run, "training.max_env_steps=384", f"eval.{other}")[0] == 0
    assert read(run / "summary.json")["eval"]["executor"] == "exact"


def test_ctrl_c_saves_and_says_how_to_go_on(cli, write, quick):
    terms = """
        import signal

        def press_ctrl_c(env, ended):
            if env.total_steps == 96:
                signal.raise_signal(signal.SIGINT)
            return 0.0
    """
    write("my_terms.py", terms)
    press = "env.curriculum.press.func=my_terms.press_ctrl_c"
    code, _, errors = cli("train", "task=cartpole", *quick, press, "training.run_dir=run")
    assert code == 130 and "unilab resume" in errors
    assert torch.load(checkpoints(Path("run"))[-1])["env_steps"] == 128
    assert cli("resume", "run")[0] == 0 and read(Path("run/summary.json"))["env_steps"] == 256


def test_with_the_budget_spent_resume_only_evaluates(cli, train):
    run = train("run", "task=cartpole")
    before, saved = outcome(run), contents(run / "checkpoints")
    (run / "summary.json").unlink()
    code, output, errors = cli("resume", run)
    assert code == 0 and "budget is spent" in errors and "upright_share" in output
    assert outcome(run) == before and contents(run / "checkpoints") == saved
    code, _, errors = cli("resume", run, "env.rewards.upright.weight=3")
    assert code == 2 and "unilab eval" in errors and outcome(run) == before

    assert cli("resume", run, "training.max_env_steps=384", "training.keep_checkpoints=1")[0] == 0
    assert read(run / "summary.json")["env_steps"] == 384 and len(checkpoints(run)) == 1


def test_a_run_is_never_overwritten(cli, train, quick, monkeypatch):
    run = train("run", "task=cartpole")
    before = contents(run)
    code, _, errors = cli("train", "task=cartpole", *quick, "training.run_dir=run")
    assert code == 2 and "never overwritten" in errors and contents(run) == before

    monkeypatch.setattr("time.strftime", lambda *_: "in-the-same-second")
    assert [cli("train", "task=cartpole", *quick)[0] for _ in range(2)] == [0, 0]
    assert len(list(Path("runs").glob("*/summary.json"))) == 2


def test_a_moved_run_needs_none_of_its_sources(cli, train, write):
    for folder, seed in (("seen", 0), ("unseen", 1)):
        cli("tools", "generate", "--out", f"project/{folder}", "--count", 2 + seed, "--seed", seed)
    write("project/arm.xml", '<mujoco><include file="parts/arm.xml"/></mujoco>')
    write("project/parts/arm.xml", robot_files()["arm"].read_text())
    write("project/my_helpers.py", "BONUS = 3.0")
    terms = "from my_helpers import BONUS\ndef bonus(env): return BONUS + 0 * env.episode_step"
    write("project/my_terms.py", terms)
    text = """
        defaults: [tool_lift]
        env:
          scene: {entities: {robot: {source: arm.xml}}}
          fixed_model_variants: {glob: seen/*.xml}
          rewards: {bonus: {func: my_terms.bonus, weight: 2}}
        eval:
          env: {fixed_model_variants: {glob: unseen/*.xml}}
    """
    run = train("run", f"task={write('project/task.yaml', text)}", "training.max_env_steps=64")
    scores = read(run / "summary.json")["eval"]
    assert len(scores["variants"]) == 3

    shutil.rmtree("project")
    for name in ("my_terms", "my_helpers"):
        sys.modules.pop(name, None)
    Path("elsewhere").mkdir()
    moved = run.rename("elsewhere/moved")
    _, output, errors = cli("eval", moved, "--json")
    assert json.loads(output) == scores and f"{moved}/sources/code/my_terms.py" in errors
    assert cli("resume", moved, "training.max_env_steps=128")[0] == 0
    last = json.loads((moved / "metrics.jsonl").read_text().splitlines()[-1])
    assert (last["env_steps"], last["reward/bonus"]) == (128, 6)
    assert read(moved / "run_config.json")["variant_assignment"] == [0, 1] * 4


REFUSED = {
    "env.substeps=2": "step_dt was 0.02 in training and would be 0.01",
    "env.physics.timestep_s=0.004": "step_dt",
    "env.actions.joint_position.params.scale=0.5": "scale was 0.4 in training and would be 0.5",
    "env.actions.joint_position.params.joints=FL.*": "joints",
    "env.observations.actor.terms.joint_vel=null": "joint_vel was present",
    "env.observations.actor.terms.base_height={}": "base_height was absent",
    "env.observations.actor.terms.joint_vel.history=2": "history",
    "env.observations.actor.terms.joint_vel.scale=0.1": "scale",
    f"{ROBOT}.joint_pos.FL_hip_joint=0.1": "joint_pos",
    f"{ROBOT}.source=renamed.xml": "FL_ankle_hip_joint",
    "task=cartpole": "task=go2_walk, which cannot change",
    "env.num_env=2": "closest: num_envs",
}


def test_pitfall_19_what_would_change_the_policys_meaning_is_refused(cli, train, write, subtests):
    run = train("run", "training.max_env_steps=64")
    write("renamed.xml", GO2.replace("FL_hip_joint", "FL_ankle_hip_joint"))
    before, more = contents(run), ["resume", run, "training.max_env_steps=128"]
    cases = [
        *((verb, *case) for verb in (["eval", run], more) for case in REFUSED.items()),
        (["play", run, "--video", "a.gif"], "env.substeps=2", "step_dt"),
        (["eval", run], "algo.gamma=0.5", "no effect on a trained policy"),
        (more, "algo.actor_hidden=[8]", "fixed when a run starts"),
        (more, "training.seed=1", "fixed when a run starts"),
        (more, "env.observations.critic.terms.feet=null", "feet was present"),
    ]
    for verb, override, message in cases:
        with subtests.test(f"{verb[0]} {override}"):
            code, output, errors = cli(*verb, override)
            assert (code, output) == (2, "") and message in errors
    assert contents(run) == before and not Path("a.gif").exists()


def test_pitfall_19_eval_uses_the_stored_config_and_the_world_may_change(
    cli, train, write, subtests
):
    task = write("task.yaml", {"defaults": ["go2_walk"]})
    run = train("run", f"task={task}", "training.max_env_steps=64")
    write("task.yaml", {"defaults": ["cartpole"]})
    write("robots/short.xml", GO2.replace("-0.213", "-0.2"))

    def scores(*overrides):
        code, output, errors = cli("eval", run, "--json", *overrides)
        assert code == 0, errors
        return json.loads(output)

    stored = scores()
    assert stored == read(run / "summary.json")["eval"] == scores("sim.options.threads=1")
    assert scores("sim=mujoco", "sim.options.executor=exact")["executor"] == "exact"
    for override in (
        f"{ROBOT}.source=robots/short.xml",
        "env.fixed_model_variants={entity:robot,glob:'robots/*.xml'}",
        "env.events.randomize_mass.params.mass.scale=[2,2]",
        "env.events.randomize_friction=null",
        "env.observations.actor.terms.joint_vel.noise=0",
    ):
        with subtests.test(override):
            assert scores(override)["velocity_error"] != stored["velocity_error"]


def test_resume_takes_other_rewards_envs_and_rates_and_keeps_them(cli, train):
    run = train("run", "task=cartpole")
    changes = ["env.num_envs=4", "env.rewards.calm=null", "algo.gamma=0.5"]
    code, _, errors = cli("resume", run, "training.max_env_steps=288", *changes)
    assert code == 0 and "episodes start afresh" in errors
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["env_steps"] == 288 and "reward/calm" not in last and "reward/upright" in last
    assert read(run / "run_config.json")["config"]["algo"]["gamma"] == 0.5


class RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("code_ran"),)


def test_a_run_that_cannot_be_read_is_a_short_error(cli, train):
    run = train("runs/run", "task=cartpole")

    def complaint(path):
        code, _, errors = cli("eval", path)
        assert code == 2
        return errors

    assert "does not exist" in complaint("nowhere")
    assert "its newest is runs/run" in complaint("runs")
    torch.save({"format": 1, "learner": RunsCode()}, checkpoints(run)[-1])
    assert "not a unilab checkpoint" in complaint(checkpoints(run)[-1])
    assert not Path("code_ran").exists()
    record = run / "run_config.json"
    record.write_text(json.dumps(read(record) | {"format": 999}))
    assert "upgrade unilab" in complaint(run)
    record.write_text("{")
    assert "run_config.json is damaged" in complaint(run)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"cut")])
def test_export_does_not_replace_a_policy_with_an_older_one(cli, train, harm):
    run = train("run", "task=cartpole")
    trained = (policy := run / "policy.onnx").read_bytes()
    assert cli("export", run)[0] == 0
    harm(checkpoints(run)[-1])
    code, _, errors = cli("export", run)
    assert code == 2 and "--out" in errors and policy.read_bytes() == trained
    assert cli("export", run, "--out", policy)[0] == 0 and policy.read_bytes() != trained
    policy.write_bytes(b"cut")
    assert cli("export", run)[0] == 0 and policy.stat().st_size > 3
