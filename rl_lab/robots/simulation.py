"""Copies of a robot in a physics engine."""

from collections.abc import Callable

import numpy as np

from rl_lab.core.state import Stateful
from rl_lab.physics.engine import Engine
from rl_lab.physics.rotations import cross
from rl_lab.robots.motors import Mode
from rl_lab.robots.robot import Robot
from rl_lab.robots.state import RobotState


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
        self.period = robot.physics.time_step * repeat
        self.engine = engine(robot.body, robot.physics, count, threads)
        robot.motor.attach(self.engine, mode)
        self.strength = np.ones((count, len(robot.joints)))
        self.extra_latency = np.zeros(count)
        self.time, self._steps, self._all = np.zeros(count), np.zeros(count), np.arange(count)
        self._action = np.zeros((count, len(robot.joints)))
        self._position, self._velocity = np.zeros((count, 3)), np.zeros((count, 3))

    def reset(self, copies: np.ndarray) -> RobotState:
        """Put these copies at rest at the start."""
        robot = self.robot
        robot.motor.reset(self.strength[copies], copies)
        self.engine.reset(np.subtract(robot.start, robot.base_origin), np.eye(3), robot.pose, copies)
        self.time[copies] = self._steps[copies] = self._action[copies] = 0
        self._position[copies], self._velocity[copies] = robot.start, 0
        return self._snapshot(self._action[copies], copies)

    def step(self, action: np.ndarray, targets: np.ndarray) -> tuple[RobotState, np.ndarray]:
        """One control step of every copy. Returns their state, and which of them diverged."""
        diverged = self.robot.motor.drive(targets, self._repeat)
        self._steps += 1
        self.time = self._steps * self.period
        return self._snapshot(action, None), diverged

    def _snapshot(self, action: np.ndarray, copies: np.ndarray | None) -> RobotState:
        robot, engine = self.robot, self.engine
        joints, links = engine.joints(copies), engine.links(robot.tracked, copies)
        position, rotation, velocity, spin = (np.ascontiguousarray(part[:, 0]) for part in links)
        if np.count_nonzero(robot.base_origin):
            arm = rotation @ robot.base_origin
            position, velocity = position + arm, velocity + cross(spin, arm)
        rows = slice(None) if copies is None else copies
        delivered, reported = robot.motor.torques(joints, rows)
        state = RobotState(
            robot=robot,
            period=self.period,
            copies=self._all[rows],
            time=self.time[rows].copy(),
            position=position,
            rotation=rotation,
            world_velocity=velocity,
            world_angular_velocity=spin,
            ground_height=np.zeros(len(position)),
            motor_angles=robot.actuated(joints.position),
            motor_velocities=robot.actuated(joints.velocity),
            motor_torques=delivered,
            reported_torques=reported,
            joint_positions=joints.position,
            links=links,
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
