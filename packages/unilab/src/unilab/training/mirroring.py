"""Finds how a task's action and observations mirror from left to right, by trying it out.

No term has to say. The joints' mirror follows from the model. Then pairs of envs are stepped from
mirrored states, and each number that one of a pair gives is looked for in the other.
"""

import logging
from collections.abc import Callable, Sequence
from itertools import product
from math import inf
from typing import Any, TypeVar

import torch
from torch import Tensor

from unilab.base.env_config import EnvCfg, SlopesCfg, TerrainCfg, enabled
from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_from_euler, quat_mul
from unilab.base.schema import Cfg
from unilab.base.threads import one_torch_thread
from unilab.config.schema import Config
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv, build_env
from unilab.managers.term import TermSpec
from unilab.rl.algos.ppo import OnPolicyCfg
from unilab.rl.env import EnvShape
from unilab.rl.symmetry import Mirror, Symmetry
from unilab.scene.entity import Entity
from unisim import Reading, ResetTerm

C = TypeVar("C", bound=Cfg)

_PAIRS = 96
_MISMATCH = 0.2  # Unrelated numbers have about 0.7, and a real robot's two sides about 0.01.
_JOINTS_APART_M = 0.01
_FLIP, _FLIP_SPIN = torch.tensor([1.0, -1.0, 1.0]), torch.tensor([-1.0, 1.0, -1.0])


class _NoMirrorError(Exception):
    pass


def symmetry_for(cfg: Config, shape: EnvShape) -> Symmetry | None:
    """As `algo.symmetry` asks."""
    if not isinstance(cfg.algo, OnPolicyCfg) or not cfg.algo.symmetry:
        return None
    try:
        if cfg.algo.actor.func or cfg.algo.critic.func:
            raise _NoMirrorError("only the built-in networks can be tied")
        if cfg.algo._memory[0] or cfg.algo.actor.images or cfg.algo.critic.images:
            raise _NoMirrorError("a network with a memory or an image cannot be tied")
        probe = _without_chance(cfg.env).with_envs(1).with_envs(2 * max(_PAIRS, shape.action_dim))
        with build_env(probe, threads=1) as env:
            if (env.action_dim, env.observation_dims) != (shape.action_dim, shape.observation_dims):
                raise _NoMirrorError("the size of a term depends on the terrain or on an event")
            return _find_symmetry(env, trusting=cfg.algo.symmetry != "auto")
    except Exception as error:  # a user's term may need what the trial lacks
        cause = str(error)
        if not isinstance(error, _NoMirrorError):
            cause = f"a trial without events and curricula failed ({error})"
        if cfg.algo.symmetry != "auto":
            raise ConfigError(f"algo.symmetry: {cause}; mend that, or set it to false") from None
        logging.getLogger("unilab").info(f"Learning without left-right symmetry: {cause}.")
        return None


def _without_chance(cfg: EnvCfg) -> EnvCfg:
    """Nothing random and no delays. A terrain becomes ramps along x, which are symmetric."""

    def changed(table: dict[str, C | None], **update: Any) -> dict[str, C]:
        return {name: each.model_copy(update=update) for name, each in enabled(table).items()}

    scene = cfg.scene
    if scene.ground and scene.ground.terrain:
        ramps = TerrainCfg(levels=1, slopes=SlopesCfg(angle_deg=(10, 10)))
        scene = scene.model_copy(
            update={"ground": scene.ground.model_copy(update={"terrain": ramps})}
        )
    update = {
        "scene": scene,
        "actions": changed(cfg.actions, delay_s=None),
        "commands": changed(cfg.commands, resample_s=None),
        "events": {},
        "curriculum": {},
    }
    return cfg.model_copy(update=update)


@torch.no_grad()
@one_torch_thread()
def _find_symmetry(env: ManagerBasedRlEnv, trusting: bool) -> Symmetry:
    """Unless `trusting`, a user's reward or termination must show its symmetry by varying."""
    env.rewards.weights.fill_(1)
    ways = {
        env.commands.specs[name].key: term.mirrors() for name, term in env.commands.terms.items()
    }
    for key in (key for key, found in ways.items() if not found):
        raise _NoMirrorError(f"{key} does not say how it mirrors, in a method `mirrors`")
    joints = {entity: _mirror_of_joints(entity) for entity in env.scene.entities.values()}
    action = _mirror_of_action(env, joints)
    if torch.equal(action(ramp := torch.arange(1.0, env.action_dim + 1)), ramp):
        raise _NoMirrorError("the action has no left and right")

    trials = [_try_pairs(env, joints, action, chosen) for chosen in product(*ways.values())]
    values, outcomes = min(trials, key=lambda trial: sum(map(_unlikeness, trial[1].values())))
    for spec in (*env.rewards.specs.values(), *env.terminations.specs.values()):
        if not _unlikeness(outcome := outcomes[spec.key]) < _MISMATCH:
            raise _NoMirrorError(f"{spec.key} treats left and right differently")
        if not (trusting or _is_stock(spec) or (outcome != outcome[0]).any()):
            raise _NoMirrorError(f"{spec.key} never varied in a trial (`true` takes it on trust)")
    groups = {group: _mirror_of_group(env, group, values) for group in env.observation_dims}
    return Symmetry(action, groups)


