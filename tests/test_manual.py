"""The manual cannot rot: its examples load, its lists are the product's, and its links lead on."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import torch
from pydantic import BaseModel

import unilab
from unilab.base import env_config, variants
from unilab.base.draw import Draw
from unilab.cli import demo, play
from unilab.cli.main import _parser, main
from unilab.envs.term_lookup import KINDS
from unilab.training.building import first_envs, open_env
from unilab.training.config import loading, schema
from unilab.training.config.builtin import group_files
from unilab.training.config.stored import evaluation_config, resume_config
from unilab.training.evaluation import build_scores

ROOT = Path(__file__).parent.parent
PAGES = [p for glob in ("*.md", "docs/**/*.md", "packages/*/*.md") for p in sorted(ROOT.glob(glob))]
WITH_EXAMPLES = [
    *(
        f"docs/{name}.md"
        for name in ("tasks", "runs", "viewer", "tools", "randomization", "backends")
    ),
    "docs/hardware.md",
    "docs/terrain.md",
    *(f"packages/{name}/README.md" for name in ("unilab", "unisim", "mjbatch-uni")),
]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|<!--) (\w+\.\w+)(?: -->)?\n")
WEDGE_MM = "v 0 0 0\nv 150 0 0\nv 0 30 0\nv 0 0 20\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("cad").mkdir()
    Path("cad/wedge.obj").write_text(WEDGE_MM)
    yield
    loading.import_roots.clear()
    sys.modules.pop("my_terms", None)


def try_task(name):
    """Its env steps, and its evaluation's env and scores can be built."""
    with unilab.make(name, ["env.num_envs=2"]) as env:
        assert env.step(torch.zeros(2, env.action_dim)).valid.all()
    cfg = evaluation_config(loading.as_tree(loading.load_config([f"task={name}"])), None)
    with open_env(first_envs(cfg, 2)) as env:
        assert build_scores(cfg, env)


def try_commands(lines):
    """Tools are really made. Other commands get as far as their config, or their run's."""
    runs = {}
    for line in lines:
        words = shlex.split(line, comments=True)[1:]
        args, rest = _parser().parse_known_args(words)
        overrides = [*vars(args).get("overrides", []), *rest]
        if args.verb in ("train", "bench"):
            cfg = loading.load_config(overrides)
            runs[cfg.training.run_dir] = loading.as_tree(cfg)
        elif args.verb in ("play", "demo"):
            args.overrides = overrides
            subject, overrides = (play if args.verb == "play" else demo).subject(args)
            if subject is None:
                loading.load_config(overrides)
            elif args.verb == "demo":
                task = loading.as_tree(loading.load_config([f"task={subject}"]))
                evaluation_config(task, None, overrides)
            else:
                evaluation_config(runs[subject.absolute()], None, overrides)
        elif args.verb in ("resume", "eval"):
            configure = resume_config if args.verb == "resume" else evaluation_config
            configure(runs[args.run.absolute()], None, overrides)
        elif args.verb == "plot":
            trained = [run for run in runs if run]
            assert all(any(r.is_relative_to(p.absolute()) for r in trained) for p in args.runs)
        else:
            assert main(words) == 0, line


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_work(page, readers_folder):
    blocks = BLOCK.findall((ROOT / page).read_text())
    files = {found[1]: text for _, text in blocks if (found := FILE_NAME.match(text))}
    for name, text in files.items():
        Path(name).write_text(text)
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(compile(text, page, "exec"), {})
        elif language == "yaml":
            try_task(FILE_NAME.match(text)[1])
    shell = "".join(text for language, text in blocks if language == "sh")
    try_commands(line for line in shell.splitlines() if line.startswith("unilab "))


def quoted(text):
    return set(re.findall(r"`(\w+)[`:]", text))


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_of_stock_terms_is_the_products(kind):
    section = (ROOT / "docs/tasks.md").read_text().partition("### Stock terms")[2]
    assert quoted(re.search(rf"^\| {kind} \|.*", section, re.MULTILINE)[0]) == set(
        KINDS[kind].stock
    )


def test_every_key_of_a_task_and_every_built_in_task_is_in_the_manual():
    named = quoted("".join((ROOT / page).read_text() for page in WITH_EXAMPLES))
    sections = [Draw] + [
        member
        for module in (env_config, variants, schema)
        for member in vars(module).values()
        if isinstance(member, type)
        and issubclass(member, BaseModel)
        and member.__module__ == module.__name__
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert "substeps" in keys
    assert (keys - {"task"} | set(group_files("task"))) - named == set()


def test_an_entity_has_the_members_that_the_manual_lists(readers_folder):
    table = (ROOT / "docs/tasks.md").read_text().partition("the root's) |")[2].partition("\n\n")[0]
    listed = set(re.findall(r"`(\w+)[`(]", table))
    with unilab.make("cartpole", ["env.num_envs=1"]) as env:
        assert "joint_pos" in listed and listed <= set(dir(env.scene["robot"]))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\(([^):\s]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
