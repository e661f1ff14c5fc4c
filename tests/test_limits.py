"""docs/limits.md states the code's limits, and input past them is refused under a memory cap."""

import json
import os
import re
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from unilab.authoring.motion_csv import read_csv
from unilab.base import csv_text, env_config, ray_config, variants
from unilab.base.errors import UnilabError
from unilab.config import loading, task_files, yaml_files
from unilab.config.builtin import robot_files
from unilab.deploy import check
from unilab.identification import log_file, replay
from unilab.managers import delay
from unilab.motion import clip, library, npz
from unilab.scene import rays
from unilab.training import sweeps
from unisim import EntityPlan, SimError, Skeleton, inspect_model, terrain
from unisim._formats import mesh_files, mjcf, sources, urdf_tree

MB = 2**20
STATED = {
    "Envs in one process": [env_config.MAX_ENVS],
    "Variants in a catalog": [variants.MAX_VARIANTS],
    "Jobs in a sweep": [sweeps.MAX_JOBS],
    "A delay": [delay._MOST_STEPS],
    "A terrain": [terrain.MAX_MAP_M, terrain.MAX_BOXES, terrain.MAX_CELLS],
    "A number in the config": [loading.MAX_NUMBER],
    "A task file": [yaml_files.MAX_BYTES / MB, yaml_files.MAX_VALUES, yaml_files.MAX_DEPTH],
    "`defaults`": [task_files.MAX_FILES],
    "Interpolation": [task_files.MAX_INDIRECT_LOOK_UPS, yaml_files.MAX_BYTES / MB],
    "An MJCF or URDF file": [sources.MAX_MODEL_BYTES / MB, sources.MAX_ELEMENTS],
    "Includes in MJCF": [mjcf.MAX_INCLUDE_DEPTH],
    "A URDF": [urdf_tree.MAX_LINKS, urdf_tree.MAX_DEPTH],
    "An entity's `parts`": [env_config.MAX_PARTS],
    "A mesh": [mesh_files.MAX_BYTES / 1e6, mesh_files.MAX_TRIANGLES],
    "A face in an OBJ file": [mesh_files.MAX_POLYGON_CORNERS],
    "A motion": [clip.MAX_FRAMES, clip.MAX_DURATION_S / 60, *clip.FPS_RANGE],
    "A folder of clips": [variants.MAX_VARIANTS, library.MAX_LIBRARY_FRAMES],
    "A ray sensor": [ray_config.MAX_RAYS, ray_config.MAX_RANGE_M, rays._MOST_FLOATS / 2**28],
    "A robot's log": [log_file.MAX_ROWS, replay.MAX_DELAY_S],
    "`check`": [check.MAX_EPISODES, check.MAX_SECONDS, check.MAX_DELAY_S],
    "A CSV file": [csv_text.MAX_BYTES / MB],
    "An NPZ file": [npz.MAX_BYTES / MB, npz.MAX_BODIES],
}


def test_the_page_states_the_codes_limits():
    page = (Path(__file__).parent.parent / "docs/limits.md").read_text().partition("\n## ")[0]
    rows = re.findall(r"^\| (.*?) \| (.*?) \|", page, re.MULTILINE)[1:]
    assert {
        what: [float(n.replace(",", "")) for n in re.findall(r"\d(?:[\d,e]|\.\d)*", limit)]
        for what, limit in rows
    } == STATED


def task(text, name="task.yaml"):
    Path(name).write_text(text)
    loading.load_config([f"task={name}"])


def growing(first, each, on_top="{}"):
    """A task with 30 values, of which each names the one before it twice."""
    lines = [
        f"a0: &a0 {first}",
        *(f"a{n + 1}: &a{n + 1} {each.replace('N', str(n))}" for n in range(30)),
    ]
    Path("base.yaml").write_text("\n".join(["defaults: [cartpole]", *lines]))
    task(f"{{defaults: [base], <<: {on_top}}}")


def doubling_defaults():
    for n in range(30):
        Path(f"{n}.yaml").write_text(f"defaults: [{n + 1}.yaml, {n + 1}.yaml]")
    Path("30.yaml").write_text("defaults: [cartpole]")
    task("defaults: [0.yaml]")


def model(text, name="model.xml"):
    Path(name).write_text(text)
    inspect_model(Path(name).absolute())


def chain_of_models(length, each):
    for n in range(length):
        Path(f"{n}.xml").write_text(f"<mujoco>{each.replace('N', str(n + 1))}</mujoco>")
    Path(f"{length}.xml").write_text("<mujoco/>")
    inspect_model(Path("0.xml").absolute())


def entities(levels):
    declared = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(levels))
    model(f'<!DOCTYPE robot [<!ENTITY a0 "lol">{declared}]><robot name="&a{levels};"/>')


def huge(name):
    """A sparse file, which takes no room."""
    with Path(name).open("wb") as file:
        file.truncate(2**33)
    return Path(name).absolute()


