"""Motors, joint damping and speed limits, from the two things that PyBullet offers a joint in each step.

Those are a torque, held for the whole step, and a brake, with which the solver brings the joint to a given
velocity as far as a given torque allows. Damping cannot simply be a torque: held for a step, it reverses a
light link and feeds it energy. There are two ways to take it at the step's end velocity instead.

- Exactly: by a geared rotor (see `rotors`), which costs about half as much time again.
- By prediction: estimate the end velocity, and where it may change sign leave the damping to the brake, which
  cannot overshoot. This is sound while the damping is mild and the inertia near that at rest, as in legs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_lab.physics.bullet.rotors import Rotor
from rl_lab.physics.engine import Body
from rl_lab.physics.mechanics import mass_matrix
from rl_lab.physics.records import Parameters, Rows

MILD_KD, MILD_KP, MILD_DAMPING = 5.0, 1.0, 0.1
"""The most that needs no rotor, in units of the joint's inertia and the time step."""


class Motion(NamedTuple):
    """The joints after a step. Each is (n, joints)."""

    position: np.ndarray
    velocity: np.ndarray
    """Of the part that takes the joint's torque: its leading rotor, if it has one."""
    velocity_before: np.ndarray
    torque: np.ndarray
    """All that was applied in the step, brakes included."""


class Command(NamedTuple):
    """For one step. Each is (n, joints)."""

    torque: np.ndarray
    """All that is applied, but for the brake."""
    by_rotors: np.ndarray
    """The part of it that is left to the rotors."""
    drive: np.ndarray
    """The motor's torque at a standstill, before its limit."""
    brake: np.ndarray
    velocity: np.ndarray
    predicted: np.ndarray
    """Where the motor's damping was predicted, and no limit interfered."""


