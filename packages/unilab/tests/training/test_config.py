"""Task files and overrides, as users write them, and what they hear when they get one wrong."""

import json
from pathlib import Path

import pytest

from unilab.config.builtin import built_in_tasks, robot_files
from unilab.config.loading import load_config

CARTPOLE = built_in_tasks()["cartpole"].read_text()
ROBOT = "env.scene.entities.robot"


@pytest.fixture
def refused(cli):
    """refused(*overrides) -> the message, having checked that it is short and left no folder"""

    def train(*overrides):
        before = set(Path().iterdir())
        code, output, errors = cli("train", "env.num_envs=2", *overrides)
        assert (code, output) == (2, ""), errors
        assert errors.startswith("error: ") and len(errors.splitlines()) <= 2
        assert set(Path().iterdir()) == before
        return errors

    return train


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("env.num_env=3", "unknown key env.num_env; closest: num_envs"),
        ("num_envs=3", "unknown key num_envs; closest: env.num_envs"),
        ("seed=3", "closest: training.seed"),
        ("algo.gama=0.9", "unknown key algo.gama; closest: gamma"),
        ("env.rewards.calm.params.joint=hinge", "calm.params.joint; closest: joints"),
        ("env.rewards.action_rate.weight=1", "closest: action_rate_l2"),
        ("env.rewards.clam=null", "no env.rewards.clam to switch off; closest: calm"),
        ("eval.env.episode_lenght_s=1", "in eval.env: unknown key env.episode_lenght_s"),
        ("eval.scores.upright_share.params.angel=1", "closest: angle"),
        ("sim.options.thread=1", "no option 'thread'; closest: threads"),
        ("camera.follow=robo", "unknown entity 'robo'; closest: robot"),
        ("task=cartpol", "closest: cartpole"),
        ("algo=pppo", "no learner 'pppo'; closest: ppo"),
        ("sim=mujoko", "closest: mujoco"),
        ("eval.env.num_envs=3", "would not be used; set eval.episodes"),
        ("tuning.ppo.num_envs=3", "`tuning` is for task files"),
        ("env.observations.critik={extends:actor}", "critik would not be used"),
    ],
)
def test_pitfall_16_a_wrong_or_unused_key_is_refused_with_a_suggestion(refused, override, message):
    assert message in refused("task=cartpole", override)


def test_pitfall_16_a_wrong_key_is_found_before_anything_is_built(refused):
    assert "unknown key" in refused(f"{ROBOT}.source=gone.xml", "env.rewards.feet_gait.wieght=1")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("env.num_envs=0", "env.num_envs is 0, but it should be greater than or equal to 1"),
        ("env.num_envs=many", "env.num_envs is 'many'"),
        ("env.num_envs=${nope}", "'nope' not found"),
        ("env.rewards.calm.weight=nan", "finite"),
        ("env.min_reward=-1e300", "env.min_reward is too large"),
        ("env.physics.timestep_s=1e-300", "greater than or equal to 0.000001"),
        ("env.physics.cone=round", "'pyramidal' or 'elliptic'"),
        ("env.events.reset_pole.params.position=[1,0]", "low end first"),
        ("env.events.reset_pole.mode=interval", "interval_s"),
        (f"{ROBOT}.joint_pos.slider=5", "outside its range of -2 to 2"),
        ("eval.scores.upright_share.params.joints=hing", "closest: hinge"),
        ("cartpole", "is not key=value"),
        ("task=", "name is empty"),
    ],
)
def test_a_wrong_value_is_refused(refused, override, message):
    assert message in refused("task=cartpole", override)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist; closest: robots.xml"),
        ("", "holds no XML"),
        ("<mujoco>\n<worldbody>\n<body>", "line 3: broken XML: the file ends before"),
        ("\n<mujoco>\n<worldbody>\n</mujoco>", "line 4: broken XML: mismatched tag"),
        ('<mujoco><worldbody><geom sise="1"/></worldbody></mujoco>', "sise"),
    ],
)
def test_a_missing_or_broken_model_file_is_named(refused, write, content, message):
    write("robots.xml" if content is None else "robot.xml", content or "")
    errors = refused(f"{ROBOT}.source=robot.xml")
    assert "robot.xml" in errors and message in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no task"),
        ("env:\n\tnum_envs: 3", "line 2: found character '\\t'"),
        ("env:\n  num_envs: 3\n  num_envs: 4", "line 3: the key 'num_envs' is already on line 2"),
        ("env: {num_envs: 3", "line 1"),
        ("defaults: [gone.yaml]", "gone.yaml does not exist"),
        ("defaults: [~nobody_here/a.yaml]", "a.yaml does not exist"),
        ("env: {}\n---\nenv: {}", "line 2: but found another document; remove this ---"),
        ("defaults: [cartpole]\nenv:\n  rewards:\n  - calm: {}", "without dashes"),
        ("env: !!bool perhaps", "is not YAML text"),
        ("defaults: [task.yaml]", "break the circle"),
        ("defaults: [{sim: mujoco}]", "`defaults` lists tasks to build on"),
        ("defaults: [cartpole]\nalgo: ppo", "give algo=NAME on the command line"),
        ("defaults: [cartpole]\nhydra: {run: {dir: out}}", "unknown key hydra; set training.run"),
        ("defaults: [tool_lift]\nenv:\n  fixed_model_variants:\n    glob:", "glob is empty"),
        ("defaults: [cartpole]\nenv.num_envs: 3", "nest it under `env:`"),
        ("defaults: [cartpole]\nenv:\n  episode_length_s: 1:30", "episode_length_s is '1:30'"),
        ("env:\n  fixed_model_variants:\n    glob: *.xml", "starts with * in quotes"),
        ('env: {fixed_model_variants: {glob: "tools\\*.xml"}}', "write a path with /"),
        ('defaults: [cartpole]\ntraining: {run_dir: "runs\\new"}', "write the path with /"),
        ("defaults: [cartpole]\ntuning: {pppo: {}}", "closest: ppo"),
        ("defaults: [cartpole]\ntuning: {ppo: {env: {}}}", "unknown key tuning.ppo.env"),
        (
            "defaults: [cartpole]\nenv:\n  terminations:\n    bad_orientation:",
            "bad_orientation: {}",
        ),
    ],
)
def test_a_broken_task_file_is_refused(refused, write, text, message):
    assert message in refused(f"task={write('task.yaml', text)}")


