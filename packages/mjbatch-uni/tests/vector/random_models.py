"""Seeded random models. Between them they use every feature that the vector executor supports."""

import mujoco
import numpy as np

FRAME_SENSORS = ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel")
SOLIDS = ("sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh")
CONTACT_DATA = "found force torque dist pos normal tangent"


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


class RandomMachine(RandomModel):
    """The same with ball joints, tendons, equalities and a mocap body, in a fluid or not, and with
    shapes of every type that all meet. Every fourth has only the floating tree, and so no other."""

    def __init__(self, seed, obstacle=None):
        self.rng, self.seed = np.random.default_rng(seed), seed
        self.joints, self.bodies, self.round_geoms, self.balls, self.limited = [], [], [], [], []
        self.is_alone = seed % 4 == 3
        world = f"""
            <geom name="floor" type="plane" size="0 0 1" {self.surface()}/>
            <body name="mocap" mocap="true" pos="0.1 0 0.05"><site name="base" pos="0 0 0.4"/>
              {self.geom("box")}{self.geom("mesh")}</body>
            <body name="root" pos="0 0 0.4">{self.parts(2, ["free"])}
              <geom name="post" type="cylinder" size="0.05 0.02" contype="0" conaffinity="0"/>
              <geom name="knob" size="0.04" pos="0 0 -0.1" contype="0" conaffinity="0"/>
              <site name="side" pos="0.2 0.01 0"/><site name="near" pos="0.03 0.15 0.02"/>
              <body pos="0 -0.12 0">{self.parts(0, ["ball"])}<site name="far" pos="0 -0.03 0"/>
                <body pos="0 -0.1 0">{self.parts(0, ["hinge", "slide"])}</body></body></body>"""
        self.chain = self.joints[-2:]
        if not self.is_alone:
            world += f"""<body pos="0.3 0.1 0.3">{self.parts(1, ["slide", "ball"])}</body>
                <body pos="0 0.25 0.3" gravcomp="0.3">{self.parts(0, ["free"])}</body>"""
            for index, kind in enumerate(self.rng.permutation(SOLIDS)[:3]):
                world += f"""<body pos="{self.numbers(-0.1, 0.1, 2)} {0.6 + 0.15 * index}">
                    <freejoint name="loose{index}"/>{self.geom(kind)}</body>"""
        assets, obstacles = self.obstacles(obstacle) if obstacle else ("", "")
        for name, count in (("pebble", 12), ("boulder", 150)):
            points = self.rng.normal(size=(count, 3))
            points *= (0.07, 0.05, 0.04) / np.linalg.norm(points, axis=1, keepdims=True)
            assets += f'<mesh name="{name}" vertex="{" ".join(map(str, points.ravel()))}"/>'
        fluid = f'density="60" viscosity="0.4" wind="{self.numbers(-1, 1, 3)}"'
        self.xml = f"""<mujoco><compiler angle="radian"/>
            <option timestep="0.002" integrator="{("implicitfast", "Euler", "RK4")[seed % 3]}"
                    cone="{("pyramidal", "elliptic")[seed // 4 % 2 ^ seed % 2]}"
                    impratio="{self.pick(1, 3, 10)}" {fluid * (seed % 5 < 3)}>
              <flag energy="enable"/></option>
            <asset>{assets}</asset><worldbody>{obstacles}{world}</worldbody>
            <contact>{self.pairs()}</contact><tendon>{self.tendons()}</tendon>
            <equality>{self.equalities()}</equality><actuator>{self.actuators()}</actuator>
            <sensor>{self.sensors()}{self.more_sensors()}</sensor></mujoco>"""
        self.model = mujoco.MjModel.from_xml_string(self.xml)

    def surface(self):
        condims = ((1, 3, 4), (1, 3, 4, 6))[self.seed % 5 > 0]
        return (
            f'friction="{self.numbers(0.3, 1.2)} {self.numbers(0.005, 0.03, 2)}" '
            f'condim="{self.pick(*condims)}" priority="{self.pick(0, 0, 1)}" '
            f'margin="{self.pick(0, 0.002)}" gap="{self.pick(0, 0, 0.004)}" {self.softness()}'
        )

    def joint(self, kind):
        if kind != "ball":
            gravcomp = self.maybe('actuatorgravcomp="true"') if kind != "free" else ""
            text = super().joint(kind).replace("<joint", f"<joint {gravcomp}")
            self.limited += self.joints[-1:] if " range=" in text else []
            return text
        self.balls.append(name := f"ball{len(self.balls)}")
        self.limited.insert(0, name)
        return f"""<joint name="{name}" type="ball" pos="{self.numbers(-0.04, 0.04, 3)}"
            range="0 0.5" margin="{self.pick(0, 0.02)}" {self.softness("limit")} armature="0.005"
            damping="{self.pick(0, 0.05)}" stiffness="{self.pick(0, 0.5)}"
            frictionloss="{self.pick(0, 0.03)}"/>"""

    def geom(self, kind):
        self.round_geoms.append(name := f"geom{len(self.round_geoms)}")
        shape = f'size="{self.numbers(0.03, 0.07, 3)}"'
        if kind == "mesh":
            shape = f'mesh="{self.pick("pebble", "boulder")}"'
        return f"""<geom name="{name}" type="{kind}" {shape} {self.surface()}
            pos="{self.numbers(-0.03, 0.03, 3)}" quat="{self.quat()}"/>"""

    def parts(self, depth, joints, geoms=None):
        zone = f'type="{self.pick(*SOLIDS[:5])}" size="{self.numbers(0.05, 0.12, 3)}"'
        text = super().parts(depth, joints, (self.pick(*SOLIDS), self.pick(*SOLIDS)))
        text = text.replace("<site", f"<site {zone}", 1)
        return text.replace("<body", f'<body gravcomp="{self.pick(0, 0.5, 1.2)}"', 1)

    def pairs(self):
        text = ""
        for one, two in (
            ("floor", self.round_geoms[2]),
            ("knob", "floor"),
            (self.round_geoms[-1], "knob"),
        ):
            text += f"""<pair geom1="{one}" geom2="{two}" condim="{self.pick(3, 4)}"
                {self.softness()}
                friction="{self.numbers(0.3, 1, 2)} {self.numbers(0.005, 0.03, 3)}"
                margin="0.003" gap="0.002" {self.maybe('solreffriction="0.03 1"')}/>"""
        return text

    def tendons(self):
        def traits(low, high):
            return f"""range="{low} {high}" margin="{self.pick(0, 0.005)}" {self.softness("limit")}
                stiffness="{self.pick(0, 5)}" damping="{self.pick(0, 0.3)}"
                {self.softness("friction")} frictionloss="{self.pick(0, 0.1)}"
                springlength="{low} {(low + high) / 2}\""""

        def fixed(name, joints, more=""):
            terms = "".join(f'<joint joint="{j}" coef="{self.numbers(0.4, 1.2)}"/>' for j in joints)
            return f'<fixed name="{name}" {traits(-0.1, 0.15)} {more}>{terms}</fixed>'

        sites = [f'<site site="{name}"/>' for name in ("near", "far", "base", *self.bodies[-2:])]
        return f"""{fixed("chain", self.chain, f'armature="{0.02 * (self.seed % 4 == 1)}"')}
            {fixed("branches", [self.joints[0], self.chain[0]], 'actuatorfrcrange="-0.4 0.5"')}
            <spatial name="rope" {traits(0.1, 0.9)}>{sites[2]}{sites[0]}{sites[3]}
              <pulley divisor="2"/>{sites[0]}{sites[4]}</spatial>
            <spatial name="belt" {traits(0.1, 0.38)}>
              {sites[0]}<geom geom="post" {self.pick('sidesite="side"', "")}/>{sites[1]}</spatial>
            <spatial name="sling" stiffness="3">
              {sites[2]}<geom geom="knob" {self.pick('sidesite="side"', "")}/>{sites[1]}
            </spatial>"""

    def equalities(self):
        one, two, three = self.bodies[-1], self.bodies[-2], self.bodies[1]
        anchor, soft = f'anchor="{self.numbers(-0.1, 0.1, 3)}"', 'solref="0.1 1" solimp="0.1 0.2 1"'
        quartic = "0 0.8 0.3 -0.2 0.1"
        choices = [
            f'<connect body1="{one}" body2="{three}" {anchor} {self.softness()}/>',
            f'<weld body1="{two}" body2="{three}" {anchor} torquescale="0.2" {self.softness()}/>',
            f'<joint joint1="{self.joints[0]}" joint2="{self.chain[0]}" polycoef="{quartic}"/>',
            '<tendon tendon1="chain" tendon2="belt" polycoef="0 0.5 0.2 0 0" solref="0.03 1"/>',
            f'<connect site1="base" site2="{two}" {soft}/>',
            f'<weld site1="{one}" site2="{three}" torquescale="0.1" {soft}/>',
            f'<weld body1="mocap" body2="{one}" relpose="0 0 0.2 1 0.2 0 0" {soft}/>',
            f'<joint joint1="{self.chain[1]}" polycoef="0.02 0 0 0 0"/>',
            '<tendon tendon1="branches" polycoef="0.03 0 0 0 0"/>',
        ]
        chosen = [choices[(2 * self.seed + i) % len(choices)] for i in range(3)]
        chosen[2] = chosen[2].replace("/>", ' active="false"/>')
        return "".join(chosen[2 * self.is_alone :])

    def actuators(self):
        text = "".join(map(self.actuator, range(3)))
        gears = [f'gear="{self.numbers(-1, 1, 6)}"' for _ in range(5)]
        early = self.maybe('actearly="true"')
        rotor = f'armature="{0.01 * (self.seed % 4 == 1)}" damping="0.05"'
        text += f"""
            <position joint="{self.joints[0]}" kp="4" kv="0.1" timeconst="0.02" gear="1.5"
                      armature="0.004" damping="0.03"/>
            <intvelocity joint="{self.chain[0]}" kp="5" actrange="-0.05 0.04"/>
            <general joint="{self.joints[1]}" dyntype="filter" dynprm="0.03" {early}/>
            <position name="winch" tendon="chain" kp="3" kv="0.2" gear="1.3" {rotor}/>
            <position tendon="branches" kp="2" kv="0.1" forcerange="-0.3 0.6"/>
            <motor tendon="branches" gear="-0.7"/>
            <velocity tendon="belt" kv="0.4" forcerange="-0.3 0.3"/><motor tendon="rope"/>
            <position name="wrist" joint="{self.balls[0]}" kp="0.4" kv="0.02" {gears[0]}/>
            <velocity jointinparent="{self.balls[-1]}" kv="0.05" {gears[1]} armature="0.002"/>
            <velocity name="jet" site="{self.bodies[-1]}" kv="0.1" {gears[2]}/>"""
        if not self.is_alone:
            text += f'<velocity joint="loose0" kv="0.02" {gears[3]}/>'
            text += f'<general jointinparent="loose1" gainprm="0.05" {gears[4]}/>'
        return text

    def more_sensors(self):
        text = f'<ballquat joint="{self.balls[0]}"/><ballangvel joint="{self.balls[0]}"/>'
        text += '<e_potential/><e_kinetic/><tendonactuatorfrc tendon="branches"/>'
        for what in ("pos", "vel", "frc"):
            text += "".join(f'<actuator{what} actuator="{a}"/>' for a in ("winch", "wrist", "jet"))
            text += "".join(f'<jointlimit{what} joint="{j}"/>' for j in self.limited[:3])
            text += f'<tendonlimit{what} tendon="chain"/>'
        text += "".join(
            f'<tendonpos tendon="{t}"/><tendonvel tendon="{t}"/>' for t in ("belt", "sling")
        )
        for body in ("root", self.bodies[-1], "world"):
            text += "".join(
                f'<subtree{what} body="{body}"/>' for what in ("com", "linvel", "angmom")
            )
        for site in (*self.bodies[:3], *self.bodies[-3:]):
            text += "".join(f'<{what} site="{site}"/>' for what in ("touch", "force", "torque"))
            text += f'<rangefinder site="{site}" data="dist dir origin point normal depth"/>'
            text += f'<insidesite site="{site}" {self.frame("obj")}/>'
        text += '<force site="near"/><torque site="far"/><magnetometer site="far"/>'
        text += '<rangefinder site="far" cutoff="0.3"/>'
        for what in ("distance", "normal", "fromto"):
            text += f'<{what} site1="far" site2="base" cutoff="2"/>'
            text += f'<{what} geom1="floor" body2="{self.bodies[1]}" cutoff="0.2"/>'
        text += f'<distance site1="{self.bodies[0]}" geom2="{self.round_geoms[-1]}" cutoff="1"/>'
        for match in (
            "",
            'subtree2="root"',
            'subtree1="root" geom2="floor"',
            f'site="{self.bodies[0]}"',
        ):
            text += f'<contact {match} num="2"/>'
            text += f'<contact {match} data="{CONTACT_DATA}" reduce="netforce"/>'
            for reduce in ("mindist", "maxforce"):
                data = f"{CONTACT_DATA} linvel angvel"
                text += f'<contact {match} data="{data}" reduce="{reduce}" num="2"/>'
        return text + '<contact geom1="floor" data="dist pos normal" num="3"/>'


def random_model(seed, obstacle=None):
    return (RandomModel if seed < 8 else RandomMachine)(seed, obstacle).model
