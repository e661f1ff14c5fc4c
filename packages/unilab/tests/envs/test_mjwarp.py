"""The tasks, unchanged, on the second backend.

Kernels are compiled for each model and number of envs, so all quick tests use `ENVS` of them.
"""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from unilab.base.transfer import choose_transfer
from unisim import BackendKind, Reading, ResetTerm

ENVS = 6  # one of each family of tools
BENCHMARKS = Path(__file__).parents[4] / "tools/benchmarks"
CATALOG = [f"env.fixed_model_variants.generate.count={ENVS}"]
TASKS = {"cartpole": [], "go2_walk": [], "tool_lift": CATALOG, "hand_turn": CATALOG}
slow = pytest.mark.slow


@pytest.fixture
def wp():
    pytest.importorskip("mujoco_warp")
    return pytest.importorskip("warp")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)])
def device(request, wp):
    return request.param


@pytest.fixture
def on_warp(make, device):
    def make_env(task, *overrides):
        placed = ["sim=mjwarp", f"training.device={device}"]
        return make(task, *TASKS[task], *placed, *overrides, envs=ENVS)

    return make_env


@pytest.fixture(scope="module")
def scenes():
    """The benchmark's, so that the documented figures and these tests are of the same thing."""
    with mock.patch.object(sys, "path", [str(BENCHMARKS), *sys.path]):
        import mjwarp
    return mjwarp


def test_without_the_extra_the_error_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_warp", None)
    code, _, errors = cli("train", "task=cartpole", "sim=mjwarp", "training.run_dir=run")
    assert code == 2 and 'pip install ".[mjwarp]"' in errors and not Path("run").exists()


@pytest.mark.parametrize(
    "scene",
    [
        *("go2_lands", "go2_randomized", "tools_rest", "tools_fly"),
        pytest.param("tools_gripped", marks=slow),
        pytest.param("hand_holds", marks=slow),
    ],
)
def test_qpos_agrees_with_the_exact_executor_over_50_steps(scene, scenes, device):
    start = getattr(scenes, scene)(ENVS)
    exact, actual = scenes.ends(start, device)
    assert np.abs(actual - exact).max() <= 1e-4
    if scene == "tools_rest":  # which only the table's contacts can keep them
        assert np.abs(exact - start.writes[ResetTerm.QPOS])[:, -7:].max() < 1e-3
    else:
        assert np.abs(exact - start.writes[ResetTerm.QPOS]).max(axis=1).min() > 0.02


def test_the_go2_scenes_have_contacts_and_the_randomization_counts(scenes):
    nominal, randomized = (
        scenes.after(scene(ENVS), scenes.HORIZON).writes[ResetTerm.QPOS]
        for scene in (scenes.go2_lands, scenes.go2_randomized)
    )
    assert nominal[:, 2].min() > 0.15  # a free fall would end below the ground
    assert np.abs(randomized - nominal).max(axis=1).min() > 1e-2


@pytest.mark.parametrize(
    "task",
    ["go2_walk", "tool_lift", *(pytest.param(t, marks=slow) for t in ("cartpole", "hand_turn"))],
)
def test_an_env_sees_what_it_sees_on_mujoco_across_resets(task, make, on_warp, device):
    changes = ["env.episode_length_s=0.2"]
    if task == "tool_lift":  # at a height of zero, rounding decides which corners touch first
        changes.append("env.events.reset_at_rest.params.height=0.001")
    exact = ["sim.options.executor=exact", f"training.device={device}"]
    envs = make(task, *TASKS[task], *exact, *changes, envs=ENVS), on_warp(task, *changes)
    actions = 0.3 * torch.randn(12, ENVS, envs[0].action_dim, generator=torch.manual_seed(0))
    resets = 0
    for action in actions.to(device):
        expected, actual = (env.step(action) for env in envs)
        torch.testing.assert_close(actual.observations, expected.observations, atol=5e-3, rtol=0)
        torch.testing.assert_close(actual.reward, expected.reward, atol=1e-4, rtol=0)
        assert actual.valid.all() and torch.equal(actual.truncated, expected.truncated)
        resets += int(actual.truncated.sum())
    assert resets >= ENVS


