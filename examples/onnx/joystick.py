"""Drives a legged robot in plain MuJoCo with an export of `experiment=joystick` or `sim2real`.

    python examples/onnx/joystick.py EXPORT_FOLDER URDF_OR_MJCF

It needs onnxruntime, drive.py and plain_mujoco.py: no rl-lab and no PyTorch. On hardware, replace `Robot`.
"""

import sys
from collections import deque

import numpy as np
from drive import Controller
from plain_mujoco import Robot

COMMANDS = [(0, 0, 0), (0.8, 0, 0), (-0.5, 0, 0), (0, 0.4, 0), (0.4, 0, 0.8), (0, 0, 0)]
"""Forward and sideways in m/s, and the yaw rate in rad/s."""
SECONDS = 5.0


class Pilot:
    """Keeps the clock, the last action and each sensor's history. The controller keeps any carry."""

    def __init__(self, folder):
        self.controller = Controller(folder)
        self.side = self.controller.manifest["robot_side"]
        if self.side.get("observation") != "dict":
            raise ValueError("This pilot needs a robot's policy with env.observation=dict.")
        self.steps, self.action = 0, np.zeros(len(self.side["action"]["joints"]))
        self.histories = {}

    def within_training(self, command):
        """The policy has never been told more than this."""
        ranges = self.side.get("commands", {})
        ends = [ranges.get(name, (-np.inf, np.inf)) for name in ("forward", "sideways", "yaw_rate")]
        return np.clip(command, *np.transpose(ends))

    def observe(self, measured, command):
        """`measured` has a vector for each of the robot's own sensors."""
        readings = measured | {"command": command, "last_action": self.action}
        if clock := self.side["sensors"].get("clock"):
            angle = 2 * np.pi * clock["frequency"] * self.steps * self.controller.period
            runs = np.any(command) or clock.get("runs_at_rest")
            readings["clock"] = np.array([np.sin(angle), np.cos(angle)]) if runs else np.zeros(2)
        for name, sensor in self.side["sensors"].items():
            if name not in readings:
                raise ValueError(f"The policy needs the sensor {name}. Add it to what the robot measures.")
            length = sensor["history"]
            self.histories.setdefault(name, deque([readings[name]] * length, length)).appendleft(
                readings[name]
            )
        return {name: np.concatenate(history) for name, history in self.histories.items()}

    def targets(self, measured, command):
        """The joints' targets. Call it once every `controller.period` seconds."""
        self.action = self.controller.act(self.observe(measured, command))
        self.steps += 1
        return self.controller.motor_targets(self.action)


def main(folder, file):
    pilot = Pilot(folder)
    robot, period = Robot(file, pilot.side), pilot.controller.period
    print("Forward, sideways and yaw: told; reached on average; mean error in m/s and rad/s")
    for command in pilot.within_training(np.array(COMMANDS, float)):
        reached = []
        for _ in range(round(SECONDS / period)):
            robot.hold(pilot.targets(robot.measure(), command), period)
            seen = robot.measure()
            if seen["projected_gravity"][2] > -np.cos(1.0):
                print(f"It fell after {robot.data.time:.1f} s.")
                return
            reached.append([*seen["base_velocity"][:2], seen["imu"][2]])
        missed = np.array(reached) - command
        errors = np.hypot(*missed.T[:2]).mean(), np.abs(missed[:, 2]).mean()
        print(
            " | ".join(" ".join(f"{x:5.2f}" for x in row) for row in (command, np.mean(reached, 0), errors))
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
