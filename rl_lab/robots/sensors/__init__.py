"""The packaged sensors. Each also takes the settings of `Sensor`: noise, latency, history and so on."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import numpy as np
from gymnasium.spaces import Box, Dict
from numpy.typing import ArrayLike
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.mirror import Mirror
from rl_lab.core.settings import Positive
from rl_lab.physics.rotations import to_angles
from rl_lab.robots.batching import batched
from rl_lab.robots.model.names import select
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sides import VECTOR, Sides, in_base_frame
from rl_lab.robots.state import GOAL, GOAL_ERROR, VELOCITY, RobotInfo, RobotState

MAX_SPEED = 100.0
MAX_ACCELERATION = 16 * 9.81  # The range of a common accelerometer.
MAX_DISTANCE = 1000.0

ImuChannel = Literal["roll", "pitch", "yaw", "roll_rate", "pitch_rate", "yaw_rate"]
PoseChannel = Literal["x", "y", "z", "roll", "pitch", "yaw"]
ObjectChannel = Literal[PoseChannel, "x_rate", "y_rate", "z_rate"]
Rays = Annotated[int, Field(ge=1, le=64)]


def _vector(channels: Sequence[Channel], low: ArrayLike, high: ArrayLike) -> tuple[Box, Sequence[Channel]]:
    bounds = [np.broadcast_to(bound, len(channels)).astype(np.float32) for bound in (low, high)]
    return Box(bounds[0], bounds[1]), channels


def _axes(unit: str, prefix: str = "") -> list[Channel]:
    return [Channel(prefix + axis, unit) for axis in "xyz"]


def _spaced(count: int, span: float) -> np.ndarray:
    return np.linspace(-0.5, 0.5, count) * span if count > 1 else np.zeros(1)


def _flipped(shape: tuple[int, ...]) -> Mirror:
    """For a grid whose rows run from left to right."""
    return Mirror.of_order(np.arange(np.prod(shape)).reshape(shape)[..., ::-1].ravel())


class MotorAngle(Sensor):
    """Each actuated joint's position. One that turns without limit wraps half a turn from its rest pose."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        robot = info.robot
        span = np.where(robot.slides, MAX_DISTANCE, np.pi)
        low = np.where(robot.limited, robot.lower, robot.rest - span)
        high = np.where(robot.limited, robot.upper, robot.rest + span)
        super().__init__(*_vector(robot.channels("rad", "m"), low, high), **settings)
        self.circular = ~robot.limited & ~robot.slides

    def mirror(self, sides: Sides) -> Mirror:
        return sides.angles

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.motor_angles + state.encoder_bias


