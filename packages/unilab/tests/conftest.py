import sys
import textwrap

import pytest
import torch
import yaml

import unilab
from unilab.cli.main import main
from unilab.runs.checkpoints import checkpoints_in
from unilab.viewing.demos import read_demo

# Tests' networks are tiny, and on a busy machine torch's threads mostly wait for each other.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Each test has its own working folder, and its own modules of terms."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    """write("a/b.yaml", text or a dict) -> its path"""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_text(
            textwrap.dedent(content) if is_text else yaml.safe_dump(content, sort_keys=False)
        )
        return path

    return write_file


@pytest.fixture
def make():
    """make(task, *overrides, envs=4) -> an env that is closed after the test"""
    made = []

    def make_env(task, *overrides, envs=4):
        made.append(unilab.make(task, [f"env.num_envs={envs}", *overrides]))
        return made[-1]

    yield make_env
    for env in made:
        env.close()


@pytest.fixture
def cli(capsys):
    """cli("train", ...) -> (exit code, standard output, standard error), in this process"""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def quick():
    """Overrides for a training and an evaluation of a fraction of a second."""
    return [
        "env.num_envs=8",
        "algo.horizon=8",
        "training.max_env_steps=256",
        "training.threads=1",
        "eval.episodes=4",
        "eval.env.episode_length_s=0.4",
    ]


@pytest.fixture
def walker(quick):
    """A run of go2_walk in `run`, which holds the shipped policy."""
    run = unilab.train("go2_walk", [*quick, "training.run_dir=run"])
    path = checkpoints_in(run.path / "checkpoints")[-1]
    checkpoint = torch.load(path)
    checkpoint["learner"]["actor"] = read_demo("go2_walk").actor
    torch.save(checkpoint, path)
    return run


@pytest.fixture
def remembering_walker(walker, quick):
    """A run in `memory` with the same policy, but for a GRU that turns it to the left over time.

    The GRU's first unit creeps from 0 to 1 in a few seconds, and is added to the yaw command.
    """
    given = ["training.init_from=run", "algo.memory=gru", "training.run_dir=memory"]
    run = unilab.train("go2_walk", [*quick, *given])
    first, *later = checkpoints_in(run.path / "checkpoints")
    checkpoint = torch.load(first)
    actor = checkpoint["learner"]["actor"]
    for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
        actor[f"layers.memory.cell.{name}"].zero_()
    actor["layers.memory.cell.bias_ih"][[64, 128]] = torch.tensor([4.0, 9.0])
    weights, yaw = actor["layers.head.0.weight"], 44
    weights[:, -64] = 0.5 * weights[:, yaw] / (actor["normalizer.var"][yaw].sqrt() + 0.01)
    torch.save(checkpoint, first)
    for path in (*later, run.path / "policy.onnx"):
        path.unlink()
    return run
