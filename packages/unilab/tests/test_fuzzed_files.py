"""A damaged file is read, or refused with one of our errors. Nothing else may come of it.

UNILAB_FUZZ_ROUNDS raises the number of damaged copies of each sample, for a longer search.
"""

import io
import os
import random
import re
import struct
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from unilab.authoring.motion_csv import read_csv
from unilab.base.errors import UnilabError
from unilab.config.builtin import built_in_tasks, robot_files
from unilab.config.loading import load_config
from unilab.motion.clip import Clip
from unilab.motion.npz import read_npz, write_npz
from unisim import EntityPlan, ScenePlan, SimError, Skeleton, bundle_sources, create_backend

ROUNDS = int(os.environ.get("UNILAB_FUZZ_ROUNDS", 20))
WORDS = [b"", b"0", b"-1", b"1e999", b"1e30", b"nan", b"1,5", b"null", b"[]", b"{}", b"world"]
WORDS += [b"${", b"*a", b"<<", b"../", b"&", b'"', b"\0", b"\xff", "é".encode(), b"9" * 30]

CORNERS = [(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.1)]
FACETS = [
    [x for i in face for x in CORNERS[i]] for face in [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]
]
FACET = "facet normal 0 0 0\nouter loop\n" + "vertex {} {} {}\n" * 3 + "endloop\nendfacet\n"
OBJ = """o pyramid\nv 0 0 0\nv 0.1 0 0\nv 0.1 0.1 0\nv 0.05 0.07 0\nv 0 0.1 0\nv 0.05 0.03 0.1
f 5 4 3 2 1\nf 1/1 2/1 6/1\nf 2 3 -1\nf 3 4 6\nf 4 5 6\nf 5 1 6\n"""
URDF = """<robot name="bot">
<link name="trunk"><inertial><mass value="2"/>
<inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><geometry><mesh filename="package://bot/part.obj" scale="1 1 2"/></geometry></collision>
</link>
<link name="leg"><collision><geometry><box size="0.1 0.1 0.2"/></geometry></collision></link>
<link name="toe"/>
<joint name="hip" type="revolute"><parent link="trunk"/><child link="leg"/>
<origin xyz="0 0 -0.2" rpy="0 0 1"/><axis xyz="0 1 0"/><limit lower="-1" upper="2" effort="7"/>
</joint>
<joint name="curl" type="continuous"><parent link="leg"/><child link="toe"/>
<mimic joint="hip" multiplier="2"/><dynamics damping="0.1"/></joint>
</robot>"""
MJCF = """<mujoco>
<compiler meshdir="."/><include file="assets.xml"/>
<worldbody><body name="a" pos="0 0 1"><freejoint/>
<geom type="mesh" mesh="part"/>
<replicate count="2" offset="0.1 0 0"><geom type="box" size="0.01 0.02 0.03"/></replicate>
</body></worldbody>
</mujoco>"""
CATALOG = """defaults: [tool_lift, _self_]
tuning: {ppo: {num_envs: 2, algo: {gamma: 0.9}}}
env:
  scene: {ground: {terrain: {levels: 2, tile_size: 4, stairs: {width: 0.5}, rough: {width: 1}}}}
  substeps: ${env.num_envs}
  fixed_model_variants:
    variants:
      - &a {name: one, source_model_file: part.obj}
      - {<<: *a, name: two}
    explicit_variant_names: [one, two]
"""


@cache
def go2():
    return Skeleton(EntityPlan("robot", robot_files()["go2"]))


def standing():
    return torch.tensor([[0, 0, 0.3, 1, 0, 0, 0, *[0, 0.8, -1.6] * 4]] * 3)


def csv():
    rows = [["x", "y", "z", "qw", "qx", "qy", "qz", *go2().joint_names]]
    rows += [[f"{value:g}" for value in row] for row in standing().tolist()]
    return "\n".join(map(",".join, rows))


def npz():
    write_npz(Path("whole.npz"), Clip(50.0, standing()), go2())
    return Path("whole.npz").read_bytes()


def model(path):
    create_backend("mujoco", ScenePlan(1, (EntityPlan("it", path),)), {"executor": "exact"}).close()
    bundle_sources([path], path.parent / "copy")


def task(path):
    load_config([f"task={path}"])


SAMPLES = {
    "task.yaml": (built_in_tasks()["cartpole"].read_text, task),
    "catalog.yaml": (lambda: CATALOG, task),
    "a.xml": (lambda: MJCF, model),
    "a.urdf": (lambda: URDF, model),
    "a.obj": (lambda: OBJ, model),
    "text.stl": (lambda: f"solid\n{''.join(FACET.format(*f) for f in FACETS)}endsolid", model),
    "binary.stl": (
        lambda: struct.pack("<80xI", 4) + b"".join(struct.pack("<12x9f2x", *f) for f in FACETS),
        model,
    ),
    "a.csv": (csv, lambda path: read_csv(path, go2(), 30).resampled(50).arrays(go2())),
    "a.npz": (npz, lambda path: read_npz(path, go2()).resampled(50).arrays(go2())),
}


def damaged(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.7:  # else the checksum finds it all
        with zipfile.ZipFile(io.BytesIO(content)) as old:
            members = {name: old.read(name) for name in old.namelist()}
        name = rng.choice(list(members))
        members[name] = damaged(members[name], rng)
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
            for name, member in members.items():
                new.writestr(name, member)
        return buffer.getvalue()
    pieces = re.split(rng.choice([rb"([\w.-]+)", rb"([\w.-]+)", rb"(.*\n)", rb"(?s)(.)"]), content)
    at = rng.randrange(1, len(pieces), 2) if pieces[1:] else 0
    new = [b"", pieces[at] * 2, rng.choice(pieces), rng.randbytes(1), *rng.sample(WORDS, 4)]
    pieces[at] = rng.choice(new)
    return b"".join(pieces[: at if rng.random() < 0.1 else None])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path, write):
    write("part.obj", OBJ)
    write("assets.xml", '<mujoco><asset><mesh file="part.obj"/></asset></mujoco>')
    (make, read), path, rng = SAMPLES[name], tmp_path / name, random.Random(name)
    whole = content.encode() if isinstance(content := make(), str) else content
    path.write_bytes(whole)
    read(path)
    refused = 0
    for _ in range(ROUNDS):
        path.write_bytes(damaged(whole, rng))
        try:
            with np.errstate(all="raise", under="ignore"):
                read(path)
        except (UnilabError, SimError):
            refused += 1
    assert refused
