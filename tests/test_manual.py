"""The manual cannot rot: its examples run, its reference is fresh, and its links lead on."""

import importlib.util
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import product
from operator import attrgetter
from pathlib import Path

import pytest
import torch

import unilab
from unilab.cli import demo, play
from unilab.cli.main import _parser, main
from unilab.config import loading
from unilab.config.builtin import built_in_tasks
from unilab.config.stored import evaluation_config, resume_config
from unilab.envs.term_lookup import KINDS
from unilab.rl.learner import as_read_by
from unilab.training.building import first_envs, open_env
from unilab.training.evaluation import build_scores
from unilab.training.sweeps import _choices

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests/stored/2026.12.0"
PAGES = [p for glob in ("*.md", "docs/**/*.md", "packages/*/*.md") for p in sorted(ROOT.glob(glob))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
RUN_ELSEWHERE = {"docs/tutorial.md": "tests/test_tutorial.py"}
A_FEW_STEPS = {
    "env.num_envs": 4,
    "training.max_env_steps": 64,
    "training.threads": 1,
    "eval.episodes": 2,
    "eval.env.episode_length_s": 0.1,
}
FILE_NAME = re.compile(r"(?:#|<!--) (\w+\.\w+)(?: -->)?\n")
G1_WITH_AN_ELBOW_BENT = "0,0,0.79,0,0,0.6,0.8" + ",0" * 18 + ",1" + ",0" * 10 + "\n"
WEDGE_MM = "v 0 0 0\nv 150 0 0\nv 0 30 0\nv 0 0 20\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] not in ("", "text")]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """With the files that the manual takes a reader to have."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("cad").mkdir()
    Path("cad/wedge.obj").write_text(WEDGE_MM)
    shutil.copy(ROOT / "examples/pup.urdf", "my_robot.urdf")
    Path("dance.csv").write_text(G1_WITH_AN_ELBOW_BENT * 600)
    yield
    for module in ("my_terms", "my_networks", "my_motors"):
        sys.modules.pop(module, None)


@pytest.fixture
def short_trainings(monkeypatch):
    train = unilab.train
    monkeypatch.setattr(
        unilab, "train", lambda task, overrides=(): train(task, dict(overrides) | A_FEW_STEPS)
    )


def shortened(code):
    """Other libraries' learners take one iteration, on two envs."""
    return re.sub(r"\.learn\([\d_]+", ".learn(1", code).replace("] * 16", "] * 2")


def try_task(name):
    """Its env steps, and its evaluation's env, scores and actor can be built."""
    with unilab.make(name, ["env.num_envs=2"]) as env:
        assert env.step(torch.zeros(2, env.action_dim)).valid.all()
    cfg = evaluation_config(loading.as_tree(loading.load_config([f"task={name}"])), None)
    with open_env(first_envs(cfg, 2)) as env:
        assert build_scores(cfg, env)
        assert cfg.algo.make_actor(as_read_by(cfg.algo, env), torch.Generator())


def try_unilab(words, runs):
    """What trains, scores or shows gets as far as its config, or its run's. The rest is run."""
    args, rest = _parser().parse_known_args(words)
    overrides = args.overrides = [*vars(args).get("overrides", []), *rest]

    def run_at(path):
        if path.name == "RUN":
            return loading.as_tree(loading.load_config())
        return runs[path.absolute()]

    if args.verb in ("train", "bench"):
        for job in product(*map(_choices, overrides)) if "--multirun" in words else [overrides]:
            cfg = loading.load_config(job)
            runs[cfg.training.run_dir] = loading.as_tree(cfg)
    elif args.verb in ("play", "demo"):
        subject, overrides = (play if args.verb == "play" else demo).subject(args)
        if subject is None:
            loading.load_config(overrides)
        elif args.verb == "demo":
            task = loading.as_tree(loading.load_config([f"task={subject}"]))
            evaluation_config(task, None, overrides)
        else:
            evaluation_config(run_at(subject), None, overrides)
    elif args.verb in ("resume", "eval", "collect"):
        configure = resume_config if args.verb == "resume" else evaluation_config
        configure(run_at(args.run), None, overrides)
    elif args.verb == "check" or vars(args).get("format") == "unitree":
        assert run_at(args.run)
    elif args.verb == "identify":  # tests/deploy fits logs; here the result is only a task
        Path(args.out or "identified.yaml").write_text(f"defaults: [{args.task}]")
    elif args.verb == "plot":
        trained = [run for run in runs if run]
        assert all(any(r.is_relative_to(p.absolute()) for r in trained) for p in args.runs)
    else:
        if args.verb == "export" and not Path("runs").exists():
            shutil.copytree(STORED / "ppo", "runs/walk")
            (checkpoint,) = Path("runs/walk/checkpoints").iterdir()
            shutil.copy(checkpoint, checkpoint.with_name("step_000001093632.pt"))
        assert main(words) == 0, words


def try_command(line, runs):
    """Other programs install, test or measure. What they name must exist."""
    words = shlex.split(re.sub(r"^tools/run |^torchrun .*-m ", "", line), comments=True)
    match words:
        case ["unilab", *rest]:
            try_unilab(rest, runs)
        case ["pip", "install", *rest]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            for path, extras in re.findall(r"(?<!\S)(\.[\w/-]*)(?:\[(.*?)\])?", " ".join(rest)):
                assert (ROOT / path / "pyproject.toml").is_file(), line
                assert set(re.findall(r"[\w-]+", extras)) <= set(project["optional-dependencies"])
        case ["nox", *rest]:
            subprocess.run([sys.executable, "-m", "nox", "--list", *rest], cwd=ROOT, check=True)
        case ["python", "-m", module, *_]:
            assert importlib.util.find_spec(f"{module}.__main__"), line
        case ["python" | "pytest", path, *_]:
            assert (ROOT / path).exists(), line
        case _:
            assert not words or words[0] == "ssh", f"nothing tries this line: {line}"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p) and name_of(p) not in RUN_ELSEWHERE], ids=name_of
)
def test_the_examples_work(page, readers_folder, short_trainings):
    blocks, runs, names = examples(page), {}, {}
    for _, text in blocks:
        if found := FILE_NAME.match(text):
            Path(found[1]).write_text(text)
    for language, text in blocks:
        if language == "python":
            exec(compile(shortened(text), name_of(page), "exec"), names)
        elif language == "yaml":
            try_task(FILE_NAME.match(text)[1])
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                try_command(line, runs)
        elif language == "toml":
            groups = {"unilab.tasks", "unilab.learners", "unisim.backends"}
            groups |= {f"unilab.terms.{kind}" for kind in KINDS}
            assert set(tomllib.loads(text)["project"]["entry-points"]) <= groups
        else:
            assert language == "xml" and FILE_NAME.match(text), "nothing tries this block"


