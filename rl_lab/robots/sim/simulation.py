"""Copies of a robot in a physics engine."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rl_lab.core.state import Stateful
from rl_lab.physics.engine import Engine, LinkState
from rl_lab.physics.rotations import cross
from rl_lab.robots.motors import Mode
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.actions import Delay
from rl_lab.robots.state import RobotState


class Start(NamedTuple):
    """A starting state for each copy: the base link's frame, its velocity, and all the movable joints."""

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray
    joints: np.ndarray


class _Poses:
    """Where everything was at each copy's last snapshot."""

    def __init__(self, count: int, joints: int, objects: int) -> None:
        self._position, self._rotation = np.zeros((count, 3)), np.zeros((count, 3, 3))
        self._joints = np.zeros((count, joints))
        self._object_position = np.zeros((count, objects, 3))
        self._object_rotation = np.zeros((count, objects, 3, 3))

    def keep(
        self, rows: np.ndarray | slice, links: LinkState, joints: np.ndarray, objects: LinkState | None
    ) -> None:
        self._position[rows], self._rotation[rows] = links.position[:, 0], links.rotation[:, 0]
        self._joints[rows] = joints
        if objects:
            self._object_position[rows], self._object_rotation[rows] = objects.position, objects.rotation

    def put_back(self, engine: Engine, copies: np.ndarray) -> None:
        engine.set_objects(self._object_position[copies], self._object_rotation[copies], copies)
        engine.reset(self._position[copies], self._rotation[copies], self._joints[copies], copies)


