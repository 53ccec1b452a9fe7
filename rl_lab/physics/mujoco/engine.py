"""The engine protocol on MuJoCo, whose batch API steps all the envs in one call."""

from abc import abstractmethod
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
    LinkState,
    Physics,
    Scene,
)
from rl_lab.physics.mujoco.model import TILE_SPACING
from rl_lab.physics.mujoco.parts import Layout, mujoco
from rl_lab.physics.records import Rows, State
from rl_lab.physics.rotations import cross, to_quaternions

batch: Any = import_extra("mujoco.batch", "mujoco")


class MujocoEngine(Engine):
    """MuJoCo: several times faster than PyBullet, small in memory, and on as many threads as the run has."""

    def __new__(cls, body: Body, *_: Any, **__: Any) -> "MujocoEngine":
        """As `Path` does, this gives the subclass that suits: an MJCF is simulated from its own file."""
        from rl_lab.physics.mujoco.mjcf_engine import MjcfEngine
        from rl_lab.physics.mujoco.urdf_engine import UrdfEngine

        if cls is MujocoEngine:
            return super().__new__(MjcfEngine if body.description.source else UrdfEngine)
        return super().__new__(cls)

    def __init__(
        self, body: Body, physics: Physics, num_envs: int, threads: int = 1, scene: Scene = FLAT
    ) -> None:
        quiet_mujoco(console=False)  # Our warnings come from its counters.
        model, layout = self._model, self._layout = self._build(body, physics, scene)
        require_memory(num_envs * 2048 * (model.nbody + model.ngeom), f"env.num_envs={num_envs}")
        super().__init__(body, physics, num_envs, threads, scene)
        self._batch = batch.Batch(model, num_envs, min(threads, num_envs))
        self._qpos, self._qvel, self._ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))
        self._free_joints = [_free_joint(model, each) for each in (layout.bodies[0], *layout.objects)]
        """The first place in `qpos` and in `qvel` of the base and each object; None if it is fixed."""
        self._one_sensor_each = len(np.unique(layout.sensors, axis=0)) == len(layout.sensors)
        self._varied: set[str] = set()
        """The model's fields that `_set` has given a value for each env."""
        for field in ("xpos", "xmat", "cvel", "subtree_com", "sensordata"):
            self._batch.bind(field)

    def push(self, velocity_change: ArrayLike, env_ids: EnvIds = None) -> None:
        if base := self._free_joints[0]:
            rows, (_, dof) = self._rows(env_ids), base
            self._qvel[rows, dof : dof + 3] += velocity_change
            self._batch.forward(self._all[rows], mujoco.mjtStage.mjSTAGE_VEL)

    def joints(self, env_ids: EnvIds = None) -> JointState:
        rows = self._rows(env_ids)
        return JointState(*self._joint_state(rows), self._torque[rows].copy())

    def links(self, links: Sequence[int], env_ids: EnvIds = None) -> LinkState:
        layout, chosen = self._layout, np.array(links, int)
        offsets = None if layout.offsets is None else layout.offsets[chosen]
        return self._frames(layout.bodies[chosen], offsets, self._rows(env_ids))

    def objects(self, env_ids: EnvIds = None) -> LinkState:
        return self._frames(np.array(self._layout.objects, int), None, self._rows(env_ids))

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

    @staticmethod
    @abstractmethod
    def _build(body: Body, physics: Physics, scene: Scene) -> tuple[Any, Layout]:
        """The `MjModel`, and where the parts are in it."""

    @abstractmethod
    def _joint_state(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the positions and the velocities."""

    def _frames(self, bodies: np.ndarray, offsets: np.ndarray | None, rows: Rows) -> LinkState:
        bind = self._batch.bind
        position, rotation, motion = (bind(field)[:, bodies][rows] for field in ("xpos", "xmat", "cvel"))
        rotation = rotation.reshape(*position.shape, 3)
        if offsets is not None:
            position = position + (rotation @ offsets[:, :3, 3:])[..., 0]
            rotation = rotation @ offsets[:, :3, :3]
        # MuJoCo gives each link's velocity at the whole tree's centre of mass.
        centres = bind("subtree_com")[rows].take(self._model.body_rootid[bodies], axis=1)
        spin, arm = motion[..., :3], position - centres
        position[..., 2] -= self._layout.floor_height
        return LinkState(position, rotation, motion[..., 3:] + cross(spin, arm), spin)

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
        if self._layout.objects:
            saved |= {"object_position": start.position[:, 1:], "object_rotation": start.rotation[:, 1:]}
        if self.ground:
            saved |= {"tile": self.ground.tile, "corner": self.ground.corner}
        return saved

    def _bring_ground(self, rows: Rows) -> None:
        if self.ground and (base := self._free_joints[0]):
            under, (first, _) = self.ground[rows], base
            place = under.middle(self._qpos[rows, first : first + 3])
            place[:, 0] -= TILE_SPACING * under.ground.size * under.tile
            place[:, 2] += self._layout.floor_height
            self._batch.bind("mocap_pos")[rows, -1] = place

    def _apply_parameters(self, env_ids: np.ndarray) -> None:
        """Those that a URDF and an MJCF take alike."""
        model, layout, parameters = self._model, self._layout, self.parameters
        factors = self._mass_factors_with_payload(env_ids)[:, layout.massive]
        bodies, real = layout.bodies[layout.massive], slice(len(layout.dofs))
        self._set("body_mass", env_ids, bodies, model.body_mass[bodies] * factors)
        self._set("body_inertia", env_ids, bodies, model.body_inertia[bodies] * factors[..., None])
        trunk, shift = layout.bodies[[self.body.trunk]], parameters.trunk_shift[env_ids, None]
        if layout.offsets is not None:
            shift = shift @ layout.offsets[self.body.trunk, :3, :3].T
        self._set("body_ipos", env_ids, trunk, model.body_ipos[trunk] + shift)
        self._add("dof_frictionloss", env_ids, layout.dofs, parameters.added_friction[env_ids, real])
        self._add("dof_damping", env_ids, layout.dofs, parameters.added_damping[env_ids, real])

    def _add(self, field: str, env_ids: np.ndarray, columns: np.ndarray, added: np.ndarray) -> None:
        self._set(field, env_ids, columns, getattr(self._model, field)[columns] + added)

    def _set(self, field: str, env_ids: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        """A field is expanded only once it varies, since that slows each step."""
        if (values != getattr(self._model, field)[columns]).any():
            self._varied.add(field)
        if field in self._varied:
            self._batch.expand(field)[env_ids[:, None], columns] = values

    def _restart(self, state: State, env_ids: np.ndarray) -> None:
        self._batch.reset(env_ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        layout = self._layout
        self._prepare_start(env_ids)
        for column, body in enumerate([layout.bodies[0], *layout.objects]):
            position, rotation = state.position[:, column].copy(), state.rotation[:, column]
            velocity, spin = state.velocity[:, column], state.angular_velocity[:, column]
            position[:, 2] += layout.floor_height
            if column == 0 and layout.offsets is not None:  # From the base link's frame to its body's.
                rotation = rotation @ layout.offsets[0, :3, :3].T
                arm = rotation @ layout.offsets[0, :3, 3]
                position, velocity = position - arm, velocity - cross(spin, arm)
            orientation = to_quaternions(rotation)
            if joint := self._free_joints[column]:
                first, dof = joint
                self._qpos[env_ids, first : first + 7] = np.hstack((position, orientation))
                self._qvel[env_ids, dof : dof + 3] = velocity
                # A free joint's angular velocity is about the body's own axes.
                self._qvel[env_ids, dof + 3 : dof + 6] = (spin[:, None] @ rotation)[:, 0]
            elif (bolt := self._model.body_mocapid[body]) >= 0:
                self._batch.bind("mocap_pos")[env_ids, bolt] = position
                self._batch.bind("mocap_quat")[env_ids, bolt] = orientation
        real = slice(len(layout.dofs))
        self._qpos[env_ids[:, None], layout.positions] = state.joint_positions[:, real]
        self._qvel[env_ids[:, None], layout.dofs] = state.joint_velocities[:, real]
        self._bring_ground(env_ids)
        self._batch.forward(env_ids, mujoco.mjtStage.mjSTAGE_VEL)

    def _prepare_start(self, env_ids: np.ndarray) -> None:
        """Set what a `State` does not hold."""

    def _diverged(self, position: np.ndarray, velocity: np.ndarray, rows: Rows) -> np.ndarray:
        diverged = self._batch.warning[rows, :, 1].any(axis=1) | self._runaway(position, velocity)
        diverged |= np.isnan(self._torque[rows]).any(axis=1)  # The solver would pass over such a servo.
        if base := self._free_joints[0]:
            _, dof = base
            diverged |= ~(np.abs(self._qvel[rows, dof : dof + 3]) < RUNAWAY_SPEED).all(axis=1)
        return diverged

    def _log_contacts(self, sensed: np.ndarray, rows: Rows) -> None:
        """`sensed` is MuJoCo's `sensordata` in each step: (steps, n, ...)."""
        (steps, count), (links, others) = sensed.shape[:2], self._layout.sensors.T
        sensed = sensed.reshape(steps, count, len(links), 6)
        by_link = np.zeros((steps, count, len(self.body.description.links), 1 + len(self._layout.objects), 6))
        if self._one_sensor_each:
            by_link[:, :, links, others] = sensed
        else:  # Forces add up, and points are weighted by them.
            sizes, totals = np.linalg.norm(sensed[..., :3], axis=-1, keepdims=True), by_link[..., :1].copy()
            places: Any = (slice(None), slice(None), links, others)
            np.add.at(by_link, places, np.concatenate((sensed[..., :3], sizes * sensed[..., 3:]), axis=-1))
            np.add.at(totals, places, sizes)
            by_link[..., 3:] /= np.where(totals > 0, totals, 1.0)
        by_link[..., 5] -= self._layout.floor_height
        self._contacts.add(rows, by_link[..., :3], by_link[..., 3:])


def _free_joint(model: Any, body: int) -> tuple[int, int] | None:
    joint = model.body_jntadr[body]
    return None if joint < 0 else (model.jnt_qposadr[joint], model.jnt_dofadr[joint])
