"""Motors, joint damping and speed limits, from the two things that PyBullet offers a joint in each step.

Those are a torque, held for the whole step, and a brake, with which the solver brings the joint to a given
velocity as far as a given torque allows. Damping cannot simply be a torque: held for a step, it reverses a
light link and feeds it energy. There are two ways to take it at the step's end velocity instead.

- Exactly: add damping * time step to the joint's inertia, which makes the plain torque implicit. PyBullet
  needs a geared rotor for that, which costs a third more time.
- By prediction: estimate the end velocity, and leave the damping to the brake. This is sound while the
  damping is mild and the inertia near that of the rest pose, as in most legs.
"""

from typing import NamedTuple

import numpy as np

from rl_lab.physics.engine import Body, Rows, Targets, clip
from rl_lab.physics.mechanics import mass_matrix

MILD_KD, MILD_KP, MILD_DAMPING = 5.0, 1.0, 0.1
"""The most that needs no rotor, in units of the joint's inertia and the time step."""


class Command(NamedTuple):
    """For one step. Each is (n, joints)."""

    torque: np.ndarray
    brake: np.ndarray
    velocity: np.ndarray
    predicted: np.ndarray
    """Where the brake is part of the motor."""


class Servos:
    def __init__(self, body: Body, time_step: float, num_copies: int) -> None:
        description = body.description
        count = len(description.movable)
        self._fixed_base, self._time_step, self._speed_limits = body.fixed_base, time_step, body.speed_limits
        self.damping = np.array([joint.damping for joint in description.movable])
        self._lower, self._upper = np.reshape([(j.lower, j.upper) for j in description.movable], (-1, 2)).T
        self._lower, self._upper = np.maximum(self._lower, -1e30), np.minimum(self._upper, 1e30)
        self._inertia = mass_matrix(description, description.with_mimics(body.rest), body.fixed_base)
        self._joints = slice(len(self._inertia) - count, None)
        # The ways in which the robot can move, since a mimic has none of its own.
        ways = np.eye(len(self._inertia))
        ways[self._joints, self._joints] = (
            description.with_mimics(np.eye(count)) - description.with_mimics(np.zeros(count))
        ).T
        self._ways = ways[:, ways.any(axis=0)]
        self._bare_response = time_step * np.linalg.inv(self._inertia).diagonal()[self._joints]

        per_joint = (num_copies, count)
        self._kp, self._max_torque = np.zeros(per_joint), np.zeros(per_joint)
        self._geared_kd, self._braked = np.zeros(per_joint), np.zeros(per_joint, bool)
        self._response = np.zeros((*per_joint, count))
        self._implicit_kd = np.zeros((*per_joint, count))

    def set_gains(
        self, kp: np.ndarray, kd: np.ndarray, max_torque: np.ndarray, rows: Rows
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the inertia that each joint's rotor needs, or zero, and whether that outweighs the joint."""
        step, bare = self._time_step, self._bare_response
        geared = (kd * bare > MILD_KD) | (kp * bare * step > MILD_KP) | (self.damping * bare > MILD_DAMPING)
        geared |= self._fixed_base  # An arm's inertia changes manyfold with its pose.
        armature = step * (kd + self.damping) * geared
        braked_kd, eye = kd * ~geared, np.eye(kd.shape[1])
        inertia = np.repeat(self._inertia[None], len(kd), axis=0)
        inertia[:, self._joints, self._joints] += armature[:, None] * eye
        ways = self._ways
        response = step * (ways @ np.linalg.inv(ways.T @ inertia @ ways) @ ways.T)
        self._response[rows] = response = response[:, self._joints, self._joints]
        self._implicit_kd[rows] = braked_kd[..., None] * np.linalg.inv(eye + response * braked_kd[:, None])
        self._kp[rows], self._max_torque[rows] = kp, max_torque
        self._geared_kd[rows], self._braked[rows] = kd * geared, braked_kd > 0
        return armature, armature * bare > step

    def command(
        self,
        targets: Targets,
        q: np.ndarray,
        v: np.ndarray,
        v_before: np.ndarray,
        last: np.ndarray,
        rows: Rows,
    ) -> Command:
        """`last` is the whole torque of the last step, which took the velocity from `v_before` to `v`."""
        response, limit, predicted = self._response[rows], self._max_torque[rows], self._braked[rows]
        own_response = response.diagonal(axis1=1, axis2=2)
        coasting = 2 * v - v_before  # The end velocity, if all forces stay as they were.
        spring = self._kp[rows] * (targets.position - q) + targets.torque
        spring += self._geared_kd[rows] * (targets.velocity - v)
        friction = self.damping * v
        motor = clip(spring, limit)
        torque = motor - friction
        whole, velocity = torque, np.zeros(v.shape)
        if predicted.any():
            velocity += targets.velocity
            undamped = coasting - velocity + _times(response, torque - last) + own_response * (spring - motor)
            whole = clip(spring - _times(self._implicit_kd[rows], undamped), limit) - friction
        brake = np.abs(whole - torque)

        # Each joint is judged alone, since the others may not get their torque: they have limits too.
        change = whole - last
        expected = coasting + own_response * change
        sign = np.sign(expected)
        room = (np.where(expected > 0, self._upper, self._lower) - q) * sign
        allowed = np.minimum(np.maximum(room / self._time_step, 0.0), self._speed_limits)
        excess = np.abs(expected) - allowed
        if (held := (excess > 0) | self._fixed_base).any():
            # This brake can only take from the torque, by up to twice what should be needed.
            needed = np.maximum(np.maximum(excess / own_response, sign * change), 0.0)
            torque = np.where(held, whole - sign * needed, torque)
            brake, velocity = np.where(held, needed, brake), np.where(held, sign * allowed, velocity)
            predicted = predicted & ~held
        return Command(torque, brake, velocity, predicted)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """One product for each copy, so that its rounding does not depend on the others."""
    return (matrices @ vectors[..., None])[..., 0]
