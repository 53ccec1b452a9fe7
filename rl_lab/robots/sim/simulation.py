"""A robot in a physics engine, once for each env."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rl_lab.core.state import Stateful
from rl_lab.physics.engine import Engine
from rl_lab.physics.records import State
from rl_lab.physics.rotations import cross
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.actions import Action, Delay
from rl_lab.robots.state import RobotState


class Simulation(Stateful):
    """Drives the motors and takes the snapshots. Randomisers write into `parameters` and `start`.

    parameters: Each env's physical parameters, which outlast its episodes.
    start: The state in which each env's next episode begins. After a reset it is the rest pose again.
    time: (envs,) Seconds since each reset.
    """

    saved = ("time", "_steps", "_action", "_position", "_velocity", "_delay")

    def __init__(
        self,
        robot: Robot,
        engine: Callable[..., Engine],
        action: Action,
        tracked_links: Iterable[str],
        num_envs: int,
        threads: int,
        action_size: int | None = None,
    ) -> None:
        self.robot, self.period = robot, robot.physics.time_step * action.repeat
        self.engine = engine(robot.body, robot.physics, num_envs, threads, robot.scene)
        self.parameters = self.engine.parameters
        self.parameters.action_delay[:] = robot.delay
        self.driver = robot.motor.driver(robot, self.engine, action.motor_mode)
        self._holds_angle = (action.motor_mode == "position") & ~robot.wheels
        self._delay = Delay(
            np.where(self._holds_angle, robot.position_map()[1], 0.0), action.repeat, num_envs
        )
        self._tracked = [0, *robot.foot_links.ravel().tolist()]
        for name in tracked_links:
            if robot.links[name] not in self._tracked:
                self._tracked.append(robot.links[name])

        self._rest = robot.rest_state(num_envs)
        self.start = self._rest[:]
        self._last_pose = self._rest[:]
        """Where everything was at each env's last snapshot, motionless."""
        self.time, self._steps, self._all = np.zeros(num_envs), np.zeros(num_envs), np.arange(num_envs)
        self._action = np.zeros((num_envs, action_size or len(robot.joints)))
        self._position, self._velocity = np.zeros((num_envs, 3)), np.zeros((num_envs, 3))

    def reset(self, env_ids: np.ndarray) -> RobotState:
        """Apply these envs' `parameters`, and put them at their `start`."""
        start = self.start[env_ids]
        self.start[env_ids] = self._rest[env_ids]
        self.driver.reset(env_ids)
        self._delay.reset(
            env_ids, np.rint(self.parameters.action_delay[env_ids] / self.robot.physics.time_step)
        )
        self.engine.set_state(start, env_ids)
        self.time[env_ids] = self._steps[env_ids] = self._action[env_ids] = 0
        self._position[env_ids] = start.position[:, 0] + start.rotation[:, 0] @ self.robot.base_origin
        self._velocity[env_ids] = start.velocity[:, 0]
        return self._snapshot(self._action[env_ids], env_ids, np.zeros(len(env_ids), bool))

    def step(self, action: np.ndarray, targets: np.ndarray) -> RobotState:
        """One control step of every env. For one that diverges, the step is undone and takes no time."""
        diverged = np.zeros(len(targets), bool)
        bias = self.parameters.encoder_bias
        # A servo brings its encoder's reading to the target, and so misses by the bias.
        miss = np.where(self._holds_angle, bias, 0.0) if np.count_nonzero(bias) else None
        self.engine.clear_contacts()
        for held, steps in self._delay(targets):
            diverged |= self.driver.drive(held if miss is None else held - miss, steps)
        if np.count_nonzero(diverged):
            self.engine.set_state(self._last_pose[diverged], self._all[diverged])
            self._velocity[diverged] = 0.0  # Or an accelerometer would feel the stop.
        self._steps += ~diverged
        self.time = self._steps * self.period
        return self._snapshot(action, None, diverged)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """After the engine's."""
        super().load_state_dict(state)
        now = self.engine.get_state()
        self._last_pose = State.at_rest(now.position, now.rotation, now.joint_positions)

    def _snapshot(self, action: np.ndarray, env_ids: np.ndarray | None, diverged: np.ndarray) -> RobotState:
        robot, engine, last = self.robot, self.engine, self._last_pose
        rows = slice(None) if env_ids is None else env_ids
        joints, links = engine.joints(env_ids), engine.links(self._tracked, env_ids)
        position, rotation, velocity, spin = (np.ascontiguousarray(part[:, 0]) for part in links)
        last.position[rows, 0], last.rotation[rows, 0] = position, rotation
        last.joint_positions[rows] = joints.position
        if np.count_nonzero(robot.base_origin):
            arm = rotation @ robot.base_origin
            position, velocity = position + arm, velocity + cross(spin, arm)
        objects = engine.objects(env_ids) if robot.scene.objects else None
        if objects:
            last.position[rows, 1:], last.rotation[rows, 1:] = objects.position, objects.rotation
        delivered, reported = self.driver.torques(joints, rows)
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
            encoder_bias=self.parameters.encoder_bias[rows].copy(),
            tracked=self._tracked,
            links=links,
            objects=objects,
            contacts=engine.contacts(env_ids),
            action=action,
            previous_action=self._action[rows].copy(),
            previous_position=self._position[rows].copy(),
            previous_world_velocity=self._velocity[rows].copy(),
            command=np.empty((len(position), 0)),
            _cast_rays=engine.cast_rays,
        )
        self._action[rows], self._position[rows], self._velocity[rows] = action, position, velocity
        return state