def _mirror_of_joints(entity: Entity) -> Mirror:
    """In the default pose, and about the plane of the root's x and z axes."""
    if entity.layout.other_joints:
        raise _NoMirrorError(f"{entity.name} has a ball joint or a loose body")
    frame, joints = entity.root_matrix_w[0], entity.layout.joints
    anchors = (entity.joint_anchor_w[0] - entity.root_pos_w[0]) @ frame
    axes = entity.joint_axis_w[0] @ frame
    slides = torch.tensor([joint.kind == "slide" for joint in joints], dtype=torch.bool)
    cosines = axes @ (axes * torch.where(slides[:, None], _FLIP, _FLIP_SPIN)).T
    apart = (anchors[:, None] - anchors * _FLIP).norm(dim=2) / _JOINTS_APART_M
    costs = torch.maximum(apart, (1 - cosines.abs()) * 100) + (slides[:, None] != slides) * 1e3
    names = [f"{entity.name}'s joint {joint.name!r}" for joint in joints]
    return _pair_up(torch.where(cosines > 0, costs, inf), costs, names)


def _mirror_of_action(env: ManagerBasedRlEnv, joints: dict[Entity, Mirror]) -> Mirror:
    """From how the joints answer each number of the action, pushed one way and the other."""
    size, speeds = env.action_dim, list[Tensor]()
    _start_from(env, *(env.bridge.read(r)[:1].clone() for r in (Reading.QPOS, Reading.QVEL)))
    pushes = torch.eye(env.num_envs // 2, size) / 2
    env.step(
        torch.cat([pushes, -pushes]),
        lambda: speeds.append(torch.cat([entity.joint_vel for entity in joints], 1)),
    )
    answers = torch.nn.functional.normalize(torch.sub(*speeds[0].chunk(2))[:size])
    cosines = answers @ Mirror.joined(list(joints.values()))(answers).T
    names = [env.actions.specs[n].key for n, t in env.actions.terms.items() for _ in range(t.dim)]
    return _pair_up((1 - cosines) / _MISMATCH, (1 + cosines) / _MISMATCH, names)


def _try_pairs(
    env: ManagerBasedRlEnv,
    joints: dict[Entity, Mirror],
    action: Mirror,
    commands: Sequence[Callable[[], None]],
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """One step of mirrored halves: the observation terms' values, and the other terms'."""
    half = env.num_envs // 2

    def draw(size: int, reach: float) -> Tensor:
        return (2 * env.rand(size)[:half] - 1) * reach

    env.reset()
    qpos, qvel = (env.bridge.read(r)[:half].repeat(2, 1) for r in (Reading.QPOS, Reading.QVEL))
    for entity, mirror in joints.items():
        layout, start = entity.layout, entity.start_joint_pos[:half]
        reaches = torch.tensor([0.1 if joint.kind == "slide" else 1.0 for joint in layout.joints])
        offsets, speeds = (draw(len(reaches), reach) * reaches for reach in (0.15, 1.0))
        positions = torch.cat([start + offsets, start + mirror(offsets)])
        qpos[:, [joint.qpos for joint in layout.joints]] = positions
        qvel[:, [joint.dof for joint in layout.joints]] = torch.cat([speeds, mirror(speeds)])
        if (at := layout.root_qpos) is not None and (dof := layout.root_dof) is not None:
            turn = quat_from_euler(draw(3, 1) * torch.tensor([0.15, 0.15, 3.0]))
            pos, quat = qpos[:half, at : at + 3], qpos[:half, at + 3 : at + 7]
            pose = torch.cat([pos + draw(3, 0.04), quat_mul(turn, quat)], 1)
            flips = torch.cat([_FLIP, torch.ones(1), _FLIP_SPIN])
            qpos[:, at : at + 7] = torch.cat([pose, pose * flips])
            velocity = draw(6, 0.5)
            qvel[:, dof : dof + 6] = torch.cat(
                [velocity, velocity * torch.cat([_FLIP, _FLIP_SPIN])]
            )
    _start_from(env, qpos, qvel)
    for term in env.commands.terms.values():  # An event may steer what is never drawn.
        term.value[:half] += draw(term.value.shape[1], 0.3) * (term.value == term.value[0]).all(0)
    for mirror_command in commands:
        mirror_command()

    values, outcomes = dict[str, Tensor](), dict[str, Tensor]()

    def watch() -> None:
        values.update({key: v.float().clone() for key, v in env.observer.compute_terms().items()})
        for spec, rate in zip(env.rewards.specs.values(), env.rewards.rates, strict=True):
            outcomes[spec.key] = rate.clone()
        for name, fired in env.terminations.fired.items():
            outcomes[env.terminations.specs[name].key] = fired.float()

    pushes = draw(env.action_dim, 0.5)
    env.step(torch.cat([pushes, action(pushes)]), watch)
    return values, outcomes


def _unlikeness(outcome: Tensor) -> float:
    return float(_misfits(*outcome[:, None].chunk(2)))


def _is_stock(spec: TermSpec[Any]) -> bool:
    return getattr(spec.func, "__module__", "").startswith("unilab.terms.")


def _start_from(env: ManagerBasedRlEnv, qpos: Tensor, qvel: Tensor) -> None:
    everyone = torch.ones(env.num_envs, dtype=torch.bool)
    env.transaction.restart(everyone)
    for term, rows in ((ResetTerm.QPOS, qpos), (ResetTerm.QVEL, qvel)):
        env.transaction.write_state(term, everyone, slice(None), rows)
    env.transaction.commit()
    for manager in (env.actions, env.motors, env.rewards):
        manager.reset(everyone)


def _mirror_of_group(env: ManagerBasedRlEnv, group: str, values: dict[str, Tensor]) -> Mirror:
    """A number and its partner must also be scaled, clipped and remembered alike."""
    specs = list(env.observer.group_specs[group].values())
    owners = [spec for spec in specs for _ in range(values[spec.key].shape[1])]
    seen = torch.cat(
        [values[s.key].clamp(*s.cfg.clip or (-inf, inf)) * s.cfg.scale for s in specs], 1
    )
    for spec, is_still, value in zip(owners, (seen == seen[0]).all(0), seen[0], strict=True):
        if is_still and (value == 0 or (seen[0] == value).sum() > 1):
            raise _NoMirrorError(f"a part of {spec.key} never varied in a trial")
    plain, mirrored = seen.chunk(2)
    depths = torch.tensor([spec.cfg.history for spec in owners])
    bounds = torch.tensor([s.cfg.clip or (-inf, inf) for s in owners]) * torch.tensor(
        [[s.cfg.scale or 1.0] for s in owners]
    )
    alike, opposed = (
        _misfits(mirrored, sign * plain) / _MISMATCH
        + (depths[:, None] != depths)
        + (bounds.sort().values[:, None] != (sign * bounds).sort().values).any(2)
        for sign in (1, -1)
    )
    mirror = _pair_up(alike, opposed, [spec.key for spec in owners])

    places, first = list[Tensor](), 0  # of each number's slots in the group, the oldest first
    for spec in specs:
        size, depth = values[spec.key].shape[1], spec.cfg.history
        places += (first + torch.arange(depth * size).view(depth, size)).unbind(1)
        first += depth * size
    whole = Mirror(torch.arange(first), torch.ones(first))
    for own, source, sign in zip(places, mirror.sources, mirror.signs, strict=True):
        whole.sources[own], whole.signs[own] = places[source], sign
    return whole


def _misfits(a: Tensor, b: Tensor) -> Tensor:
    """How unlike each column of `a` is to each of `b`, against how much the two vary."""
    spreads = [(each - each.mean(0)).abs().sum(0) + 1e-4 * each.abs().sum(0) for each in (a, b)]
    return torch.cdist(a.T, b.T, p=1) / (spreads[0][:, None] + spreads[1] + 1e-12)


def _pair_up(alike: Tensor, opposed: Tensor, names: Sequence[str]) -> Mirror:
    """The best fits first, from each pair's cost with either sign. It must be under 1."""
    alike, opposed = (torch.maximum(costs, costs.T) for costs in (alike, opposed))
    costs, sources = torch.minimum(alike, opposed), [-1] * len(names)
    fits = (costs < 1).nonzero()
    for i, j in fits[costs[tuple(fits.T)].argsort(stable=True)].tolist():
        if sources[i] == sources[j] == -1:
            sources[i], sources[j] = j, i
    if -1 in sources:
        raise _NoMirrorError(f"{names[sources.index(-1)]} has no mirror image")
    chosen = torch.tensor(sources, dtype=torch.int64)
    is_alike = (alike <= opposed)[torch.arange(len(names)), chosen]
    return Mirror(chosen, torch.where(is_alike, 1.0, -1.0))