class Servos:
    def __init__(self, body: Body, time_step: float, num_envs: int, always_brake: bool) -> None:
        description, joints = body.description, body.description.movable
        count = len(joints)
        self._fixed_base, self._time_step, self._always_brake = body.fixed_base, time_step, always_brake
        lower, upper = np.reshape([(joint.lower, joint.upper) for joint in joints], (-1, 2)).T
        self._has_stops = np.isfinite((lower, upper)).any()
        # By how much a joint may be expected to pass a limit before it is held to it. An arm's response
        # is too uncertain to wait for that, and a mimic is held by its leader.
        tolerated = [np.inf if joint.mimic else -np.inf if body.fixed_base else 0 for joint in joints]
        limits = np.minimum(body.speed_limits, 1e30), lower, upper, np.array(tolerated, float)
        self._limits = [np.tile(part, (num_envs, 1)) for part in limits]
        self._nominal_damping = np.array([joint.damping for joint in joints])
        self._nominal_armature = np.array([joint.armature for joint in joints])
        self._inertia = mass_matrix(description, description.with_mimics(body.rest), body.fixed_base)
        self._joints = slice(len(self._inertia) - count, None)
        # The ways in which the robot can move, since a mimic has none of its own.
        ways = np.eye(len(self._inertia))
        followed = description.with_mimics(np.eye(count)) - description.with_mimics(np.zeros(count))
        ways[self._joints, self._joints] = followed.T
        self._ways = ways[:, ways.any(axis=0)]

        per_joint = (num_envs, count)
        self._kp, self._max_torque, self._geared_kd, self._predicted_kd = np.zeros((4, *per_joint))
        self.damping, self._geared_damping = np.zeros((2, *per_joint))
        self._predicted = np.zeros(per_joint, bool)
        self._response = np.zeros((*per_joint, count))
        """The change of the joints' velocities in a step, for unit torques."""
        self._own_response = np.zeros(per_joint)
        self._damped_share = np.zeros((*per_joint, count))
        """From the end velocities without the predicted damping to those with it."""

    def configure(
        self, kp: np.ndarray, kd: np.ndarray, max_torque: np.ndarray, parameters: Parameters, rows: Rows
    ) -> list[list[Rotor]]:
        """Take these envs' gains, armature and damping. Returns the rotors that each needs."""
        step, ways, eye = self._time_step, self._ways, np.eye(kd.shape[1])
        self.damping[rows] = damping = self._nominal_damping + parameters.added_damping[rows]
        armature = self._nominal_armature + parameters.added_armature[rows]
        inertia = np.repeat(self._inertia[None], len(kd), axis=0)
        inertia[:, self._joints, self._joints] += parameters.added_armature[rows][:, None] * eye
        # The change of each joint's velocity in a step, for a unit torque and no damping.
        bare = step * np.linalg.inv(inertia).diagonal(axis1=1, axis2=2)[:, self._joints]
        geared = (kd * bare > MILD_KD) | (kp * bare * step > MILD_KP) | (damping * bare > MILD_DAMPING)
        geared |= self._fixed_base  # An arm's inertia changes manyfold with its pose.
        geared_kd, geared_damping = np.where(geared, kd, 0.0), np.where(geared, damping, 0.0)
        predicted_kd = np.where(geared, 0.0, kd)
        inertia[:, self._joints, self._joints] += step * (geared_kd + geared_damping)[:, None] * eye
        response = step * (ways @ np.linalg.inv(ways.T @ inertia @ ways) @ ways.T)
        self._response[rows] = response = response[:, self._joints, self._joints]
        # A mimic with a multiplier of zero has no response.
        self._own_response[rows] = np.maximum(response.diagonal(axis1=1, axis2=2), 1e-12)
        self._damped_share[rows] = np.linalg.inv(eye + response * predicted_kd[:, None])
        self._predicted_kd[rows], self._predicted[rows] = predicted_kd, predicted_kd > 0
        self._kp[rows], self._geared_kd[rows], self._geared_damping[rows] = kp, geared_kd, geared_damping
        # A leading rotor takes its motor's whole torque, and its gear applies the limit.
        motor_leads = geared_kd * bare > 1 + geared_damping * bare
        self._max_torque[rows] = np.where(motor_leads, np.inf, max_torque)
        flywheel = armature + step * geared_damping
        is_heavy = flywheel > step / bare - armature  # Than the link that it is geared to.
        return list(map(self._rotors, geared_kd, geared_damping, flywheel, is_heavy, max_torque, motor_leads))

    def _rotors(self, *per_joint: np.ndarray) -> list[Rotor]:
        kd, damping, flywheel, is_heavy, max_torque, motor_leads = per_joint
        step, rotors = self._time_step, []
        for joint in np.flatnonzero(flywheel + kd).tolist():
            if flywheel[joint]:
                rotors.append(
                    Rotor(
                        joint=joint,
                        is_motor=False,
                        inertia=float(flywheel[joint]),
                        damping=float(damping[joint]),
                        max_torque=np.inf,
                        geared_to=None,
                        leads=is_heavy[joint] and not motor_leads[joint],
                    )
                )
            if kd[joint]:
                rotors.append(
                    Rotor(
                        joint=joint,
                        is_motor=True,
                        inertia=float(step * kd[joint]),
                        damping=float(kd[joint]),
                        max_torque=float(max_torque[joint]),
                        geared_to=len(rotors) - 1 if is_heavy[joint] else None,
                        leads=motor_leads[joint],
                    )
                )
        return rotors

    def holding(
        self, position: np.ndarray, velocity: np.ndarray, rows: Rows
    ) -> Callable[[Motion, np.ndarray], Command]:
        """The servos for these targets, as a function of the motion and the torque target.

        With one env, NumPy's calls cost as much as PyBullet's step, so all that can be is done here, once.
        """
        kp, geared_kd, predicted_kd = self._kp[rows], self._geared_kd[rows], self._predicted_kd[rows]
        response, own_response, share = (
            self._response[rows],
            self._own_response[rows],
            self._damped_share[rows],
        )
        high, low, predicted = self._max_torque[rows], -self._max_torque[rows], self._predicted[rows]
        damping, geared_damping, has_rotor = self.damping[rows], self._geared_damping[rows], geared_kd > 0
        speed_limits, lower, upper, tolerated = (part[rows] for part in self._limits)
        zeros = np.zeros(kp.shape)
        position, velocity = position + zeros, velocity + zeros
        springs, gears, predicts, damps = map(np.count_nonzero, (kp, geared_kd, predicted_kd, damping))

        def command(motion: Motion, spring: np.ndarray) -> Command:
            q, v, v_before, last = motion
            gain = v - v_before
            coasting = v + gain  # The end velocity, if all forces stay as they were.
            if springs:
                spring = spring + kp * (position - q)
            drive = by_rotors = zeros
            if gears:
                drive = spring + geared_kd * velocity
                spring = drive - geared_kd * v
            torque = whole = motor = np.minimum(np.maximum(spring, low), high)
            if gears:
                by_rotors = motor * has_rotor
            if damps:
                torque = whole = motor - damping * v
                by_rotors = by_rotors - geared_damping * v
            brake = zeros
            if predicts:
                pushed = _times(response, torque - last) + own_response * (spring - motor)
                slip = _times(share, coasting - velocity + pushed)
                relief = np.minimum(np.maximum(spring - predicted_kd * slip, low), high) - motor
                whole, brake = torque + relief, np.abs(relief)
                if not self._always_brake:  # Brakes take a third of PyBullet's time.
                    sure = np.abs(slip) > np.abs(gain) + np.abs(slip + velocity - v)
                    torque, brake[sure] = torque + sure * relief, 0.0

            # Each joint is judged alone, since the others may not get their torque: they have limits too.
            change = whole - last
            expected = coasting + own_response * change
            allowed = speed_limits
            if self._has_stops:
                room = np.where(expected > zeros, upper - q, q - lower)
                allowed = np.minimum(np.maximum(room / self._time_step, zeros), allowed)
            excess = np.abs(expected) - allowed
            if not np.count_nonzero(held := excess > tolerated):
                return Command(torque, by_rotors, drive, brake, velocity, predicted)
            # This brake can only take from the torque, by up to twice what should be needed.
            sign = np.sign(expected)
            needed = np.maximum(np.maximum(excess / own_response, sign * change), zeros)
            return Command(
                np.where(held, whole - sign * needed, torque),
                by_rotors,
                drive,
                np.where(held, needed, brake),
                np.where(held, sign * allowed, velocity),
                predicted & ~held,
            )

        return command


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """One product for each env, so that its rounding does not depend on the others."""
    return (matrices @ vectors[..., None])[..., 0]
