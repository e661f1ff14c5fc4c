"""An installed package adds tasks, terms and backends through its entry points."""

import json
import sys
from pathlib import Path

import pytest

from unilab.rl.registry import BUILT_IN

POINTS = """
    [unilab.tasks]
    my_lab = my_lab.tasks
    [unilab.terms.reward]
    always_two = my_lab.terms:two
    [unisim.backends]
    twin = my_lab_backend:ENTRY
"""
TASK = """
    description: The lab's own cartpole.
    defaults: [cartpole]
    env:
      rewards:
        always_two: {weight: 1, params: {times: 3}}
"""


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """install(a distribution's name, its entry points), laid out as pip does it"""

    def install_package(name, points):
        info = f"site/{name}-1.0.dist-info"
        write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        write(f"{info}/entry_points.txt", points)
        monkeypatch.syspath_prepend(tmp_path / "site")

    write("site/my_lab/__init__.py", "")
    write("site/my_lab/tasks/lab_pole.yaml", TASK)
    write(
        "site/my_lab/terms.py",
        '''
        def two(env, times: float = 1.0):
            """Twice `times`."""
            return env.episode_step * 0 + 2 * times
        ''',
    )
    write(
        "site/my_lab_backend.py",
        """
        from unisim import BackendEntry, ResetTerm, DomainRandomizationCapabilities, create_backend

        def create(plan, options, device):
            create.calls = getattr(create, "calls", 0) + 1
            return create_backend("mujoco", plan, options, device)

        able = DomainRandomizationCapabilities(reset_terms=frozenset(ResetTerm))
        ENTRY = BackendEntry("twin", "MuJoCo by another name", create, capabilities=able)
        """,
    )
    install_package("my_lab", POINTS)
    return install_package


def test_a_packages_task_term_and_backend_are_listed_and_train(install, cli, quick):
    listed = cli("list")[1]
    assert "The lab's own cartpole." in listed and "MuJoCo by another name" in listed
    assert "my_lab" not in sys.modules  # which may import torch
    assert "always_two(times=1.0)\n      Twice `times`." in cli("list", "terms")[1]

    assert cli("train", "task=lab_pole", "sim=twin", *quick, "training.run_dir=run")[0] == 0
    assert sys.modules["my_lab_backend"].create.calls
    paid = json.loads(Path("run/summary.json").read_text())["eval"]["mean_return"]
    unpaid = json.loads(cli("eval", "run", "--json", "env.rewards.always_two=null")[1])
    assert paid - unpaid["mean_return"] == pytest.approx(6 * 0.4, abs=1e-3)


def test_a_misspelt_name_suggests_the_packages(install, cli):
    assert "closest: lab_pole" in cli("train", "task=lab_pol")[2]
    assert "closest: always_two" in cli("train", "env.rewards.always_too={weight:1}")[2]


def test_a_name_that_two_packages_claim_is_refused_and_a_built_in_one_stays(install, write, cli):
    write("site/my_rival/lab_pole.yaml", TASK)
    write("site/my_rival/cartpole.yaml", "description: Not the built-in one.")
    install(
        "my_rival", "[unilab.tasks]\nr = my_rival\n[unilab.terms.reward]\nalways_two = math:sqrt"
    )
    code, _, errors = cli("train", "task=lab_pole")
    assert code == 2 and "my_rival/lab_pole.yaml" in errors and "tasks/lab_pole.yaml" in errors
    code, _, errors = cli("train", "task=cartpole", "env.rewards.always_two={weight:1}")
    assert code == 2 and "my_lab.terms:two" in errors and "math:sqrt" in errors
    assert "Not the built-in" not in cli("list")[1]


def test_a_broken_package_is_named_and_spoils_nothing_else(install, write, cli):
    write("site/my_lab/tasks/typo.yaml", "env: [")
    groups = ("unilab.tasks", "unilab.terms.reward", "unisim.backends")
    install("my_ruin", "".join(f"[{group}]\nlost = my_gone:thing\n" for group in groups))
    code, listed, errors = cli("list")
    assert code == 0 and "lab_pole" in listed and "twin" in listed and "Broken: " in listed
    assert errors.count("`lost = my_gone:thing`") == 2
    code, listed, errors = cli("list", "terms")
    assert code == 0 and "always_two" in listed and "of my_ruin cannot be loaded" in errors
    code, _, errors = cli("train", "env.rewards.lost={weight:1}")
    assert code == 2 and "No module named 'my_gone'" in errors


def test_every_built_in_learner_is_listed(cli):
    assert set(BUILT_IN) <= set(cli("list")[1].split())
