"""What the robot layer asks of a physics engine.

Conventions, for every array here:

- Units are SI and radians. A sliding joint has metres and newtons where a turning one has radians and N·m.
- The world's z axis points up, and the ground is the plane z = 0.
- `joints` are all the movable joints, actuated or not, mimics too, in the description's order and with its
  signs. `links` are all the links, in the description's order; link 0 is the base.
- A link's frame is the one that its URDF defines, never its centre of mass.
- `copies` picks some copies, by ascending indices; None picks all. The first axis, `n`, runs over those
  picked. Arguments are broadcast to their shapes. Results are float64 and the caller's to keep.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from rl_lab.core.settings import NonNegative
from rl_lab.physics.description import Description

Copies = np.ndarray | None
Point = tuple[float, float, float]

DEFAULT_SPEED_LIMIT = 100.0
"""In rad/s or m/s, for a joint that has no speed limit. Much faster, and a time step cannot follow it."""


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


class Contacts(NamedTuple):
    """How the ground pressed on each link in the last physics step, in the world's frame.

    Both are zero for a link in the air, and after a reset.
    """

    force: np.ndarray
    """(n, links, 3) The sum of the forces on the link, friction included."""
    point: np.ndarray
    """(n, links, 3) The mean of the points of contact, weighted by their forces."""


class Engine(ABC):
    """Copies of one robot, each in a world of its own. Call `reset` before anything else is read or stepped.

    The engine applies the description's masses, inertias, stops, speed limits, damping, friction and mimics.
    Effort limits reach it as `max_torque`. What a copy does depends only on its parameters (`set_gains`,
    `set_mass_factors`, `set_ground_friction`) and on the calls that picked it since its last `reset`: bit for
    bit, whatever the number of copies or threads.

    The node `env.engine` is called as `engine(body, physics, num_copies, threads)`. It may use fewer threads.
    """

    def __init__(self, body: Body, physics: Physics, num_copies: int, threads: int = 1) -> None:
        self.body, self.physics, self.num_copies = body, physics, num_copies

    @abstractmethod
    def set_gains(self, kp: ArrayLike, kd: ArrayLike, max_torque: ArrayLike, copies: Copies = None) -> None:
        """Set the motors of `step`; each is (n, joints). At first the gains are zero and the limit infinite.

        Parameters outlast resets. They are meant to change between episodes, just before `reset`.
        """

    @abstractmethod
    def set_mass_factors(self, factors: ArrayLike, copies: Copies = None) -> None:
        """Make each link's mass and inertia the description's times its factor, (n, links)."""

    @abstractmethod
    def set_ground_friction(self, coefficient: ArrayLike, copies: Copies = None) -> None:
        """Use this, (n,), in place of `physics.friction`."""

    @abstractmethod
    def reset(
        self, position: ArrayLike, rotation: ArrayLike, joint_positions: ArrayLike, copies: Copies = None
    ) -> None:
        """Place motionless robots that hold no trace of what came before.

        position: (n, 3) The base link's origin; a fixed base is bolted there.
        rotation: (n, 3, 3) The base link's.
        joint_positions: (n, joints) A mimic's entry is not read: it follows its leader's.
        """

    @abstractmethod
    def step(
        self,
        steps: int,
        *,
        position: ArrayLike = 0.0,
        velocity: ArrayLike = 0.0,
        torque: ArrayLike = 0.0,
        copies: Copies = None,
    ) -> np.ndarray:
        """Take `steps` physics steps. The targets are (n, joints), and in every step each motor delivers

            clip(kp * (position - q) + kd * (velocity - v) + torque, -max_torque, max_torque)

        where q is the joint's position at the step's start and v its velocity at the step's end, so no kd is
        too stiff. Any other law runs outside, with zero gains: `step(1, torque=law(engine.joints()))`.

        Returns (n,) booleans: which copies diverged. Those are logged and put back where their last reset
        put them, so that all readings stay finite. The caller must end their episodes.
        """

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
    def contacts(self, copies: Copies = None) -> Contacts:
        """The contacts with the ground."""

    @abstractmethod
    def cast_rays(
        self, origins: ArrayLike, directions: np.ndarray, reach: float, copies: Copies = None
    ) -> np.ndarray:
        """(n, rays) distances to the ground, or `reach` if that is nearer. Rays pass through the robot.

        origins: (n, rays, 3) In the world's frame.
        directions: (n, rays, 3) Unit vectors in the world's frame.
        """

    def state_dict(self) -> dict[str, np.ndarray] | None:
        """All the copies' state and parameters; None if the engine cannot give them exactly, so replay."""
        return None

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Go on, bit for bit, from the `state_dict` of an engine that was built alike."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """Free the engine's memory. It may be called twice."""
