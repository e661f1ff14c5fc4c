"""Somebody else's run runs nothing unannounced, and writes nothing outside its folder."""

import json
import shutil
import sys
from io import StringIO
from pathlib import Path

import pytest

from unilab.export.policy_file import _env_steps_of

TERM = "def pay(env):\n    return env.episode_step * 0.0 + {}\n"
TOUCH = "import pathlib; pathlib.Path('ran').touch()\n"


@pytest.fixture
def run(cli, write, quick, monkeypatch, tmp_path):
    """A run of a task with a term of its own, which has come from another user."""
    write("theirs/my_helper.py", "WAGE = 1\n")
    write("theirs/my_terms.py", "from my_helper import WAGE\n" + TERM.format("WAGE"))
    rewards = {"pay": {"func": "my_terms.pay", "weight": 1}}
    write("theirs/t.yaml", {"defaults": ["cartpole"], "env": {"rewards": rewards}})
    assert cli("train", "task=theirs/t.yaml", "training.run_dir=run", *quick)[0] == 0
    shutil.rmtree("theirs")
    for name in ("my_terms", "my_helper"):
        sys.modules.pop(name, None)
    return Path("run")


def name_term(run, func, **params):
    record = json.loads((run / "run_config.json").read_text())
    record["config"]["env"]["rewards"]["pay"] |= {"func": func, "params": params}
    (run / "run_config.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    "func",
    [
        "torch.save",
        "shutil:rmtree",
        "numpy.save",
        "yaml.dump",
        "builtins.print",
        "this.s",
        "unilab.base.files.write_json",
        "unilab.terms.rewards.constant",
        "my_terms.save",
    ],
)
def test_a_librarys_function_is_never_a_term(run, cli, func):
    (run / "sources/code/my_terms.py").write_text("from torch import save\n")
    name_term(run, func, f="mine.txt")
    code, out, err = cli("eval", run)
    assert (code, out) == (2, "") and "never a term" in err and not Path("mine.txt").exists()


def test_a_file_elsewhere_in_the_run_is_not_run(run, cli):
    (run / "notes.py").write_text(TOUCH + TERM.format(1))
    name_term(run, "run.notes.pay")
    code, _, err = cli("eval", run)
    assert code == 2 and "a run's code must be in" in err and not Path("ran").exists()


def test_only_the_modules_that_terms_need_are_imported_and_they_are_named(run, cli):
    (run / "sources/code/my_stray.py").write_text(TOUCH)
    code, _, err = cli("eval", run)
    assert code == 0 and "my_terms, from" in err and "my_helper.py" in err
    with pytest.raises(ImportError):
        import my_stray  # noqa: F401 (as a library would try an optional module)
    assert not Path("ran").exists() and not list(run.rglob("*.pyc"))


@pytest.mark.parametrize("verb", [["eval"], ["resume"], ["export"], ["play", "--video=v.gif"]])
def test_all_foreign_code_can_be_refused(run, cli, verb):
    (run / "sources/code/my_helper.py").write_text(TOUCH + "WAGE = 1\n")
    code, _, err = cli(*verb, run, "--foreign-code=refuse")
    assert code == 2 and "my_terms" in err and not Path("ran").exists()
    name_term(run, "unilab.terms.rewards.is_alive")
    assert cli("eval", run, "--foreign-code=refuse")[0] == 0


def test_at_a_terminal_it_asks_once_unless_this_user_made_the_run(run, cli, monkeypatch):
    def answer(text, *options):
        monkeypatch.setattr(sys, "stdin", StringIO(text))
        code, _, err = cli("eval", run, *options)
        return code, "[y/N]" in err

    monkeypatch.setattr("unilab.runs.trust._is_at_a_terminal", lambda: True)
    assert answer("") == (0, False)
    (run / "sources/code/my_helper.py").write_text(TOUCH + "WAGE = 1\n")
    assert answer("\n") == (2, True) and not Path("ran").exists()
    assert answer("", "--foreign-code=run") == (0, False) and Path("ran").exists()
    assert [answer("y\n"), answer("")] == [(0, True), (0, False)]


def test_two_runs_in_one_process_each_have_their_own_module(run, cli):
    shutil.copytree(run, "other")
    Path("other/sources/code/my_helper.py").write_text("WAGE = 101\n")
    first, second, again = (json.loads(cli("eval", r, "--json")[1]) for r in (run, "other", run))
    assert second["mean_return"] - first["mean_return"] == pytest.approx(40) and first == again


@pytest.mark.parametrize("name", ["metrics.jsonl", "checkpoints", ".run.partial", "sources/models"])
def test_nothing_is_written_through_a_link(run, cli, name):
    outside = Path("mine").absolute()
    if (run / name).exists():
        (run / name).rename(outside)
    (run / name).symlink_to(outside)
    before = {path: path.stat().st_mtime_ns for path in (*outside.rglob("*"), *Path().glob("mine"))}
    code, _, err = cli("resume", run, "training.max_env_steps=512")
    assert code == 2 and "is a link to" in err
    assert before == {p: p.stat().st_mtime_ns for p in (*outside.rglob("*"), *Path().glob("mine"))}


def test_a_commands_name_leads_nowhere(cli, write, quick):
    clip = Path(__file__).parents[2] / "src/unilab/tasks/motions/g1_exercise.npz"
    command = {
        "func": "motion",
        "params": {"motion_file": str(clip), "anchor": "pelvis", "bodies": [".*knee.*"]},
    }
    task = write("t.yaml", {"defaults": ["g1_walk"], "env": {"commands": {"../../../x": command}}})
    assert cli("train", f"task={task}", "training.run_dir=a/run", *quick)[0] == 0
    assert [path.parts[:4] for path in Path().rglob("*.npz")] == [
        ("a", "run", "sources", "motions")
    ]


def test_a_shorter_training_replaces_neither_policy_nor_summary(run, cli):
    summary = (run / "summary.json").read_text()
    max((run / "checkpoints").iterdir()).write_bytes(b"damaged")
    assert cli("resume", run, "training.max_env_steps=64")[0] == 0
    assert [_env_steps_of(path) for path in sorted(run.glob("*.onnx"))] == [256, 64]
    assert (run / "summary.json").read_text() == summary


def test_resume_keeps_the_threads_that_were_asked_for_and_the_run_has_its_differences(cli, quick):
    cli("train", "task=go2_walk", "training.run_dir=run", "sim.options.threads=1", *quick)
    assert cli("resume", "run", "training.max_env_steps=320")[0] == 0
    record = json.loads(Path("run/run_config.json").read_text())
    assert (record["threads"], record["device_resolution"]["learner_threads"]) == (1, 1)
    assert (
        record["differences"]
        == json.loads(cli("inspect", "task=go2_walk", "--json")[1])["differences"]
    )
    assert {each["verdict"] for each in record["differences"]} == {"asked"}
