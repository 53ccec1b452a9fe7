"""The engine protocol on MuJoCo, whose batch API steps all the copies in one call."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.machine import require_memory
from rl_lab.physics.description import Joint, Shape
from rl_lab.physics.engine import (
    DEFAULT_FRICTION,
    RUNAWAY_SPEED,
    Body,
    Contacts,
    Copies,
    Engine,
    JointState,
    LinkState,
    Physics,
    Rows,
    Targets,
)
from rl_lab.physics.rotations import cross, to_quaternions

mujoco: Any = import_extra("mujoco", "mujoco")
batch: Any = import_extra("mujoco.batch", "mujoco")

_FAR = 1e9
_CLOCK_SPEED = 1e4  # So fast that no joint's pull can change it.
_MIN_FRICTION = 1e-5  # MuJoCo's own floor.
_SAVED = (
    *("_kp", "_kd", "_max_torque", "_mass_factors", "_ground_friction"),
    *("_start_position", "_start_rotation", "_start_joints", "_torque", "_contacts"),
)


class MujocoEngine(Engine):
    """MuJoCo: several times faster than PyBullet, small in memory, and on as many threads as the run has."""

    def __init__(self, body: Body, physics: Physics, num_copies: int, threads: int = 1) -> None:
        _silence()
        self._model = model = build_model(body, physics)
        require_memory(num_copies * 2048 * (model.nbody + model.ngeom), f"env.num_envs={num_copies}")
        super().__init__(body, physics, num_copies)
        self._batch = batch.Batch(model, num_copies, min(threads, num_copies))
        first_position, first_velocity = (0, 0) if body.fixed_base else (7, 6)
        self._qvel = self._batch.bind("qvel")
        self._position = self._batch.bind("qpos")[:, first_position:-1]
        self._velocity = self._qvel[:, first_velocity:-1]
        self._ctrl = self._batch.bind("ctrl")
        self._armature = self._batch.expand("dof_armature")[:, first_velocity:-1]
        self._damping = model.dof_damping[first_velocity:-1]
        self._solid = [index for index, link in enumerate(body.description.links) if link.collisions]
        self._contacts = np.zeros((num_copies, len(self._solid), 6))
        for field in ("xpos", "xmat", "cvel", "subtree_com", "sensordata"):
            self._batch.bind(field)

    def push(self, velocity_change: ArrayLike, copies: Copies = None) -> None:
        if not self.body.fixed_base:
            rows = self._rows(copies)
            self._qvel[rows, :3] += velocity_change
            self._batch.forward(self._all[rows], mujoco.mjtStage.mjSTAGE_VEL)

    def joints(self, copies: Copies = None) -> JointState:
        rows = self._rows(copies)
        return JointState(self._position[rows].copy(), self._velocity[rows].copy(), self._torque[rows].copy())

    def links(self, links: Sequence[int], copies: Copies = None) -> LinkState:
        rows, bodies, bind = self._rows(copies), np.array(links, int) + 1, self._batch.bind
        position, rotation, motion = (bind(field)[:, bodies][rows] for field in ("xpos", "xmat", "cvel"))
        # MuJoCo gives each link's velocity at the whole robot's centre of mass.
        spin, arm = motion[..., :3], position - bind("subtree_com")[rows, 1:2]
        return LinkState(
            position, rotation.reshape(*position.shape, 3), motion[..., 3:] + cross(spin, arm), spin
        )

    def contacts(self, copies: Copies = None) -> Contacts:
        sensed = self._contacts[self._rows(copies)]
        values = np.zeros((len(sensed), len(self.body.description.links), 6))
        values[:, self._solid] = sensed * sensed[..., :3].any(axis=-1, keepdims=True)
        return Contacts(values[..., :3], values[..., 3:])

    def state_dict(self) -> dict[str, np.ndarray]:
        return {"state": self._batch.state.copy()} | {name[1:]: getattr(self, name).copy() for name in _SAVED}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        for name in _SAVED:
            getattr(self, name)[:] = state[name[1:]]
        self._changed[:] = True
        self._apply_changes()
        self._batch.state[:] = state["state"]
        self._batch.forward(None, mujoco.mjtStage.mjSTAGE_VEL)

    def close(self) -> None:
        """MuJoCo's memory goes with this object."""

    def _apply_parameters(self, copies: np.ndarray) -> None:
        model, expand = self._model, self._batch.expand
        factors, kd = self._mass_factors[copies], self._kd[copies]
        expand("body_mass")[copies, 1:-1] = model.body_mass[1:-1] * factors
        expand("body_inertia")[copies, 1:-1] = model.body_inertia[1:-1] * factors[..., None]
        friction = model.geom_friction[:, 0] * self._ground_friction[copies, None]
        expand("geom_friction")[copies, :, 0] = np.maximum(friction, _MIN_FRICTION)
        expand("actuator_biasprm")[copies, :, 1:3] = -np.stack((self._kp[copies], kd), axis=-1)
        expand("actuator_forcerange")[copies] = self._max_torque[copies, :, None] * (-1, 1)
        # This inertia makes damping implicit. MuJoCo's implicit integrators do the same, but hide it from the
        # constraint solver and drop it while a motor saturates, whereupon a light link chatters for ever.
        self._armature[copies] = self.physics.time_step * (kd + self._damping)
        self._batch.set_const(copies)

    def _restart(self, copies: np.ndarray) -> None:
        self._batch.reset(copies, stage=mujoco.mjtStage.mjSTAGE_NONE)
        position, orientation = self._start_position[copies], to_quaternions(self._start_rotation[copies])
        if self.body.fixed_base:
            self._batch.bind("mocap_pos")[copies, 0] = position
            self._batch.bind("mocap_quat")[copies, 0] = orientation
        else:
            self._batch.bind("qpos")[copies, :7] = np.hstack((position, orientation))
        self._position[copies] = self._start_joints[copies]
        self._qvel[copies, -1] = _CLOCK_SPEED
        self._contacts[copies] = 0.0
        self._batch.forward(copies, mujoco.mjtStage.mjSTAGE_VEL)

    def _advance(self, steps: int, targets: Targets, rows: Rows) -> np.ndarray:
        copies = None if isinstance(rows, slice) else rows
        self._ctrl[rows] = (
            self._kp[rows] * targets.position + self._kd[rows] * targets.velocity + targets.torque
        )
        with suppress(batch.SimulationError):  # It shows in `status`.
            self._batch.step(copies, steps, mujoco.mjtStage.mjSTAGE_VEL)
        self._contacts[rows] = self._batch.bind("sensordata").reshape(self._contacts.shape)[rows]
        self._torque[rows] = self._motor_law(targets, self._position[rows], self._velocity[rows], rows)
        diverged = self._batch.warning[rows, :, 1].any(axis=1) | (self._batch.status[rows] != 0)
        if not self.body.fixed_base:
            diverged |= ~(np.abs(self._qvel[rows, :3]) < RUNAWAY_SPEED).all(axis=1)
        return diverged


