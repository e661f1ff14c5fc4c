"""The built-in tasks on the makers' own files, unedited, with only the source changed."""

import json

import pytest


@pytest.mark.parametrize("file", ["go2/go2.xml", "g1/g1_29dof.xml"])
def test_unitrees_files_run_in_lanes_with_their_own_shapes_and_options(cli, robots, file):
    assert json.loads(cli("inspect", robots / file, "--json")[1])["executor"] == "vector"


@pytest.mark.parametrize(
    ("file", "task", "lost_option"),
    [
        ("go2/go2.xml", ["task=go2_walk"], "impratio=100"),
        (
            "allegro/allegro_right.xml",
            ["task=hand_turn", "env.fixed_model_variants.generate.count=4"],
            "impratio=40",
        ),
    ],
    ids=["go2_walk", "hand_turn"],
)
def test_a_task_trains_on_the_vendors_file_and_its_policy_fits_the_builtin_robot(
    cli, quick, robots, file, task, lost_option
):
    source, short = "env.scene.entities.robot.source", "training.max_env_steps=64"
    vendors = f"{source}={robots / file}"
    code, _, errors = cli("train", *task, vendors, *quick, short, "training.run_dir=run")
    assert code == 0 and lost_option in errors

    builtin = f"{source}=builtin:{file.partition('/')[0]}"
    theirs, ours = (json.loads(cli("eval", "run", "--json", *on)[1]) for on in ([], [builtin]))
    assert theirs["diverged"] == ours["diverged"] == theirs.get("fall_rate", 0) == 0
    assert theirs["mean_return"] != ours["mean_return"]
    assert theirs["mean_return"] == pytest.approx(ours["mean_return"], abs=0.1)