def test_the_carrier_holds_views_of_warps_arrays_and_a_step_is_one_launch(on_warp, wp, device):
    env = on_warp("go2_walk", "env.events.push=null")
    action = torch.zeros(ENVS, env.action_dim, device=device)
    env.step(action)
    qpos = env.bridge.read(Reading.QPOS)
    assert env.bridge.transfer.label == "device_zero_copy"
    assert qpos.data_ptr() == env.backend._views[Reading.QPOS].ptr
    height, control = qpos[:, 2].clone(), env.actions.apply(action)
    with (
        mock.patch.object(wp, "capture_launch", wraps=wp.capture_launch) as launches,
        mock.patch.object(wp.array, "__init__", side_effect=AssertionError("a new array")),
        mock.patch.object(wp.array, "numpy", side_effect=AssertionError("a read")),
    ):
        for _ in range(3):
            env.bridge.step(control)
    assert launches.call_count == 3 and (qpos[:, 2] < height).all()


def test_a_warp_array_becomes_a_tensor_without_a_copy(wp, device):
    """On a GPU the frame is Warp's own array, whose DLPack is older than the one torch asks for."""
    data = wp.zeros(3, device=device)
    tensor = choose_transfer(BackendKind.DEVICE_RESIDENT, torch.device(device)).attach(data)
    data.fill_(2.0)
    assert tensor.tolist() == [2, 2, 2]


def test_a_diverged_env_is_reset_and_masked_while_the_others_go_on(on_warp, device):
    env, twin = on_warp("go2_walk"), on_warp("go2_walk")
    action = torch.zeros(ENVS, env.action_dim, device=device)
    sound = torch.arange(ENVS, device=device) != 2
    env.transaction.write_state(ResetTerm.QVEL, ~sound, slice(None), torch.nan)
    env.transaction.commit()
    step, undisturbed = env.step(action), twin.step(action)
    assert torch.equal(step.valid, sound) and step.observations["actor"].isfinite().all()
    torch.testing.assert_close(step.reward[sound], undisturbed.reward[sound])
    assert env.step(action).valid.all() and env.pop_log()["env/diverged"] == 1


def test_a_saved_env_carries_on_with_its_randomized_model(on_warp, device):
    env, later = on_warp("go2_walk"), on_warp("go2_walk", "training.seed=1")
    action = torch.full((ENVS, env.action_dim), 0.2, device=device)
    for _ in range(6):
        env.step(action)
    assert later.load_state_dict(env.state_dict())
    for _ in range(3):
        expected, actual = env.step(action), later.step(action)
    tolerance = 0 if device == "cpu" else 1e-3  # a GPU sums in no fixed order
    torch.testing.assert_close(actual.observations, expected.observations, atol=tolerance, rtol=0)


def test_a_side_stream_is_joined_to_the_default_one_and_the_host_never_waits():
    streams = mock.Mock()
    with mock.patch.multiple(
        torch.cuda, default_stream=lambda _: streams.default, current_stream=lambda _: current
    ):
        transfer = choose_transfer(BackendKind.DEVICE_RESIDENT, torch.device("cuda:0"))
        for current in (streams.default, streams.side):  # noqa: B007 (`current_stream` gives it)
            transfer.send([torch.zeros(1)])
            streams.backend()
            transfer.receive()
    call = mock.call
    before, after = call.default.wait_stream(streams.side), call.side.wait_stream(streams.default)
    assert streams.mock_calls == [call.backend(), before, call.backend(), after]


@pytest.mark.cuda
@pytest.mark.parametrize("stream", ["default_stream", "Stream"])
def test_physics_waits_for_a_slow_stream_and_the_stream_for_physics(stream, make, wp):
    def run(delay_cycles):
        env = make("go2_walk", "sim=mjwarp", "training.device=cuda", envs=ENVS)
        control, seen = torch.zeros(ENVS, env.action_dim, device="cuda"), []
        env.bridge.step(control)
        for target in (0.5, -0.5, 0.2):
            if delay_cycles:
                torch.cuda._sleep(delay_cycles)
            control.fill_(target)
            env.bridge.step(control)
            if not delay_cycles:
                torch.cuda.synchronize()
            seen.append(env.bridge.read(Reading.QPOS).clone())
        return torch.stack(seen).cpu()

    expected = run(0)
    with torch.cuda.stream(getattr(torch.cuda, stream)()):
        torch.testing.assert_close(run(10**8), expected, atol=1e-4, rtol=0)