def build_model(body: Body, physics: Physics) -> Any:
    """The robot on flat ground. Link i is body i + 1, and each movable joint has a motor with no gains."""
    spec, description, step = mujoco.MjSpec(), body.description, physics.time_step
    spec.compiler.degree = False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.compiler.balanceinertia = True  # A flat plate's moments can fail MuJoCo's check by rounding.
    option, off = spec.option, mujoco.mjtDisableBit
    option.timestep, option.iterations, option.gravity = step, physics.iterations, (0, 0, -physics.gravity)
    option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC  # The default has 30% less friction along diagonals.
    option.disableflags = int(off.mjDSBL_EULERDAMP) | int(off.mjDSBL_ISLAND)
    # MuJoCo's constraints are springs. These are as stiff as the time step allows.
    stiff = {"solref": (2 * step, 1.0), "solimp": (0.99, 0.99, 0.001, 0.5, 2.0)}

    spec.worldbody.add_geom(
        name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), conaffinity=2, contype=0
    )
    for index, link in enumerate(description.links):
        if index:
            joint = description.joints[index - 1]
            parent = spec.body(str(description.link_index[joint.parent]))
            part = parent.add_body(name=str(index), pos=joint.origin.xyz, quat=joint.origin.wxyz)
            if joint.kind != "fixed":
                _add_joint(spec, part, joint, str(description.joint_index[joint.name]), stiff)
        else:
            part = spec.worldbody.add_body(name="0", mocap=body.fixed_base)
            if not body.fixed_base:
                part.add_freejoint(align=False)
        part.explicitinertial, part.mass, part.inertia = True, link.inertial.mass, link.inertial.moments
        part.ipos, part.iquat = link.inertial.origin.xyz, link.inertial.origin.wxyz
        for shape in link.collisions:
            part.add_geom(
                **_geometry(spec, shape),
                **stiff,
                pos=shape.origin.xyz,
                quat=shape.origin.wxyz,
                friction=(link.contact.get("lateral_friction", DEFAULT_FRICTION), 0, 0),
                priority=1,  # A contact with the ground takes this shape's friction and softness.
                contype=2,
                conaffinity=2 * body.self_collision,
            )
        if link.collisions:
            data = mujoco.mjtConDataField
            fields = 1 << int(data.mjCONDATA_FORCE) | 1 << int(data.mjCONDATA_POS)
            net_force, kinds = 3, mujoco.mjtObj
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                objtype=kinds.mjOBJ_GEOM,
                objname="ground",
                reftype=kinds.mjOBJ_BODY,
                refname=str(index),
                intprm=(fields, net_force, 1),
            )
    _constrain(spec, body, stiff)
    _limit_speeds(spec, body)
    try:
        return spec.compile()
    except ValueError as error:
        raise UserError(
            f"env.urdf: MuJoCo cannot build this robot ({error}). Try env/engine=bullet."
        ) from None


