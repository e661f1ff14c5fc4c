"""The command that plays clips. The other tracking terms read their errors from it."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from unilab.base.errors import ConfigError
from unilab.base.rotations import (
    quat_from_rotation_vector,
    quat_mul,
    quat_to_matrix,
    rotate_back,
)
from unilab.base.schema import ALL, Names, NonNegative, Share
from unilab.base.tensors import assign, columns, constant
from unilab.managers.command import CommandTerm
from unilab.managers.env import Env
from unilab.motion.library import read_library
from unilab.terms.motion.errors import TrackingErrors, tracking_errors
from unisim import Marker, Skeleton

_RUN_UP_S = 1.5  # an episode starts up to this long before the frame that was drawn
_MEMORY_S = 4.0  # of simulated time, in which a failure fades by 1/e


class Motion(CommandTerm):
    """The joint angles and speeds of the clip's frame that the next step is to reach.

    A reset puts the robot into a frame of the clip, ± the noises (rad; m/s and rad/s at the root).
    That is the first frame with `from_start`. Otherwise `failure_share` of the episodes start just
    before a recent termination, and the rest anywhere. `bodies` are tracked relative to `anchor`.

    `motion_file` may be a folder or a glob of clips. Starts are then drawn from the frames of all,
    or with `from_start` the envs take the clips in turn.
    """

    def __init__(
        self,
        env: Env,
        motion_file: Path,
        anchor: str,
        bodies: Names = ALL,
        entity: str = "robot",
        from_start: bool = False,
        failure_share: Share = 0.5,
        joint_noise: NonNegative = 0.0,
        rotation_noise: NonNegative = 0.0,
        velocity_noise: NonNegative = 0.0,
    ) -> None:
        if env.scene.terrain is not None:
            raise ConfigError("a clip is played on flat ground; set env.scene.ground.terrain=null")
        self._env, self.robot = env, env.scene[entity]
        skeleton = _skeleton(env, entity)
        places = [self.robot.find_one("body", anchor), *self.robot.find("body", bodies)]
        self.bodies = list(dict.fromkeys(places))
        """The tracked bodies' places in the entity, the anchor's first."""
        if len(self.bodies) < 2:
            raise ConfigError("`bodies` has only the anchor; name the bodies to track")
        count = len(self.robot.layout.bodies)
        blocks = torch.arange(13 * count).split([3 * count, 4 * count, 6 * count])
        by_body = torch.cat([block.view(count, -1) for block in blocks], 1)
        self._state_columns = by_body[self.bodies].flatten().to(env.device)

        library = read_library(motion_file, skeleton, 1 / env.step_dt, self.bodies)
        self.clip_names, lengths = library.names, library.lengths.to(env.device)
        self.clip_bodies, self.clip_joints, self.clip_root = (
            table.to(env.device) for table in (library.bodies, library.joints, library.root)
        )
        self.firsts, self.lasts = lengths.cumsum(0) - lengths, lengths.cumsum(0) - 1
        """Each clip's first and last row in those tables."""
        self._clip_of_row = torch.repeat_interleave(library.lengths).to(env.device)
        env.max_episode_steps = min(env.max_episode_steps, int(library.lengths.max()) - 1)

        self._from_start, self._failure_share = from_start, failure_share
        count = len(skeleton.joint_names)
        self._noise = (rotation_noise,) * 3 + (velocity_noise,) * 6 + (joint_noise,) * count
        self.failures = env.keep("failures", torch.zeros(len(self.clip_root)))
        self.frame = env.buffer("frame", dtype=torch.int64)
        self.value = env.buffer("value", 2 * count)
        self._body_states()  # asks the backend for the readings now, not in the first step

    @property
    def clip(self) -> Tensor:
        """Which clip each env plays."""
        return self._clip_of_row.index_select(0, self.frame)

    @property
    def last_frame(self) -> Tensor:
        """The `frame` at which each env's clip ends."""
        return self.lasts.index_select(0, self.clip)

    def resample(self, env: Env, mask: Tensor) -> None:
        start = self._next_starts(env) if self._from_start else self._draw_starts(env)
        chosen = env.chosen(mask)
        root, joints = self.clip_root[chosen.take(start)], self.clip_joints[chosen.take(start)]
        draws = chosen.uniform(env.rng, *[(-1.0, 1.0)] * len(self._noise))
        noise = draws * constant(self._noise, env.device)
        quat = quat_mul(quat_from_rotation_vector(noise[:, :3]), root[:, 3:7])
        velocity = root[:, 7:] + noise[:, 3:9]
        pos, vel = joints.chunk(2, dim=1)
        robot = self.robot
        spin_b = rotate_back(quat_to_matrix(quat), velocity[:, 3:])
        pos = (pos + noise[:, 9:]).clamp_(*chosen.take(robot.joint_limits).unbind(-1))
        robot.write_root_pose(mask, chosen.spread(root[:, :3]), chosen.spread(quat))
        robot.add_root_velocity(mask, chosen.spread(velocity[:, :3]), chosen.spread(spin_b))
        robot.write_joint_state(mask, chosen.spread(pos), chosen.spread(vel))
        assign(self.frame, mask, start + 1)
        self._show()

    def advance(self, env: Env) -> None:
        self.failures.mul_(1 - env.step_dt / _MEMORY_S)
        self.failures.index_add_(0, self.frame, env.terminations.terminated.float())
        torch.minimum(self.frame + 1, self.last_frame, out=self.frame)
        self._show()

    def errors(self) -> TrackingErrors:
        """Of the present state against `frame`, worked out once."""
        derived = self._env.bridge.derived
        if (self, "errors") not in derived:
            wanted = self.clip_bodies.index_select(0, self.frame)
            derived[self, "errors"] = tracking_errors(self._body_states(), wanted)
        errors: TrackingErrors = derived[self, "errors"]
        return errors

    def anchor_b(self) -> Tensor:
        """(num_envs, 5, 3): the clip's anchor at `frame`, in the frame of the robot's anchor.

        The rows are its position, its x and y axes, and its linear and angular velocity.
        """
        derived = self._env.bridge.derived
        if (self, "anchor") not in derived:
            wanted, anchor = self.clip_bodies[:, 0].index_select(0, self.frame), self.bodies[0]
            clip_axes = quat_to_matrix(wanted[:, 3:7])
            offset = wanted[:, :3] - self.robot.body_pos_w[:, anchor]
            rows = offset, clip_axes[..., 0], clip_axes[..., 1], wanted[:, 7:10], wanted[:, 10:]
            axes = quat_to_matrix(self.robot.body_quat_w[:, anchor])
            derived[self, "anchor"] = torch.stack([rotate_back(axes, row) for row in rows], 1)
        seen: Tensor = derived[self, "anchor"]
        return seen

    def markers(self, env: Env, env_id: int) -> list[Marker]:
        """A green ball where the clip has each tracked body."""
        points = self.clip_bodies[int(self.frame[env_id]) - 1, :, :3].tolist()
        return [Marker((x, y, z), 0.035, (0.1, 0.8, 0.2, 0.6)) for x, y, z in points]

    def _body_states(self) -> Tensor:
        parts = (self.robot.body_pos_w, self.robot.body_quat_w, self.robot.body_vel_w)
        return columns(torch.cat([part.flatten(1) for part in parts], 1), self._state_columns).view(
            self._env.num_envs, -1, 13
        )

    def _next_starts(self, env: Env) -> Tensor:
        """Only before the first episode is `frame` 0."""
        self.frame.clamp_(max=len(self.failures) - 1)  # a checkpoint's may be of a longer motion
        own = torch.arange(env.num_envs, device=env.device)
        turn = torch.where(self.frame == 0, own, self.clip + env.num_envs)
        return self.firsts[turn % len(self.firsts)]

    def _draw_starts(self, env: Env) -> Tensor:
        """Run-ups that would begin before a clip begin at its first frame, which gets its due."""
        share, rows = self._failure_share, len(self.failures)
        recent = self.failures + 1e-6  # all frames alike, until something fails
        chances = recent.mul_(share / recent.sum()).add_((1 - share) / rows)
        place, run_up = env.rand(2).T.contiguous()
        drawn = torch.searchsorted(chances.cumsum(0), place).clamp_(max=rows - 1)
        clip, start = self._clip_of_row[drawn], drawn - (run_up * _RUN_UP_S / env.step_dt).long()
        return start.clamp_(self.firsts[clip], self.lasts[clip] - 1)

    def _show(self) -> None:
        torch.index_select(self.clip_joints, 0, self.frame, out=self.value)
        for key in ("errors", "anchor"):
            self._env.bridge.derived.pop((self, key), None)


def _skeleton(env: Env, name: str) -> Skeleton:
    """With a catalog of robots, the first variant's."""
    entity = next(entity for entity in env.plan.entities if entity.name == name)
    if (variants := env.plan.variants) is not None and variants.entity == name:
        entity = replace(entity, source=variants.sources[0])
    return Skeleton(entity)
