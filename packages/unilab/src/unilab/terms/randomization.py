"""Event terms that randomize the model. Each parameter of type `Draw` is one random quantity.

A draw applies to the nominal value of that env's variant, so it never drifts. Several terms on one
value combine in the order of the config. A draw that could make a value impossible is refused.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from unilab.base.draw import Draw
from unilab.base.errors import ConfigError
from unilab.base.reset_state import Layer
from unilab.base.schema import ALL, Names
from unilab.base.tensors import as_index, assign, constant
from unilab.managers.env import Env
from unilab.managers.term import Term
from unilab.scene.entity import Entity
from unisim import Joint, Part, ResetTerm

Axes = Literal["x", "y", "z", "xy", "xz", "yz", "xyz"]

_SIGNED = (ResetTerm.BODY_COM, ResetTerm.GRAVITY)
_ABOVE_ZERO = (ResetTerm.BODY_MASS, ResetTerm.BODY_INERTIA, ResetTerm.GEOM_SIZE)

_SERVOS = ("position", "velocity")


class _Randomizer(Term):
    _draws: tuple[tuple[Draw, Layer, tuple[int, ...], Tensor | None], ...] = ()

    def _vary(
        self,
        env: Env,
        draw: Draw | None,
        term: ResetTerm,
        columns: Sequence[int],
        axes: Axes | None = None,
        scales_inertia: bool = False,
    ) -> None:
        """Each column gets a draw for each of `axes`, or without them one for all its numbers."""
        if draw is None:
            return
        if not columns:
            raise ConfigError(f"nothing that it names has a {term.value} to vary")
        layer = env.transaction.add_layer(term, as_index(columns, env.device), scales_inertia)
        nominal = env.bridge.backend.get_reset_term_default(term)[:, columns]
        applies = np.ones(nominal.shape, bool)
        if term in _ABOVE_ZERO:
            applies = nominal > 0  # a massless body stays so, and a sphere has only one size
        if axes is not None:
            applies &= [axis in axes for axis in "xyz"]
        if not applies.any():
            raise ConfigError(f"nothing that it names has a {term.value} to vary")
        least = draw.lowest(nominal)[applies].min()
        if term not in _SIGNED and (least < 0 or (least == 0 and term in _ABOVE_ZERO)):
            raise ConfigError(
                f"it can make {term.value} {least:.3g}; raise the low end of its range"
            )
        shape = tuple(layer.scale.shape)
        if axes is None and len(shape) == 3:
            shape = (*shape[:2], 1)
        where = None if applies.all() else torch.tensor(applies, device=env.device)
        self._draws = (*self._draws, (draw, layer, shape, where))

    def __call__(self, env: Env, mask: Tensor) -> None:
        chosen = env.chosen(mask)
        for draw, layer, shape, where in self._draws:
            sample = draw.sample((chosen.count, *shape[1:]), env.rng, env.device)
            scale, offset = draw.effect(chosen.spread(sample))
            if where is not None:
                scale, offset = torch.where(where, scale, 1.0), torch.where(where, offset, 0.0)
            env.transaction.write_layer(layer, mask, scale, offset)

    def _require_a_draw(self, *names: str) -> None:
        if not self._draws:
            raise ConfigError(f"it draws nothing; set one of the params {', '.join(names)}")


def _bodies(body: Entity, names: Names) -> list[int]:
    return [body.layout.bodies[place].column for place in body.find("body", names)]


def _geoms(body: Entity, geoms: Names, bodies: Names) -> list[int]:
    """The named geoms and all geoms of the named bodies; with neither, all of the entity's."""
    parts: Sequence[Part] = body.layout.geoms
    if geoms or bodies:
        named, carriers = body.find("geom", geoms), _bodies(body, bodies)
        parts = [part for i, part in enumerate(parts) if i in named or part.body in carriers]
    return [part.column for part in parts]


class RandomizeMass(_Randomizer):
    """Body masses, in kg. Inertia follows in proportion unless `scale_inertia` is false."""

    def __init__(
        self,
        env: Env,
        mass: Draw,
        entity: str = "robot",
        bodies: Names = ALL,
        scale_inertia: bool = True,
    ) -> None:
        columns = _bodies(env.scene[entity], bodies)
        self._vary(env, mass, ResetTerm.BODY_MASS, columns, scales_inertia=scale_inertia)


class RandomizeInertia(_Randomizer):
    """Principal moments of inertia, kg m². A body's three share a draw, so they stay possible."""

    def __init__(self, env: Env, inertia: Draw, entity: str = "robot", bodies: Names = ALL) -> None:
        self._vary(env, inertia, ResetTerm.BODY_INERTIA, _bodies(env.scene[entity], bodies))


class RandomizeCom(_Randomizer):
    """Centres of mass, in metres along each body's `axes`."""

    def __init__(
        self, env: Env, com: Draw, entity: str = "robot", bodies: Names = ALL, axes: Axes = "xyz"
    ) -> None:
        self._vary(env, com, ResetTerm.BODY_COM, _bodies(env.scene[entity], bodies), axes)


class RandomizeFriction(_Randomizer):
    """Sliding friction of geoms. A contact takes the larger of two, or that of higher priority.

    `torsion` is the friction against twisting, in metres. With it, the geoms get a `condim` of at
    least 4.
    """

    def __init__(
        self,
        env: Env,
        friction: Draw,
        entity: str = "robot",
        geoms: Names = (),
        bodies: Names = (),
        torsion: Draw | None = None,
    ) -> None:
        columns = _geoms(env.scene[entity], geoms, bodies)
        self._vary(env, friction, ResetTerm.GEOM_FRICTION, columns)
        self._vary(env, torsion, ResetTerm.GEOM_TORSION, columns)