def _add_joint(spec: Any, part: Any, joint: Joint, name: str, stiff: dict[str, Any]) -> None:
    rigid = (0.9999, 0.9999, 0.001, 0.5, 2.0)
    part.add_joint(
        name=name,
        type=mujoco.mjtJoint.mjJNT_SLIDE if joint.slides else mujoco.mjtJoint.mjJNT_HINGE,
        axis=joint.axis,
        limited=True,
        range=np.clip((joint.lower, max(joint.upper, joint.lower + 1e-9)), -_FAR, _FAR),
        solref_limit=stiff["solref"],
        solimp_limit=rigid,
        damping=joint.damping,
        frictionloss=joint.friction,
        solref_friction=stiff["solref"],
        solimp_friction=rigid,  # Or a joint creeps under a load that its friction should hold.
    )
    spec.add_actuator(
        target=name,
        trntype=mujoco.mjtTrn.mjTRN_JOINT,
        biastype=mujoco.mjtBias.mjBIAS_AFFINE,
        forcelimited=True,
        forcerange=(-1, 1),
    )


def _limit_speeds(spec: Any, body: Body) -> None:
    """MuJoCo has no speed limit, but a stop with no stiffness keeps a tendon from getting shorter.

    Each joint gets two such tendons, of length limit * time ± position. A free slider tells the time.
    """
    clock = spec.worldbody.add_body(explicitinertial=True, mass=1, inertia=(1, 1, 1))
    clock.add_joint(name="clock", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(1, 0, 0))
    impedance = 0.999
    for index, limit in enumerate(body.speed_limits):
        for sign in (-1, 1):
            tendon = spec.add_tendon(
                limited=True,
                range=(_FAR, 2 * _FAR),
                solref_limit=(0, -impedance / spec.option.timestep),
                solimp_limit=(impedance, impedance, 0.001, 0.5, 2.0),
            )
            tendon.wrap_joint(str(index), sign)
            tendon.wrap_joint("clock", limit / _CLOCK_SPEED)


def _geometry(spec: Any, shape: Shape) -> dict[str, Any]:
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}")
    if shape.vertices is not None:
        mesh = spec.add_mesh(name=str(len(spec.meshes)), uservert=shape.vertices.ravel())
        return {"type": kind, "meshname": mesh.name}
    halves = (0.5, 0.5, 0.5) if shape.kind == "box" else (1.0, 0.5, 0.0)
    return {"type": kind, "size": np.resize(shape.size, 3) * halves}


def _constrain(spec: Any, body: Body, stiff: dict[str, Any]) -> None:
    for index, joint in enumerate(body.description.movable):
        if mimic := joint.mimic:
            equality = spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT,
                objtype=mujoco.mjtObj.mjOBJ_JOINT,
                name1=str(index),
                name2=str(body.description.joint_index[mimic.joint]),
                **stiff,
            )
            equality.data[:5] = mimic.offset, mimic.multiplier, 0, 0, 0
    for number, loop in enumerate(body.loops):
        ends = {
            key: spec.body(str(link)).add_site(name=f"{number}-{key}", pos=point).name
            for key, (link, point) in {"name1": loop[:2], "name2": loop[2:]}.items()
        }
        spec.add_equality(type=mujoco.mjtEq.mjEQ_CONNECT, objtype=mujoco.mjtObj.mjOBJ_SITE, **ends, **stiff)
    if body.self_collision:
        for a, b in body.neighbours():
            spec.add_exclude(bodyname1=str(a), bodyname2=str(b))


def _silence() -> None:
    """MuJoCo prints its warnings and writes them to MUJOCO_LOG.TXT. Ours come from its counters instead."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = config.logto_file = False
    config.set()
