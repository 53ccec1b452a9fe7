"""Motors, joint damping and speed limits, from the two things that PyBullet offers a joint in each step.

Those are a torque, held for the whole step, and a brake, with which the solver brings the joint to a given
velocity as far as a given torque allows. Damping cannot simply be a torque: held for a step, it reverses a
light link and feeds it energy. There are two ways to take it at the step's end velocity instead.

- Exactly: add damping * time step to the joint's inertia, which makes the plain torque implicit. PyBullet
  needs a geared rotor for that, which costs about half as much time again.
- By prediction: estimate the end velocity, and where it may change sign leave the damping to the brake, which
  cannot overshoot. This is sound while the damping is mild and the inertia near that at rest, as in legs.
"""

from typing import NamedTuple

import numpy as np

from rl_lab.physics.engine import Body, Rows, Targets, clip
from rl_lab.physics.mechanics import mass_matrix

MILD_KD, MILD_KP, MILD_DAMPING = 5.0, 1.0, 0.1
"""The most that needs no rotor, in units of the joint's inertia and the time step."""


class Motion(NamedTuple):
    """The joints after a step. Each is (n, joints)."""

    position: np.ndarray
    velocity: np.ndarray
    velocity_before: np.ndarray
    torque: np.ndarray
    """All that was applied in the step, brakes included."""


class Command(NamedTuple):
    """For one step. Each is (n, joints)."""

    torque: np.ndarray
    brake: np.ndarray
    velocity: np.ndarray
    predicted: np.ndarray
    """Where the motor's damping was predicted, and no limit interfered."""


class Servos:
    def __init__(self, body: Body, time_step: float, num_copies: int, always_brake: bool) -> None:
        description, joints = body.description, body.description.movable
        count = len(joints)
        self._fixed_base, self._time_step, self._always_brake = body.fixed_base, time_step, always_brake
        self._speed_limits = np.minimum(body.speed_limits, 1e30)
        self._lower, self._upper = np.reshape([(joint.lower, joint.upper) for joint in joints], (-1, 2)).T
        # By how much a joint may be expected to pass a limit before it is held to it. An arm's response
        # is too uncertain to wait for that, and a mimic is held by its leader.
        self._tolerated = np.array([np.inf if j.mimic else -np.inf if body.fixed_base else 0 for j in joints])
        self.damping = np.array([joint.damping for joint in joints])
        self._inertia = mass_matrix(description, description.with_mimics(body.rest), body.fixed_base)
        self._joints = slice(len(self._inertia) - count, None)
        # The ways in which the robot can move, since a mimic has none of its own.
        ways = np.eye(len(self._inertia))
        followed = description.with_mimics(np.eye(count)) - description.with_mimics(np.zeros(count))
        ways[self._joints, self._joints] = followed.T
        self._ways = ways[:, ways.any(axis=0)]
        self._bare_response = time_step * np.linalg.inv(self._inertia).diagonal()[self._joints]

        per_joint = (num_copies, count)
        self._kp, self._max_torque, self._geared_kd, self._predicted_kd = np.zeros((4, *per_joint))
        self._predicted = np.zeros(per_joint, bool)
        self._response = np.zeros((*per_joint, count))
        """The change of the joints' velocities in a step, for unit torques."""
        self._own_response = np.zeros(per_joint)
        self._damped_share = np.zeros((*per_joint, count))
        """From the end velocities without the predicted damping to those with it."""

    def set_gains(
        self, kp: np.ndarray, kd: np.ndarray, max_torque: np.ndarray, rows: Rows
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the inertia that each joint's rotor needs, or zero, and whether it outweighs the joint."""
        step, bare, ways = self._time_step, self._bare_response, self._ways
        geared = (kd * bare > MILD_KD) | (kp * bare * step > MILD_KP) | (self.damping * bare > MILD_DAMPING)
        geared |= self._fixed_base  # An arm's inertia changes manyfold with its pose.
        armature = step * (kd + self.damping) * geared
        predicted_kd, eye = kd * ~geared, np.eye(kd.shape[1])
        inertia = np.repeat(self._inertia[None], len(kd), axis=0)
        inertia[:, self._joints, self._joints] += armature[:, None] * eye
        response = step * (ways @ np.linalg.inv(ways.T @ inertia @ ways) @ ways.T)
        self._response[rows] = response = response[:, self._joints, self._joints]
        # A mimic with a multiplier of zero has no response.
        self._own_response[rows] = np.maximum(response.diagonal(axis1=1, axis2=2), 1e-12)
        self._damped_share[rows] = np.linalg.inv(eye + response * predicted_kd[:, None])
        self._kp[rows], self._max_torque[rows], self._geared_kd[rows] = kp, max_torque, kd * geared
        self._predicted_kd[rows], self._predicted[rows] = predicted_kd, predicted_kd > 0
        return armature, armature * bare > step

    def command(self, targets: Targets, motion: Motion, rows: Rows) -> Command:
        q, v, v_before, last = motion
        own_response, limit, predicted = (
            self._own_response[rows],
            self._max_torque[rows],
            self._predicted[rows],
        )
        gain = v - v_before
        coasting = v + gain  # The end velocity, if all forces stay as they were.
        lag, drag = targets.velocity - v, self.damping * v
        spring = self._kp[rows] * (targets.position - q) + targets.torque + self._geared_kd[rows] * lag
        motor = clip(spring, limit)
        torque = whole = motor - drag
        velocity = np.zeros(v.shape)
        if np.count_nonzero(predicted):
            velocity += targets.velocity
            pushed = _times(self._response[rows], torque - last) + own_response * (spring - motor)
            slip = _times(self._damped_share[rows], coasting - velocity + pushed)
            whole = clip(spring - self._predicted_kd[rows] * slip, limit) - drag
            if not self._always_brake:  # Brakes take a third of PyBullet's time.
                torque = np.where(np.abs(slip) > np.abs(gain) + np.abs(slip + lag), whole, torque)
        brake = np.abs(whole - torque)

        # Each joint is judged alone, since the others may not get their torque: they have limits too.
        change = whole - last
        expected = coasting + own_response * change
        room = np.where(expected > 0, self._upper - q, q - self._lower)
        allowed = np.minimum(np.maximum(room / self._time_step, 0.0), self._speed_limits)
        excess = np.abs(expected) - allowed
        held = excess > self._tolerated
        if np.count_nonzero(held):
            # This brake can only take from the torque, by up to twice what should be needed.
            sign = np.sign(expected)
            needed = np.maximum(np.maximum(excess / own_response, sign * change), 0.0)
            torque = np.where(held, whole - sign * needed, torque)
            brake, velocity = np.where(held, needed, brake), np.where(held, sign * allowed, velocity)
            predicted = predicted & ~held
        return Command(torque, brake, velocity, predicted)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """One product for each copy, so that its rounding does not depend on the others."""
    return (matrices @ vectors[..., None])[..., 0]
