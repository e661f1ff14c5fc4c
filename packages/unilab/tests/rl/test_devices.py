"""The env and every learner on a device other than the host: stand-ins, and a GPU if any."""

import json
import os
import threading
from pathlib import Path
from unittest import mock

import pytest
import torch
from stand_in import GPU, Launches, MixUp, StandInGpu, fake_device
from torch._subclasses.fake_tensor import DataDependentOutputException
from toy_envs import Target, gaussian_actor, learner_of

from unilab.base.kernel import kernel
from unilab.base.transfer import Transfer
from unilab.config.loading import listed, load_config
from unilab.envs.manager_based_rl_env import build_env
from unilab.process_context import CUDA_LEARNER_CPU_CARRIER_OPT_IN as VARIABLE
from unilab.rl.algos.appo import AppoCfg
from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.algos.sac import SacCfg
from unilab.rl.env import EnvShape
from unilab.rl.runtime.ring import nameless_file
from unilab.rl.runtime.server import ActionServer

FEW_VARIANTS = "env.fixed_model_variants.generate.count=4"
TASKS = {"cartpole": [], "go2_walk": [], "tool_lift": [FEW_VARIANTS], "hand_turn": [FEW_VARIANTS]}
TASKS["g1_walk"] = [  # with all that a task for hardware adds
    "env.actions.legs.delay_s=[0,0.03]",
    "env.scene.entities.robot.actuators.large.no_load_speed=20",
    "env.scene.sensors={imu:{kind:imu},soles:{kind:contact_force,bodies:'.*_ankle_roll_link'}}",
    "env.observations.actor.terms.imu_projected_gravity={delay_s:[0,0.03]}",
    "env.rewards={feet_air_time:{weight:1,params:{sensor:soles}},actuator_force_l2:{weight:-1}}",
]
ONE_COPY_EACH_WAY = ["gpu>pinned", "pinned>gpu"]
PLANTED = """
    import torch

    def host_tensor(env):
        return env.actions.current.sum(1) * torch.ones(env.num_envs)

    def host_sync(env):
        return env.actions.current.sum(1) * env.actions.current.max().item()
"""


def learner_on(algo, env, device):
    cfg = {
        "ppo": PpoCfg(horizon=2, epochs=1, optimizer="muon"),
        "appo": AppoCfg(horizon=2, epochs=1),
        "sac": SacCfg(horizon=4, warmup_steps=1, batch_size=8, updates_per_step=1),
    }[algo]
    return learner_of(cfg, env, device)


@pytest.fixture
def without_the_kernel(monkeypatch):
    """So that the CPU rounds as the stand-in does."""
    monkeypatch.setenv("UNILAB_KERNEL", "none")
    kernel.cache_clear()
    yield
    kernel.cache_clear()


class NoTransfer(Transfer):
    def __init__(self, kind, device):
        self.device = device

    def send(self, tensors):
        assert all(tensor.device == self.device for tensor in tensors)
        return tensors

    def attach(self, data):
        return torch.zeros(len(data), device=self.device)


@pytest.fixture
def step_on_fake_device(monkeypatch):
    """Fake tensors hold no numbers, so the physics is left standing."""
    monkeypatch.setattr("unilab.base.bridge.choose_transfer", NoTransfer)
    monkeypatch.setattr("unilab.envs.manager_based_rl_env._have_any", lambda *_: [True, True])
    for call in ("step", "commit"):
        monkeypatch.setattr(f"unisim._mujoco.backend.MujocoBackend.{call}", lambda *_: None)

    def step(*overrides):
        cfg = listed(load_config([*overrides, "env.num_envs=4"]))
        with fake_device() as device, build_env(cfg.env, carrier=device) as env:
            return env.step(torch.zeros(4, env.action_dim, device=device))

    return step


@pytest.mark.parametrize("task", TASKS)
def test_an_env_steps_on_a_fake_device(task, step_on_fake_device):
    step = step_on_fake_device(f"task={task}", *TASKS[task])
    assert step.reward.device.type == step.observations["actor"].device.type == "lazy"


@pytest.mark.parametrize(
    ("term", "cause"), [("host_tensor", RuntimeError), ("host_sync", DataDependentOutputException)]
)
def test_the_fake_device_catches_a_planted_mistake(term, cause, step_on_fake_device, write):
    write("my_terms.py", PLANTED)
    with pytest.raises(ValueError, match="env.rewards.planted") as failure:  # noqa: RUF043
        step_on_fake_device(
            "task=cartpole", f"env.rewards.planted={{func:my_terms.{term},weight:1}}"
        )
    assert isinstance(failure.value.__cause__, cause)


@pytest.mark.filterwarnings("ignore:Accessing the data pointer of FakeTensor")  # in deepcopy
@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_a_learner_updates_on_a_fake_device(algo):
    with fake_device() as device:
        log = learner_on(algo, Target(device), device).iterate(0.5)
    assert len(log) >= 6 and {value.device for value in log.values()} == {device}


