"""Catalogs through the command. The rules themselves are in base/test_fixed_model_variants.py."""

import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import unisim

TOOL = '<mujoco><worldbody><body><freejoint/><geom size=".02"/>{}</body></worldbody></mujoco>'


@pytest.fixture
def train_on(cli, quick):
    def train(pattern, *overrides):
        catalog = ["task=tool_lift", f"env.fixed_model_variants.glob={pattern}"]
        short = ["training.max_env_steps=16", "training.run_dir=run"]
        return cli("train", *catalog, *quick, *short, *overrides)

    return train


def test_another_layout_names_the_variant_and_leaves_nothing_open(train_on, write):
    write("tools/hammer.xml", TOOL.format(""))
    write("tools/pliers.xml", TOOL.format('<body><joint name="jaw"/><geom size=".01"/></body>'))
    threads = threading.active_count()
    code, _, errors = train_on("tools/*.xml")
    assert code == 2 and "'pliers'" in errors and "jaw" in errors and len(errors.splitlines()) == 1
    assert threading.active_count() <= threads and not Path("run").exists()


def test_unused_variants_are_counted_once_and_still_evaluated(train_on, write):
    for number in range(1, 11):
        write(f"tools/pen_{number}.xml", TOOL.format(""))
    code, output, errors = train_on("tools/*.xml", "env.num_envs=2")
    assert code == 0 and errors.count("8 of the 10 variants are unused, from 'pen_3' on") == 1
    assert "10 episodes" in output and "pen_10" in output


def test_files_of_one_name_are_told_apart_by_their_folders(train_on, write):
    write("tools/mug_1/model.xml", TOOL.format("")), write("tools/mug_2/model.xml", TOOL.format(""))
    assert train_on("tools/*/model.xml")[0] == 0
    result = json.loads(Path("run/summary.json").read_text())["eval"]
    assert list(result["variants"]) == ["mug_1/model", "mug_2/model"]
    assert list(result["families"]) == ["mug"]


def test_resume_keeps_the_stored_variants_when_the_glob_would_find_others(cli, train_on, write):
    write("tools/b.xml", TOOL.format(""))
    assert train_on("tools/*.xml")[0] == 0
    write("tools/a.xml", TOOL.format("")), write("tools/b.xml", "no longer a model")
    assert cli("resume", "run", "training.max_env_steps=128")[0] == 0
    assert list(json.loads(Path("run/summary.json").read_text())["eval"]["variants"]) == ["b"]


def test_a_file_named_on_macos_has_the_name_that_one_types(make, write):
    write("tools/cle\N{COMBINING ACUTE ACCENT}.xml", TOOL.format(""))
    catalog = ["glob=tools/*.xml", "explicit_variant_names=[clé]"]
    env = make("tool_lift", *(f"env.fixed_model_variants.{key}" for key in catalog), envs=1)
    assert env.variant_of_env == ["clé"]


@pytest.mark.contract
def test_v18_a_sample_of_the_generated_tools_follows_its_own_scenes_on_the_exact_executor(make):
    plan = make("tool_lift", "env.fixed_model_variants.generate.count=6", envs=6).plan
    robot, tool = plan.entities
    dropped = replace(tool, pos=(0.4, 0, 0.08), quat=(3, 1, 1, 0))

    def after_200_steps(**changes):
        changed = replace(plan, substeps=200, **changes)
        with unisim.create_backend("mujoco", changed, {"executor": "exact"}) as backend:
            backend.step(np.zeros((changed.num_envs, backend.layout.nu), np.float32))
            return backend.snapshot()["qpos"]

    pooled = after_200_steps(entities=(robot, dropped))
    heights = pooled[:, -5]
    assert ((heights > 0) & (heights < 0.05)).all() and len(set(heights)) == 6  # on the table
    for env, source in enumerate(plan.variants.sources):
        alone = (robot, replace(dropped, source=source))
        (own,) = after_200_steps(entities=alone, variants=None, num_envs=1)
        np.testing.assert_allclose(pooled[env], own, rtol=0, atol=1e-9)
