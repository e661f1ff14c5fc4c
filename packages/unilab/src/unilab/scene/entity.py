"""One robot or object of the scene, as tensors with a row for each env.

Names end in the frame: `_w` is the world's and `_b` the root body's. Every value shows the present
state and is worked out at most once a step. Treat them as read-only, and clone what must outlast
the step. Joints, bodies and sites are in the order of the model file.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Literal, TypeVar

import torch
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.env_config import EntityCfg, enabled
from unilab.base.errors import ConfigError
from unilab.base.reset_state import ResetTransaction
from unilab.base.rotations import quat_mul, quat_to_matrix, rotate, rotate_back
from unilab.base.state import StateStore
from unilab.base.tensors import Index, as_index
from unilab.scene.efforts import Efforts
from unilab.scene.mounts import FreeMount, MocapMount, Mount
from unilab.scene.poses import find_followers, move_followers, settle_pose
from unisim import Actuator, Constant, Joint, Part, PlanError, Reading, ResetTerm, match_names

T = TypeVar("T")
PartKind = Literal["joint", "body", "geom", "site"]


def _once_a_step(method: Callable[..., T]) -> Callable[..., T]:
    @wraps(method)
    def cached(self: "Entity", *arguments: str) -> T:
        return self._bridge.once_a_step(method, self, *arguments)

    return cached


class Entity:
    """Attributes:
    default_joint_pos: the task's `joint_pos`, and the file's reference pose where it is silent.
    start_joint_pos: that, with each joint that follows another where that one puts it.
    joint_limits: (num_envs, joints, 2), infinite where there is none.
    modelled: by their group, the actuators that have a model of the user's.
    encoder_bias: what the robot's encoders add to each joint's true position.
    """

    def __init__(
        self,
        name: str,
        cfg: EntityCfg,
        bridge: Bridge,
        transaction: ResetTransaction,
        state: StateStore,
    ) -> None:
        self.name = name
        self.layout = layout = bridge.backend.layout.entities[name]
        self._bridge = bridge
        self._transaction = transaction
        self._parts: dict[str, Sequence[Joint | Part]] = {
            "joint": layout.joints,
            "body": layout.bodies,
            "geom": layout.geoms,
            "site": layout.sites,
        }
        self._indices: dict[tuple[str, tuple[str, ...]], Index] = {}
        self._root_name = next(b.name for b in layout.bodies if b.column == layout.root_body)
        self.is_movable = layout.root_qpos is not None or self._root_name in layout.mocap
        self._mounts: dict[str | None, Mount] = {}
        self._site_frames: dict[str, tuple[int, Tensor, Tensor]] = {}
        self._qpos = self._index([joint.qpos for joint in layout.joints])
        self._dofs = self._index([joint.dof for joint in layout.joints])
        self._joints = self._index([joint.column for joint in layout.joints])
        self._bodies = self._index([body.column for body in layout.bodies])

        self.joint_names = tuple(joint.name for joint in layout.joints)
        self.modelled = {
            group: [
                replace(actuator, kind=each.kind) for actuator in self.actuators_of(each.joints)
            ]
            for group, each in enabled(cfg.actuators).items()
            if each.model
        }
        as_stated = {a.column: a for actuators in self.modelled.values() for a in actuators}
        self.layout = replace(
            layout, actuators=tuple(as_stated.get(a.column, a) for a in layout.actuators)
        )
        self._efforts = Efforts(self.layout, bridge, transaction)
        self.joint_limits = bridge.table(Constant.JOINT_RANGE)[:, self._joints]
        self._followers = find_followers(layout.joints)
        self.default_joint_pos, self.start_joint_pos = settle_pose(
            transaction.start_qpos,
            cfg.joint_pos,
            layout,
            partial(self.find, "joint"),
            bridge.backend.get_constant(Constant.JOINT_RANGE),
            key=f"env.scene.entities.{name}.joint_pos",
        )
        bias = torch.zeros_like(self.default_joint_pos)
        self.encoder_bias = state.keep(f"{name}.encoder_bias", bias)

    # Names

    def find(self, kind: PartKind, patterns: Sequence[str]) -> list[int]:
        """The places, among this entity's parts of that kind, of those that match."""
        patterns = [patterns] if isinstance(patterns, str) else patterns
        names = [part.name for part in self._parts[kind]]
        try:
            return match_names(patterns, names, kind, self.name)
        except PlanError as error:
            for pattern in patterns:
                if pattern in self.layout.lacking and pattern not in names:
                    raise ConfigError(
                        f"variant {self.layout.lacking[pattern]!r} has no {kind} {pattern!r}; "
                        "a term can name only what every variant has"
                    ) from error
            raise

    def find_one(self, kind: PartKind, name: str) -> int:
        found = self.find(kind, [name])
        if len(found) > 1:
            raise ConfigError(
                f"{name!r} matches {len(found)} {kind} names of {self.name}; name one"
            )
        return found[0]

    def ids(self, kind: PartKind, patterns: Sequence[str]) -> Index:
        """`find` as an index, looked up only once: `joint_pos[:, ids("joint", names)]`."""
        key = (kind, (patterns,) if isinstance(patterns, str) else tuple(patterns))
        if key not in self._indices:
            self._indices[key] = self._index(self.find(kind, patterns))
        return self._indices[key]

    def bodies_up_from(self, column: int) -> list[int]:
        """The columns of a body and of its ancestors in this entity."""
        parents = {body.column: body.body for body in self.layout.bodies}
        chain = [column]
        while parents[chain[-1]] in parents:
            chain.append(parents[chain[-1]])
        return chain

    def actuators_of(self, joints: Sequence[str]) -> list[Actuator]:
        """The actuator of each matching joint, in the joints' order.

        A pattern passes over joints that have no actuator, but must match one that has. Failing
        that, it takes the servos that move its joints through a tendon.
        """
        on_joint = {actuator.joint: actuator for actuator in self.layout.actuators}
        found: list[Actuator] = []
        for pattern in joints:
            names = [self.joint_names[place] for place in self.find("joint", [pattern])]
            own = [on_joint[name] for name in names if name in on_joint] or [
                actuator
                for name in names
                for actuator in self.layout.actuators
                if actuator.linkage and name in actuator.linkage.joints
            ]
            if not own:
                raise ConfigError(
                    f"no joint of {self.name} that matches {pattern!r} has an actuator; "
                    f"add one under env.scene.entities.{self.name}.actuators"
                )
            found += own
        return list(dict.fromkeys(found))

    # The root body

    @property
    def root_pos_w(self) -> Tensor:
        if (start := self.layout.root_qpos) is None:
            return self._bridge.read(Reading.BODY_POS)[:, self.layout.root_body]
        return self._bridge.read(Reading.QPOS)[:, start : start + 3]

    @property
    def root_quat_w(self) -> Tensor:
        if (start := self.layout.root_qpos) is None:
            return self._bridge.read(Reading.BODY_QUAT)[:, self.layout.root_body]
        return self._bridge.read(Reading.QPOS)[:, start + 3 : start + 7]

    @property
    @_once_a_step
    def root_matrix_w(self) -> Tensor:
        return quat_to_matrix(self.root_quat_w)

    @property
    def root_lin_vel_w(self) -> Tensor:
        if (start := self.layout.root_dof) is None:
            return self._bridge.read(Reading.BODY_VEL)[:, self.layout.root_body, :3]
        return self._bridge.read(Reading.QVEL)[:, start : start + 3]

    @property
    @_once_a_step
    def root_lin_vel_b(self) -> Tensor:
        return rotate_back(self.root_matrix_w, self.root_lin_vel_w)

    @property
    def root_ang_vel_b(self) -> Tensor:
        if (start := self.layout.root_dof) is None:
            in_world = self._bridge.read(Reading.BODY_VEL)[:, self.layout.root_body, 3:]
            return rotate_back(self.root_matrix_w, in_world)
        return self._bridge.read(Reading.QVEL)[:, start + 3 : start + 6]

    @property
    @_once_a_step
    def root_ang_vel_w(self) -> Tensor:
        return rotate(self.root_matrix_w, self.root_ang_vel_b)

    @property
    @_once_a_step
    def projected_gravity_b(self) -> Tensor:
        """The direction of straight down."""
        return -self.root_matrix_w[:, 2]

    # Joints, bodies and sites

    @property
    def joint_pos(self) -> Tensor:
        return self._bridge.read(Reading.QPOS)[:, self._qpos]

    @property
    def joint_vel(self) -> Tensor:
        return self._bridge.read(Reading.QVEL)[:, self._dofs]

    @property
    def joint_anchor_w(self) -> Tensor:
        return self._bridge.read(Reading.JOINT_ANCHOR)[:, self._joints]

    @property
    def joint_axis_w(self) -> Tensor:
        return self._bridge.read(Reading.JOINT_AXIS)[:, self._joints]

    @property
    def actuator_force(self) -> Tensor:
        """In the order of `layout.actuators`, within every limit on it."""
        return self._efforts.read()

    @property
    def body_pos_w(self) -> Tensor:
        return self._bridge.read(Reading.BODY_POS)[:, self._bodies]

    @property
    def body_quat_w(self) -> Tensor:
        return self._bridge.read(Reading.BODY_QUAT)[:, self._bodies]

    @property
    def body_vel_w(self) -> Tensor:
        """(num_envs, bodies, 6): the linear velocity of each body's origin, then the angular."""
        return self._bridge.read(Reading.BODY_VEL)[:, self._bodies]

    @property
    def body_mass(self) -> Tensor:
        """As randomized."""
        return self._transaction.model_values(ResetTerm.BODY_MASS)[:, self._bodies]

    def site_size(self, site: str) -> Tensor:
        column = self.layout.sites[self.find_one("site", site)].column
        return self._bridge.table(Constant.SITE_SIZE)[:, column]

    def site_frame(self, site: str) -> tuple[int, Tensor, Tensor]:
        """The column of the site's body, and its position and quaternion in that body."""
        if site not in self._site_frames:
            part, table = self.layout.sites[self.find_one("site", site)], self._bridge.table
            pos, quat = table(Constant.SITE_POS), table(Constant.SITE_QUAT)
            self._site_frames[site] = part.body, pos[:, part.column], quat[:, part.column]
        return self._site_frames[site]

    @_once_a_step
    def site_pose_w(self, site: str) -> tuple[Tensor, Tensor]:
        """The site's position and quaternion."""
        body, pos, quat = self.site_frame(site)
        if body == self.layout.root_body:
            body_pos, body_quat, matrix = self.root_pos_w, self.root_quat_w, self.root_matrix_w
        else:
            body_pos = self._bridge.read(Reading.BODY_POS)[:, body]
            body_quat = self._bridge.read(Reading.BODY_QUAT)[:, body]
            matrix = quat_to_matrix(body_quat)
        return body_pos + rotate(matrix, pos), quat_mul(body_quat, quat)

    @_once_a_step
    def site_matrix_w(self, site: str) -> Tensor:
        """(num_envs, 3, 3), whose columns are the site's axes."""
        return quat_to_matrix(self.site_pose_w(site)[1])

    # Writes, for events. Each takes a row for every env and applies those in `mask` at the commit.

    @property
    def default_root_pose(self) -> tuple[Tensor, Tensor]:
        return self.mount().default

    def write_root_pose(self, mask: Tensor, pos_w: Tensor, quat_w: Tensor) -> None:
        self.mount().write(mask, pos_w, quat_w)

    def mount(self, body: str | None = None) -> Mount:
        """By which a reset places the root, or one of the entity's mocap bodies."""
        if body not in self._mounts:
            root = self._root_name
            name = root if body is None else self.layout.bodies[self.find_one("body", body)].name
            if name in self.layout.mocap:
                self._mounts[body] = MocapMount(self._transaction, self.layout.mocap[name])
            elif name == root:
                self._mounts[body] = FreeMount(self._transaction, self._root_columns()[0])
            else:
                raise ConfigError(
                    f"{name!r} cannot be placed; list it in env.scene.entities.{self.name}.mocap"
                )
        return self._mounts[body]

    def add_root_velocity(self, mask: Tensor, linear_w: Tensor, angular_b: Tensor) -> None:
        """Add to the root's velocity, which is zero in an env that is being reset."""
        columns = self._root_columns()[1]
        present = self._transaction.staged(ResetTerm.QVEL)[:, columns]
        velocity = present + torch.cat([linear_w, angular_b], dim=1)
        self._transaction.write_state(ResetTerm.QVEL, mask, columns, velocity)

    def write_joint_state(
        self, mask: Tensor, pos: Tensor, vel: Tensor, ids: Index = slice(None)
    ) -> None:
        """`pos` and `vel` have a column for each joint in `ids`. Followers go with leaders."""
        qpos, dofs = self._qpos, self._dofs
        if (
            isinstance(qpos, slice)
            and isinstance(dofs, slice)
            and isinstance(ids, slice)
            and not self._followers
        ):
            for term, own, values in (ResetTerm.QPOS, qpos, pos), (ResetTerm.QVEL, dofs, vel):
                places = range(own.start, own.stop)[ids]
                part = slice(places.start, places.stop, places.step)
                self._transaction.write_state(term, mask, part, values)
            return
        pose = self._transaction.staged(ResetTerm.QPOS)[:, self._qpos].clone()
        speeds = self._transaction.staged(ResetTerm.QVEL)[:, self._dofs].clone()
        pose[:, ids], speeds[:, ids] = pos, vel
        if self._followers:
            move_followers(self._followers, pose, speeds, ids)
        self._transaction.write_state(ResetTerm.QPOS, mask, self._qpos, pose)
        self._transaction.write_state(ResetTerm.QVEL, mask, self._dofs, speeds)

    def _root_columns(self) -> tuple[slice, slice]:
        qpos, dof = self.layout.root_qpos, self.layout.root_dof
        if qpos is None or dof is None:
            raise ConfigError(
                f"{self.name} is fixed to the world, so its root cannot be moved; "
                "give its first body a <freejoint/>, or remove this term"
                + ("" if self.is_movable else ". With `base: mocap`, a reset can place it")
            )
        return slice(qpos, qpos + 7), slice(dof, dof + 6)

    def _index(self, columns: list[int]) -> Index:
        return as_index(columns, self._bridge.device)
