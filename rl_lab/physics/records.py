"""The two records that an engine takes: its physical parameters, and its state.

Each field is an array whose first axis runs over envs. The conventions are those of `engine`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

Rows = np.ndarray | slice


@dataclass(frozen=True, kw_only=True, eq=False)
class Parameters:
    """How each env differs from the nominal robot. Write into the arrays; an env's next reset applies them.

    The engine applies these:

    mass_factors: (n, links) On each link's mass and inertia.
    payload: (n,) Mass added to `body.trunk`, spread like its own.
    trunk_shift: (n, 3) Of that link's centre of mass, in its frame.
    added_armature: (n, joints) On top of the description's, like the next two. No sum may be negative.
    added_damping: (n, joints) Viscous.
    added_friction: (n, joints) Dry.
    ground_friction: (n,) The coefficient itself, at first `physics.friction`.

    The motors and the sensors apply these. `motors` are the actuated joints, in the action's order.

    strength: (n, motors) A factor on each motor's torque.
    kp_factors: (n, motors) On its stiffness.
    kd_factors: (n, motors) On its damping.
    encoder_bias: (n, motors) How much too high its encoder reads.
    action_delay: (n,) Seconds until a target reaches the motors, to the nearest physics step.
    sensor_delay: (n,) Seconds added to the latency of the policy's measurements.
    """

    mass_factors: np.ndarray
    payload: np.ndarray
    trunk_shift: np.ndarray
    added_armature: np.ndarray
    added_damping: np.ndarray
    added_friction: np.ndarray
    ground_friction: np.ndarray
    strength: np.ndarray
    kp_factors: np.ndarray
    kd_factors: np.ndarray
    encoder_bias: np.ndarray
    action_delay: np.ndarray
    sensor_delay: np.ndarray

    @classmethod
    def nominal(cls, num_envs: int, links: int, joints: int, motors: int, ground_friction: float) -> Self:
        return cls(
            mass_factors=np.ones((num_envs, links)),
            payload=np.zeros(num_envs),
            trunk_shift=np.zeros((num_envs, 3)),
            added_armature=np.zeros((num_envs, joints)),
            added_damping=np.zeros((num_envs, joints)),
            added_friction=np.zeros((num_envs, joints)),
            ground_friction=np.full(num_envs, float(ground_friction)),
            strength=np.ones((num_envs, motors)),
            kp_factors=np.ones((num_envs, motors)),
            kd_factors=np.ones((num_envs, motors)),
            encoder_bias=np.zeros((num_envs, motors)),
            action_delay=np.zeros(num_envs),
            sensor_delay=np.zeros(num_envs),
        )


@dataclass(frozen=True, eq=False)
class State:
    """Where everything is and how it moves, in the world's frame. Indexing reads or writes some envs' rows.

    `bodies` are the robot's base link, then each object's. A fixed one's velocities are not read.

    position: (n, bodies, 3) The link's origin.
    rotation: (n, bodies, 3, 3)
    velocity: (n, bodies, 3) Of that origin.
    angular_velocity: (n, bodies, 3)
    joint_positions: (n, joints) A mimic's entry is not read: it follows its leader's.
    joint_velocities: (n, joints) Likewise.
    """

    position: np.ndarray
    rotation: np.ndarray
    velocity: np.ndarray
    angular_velocity: np.ndarray
    joint_positions: np.ndarray
    joint_velocities: np.ndarray

    @classmethod
    def at_rest(cls, position: np.ndarray, rotation: np.ndarray, joint_positions: np.ndarray) -> Self:
        velocity, spin = np.zeros((2, *position.shape))
        return cls(position, rotation, velocity, spin, joint_positions, np.zeros(joint_positions.shape))

    @classmethod
    def at_origin(cls, num_envs: int, bodies: int, joints: int) -> Self:
        upright = np.tile(np.eye(3), (num_envs, bodies, 1, 1))
        return cls.at_rest(np.zeros((num_envs, bodies, 3)), upright, np.zeros((num_envs, joints)))

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(*(array[rows].copy() for array in vars(self).values()))

    def __setitem__(self, rows: Rows, other: Self) -> None:
        for name, array in vars(self).items():
            array[rows] = getattr(other, name)
