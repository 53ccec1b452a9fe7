"""What sensors and task terms may know of the robot."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.physics.contacts import GROUND, Contacts
from rl_lab.physics.engine import LinkState
from rl_lab.physics.ground import Placement
from rl_lab.physics.rotations import to_angles
from rl_lab.robots.robot import Robot

VELOCITY = ("forward", "sideways", "yaw_rate")
GOAL = ("goal.x", "goal.y", "goal.z")
GOAL_ERROR = ("error.x", "error.y", "error.z")
TO_OBJECT = ("object.x", "object.y", "object.z")
"""These four are the channels of the packaged commands."""
_AROUND = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


@dataclass(frozen=True)
class RobotInfo:
    """What never changes. A sensor is built from it."""

    robot: Robot
    action_channels: list[Channel]
    command_channels: list[Channel]
    command_limit: float
    has_position_targets: bool = True
    position_scale: float | None = 1.0
    """`env.action.scale`, or None unless an action is a position."""

    @property
    def has_goal(self) -> bool:
        return Channel(GOAL[0], "m") in self.command_channels


@dataclass(kw_only=True, eq=False)
class RobotState:
    """A snapshot of the true state after one control step, in SI units. Later steps leave it as it is.

    A `@batched` sensor or term sees each array with a first axis over `copies`; any other sees one env,
    without that axis.

    robot: What never changes: `rest`, `lower`, `upper`, `joint_names`, `feet`, `size`, `mass` and so on.
    period: Seconds in a control step.
    copies: Which envs these are: all of them after a step, and those that start anew after a reset.
    time: Seconds since the reset.
    diverged: Whether the simulation failed in this step. The robot is then motionless where the step began.
    position: The origin of the base's frame, in the world.
    rotation: The matrix that turns a vector from the base's frame into the world's.
    world_velocity: The base's linear velocity, in the world's frame.
    world_angular_velocity: The base's angular velocity, in the world's frame.
    ground: What is under the robot; None for the plane z = 0. Read it through `ground_heights`.
    motor_angles: One for each actuated joint, like the next three.
    motor_velocities: The joints' velocities.
    motor_torques: What the motors delivered.
    reported_torques: What their drivers believe they delivered.
    motor_targets: What the motors were last told to hold.
    joint_positions: Of all the movable joints, in the description's order and with its signs.
    encoder_bias: What each actuated joint's encoder adds to its angle.
    tracked: The base link, the feet, then the `tracked_links` of the sensors and commands.
    links: The world frames of those links.
    objects: Those of the objects in `robot.scene.objects`; None if there are none.
    contacts: How the ground and the objects pressed on each link, at any time within the control step.
    action: The action that led here; zero after a reset.
    previous_action: The one before it.
    previous_position: The base's one step ago; after a reset the present one, like the next.
    previous_world_velocity: The base's one step ago.
    command: The values of all the task's commands; empty if it has none. `commanded` picks from them.
    command_names: Their channels.
    """

    robot: Robot
    period: float
    copies: np.ndarray
    time: np.ndarray
    diverged: np.ndarray
    position: np.ndarray
    rotation: np.ndarray
    world_velocity: np.ndarray
    world_angular_velocity: np.ndarray
    ground: Placement | None
    motor_angles: np.ndarray
    motor_velocities: np.ndarray
    motor_torques: np.ndarray
    reported_torques: np.ndarray
    motor_targets: np.ndarray = field(default_factory=lambda: np.empty(0))
    joint_positions: np.ndarray
    encoder_bias: np.ndarray
    tracked: list[int]
    links: LinkState
    objects: LinkState | None
    contacts: Contacts
    action: np.ndarray
    previous_action: np.ndarray
    previous_position: np.ndarray
    previous_world_velocity: np.ndarray
    command: np.ndarray
    command_names: tuple[str, ...] = ()
    _cast_rays: Callable[[np.ndarray, np.ndarray, float, np.ndarray], np.ndarray]

    @cached_property
    def each_copy(self) -> list["RobotState"]:
        """A batch's state as that of each of its envs."""
        arrays = {
            name: value
            for name, value in vars(self).items()
            if name in self.__dataclass_fields__ and isinstance(value, np.ndarray)
        }
        return [
            replace(
                self,
                ground=self.ground and self.ground[row],
                links=LinkState(*(part[row] for part in self.links)),
                objects=self.objects and LinkState(*(part[row] for part in self.objects)),
                contacts=Contacts(*(part[row] for part in self.contacts)),
                **{name: array[row] for name, array in arrays.items()},
            )
            for row in range(len(self.copies))
        ]

    def set_command(self, command: np.ndarray, names: tuple[str, ...]) -> None:
        self.command, self.command_names = command, names
        for cached in ("each_copy", "told_to_move"):
            vars(self).pop(cached, None)

    def commanded(self, *names: str) -> np.ndarray:
        """These channels of the command, along the last axis."""
        return self.command.take(_columns(self.command_names, names), axis=-1)

    @cached_property
    def roll_pitch_yaw(self) -> np.ndarray:
        """The base's orientation."""
        return to_angles(self.rotation)

    @cached_property
    def velocity(self) -> np.ndarray:
        """The base's linear velocity, in its own frame."""
        return self.along_base(self.world_velocity)

    @cached_property
    def angular_velocity(self) -> np.ndarray:
        """In the base's frame."""
        return self.along_base(self.world_angular_velocity)

    def ground_heights(self, points: np.ndarray) -> np.ndarray:
        """The ground's z under rows of points of the world, of which only x and y are read."""
        return self.ground.heights(points) if self.ground else np.zeros(points.shape[:-1])

    @property
    def ground_height(self) -> np.ndarray:
        """The mean of the ground around the base."""
        return self._plane[0] if self.ground else np.zeros(self.time.shape)

    @property
    def upright(self) -> np.ndarray:
        """The cosine of the base's tilt from the normal of the ground around it."""
        return (
            (self.rotation[..., 2] * self._plane[1]).sum(axis=-1) if self.ground else self.rotation[..., 2, 2]
        )

    @property
    def height(self) -> np.ndarray:
        """The base's, above the ground around it."""
        return self.position[..., 2] - self.ground_height

    @property
    def collapsed_height(self) -> float:
        """Half the starting height, or less for a base frame that starts near the ground, as on a car."""
        height = self.robot.start[2]
        return height - max(height / 2, self.robot.size / 10)

    @cached_property
    def mean_world_velocity(self) -> np.ndarray:
        """The base's displacement over the control step, divided by its duration."""
        return (self.position - self.previous_position) / self.period

    @cached_property
    def specific_force(self) -> np.ndarray:
        """What an accelerometer feels, averaged over the control step: (0, 0, g) at rest."""
        acceleration = (self.world_velocity - self.previous_world_velocity) / self.period
        acceleration[..., 2] += self.robot.physics.gravity
        return self.along_base(acceleration)

    @cached_property
    def grounded(self) -> np.ndarray:
        """Whether each link touched the ground within the control step."""
        return self.contacts.peak[..., GROUND] > 0

    @cached_property
    def foot_contacts(self) -> np.ndarray:
        """Whether each foot touched the ground or an object within the control step."""
        return self.contacts.peak.any(axis=-1).take(self.robot.foot_links, axis=-1).max(axis=-2)

    @cached_property
    def finger_forces(self) -> np.ndarray:
        """(2, objects) The greatest force of each object on each side of the gripper, within the step."""
        assert self.robot.hand and self.robot.hand.gripper
        from_objects = self.contacts.peak[..., GROUND + 1 :]
        sides = [from_objects.take(links, axis=-2).sum(axis=-2) for links in self.robot.hand.gripper.fingers]
        return np.stack(sides, axis=-2)

    @cached_property
    def foot_slips(self) -> np.ndarray:
        """How fast each foot's point of contact slides over the ground; zero for a foot that has left it.

        Also zero for a skid or a ball that is fixed to the body, which is meant to slide.
        """
        links = self.robot.foot_links
        feet = slice(1, 1 + links.size)
        arm = self.contacts.point.take(links.ravel(), axis=-2) - self.links.position[..., feet, :]
        linear, spin = self.links.velocity[..., feet, :], self.links.angular_velocity[..., feet, :]
        speeds = np.hypot(
            linear[..., 0] + spin[..., 1] * arm[..., 2] - spin[..., 2] * arm[..., 1],
            linear[..., 1] + spin[..., 2] * arm[..., 0] - spin[..., 0] * arm[..., 2],
        )
        pressing = (self.contacts.ongoing & self.robot.description.moves.any(axis=0)).take(links, axis=-1)
        return np.where(pressing, speeds.reshape(pressing.shape), 0.0).max(axis=-2, initial=0.0)

    @cached_property
    def body_contacts(self) -> np.ndarray:
        """How many other links touched the ground within the control step."""
        return (self.grounded & ~self.robot.is_foot).sum(axis=-1)

    @cached_property
    def foot_positions(self) -> np.ndarray:
        """One row for each foot, in the base's frame."""
        feet = slice(1, 1 + len(self.robot.feet))
        tips = self.links.position[..., feet, :] + self.links.rotation[..., feet, :, :] @ self.robot.foot_tip
        return self.to_base(tips)

    @cached_property
    def foot_heights(self) -> np.ndarray:
        """Of each sole's lowest point, above the ground under the sole."""
        legs, feet = self.robot.legs, slice(1, 1 + len(self.robot.feet))
        rise = (self.links.rotation[..., feet, 2:, :] * legs.corners).sum(axis=-1).min(axis=-1)
        heights = self.links.position[..., feet, 2] + rise - legs.radii
        return heights - self._under_soles if self.ground else heights

    @cached_property
    def soles(self) -> np.ndarray:
        """One row for each foot, in the world's frame."""
        legs, feet = self.robot.legs, slice(1, 1 + len(self.robot.feet))
        arms = (self.links.rotation[..., feet, :, :] @ legs.soles[..., None])[..., 0]
        return self.links.position[..., feet, :] + arms - legs.radii[:, None] * (0, 0, 1)

    @property
    def foot_obstacles(self) -> np.ndarray | float:
        """How far the ground rises within a quarter of a leg's length of each sole; a plain 0 if flat."""
        if not self.ground:
            return 0.0
        around = self.soles[..., None, :2] + _AROUND * self.robot.legs.length / 4
        heights = self.ground.heights(around.reshape(*self.time.shape, -1, 2)).reshape(around.shape[:-1])
        return np.maximum(heights.max(axis=-1) - self._under_soles, 0.0)

    @property
    def foot_climb_rates(self) -> np.ndarray:
        """Each sole's upward speed."""
        feet = slice(1, 1 + len(self.robot.feet))
        arm = (self.links.rotation[..., feet, :, :] @ self.robot.legs.soles[..., None])[..., 0]
        spin = self.links.angular_velocity[..., feet, :]
        return self.links.velocity[..., feet, 2] + spin[..., 0] * arm[..., 1] - spin[..., 1] * arm[..., 0]

    @property
    def trunk_contact(self) -> np.ndarray:
        """Whether the base, or a link that is fixed to it, touched the ground within the control step."""
        return np.any(self.grounded & self.robot.legs.trunk, axis=-1)

    @cached_property
    def told_to_move(self) -> np.ndarray:
        """False where there is a velocity command and all of it is zero."""
        if not set(VELOCITY).issubset(self.command_names):
            return np.ones(np.shape(self.time), bool)
        return np.asarray(self.commanded(*VELOCITY).any(axis=-1))

    @property
    def told_to_step(self) -> np.ndarray:
        """Whether the gait clock applies."""
        return self.told_to_move | self.robot.legs.steps_at_rest

    @property
    def gait_phase(self) -> np.ndarray:
        """The gait clock, in cycles since the reset."""
        return self.time * self.robot.legs.frequency

    @property
    def swing(self) -> np.ndarray:
        """Where the clock wants each foot: 0 on the ground, rising along a sine to 1 in mid-swing."""
        legs = self.robot.legs
        cycle, aloft = (self.gait_phase[..., None] + legs.offsets) % 1, 1 - legs.duty
        swinging = self.told_to_step[..., None] & (cycle < aloft)
        return np.where(swinging, np.sin(np.pi * cycle / max(aloft, 1e-9)), 0.0)

    def link_position(self, name: str, point: ArrayLike = (0.0, 0.0, 0.0)) -> np.ndarray:
        """A point of a link's frame, in the base's frame. It is quicker for a tracked link."""
        robot, link, links = self.robot, self.robot.links[name], self.links
        if link in self.tracked:
            row = self.tracked.index(link)
            return self.to_base(links.position[..., row, :] + links.rotation[..., row, :, :] @ point)
        return self._frames[..., link, :3, :] @ np.append(point, 1.0) - robot.base_origin

    def object_position(self, name: str) -> np.ndarray:
        """In the base's frame."""
        assert self.objects
        return self.to_base(self.objects.position[..., list(self.robot.scene.objects).index(name), :])

    def along_base(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors of the world, along the base's axes: for each env one, or several as rows."""
        if np.ndim(vectors) > self.position.ndim:
            return vectors @ self.rotation
        return (np.asarray(vectors)[..., None, :] @ self.rotation)[..., 0, :]

    def to_base(self, points: np.ndarray) -> np.ndarray:
        """Points of the world, in the base's frame: for each env one, or several as rows."""
        several = np.ndim(points) > self.position.ndim
        return self.along_base(points - (self.position[..., None, :] if several else self.position))

    def cast_rays(self, directions: np.ndarray, reach: float) -> np.ndarray:
        """The distance from the base to the scenery along unit vectors in its frame, up to `reach`."""
        rays = directions @ self.rotation.reshape(-1, 3, 3).swapaxes(1, 2)
        distances = self._cast_rays(self.position.reshape(-1, 1, 3), rays, reach, np.ravel(self.copies))
        return distances.reshape(*np.shape(self.time), -1)

    @cached_property
    def _under_soles(self) -> np.ndarray:
        return self.ground_heights(self.soles)

    @cached_property
    def _plane(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.ground
        return self.ground.plane(self.position, self.robot.footprint)

    @cached_property
    def _frames(self) -> np.ndarray:
        return self.robot.description.forward_kinematics(self.joint_positions)


@cache
def _columns(channels: tuple[str, ...], names: tuple[str, ...]) -> np.ndarray:
    for name in names:
        if name not in channels:
            raise UserError(
                f"env.task: '{name}' is read, but no command has that channel. Add one under "
                f"env.task.commands. The channels are: {', '.join(channels) or 'none'}."
            )
    return np.array([channels.index(name) for name in names])
