"""An MJCF as its file has it, driven through its own actuators."""

from dataclasses import replace
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Actuator, Joint
from rl_lab.physics.engine import FLAT, Body, Law, Physics, Scene, Targets, clip
from rl_lab.physics.mujoco.engine import MujocoEngine, batch
from rl_lab.physics.mujoco.mjcf_model import edit_model, motor_name
from rl_lab.physics.mujoco.parts import Layout, actuator_of, mujoco, source_of
from rl_lab.physics.records import Rows, State

EXPLICIT_DAMPING = 0.25
"""The most kd that we add under an explicit integrator, in units of the joint's inertia and time step."""
_INTEGRATOR = mujoco.mjtIntegrator
_NO_ACTUATOR = Actuator("", "torque", 0)


class MjcfEngine(MujocoEngine):
    """A joint's gains become the bias of its actuator, and its targets the control.

    With the file's gains and limits, both are just what the file would have, and so is the trajectory. Arrays
    here have an entry for each of the `_driven` joints.
    """

    def __init__(
        self, body: Body, physics: Physics, num_envs: int, threads: int = 1, scene: Scene = FLAT
    ) -> None:
        super().__init__(body, physics, num_envs, threads, scene)
        model, movable = self._model, body.description.movable
        self._driven = np.array(
            [index for index, joint in enumerate(movable) if joint.actuator or not joint.mimic], int
        )
        joints = [movable[index] for index in self._driven]
        actuators = [joint.actuator or _NO_ACTUATOR for joint in joints]
        self._controls = np.array([_control(model, body, joint) for joint in joints], int)
        self._actuators = np.array([actuator_of(model, control) for control in self._controls], int)
        self._outputs = model.actuator_outadr[self._actuators]
        self._stand_ins = self._outputs[self._driven >= len(self._layout.dofs)]
        self._direct = np.array([each.kind == "direct" for each in actuators], bool)
        self._gear, self._length = np.array([(each.gear, each.length) for each in actuators]).T
        self._file_kp, self._file_kd = np.array([(each.kp or 0.0, each.kd or 0.0) for each in actuators]).T
        self._file_kp[self._direct] = self._file_kd[self._direct] = 0.0
        ranges = [
            (each.lower, each.upper) if each.kind == "position" else (-np.inf, np.inf) for each in actuators
        ]
        self._lowest_target, self._highest_target = np.transpose(ranges)
        view = source_of(body.description).view
        efforts = np.array([view.movable[view.joint_index[joint.name]].effort for joint in joints])
        self._effort = np.where(efforts > 0, efforts, np.inf)
        self._torque_per_control = np.where(
            self._direct, 1.0, self._gear * model.actuator_gainprm[self._actuators, 0]
        )
        self._idle_torque = np.where(
            self._direct, 0.0, self._gear * model.actuator_biasprm[self._actuators, 0]
        )
        self._start_positions, self._start_activations = _start(model, body)
        for field in ("actuator_length", "actuator_velocity") if len(self._stand_ins) else ():
            self._batch.bind(field)

    @staticmethod
    def _build(body: Body, physics: Physics, scene: Scene) -> tuple[Any, Layout]:
        model, layout = edit_model(body, physics, scene)
        for joint in body.description.movable:
            if (joint.actuator and joint.actuator.kind != "direct") or not (joint.actuator or joint.mimic):
                _make_affine(model, body, joint)
        return model, layout

    def _joint_state(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        position = self._qpos[rows].take(self._layout.positions, axis=1)
        velocity = self._qvel[rows].take(self._layout.dofs, axis=1)
        if len(self._stand_ins):
            position = np.hstack((position, self._batch.bind("actuator_length")[rows][:, self._stand_ins]))
            velocity = np.hstack((velocity, self._batch.bind("actuator_velocity")[rows][:, self._stand_ins]))
        return position, velocity

    def _restart(self, state: State, env_ids: np.ndarray) -> None:
        """An equality is soft, so a keyframe may have a mimic off its leader. It then starts there."""
        in_file = np.zeros(len(self.body.rest))
        in_file[: len(self._layout.positions)] = self._start_positions[self._layout.positions]
        as_in_file = state.joint_positions == self.body.description.with_mimics(in_file)
        positions = np.where(as_in_file, in_file, state.joint_positions)
        super()._restart(replace(state, joint_positions=positions), env_ids)

    def _prepare_start(self, env_ids: np.ndarray) -> None:
        self._qpos[env_ids] = self._start_positions
        self._batch.bind("act")[env_ids] = self._start_activations

    def _apply_parameters(self, env_ids: np.ndarray) -> None:
        super()._apply_parameters(env_ids)
        model, dofs, parameters = self._model, self._layout.dofs, self.parameters
        self._add("dof_armature", env_ids, dofs, parameters.added_armature[env_ids, : len(dofs)])
        # Whichever geom's friction prevails in a contact, it is scaled.
        factors = parameters.ground_friction[env_ids, None, None]
        self._set("geom_friction", env_ids, np.arange(model.ngeom), model.geom_friction * factors)
        self._set("pair_friction", env_ids, np.arange(model.npair), model.pair_friction * factors)
        if self._varied & {"body_mass", "body_ipos", "dof_armature"}:
            self._batch.set_const(env_ids)
        self._set_gains(env_ids)
        self._set_limits(env_ids)

    def _set_gains(self, env_ids: np.ndarray) -> None:
        model, servos = self._model, ~self._direct
        kp, kd = self._kp[env_ids][:, self._driven], self._kd[env_ids][:, self._driven]
        bias = np.tile(model.actuator_biasprm[self._actuators], (len(env_ids), 1, 1))
        bias[..., 1] = np.where(kp == self._file_kp, bias[..., 1], -kp / self._gear**2)
        bias[..., 2] = np.where(kd == self._file_kd, bias[..., 2], -kd / self._gear**2)
        self._set("actuator_biasprm", env_ids, self._actuators[servos], bias[:, servos])

        # A file's own damping suits its integrator. Ours may not, and would then blow up.
        response = self.physics.time_step * model.actuator_acc0[self._outputs] / np.abs(self._gear)
        stiff = (servos & (kd > 2 * self._file_kd) & (kd * response > EXPLICIT_DAMPING)).any(axis=1)
        if stiff.any() and int(model.opt.integrator) in (_INTEGRATOR.mjINT_EULER, _INTEGRATOR.mjINT_RK4):
            self._varied.add("opt.integrator")
        if "opt.integrator" in self._varied:
            chosen = np.where(stiff, int(_INTEGRATOR.mjINT_IMPLICITFAST), int(model.opt.integrator))
            self._batch.expand("opt.integrator")[env_ids] = chosen

    def _set_limits(self, env_ids: np.ndarray) -> None:
        """The file's limits, on the actuator or on the joint, are scaled. They may differ either way."""
        model, servos = self._model, ~self._direct
        limits, known = self._max_torque[env_ids][:, self._driven], np.isfinite(self._effort)
        factors = np.divide(
            limits, self._effort, out=np.ones(limits.shape), where=known & np.isfinite(limits)
        )
        own = np.minimum(limits / np.abs(self._gear), mujoco.mjMAXVAL)[..., None] * (-1, 1)
        ranges = np.where(
            known[:, None], model.actuator_forcerange[self._actuators] * factors[..., None], own
        )
        self._set("actuator_forcerange", env_ids, self._actuators[servos], ranges[:, servos])
        on_joints = servos & (self._driven < len(self._layout.dofs))
        joints = model.dof_jntid[self._layout.dofs[self._driven[on_joints]]]
        self._set(
            "jnt_actfrcrange", env_ids, joints, model.jnt_actfrcrange[joints] * factors[:, on_joints, None]
        )

    def _advance(self, steps: int, targets: Targets, law: Law | None, rows: Rows) -> np.ndarray:
        env_ids = None if isinstance(rows, slice) else rows
        diverged, sensed = np.zeros(len(self._all[rows]), bool), []
        self._bring_ground(rows)
        for span in [1] * steps if law else [steps]:
            if law:
                targets = Targets(*targets[:2], law(*self._joint_state(rows)))
            self._ctrl[rows] = self._control_values(targets, rows)
            shapes = {"sensordata": self._model.nsensordata, "actuator_force": self._model.nout}
            record = {name: np.zeros((len(diverged), span, size)) for name, size in shapes.items()}
            try:
                self._batch.rollout(span, record=list(record), ids=env_ids, out=record)
                # Without this, the links' frames would be those of a step ago.
                self._batch.forward(env_ids, mujoco.mjtStage.mjSTAGE_VEL)
            except batch.SimulationError:
                diverged |= self._batch.status[rows] != 0
                self._batch.forward(self._all[rows][~diverged], mujoco.mjtStage.mjSTAGE_VEL)
            sensed.append(record["sensordata"].swapaxes(0, 1))
        self._log_contacts(np.concatenate(sensed), rows)
        torque = np.zeros(self._torque[rows].shape)
        torque[:, self._driven] = self._gear * record["actuator_force"][:, -1, self._outputs]
        limits = self._max_torque[rows].copy()  # MuJoCo applies a joint's own limit after the actuator's.
        limits[:, self._driven[self._direct]] = np.inf
        self._torque[rows] = clip(torque, limits)
        return diverged | self._diverged(*self._joint_state(rows), rows)

    def _control_values(self, targets: Targets, rows: Rows) -> np.ndarray:
        shape, per_control = self._kp[rows].shape, self._torque_per_control
        kp, kd, position, velocity, torque = (
            np.broadcast_to(each, shape).take(self._driven, axis=1)
            for each in (self._kp[rows], self._kd[rows], *targets)
        )
        position = np.clip(position, self._lowest_target, self._highest_target)
        position += np.where(self._direct, 0.0, self._length / self._gear)
        controls = np.zeros(self._ctrl[rows].shape)
        controls[:, self._controls] = (
            kp / per_control * position
            + kd / per_control * velocity
            + (torque - self._idle_torque) / per_control
        )
        return controls


def _control(model: Any, body: Body, joint: Joint) -> int:
    """A joint's place in this model's `ctrl`, which lacks those of locked joints."""
    if not joint.actuator:
        return int(model.actuator_ctrladr[model.actuator(motor_name(joint)).id])
    in_file = source_of(body.description).model
    index = actuator_of(in_file, joint.actuator.control)
    name, number = in_file.actuator(index).name, joint.actuator.control - in_file.actuator_ctrladr[index]
    if (found := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, name)) < 0:
        raise UserError(f"env.robot: the actuator '{name}' drives a locked joint. Lock '{joint.name}' too.")
    return int(model.actuator_ctrladr[found] + number)


