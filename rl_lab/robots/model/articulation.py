"""A robot's links and its actuated joints: all that a motor model needs to know of it."""

from typing import Any

import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.physics.engine import Physics
from rl_lab.robots.model.draft import Draft
from rl_lab.robots.model.immutable import Immutable


class Articulation(Immutable):
    """`pose` has all the movable joints, as an engine takes them. The other arrays have the actuated ones."""

    def __init__(self, physics: Physics, draft: Draft, pose: np.ndarray, directions: np.ndarray) -> None:
        self.description = description = draft.description
        self.physics, self.fixed_base = physics, draft.fixed_base
        self.links, self.mass = description.link_index, description.mass
        self.joint_names, self.directions = draft.actuated, directions
        self.indices = np.array([description.joint_index[name] for name in self.joint_names])
        self.joints = [description.movable[index] for index in self.indices]
        self.slides = np.array([joint.slides for joint in self.joints])
        self.lower = np.array([joint.lower for joint in self.joints])
        self.upper = np.array([joint.upper for joint in self.joints])
        self.limited = np.array([joint.limited for joint in self.joints])
        self.wheels, self.has_wheels = draft.wheels, bool(draft.wheels.any())
        self.pose, self.rest = pose, self.actuated(pose)
        self.file_joints = [*description.joint_index, *draft.locked]
        """The names of the joints that move in the file, those that were locked since included."""
        self.held, self.locked = draft.held, draft.locked
        """The positions of the joints that servos keep still, and of those that were fixed, by name."""

    def actuated(self, values: np.ndarray) -> np.ndarray:
        """The actuated joints' entries, in their order and directions, of values for all movable joints."""
        return values.take(self.indices, axis=-1) * self.directions

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `actuated`, with zero for the other joints."""
        spread = np.zeros((*values.shape[:-1], len(self.description.movable)))
        spread[..., self.indices] = values * self.directions
        return spread

    def describe_actuators(self) -> dict[str, dict[str, Any]]:
        """Those of an MJCF, by joint. With the file's gains, `ctrl[control] = scale * target + offset`."""
        fields = ("name", "kind", "control", "scale", "offset", "kp", "kd")
        return {
            joint.name: {field: getattr(joint.actuator, field) for field in fields}
            for joint in self.joints
            if joint.actuator
        }

    def channels(self, turning: str, sliding: str) -> list[Channel]:
        """One channel for each actuated joint, in the unit that suits its kind."""
        return [Channel(joint.name, sliding if joint.slides else turning) for joint in self.joints]
