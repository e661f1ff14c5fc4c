"""Two ranks, started by the real torchrun."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import processes
import pytest
import torch
from processes import PATIENCE_S, UNILAB, free_port, started, wait_for_training
from torch.utils._pytree import tree_leaves

from unilab.config.loading import load_config
from unilab.rl.ranks import Ranks
from unilab.rl.runtime.placement import Placement
from unilab.runs.checkpoints import load_latest
from unilab.runs.metrics import read_metrics
from unilab.training.trainer import Resumption, open_trainer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")

SPY = Path(processes.__file__).with_name("spy_on_rank.py")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
CARTPOLE = ["train", "task=cartpole", "training.run_dir=run"]
TINY = [
    *CARTPOLE,
    "env.num_envs=8",
    "algo.horizon=8",
    "training.max_env_steps=1024",
    "eval.episodes=2",
    "eval.env.episode_length_s=0.1",
]


def train_on_two_ranks(*arguments, seconds=PATIENCE_S):
    here = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    with started([*TORCHRUN, *here, SPY, *arguments], GLOO_SOCKET_IFNAME="lo") as process:
        assert process.wait(seconds) == 0, process.errors()


def assert_ranks_agree():
    first, second = (torch.load(f"rank{rank}/learner.pt") for rank in range(2))
    saved = load_latest(Path("rank0/run/checkpoints"))
    for leaves in zip(*map(tree_leaves, (first, second, saved["learner"])), strict=True):
        assert torch.equal(leaves[0], leaves[1]) and torch.equal(leaves[0], leaves[2])
    assert [path.name for path in Path("rank1").iterdir()] == ["learner.pt"]
    assert Path("rank0/run/policy.onnx").is_file()
    return saved


def upright_share():
    return json.loads(Path("rank0/run/summary.json").read_text())["eval"]["upright_share"]


@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_pitfall_22_ranks_differ_in_their_envs_and_agree_in_their_weights(algo, cli):
    if algo == "ppo":  # this one begins alone, so that a resume under ranks costs no more processes
        run = Path("rank0/run").absolute()
        assert cli(*TINY, "training.max_env_steps=512", f"training.run_dir={run}")[0] == 0
        train_on_two_ranks("resume", run, "training.max_env_steps=1024")
    else:
        train_on_two_ranks(*TINY, f"algo={algo}")
    saved = assert_ranks_agree()
    optimizer = saved["learner"]["actor_optimizer" if algo == "sac" else "optimizer"]
    assert optimizer["steps"] > 0
    assert saved["learner"]["actor"]["normalizer.count"] == saved["env_steps"] == 1024
    first, second = saved["ranks"]
    assert not torch.equal(first["rng"], second["rng"])
    assert not torch.equal(first["env"]["rng"], second["env"]["rng"])
    assert not torch.equal(first["env"]["physics"]["qpos"], second["env"]["physics"]["qpos"])


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["appo", "sac"])
def test_an_asynchronous_run_resumes_under_two_ranks(algo):
    small = ["algo.warmup_steps=8", "algo.batch_size=16"] * (algo == "sac")
    run, optimizer = Path("rank0/run"), "actor_optimizer" if algo == "sac" else "optimizer"
    train_on_two_ranks(*TINY, f"algo={algo}", *small, "training.max_env_steps=768", seconds=600)
    before = assert_ranks_agree()
    train_on_two_ranks("resume", run.absolute(), "training.max_env_steps=1024", seconds=600)
    after = assert_ranks_agree()
    assert after["learner"]["actor"]["normalizer.count"] == after["env_steps"] == 1024
    assert after["learner"][optimizer]["steps"] > before["learner"][optimizer]["steps"]
    assert [row["env_steps"] for row in read_metrics(run)] == list(range(128, 1025, 128))
    for old, new in zip(before["ranks"], after["ranks"], strict=True):
        assert new["env"]["steps_taken"] > old["env"]["steps_taken"]
    assert not torch.equal(*(rank["env"]["physics"]["qpos"] for rank in after["ranks"]))


def test_pitfall_22_ranks_that_join_at_a_resume_draw_their_own_episodes():
    cfg, starts = load_config(TINY[1:]), set()
    with open_trainer(cfg, Placement(), Ranks()) as alone:
        resumption = Resumption(alone.state_dict(), alone.built.layout, True, [])
        for rank in range(3):
            with open_trainer(cfg, Placement(), Ranks(rank, 3), resumption) as trainer:
                starts.add(trainer.envs.observations["actor"].numpy().tobytes())
    assert len(starts) == 3


def test_a_rank_that_dies_ends_the_other_even_without_torchrun_to_see_to_it(cli):
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "GLOO_SOCKET_IFNAME": "lo"}
    command = [*UNILAB, *TINY, "training.max_env_steps=1000000000"]
    with (
        started(command, RANK=0, WORLD_SIZE=2, **group) as first,
        started(command, RANK=1, WORLD_SIZE=2, **group) as second,
    ):
        wait_for_training(first, "run")
        second.kill()
        assert first.wait(10) == 1
    assert "rank 0 lost another rank" in first.errors() and "Traceback" not in first.errors()
    assert cli("resume", "run", "training.max_env_steps=128")[0] == 0  # as one rank


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_two_ranks_learn_cartpole(algo):
    train_on_two_ranks(*CARTPOLE, f"algo={algo}", "env.num_envs=64", seconds=1200)
    assert_ranks_agree()
    assert upright_share() > 0.7


@pytest.fixture
def two_namespaces():
    """Two new network namespaces, joined to each other and to nothing else."""
    names = [f"unilab-{os.getpid()}-{side}" for side in range(2)]

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True, capture_output=True)

    if not shutil.which("ip"):
        pytest.skip("needs the ip command")
    with ExitStack() as stack:
        try:
            for name in names:
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
            ip(f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces: {error.stderr.decode()}")
        for side, name in enumerate(names):
            ip(f"-n {name} address add 192.0.2.{side + 1}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        yield names


@pytest.mark.slow
def test_two_ranks_learn_cartpole_across_two_network_namespaces(two_namespaces):
    with ExitStack() as stack:
        nodes = []
        for rank, name in enumerate(two_namespaces):
            node = ["--nnodes=2", f"--node-rank={rank}", "--master-addr=192.0.2.1"]
            command = ["ip", "netns", "exec", name, *TORCHRUN, *node, SPY, *CARTPOLE]
            command += ["env.num_envs=128", "training.threads=1", "sim.options.threads=1"]
            nodes.append(stack.enter_context(started(command, GLOO_SOCKET_IFNAME="wire")))
        for node in nodes:
            assert node.wait(1200) == 0, node.errors()
    assert_ranks_agree()
    assert upright_share() > 0.7
