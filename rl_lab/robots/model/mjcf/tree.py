"""The bodies, joints and sites of a compiled model, as links and joints."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rl_lab.physics.description import Description, Frame, Inertial, Joint, Link
from rl_lab.physics.mujoco.parts import is_scalar, mujoco, transform
from rl_lab.robots.model.mjcf.actuators import Drive, joint_effort, read_mimics
from rl_lab.robots.model.mjcf.shapes import Shapes
from rl_lab.robots.model.urdf.inertia import MASSLESS


class Tree:
    """Builds a description from one body and all below it, or from the world and some of its children.

    A link has the name and the frame of its body or site. A joint turns its link about the link's origin, so
    one that lies elsewhere, or shares its body with another, gets a massless link of its own.
    """

    def __init__(
        self, model: Any, shapes: Shapes, drives: Sequence[Drive], floor: int | None, visuals: bool
    ) -> None:
        self._model, self._shapes, self._floor, self._visuals = model, shapes, floor, visuals
        self._drives, self._mimics = drives, read_mimics(model)
        self._guides = model.wrap_objid[model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE]
        """The sites that only route tendons. A hand has a hundred."""
        self._links: list[Link] = []
        self._joints: list[Joint] = []
        self._names = {model.body(body).name for body in range(model.nbody)}

    def describe(self, base: int, roots: Sequence[int]) -> Description:
        if base:
            self._add_link(base)
        else:
            self._links.append(Link("world", MASSLESS))
            for root in roots:
                self._add_body(root, "world")
        for drive in self._drives:
            if drive.joint is None:
                self._add_stand_in(drive)
        anchored = mujoco.mjtJoint.mjJNT_FREE not in self._model.jnt_type[self._model.jnt_bodyid == base]
        return Description(self._links[0].name, tuple(self._links), tuple(self._joints), anchored)

    def _add_body(self, body: int, parent: str) -> None:
        model, name = self._model, self._model.body(body).name
        origin = transform(model.body_pos[body], model.body_quat[body])
        joints = np.flatnonzero((model.jnt_bodyid == body) & is_scalar(model)).tolist()
        for index in joints:
            anchor = model.jnt_pos[index]
            carries_body = index == joints[-1] and not anchor.any()
            child = name if carries_body else self._unique(f"{model.joint(index).name}_frame")
            self._joints.append(self._joint(index, parent, child, origin @ transform(anchor)))
            if not carries_body:
                self._links.append(Link(child, MASSLESS))
            parent, origin = child, transform(-anchor)
        if parent != name:
            self._joints.append(_fixed(parent, name, origin))
        self._add_link(body)

    def _add_link(self, body: int) -> None:
        model, name = self._model, self._model.body(body).name
        centre = Frame.of(transform(model.body_ipos[body], model.body_iquat[body]))
        x, y, z = np.maximum(model.body_inertia[body], MASSLESS.moments).tolist()
        inertial = Inertial(max(float(model.body_mass[body]), MASSLESS.mass), (x, y, z), centre)
        collisions = self._shapes.collisions(body)
        visuals = self._shapes.visuals(body) if self._visuals else ()
        frictions = [self._friction(model.geom(shape.geom).id) for shape in collisions]
        contact = {"lateral_friction": max(frictions)} if frictions else {}
        self._links.append(Link(name, inertial, collisions, visuals, contact))
        for site in np.flatnonzero(model.site_bodyid == body):
            if (site_name := model.site(site).name) and site not in self._guides:
                child = self._unique(site_name)
                self._links.append(Link(child, MASSLESS))
                self._joints.append(
                    _fixed(name, child, transform(model.site_pos[site], model.site_quat[site]))
                )
        for below in np.flatnonzero(model.body_parentid == body).tolist():
            self._add_body(below, name)

    def _joint(self, index: int, parent: str, child: str, at_reference: np.ndarray) -> Joint:
        model, dof = self._model, self._model.jnt_dofadr[index]
        slides = model.jnt_type[index] == mujoco.mjtJoint.mjJNT_SLIDE
        lower, upper = model.jnt_range[index].tolist() if model.jnt_limited[index] else (-math.inf, math.inf)
        joint = Joint(
            model.joint(index).name,
            "prismatic" if slides else "revolute",
            parent,
            child,
            axis=tuple(model.jnt_axis[index].tolist()),
            lower=lower,
            upper=upper,
            effort=joint_effort(model, index),
            damping=float(model.dof_damping[dof]),
            friction=float(model.dof_frictionloss[dof]),
            armature=float(model.dof_armature[dof]),
            mimic=self._mimics.get(index),
        )
        reference = model.qpos0[model.jnt_qposadr[index]]
        joint = replace(joint, origin=Frame.of(at_reference @ joint.motion(-reference)))
        for drive in self._drives:
            if drive.joint == index:
                return replace(joint, effort=drive.effort, actuator=drive.actuator)
        is_passive = self._drives and not joint.mimic
        return replace(joint, effort=0.0) if is_passive else joint

    def _add_stand_in(self, drive: Drive) -> None:
        """An actuator that has no joint to itself shows as a slide that moves nothing, at its own length."""
        name, child = drive.actuator.name, self._unique(f"{drive.actuator.name}_actuator")
        while mujoco.mj_name2id(self._model, mujoco.mjtObj.mjOBJ_JOINT, name) >= 0:
            name += "_actuator"
        joint = Joint(name, "prismatic", self._links[0].name, child, axis=(0.0, 0.0, 0.0), armature=1.0)
        self._joints.append(replace(joint, effort=drive.effort, actuator=drive.actuator))
        self._links.append(Link(child, MASSLESS))

    def _friction(self, geom: int) -> float:
        """Against the floor, by MuJoCo's usual rule."""
        model, both = self._model, [geom, geom if self._floor is None else self._floor]
        paired = np.isin(model.pair_geom1, both) & np.isin(model.pair_geom2, both)
        if paired.any():
            return float(model.pair_friction[paired, 0].max())
        prevails = model.geom_priority[both] == model.geom_priority[both].max()
        return float(model.geom_friction[both, 0][prevails].max())

    def _unique(self, name: str) -> str:
        while name in self._names:
            name += "_site"
        self._names.add(name)
        return name


def _fixed(parent: str, child: str, origin: np.ndarray) -> Joint:
    return Joint(f"{child} (fixed)", "fixed", parent, child, Frame.of(origin))