class Simulation(Stateful):
    """Drives the motors and takes the snapshots. Randomisers act on it.

    strength: (copies, actuated joints) A factor on each motor's torque, from the copy's next reset.
    extra_latency: (copies,) Seconds added to the latency of the policy's measurements, likewise.
    time: (copies,) Seconds since each reset.
    """

    saved = ("strength", "extra_latency", "time", "_steps", "_action", "_position", "_velocity")

    def __init__(
        self, robot: Robot, engine: Callable[..., Engine], mode: Mode, repeat: int, count: int, threads: int
    ) -> None:
        self.robot, self._repeat = robot, repeat
        self._holds_angle = (mode == "position") & ~robot.wheels
        self._delay: Delay | None = None
        self._encoder_bias: np.ndarray | None = None
        self._start: Start | None = None
        self.period = robot.physics.time_step * repeat
        self.engine = engine(robot.body, robot.physics, count, threads, robot.scene)
        robot.motor.attach(self.engine, mode)
        self.strength = np.ones((count, len(robot.joints)))
        self.extra_latency = np.zeros(count)
        self.time, self._steps, self._all = np.zeros(count), np.zeros(count), np.arange(count)
        self._action = np.zeros((count, len(robot.joints)))
        self._position, self._velocity = np.zeros((count, 3)), np.zeros((count, 3))
        self._poses = _Poses(count, len(robot.pose), len(robot.scene.objects))

    def delay_actions(self, seconds: np.ndarray, longest: float, copies: np.ndarray) -> None:
        """For these copies' next episodes, to the nearest physics step. `longest` must never change."""
        step = self.robot.physics.time_step
        if self._delay is None:
            idle = self.robot.position_map()[1] * self._holds_angle
            self._delay = Delay(idle, self._repeat, round(longest / step), len(self.time))
        self._delay.reset(copies, np.rint(seconds / step))

    def bias_encoders(self, offsets: np.ndarray, copies: np.ndarray) -> None:
        """Have these copies' encoders read (copies, actuated joints) too high."""
        if self._encoder_bias is None:
            self._encoder_bias = np.zeros_like(self.strength)
        self._encoder_bias[copies] = offsets

    def next_start(self, copies: np.ndarray) -> Start:
        """What the next `reset` of these copies would take."""
        robot = self.robot
        rest = np.subtract(robot.start, robot.base_origin), np.eye(3), np.zeros(3), robot.pose
        return self._start or Start(*(np.repeat(part[None], len(copies), axis=0) for part in rest))

    def start_from(self, start: Start) -> None:
        """For the next `reset` alone, with a row for each of its copies."""
        self._start = start

    def reset(self, copies: np.ndarray) -> RobotState:
        """Put these copies at their start, which is at rest unless `start_from` gave another."""
        robot = self.robot
        robot.motor.reset(self.strength[copies], copies)
        self.time[copies] = self._steps[copies] = self._action[copies] = 0
        start, self._start = self._start, None
        if start:
            self.engine.reset(start.position, start.rotation, start.joints, copies)
            self.engine.push(start.velocity, copies)
            self._position[copies] = start.position + start.rotation @ robot.base_origin
            self._velocity[copies] = start.velocity
        else:
            self.engine.reset(np.subtract(robot.start, robot.base_origin), np.eye(3), robot.pose, copies)
            self._position[copies], self._velocity[copies] = robot.start, 0
        return self._snapshot(self._action[copies], copies, np.zeros(len(copies), bool))

    def step(self, action: np.ndarray, targets: np.ndarray) -> RobotState:
        """One control step of every copy. For one that diverges, the step is undone and takes no time."""
        diverged = np.zeros(len(targets), bool)
        self.engine.clear_contacts()
        for held, steps in self._delay(targets) if self._delay else [(targets, self._repeat)]:
            # A servo brings its encoder's reading to the target.
            aimed = held if self._encoder_bias is None else held - self._encoder_bias * self._holds_angle
            diverged |= self.robot.motor.drive(aimed, steps)
        if np.count_nonzero(diverged):
            self._poses.put_back(self.engine, self._all[diverged])
            self._velocity[diverged] = 0.0  # Or an accelerometer would feel the stop.
        self._steps += ~diverged
        self.time = self._steps * self.period
        return self._snapshot(action, None, diverged)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """After the engine's."""
        super().load_state_dict(state)
        engine = self.engine
        objects = engine.objects() if self.robot.scene.objects else None
        self._poses.keep(slice(None), engine.links([0]), engine.joints().position, objects)

    def _saved_names(self) -> list[str]:
        in_use = [name for name in ("_delay", "_encoder_bias") if getattr(self, name) is not None]
        return super()._saved_names() + in_use

    def _snapshot(self, action: np.ndarray, copies: np.ndarray | None, diverged: np.ndarray) -> RobotState:
        robot, engine = self.robot, self.engine
        joints, links = engine.joints(copies), engine.links(robot.tracked, copies)
        position, rotation, velocity, spin = (np.ascontiguousarray(part[:, 0]) for part in links)
        if np.count_nonzero(robot.base_origin):
            arm = rotation @ robot.base_origin
            position, velocity = position + arm, velocity + cross(spin, arm)
        rows = slice(None) if copies is None else copies
        objects = engine.objects(copies) if robot.scene.objects else None
        self._poses.keep(rows, links, joints.position, objects)
        delivered, reported = robot.motor.torques(joints, rows)
        state = RobotState(
            robot=robot,
            period=self.period,
            copies=self._all[rows],
            time=self.time[rows].copy(),
            diverged=diverged,
            position=position,
            rotation=rotation,
            world_velocity=velocity,
            world_angular_velocity=spin,
            ground=engine.ground[rows] if engine.ground else None,
            motor_angles=robot.actuated(joints.position),
            motor_velocities=robot.actuated(joints.velocity),
            motor_torques=delivered,
            reported_torques=reported,
            joint_positions=joints.position,
            encoder_bias=0.0 if self._encoder_bias is None else self._encoder_bias[rows].copy(),
            links=links,
            objects=objects,
            contacts=engine.contacts(copies),
            action=action,
            previous_action=self._action[rows].copy(),
            previous_position=self._position[rows].copy(),
            previous_world_velocity=self._velocity[rows].copy(),
            command=np.empty((len(position), 0)),
            _cast_rays=engine.cast_rays,
        )
        self._action[rows], self._position[rows], self._velocity[rows] = action, position, velocity
        return state
