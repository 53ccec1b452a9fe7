"""What the robot layer asks of a physics engine.

Conventions, for every array here:

- Units are SI and radians. A sliding joint has metres and newtons where a turning one has radians and N·m.
- The world's z axis points up, and the ground is the plane z = 0 unless the `Scene` has another.
- `joints` are all the movable joints, actuated or not, mimics too, in the description's order and with its
  signs. `links` are all the links, in the description's order; link 0 is the base.
- A link's frame is the one that its URDF defines, never its centre of mass.
- `copies` picks some copies, by ascending indices; None picks all. The first axis, `n`, runs over those
  picked. Arguments are broadcast to their shapes. Results are float64 and the caller's to keep.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from rl_lab.core.settings import NonNegative
from rl_lab.physics.contacts import ContactLog, Contacts
from rl_lab.physics.description import Description
from rl_lab.physics.ground import Ground, Placement

log = logging.getLogger(__name__)

Copies = np.ndarray | None
Rows = np.ndarray | slice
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

    rest: (joints,) The pose that the robot is usually near. It places nothing: `Engine.reset` does.
    self_collision: Whether links collide with one another. Those that at most one movable joint separates
        never do.
    """

    description: Description
    fixed_base: bool
    rest: np.ndarray
    self_collision: bool = False
    loops: Sequence[Loop] = ()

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
        return int(np.argmax(masses * ~self.description.moves.any(axis=0)))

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
    """Copies of one robot, each in a world of its own. Call `reset` before anything else is read or stepped.

    The engine applies the description's masses, inertias, armatures, stops, speed limits, damping, friction
    and mimics. Effort limits reach it as `max_torque`. Any contact's friction is the product of the two
    bodies'. What a copy does depends only on its parameters (the `set_` methods) and on the calls that picked
    it since its last `reset`: bit for bit, whatever the number of copies or threads.

    Parameters outlast resets. Changing them costs about as much as a reset.

    The node `env.engine` is called as `engine(body, physics, num_copies, threads, scene)`. It may use fewer
    threads.
    """

    def __init__(
        self, body: Body, physics: Physics, num_copies: int, threads: int = 1, scene: Scene = FLAT
    ) -> None:
        self.body, self.physics, self.num_copies, self.scene = body, physics, num_copies, scene
        tiles, corners = np.zeros(num_copies, int), np.zeros((num_copies, 3))
        self.ground = Placement(scene.ground, tiles, corners) if scene.ground else None
        """What is under each copy; None for the plane."""
        per_joint = (num_copies, len(body.description.movable))
        self._kp, self._kd = np.zeros(per_joint), np.zeros(per_joint)
        self._max_torque = np.full(per_joint, np.inf)
        self._mass_factors = np.ones((num_copies, len(body.description.links)))
        self._ground_friction = np.full(num_copies, physics.friction)
        self._extras: dict[str, np.ndarray] = {}
        """The rarer parameters, each from when it is first set."""
        self._start_position, self._start_rotation = np.zeros((num_copies, 3)), np.zeros((num_copies, 3, 3))
        self._start_joints = np.zeros(per_joint)
        self._object_position = np.zeros((num_copies, len(scene.objects), 3))
        self._object_rotation = np.tile(np.eye(3), (num_copies, len(scene.objects), 1, 1))
        self._torque = np.zeros(per_joint)
        self._contacts = ContactLog(num_copies, len(body.description.links), len(scene.objects))
        self._all = np.arange(num_copies)
        self._changed = np.ones(num_copies, bool)
        self._divergences = 0
        stops = np.reshape([(joint.lower, joint.upper) for joint in body.description.movable], (-1, 2))
        self._lowest, self._highest = stops[:, 0] - RUNAWAY_ANGLE, stops[:, 1] + RUNAWAY_ANGLE

    def set_gains(self, kp: ArrayLike, kd: ArrayLike, max_torque: ArrayLike, copies: Copies = None) -> None:
        """Set the motors of `step`; each is (n, joints). At first, gains are zero and the limit infinite."""
        rows = self._rows(copies)
        self._kp[rows], self._kd[rows], self._max_torque[rows] = kp, kd, max_torque
        self._changed[rows] = True

    def set_mass_factors(self, factors: ArrayLike, copies: Copies = None) -> None:
        """Make each link's mass and inertia the description's times its factor, (n, links)."""
        rows = self._rows(copies)
        self._mass_factors[rows], self._changed[rows] = factors, True

    def set_ground_friction(self, coefficient: ArrayLike, copies: Copies = None) -> None:
        """Use this, (n,), in place of `physics.friction`."""
        rows = self._rows(copies)
        self._ground_friction[rows], self._changed[rows] = coefficient, True

    def set_payload(self, mass: ArrayLike, copies: Copies = None) -> None:
        """Add this mass, (n,), to `body.trunk`, spread like its own."""
        self._set_extra("payload", mass, copies)

    def set_trunk_shift(self, shift: ArrayLike, copies: Copies = None) -> None:
        """Move the centre of mass of `body.trunk` by (n, 3), in its frame. Reset these copies next."""
        self._set_extra("trunk_shift", shift, copies, 3)

    def set_joint_friction(self, torque: ArrayLike, copies: Copies = None) -> None:
        """Add (n, joints) to the description's dry friction. Reset these copies next."""
        self._set_extra("joint_friction", torque, copies, self._kp.shape[1])

    def set_ground(self, tile: ArrayLike, corner: ArrayLike, copies: Copies = None) -> None:
        """Lay the scene's ground, as in `Placement`. Reset these copies next."""
        if self.ground:
            self.ground.tile[self._rows(copies)], self.ground.corner[self._rows(copies)] = tile, corner

    def set_objects(self, position: ArrayLike, rotation: ArrayLike, copies: Copies = None) -> None:
        """Have resets put the objects' base links here: (n, objects, 3) and (n, objects, 3, 3)."""
        rows = self._rows(copies)
        self._object_position[rows], self._object_rotation[rows] = position, rotation

    def reset(
        self, position: ArrayLike, rotation: ArrayLike, joint_positions: ArrayLike, copies: Copies = None
    ) -> None:
        """Place motionless robots that hold no trace of what came before.

        position: (n, 3) The base link's origin; a fixed base is bolted there.
        rotation: (n, 3, 3) The base link's.
        joint_positions: (n, joints) A mimic's entry is not read: it follows its leader's.
        """
        rows = self._rows(copies)
        self._start_position[rows], self._start_rotation[rows] = position, rotation
        self._start_joints[rows] = joint_positions
        self._start_joints[rows] = self.body.description.with_mimics(self._start_joints[rows])
        self._torque[rows] = 0.0
        self._contacts.clear(rows)
        self._apply_changes()
        self._restart(self._all[rows])

    def step(
        self,
        steps: int,
        *,
        position: ArrayLike = 0.0,
        velocity: ArrayLike = 0.0,
        torque: ArrayLike = 0.0,
        law: Law | None = None,
        copies: Copies = None,
    ) -> np.ndarray:
        """Take `steps` physics steps. The targets are (n, joints), and in every step each motor delivers

            clip(kp * (position - q) + kd * (velocity - v) + torque, -max_torque, max_torque)

        where q is the joint's position at the step's start and v its velocity at the step's end, so no kd is
        too stiff. For any other motor, leave the gains at zero and give a `law`, which sets `torque` before
        each step.

        Returns (n,) booleans: which copies diverged. Those are logged and put back where their last reset
        put them, so that all readings stay finite. The caller must end their episodes.
        """
        rows = self._rows(copies)
        targets = Targets(np.asarray(position, float), np.asarray(velocity, float), np.asarray(torque, float))
        self._apply_changes()
        diverged = self._advance(steps, targets, law, rows)
        if np.count_nonzero(diverged):
            lost = self._all[rows][diverged]
            self._torque[lost] = 0.0
            self._contacts.clear(lost)
            self._apply_parameters(lost)
            self._restart(lost)
            self._warn_of_divergence(len(lost))
        return diverged

    @abstractmethod
    def push(self, velocity_change: ArrayLike, copies: Copies = None) -> None:
        """Add (n, 3), in the world's frame, to a floating robot's linear velocity."""

    @abstractmethod
    def joints(self, copies: Copies = None) -> JointState:
        """The joints now."""

    @abstractmethod
    def links(self, links: Sequence[int], copies: Copies = None) -> LinkState:
        """These links now. On PyBullet each costs time, so ask only for those needed."""

    @abstractmethod
    def objects(self, copies: Copies = None) -> LinkState:
        """The objects' base links now."""

    def contacts(self, copies: Copies = None) -> Contacts:
        """The robot's, in all the physics steps since the last `clear_contacts` or `reset`."""
        return self._contacts.read(self._rows(copies))

    def clear_contacts(self, copies: Copies = None) -> None:
        self._contacts.clear(self._rows(copies))

    def cast_rays(
        self, origins: ArrayLike, directions: np.ndarray, reach: float, copies: Copies = None
    ) -> np.ndarray:
        """(n, rays) distances to the ground, or `reach` if that is nearer. Rays pass through the robot.

        origins: (n, rays, 3) In the world's frame.
        directions: (n, rays, 3) Unit vectors in the world's frame.
        """
        if self.ground:
            return self.ground[self._rows(copies)].cast_rays(np.asarray(origins), directions, reach)
        heights = np.maximum(np.asarray(origins)[..., 2], 0.0)
        return np.minimum(heights / np.maximum(-directions[..., 2], 1e-300), reach)

    def state_dict(self) -> dict[str, np.ndarray] | None:
        """All the copies' state and parameters, but not past contacts. None if it is not exact, so replay."""
        return None

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Go on, bit for bit, from the `state_dict` of an engine that was built alike."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """Free the engine's memory. It may be called twice."""

    @abstractmethod
    def _apply_parameters(self, copies: np.ndarray) -> None:
        """Give these copies their gains, masses and friction."""

    @abstractmethod
    def _restart(self, copies: np.ndarray) -> None:
        """Put these copies at their start."""

    @abstractmethod
    def _advance(self, steps: int, targets: Targets, law: Law | None, rows: Rows) -> np.ndarray:
        """Step, set `_torque`, add to `_contacts`, and return which copies diverged."""

    @staticmethod
    def _rows(copies: Copies) -> Rows:
        return slice(None) if copies is None else copies

    def _set_extra(self, name: str, values: ArrayLike, copies: Copies, *shape: int) -> None:
        rows = self._rows(copies)
        self._extras.setdefault(name, np.zeros((self.num_copies, *shape)))[rows] = values
        self._changed[rows] = True

    def _loaded_mass_factors(self, copies: np.ndarray) -> np.ndarray:
        factors = self._mass_factors[copies]
        if "payload" in self._extras:
            trunk = self.body.trunk
            factors[:, trunk] += (
                self._extras["payload"][copies] / self.body.description.links[trunk].inertial.mass
            )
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