@pytest.mark.parametrize("page", RUN_ELSEWHERE)
def test_another_test_reads_each_page_that_is_left_out_here(page):
    assert runpy.run_path(str(ROOT / RUN_ELSEWHERE[page]))["PAGE"] == ROOT / page


def test_the_reference_is_fresh():
    for page, text in runpy.run_path(str(ROOT / "tools/reference.py"))["PAGES"].items():
        assert page.read_text() == text(), "run: tools/run python tools/reference.py"


def quoted(text):
    return set(re.findall(r"`(\w+)[`(]", text))


def between(page, start, end):
    return (ROOT / page).read_text().partition(start)[2].partition(end)[0]


def test_every_built_in_task_is_in_the_manual():
    assert set(built_in_tasks()) <= quoted(between("docs/tasks.md", "## Built-in tasks", "\n#"))


def test_the_terms_that_isaac_labs_users_are_sent_to_exist():
    page = "docs/tasks.md"
    renamed = re.findall(r"\|([^|]*)\|$", between(page, "| Stock term |", "\n\n"), re.MULTILINE)
    named = quoted("".join(renamed))
    assert {"joint_position", "terrain_levels"} <= named
    assert named <= {name for kind in KINDS.values() for name in kind.stock}


def test_the_members_that_the_manual_lists_exist(readers_folder):
    of_entity = quoted(between("docs/tasks.md", "the root's) |", "\n\n"))
    of_env = re.findall(r"`([\w.]+)", between("docs/tasks.md", "| On `env` |", "\n\n"))
    with unilab.make("cartpole", ["env.num_envs=1"]) as env:
        assert "joint_pos" in of_entity and of_entity <= set(dir(env.scene["robot"]))
        assert "actions.current" in of_env and attrgetter(*of_env)(env)


def test_the_core_is_an_afternoons_reading():
    files = re.findall(r"\]\((\S+\.py)\)", between("docs/architecture.md", "## The core", "\n#"))
    lines = sum(len((ROOT / "docs" / file).read_text().splitlines()) for file in files)
    assert 2800 < lines < 3200, "the page says about 3,000"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", between("README.md", "## Manual", "\n#")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\(([^):\s]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