def go2():
    return Skeleton(EntityPlan("robot", robot_files()["go2"]))


def table(text):
    Path("motion.csv").write_text(text)
    read_csv(Path("motion.csv"), go2(), 30)


def motion(frames=2, bodies=1, **changes):
    arrays = {"fps": 50, "joint_pos": np.zeros((frames, 12), "i1")}
    arrays |= {"body_pos_w": np.zeros((frames, bodies, 3), "i1"), "body_quat_w": 0}
    np.savez_compressed("motion.npz", **arrays | changes)
    npz.read_npz(Path("motion.npz"), go2())


def zip_bomb():
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in ("joint_pos", "body_pos_w"):
            with archive.open(f"{name}.npy", "w") as member:
                for _ in range(600):
                    member.write(bytes(MB))
    npz.read_npz(Path("bomb.npz"), go2())


REPEAT = '<replicate count="999">'
QUICK = {  # what its refusal says: the input
    "less than or equal to 262144": lambda: loading.load_config(["env.num_envs=1e9"]),
    "less than or equal to 100000": lambda: loading.load_config(
        ["task=tool_lift", "env.fixed_model_variants.generate.count=1e9"]
    ),
    "the terrain is": lambda: loading.load_config(
        ["task=go2_rough", "env.scene.ground.terrain.levels=1e9"]
    ),
    "is over 16 MB": lambda: loading.load_config([f"task={huge('huge.yaml')}"]),
    "base.yaml has more than 100,000 values": lambda: growing("[1]", "[*aN, *aN]"),
    "deep.yaml has more than": lambda: task("a: " + "{a: " * 10**5, "deep.yaml"),
    "lead to too many others": lambda: growing("[1]", '["${aN}", "${aN}"]'),
    "write some values out": lambda: growing("x" * 10**5, '"${aN}${aN}"'),
    "too many others": lambda: growing("x" * 10**5, '"${aN}${aN}"', on_top="{a30: 1}"),
    "over 100 files": doubling_defaults,
    "over the limit of 64 MB": lambda: inspect_model(huge("huge.xml")),
    "amplification": lambda: entities(12),
    "nesting is too deep": lambda: model(f"<mujoco>{'<a>' * 9999}{'</a>' * 9999}</mujoco>"),
    "over 50 deep": lambda: chain_of_models(3000, '<include file="N.xml"/>'),
    "0.xml has over 50,000": lambda: chain_of_models(30, '<model file="N.xml"/>' * 2),
    "model.xml has over 50,000": lambda: model(f"<mujoco>{REPEAT * 3}<geom/>"),
    "a.urdf has over 50,000": lambda: model(f"<robot>{'<link/>' * 10**6}</robot>", "a.urdf"),
    "holds no XML": lambda: model("<!--" * 10**5),
    "over the limit of 200 MB": lambda: inspect_model(huge("huge.stl")),
    "1,000,000 triangles": lambda: model("\nf 1 2 3" * (10**6 + 1), "a.obj"),
    "2,000 corners": lambda: model("f" + " 1" * 10**6, "a.obj"),
    "over the limit of 256 MB": lambda: read_csv(huge("huge.csv"), go2(), 30),
    "too many rows": lambda: table("\n" * 10**7),
    "very long line": lambda: table("1," * 10**6),
    "250,001 frames": lambda: motion(frames=250_001),
    "100,000 bodies": lambda: motion(bodies=10**5),
    "joint_names has 1,000,000 values": lambda: motion(joint_names=np.zeros(10**6, "i1")),
}
LARGE = {  # Each of these files is just within the limit of its size.
    "more than 100,000 values": lambda: task("a: [" + "1," * 8 * 10**6 + "]"),
    "a.obj has more than": lambda: model("v 0 0 0\n" * 24 * 10**6, "a.obj"),
    "b.obj has more than": lambda: model("f\t1 2 3\n" * 24 * 10**6, "b.obj"),
    "a.stl has more than": lambda: model("vertex 0 0 0\n" * 15 * 10**6, "a.stl"),
    "too many rows": lambda: table("\n" * 255 * MB),
    "very long line": lambda: table("1," * 127 * MB),
    "over the limit of 1024 MB": zip_bomb,
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("cases", ["QUICK", pytest.param("LARGE", marks=pytest.mark.slow)])
def test_input_past_a_limit_is_refused_within_a_gigabyte(cases, tmp_path):
    command = [sys.executable, __file__, cases]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert said.keys() == globals()[cases].keys()
    assert {wanted: message for wanted, message in said.items() if wanted not in message} == {}


if __name__ == "__main__":
    used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))
    refusals = {}
    for wanted, attempt in globals()[sys.argv[1]].items():
        try:
            attempt()
        except (UnilabError, SimError) as error:
            refusals[wanted] = str(error)
    print(json.dumps(refusals))
