"""Seeded random models that use every supported feature, and their states under `mj_step`."""

import functools
import os

import mujoco
import numpy as np
import pytest

from mjbatch import Batch
from mjbatch.vector.library import BUILD_VARIABLE, runnable_builds

STATE = ("qpos", "qvel", "ctrl", "qacc_warmstart", "qfrc_applied", "xfrc_applied")
FRAME_SENSORS = ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel")


def pytest_generate_tests(metafunc):
    """Tests that ask for `build` run on each build that this CPU can run, or on the forced one."""
    if "build" in metafunc.fixturenames:
        forced = os.environ.get(BUILD_VARIABLE)
        builds = [forced] if forced else runnable_builds() or ["baseline"]
        metafunc.parametrize("build", builds, indirect=True)


@pytest.fixture
def build(request, monkeypatch):
    monkeypatch.setenv(BUILD_VARIABLE, request.param)


class RandomModel:
    """A floating tree, a tree on slides, an arm on a fixed base and two loose bodies."""

    def __init__(self, seed, obstacle=None):
        self.rng = np.random.default_rng(seed)
        self.joints, self.bodies, self.round_geoms = [], [], []
        world = f"""
            <geom name="floor" type="plane" size="0 0 1" contype="3" conaffinity="3"
                  euler="{self.numbers(-0.1, 0.1, 2)} 0.4" {self.surface()}/>
            <geom type="capsule" size="0.05 0.3" euler="1.5 0 0" pos="0.2 0 0" {self.surface()}/>
            <body name="root" pos="0 0 0.4">{self.parts(3, ["free"])}</body>
            <body pos="0.4 0.1 0.3">{self.parts(2, ["slide", "slide", "hinge"])}</body>
            <body pos="-0.3 0 0.2" quat="{self.quat()}"><site name="base"/>
              <body>{self.parts(2, ["hinge"])}</body></body>
            <body pos="0 0.3 0.3">{self.parts(0, ["free"], ("box", "cylinder"))}
              <body pos="0.1 0 0">{self.parts(0, [])}</body></body>
            <body pos="0 -0.2 0.6">{self.parts(0, ["free"])}</body>"""
        excluded = self.rng.choice(self.bodies, 2, replace=False)
        assets, obstacles = self.obstacles(obstacle) if obstacle else ("", "")
        self.xml = f"""<mujoco><compiler angle="radian"/>
            <option timestep="{self.pick(0.002, 0.004)}" gravity="{self.numbers(-1, 1, 2)} -9.8"
                    integrator="{("Euler", "implicitfast")[seed % 2]}"
                    fricmix="{("max", "geometric", "min")[seed % 3]}" impratio="{self.pick(1, 3)}">
              <flag eulerdamp="{"disable" if seed % 8 == 2 else "enable"}"
                    refsafe="{"disable" if seed % 8 == 3 else "enable"}"/></option>
            <asset>{assets}</asset><worldbody>{obstacles}{world}</worldbody>
            <contact><exclude body1="{excluded[0]}" body2="{excluded[1]}"/></contact>
            <actuator>{"".join(map(self.actuator, range(len(self.joints) + 2)))}</actuator>
            <sensor>{self.sensors()}</sensor></mujoco>"""
        self.model = mujoco.MjModel.from_xml_string(self.xml)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def numbers(self, low, high, count=1):
        return " ".join(f"{value:.4f}" for value in self.rng.uniform(low, high, count))

    def maybe(self, text):
        return self.pick(text, "")

    def quat(self):
        return self.numbers(-1, 1, 4)

    def softness(self, suffix=""):
        standard = f"{self.numbers(0.007, 0.04)} {self.numbers(0.7, 1.3)}"
        direct = f"{self.numbers(-3000, -1000)} {self.numbers(-120, -60)}"
        shape = f"{self.numbers(0.001, 0.02)} {self.numbers(0.2, 0.8)} {self.pick(1, 2, 2, 3.5)}"
        return (
            f'solref{suffix}="{self.pick(standard, standard, direct)}" '
            f'solimp{suffix}="{self.numbers(0.6, 0.9)} {self.numbers(0.9, 0.97)} {shape}"'
        )

    def surface(self):
        return (
            f'friction="{self.numbers(0.3, 1.2)}" condim="{self.pick(1, 3, 3)}" '
            f'priority="{self.pick(0, 0, 1)}" margin="{self.pick(0, 0.004)}" '
            f'gap="{self.pick(0, 0.01)}" {self.softness()}'
        )

    def obstacles(self, kind):
        """Low boxes or height fields, tilted and overlapping, all over the floor."""
        geoms = ""
        for index in range(16):
            x, y = 0.4 * (index // 4) - 0.6, 0.4 * (index % 4) - 0.6
            shape = (
                f'size="{self.numbers(0.12, 0.25, 2)} 0.1"' if kind == "box" else 'hfield="bumps"'
            )
            geoms += f"""<geom name="obstacle{index}" type="{kind}" {shape} {self.surface()}
                pos="{x} {y} {self.numbers(-0.06, 0.02)}" contype="{self.pick(1, 3, 3, 4)}"
                euler="{self.numbers(-0.2, 0.2, 2)} {self.numbers(-3, 3)}"
                conaffinity="{self.pick(0, 3, 3)}"/>"""
        elevation = f'nrow="3" ncol="4" elevation="{self.numbers(0, 1, 12)}"'
        return f'<hfield name="bumps" size="0.25 0.2 0.08 0.1" {elevation}/>', geoms

    def joint(self, kind):
        common = f'armature="{self.numbers(0.005, 0.03)}" {self.softness("friction")} '
        common += self.maybe(f'damping="{self.numbers(0.01, 0.3)}" ')
        common += self.maybe(f'frictionloss="{self.numbers(0.01, 0.2)}" ')
        common += self.maybe(f'stiffness="{self.numbers(0.1, 2)}" ')
        if kind == "free":
            return f'<joint type="free" {self.maybe(common)}/>'
        self.joints.append(name := f"joint{len(self.joints)}")
        reach = 0.6 if kind == "hinge" else 0.15
        limit = f'range="{-reach} {reach}" margin="{self.pick(0, 0.02)}" {self.softness("limit")}'
        return f"""<joint name="{name}" type="{kind}" axis="{self.numbers(-1, 1, 3)}" {common}
            pos="{self.numbers(-0.04, 0.04, 3)}" ref="{self.numbers(-0.1, 0.1)}"
            springref="{self.numbers(-0.1, 0.1)}" {self.pick(limit, limit, "")}
            {self.maybe('actuatorfrcrange="-1 1.5"')}/>"""

    def geom(self, kind):
        # Boxes and cylinders meet only the floor.
        bits = 'contype="2" conaffinity="0"' if kind in ("box", "cylinder") else ""
        name = f"geom{self.rng.integers(1 << 60)}"
        self.round_geoms += [] if bits else [name]
        return f"""<geom name="{name}" type="{kind}" size="{self.numbers(0.03, 0.07, 3)}" {bits}
            pos="{self.numbers(-0.05, 0.05, 3)}" quat="{self.quat()}" {self.surface()}/>"""

    def parts(self, depth, joints, geoms=None):
        """What goes inside a body. A welded child carries its name."""
        self.bodies.append(name := f"body{len(self.bodies)}")
        geoms = geoms or (self.pick("sphere", "capsule"), self.pick("capsule", "box", "cylinder"))
        text = "".join(map(self.joint, joints)) + self.geom(geoms[0])
        text += f"""<body name="{name}" pos="{self.numbers(-0.03, 0.03, 3)}" quat="{self.quat()}">
            <site name="{name}" pos="{self.numbers(-0.1, 0.1, 3)}" quat="{self.quat()}"/>
            {self.geom(geoms[1])}</body>"""
        for _ in range(self.pick(1, 2) if depth else 0):
            kinds = [self.pick("hinge", "hinge", "slide") for _ in range(self.pick(1, 1, 2))]
            place = f'pos="{self.numbers(-0.2, 0.2, 3)}" quat="{self.quat()}"'
            text += f"<body {place}>{self.parts(depth - 1, kinds)}</body>"
        return text

    def actuator(self, index):
        joint = self.joints[index % len(self.joints)]  # The first two have a second actuator.
        affine = 'gaintype="affine" gainprm="2 0.5 -0.1" biastype="affine" biasprm="0.2 -3 -0.2"'
        kind = self.pick(
            "motor", 'position kp="8" kv="0.3"', 'velocity kv="0.5"', f"general {affine}"
        )
        limits = self.maybe('ctrlrange="-0.5 0.7" ') + self.maybe('forcerange="-1.5 1"')
        gear = self.pick(1, -1.5, 2)
        return f'<{kind} name="drive{index}" joint="{joint}" gear="{gear}" {limits}/>'

    def frame(self, role):
        kind = self.pick("site", "body", "xbody", "geom")
        name = self.pick(*self.round_geoms if kind == "geom" else self.bodies)
        return f'{role}type="{kind}" {role}name="{name}"'

    def sensors(self):
        joint, (one, two) = self.pick(*self.joints), self.rng.choice(self.round_geoms, 2, False)
        text = f'<jointpos joint="{joint}"/><jointvel joint="{joint}" cutoff="0.5"/>'
        text += f'<jointactuatorfrc joint="{joint}"/>'
        text += "".join(f'<actuator{what} actuator="drive1"/>' for what in ("pos", "vel", "frc"))
        for what in FRAME_SENSORS:
            text += f"<frame{what} {self.frame('obj')} {self.maybe(self.frame('ref'))}/>"
        text += f"<framelinacc {self.frame('obj')}/><frameangacc {self.frame('obj')}/>"
        for site in ("base", self.pick(*self.bodies)):
            text += f'<gyro site="{site}" cutoff="2"/><velocimeter site="{site}"/>'
            text += f'<accelerometer site="{site}"/>'
        text += f'<distance geom1="{one}" geom2="{two}" cutoff="0.5"/>'
        for body in self.bodies[-4:]:
            text += f'<distance body1="{body}" geom2="floor" cutoff="10"/>'
        for match in (
            'geom1="floor"',
            'geom2="floor" subtree1="root"',
            f'body2="{self.pick(*self.bodies)}"',
            f'geom1="{one}"',
            'subtree1="root" subtree2="root"',
            "",
        ):
            text += f'<contact {match} data="force" reduce="netforce"/>'
        return text


class Worlds:
    """Makes models and states, and runs states on either executor."""

    def model(self, seed, obstacle=None):
        return RandomModel(seed, obstacle).model

    @functools.cache  # noqa: B019 (there is one, for the whole session)
    def sample(self, seed, obstacle=None):
        """A model and 101 of its states. Change neither."""
        model = self.model(seed, obstacle)
        return model, self.states(model, 101)

    def states(self, model, count, seed=0):
        """From 0.04 s to 0.8 s into a fall under random forces; exact in float32.

        A world that MuJoCo itself cannot keep stable starts again.
        """
        rng = np.random.default_rng(seed)
        batch = Batch(model, count, "exact", num_threads=1)
        batch.bind("qvel")[:] = rng.normal(size=(count, model.nv))
        batch.bind("qfrc_applied")[::2] = rng.normal(0, 0.3, model.nv)
        batch.bind("xfrc_applied")[::3, 1::2] = rng.normal(0, 0.3, 6)
        for start in range(10):
            batch.bind("ctrl")[:] = rng.uniform(-1, 1, (count, model.nu))
            batch.step(np.arange(count) % 10 >= start, nstep=20)
            batch.reset((batch.faults != 0) | (np.abs(batch.bind("qvel")).max(axis=1) > 100))
        return {name: batch.bind(name).astype(np.float32) for name in STATE}

    def batch(self, model, states, executor="vector", num_threads=1, bind=()):
        batch = Batch(model, len(states["qpos"]), executor, num_threads)
        for name, values in states.items():
            batch.bind(name)[:] = values
        for name in bind:
            batch.bind(name)
        return batch

    def both(self, model, states, bind=()):
        return [self.batch(model, states, executor, bind=bind) for executor in ("vector", "exact")]

    def errors(self, batches, field):
        """For each world, the largest difference between two batches."""
        one, two = (batch.bind(field) for batch in batches)
        return np.abs(one - two).reshape(len(one), -1).max(axis=1)

    def assert_close(self, errors):
        """The accuracy that is promised of `qvel` after 4 steps."""
        median, most = np.quantile(errors, [0.5, 0.99])
        assert median <= 1e-4 and most <= 1e-3, (median, most)

    def assert_follows(self, batches):
        for batch in batches:
            batch.step(nstep=4)
            assert not batch.faults.any()
        self.assert_close(self.errors(batches, "qvel"))


@pytest.fixture(scope="session")
def worlds():
    return Worlds()
