"""The examples run as they are written, with only their budgets cut."""

import ast
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import numpy as np
import onnxruntime
import pytest
import torch
from nbclient import NotebookClient

import unilab

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {"env.num_envs": 8, "training.max_env_steps": 192, "training.threads": 1}
SMALL |= {"eval.episodes": 2, "eval.env.episode_length_s": 0.2}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def exported_equals_torch(run):
    policy, session = run.policy(), onnxruntime.InferenceSession(run.export())
    with run.make({"env.num_envs": 5}) as env:
        observations = env.step(torch.ones(5, env.action_dim)).observations
    joined = torch.cat([observations[group] for group in policy.groups], dim=1)
    (action,) = session.run(None, {"observation": joined.numpy()})
    assert np.abs(action).max() > 1e-4
    np.testing.assert_allclose(action, policy(observations), atol=1e-5)


@pytest.mark.parametrize("kind", ["notebook", "script"])
def test_the_notebook_runs_and_so_do_its_cells_as_a_script(kind, opengl):
    notebook = nbformat.read(EXAMPLES / "walk.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    small = SMALL | ({"algo": "appo"} if kind == "script" else {})  # a second process, and no guard
    cells[0].source = cells[0].source.replace('"runs/walk"}', f'"runs/walk", **{small}}}')
    if kind == "notebook":
        NotebookClient(notebook, timeout=300).execute()
        bars = "".join(out.text for out in cells[0].outputs if out.output_type == "stream")
        assert "Training 100%" in bars and max(map(len, bars.splitlines())) <= 80
    else:
        Path("walk.py").write_text("\n".join(cell.source for cell in cells))
        assert subprocess.run([sys.executable, "walk.py"], check=True, stdout=-1).stdout == b""
    assert unilab.load("runs/walk").summary["env_steps"] >= SMALL["training.max_env_steps"]
    assert Path("walk.mp4").stat().st_size > 1000


def test_the_history_encoder_trains_resumes_and_exports():
    run = unilab.train(EXAMPLES / "history_encoder/walk.yaml", SMALL)
    before = run.policy().network.layers.module.encoder[0].weight.clone()
    assert run.resume({"training.max_env_steps": 288}).summary["policy"] == "policy.onnx"
    assert not torch.equal(run.policy().network.layers.module.encoder[0].weight, before)
    assert (run.path / "sources/code/history_networks.py").exists()
    exported_equals_torch(run)


def test_the_learner_installs_learns_resumes_and_exports(monkeypatch):
    install = "-m pip install -q --no-deps --no-index --no-build-isolation --target site".split()  # noqa: SIM905
    subprocess.run([sys.executable, *install, os.fspath(EXAMPLES / "a2c_learner")], check=True)
    monkeypatch.syspath_prepend("site")
    Path("my_terms.py").write_text("def aim(env):\n    return (env.actions.current[:, 0] - 1) ** 2")
    settings = {"algo": "a2c", "env.num_envs": 64, "eval.episodes": 4, "training.threads": 1}
    settings |= {"eval.env.episode_length_s": 0.4, "training.max_env_steps": 128, "algo.gamma": 0}
    settings |= {"algo.horizon": 2}
    aim = {"func": "my_terms.aim", "weight": -50}
    run = unilab.train("cartpole", settings | {"env.rewards.aim": aim})
    with run.make() as env:
        assert run.policy()(env.observations).mean() < 0.4
        run.resume({"training.max_env_steps": 40_000})
        assert run.policy()(env.observations).mean() == pytest.approx(1, abs=0.4)
    exported_equals_torch(run)
    with pytest.raises(unilab.RunError, match="a2c_learner:A2cCfg"):
        unilab.load(run.path, foreign_code="refuse").evaluate()


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/*.py")), ids=lambda file: file.name)
def test_an_example_imports_only_public_names(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("uni"):
            assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)
        assert not (
            isinstance(node, ast.Attribute) and node.attr in ("_body", "_serve", "_runtime")
        )


def test_the_drawer_is_yaml_alone_and_trains_in_lanes():
    run = unilab.train(EXAMPLES / "drawer.yaml", SMALL)
    scores = run.summary["eval"]
    assert scores["executor"] == "vector" and scores["success_rate"] == 0  # it starts shut
    exported_equals_torch(run)
