"""The boundaries hold, and their checks can fail: each forbidden import is planted once."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unisim

pytestmark = pytest.mark.contract

ROOT = Path(__file__).parent.parent
SOURCES = {
    path.name: path for path in ROOT.glob("packages/*/src/*") if (path / "py.typed").exists()
}
ENGINES = ("mujoco", "mjbatch", "warp", "mujoco_warp")


def beyond_the_import_graph(sources):
    """The rules about names and laziness, which import-linter cannot see."""
    for path in sources["unilab"].rglob("*.py"):
        for name in names_taken_from("unisim", path):
            if name not in unisim.__all__:
                yield f"{path} uses unisim.{name}, which is not public"
    for path in sources["unisim"].rglob("*.py"):
        folder = path.relative_to(sources["unisim"]).parts[0]
        if folder != "_mujoco" and {"Batch", "RoutedBatch"} & set(
            names_taken_from("mjbatch", path)
        ):
            yield f"{path} uses an executor, which only the MuJoCo adapter may"
        if not folder.startswith("_") or folder == "__init__.py":
            for parts in imported_eagerly(path):
                if parts[0] in ("", "unisim") and any(part.startswith("_") for part in parts):
                    yield f"{path} imports a private folder, and so an engine, eagerly"


def imported_eagerly(path):
    """Each dotted name, split. A relative one starts with an empty part."""
    for statement in ast.parse(path.read_text()).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name.split(".") for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            module = "." * statement.level + (statement.module or "")
            yield from ([*module.split("."), alias.name] for alias in statement.names)


def names_taken_from(package, path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == package:
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == package:
            yield node.attr


@pytest.fixture
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    for name, source in SOURCES.items():
        shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    (folder / "unisim/_mjwarp").mkdir(exist_ok=True)
    (folder / "unisim/_mjwarp/__init__.py").touch()
    return folder


def broken_rules(folder):
    linter = subprocess.run(
        [
            Path(sys.executable).parent / "lint-imports",
            "--no-cache",
            "--config",
            ROOT / ".importlinter",
        ],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert "Contracts: " in linter.stdout, linter.stdout + linter.stderr
    from_linter = [linter.stdout] if linter.returncode else []
    return from_linter + list(beyond_the_import_graph({name: folder / name for name in SOURCES}))


def test_the_sources_keep_the_boundaries(copy):
    assert broken_rules(copy) == []


PLANTED = [
    *(("unilab/training", f"import {name}") for name in (*ENGINES, "trimesh", "coacd", "viser")),
    ("unilab/envs", "from unisim.plan import ScenePlan"),
    ("unilab/envs", "from unisim._mujoco import backend"),
    ("unilab/envs", "import unisim\nunisim._scene"),
    *(("unisim/_scene", f"import {name}") for name in ("unilab", "torch", "hydra", "pydantic")),
    *(("unisim", f"def f():\n    import {name}") for name in ENGINES),
    ("unisim/conformance", "import mujoco"),
    ("unisim", "from unisim._scene import assembly"),
    ("unisim", "from ._geometry import sites"),
    ("unisim", "from unisim import _formats"),
    ("unisim/_mjwarp", "from mjbatch import RoutedBatch"),
    ("unisim/_mjwarp", "from unisim._mujoco import options"),
    ("unisim/_mujoco", "import unisim._mjwarp"),
    ("unisim/_mujoco", "from mjbatch.vector.library import load_core"),
    ("unisim/_scene", "from mjbatch import Batch"),
    ("mjbatch", "import unisim"),
    ("mjbatch/variants", "import unilab"),
    ("unilab/training", "import unilab.cli.main"),
    ("unilab/rl", "import unilab.training.runner"),
    ("unilab/tasks", "import unilab.rl.networks"),
    ("unilab/rl", "import unilab.tasks.lift"),
    ("unilab/envs", "import unilab.tasks.lift"),
    ("unilab/terms", "import unilab.envs.plan"),
    ("unilab/managers", "import unilab.terms.rewards"),
    ("unilab/base", "import unilab.managers.env"),
    ("unilab/rl", "import unilab.managers.reward"),
    ("unilab/rl", "import unilab.envs.manager_based_rl_env"),
    ("unilab/config", "import unilab.runs.run_folder"),
    ("unilab/export", "import unilab.training.runner"),
    ("unilab/viewing", "import unilab.reports.plots"),
    ("unilab/scene", "import unilab.managers.env"),
    ("unisim/_geometry", "import unisim._formats.mjcf"),
    ("unisim/_formats", "import unisim._scene.assembly"),
]


def test_each_planted_import_is_caught(copy):
    files = [copy / folder / f"planted_{n:02}.py" for n, (folder, _) in enumerate(PLANTED)]
    for file, (_, statement) in zip(files, PLANTED, strict=True):
        file.write_text(statement + "\n")
    (copy / "unilab/managers/planted_circle.py").write_text("import unilab.managers.reward")
    with (copy / "unilab/managers/env.py").open("a") as env:
        env.write("import unilab.managers.planted_circle\n")
    report = "".join(broken_rules(copy))
    assert [
        each for file, each in zip(files, PLANTED, strict=True) if file.stem not in report
    ] == []
    assert "in a circle BROKEN" in report


def test_unisims_public_side_loads_no_engine_and_no_framework():
    script = (
        "import sys, unisim, unisim.conformance; unisim.backends();"
        f"print([name for name in {(*ENGINES, 'torch', 'hydra', 'pydantic')} "
        "if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