class MotorVelocity(Sensor):
    """Each actuated joint's velocity."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector(info.robot.channels("rad/s", "m/s"), -MAX_SPEED, MAX_SPEED), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return sides.joints

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.motor_velocities


class MotorTorque(Sensor):
    """Each motor's torque, as its driver reports it."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        limit = 2 * info.robot.motor.max_torque  # Room for stronger motors, and for drivers that overstate.
        super().__init__(*_vector(info.robot.channels("N m", "N"), -limit, limit), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return sides.joints

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.reported_torques


class Imu(Sensor):
    """The base's orientation, and its angular velocity about its own axes.

    channels: Which of roll, pitch, yaw, roll_rate, pitch_rate and yaw_rate to report, in order.
    """

    ALL: tuple[ImuChannel, ...] = get_args(ImuChannel)

    def __init__(
        self,
        info: RobotInfo,
        *,
        channels: Annotated[tuple[ImuChannel, ...], Field(min_length=1)] = ALL,
        **settings: Any,
    ) -> None:
        self._chosen = np.array([self.ALL.index(name) for name in dict.fromkeys(channels)])
        self.circular = self._chosen < 3
        named = [Channel(self.ALL[index], "rad" if index < 3 else "rad/s") for index in self._chosen]
        limit = np.where(self.circular, np.pi, MAX_SPEED)
        super().__init__(*_vector(named, -limit, limit), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return in_base_frame([self.ALL[index] for index in self._chosen])

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return np.concatenate((state.roll_pitch_yaw, state.angular_velocity), axis=-1)[..., self._chosen]


class Accelerometer(Sensor):
    """The base's acceleration along its own axes, gravity included: +9.81 on z at rest."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector(_axes("m/s^2"), -MAX_ACCELERATION, MAX_ACCELERATION), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return VECTOR

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.specific_force


class ProjectedGravity(Sensor):
    """The downward unit vector along the base's axes: (0, 0, -1) when level, whatever the heading."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector(_axes(""), -1, 1), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return VECTOR

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return -state.rotation[..., 2, :]


class Clock(Sensor):
    """The sine and cosine of the gait's phase. Both are zero while the command is, unless `gait_at_rest`."""

    stepwise, measured = True, False

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector([Channel("sin"), Channel("cos")], -1, 1), **settings)
        self.definition = {
            "formula": "[sin, cos](2 pi frequency seconds_since_start), or zeros while the command is zero",
            "frequency": info.robot.legs.frequency,
        }
        if info.robot.legs.steps_at_rest:
            formula = "[sin, cos](2 pi frequency seconds_since_start)"
            self.definition = {**self.definition, "formula": formula, "runs_at_rest": True}

    def mirror(self, sides: Sides) -> Mirror | None:
        return sides.clock

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        angle = 2 * np.pi * state.gait_phase
        return np.where(state.told_to_step[..., None], np.stack((np.sin(angle), np.cos(angle)), axis=-1), 0.0)


class BasePose(Sensor):
    """The base's position and orientation in the world, as motion capture gives them.

    channels: Which of x, y, z, roll, pitch and yaw to report, in order.
    """

    ALL: tuple[PoseChannel, ...] = get_args(PoseChannel)

    def __init__(
        self,
        info: RobotInfo,
        *,
        channels: Annotated[tuple[PoseChannel, ...], Field(min_length=1)] = ALL,
        **settings: Any,
    ) -> None:
        self._chosen = np.array([self.ALL.index(name) for name in dict.fromkeys(channels)])
        self.circular = self._chosen >= 3
        named = [Channel(self.ALL[index], "m" if index < 3 else "rad") for index in self._chosen]
        limit = np.where(self.circular, np.pi, MAX_DISTANCE)
        super().__init__(*_vector(named, -limit, limit), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return in_base_frame([self.ALL[index] for index in self._chosen])

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return np.concatenate((state.position, state.roll_pitch_yaw), axis=-1)[..., self._chosen]


class BaseVelocity(Sensor):
    """The base's linear velocity along its own axes."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector(_axes("m/s"), -MAX_SPEED, MAX_SPEED), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return VECTOR

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.velocity


class FootContact(Sensor):
    """1 for each foot that touched the ground or an object within the control step, else 0."""

    stepwise = True

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector([Channel(foot) for foot in info.robot.feet], 0, 1), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return sides.feet

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.foot_contacts


class FootPosition(Sensor):
    """Each foot's position in the base's frame."""

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        channels = [channel for foot in info.robot.feet for channel in _axes("m", f"{foot}.")]
        super().__init__(*_vector(channels, -3 * info.robot.size, 3 * info.robot.size), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return sides.feet.of_blocks(VECTOR)

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.foot_positions.reshape(*np.shape(state.time), -1)


class LastAction(Sensor):
    """The policy's previous action, before any filter; zero after a reset."""

    stepwise, measured = True, False

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector(info.action_channels, -1, 1), **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return sides.actions

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.action


class Command(Sensor):
    """What the task's commands ask for, such as a velocity to track or a goal to reach."""

    stepwise, measured, shows_goal = True, False, True

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        super().__init__(*_vector(info.command_channels, -info.command_limit, info.command_limit), **settings)
        self._names = [channel.name for channel in info.command_channels]

    def mirror(self, sides: Sides) -> Mirror | None:
        return in_base_frame(self._names) if set(self._names) <= set(VELOCITY) else None

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.command


class Goal(Sensor):
    """`achieved_goal` and `desired_goal` in the base's frame, which hindsight needs in place of `command`."""

    stepwise, measured = True, False

    def __init__(self, info: RobotInfo, /, **settings: Any) -> None:
        if not info.has_goal:
            raise UserError(
                "env.sensors.goal: this task has no goal. Choose env/task=reach, or remove the sensor."
            )
        space, channels = _vector(_axes("m"), -info.command_limit, info.command_limit)
        keys = "achieved_goal", "desired_goal"
        super().__init__(Dict(dict.fromkeys(keys, space)), dict.fromkeys(keys, channels), **settings)

    @batched
    def read(self, state: RobotState) -> dict[str, np.ndarray]:
        goal = state.commanded(*GOAL)
        return {"achieved_goal": goal - state.commanded(*GOAL_ERROR), "desired_goal": goal}


class ObjectPose(Sensor):
    """Each object's position, orientation and velocity, along the base's axes.

    objects: Which of `env.objects`, by name or pattern.
    channels: Which of x, y, z, roll, pitch, yaw, x_rate, y_rate and z_rate to report, in order.
    link: Positions are from the origin of this link, such as a hand. Null takes the base's.
    from_hand: Positions are from the point of `env.hand` instead.
    """

    ALL: tuple[ObjectChannel, ...] = get_args(ObjectChannel)

    def __init__(
        self,
        info: RobotInfo,
        *,
        objects: Annotated[tuple[str, ...], Field(min_length=1)] = ("*",),
        channels: Annotated[tuple[ObjectChannel, ...], Field(min_length=1)] = ALL[:6],
        link: str | None = None,
        from_hand: bool = False,
        **settings: Any,
    ) -> None:
        robot, key, known = info.robot, "env.sensors.object_pose", list(info.robot.scene.objects)
        names = select(objects, known, f"{key}.objects", "object") if known else []
        self._link = link and select([link], list(robot.links), f"{key}.link", "link")[0]
        self._point = np.zeros(3)
        if from_hand:
            if link or not robot.hand:
                cause = f"{key}.link is set too" if link else "this robot has no hand"
                raise UserError(f"{key}.from_hand=true: {cause}. Set it to false.")
            self._link, self._point = robot.hand.link, robot.hand.point
        if self._link:
            self.tracked_links = [self._link]
        pairs = [(name, self.ALL.index(channel)) for name in names for channel in dict.fromkeys(channels)]
        self._chosen = np.array([len(self.ALL) * known.index(name) + index for name, index in pairs], int)
        kinds = self._chosen % len(self.ALL) // 3
        named = [
            Channel(f"{name}.{self.ALL[index]}", ("m", "rad", "m/s")[index // 3]) for name, index in pairs
        ]
        self.circular, limit = kinds == 1, np.array((MAX_DISTANCE, np.pi, MAX_SPEED))[kinds]
        super().__init__(*_vector(named, -limit, limit), **settings)
        self.definition = {"positions_from": self._link or "the base"}
        if from_hand:
            self.definition = {**self.definition, "point": self._point.tolist()}

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        assert state.objects
        position, rotation, velocity, _ = state.objects
        origin = state.link_position(self._link, self._point)[..., None, :] if self._link else 0.0
        angles = to_angles(state.rotation.swapaxes(-1, -2)[..., None, :, :] @ rotation)
        values = np.concatenate(
            (state.to_base(position) - origin, angles, state.along_base(velocity)), axis=-1
        )
        return values.reshape(*np.shape(state.time), -1)[..., self._chosen]


class HeightScan(Sensor):
    """The ground's height on level grids that turn with the base: front to back, each row left to right.

    around: `base` has one grid, which reads zero on level ground at the starting height. `feet` has one
        around each sole, and reads from its height.
    rows: Points along the heading.
    columns: Points across it.
    length: Of a grid, in multiples of the robot's size.
    width: Likewise.
    """

    def __init__(
        self,
        info: RobotInfo,
        *,
        around: Literal["base", "feet"] = "base",
        rows: Rays = 9,
        columns: Rays = 5,
        length: Positive = 1.6,
        width: Positive = 1.0,
        **settings: Any,
    ) -> None:
        robot, self._on_feet = info.robot, around == "feet"
        grid = np.meshgrid(-_spaced(rows, length), -_spaced(columns, width), indexing="ij")
        self._ahead, self._left = robot.size * np.reshape(grid, (2, -1))
        self._shape = rows, columns
        centres = list(robot.feet) if self._on_feet else ["base"]
        channels = [Channel(f"{name}.{i}_{j}", "m") for name in centres for i, j in np.ndindex(rows, columns)]
        super().__init__(*_vector(channels, -2 * robot.size, 2 * robot.size), **settings)
        self.definition = {
            "formula": "ground_z(centre_xy + rotation(yaw) @ point) - centre_z, for each centre and point",
            "centres": "the soles" if self._on_feet else f"{robot.start[2]} m straight below the base",
            "points": np.column_stack((self._ahead, self._left)).tolist(),
        }

    def mirror(self, sides: Sides) -> Mirror:
        grid = _flipped(self._shape)
        return sides.feet.of_blocks(grid) if self._on_feet else grid

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        centres = state.soles if self._on_feet else state.position[..., None, :] - state.robot.start
        yaw = state.roll_pitch_yaw[..., None, 2:]
        x = centres[..., :1] + np.cos(yaw) * self._ahead - np.sin(yaw) * self._left
        y = centres[..., 1:2] + np.sin(yaw) * self._ahead + np.cos(yaw) * self._left
        heights = state.ground_heights(np.stack((x, y), axis=-1).reshape(*np.shape(state.time), -1, 2))
        return heights - np.repeat(centres[..., 2], len(self._ahead), axis=-1)


class RangeScan(Sensor):
    """Distances from the base to the ground along a fan of rays, left to right.

    columns: Rays in a row.
    rows: More than one gives a depth image, with its top row first.
    field_of_view: Radians between the first and the last ray of a row, and of a column.
    pitch: Radians by which the fan points below the base's x axis.
    reach: The longest distance reported, in metres.
    """

    def __init__(
        self,
        info: RobotInfo,
        *,
        columns: Rays = 5,
        rows: Rays = 1,
        field_of_view: Annotated[float, Field(gt=0, le=2 * np.pi)] = 1.0,
        pitch: float = 0.6,
        reach: Positive = 3.0,
        **settings: Any,
    ) -> None:
        left, down = np.meshgrid(-_spaced(columns, field_of_view), pitch + _spaced(rows, field_of_view))
        rays = np.cos(down) * np.cos(left), np.cos(down) * np.sin(left), -np.sin(down)
        self._directions, self._reach = np.stack(rays, axis=-1).reshape(-1, 3), reach
        self._shape = (rows, columns) if rows > 1 else (columns,)
        channels = [Channel("ray_" + "_".join(map(str, index)), "m") for index in np.ndindex(self._shape)]
        super().__init__(Box(0.0, reach, self._shape), channels, **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return _flipped(self._shape)

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        return state.cast_rays(self._directions, self._reach).reshape(np.shape(state.time) + self._shape)
