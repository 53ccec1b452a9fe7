"""Drives a quadruped in plain MuJoCo with an export of `experiment=joystick` or `sim2real`.

    python examples/onnx/joystick.py EXPORT_FOLDER ROBOT.urdf

It needs mujoco, onnxruntime and drive.py: no rl-lab and no PyTorch. On hardware, replace `Robot`.
"""

import sys
from collections import deque

import mujoco
import numpy as np
from drive import Controller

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

    def observe(self, measured, command):
        """`measured` has a vector for each of the robot's own sensors."""
        readings = measured | {"command": command, "last_action": self.action}
        if clock := self.side["sensors"].get("clock"):
            angle = 2 * np.pi * clock["frequency"] * self.steps * self.controller.period
            readings["clock"] = np.array([np.sin(angle), np.cos(angle)]) if np.any(command) else np.zeros(2)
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


class Robot:
    """The URDF as MuJoCo itself reads it, with MuJoCo's own contacts, and the servos of policy.json."""

    def __init__(self, urdf, side):
        drive, frame, kinds = side["action"], side["base_frame"], mujoco.mjtGeom
        if drive["mode"] != "position" or any(frame["rpy"]) or any(frame["origin"]):
            raise ValueError("This robot takes position actions, in the frame of the URDF's base link.")
        spec = mujoco.MjSpec.from_file(str(urdf))
        spec.compiler.balanceinertia = True
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.worldbody.first_body().add_freejoint()
        for geom in spec.geoms:
            geom.conaffinity = 0  # Links meet the ground, and not one another.
        spec.worldbody.add_geom(type=kinds.mjGEOM_PLANE, size=(0, 0, 1))
        motor = drive["motor"]
        for name, kp, kd, limit in zip(
            drive["joints"], motor["kp"], motor["kd"], motor["max_torque"], strict=True
        ):
            servo = spec.add_actuator(
                target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=(-limit, limit)
            )
            servo.set_to_position(kp, kd)
        self.model = model = spec.compile()
        self.data = data = mujoco.MjData(model)

        # By name: the policy's order of joints need not be the file's.
        self.joints = [data.joint(name) for name in drive["joints"]]
        for joint, angle in zip(self.joints, drive["rest_pose"], strict=True):
            joint.qpos = angle
        data.qpos[2] = 5.0
        mujoco.mj_forward(model, data)
        solid = np.flatnonzero(model.geom_contype * model.geom_bodyid)
        data.qpos[2] -= min(mujoco.mj_geomDistance(model, data, 0, geom, 10.0, None) for geom in solid)

    def measure(self):
        turn = np.zeros(9)
        mujoco.mju_quat2Mat(turn, self.data.qpos[3:7])
        turn = turn.reshape(3, 3)
        return {
            "motor_angle": np.concatenate([joint.qpos for joint in self.joints]),
            "motor_velocity": np.concatenate([joint.qvel for joint in self.joints]),
            "imu": self.data.qvel[3:6].copy(),  # A free joint's spin is about the body's own axes.
            "projected_gravity": -turn[2],
            "base_velocity": self.data.qvel[:3] @ turn,
        }

    def hold(self, targets, seconds):
        self.data.ctrl = targets
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))


def main(folder, urdf):
    pilot = Pilot(folder)
    robot, period = Robot(urdf, pilot.side), pilot.controller.period
    print("Forward, sideways and yaw: told; reached on average; mean error in m/s and rad/s")
    for command in np.array(COMMANDS, float):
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
