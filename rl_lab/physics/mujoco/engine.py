"""The engine protocol on MuJoCo, whose batch API steps all the envs in one call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import import_extra
from rl_lab.core.system.machine import require_memory
from rl_lab.core.system.quiet import quiet_mujoco
from rl_lab.physics.engine import (
    FLAT,
    RUNAWAY_SPEED,
    Body,
    Engine,
    EnvIds,
    JointState,
    Law,
    LinkState,
    Physics,
    Scene,
    Targets,
    clip,
)
from rl_lab.physics.mujoco.model import CLOCK_SPEED, TILE_SPACING, build_model, mujoco
from rl_lab.physics.records import Rows, State
from rl_lab.physics.rotations import cross, to_quaternions

batch: Any = import_extra("mujoco.batch", "mujoco")

SLIGHT_KD = 1e-3
"""In units of the joint's inertia and the time step. Less damping than this is applied as a plain torque."""


class MujocoEngine(Engine):
    """MuJoCo: several times faster than PyBullet, small in memory, and on as many threads as the run has."""

    def __init__(
        self, body: Body, physics: Physics, num_envs: int, threads: int = 1, scene: Scene = FLAT
    ) -> None:
        quiet_mujoco(console=False)  # Our warnings come from its counters.
        self._model = model = build_model(body, physics, scene)
        require_memory(num_envs * 2048 * (model.nbody + model.ngeom), f"env.num_envs={num_envs}")
        super().__init__(body, physics, num_envs, threads, scene)
        self._batch = batch.Batch(model, num_envs, min(threads, num_envs))
        first_position, first_velocity = (0, 0) if body.fixed_base else (7, 6)
        count = len(body.description.movable)
        self._dofs, self._bodies = (
            slice(first_velocity, first_velocity + count),
            slice(1, 1 + len(body.description.links)),
        )
        self._qvel = self._batch.bind("qvel")
        self._position = self._batch.bind("qpos")[:, first_position : first_position + count]
        self._velocity = self._qvel[:, self._dofs]
        self._ctrl = self._batch.bind("ctrl")
        self._clock_speed = self._qvel[:, self._dofs.stop]
        self._clock_shares = self._batch.expand("wrap_prm")[:, 1 : 2 * count : 2]
        """Of the servos' tendons."""
        self._slight_kd = SLIGHT_KD / (physics.time_step * model.dof_invweight0[self._dofs])
        self._solid = [index for index, link in enumerate(body.description.links) if link.collisions]
        self._ground_shapes = np.flatnonzero(model.geom_contype == 0)
        self._objects = [model.body(f"object {number}.0").id for number in range(len(scene.objects))]
        self._varied: set[str] = set()
        """The model's fields that `_vary` has given a value for each env."""
        for field in ("xpos", "xmat", "cvel", "subtree_com", "sensordata"):
            self._batch.bind(field)

    def push(self, velocity_change: ArrayLike, env_ids: EnvIds = None) -> None:
        if not self.body.fixed_base:
            rows = self._rows(env_ids)
            self._qvel[rows, :3] += velocity_change
            self._batch.forward(self._all[rows], mujoco.mjtStage.mjSTAGE_VEL)

    def joints(self, env_ids: EnvIds = None) -> JointState:
        rows = self._rows(env_ids)
        return JointState(self._position[rows].copy(), self._velocity[rows].copy(), self._torque[rows].copy())

    def links(self, links: Sequence[int], env_ids: EnvIds = None) -> LinkState:
        return self._frames(np.array(links, int) + 1, [1], self._rows(env_ids))

    def objects(self, env_ids: EnvIds = None) -> LinkState:
        return self._frames(np.array(self._objects, int), self._objects, self._rows(env_ids))

    def state_dict(self) -> dict[str, np.ndarray]:
        arrays = {"state": self._batch.state} | self._saved()
        for name, nominal in vars(self._nominal_parameters()).items():
            if not np.array_equal(values := getattr(self.parameters, name), nominal):
                arrays[name] = values
        return {name: array.copy() for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self._saved().items():
            array[:] = state[name]
        for name, nominal in vars(self._nominal_parameters()).items():
            getattr(self.parameters, name)[:] = state.get(name, nominal)
        self._changed[:] = True
        self._apply_changes()
        self._batch.state[:] = state["state"]
        self._batch.forward(None, mujoco.mjtStage.mjSTAGE_VEL)

    def close(self) -> None:
        """MuJoCo's memory goes with this object."""

    def _frames(self, bodies: np.ndarray, roots: list[int], rows: Rows) -> LinkState:
        bind = self._batch.bind
        position, rotation, motion = (bind(field)[:, bodies][rows] for field in ("xpos", "xmat", "cvel"))
        # MuJoCo gives each link's velocity at the whole tree's centre of mass.
        spin, arm = motion[..., :3], position - bind("subtree_com")[rows].take(roots, axis=1)
        return LinkState(
            position, rotation.reshape(*position.shape, 3), motion[..., 3:] + cross(spin, arm), spin
        )

    def _saved(self) -> dict[str, np.ndarray]:
        start = self._start
        saved = {
            "kp": self._kp,
            "kd": self._kd,
            "max_torque": self._max_torque,
            "torque": self._torque,
            "start_position": start.position[:, 0],
            "start_rotation": start.rotation[:, 0],
            "start_joints": start.joint_positions,
        }
        if self._objects:
            saved |= {"object_position": start.position[:, 1:], "object_rotation": start.rotation[:, 1:]}
        if self.ground:
            saved |= {"tile": self.ground.tile, "corner": self.ground.corner}
        return saved

    def _bring_ground(self, rows: Rows) -> None:
        if self.ground:
            under = self.ground[rows]
            place = under.middle(self._batch.bind("qpos")[rows, :3])
            place[:, 0] -= TILE_SPACING * under.ground.size * under.tile
            self._batch.bind("mocap_pos")[rows, -1] = place

    def _apply_parameters(self, env_ids: np.ndarray) -> None:
        model, expand, parameters = self._model, self._batch.expand, self.parameters
        factors = self._mass_factors_with_payload(env_ids)
        expand("body_mass")[env_ids, self._bodies] = model.body_mass[self._bodies] * factors
        expand("body_inertia")[env_ids, self._bodies] = model.body_inertia[self._bodies] * factors[..., None]
        ground_friction = parameters.ground_friction[env_ids, None]
        expand("geom_friction")[env_ids[:, None], self._ground_shapes, 0] = ground_friction**2
        self._vary("body_ipos", env_ids, self.body.trunk + 1, parameters.trunk_shift[env_ids])
        self._vary("dof_frictionloss", env_ids, self._dofs, parameters.added_friction[env_ids])
        self._vary("dof_damping", env_ids, self._dofs, parameters.added_damping[env_ids])
        self._set_constants_and_servos(env_ids)

    def _vary(self, field: str, env_ids: np.ndarray, columns: int | slice, added: np.ndarray) -> None:
        """Add to the model's values. A field is expanded only once it varies, since that slows each step."""
        if added.any():
            self._varied.add(field)
        if field in self._varied:
            self._batch.expand(field)[env_ids, columns] = getattr(self._model, field)[columns] + added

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

    def _restart(self, state: State, env_ids: np.ndarray) -> None:
        self._batch.reset(env_ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        model, bind = self._model, self._batch.bind
        for column, body in enumerate([1, *self._objects]):
            position, rotation = state.position[:, column], state.rotation[:, column]
            orientation = to_quaternions(rotation)
            if (bolt := model.body_mocapid[body]) >= 0:
                bind("mocap_pos")[env_ids, bolt], bind("mocap_quat")[env_ids, bolt] = position, orientation
                continue
            joint = model.body_jntadr[body]
            first, dof = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
            bind("qpos")[env_ids, first : first + 7] = np.hstack((position, orientation))
            self._qvel[env_ids, dof : dof + 3] = state.velocity[:, column]
            # A free joint's angular velocity is about the body's own axes.
            self._qvel[env_ids, dof + 3 : dof + 6] = (state.angular_velocity[:, column, None] @ rotation)[
                :, 0
            ]
        self._position[env_ids], self._velocity[env_ids] = state.joint_positions, state.joint_velocities
        self._bring_ground(env_ids)
        self._batch.forward(env_ids, mujoco.mjtStage.mjSTAGE_VEL)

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
        diverged |= self._batch.warning[rows, :, 1].any(axis=1) | self._runaway(position, velocity)
        diverged |= np.isnan(self._torque[rows]).any(axis=1)  # The solver would pass over such a servo.
        if not self.body.fixed_base:
            diverged |= ~(np.abs(self._qvel[rows, :3]) < RUNAWAY_SPEED).all(axis=1)
        return diverged

    def _log_contacts(self, sensed: np.ndarray, rows: Rows) -> None:
        steps, count = sensed.shape[:2]
        others = 1 + len(self._objects)
        by_link = np.zeros((steps, count, len(self.body.description.links), others, 6))
        by_link[:, :, self._solid] = sensed.reshape(steps, count, len(self._solid), others, 6)
        self._contacts.add(rows, by_link[..., :3], by_link[..., 3:])
