"""Describes tendons, actuators and equalities to the core, and the lines that they act along."""

from collections.abc import Iterable

import mujoco

from mjbatch.vector.models import Models, refuse, word
from mjbatch.vector.trees import Trees

_TRANSMISSIONS = ("scalar", "tendon", "joint", "jointinparent", "site")  # `Transmission`
_DOFS = {"free": 6, "ball": 3}


class MechanismTables:
    """The rows of `core/topology.h`'s tables of the same names, and each ball joint's line."""

    def __init__(self, models: Models, trees: Trees) -> None:
        self._models, self._trees = models, trees
        self._model = model = models.model
        self.lines: list[tuple[int, int, bool]] = []
        self.line_dofs: list[int] = []
        self.wraps = [self._wrap(index) for index in range(model.nwrap)]
        self.tendons = [self._tendon(index) for index in range(model.ntendon)]
        self.actuators = [self._actuator(index) for index in range(model.nactuator)]
        self.equalities = [self._equality(index) for index in range(model.neq)]
        balls = model.jnt_dofadr[model.jnt_type == int(mujoco.mjtJoint.mjJNT_BALL)].tolist()
        self.ball_lines = {dof: self._add_line(range(dof, dof + 3)) for dof in balls}

    def _add_line(self, dofs: Iterable[int], count: int = 1) -> int:
        ordered, first = self._trees.by_falling_place(dofs), len(self.line_dofs)
        self.line_dofs += ordered
        self.lines += [(first, len(self.line_dofs), self._trees.is_chain(ordered))] * count
        return len(self.lines) - count

    def _dofs_of_tendon(self, tendon: int) -> set[int]:
        start = self._model.ten_J_rowadr[tendon]
        dofs = self._model.ten_J_colind[start : start + self._model.ten_J_rownnz[tendon]]
        return set(dofs.tolist())

    def _wrap(self, index: int) -> tuple[int, int, int]:
        model = self._model
        kind, target = model.wrap_type[index], model.wrap_objid[index]
        if kind == mujoco.mjtWrap.mjWRAP_JOINT:
            return kind, model.jnt_dofadr[target], -1
        return kind, target, round(model.wrap_prm[index]) if _is_geom(kind) else -1

    def _tendon(self, tendon: int) -> tuple[bool, int, int]:
        model, name = self._model, self._models.name("tendon", tendon)
        first, end = model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon]
        for index in range(first, end):
            kind = self.wraps[index][0]
            if kind == mujoco.mjtWrap.mjWRAP_SPOOL:
                refuse(f"{name}, which winds on a spool")
            if _is_geom(kind) and _is_geom(self.wraps[index + 1][0]):
                refuse(f"{name}, which wraps two geoms with no site between them")
        self._add_line(self._dofs_of_tendon(tendon))
        return model.tendon_type[tendon] == mujoco.mjtTendon.mjTENDON_SPATIAL, first, end

    def _actuator(self, index: int) -> tuple[int, ...]:
        model, name = self._model, self._models.name("actuator", index)
        kind = word(mujoco.mjtTrn, model.actuator_trntype[index])
        target, reference = model.actuator_trnid[index].tolist()
        dynamics = model.actuator_dyntype[index]
        if model.actuator_ctrlnum[index] != 1 or model.actuator_actnum[index] != bool(dynamics):
            refuse(f"{name}, which has several controls or activations")
        if kind == "tendon":
            line = target
        elif kind == "site":
            if reference >= 0:
                refuse(f"{name}, which has a refsite")
            line = self._add_line(self._trees.moving(model.site_bodyid[target]))
        else:
            joint, target = word(mujoco.mjtJoint, model.jnt_type[target]), model.jnt_dofadr[target]
            is_servo = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
            if joint == "ball" and dynamics and is_servo:  # MuJoCo wraps its activation.
                refuse(f"{name}, a servo on a ball joint that filters or integrates its control")
            line = self._add_line(range(target, target + _DOFS[joint])) if joint in _DOFS else -1
        law = (model.actuator_gaintype[index] != 0, model.actuator_biastype[index] != 0)
        state = (dynamics, model.actuator_actadr[index], model.actuator_actearly[index])
        return (_TRANSMISSIONS.index("scalar" if line < 0 else kind), target, line, *law, *state)

    def _equality(self, index: int) -> tuple[int, int, int, int]:
        model, trees = self._model, self._trees
        kind = word(mujoco.mjtEq, model.eq_type[index])
        ends = [int(model.eq_obj1id[index]), int(model.eq_obj2id[index])]
        if kind == "joint":
            ends = [int(model.jnt_dofadr[end]) if end >= 0 else -1 for end in ends]
            line = self._add_line(set(ends) - {-1})
        elif kind == "tendon":
            line = self._add_line(
                {d for end in ends if end >= 0 for d in self._dofs_of_tendon(end)}
            )
        else:
            frame = "site" if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE else "xbody"
            ends = [trees.add_frame(frame, end) for end in ends]
            one, two = (trees.moving(trees.frames[end][2]) for end in ends)
            line = self._add_line(one | two, 6 if kind == "weld" else 3)
        return model.eq_type[index], ends[0], ends[1], line


def _is_geom(wrap: int) -> bool:
    return word(mujoco.mjtWrap, wrap) in ("sphere", "cylinder")