@pytest.mark.usefixtures("without_the_kernel")
@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_a_learner_on_a_stand_in_gpu_never_visits_the_host_and_learns_the_same(algo):
    def trained(device, traffic):
        learner = learner_on(algo, Target(device), device)
        traffic.clear()
        for _ in range(3):
            learner.iterate(0.5)
        assert traffic == []
        return torch.cat([weight.detach().flatten() for weight in learner.actor.parameters()]).cpu()

    with StandInGpu().installed() as gpu:
        on_gpu = trained(GPU, gpu.traffic)
    assert torch.equal(on_gpu, trained(torch.device("cpu"), []))


@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_a_learner_on_a_stand_in_gpu_takes_a_cpu_carrier(algo):
    with StandInGpu().installed() as gpu:
        learner = learner_on(algo, Target("cpu"), GPU)
        gpu.traffic.clear()
        learner.iterate(0.0)
    assert set(gpu.traffic) == {"host>gpu", "gpu>host"}


def test_the_real_server_answers_a_host_ring_from_a_stand_in_gpu():
    """The stand-in lives in one thread, so the collector is a mock that has posted twice."""
    collector = mock.Mock(changed=threading.Condition(), posts=2, ring_file=nameless_file())
    shape = EnvShape(4, 2, {"actor": 3}, torch.device("cpu"))
    with StandInGpu().installed() as gpu, mock.patch("torch.cuda.set_device") as set_device:
        actor = gaussian_actor((3, 2), "elu", torch.Generator(), std=1.0).to(GPU)
        server = ActionServer(collector, shape, actor, torch.Generator(GPU), 1, 1)
        os.close(collector.ring_file)
        assert server.layout.split(server.take()).actions.device == GPU
    answer = ["host>gpu", "gpu>host", "gpu>host"]
    assert gpu.traffic[-7:] == [*answer, *answer, "host>gpu"]  # the rollout comes last
    set_device.assert_called_with(GPU)


def test_the_stand_in_gpu_catches_a_mistake_planted_in_a_learner():
    with StandInGpu().installed():
        learner = learner_on("sac", Target(GPU), GPU)
        learner.support.cpu()
        with pytest.raises(MixUp):
            learner.iterate(0.0)


@pytest.mark.parametrize("task", TASKS)
def test_a_step_is_a_copy_each_way_and_one_wait_and_only_a_reset_is_more(task, make):
    with StandInGpu().installed() as gpu:
        env = make(task, *TASKS[task], "training.device=cuda", "env.episode_length_s=0.2")
        action, traffic = torch.zeros(4, env.action_dim, device=GPU), {}
        env.step(action)
        for _ in range(env.max_episode_steps):
            gpu.traffic.clear()
            step = env.step(action)
            seen = list(gpu.traffic)
            traffic[bool(step.truncated.all())] = seen
    assert traffic[False] == [*ONE_COPY_EACH_WAY, "sync"]
    assert traffic[True] == [*ONE_COPY_EACH_WAY, "sync", *ONE_COPY_EACH_WAY]


@pytest.mark.parametrize(("task", "most"), [("go2_walk", 140), ("g1_walk", 165)])
def test_a_step_without_a_reset_launches_few_kernels(task, most, make):
    with StandInGpu().installed():
        env = make(task, "training.device=cuda")
        action = torch.zeros(4, env.action_dim, device=GPU)
        with Launches() as launches:
            env.step(action)
    assert 0 < launches.count <= most


def follows_the_cpu_env(make, tolerance):
    """Without random draws, which differ between devices, the carriers must agree."""
    fixed = ["env.events.reset_cart=null", "env.events.reset_pole=null", "env.episode_length_s=0.1"]
    results = []
    for device in ("cpu", "cuda"):
        env = make("cartpole", *fixed, f"training.device={device}")
        action = torch.linspace(-1, 1, 4)[:, None].to(env.device)
        steps = [env.step(action) for _ in range(8)]
        assert steps[0].reward.device.type == device
        results.append(torch.stack([step.observations["actor"] for step in steps]).cpu())
    assert results[0].abs().max() > 0.1 and torch.allclose(*results, atol=tolerance)


def test_the_stand_in_carrier_computes_what_the_cpu_does(make, without_the_kernel):
    with StandInGpu().installed():
        follows_the_cpu_env(make, 0.0)


@pytest.mark.cuda
def test_the_cuda_carrier_computes_what_the_cpu_does(make):
    follows_the_cpu_env(make, 1e-5)


@pytest.mark.cuda
@pytest.mark.parametrize("knob", ["cuda", "cpu"])
@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_each_learner_learns_on_a_gpu(algo, knob, cli, monkeypatch):
    monkeypatch.setenv(VARIABLE, "1")
    devices = ["training.device=cuda", f"training.collector_tensor_device={knob}"]
    assert cli("train", "task=cartpole", f"algo={algo}", *devices, "training.run_dir=run")[0] == 0
    assert json.loads(Path("run/summary.json").read_text())["eval"]["upright_share"] > 0.6
    assert cli("eval", "run")[0] == 0
