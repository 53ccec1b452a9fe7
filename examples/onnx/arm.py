"""The robot's side of `env/action=increment` and `cartesian`, and of the hand's sensors, in NumPy and SciPy.

    controller = Controller(folder)  # From drive.py.
    arm = Arm(controller.manifest["robot_side"], angles)  # At the start of each episode.
    targets = arm.targets(controller.act(observation))  # Once every controller.period seconds.

Angles and targets are in the order of robot_side["action"]["joints"].
"""

import numpy as np
from scipy.spatial.transform import Rotation


class Arm:
    def __init__(self, robot_side, angles):
        self.drive, self.hand = robot_side["action"], robot_side.get("hand", {})
        names, self.gripper = self.drive["joints"], self.hand.get("gripper")
        self.low = np.array([-np.inf if bound is None else bound for bound in self.drive["low"]])
        self.high = np.array([np.inf if bound is None else bound for bound in self.drive["high"]])
        self.arm = [names.index(joint["name"]) for joint in self.hand.get("joints", [])]
        self.fingers = [names.index(name) for name in self.gripper["joints"]] if self.gripper else []
        self.held, self.filter_state = np.clip(angles, self.low, self.high), (0.0, 0.0)

    def targets(self, action):
        """What the motors must hold until the next step. Call it once for each action."""
        moves = np.array(self.drive["matrix"]) @ self.filtered(np.clip(np.asarray(action, float), -1, 1))
        if self.drive["mode"] == "increment":
            self.held = np.clip(self.held + moves, self.low, self.high)
            return self.held.copy()
        self.held[self.arm] = self.solve(self.held[self.arm], moves[:3], moves[3:6])
        if self.gripper:
            opening = np.clip(self.opening(self.held) + moves[6] - self.drive["gripper_closes_by"], 0, 1)
            closed, wide = np.array(self.gripper["closed"]), np.array(self.gripper["open"])
            self.held[self.fingers] = closed + opening * (wide - closed)
        targets = self.held.copy()
        targets[self.arm] += self.drive["compliance"] * self.gravity_torques(self.held[self.arm])
        return np.clip(targets, self.low, self.high)

    def hand_pose(self, angles):
        """x, y, z, roll, pitch, yaw and opening. The sensor's channels say which of them to give."""
        hand = self.frames(angles[self.arm])[-1] @ self.hand["tool"]
        return np.array([*hand[:3, 3], *self.turn_from_rest(hand), self.opening(angles)])

    def hand_error(self, angles):
        error = self.hand_pose(self.held) - self.hand_pose(angles)
        error[3:6] = (error[3:6] + np.pi) % (2 * np.pi) - np.pi
        return error

    def filtered(self, action):
        if not self.drive["filter"]:
            return action
        b, a = self.drive["filter"]["b"], self.drive["filter"]["a"]
        smooth = b[0] * action + self.filter_state[0]
        self.filter_state = (
            b[1] * action - a[1] * smooth + self.filter_state[1],
            b[2] * action - a[2] * smooth,
        )
        return smooth

    def opening(self, angles):
        if not self.gripper:
            return 0.0
        closed, wide = np.array(self.gripper["closed"]), np.array(self.gripper["open"])
        return np.mean((angles[self.fingers] - closed) / (wide - closed))

    def frames(self, angles):
        """That of the link which each of the arm's joints moves, in the base's frame."""
        frames = [np.eye(4)]
        for joint, angle in zip(self.hand["joints"], angles, strict=True):
            motion, along = np.eye(4), angle * np.array(joint["axis"])
            if joint["slides"]:
                motion[:3, 3] = along
            else:
                motion[:3, :3] = Rotation.from_rotvec(along).as_matrix()
            frames.append(frames[-1] @ joint["origin"] @ motion)
        return frames[1:]

    def turn_from_rest(self, hand):
        return Rotation.from_matrix(hand[:3, :3] @ np.transpose(self.hand["rest_rotation"])).as_euler("xyz")

    def jacobian(self, frames, point):
        """A row for each joint: the velocity of a point beyond it, and the spin."""
        rows = []
        for joint, frame in zip(self.hand["joints"], frames, strict=False):
            axis = frame[:3, :3] @ joint["axis"]
            rows.append(
                [*axis, 0, 0, 0] if joint["slides"] else [*np.cross(axis, point - frame[:3, 3]), *axis]
            )
        return np.array(rows)

    def gravity_torques(self, angles):
        frames, torques = self.frames(angles), np.zeros(len(angles))
        for count, joint in enumerate(self.hand["joints"], 1):
            centre = frames[count - 1][:3] @ [*joint["centre_of_mass"], 1]
            torques[:count] += (
                self.drive["gravity"] * joint["mass"] * self.jacobian(frames[:count], centre)[:, 2]
            )
        return torques

    def solve(self, start, move, turn):
        """Two steps of damped least squares for the whole pose, and two for the position alone."""
        hand = self.frames(start)[-1] @ self.hand["tool"]
        position = hand[:3, 3] + move
        position[2] = max(position[2], self.drive["floor"])
        angles = (self.turn_from_rest(hand) + turn) * np.any(self.drive["matrix"], axis=1)[3:6]
        angles[1] = np.clip(angles[1], -self.drive["steepest_pitch"], self.drive["steepest_pitch"])
        rotation = Rotation.from_euler("xyz", angles).as_matrix() @ self.hand["rest_rotation"]

        drift = self.drive["drift"] * (np.array(self.drive["rest_pose"])[self.arm] - start)
        joints = self.step(start, position, rotation, self.hand["turn_weight"], drift)
        joints = self.step(joints, position, rotation, self.hand["turn_weight"], 0.0)
        joints = self.step(joints, position, rotation, 0.0, 0.0)
        change = self.step(joints, position, rotation, 0.0, 0.0) - start
        return start + change / max(1.0, *np.abs(change) / self.drive["largest_joint_step"])

    def step(self, joints, position, rotation, turn_weight, drift):
        frames, damping = self.frames(joints), self.hand["damping"] ** 2
        hand = frames[-1] @ self.hand["tool"]
        weights = np.repeat([1 / self.hand["reach"], turn_weight], 3)
        turn = np.cross(hand[:3, :3].T, rotation.T).sum(axis=0) / 2
        error = weights * [*(position - hand[:3, 3]), *turn]
        jacobian = weights * self.jacobian(frames, hand[:3, 3])

        def change(rows, error):
            return np.linalg.solve(
                rows @ rows.T + damping * np.eye(len(rows)), rows @ error + damping * drift
            )

        low, high = self.low[self.arm], self.high[self.arm]
        wanted = joints + change(jacobian, error)
        stuck, allowed = (wanted < low) | (wanted > high), np.clip(wanted, low, high) - joints
        others = change(jacobian * ~stuck[:, None], error - (allowed * stuck) @ jacobian)
        return np.clip(joints + np.where(stuck, allowed, others), low, high)
