"""What sensors and task terms may know of the robot."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.envs.bullet.robot import Robot

_STATIC_BODIES = 2  # Bullet's collision group for what never moves.


@dataclass(frozen=True)
class RobotInfo:
    """What never changes. A sensor is built from it."""

    robot: Robot
    action_channels: list[Channel]
    command_channels: list[Channel]
    command_limit: float


class RobotState:
    """The true state after one control step, in SI units. The costly parts are fetched when first asked for.

    time: Seconds since the reset.
    position: The base's centre of mass, in the world.
    rotation: The matrix that turns a vector from the base's frame into the world's.
    roll_pitch_yaw: The base's orientation.
    world_velocity: The base's linear velocity, in the world's frame.
    velocity: The same in the base's frame.
    angular_velocity: In the base's frame.
    motor_angles: One for each actuated joint, like the next three.
    motor_velocities: The joints' velocities.
    motor_torques: What the motors delivered.
    reported_torques: What their drivers believe they delivered.
    action: The action that led here; zero after a reset.
    previous_action: The one before it.
    command: What the task asks for; empty if it always asks the same.
    """

    def __init__(self, robot: Robot, time: float, action: np.ndarray, previous: "RobotState | None") -> None:
        self._robot = robot
        client = robot.client
        position, orientation = robot.base_pose()
        linear, angular = client.getBaseVelocity(robot.body)
        self.time = time
        self.position = np.array(position)
        self.rotation = np.array(client.getMatrixFromQuaternion(orientation)).reshape(3, 3)
        self.roll_pitch_yaw = np.array(client.getEulerFromQuaternion(orientation))
        self.world_velocity = np.array(linear)
        self.velocity = self.world_velocity @ self.rotation
        self.angular_velocity = np.array(angular) @ self.rotation
        self.motor_angles, self.motor_velocities = robot.angles, robot.velocities
        self.motor_torques, self.reported_torques = robot.motor.torques()
        self.action = action
        self.previous_action: np.ndarray = action if previous is None else previous.action
        self.command = np.empty(0)
        # Parts of the previous state, since the whole would chain every state of the episode together.
        before = previous or self
        self._period: float = time - before.time
        self._position_before: np.ndarray = before.position
        self._velocity_before: np.ndarray = before.world_velocity

    @property
    def collapsed_height(self) -> float:
        """Half the starting height, or less for a base frame that starts near the ground, as on a car."""
        height = self._robot.start[2]
        return height - max(height / 2, self._robot.size / 10)

    @cached_property
    def mean_world_velocity(self) -> np.ndarray:
        """The base's displacement over the control step, divided by its duration."""
        return (self.position - self._position_before) / (self._period or 1.0)

    @cached_property
    def specific_force(self) -> np.ndarray:
        """What an accelerometer feels, averaged over the control step: (0, 0, g) at rest."""
        acceleration = (self.world_velocity - self._velocity_before) / (self._period or 1.0)
        acceleration[2] += self._robot.world.physics.gravity
        return acceleration @ self.rotation

    @cached_property
    def foot_contacts(self) -> np.ndarray:
        """Whether each foot presses on the ground."""
        return np.array([not self._grounded.keys().isdisjoint(links) for links in self._robot.feet.values()])

    @cached_property
    def foot_slips(self) -> list[float]:
        """How fast each foot's point of contact slides; zero for a foot in the air."""
        robot = self._robot
        slips = []
        for links in robot.feet.values():
            link = next((link for link in links if link in self._grounded), None)
            slips.append(
                0.0 if link is None else math.hypot(*robot.velocity_at(link, self._grounded[link])[:2])
            )
        return slips

    @cached_property
    def body_contacts(self) -> int:
        """How many other links press on the ground."""
        return len(set(self._grounded).difference(*self._robot.feet.values()))

    @cached_property
    def foot_positions(self) -> np.ndarray:
        """One row for each foot, in the base's frame."""
        robot = self._robot
        tips = [robot.link_position(links[0], robot.foot_tip) for links in robot.feet.values()]
        return self.to_base(np.reshape(tips, (-1, 3)))

    def link_position(self, name: str) -> np.ndarray:
        """The origin of a link's frame, in the base's frame."""
        return self.to_base(self._robot.link_position(self._robot.links[name]))

    def to_base(self, points: np.ndarray) -> np.ndarray:
        """Points of the world, in the base's frame."""
        return (points - self.position) @ self.rotation

    def cast_rays(self, directions: np.ndarray, reach: float) -> np.ndarray:
        """The distance from the base to the scenery along unit vectors in its frame, up to `reach`."""
        ends = (self.position + reach * directions @ self.rotation.T).tolist()
        starts = [self.position.tolist()] * len(ends)
        hits = self._robot.client.rayTestBatch(starts, ends, collisionFilterMask=_STATIC_BODIES)
        return reach * np.array([hit[2] for hit in hits])

    @cached_property
    def _grounded(self) -> dict[int, tuple[float, ...]]:
        """A point of contact for each link that presses on the ground."""
        robot = self._robot
        points = robot.client.getContactPoints(robot.body, robot.world.ground)
        return {point[3]: point[5] for point in points if point[9] > 0}