def _make_affine(model: Any, body: Body, joint: Joint) -> None:
    """Let an actuator take any gains. It gives the same forces as before for the controls that we send."""
    control = _control(model, body, joint)
    index = actuator_of(model, control)
    if not model.actuator_forcelimited[index]:
        model.actuator_forcerange[index] = -mujoco.mjMAXVAL, mujoco.mjMAXVAL
    if joint.actuator and joint.actuator.kind != "torque":
        in_file = source_of(body.description).model  # A `dampratio` follows the masses, which a lock changes.
        model.actuator_biasprm[index] = in_file.actuator_biasprm[actuator_of(in_file, joint.actuator.control)]
    else:
        model.actuator_biasprm[index] = 0.0
        if model.actuator_ctrllimited[control]:
            forces = np.sort(model.actuator_gainprm[index, 0] * model.actuator_ctrlrange[control])
            model.actuator_forcerange[index] = np.clip(forces, *model.actuator_forcerange[index])
    model.actuator_biastype[index] = mujoco.mjtBias.mjBIAS_AFFINE
    model.actuator_forcelimited[index], model.actuator_ctrllimited[control] = True, False


def _start(model: Any, body: Body) -> tuple[np.ndarray, np.ndarray]:
    """The keyframe's `qpos` and `act`, for the joints and actuators that this model still has."""
    source, data = source_of(body.description), mujoco.MjData(model)
    for index in range(model.njnt):
        name = model.joint(index).name
        if name and source.spec.joint(name):
            data.joint(index).qpos = source.start.joint(name).qpos
    for index in np.flatnonzero(model.actuator_actnum).tolist():
        first = source.model.actuator(model.actuator(index).name).actadr[0]
        count = model.actuator_actnum[index]
        data.act[model.actuator_actadr[index] :][:count] = source.start.act[first : first + count]
    return data.qpos.copy(), data.act.copy()
