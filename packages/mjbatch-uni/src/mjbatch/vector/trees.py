"""A model's bodies and joints as the core's links, and the order of their rows in a matrix."""

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np

from mjbatch.variants.fields import Array
from mjbatch.vector.models import word

_KINDS = ("hinge", "slide", "free", "ball", "further")  # `JointKind`
_FRAME_KINDS = ("xbody", "body", "geom", "site")  # `FrameKind`


class Trees:
    """Attributes:
    link: of each body. The world's is `nv`.
    placed_dofs: the dofs in the order of a `JointMatrix`, which eliminates its last row first.
    frames: the rows of the table of that name, which `add_frame` adds to.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        last = model.body_dofadr + model.body_dofnum - 1
        self.link = np.where(model.body_dofnum, last, model.nv)[model.body_weldid]
        self._parents = np.where(model.dof_parentid < 0, model.nv, model.dof_parentid).tolist()
        self._ends = _subtree_ends([*self._parents, model.nv])
        self.body_ends = _subtree_ends(model.body_parentid.tolist())
        # What floats is what the others touch, so it fills the factor least if it goes last.
        is_free = model.jnt_type[model.dof_jntid] == int(mujoco.mjtJoint.mjJNT_FREE)
        self.placed_dofs = np.argsort(~is_free[model.tree_dofadr][model.dof_treeid], kind="stable")
        self._places: list[int] = np.argsort(self.placed_dofs).tolist()
        self.frames: list[tuple[int, int, int]] = []

    def add_frame(self, kind: str, index: int) -> int:
        owners = {"geom": self._model.geom_bodyid, "site": self._model.site_bodyid}.get(kind)
        body = index if owners is None else owners[index]
        self.frames.append((_FRAME_KINDS.index(kind), index, body))
        return len(self.frames) - 1

    def moving(self, body: int) -> set[int]:
        """The dofs that move a body."""
        dofs, dof = set(), int(self.link[body])
        while dof != self._model.nv:
            dofs.add(dof)
            dof = self._parents[dof]
        return dofs

    def by_falling_place(self, dofs: Iterable[int]) -> list[int]:
        return sorted(dofs, key=self._places.__getitem__, reverse=True)

    def is_chain(self, dofs: list[int]) -> bool:
        return all(max(dofs) < self._ends[dof] for dof in dofs)

    def places_of_tree(self, tree: int) -> tuple[int, int]:
        first = self._places[self._model.tree_dofadr[tree]]
        return first, first + self._model.tree_dofnum[tree]

    def origin_table(self, origins: Mapping[int, int]) -> list[tuple[int, int, int]]:
        return [(first, self._ends[first], link) for first, link in origins.items()]

    def body_table(self) -> Array:
        model = self._model
        family = (model.body_parentid, model.body_rootid, self.body_ends)
        dofs = (self.link, model.body_dofadr, model.body_dofnum)
        return np.column_stack([*family, *dofs, model.body_simple == 2, model.body_mocapid])

    def link_table(self, ball_lines: Mapping[int, int]) -> list[tuple[int, ...]]:
        model, with_bodies = self._model, set(self.link.tolist())
        forks = {parent for dof, parent in enumerate(self._parents) if parent != dof - 1}
        sliding = {model.nv}  # The links that only slides lead to.
        rows: list[tuple[int, ...]] = []
        for dof, (parent, joint) in enumerate(zip(self._parents, model.dof_jntid, strict=True)):
            is_free = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE
            is_first = dof == model.jnt_dofadr[joint]
            kind = word(mujoco.mjtJoint, model.jnt_type[joint]) if is_first else "further"
            if kind == "slide" and parent in sliding:
                sliding.add(dof)
            only_slides = dof in sliding or (is_free and dof < model.jnt_dofadr[joint] + 3)
            own = (parent, self._ends[dof], _KINDS.index(kind), joint, model.jnt_qposadr[joint])
            flags = (dof in with_bodies, dof in forks, parent in sliding, only_slides)
            rows.append((*own, *flags, self._places[dof], ball_lines.get(dof, -1)))
        return rows

    def lone_bodies(self) -> list[int]:
        model = self._model
        if model.opt.integrator != mujoco.mjtIntegrator.mjINT_IMPLICITFAST:
            return []
        free = model.jnt_dofadr[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
        return [dof for dof in free.tolist() if model.tree_dofnum[model.dof_treeid[dof]] == 6]


def _subtree_ends(parents: list[int]) -> list[int]:
    """One past the last descendant of each node of a tree that is numbered depth first."""
    ends = list(range(1, len(parents) + 1))
    for node, parent in reversed(list(enumerate(parents))):
        ends[parent] = max(ends[parent], ends[node])
    return ends