class RandomizeGeomSize(_Randomizer):
    """Sizes of primitive geoms, in metres; one draw for each geom, or for each of its `axes`.

    A mesh keeps its size, and mass does not follow.
    """

    def __init__(
        self,
        env: Env,
        size: Draw,
        entity: str = "robot",
        geoms: Names = (),
        bodies: Names = (),
        axes: Axes | None = None,
    ) -> None:
        self._vary(env, size, ResetTerm.GEOM_SIZE, _geoms(env.scene[entity], geoms, bodies), axes)


class RandomizeJoints(_Randomizer):
    """Joints' passive damping, armature and dry friction."""

    def __init__(
        self,
        env: Env,
        damping: Draw | None = None,
        armature: Draw | None = None,
        friction: Draw | None = None,
        entity: str = "robot",
        joints: Names = ALL,
    ) -> None:
        robot = env.scene[entity]
        chosen: list[Joint] = [robot.layout.joints[place] for place in robot.find("joint", joints)]
        dofs = [joint.dof for joint in chosen]
        self._vary(env, damping, ResetTerm.JOINT_DAMPING, dofs)
        self._vary(env, armature, ResetTerm.JOINT_ARMATURE, dofs)
        self._vary(env, friction, ResetTerm.JOINT_FRICTION, dofs)
        self._require_a_draw("damping", "armature", "friction")


class RandomizePdGains(_Randomizer):
    """Stiffness and damping of the position and velocity servos on `joints`."""

    def __init__(
        self,
        env: Env,
        stiffness: Draw | None = None,
        damping: Draw | None = None,
        entity: str = "robot",
        joints: Names = ALL,
    ) -> None:
        robot = env.scene[entity]
        modelled = {actuator for group in robot.modelled.values() for actuator in group}
        servos = sorted(
            a.column for a in set(robot.actuators_of(joints)) - modelled if a.kind in _SERVOS
        )
        self._vary(env, stiffness, ResetTerm.ACTUATOR_STIFFNESS, servos)
        self._vary(env, damping, ResetTerm.ACTUATOR_DAMPING, servos)
        self._require_a_draw("stiffness", "damping")


class RandomizeMotorStrength(_Randomizer):
    """A factor, nominally 1, on the force that an actuator exerts and on its limit."""

    def __init__(
        self, env: Env, strength: Draw, entity: str = "robot", joints: Names = ALL
    ) -> None:
        actuators = env.scene[entity].actuators_of(joints)
        if fixed := [actuator.name for actuator in actuators if not actuator.tunable]:
            raise ConfigError(
                f"the actuator {fixed[0]!r} has a law of its own, such as a muscle's or a "
                "<dcmotor>'s, with no strength to scale; leave its joint out of `joints`"
            )
        columns = sorted(actuator.column for actuator in actuators)
        self._vary(env, strength, ResetTerm.ACTUATOR_STRENGTH, columns)


class RandomizeGravity(_Randomizer):
    """Gravity, in m/s² along the world's `axes`."""

    def __init__(self, env: Env, gravity: Draw, axes: Axes = "xyz") -> None:
        self._vary(env, gravity, ResetTerm.GRAVITY, range(3), axes)


def _drawn_from_zero(env: Env, draw: Draw, shape: tuple[int, ...]) -> Tensor:
    if draw.scale is not None:
        raise ConfigError("its nominal value is zero, which no scale changes; use add or set")
    return draw.sample(shape, env.rng, env.device).expand(shape)


def randomize_encoder_bias(
    env: Env, mask: Tensor, bias: Draw, entity: str = "robot", joints: Names = ALL
) -> None:
    """An offset in the joints' encoders. The policy sees it, and position servos act on it."""
    robot = env.scene[entity]
    ids, biases = robot.ids("joint", joints), robot.encoder_bias.clone()
    biases[:, ids] = _drawn_from_zero(env, bias, tuple(biases[:, ids].shape))
    assign(robot.encoder_bias, mask, biases)


class ApplyExternalForce(Term):
    """A force (N) and torque (N m) along the world's `axes`, until the next draw or reset.

    They act at the centre of mass of each of `bodies`, or of the root if none is named.
    """

    def __init__(
        self,
        env: Env,
        force: Draw | None = None,
        torque: Draw | None = None,
        entity: str = "robot",
        bodies: Names = (),
        axes: Axes = "xyz",
    ) -> None:
        if force is None and torque is None:
            raise ConfigError("it draws nothing; set one of the params force, torque")
        columns = _bodies(env.scene[entity], bodies) or [env.scene[entity].layout.root_body]
        self._columns, self._draws = as_index(columns, env.device), (force, torque)
        self._shape = (env.num_envs, len(columns), 3)
        self._axes = constant(tuple(float(axis in axes) for axis in "xyz"), env.device)

    def __call__(self, env: Env, mask: Tensor) -> None:
        wrench = env.transaction.staged(ResetTerm.BODY_WRENCH)[:, self._columns].clone()
        for draw, half in zip(self._draws, wrench.split(3, dim=2), strict=True):
            if draw is not None:
                half.copy_(_drawn_from_zero(env, draw, self._shape) * self._axes)
        env.transaction.write_state(ResetTerm.BODY_WRENCH, mask, self._columns, wrench)
