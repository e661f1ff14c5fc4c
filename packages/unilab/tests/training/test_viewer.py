import contextlib
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import torch
from browser import open_browser, until
from PIL import Image

from unilab.viewing.stages import EnvCount, stage_demo, stage_task
from unilab.viewing.video import record_video
from unilab.viewing.watching import open_player
from unisim import RenderError
from unisim._playback.grid import Grid


@contextlib.contextmanager
def playing(task, *overrides, envs=1):
    with stage_demo(task, overrides, EnvCount(envs, envs)) as show, open_player(show) as player:
        yield player


def test_the_viewer_listens_on_loopback_and_frees_its_port():
    with playing("cartpole") as player:
        host, port = player.viewer.address  # from the socket itself
        assert host == "127.0.0.1"
        with pytest.raises(RenderError, match="another port"), open_player(player.stage, port):
            pass
    with socket.create_server((host, port)):
        pass


def test_only_public_asks_for_every_interface(monkeypatch, cli):
    asked = []

    def refuse(host, port):
        asked.append((host, port))
        raise OSError("not in a test")

    monkeypatch.setattr("mujoco.studio.web.web_server.bind_public_socket", refuse)
    assert cli("play", "task=cartpole")[0] == 2
    assert cli("demo", "cartpole", "--public", "--port", 9000)[0] == 2
    assert asked == [("127.0.0.1", 0), ("::", 9000)]


def test_the_grid_has_each_env_with_its_own_tool_in_its_own_place():
    import mujoco

    with stage_task(["task=tool_lift"], EnvCount(5, 5)) as show:
        grid = Grid(show.env.plan, show.camera)
        model, data = grid.model, mujoco.MjData(grid.model)
        data.qpos[:] = grid.qpos(show.pose()[0])
        mujoco.mj_kinematics(model, data)
        tools = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
        simulated = show.env.scene["tool"].root_pos_w.numpy()
        assert grid.labels == show.env.variant_of_env
    assert len(set(model.body_mass[tools])) == len(np.unique(grid.origins, axis=0)) == 5
    np.testing.assert_allclose(data.xpos[tools] - grid.origins, simulated, atol=1e-5)
    arms = np.array([model.site(f"{env}/robot/tcp").id for env in range(5)])
    assert np.ptp(data.site_xpos[arms] - grid.origins, axis=0).max() < 0.2


def test_a_vendors_meshes_are_sent_once_for_all_envs(robots):
    source = f"env.scene.entities.robot.source={next(robots.rglob('go2.xml'))}"
    with stage_task(["task=go2_walk", source], EnvCount(2, 2)) as show:
        model = Grid(show.env.plan, show.camera).model
    assert model.nmesh and all(model.mesh(i).name.startswith("0/") for i in range(model.nmesh))
    meshes = model.geom_dataid[model.geom_dataid >= 0]
    assert np.array_equal(*np.split(meshes, 2))


def test_pause_reset_and_steering():
    with playing("go2_walk", "env.commands.velocity.resample_s=[0.1,0.1]", envs=2) as player:
        env, controls = player.stage.env, player.viewer.controls
        command = env.commands["velocity"].value
        player.advance(0.21)
        controls.paused = True
        player.advance(1.0)
        assert env.episode_step.tolist() == [10, 10]
        assert [slider.value for slider in controls.sliders] == command[0].tolist()

        controls.steering = controls.reset = True
        for slider, value in zip(controls.sliders, (0.75, 0.0, 0.0), strict=True):
            slider.value = value
        player.advance(0.0)
        assert env.episode_step.tolist() == [0, 0] and not controls.reset
        controls.paused = False
        player.advance(1.0)
        before = env.scene["robot"].root_pos_w.clone()
        player.advance(2.0)
        walked = (env.scene["robot"].root_pos_w - before).norm(dim=1)
        assert command.tolist() == [[0.75, 0, 0]] * 2
        torch.testing.assert_close(walked, torch.full((2,), 1.5), atol=0.3, rtol=0)

        controls.steering = False
        player.advance(0.2)
        assert (command[:, 0] != 0.75).all()


def test_the_command_serves_its_page_until_ctrl_c(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "unilab", "demo", "cartpole", "--no-browser"],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(process.stdout.readline().strip(), timeout=30) as page:
                assert b"<canvas" in page.read()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["play"], "task=NAME"),
        (["play", "no_such_run"], "does not exist"),
        (["play", "task=cartpole", "--seconds", 1], "--video"),
        (["demo", "--video", "a.mp4", "--public"], "for the browser"),
        (["demo", "go2_wakl"], "go2_walk"),
        (["demo", "task=cartpole", "env.substeps=3"], "step_dt"),
    ],
)
def test_mistakes_name_their_fix(cli, arguments, hint):
    code, _, errors = cli(*arguments)
    assert code == 2 and hint in errors


def test_in_a_browser_the_robot_moves_and_the_panel_works(tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium (apt-get install chromium)")
    hanging = "env.events.reset_pole.params.position=[3.1,3.1]"
    with playing("cartpole", hanging, "camera.distance=3") as player:
        controls = player.viewer.controls

        def serve():
            player.advance(0.0)
            time.sleep(0.02)

        def pole_height():
            """Where the orange pixels are, from 0 at the picture's foot to 1 at its top."""
            red, _, blue = np.moveaxis(browser.screenshot().astype(int), 2, 0)
            rows = np.nonzero(red > blue + 60)[0]
            return 1 - rows.mean() / len(red) if len(rows) > 20 else np.nan

        with open_browser(chromium, tmp_path / "profile", serve) as browser:
            browser.open(player.viewer.url, 400, 240)
            until(lambda: pole_height() < 0.5, serve)
            player.advance(6.0)  # the policy swings it up
            until(lambda: pole_height() > 0.6, serve)

            until(lambda: browser.screenshot()[38, 13].min() > 225, serve)  # the panel is there
            browser.click(35, 52)  # on Pause
            until(lambda: controls.paused, serve)
            browser.press("r", "KeyR", 82)
            until(lambda: pole_height() < 0.5, serve)
            fetched = browser.evaluate(
                "performance.getEntriesByType('resource').map(e => e.name) + ''"
            )
            assert all(url.startswith(player.viewer.url) for url in fetched.split(","))


EYE = "{pattern:grid,resolution:[4,4],size:[1,1],pos:[0,0,1.5],rpy_deg:[0,0,90],range:[1,2]}"
SEEING = ["task=cartpole", f"env.scene.ray_sensors.eye={EYE}"]
NOTHING = 25  # the grey of a ray that meets nothing


def test_a_video_shows_a_cameras_picture_and_its_rays(opengl):
    frames = []
    for given in (SEEING[:1], SEEING):
        with stage_task(given, EnvCount(1, 1)) as stage:
            record_video(stage, Path("a.gif"), 0.04, 320)
        frames.append(np.asarray(Image.open("a.gif").convert("RGB")).astype(int))
    assert np.abs(frames[1][:80, :80] - NOTHING).max() < 4
    assert (np.abs(frames[1] - frames[0])[:, 80:].max(2) > 25).any()


def test_in_a_browser_the_panel_shows_a_cameras_picture(tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium (apt-get install chromium)")
    with stage_task(SEEING, EnvCount(1, 1)) as stage, open_player(stage) as player:

        def serve():
            player.advance(0.0)
            time.sleep(0.02)

        with open_browser(chromium, tmp_path / "profile", serve) as browser:
            browser.open(player.viewer.url, 320, 200)
            until(lambda: (browser.screenshot()[100:150, 30:250] == NOTHING).all(), serve)