@pytest.mark.parametrize(
    ("encoding", "newline", "space"),
    [
        ("utf-8-sig", "\n", " "),
        ("utf-8", "\r\n", " "),
        ("utf-16", "\r\n", " "),
        ("cp1252", "\r\n", " "),
        ("utf-8", "\n", "\N{NO-BREAK SPACE}"),
    ],
)
def test_a_task_reads_the_same_however_it_was_saved(encoding, newline, space):
    body = CARTPOLE.partition("\n")[2].replace(" # hanging down", "").replace(" ", space)
    Path("task.yaml").write_text(f"description: Café\n{body}", encoding, newline=newline)
    cfg, original = load_config(["task=task.yaml"]), load_config(["task=cartpole"])
    assert cfg.description == "Café"
    assert (cfg.env, cfg.algo, cfg.eval) == (original.env, original.algo, original.eval)


def test_numbers_and_names_are_read_as_people_mean_them(write):
    text = """
        defaults: [cartpole]
        description: 2026-01-02
        training: {max_env_steps: 2e6, seed: 010}
        env:
          rewards:
            on: {func: is_alive, weight: 1e-3}
          events:
            reset_cart: {params: {velocity: [-.1, 1_0]}}
    """
    cfg = load_config([f"task={write('task.yaml', text)}", "env.num_envs=1e2"])
    assert (cfg.training.max_env_steps, cfg.env.num_envs) == (2_000_000, 100)
    assert cfg.training.seed == 10
    assert cfg.description == "2026-01-02" and cfg.env.rewards["on"].weight == 0.001
    assert cfg.env.events["reset_cart"].params["velocity"] == [-0.1, 10]


def test_a_variants_name_is_kept_as_written(write):
    names = ("007", "1.10", "1_2", "1e3", "no")
    entries = ", ".join(f"{{name: {name}, source_model_file: a.xml}}" for name in names)
    listed = f"[{', '.join(names)}]"
    catalog = f"{{variants: [{entries}], explicit_variant_names: {listed}}}"
    task = write("task.yaml", f"defaults: [tool_lift]\nenv: {{fixed_model_variants: {catalog}}}")
    key = "env.fixed_model_variants"
    for overrides in ([], [f"{key}.explicit_variant_names={listed}", f"{key}.variants.2.name=1_2"]):
        read = load_config([f"task={task}", *overrides]).env.fixed_model_variants
        assert read.names == read.explicit_variant_names == names


def test_a_joint_may_be_called_by_a_number(make, write):
    write("a.xml", robot_files()["cartpole"].read_text().replace('"hinge"', '"2"'))
    task = write("task.yaml", CARTPOLE.replace("builtin:cartpole", "a.xml").replace("hinge", "2"))
    assert make(task).scene["robot"].joint_names[1] == "2"


