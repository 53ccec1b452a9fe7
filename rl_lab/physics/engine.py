"""What the robot layer asks of a physics engine.

Conventions, for every array here:

- Units are SI and radians. A sliding joint has metres and newtons where a turning one has radians and N·m.
- The world's z axis points up, and the ground is the plane z = 0 unless the `Scene` has another.
- `joints` are all the movable joints, actuated or not, mimics too, in the description's order and with its
  signs. `links` are all the links, in the description's order; link 0 is the base.
- A link's frame is the one that its URDF defines, never its centre of mass.
- `env_ids` picks some envs, by ascending indices; None picks all. The first axis, `n`, runs over those
  picked. Arguments are broadcast to their shapes. Results are float64 and the caller's to keep.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from rl_lab.core.settings import NonNegative
from rl_lab.physics.contacts import ContactLog, Contacts
from rl_lab.physics.description import Description
from rl_lab.physics.ground import Ground, Placement
from rl_lab.physics.records import Parameters, Rows, State

log = logging.getLogger(__name__)

EnvIds = np.ndarray | None
Law = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Torques from the joints' positions and velocities, which it must not keep or change. All (n, joints)."""
Point = tuple[float, float, float]

DEFAULT_SPEED_LIMIT = 100.0
"""In rad/s or m/s, for a joint that has no speed limit. Much faster, and a time step cannot follow it."""
RUNAWAY_SPEED = 99.0
"""In m/s along any axis. A base as fast as this has been thrown by the solver."""
RUNAWAY_ANGLE = 10.0
"""In rad or m. So has a joint that is this far past its stop, or that moves this far in one step."""
GROUND_REACH = 1000.0
DEFAULT_FRICTION = 0.5
"""Of a link whose <contact> gives no `lateral_friction`, as in PyBullet."""


@dataclass(frozen=True, kw_only=True)
class Physics:
    """The simulator's settings.

    time_step: Seconds in one physics step.
    iterations: Most passes of the constraint solver in a step.
    gravity: Downward acceleration in m/s².
    friction: The ground's coefficient. A contact's is this times the touching link's.
    """

    time_step: Annotated[float, Field(ge=1e-5, le=0.05)] = 0.005
    iterations: Annotated[int, Field(ge=1, le=1000)] = 30
    gravity: NonNegative = 9.81
    friction: NonNegative = 1.0


class Loop(NamedTuple):
    """A ball joint that closes a linkage, which a URDF, being a tree, cannot. Points are in link frames."""

    link: int
    point: Point
    other_link: int
    other_point: Point


@dataclass(frozen=True, kw_only=True)
class Body:
    """A robot as an engine builds it. To override what the file says, replace it in `description`.

    rest: (joints,) The pose that the robot is usually near. It places nothing: `Engine.set_state` does.
    self_collision: Whether links collide with one another. Those that at most one movable joint separates
        never do.
    num_motors: How many joints are actuated, which sizes the motors' `Parameters`.
    grips: Whether it has fingers, in which what it holds must not creep.
    """

    description: Description
    fixed_base: bool
    rest: np.ndarray
    self_collision: bool = False
    loops: Sequence[Loop] = ()
    num_motors: int = 0
    grips: bool = False

    @property
    def speed_limits(self) -> np.ndarray:
        """(joints,) A mimic's is infinite and its leader keeps to it instead, or the two would fight."""
        joints = self.description.movable
        limits = np.array([joint.velocity for joint in joints])
        limits[np.isinf(limits)] = DEFAULT_SPEED_LIMIT
        for index, joint in enumerate(joints):
            if mimic := joint.mimic:
                leader = self.description.joint_index[mimic.joint]
                limits[leader] = min(limits[leader], joint.velocity / max(abs(mimic.multiplier), 1e-12))
                limits[index] = np.inf
        return limits

    @property
    def trunk(self) -> int:
        """The heaviest link that no joint moves."""
        masses = np.array([link.inertial.mass for link in self.description.links])
        return int(np.argmax(np.where(self.description.moves.any(axis=0), 0.0, masses)))

    def neighbours(self) -> list[tuple[int, int]]:
        """The pairs of links with shapes that at most one movable joint separates."""
        moves, links = self.description.moves, self.description.links
        solid = [index for index, link in enumerate(links) if link.collisions]
        return [(a, b) for a, b in combinations(solid, 2) if (moves[:, a] != moves[:, b]).sum() <= 1]


class Prop(NamedTuple):
    """An object: a description with no movable joint."""

    description: Description
    fixed: bool


class Scene(NamedTuple):
    """What is around the robot."""

    ground: Ground | None = None
    objects: Mapping[str, Prop] = {}


FLAT = Scene()


class Targets(NamedTuple):
    """What the motors are told for one call of `Engine.step`. Each broadcasts to (n, joints)."""

    position: np.ndarray
    velocity: np.ndarray
    torque: np.ndarray


class JointState(NamedTuple):
    """Each is (n, joints)."""

    position: np.ndarray
    velocity: np.ndarray
    torque: np.ndarray
    """What the motor delivered in the last physics step; zero after a reset."""


