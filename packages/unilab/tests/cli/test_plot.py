import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from unilab.reports.curves import read_runs

pytest.importorskip("matplotlib")


@pytest.fixture
def fake_run(write):
    def make(folder, rewards=(1.0, 2.0), tail="", scores=None):
        rows = [
            {"format": 1, "env_steps": 100 * n, "training_s": 2.0 * n, "reward": r, "reward/up": r}
            for n, r in enumerate(rewards, 1)
        ]
        write(f"{folder}/metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows) + tail)
        if scores:
            write(f"{folder}/summary.json", json.dumps({"format": 1, "eval": scores}))

    return make


def panels(*folders):
    from unilab.reports.plots import draw

    return draw(read_runs([Path(folder) for folder in folders])).axes


def texts(path):
    return {"".join(node.itertext()) for node in ElementTree.parse(path).iterfind(".//{*}text")}


def test_a_real_sweeps_jobs_are_told_apart_by_their_values(cli, quick):
    cli("train", "-m", "task=cartpole", *quick, "training.seed=4,5", "training.run_dir=sweep")
    assert cli("plot", "sweep", "sweep/1", "--out", "new/a.svg")[:2] == (0, "new/a.svg\n")
    first = json.loads(Path("sweep/0/metrics.jsonl").read_text().splitlines()[0])
    terms = {name.removeprefix("reward/") for name in first if name.startswith("reward/")}
    assert terms and texts("new/a.svg") >= {"0 training.seed=4", "1 training.seed=5", *terms}


def test_curves_hold_the_runs_numbers_but_for_gaps_and_a_cut_off_line(fake_run):
    fake_run("a", [1.0, None, 3.0], tail='{"format": 1, "env_steps": 400, "rew')
    fake_run("b", np.arange(300.0).tolist())
    by_steps, _, term = panels("a", "b")
    assert by_steps.lines[0].get_xydata().tolist() == [[100, 1], [300, 3]]
    assert by_steps.lines[1].get_xydata()[[0, -1]].tolist() == [[150, 0.5], [29950, 298.5]]
    assert term.get_title() == "up" and len(term.lines) == 2
    by_time = panels("a")[1]
    assert by_time.get_xlabel() == "seconds of training"
    assert by_time.lines[0].get_xydata().tolist() == [[2, 1], [6, 3]]


def test_a_few_variants_are_named_and_many_are_ranked_beside_their_families(fake_run):
    few = {"saw": {"held": 0.25, "episodes": 4}, "axe": {"held": None}, "pen": {"held": 1.0}}
    fake_run("few", scores={"variants": few, "families": few})
    named = panels("few")[-1]
    assert [label.get_text() for label in named.get_yticklabels()] == ["saw", "pen"]
    assert [bar.get_width() for bar in named.patches] == [0.25, 1.0]
    many = {f"saw_{n}": {"held": 40 - n} for n in range(40)}
    fake_run("many", scores={"variants": many, "families": {"saw": {"held": 20.5}}})
    *_, ranked, families = panels("many")
    assert list(ranked.lines[0].get_ydata()) == list(range(1, 41))
    assert [bar.get_width() for bar in families.patches] == [20.5]


def test_users_text_stays_text(cli, fake_run):
    names = [r"$\oops$ & <b>", "_hidden", "歩く"]
    for name in names:
        fake_run(f"runs/{name}", scores={"variants": {"$5_^$": {"$x$": 1.0}}})
    fake_run("runs/new", rewards=())
    code, _, errors = cli("plot", "runs", "--out", "a.svg")
    assert code == 0 and texts("a.svg") >= {*names, "$5_^$", "$x$ by variant"}
    assert errors == "warning: new has not finished an iteration yet, and is left out\n"


def test_it_writes_one_png_and_loads_neither_torch_nor_an_engine(fake_run):
    fake_run("run")
    script = "import sys, unilab.cli.main as m; m.main(['plot', 'run']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "mujoco"} & set(loaded)
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(path.name for path in Path().iterdir()) == ["plot.png", "run"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone", "gone does not exist"),
        ("good/metrics.jsonl", "name a run's folder"),
        ("new", "nothing to draw"),
        ("damaged", "line 3 of"),
        ("newer", "format"),
        ("good --out a.bmp", ".png, .svg, .pdf"),
    ],
)
def test_a_mistake_is_one_line(cli, fake_run, words, message):
    fake_run("good"), fake_run("new", rewards=()), fake_run("damaged", tail="[]\n")
    fake_run("newer", tail='{"format": 2}\n')
    code, _, errors = cli("plot", *words.split())
    assert code == 2 and message in errors and len(errors.splitlines()) == 1
    assert not Path("plot.png").exists()


def test_without_matplotlib_it_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    code, _, errors = cli("plot", "run")
    assert code == 2 and 'pip install ".[plot]"' in errors
