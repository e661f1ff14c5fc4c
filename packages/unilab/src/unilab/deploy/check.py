"""Will a policy survive outside its training? Its ONNX file is tried in plain MuJoCo.

Some worlds hold one command. The others get random commands, the same at every level of each sweep,
while one condition at a time gets worse.
"""

import logging
from dataclasses import dataclass, replace
from math import cos, inf, radians, tau
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unilab.base.errors import ConfigError
from unilab.base.progress import progress_bar
from unilab.config.loading import checked
from unilab.config.schema import Config
from unilab.config.tree import Tree
from unilab.deploy.controller import UNMEASURED, Controller, Floats
from unilab.deploy.motors import motors_in
from unilab.export.policy_file import policy_bytes
from unilab.runs.run_folder import RunFolder
from unisim import ActuatorPlan, Conditions, EntityPlan, Rig, RigPlan, open_rig

SWEEPS = {
    "delay_s": (0.0, 0.02, 0.04, 0.06, 0.08, 0.12),
    "friction": (0.8, 0.4, 0.2, 0.1, 0.05),
    "payload_share": (0.1, 0.25, 0.5, 0.75, 1.0),
    "strength": (0.8, 0.6, 0.5, 0.4, 0.3),
    "push_m_s": (0.5, 1.0, 1.5, 2.0, 3.0),
}
"""Each from easy to hard."""

BREAKS_ABOVE = 0.1
MAX_EPISODES, MAX_SECONDS, MAX_DELAY_S = 1000, 600.0, 1.0

_STEADY = (0.6, 0.3, 0.5)  # forward, sideways and yaw, as far as the task's ranges reach
_COMMAND_S, _PUSH_S, _SETTLE_S = 4.0, 3.0, 2.0

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class _Outcome:
    """With a row for each world. Means are over the time for which it stayed up."""

    fell: NDArray[np.bool_]
    errors: Floats  # of the planar velocity, and of the yaw rate
    velocity: Floats  # once it has settled, as is the joints' speed
    joint_speed: Floats