def test_a_run_trained_on_mujoco_is_evaluated_played_and_resumed(cli, device, opengl):
    pytest.importorskip("imageio_ffmpeg")
    small = [f"env.num_envs={ENVS}", "algo.horizon=4", "training.max_env_steps=48"]
    small += [f"eval.episodes={ENVS}", "eval.env.episode_length_s=0.4", *CATALOG]
    assert cli("train", "task=tool_lift", *small, "training.run_dir=run")[0] == 0
    on_mujoco = json.loads(Path("run/summary.json").read_text())["eval"]
    warp = ("sim=mjwarp", f"training.device={device}")

    code, output, errors = cli("eval", "run", *warp, "--json")
    assert code == 0, errors
    result = json.loads(output)
    assert (result["backend"], result["variants"].keys()) == (
        "mjwarp",
        on_mujoco["variants"].keys(),
    )
    if device == "cpu":  # a GPU draws other random numbers
        assert result["mean_return"] == pytest.approx(on_mujoco["mean_return"], rel=1e-3)

    video = ("--video", "tools.mp4", "--seconds", 0.08, "--width", 96)
    code, _, errors = cli("play", "run", *warp, *video)
    assert code == 0 and Path("tools.mp4").stat().st_size, errors

    code, _, errors = cli("resume", "run", *warp, "training.max_env_steps=96")
    assert code == 0, errors
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["env_steps"], summary["eval"]["backend"]) == (96, "mjwarp")
    assert (
        json.loads(Path("run/run_config.json").read_text())["backend_transfer"]
        == "device_zero_copy"
    )


@slow
def test_compiling_is_announced_and_its_kernels_are_kept(wp, tmp_path):
    script = "import unilab; unilab.make('cartpole', ['sim=mjwarp', 'env.num_envs=2'])"
    environment = os.environ | {"WARP_CACHE_PATH": str(tmp_path / "kernels")}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        for _ in range(2)
    )
    assert "compiling kernels" in first.stderr and str(tmp_path / "kernels") in first.stderr
    assert "compiling" not in second.stderr and not first.stdout + second.stdout


@pytest.fixture
def trainings():
    """The scores that each task must reach, and the real command."""
    return runpy.run_path(str(Path(__file__).parents[1] / "tasks/test_full_trainings.py"))


def missed(result, wanted):
    return {name: result[name] for name, (lo, hi) in wanted.items() if not lo <= result[name] <= hi}


def train_and_transfer(command, task, device):
    """The evaluation of a full training on MuJoCo, and that of the same policy on MuJoCo Warp."""
    command("train", f"task={task}", "training.run_dir=run")
    output = command("eval", "run", "sim=mjwarp", f"training.device={device}", "--json")
    return json.loads(Path("run/summary.json").read_text())["eval"], json.loads(output)


@slow
def test_a_go2_trained_on_mujoco_keeps_its_walking_scores(trainings, device):
    _, result = train_and_transfer(trainings["unilab"], "go2_walk", device)
    assert result["backend"] == "mjwarp" and not missed(result, trainings["WALKS"])


@slow
def test_an_arm_trained_on_mujoco_keeps_its_success_rate(trainings, device):
    before, after = train_and_transfer(trainings["unilab"], "tool_lift", device)
    assert after["backend"] == "mjwarp" and not missed(before, trainings["LIFTS"])
    assert abs(after["success_rate"] - before["success_rate"]) <= 0.1


@slow
@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_each_learner_balances_the_cartpole(algo, trainings, device):
    choices = ("task=cartpole", f"algo={algo}", "sim=mjwarp", f"training.device={device}")
    trainings["unilab"]("train", *choices, "training.run_dir=run")
    result = json.loads(Path("run/summary.json").read_text())["eval"]
    assert result["backend"] == "mjwarp" and not missed(result, trainings["BALANCES"])