def test_a_task_may_be_pasted_with_its_code_fence(write):
    task = write("task.yaml", "```yaml\ndefaults: [cartpole]\nenv: {num_envs: 3}\n```\n")
    assert load_config([f"task={task}"]).env.num_envs == 3


@pytest.mark.parametrize("folder", ["my robots", "Übung é", "v[2] (old), a=b", "${HOME}"])
def test_any_folder_name_is_only_a_name(cli, write, quick, folder):
    write(f"{folder}/models/cart.xml", robot_files()["cartpole"].read_text())
    catalog = {"entity": "robot", "glob": "models/*.xml"}
    write(
        f"{folder}/task.yaml", {"defaults": ["cartpole"], "env": {"fixed_model_variants": catalog}}
    )
    code, _, errors = cli(
        "train", f"task={folder}/task.yaml", f"training.run_dir={folder}/r", *quick
    )
    assert code == 0, errors
    assert list(json.loads(cli("eval", f"{folder}/r", "--json")[1])["variants"]) == ["cart"]
    source = load_config([f"{ROBOT}.source={folder}/a.xml"]).env.scene.entities["robot"].source
    assert source == Path.cwd() / folder / "a.xml"


def test_a_task_builds_on_others_and_each_path_is_relative_to_its_own_file(write):
    base = write(
        "base/robot.yaml",
        {"defaults": ["cartpole"], "env": {"scene": {"entities": {"robot": {"source": "a.xml"}}}}},
    )
    text = """
        defaults: [../base/robot]
        env:
          substeps: 3
          rewards:
            calm:
            upright: {weight: "${env.substeps}"}
    """
    cfg = load_config([f"task={write('mine/task.yaml', text)}", "env.substeps=5"])
    assert cfg.env.scene.entities["robot"].source == base.parent / "a.xml"
    assert cfg.env.rewards["calm"] is None
    assert (cfg.env.rewards["upright"].func, cfg.env.rewards["upright"].weight) == (
        "joint_cosine",
        5,
    )


def test_tuning_sets_a_learners_defaults_and_overrides_win(write):
    tuning = {"ppo": {"algo": {"gamma": 0.5}, "num_envs": 7, "max_env_steps": 99}}
    task = write("task.yaml", {"defaults": ["cartpole"], "tuning": tuning})
    cfg = load_config([f"task={task}", "algo=ppo"])
    assert (cfg.algo.gamma, cfg.env.num_envs, cfg.training.max_env_steps) == (0.5, 7, 99)
    assert cfg.algo.horizon == load_config(["task=cartpole", "algo=ppo"]).algo.horizon
    cfg = load_config([f"task={task}", "algo=ppo", "algo.gamma=0.25", "env.num_envs=3"])
    assert (cfg.algo.gamma, cfg.env.num_envs) == (0.25, 3)


def test_any_key_can_be_set_without_a_plus():
    overrides = ["env.physics.iterations=7", "+env.min_reward=-1", "~env.events.push"]
    env = load_config([*overrides, f"{ROBOT}.pos.2=0.5"]).env
    assert (env.physics.iterations, env.min_reward, env.events["push"]) == (7, -1, None)
    assert env.scene.entities["robot"].pos == (0, 0, 0.5)


def test_a_misspelt_entity_does_not_join_the_scene_in_silence(caplog):
    load_config(["env.scene.entities.robo.source=builtin:go2"])
    assert "'robo' is added to the scene as a new entity, beside robot" in caplog.text


def test_a_mesh_scale_that_scales_nothing_is_pointed_out(make, caplog):
    catalog = "env.fixed_model_variants={generate:{count:1},mesh:{scale:0.001}}"
    make("tool_lift", catalog, envs=1)
    assert "env.fixed_model_variants.mesh is not used" in caplog.text


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "cannot import 'my_terms'; put it beside the task file"),
        ("def bonuses(env): ...", "no function 'bonus'; closest: bonuses"),
        ("\ndef bonus(env) ...", "my_terms.py:2"),
        ("import pathlib\npathlib.Path('absent').read_text()", "my_terms.py:2"),
        ("import numpy\nnumpy.load('absent.npy')", "my_terms.py:2"),
        ("import my_missing_library", "No module named 'my_missing_library'"),
        ("def bonus(env, size): ...", "env.rewards.bonus.params.size is missing"),
    ],
)
def test_a_users_term_that_cannot_be_loaded_is_named(refused, write, code, message):
    write("project/my_terms.py" if code else "project/other.py", code or "")
    rewards = {"bonus": {"func": "my_terms.bonus", "weight": 1}}
    task = write("project/task.yaml", {"defaults": ["cartpole"], "env": {"rewards": rewards}})
    assert message in refused(f"task={task}")