def check(
    run: RunFolder,
    model: Path | None,
    *,
    delay_s: float,
    add_armature: bool,
    episodes: int,
    seconds: float,
) -> dict[str, Any]:
    for name, value, low, high in (
        ("delay_s", delay_s, 0, MAX_DELAY_S),
        ("episodes", episodes, 1, MAX_EPISODES),
        ("seconds", seconds, 2 * _SETTLE_S, MAX_SECONDS),
    ):
        if not low <= value <= high:
            raise ConfigError(f"{name} is {value}; choose from {low:g} to {high:g}")
    if not isinstance(episodes, int):
        raise ConfigError(f"episodes is {episodes}; choose a whole number")
    stored = run.record()["config"]
    cfg, controller = checked(stored), Controller(policy_bytes(run))
    ranges = np.array([controller.steering[axis] for axis in ("forward", "sideways", "yaw")])
    steady, rng = _steady_commands(ranges), np.random.default_rng(cfg.eval.seed)
    levels = [("delay_s", delay_s), *((name, v) for name in SWEEPS for v in SWEEPS[name])]
    levels = list(dict.fromkeys(levels))

    usual = Conditions(delay_s)
    worlds = [usual if n == "push_m_s" else replace(usual, **{n: v}) for n, v in levels]
    level_of = np.repeat([*range(len(levels)), 0], [*[episodes] * len(levels), len(steady)])
    plan = RigPlan(
        _entity(cfg, controller, model, add_armature),
        controller.pose,
        1 / controller.contract["control_hz"],
        tuple(worlds[level] for level in level_of),
        tuple(controller.imus),
    )
    rig = open_rig(plan)
    for note in rig.notes:
        _log.warning(note)

    def alike_at_each_level(draws: Floats, for_steady: Floats) -> Floats:
        held = np.broadcast_to(for_steady, (len(draws), len(steady), draws.shape[2]))
        return np.concatenate([np.tile(draws, (1, len(levels), 1)), held], axis=1)

    low, high = ranges.T
    commands = rng.uniform(low, high, (int(seconds // _COMMAND_S) + 1, episodes, 3))
    angles = alike_at_each_level(
        rng.uniform(0, tau, (int(seconds // _PUSH_S) + 2, episodes, 1)), np.zeros(1)
    )
    shoves = np.array([value * (name == "push_m_s") for name, value in levels])[level_of, None]
    pushes = shoves * np.dstack([np.cos(angles), np.sin(angles), 0 * angles])
    controller.start(rig, angles[-1, :, 0])
    outcome = _play(rig, controller, cfg, alike_at_each_level(commands, steady), pushes, seconds)

    def scores(level: tuple[str, float]) -> Tree:
        rows = slice(first := levels.index(level) * episodes, first + episodes)
        velocity, yaw_rate = outcome.errors[rows].mean(0).tolist()
        falls = float(outcome.fell[rows].mean())
        return {"fall_rate": falls, "velocity_error": velocity, "yaw_rate_error": yaw_rate}

    sweeps = {n: [{"value": v, **scores((n, v))} for v in values] for n, values in SWEEPS.items()}
    motors = _motors(rig, controller, (level_of == 0) & ~outcome.fell)
    return {
        "model": str(plan.entity.source),
        "mass_kg": rig.mass_kg,
        "timestep_s": rig.timestep_s,
        "delay_s": delay_s,
        "episodes": episodes,
        "seconds": seconds,
        "env_steps": controller.contract["env_steps"],
        **scores(levels[0]),
        "steady": [
            {
                "command": command.tolist(),
                "velocity": outcome.velocity[row].tolist(),
                "joint_speed": float(outcome.joint_speed[row]),
                "fell": bool(outcome.fell[row]),
            }
            for row, command in enumerate(steady, -len(steady))
        ],
        "sweeps": sweeps,
        "breaks_at": {
            name: next((row["value"] for row in rows if row["fall_rate"] > BREAKS_ABOVE), None)
            for name, rows in sweeps.items()
        },
        "motors": motors,
        "too_light": list(rig.too_light),
        "unmeasured": {
            term["name"]: UNMEASURED[term["func"]]
            for term in controller.contract["observations"]
            if term["func"] in UNMEASURED
        },
    }


def _steady_commands(ranges: Floats) -> Floats:
    """Standing, and each way along each axis that the task asks for."""
    tried = np.concatenate([np.diag(_STEADY), -np.diag(_STEADY)])[[0, 3, 1, 4, 2, 5]]
    within = np.where(tried != 0, tried.clip(*ranges.T), 0.0)
    return np.concatenate([np.zeros((1, 3)), within[(within * tried).sum(1) > 0]])


def _entity(cfg: Config, controller: Controller, model: Path | None, rotors: bool) -> EntityPlan:
    """The task's own file comes with what the task says of it, and another as it is."""
    task, robot = cfg.env.scene.entities[controller.entity], controller.robot
    assert task is not None
    drives = controller.drives
    if model is not None:
        drives = _within(drives, model)
    if rotors or model is None:
        armature = dict(zip(robot["joint_names"], robot["armature"], strict=True))
        drives = [replace(drive, armature=armature[drive.joints[0]]) for drive in drives]
    entity = EntityPlan(controller.entity, model, actuators=tuple(drives), scenery=task.scenery)
    if model is not None:
        return entity
    source, catalog = task.source, cfg.env.fixed_model_variants
    if catalog and catalog.variants and catalog.entity == controller.entity:
        sources = {variant.name: variant.source_model_file for variant in catalog.variants}
        source = sources[controller.contract["variant"]]
    return replace(
        entity, source=source, quat=task.quat, base=task.base, self_collision=task.self_collision
    )


def _within(drives: list[ActuatorPlan], model: Path) -> list[ActuatorPlan]:
    """Where the file's motors are weaker than the task's, they stay so."""
    own, weaker = motors_in(model), dict[str, float]()
    for (joint,), limit in ((drive.joints, drive.effort_limit) for drive in drives):
        if own.get(joint, inf) < 0.999 * (limit if isinstance(limit, float) else inf):
            weaker[joint] = own[joint]
    if weaker:
        _log.warning(f"{model.name} has weaker motors than the task on {', '.join(weaker)}")
    return [replace(d, effort_limit=weaker.get(d.joints[0], d.effort_limit)) for d in drives]


def _play(
    rig: Rig, controller: Controller, cfg: Config, commands: Floats, pushes: Floats, seconds: float
) -> _Outcome:
    """`commands` and `pushes` have a table for each of their periods."""
    hz, count = controller.contract["control_hz"], commands.shape[1]
    score = cfg.eval.scores.get("fall_rate")
    limits = score.params if score else {}
    lowest = limits.get("height", rig.root()[0][0] / 2)
    upright = cos(radians(limits.get("limit_deg", 60)))
    up, joints = np.ones(count, bool), [drive.joints[0] for drive in controller.drives]
    whole, settled = np.zeros((count, 3)), np.zeros((count, 5))  # sums, and last a count
    with progress_bar("Checking", (steps := round(seconds * hz)) * count) as bar:
        for step in range(steps):
            number, since = divmod(step, round(_PUSH_S * hz))
            if number and not since:
                rig.push(pushes[number] * up[:, None])
            command = commands[step // round(_COMMAND_S * hz)]
            rig.step(controller.control(command), up)
            height, axes, linear, angular = rig.root()
            velocity = np.column_stack([linear[:, :2], angular[:, 2]])
            error = np.abs(velocity - command)
            up &= ~rig.diverged
            whole[up] += np.column_stack([np.hypot(*error[:, :2].T), error[:, 2], up])[up]
            if step >= _SETTLE_S * hz:
                fidget = np.abs(rig.joints(joints)[1]).mean(1)
                settled[up] += np.column_stack([velocity, fidget, up])[up]
            up &= (height >= lowest) & (axes[:, 2, 2] >= upright)
            bar.update(count)
    whole, settled = (sums / sums[:, -1:].clip(min=1) for sums in (whole, settled))
    return _Outcome(~up, whole[:, :2], settled[:, :3], settled[:, 3])


def _motors(rig: Rig, controller: Controller, worlds: NDArray[np.bool_]) -> dict[str, Tree]:
    """Empty if the robot fell in all of them, since a fall's peaks say little."""
    if not worlds.any():
        return {}
    return {
        drive.joints[0]: {
            "peak_effort": float(rig.peak_effort[worlds, place].max()),
            "effort_limit": float(limit)
            if np.isfinite(limit := rig.effort_limits[place])
            else None,
            "peak_speed": float(rig.peak_speed[worlds, place].max()),
            "speed_limit": controller.speed_limits[place],
        }
        for place, drive in enumerate(controller.drives)
    }
