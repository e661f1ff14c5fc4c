"""play, bench, list and tools."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

TOOL = (
    '<mujoco><worldbody><body><freejoint/><geom type="box" size=".08 .03 .02" rgba="{} 1"/></body>'
    "</worldbody></mujoco>"
)
WEDGE_MM = "v 0 0 0\nv 150 0 0\nv 0 30 0\nv 0 0 20\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def frames_of(path):
    reader = pytest.importorskip("imageio_ffmpeg").read_frames(str(path))
    width, height = next(reader)["size"]
    return np.stack([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])


def suggested_command(errors):
    return shlex.split(errors.rpartition(": unilab ")[2])


def test_a_video_shows_each_env_with_its_own_tool(cli, write, quick, opengl):
    pytest.importorskip("imageio_ffmpeg")
    write("tools/a.xml", TOOL.format("1 0 0")), write("tools/b.xml", TOOL.format("0 0 1"))
    catalog = "env.fixed_model_variants.glob=tools/*.xml"
    cli(
        "train",
        "task=tool_lift",
        catalog,
        *quick,
        "training.max_env_steps=64",
        "training.run_dir=r",
    )
    camera = "camera={follow:tool,target:[0,0,0.02],distance:0.12,elevation_deg:-60}"
    video = "my videos/é.mp4"
    code, output, errors = cli(
        "play", "r", "--video", video, "--seconds", 0.12, "--width", 128, camera
    )
    assert (code, output) == (0, f"{video}\n"), errors
    frames = frames_of(video)
    assert frames.shape == (3, 48, 128, 3) and list(Path("my videos").iterdir()) == [Path(video)]
    assert frames[0, 24, [32, 96]].argmax(1).tolist() == [0, 2]


def test_a_gif_moves_and_a_failed_render_leaves_no_file(cli, quick, opengl, monkeypatch):
    pytest.importorskip("imageio_ffmpeg")
    cli("train", "task=cartpole", *quick, "training.run_dir=run")
    swinging = "env.events.reset_pole.params.position=[1.5,1.5]"
    assert cli("play", "run", "--video", "a.gif", "--seconds", 0.4, "--width", 96, swinging)[0] == 0
    frames = frames_of("a.gif").astype(int)
    assert np.abs(frames[-1] - frames[0]).max() > 60

    code, _, errors = cli("play", "run", "--video", "a.avi")
    assert code == 2 and ".mp4" in errors
    monkeypatch.setenv("MUJOCO_GL", "no_such_back_end")
    code, _, errors = cli("play", "run", "--video", "b.gif")
    assert code == 2 and "libosmesa6" in errors
    assert sorted(path.name for path in Path().iterdir()) == ["a.gif", "run"]


def test_bench_reports_rates_and_leaves_no_file(cli):
    code, output, _ = cli("bench", "env.num_envs=4", "--json", "--seconds", 0.02, "env.substeps=3")
    result = json.loads(output)
    assert code == 0 and (result["task"], result["num_envs"]) == ("go2_walk", 4)
    assert result["physics_steps_per_s"] == pytest.approx(3 * result["env_steps_per_s"])
    assert result["env_steps_per_s"] > 0 and result["build_s"] > 0
    assert 50 < result["peak_rss_mb"] < 50_000
    assert "env_steps_per_s" in cli("bench", "task=cartpole", "--seconds", 0.01)[1]
    assert not list(Path().iterdir())


def test_list_names_what_can_be_chosen(cli):
    code, output, _ = cli("list")
    names = set(re.findall(r"^  (\S+)", output, re.MULTILINE))
    assert code == 0
    assert names >= {
        "cartpole",
        "go2_walk",
        "hand_turn",
        "tool_lift",
        "ppo",
        "mujoco",
        "builtin:go2",
    }


def test_list_terms_gives_each_terms_parameters_and_meaning(cli):
    code, output, _ = cli("list", "terms")
    assert code == 0 and "Reward terms" in output
    assert "  root_height_below(height, entity='robot')\n      The root is less" in output
    assert "  randomize_gravity(gravity, axes='xyz')" in output and "(env" not in output


@pytest.mark.parametrize(
    "words", ["trian", "train --task cartpole", "eval", "list tasks", "bench --seconds 0", "tools"]
)
def test_a_wrong_command_line_gives_the_usage(cli, capsys, words):
    with pytest.raises(SystemExit, match="2"):
        cli(*words.split())
    assert "usage: unilab" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["tools", "objects"])
def test_generated_sets_are_seeded_and_the_suggested_command_trains_on_them(cli, quick, kind):
    def generate(folder, seed):
        options = ["--out", folder, "--kind", kind, "--count", 3, "--seed", seed]
        code, _, errors = cli("tools", "generate", *options)
        return code, {path.name: path.read_bytes() for path in Path(folder).iterdir()}, errors

    code, files, errors = generate("Bo's [1]", 0)
    assert code == 0 and generate("same", 0)[1] == files != generate("other", 1)[1]
    assert generate("same", 1)[:2] == (2, files)

    code, output, _ = cli(*suggested_command(errors), *quick, "training.max_env_steps=64")
    assert code == 0 and all(name[:-4] in output for name in files if name.endswith(".xml"))


def test_imported_meshes_get_their_scale_and_density_and_train(cli, write, quick):
    write("cad/Wedge 1.OBJ", WEDGE_MM), write("cad/notes.txt", ""), write("cad/._Wedge 1.OBJ", "")
    code, _, errors = cli("tools", "import", "cad")
    assert code == 2 and "set --scale to 0.001" in errors and not Path("tools").exists()

    code, output, errors = cli("tools", "import", "cad", "--scale", 0.001, "--density", 2000)
    assert code == 0 and re.search(r"tools/Wedge 1.xml +1 +0.030 ", output)  # 15 cm³
    code, output, _ = cli(*suggested_command(errors), *quick, "training.max_env_steps=64")
    assert code == 0 and "Wedge 1" in output

    write("cad/zero.obj", "")
    code, _, errors = cli("tools", "import", "cad", "--scale", 0.001)
    assert code == 2 and "only 1 of the 2 meshes are in tools" in errors


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("gone.stl", "gone.stl does not exist"),
        ("cad/*.stl", "matches no file"),
        ("cad", "holds no .obj or .stl file"),
        ("cad/part.step", "not an .obj or .stl file"),
    ],
)
def test_nothing_to_import_is_a_short_error(cli, write, given, message):
    write("cad/part.step", "ISO-10303-21;")
    code, _, errors = cli("tools", "import", given)
    assert code == 2 and message in errors and len(errors.splitlines()) == 1