class LinkState(NamedTuple):
    """The frames of k links, all in the world's frame."""

    position: np.ndarray
    """(n, k, 3) The frame's origin."""
    rotation: np.ndarray
    """(n, k, 3, 3) Turns a vector from the link's frame into the world's."""
    velocity: np.ndarray
    """(n, k, 3) Of the frame's origin."""
    angular_velocity: np.ndarray
    """(n, k, 3)"""


class Engine(ABC):
    """One robot in each of `num_envs` worlds. Call `set_state` before anything is read or stepped.

    The engine applies the description's masses, inertias, armatures, stops, speed limits, damping, friction
    and mimics. Effort limits reach it as `max_torque`. Any contact's friction is the product of the two
    bodies'. What an env does depends only on its `parameters`, gains and ground, and on the calls that picked
    it since its last `set_state`: bit for bit, whatever the number of envs or threads.

    The node `env.engine` is called as `engine(body, physics, num_envs, threads, scene)`. It may use fewer
    threads.
    """

    def __init__(
        self, body: Body, physics: Physics, num_envs: int, threads: int = 1, scene: Scene = FLAT
    ) -> None:
        self.body, self.physics, self.num_envs, self.scene = body, physics, num_envs, scene
        tiles, corners = np.zeros(num_envs, int), np.zeros((num_envs, 3))
        self.ground = Placement(scene.ground, tiles, corners) if scene.ground else None
        """What is under each env; None for the plane."""
        per_joint = (num_envs, len(body.description.movable))
        self._kp, self._kd = np.zeros(per_joint), np.zeros(per_joint)
        self._max_torque = np.full(per_joint, np.inf)
        self.parameters = self._nominal_parameters()
        self._start = State.at_origin(num_envs, 1 + len(scene.objects), per_joint[1])
        """The poses of the last `set_state`, without its velocities."""
        self._torque = np.zeros(per_joint)
        self._contacts = ContactLog(num_envs, len(body.description.links), len(scene.objects))
        self._all = np.arange(num_envs)
        self._changed = np.ones(num_envs, bool)
        self._divergences = 0
        stops = np.reshape([(joint.lower, joint.upper) for joint in body.description.movable], (-1, 2))
        self._lowest, self._highest = stops[:, 0] - RUNAWAY_ANGLE, stops[:, 1] + RUNAWAY_ANGLE

    def set_gains(self, kp: ArrayLike, kd: ArrayLike, max_torque: ArrayLike, env_ids: EnvIds = None) -> None:
        """Set the motors of `step`; each is (n, joints). At first, gains are zero and the limit infinite."""
        rows = self._rows(env_ids)
        self._kp[rows], self._kd[rows], self._max_torque[rows] = kp, kd, max_torque
        self._changed[rows] = True

    def set_ground(self, tile: ArrayLike, corner: ArrayLike, env_ids: EnvIds = None) -> None:
        """Lay the scene's ground, as in `Placement`. Reset these envs next."""
        if self.ground:
            self.ground.tile[self._rows(env_ids)], self.ground.corner[self._rows(env_ids)] = tile, corner

    def get_state(self, env_ids: EnvIds = None) -> State:
        base, joints, objects = self.links([0], env_ids), self.joints(env_ids), self.objects(env_ids)
        bodies = (np.concatenate(pair, axis=1) for pair in zip(base, objects, strict=True))
        position, rotation, velocity, spin = bodies
        return State(position, rotation, velocity, spin, joints.position, joints.velocity)

    def set_state(self, state: State, env_ids: EnvIds = None) -> None:
        """Apply these envs' `parameters`, and put them in this state, with no trace of what came before."""
        rows, description = self._rows(env_ids), self.body.description
        if any(joint.mimic for joint in description.movable):
            offsets = description.with_mimics(np.zeros(len(description.movable)))
            positions = description.with_mimics(state.joint_positions)
            velocities = description.with_mimics(state.joint_velocities) - offsets
            state = replace(state, joint_positions=positions, joint_velocities=velocities)
        self._start[rows] = State.at_rest(state.position, state.rotation, state.joint_positions)
        self._torque[rows] = 0.0
        self._contacts.clear(rows)
        self._changed[rows] = True
        self._apply_changes()
        self._restart(state, self._all[rows])

    def step(
        self,
        steps: int,
        *,
        position: ArrayLike = 0.0,
        velocity: ArrayLike = 0.0,
        torque: ArrayLike = 0.0,
        law: Law | None = None,
        env_ids: EnvIds = None,
    ) -> np.ndarray:
        """Take `steps` physics steps. The targets are (n, joints), and in every step each motor delivers

            clip(kp * (position - q) + kd * (velocity - v) + torque, -max_torque, max_torque)

        where q is the joint's position at the step's start and v its velocity at the step's end, so no kd is
        too stiff. For any other motor, leave the gains at zero and give a `law`, which sets `torque` before
        each step.

        Returns (n,) booleans: which envs diverged. Those are logged and put back where their last `set_state`
        put them, so that all readings stay finite. The caller must end their episodes.
        """
        rows = self._rows(env_ids)
        targets = Targets(np.asarray(position, float), np.asarray(velocity, float), np.asarray(torque, float))
        self._apply_changes()
        diverged = self._advance(steps, targets, law, rows)
        if np.count_nonzero(diverged):
            lost = self._all[rows][diverged]
            self._torque[lost] = 0.0
            self._contacts.clear(lost)
            self._apply_parameters(lost)
            self._restart(self._start[lost], lost)
            self._warn_of_divergence(len(lost))
        return diverged

    @abstractmethod
    def push(self, velocity_change: ArrayLike, env_ids: EnvIds = None) -> None:
        """Add (n, 3), in the world's frame, to a floating robot's linear velocity."""

    @abstractmethod
    def joints(self, env_ids: EnvIds = None) -> JointState:
        """The joints now."""

    @abstractmethod
    def links(self, links: Sequence[int], env_ids: EnvIds = None) -> LinkState:
        """These links now. On PyBullet each costs time, so ask only for those needed."""

    @abstractmethod
    def objects(self, env_ids: EnvIds = None) -> LinkState:
        """The objects' base links now."""

    def contacts(self, env_ids: EnvIds = None) -> Contacts:
        """The robot's, in all the physics steps since the last `clear_contacts` or `set_state`."""
        return self._contacts.read(self._rows(env_ids))

    def clear_contacts(self, env_ids: EnvIds = None) -> None:
        self._contacts.clear(self._rows(env_ids))

    def cast_rays(
        self, origins: ArrayLike, directions: np.ndarray, reach: float, env_ids: EnvIds = None
    ) -> np.ndarray:
        """(n, rays) distances to the ground, or `reach` if that is nearer. Rays pass through the robot.

        origins: (n, rays, 3) In the world's frame.
        directions: (n, rays, 3) Unit vectors in the world's frame.
        """
        if self.ground:
            return self.ground[self._rows(env_ids)].cast_rays(np.asarray(origins), directions, reach)
        heights = np.maximum(np.asarray(origins)[..., 2], 0.0)
        return np.minimum(heights / np.maximum(-directions[..., 2], 1e-300), reach)

    def state_dict(self) -> dict[str, np.ndarray] | None:
        """All the envs' state and parameters, but not past contacts. None if it is not exact, so replay."""
        return None

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Go on, bit for bit, from the `state_dict` of an engine that was built alike."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """Free the engine's memory. It may be called twice."""

    @abstractmethod
    def _apply_parameters(self, env_ids: np.ndarray) -> None:
        """Give these envs their gains and `parameters`."""

    @abstractmethod
    def _restart(self, state: State, env_ids: np.ndarray) -> None:
        """Put these envs in this state, which has a row for each."""

    @abstractmethod
    def _advance(self, steps: int, targets: Targets, law: Law | None, rows: Rows) -> np.ndarray:
        """Step, set `_torque`, add to `_contacts`, and return which envs diverged."""

    @staticmethod
    def _rows(env_ids: EnvIds) -> Rows:
        return slice(None) if env_ids is None else env_ids

    def _nominal_parameters(self) -> Parameters:
        links, joints = len(self.body.description.links), len(self.body.description.movable)
        return Parameters.nominal(self.num_envs, links, joints, self.body.num_motors, self.physics.friction)

    def _mass_factors_with_payload(self, env_ids: np.ndarray) -> np.ndarray:
        factors, payload = self.parameters.mass_factors[env_ids], self.parameters.payload[env_ids]
        if payload.any():
            trunk = self.body.trunk
            factors[:, trunk] += payload / self.body.description.links[trunk].inertial.mass
        return factors

    def _apply_changes(self) -> None:
        if np.count_nonzero(self._changed):
            self._apply_parameters(self._all[self._changed])
            self._changed[:] = False

    def _motor_law(
        self, targets: Targets, position: np.ndarray, velocity: np.ndarray, rows: Rows
    ) -> np.ndarray:
        """The torques of the step that ended at this position and velocity."""
        error = targets.position - position + self.physics.time_step * velocity
        torque = self._kp[rows] * error + self._kd[rows] * (targets.velocity - velocity) + targets.torque
        return clip(torque, self._max_torque[rows])

    def _runaway(self, position: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """(n,) Whether any joint has been thrown, or is not a number."""
        slow = np.abs(velocity) < RUNAWAY_ANGLE / self.physics.time_step
        return ~(slow & (position > self._lowest) & (position < self._highest)).all(axis=1)

    def _warn_of_divergence(self, count: int) -> None:
        before, self._divergences = self._divergences, self._divergences + count
        if not before or len(str(self._divergences)) > len(str(before)):
            log.warning(
                f"The simulation diverged, which ended an episode ({self._divergences} so far; said again at "
                f"each power of ten). Lower the motors' gains or torque, or set env.physics.time_step="
                f"{self.physics.time_step / 2:g} and double env.action.repeat."
            )


def clip(values: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Limit to ±`limit`. Several times faster than `np.clip` on a few numbers."""
    return np.minimum(np.maximum(values, -limit), limit)
