"""A robot that is built from its description alone, with servos that the constraint solver works out."""

import numpy as np

from rl_lab.physics.engine import FLAT, Body, Law, Physics, Scene, Targets, clip
from rl_lab.physics.mujoco.engine import MujocoEngine, batch
from rl_lab.physics.mujoco.model import CLOCK_SPEED, build_model
from rl_lab.physics.mujoco.parts import mujoco
from rl_lab.physics.records import Rows

SLIGHT_KD = 1e-3
"""In units of the joint's inertia and the time step. Less damping than this is applied as a plain torque."""


class UrdfEngine(MujocoEngine):
    _build = staticmethod(build_model)

    def __init__(
        self, body: Body, physics: Physics, num_envs: int, threads: int = 1, scene: Scene = FLAT
    ) -> None:
        super().__init__(body, physics, num_envs, threads, scene)
        model, count = self._model, len(body.description.movable)
        first_position, first_velocity = (0, 0) if body.fixed_base else (7, 6)
        self._dofs = slice(first_velocity, first_velocity + count)
        self._position = self._qpos[:, first_position : first_position + count]
        self._velocity = self._qvel[:, self._dofs]
        self._clock_speed = self._qvel[:, self._dofs.stop]
        self._clock_shares = self._batch.expand("wrap_prm")[:, 1 : 2 * count : 2]
        """Of the servos' tendons."""
        self._slight_kd = SLIGHT_KD / (physics.time_step * model.dof_invweight0[self._dofs])
        self._ground_shapes = np.flatnonzero(model.geom_contype == 0)

    def _joint_state(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return self._position[rows].copy(), self._velocity[rows].copy()

    def _apply_parameters(self, env_ids: np.ndarray) -> None:
        super()._apply_parameters(env_ids)
        ground_friction = self.parameters.ground_friction[env_ids, None]
        self._batch.expand("geom_friction")[env_ids[:, None], self._ground_shapes, 0] = ground_friction**2
        self._set_constants_and_servos(env_ids)

    def _set_constants_and_servos(self, env_ids: np.ndarray) -> None:
        expand, dofs, servos = self._batch.expand, self._dofs, slice(0, self._kd.shape[1])
        armature = self._model.dof_armature[dofs] + self.parameters.added_armature[env_ids]
        # As in `build_model`, this further inertia makes damping act at the step's end velocity.
        armature += self.physics.time_step * self.parameters.added_damping[env_ids]
        # MuJoCo makes contacts and stops the softer, the lighter the link. Within a step, a servo's damping
        # resists like this much inertia. Count it for that alone, or a strong, light finger would sink in.
        resistance = self.physics.time_step * np.maximum(self._kd[env_ids], self._slight_kd)
        self._clock_shares[env_ids] = 0.0
        expand("dof_armature")[env_ids, dofs] = armature + resistance
        self._batch.set_const(env_ids)
        expand("dof_armature")[env_ids, dofs] = armature
        expand("dof_M0")[env_ids, dofs] -= resistance

        damped = self._kd[env_ids] > self._slight_kd
        limits = np.minimum(self._max_torque[env_ids], mujoco.mjMAXVAL)
        expand("tendon_frictionloss")[env_ids, servos] = np.where(damped, limits, 0.0)
        expand("tendon_invweight0")[env_ids, servos] = 1 / resistance

    def _advance(self, steps: int, targets: Targets, law: Law | None, rows: Rows) -> np.ndarray:
        env_ids = None if isinstance(rows, slice) else rows
        kp, kd, limit = self._kp[rows], self._kd[rows], self._max_torque[rows]
        damped = kd > self._slight_kd
        plain_limit = np.where(damped, 0.0, limit)
        any_plain = np.count_nonzero(plain_limit)
        # A servo's torque is kd * (torque_at_rest / kd - velocity), so its tendon aims at that quotient.
        share_per_torque = np.divide(-1 / CLOCK_SPEED, kd, out=np.zeros(kd.shape), where=damped)
        drive = kp * targets.position + kd * targets.velocity
        # Without a further stage after the last step, the links' frames would be those of a step ago.
        stage, last_stage = int(mujoco.mjtStage.mjSTAGE_NONE), int(mujoco.mjtStage.mjSTAGE_VEL)
        diverged, sensors = np.zeros(len(drive), bool), self._batch.bind("sensordata")
        sensed = np.empty((steps, len(drive), sensors.shape[1]))
        self._ctrl[rows] = 0.0
        self._bring_ground(rows)
        for step in range(steps):
            if law:
                targets = Targets(*targets[:2], law(self._position[rows], self._velocity[rows]))
            torque_at_rest = drive + targets.torque - kp * self._position[rows]
            self._clock_shares[rows] = torque_at_rest * share_per_torque
            self._clock_speed[rows] = CLOCK_SPEED
            if any_plain:
                self._ctrl[rows] = clip(torque_at_rest - kd * self._velocity[rows], plain_limit)
            try:
                self._batch.step(env_ids, 1, last_stage if step == steps - 1 else stage)
            except batch.SimulationError:
                diverged |= self._batch.status[rows] != 0
            sensed[step] = sensors[rows]
        self._log_contacts(sensed, rows)
        position, velocity = self._position[rows], self._velocity[rows]
        self._torque[rows] = self._motor_law(targets, position, velocity, rows)
        return diverged | self._diverged(position, velocity, rows)
