"""Terms for reaching: each tip of a fixed robot goes to a goal of its own."""

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_to_matrix, rotate
from unilab.base.schema import ALL, Names, Positive, Vec3
from unilab.base.tensors import as_index, assign, may_have
from unilab.managers.command import CommandTerm
from unilab.managers.env import Env
from unilab.managers.score import ScoreTerm
from unisim import Marker

_DRAWS = 8


class ReachableGoals(CommandTerm):
    """Where the tips would be, in the world, with `joints` drawn at random within their limits.

    `tips` gives each tip's body and its place in that body's frame. A hinge is drawn within
    `angle` of the default pose, and a slide within `distance`. A pose with a tip lower than
    `above`, as under a floor, is drawn again.
    """

    def __init__(
        self,
        env: Env,
        tips: dict[str, Vec3],
        joints: Names = ALL,
        angle: Positive = 0.8,
        distance: Positive = 0.2,
        marker_radius: Positive = 0.02,
        entity: str = "robot",
        above: float | None = None,
    ) -> None:
        self._above = above
        self._robot = robot = env.scene[entity]
        if not tips:
            raise ConfigError("there are no tips; give a body and a place, as {hand: [0, 0, 0.1]}")
        bodies = [robot.find_one("body", body) for body in tips]
        self._bodies, self._radius = as_index(bodies, env.device), marker_radius
        self._places = torch.tensor(list(tips.values()), device=env.device)
        chains = [robot.bodies_up_from(robot.layout.bodies[body].column) for body in bodies]
        if robot.layout.root_qpos is not None and any(robot.layout.root_body in c for c in chains):
            raise ConfigError(f"{entity} floats, and these goals need `base: fixed`")
        ids = sorted(robot.find("joint", joints))
        parts = [robot.layout.joints[place] for place in ids]
        self._slides = [joint.kind == "slide" for joint in parts]
        moves = [[joint.body in chain for chain in chains] for joint in parts]
        self._moves = torch.tensor(moves, device=env.device)

        # Any one pose tells all others: turn the tips about each joint's axis there, last first.
        self._tips = self.tip_pos_w()
        self._axes, self._anchors = robot.joint_axis_w[:, ids], robot.joint_anchor_w[:, ids]
        spread = torch.tensor([distance if s else angle for s in self._slides], device=env.device)
        low, high = robot.joint_limits[:, ids].unbind(-1)
        middle = robot.default_joint_pos[:, ids]
        self._low, self._high = (
            (middle + sign * spread).clamp(low, high) - robot.joint_pos[:, ids] for sign in (-1, 1)
        )
        self.value = env.buffer("value", 3 * len(tips))

    def tip_pos_w(self) -> Tensor:
        """(num_envs, tips, 3)"""
        turns = quat_to_matrix(self._robot.body_quat_w[:, self._bodies])
        return self._robot.body_pos_w[:, self._bodies] + rotate(turns, self._places)

    def offsets_w(self) -> Tensor:
        """From each tip to its goal, (num_envs, tips, 3)."""
        return self.value.unflatten(1, (-1, 3)) - self.tip_pos_w()

    def resample(self, env: Env, mask: Tensor) -> None:
        for _ in range(_DRAWS):
            goals = self._draw(env)
            assign(self.value, mask, goals.flatten(1))
            if self._above is None or not may_have(
                mask := mask & (goals[..., 2] < self._above).any(1)
            ):
                break

    def _draw(self, env: Env) -> Tensor:
        changes = torch.lerp(self._low, self._high, env.rand(len(self._slides)))
        changes, goals = (changes[..., None] * self._moves)[..., None], self._tips
        for joint in reversed(range(len(self._slides))):
            axis, change = self._axes[:, joint, None], changes[:, joint]
            if self._slides[joint]:
                goals = goals + change * axis
            else:  # Rodrigues' formula
                across = torch.linalg.cross(axis, goals - self._anchors[:, joint, None])
                inward = torch.linalg.cross(axis, across)
                goals = goals + change.sin() * across + (1 - change.cos()) * inward
        return goals

    def markers(self, env: Env, env_id: int) -> list[Marker]:
        goals = self.value[env_id].view(-1, 3).tolist()
        return [Marker((x, y, z), self._radius, (0.1, 0.8, 0.2, 0.5)) for x, y, z in goals]


def goal_offsets(env: Env, command: str = "goals") -> Tensor:
    """From each tip to its goal, in the world's frame."""
    return env.commands.of_type(command, ReachableGoals).offsets_w().flatten(1)


def near_goals(env: Env, std: Positive, command: str = "goals") -> Tensor:
    """The mean over the tips of exp(-distance to the goal / std)."""
    distances = env.commands.of_type(command, ReachableGoals).offsets_w().norm(dim=2)
    return (distances * (-1 / std)).exp().mean(1)


class GoalDistance(ScoreTerm):
    """The tips' mean distance from their goals at the end of an episode, m."""

    def __init__(self, env: Env, command: str = "goals") -> None:
        self._goals = env.commands.of_type(command, ReachableGoals)
        self._distance = env.buffer("distance")

    def update(self, env: Env, running: Tensor) -> None:
        assign(self._distance, running, self._goals.offsets_w().norm(dim=2).mean(1))

    def result(self, envs: Tensor) -> float:
        return float(self._distance[envs].nanmean())


class GoalsReached(GoalDistance):
    """Share of episodes that end with the tips, on average, within `distance` of their goals."""

    def __init__(self, env: Env, distance: Positive = 0.02, command: str = "goals") -> None:
        super().__init__(env, command)
        self._within = distance

    def result(self, envs: Tensor) -> float:
        return float((self._distance[envs] < self._within).float().mean())
