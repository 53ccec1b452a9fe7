"""Signs that a log does not mean what the robot's file means: other units, signs, zeros or columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from rl_lab.core.errors import UserError, listed
from rl_lab.data.logs.joints import JointLog
from rl_lab.robots.identification.rig import Dynamics, Rig, columns
from rl_lab.robots.robot import Robot

LEAST_MOTION = 0.01
"""In radians: the standard deviation under which a joint shows little but its backlash and its encoder."""
PAST_LIMIT = 0.15
"""In radians: how far a real joint may pass the limits in its file."""
SLIDE_PER_RADIAN = 0.2
"""The travel of a sliding joint that counts as a radian, as a share of the robot's size."""
SLOW_SECONDS, SPEED_SECONDS = 0.5, 0.04
POOR_FIT = 0.5
"""An error over this share of a joint's motion leaves most of it unexplained."""


def radian(robot: Robot, names: list[str]) -> np.ndarray:
    """What counts as one radian, in each joint's own unit."""
    return np.where(robot.slides, SLIDE_PER_RADIAN * robot.size, 1.0)[columns(robot, names)]


def moving_joints(robot: Robot, log: JointLog) -> np.ndarray:
    """Which joints move enough to be fitted. Refuses a log in which none does."""
    least = LEAST_MOTION * radian(robot, log.joints)
    motion = _smooth(log, log.position, SPEED_SECONDS).std(axis=0)
    driven = log.target.std(axis=0) >= least
    if not driven.any():
        raise UserError(
            "the robot barely moves in its first two thirds, which are fitted: its targets vary by "
            f"{log.target.std(axis=0).max():.2g} at most. Log the excitation that this command writes "
            "without data.path."
        )
    if not (moving := driven & (motion >= least / 2)).any():
        raise UserError(
            f"the robot barely moves, by {motion.max():.2g} at most, although its targets do. "
            "Check that its motors were on, and that both are in radians or metres."
        )
    return moving


def peak_speeds(log: JointLog) -> np.ndarray:
    rows = max(round(SPEED_SECONDS / log.interval), 1)
    speeds = (log.position[rows:] - log.position[:-rows]) / (log.time[rows:] - log.time[:-rows])[:, None]
    return np.quantile(np.abs(speeds), 0.995, axis=0)


def doubts_before_fit(robot: Robot, log: JointLog) -> list[str]:
    """Only the likeliest cause is given, since one mistake shows in several ways."""
    for names, doubt in _suspects(robot, log):
        if names.any():
            return [doubt.replace("JOINTS", listed(np.array(log.joints)[names].tolist()))]
    return []


def _suspects(robot: Robot, log: JointLog) -> Iterator[tuple[np.ndarray, str]]:
    slides = robot.slides[columns(robot, log.joints)]
    unlimited = ~robot.limited[columns(robot, log.joints)] & ~slides
    for signal, values in (("positions", log.position), ("targets", log.target)):
        # A target may lie past a limit, and a position after a wrong zero, but not by a whole turn.
        huge = ~_within_limits(robot, log, values, slack=np.pi)
        spins = unlimited & (np.ptp(values, axis=0) > 4 * np.pi) & (peak_speeds(log) > 30)
        reach = f"the {signal} of JOINTS reach {np.abs(values[:, huge | spins]).max(initial=0):.4g}"
        in_degrees = (huge | spins) & ~slides & _within_limits(robot, log, np.radians(values), slack=np.pi)
        yield in_degrees, f"{reach}, so they seem to be in degrees. Convert them to radians."
        yield huge, f"{reach}, far past their limits. Give radians, or metres for a sliding joint."

    least = LEAST_MOTION * radian(robot, log.joints)
    moves = (log.position.std(axis=0) >= least) & (log.target.std(axis=0) >= least)
    # A joint follows slow targets. Above its resonance it does move against them.
    slow_position, slow_target = (_smooth(log, each, SLOW_SECONDS) for each in (log.position, log.target))
    opposed = (_correlation(slow_position, slow_target) < -0.5) & (_correlation(log.position, log.target) < 0)
    yield (
        moves & opposed,
        "the positions of JOINTS move against their targets, so one of the two has a flipped sign. "
        "Negate the one that disagrees with the robot's file.",
    )
    outside = ~_within_limits(robot, log, log.position, PAST_LIMIT)
    yield (
        outside & _within_limits(robot, log, -log.position, PAST_LIMIT),
        "JOINTS would be within the limits only with a flipped sign. Negate the positions and the targets.",
    )
    yield (
        outside,
        "the positions of JOINTS pass the limits in the robot's file. Check their zeros and the order of the "
        "joints' names, or widen env.robot.limits.",
    )
    velocity = np.gradient(_smooth(log, log.position, SPEED_SECONDS), log.time, axis=0)
    yield (
        moves & (_correlation(log.target - log.position, velocity) < -0.3),
        "the positions of JOINTS run ahead of their targets. Check that the two are not swapped.",
    )


def doubts_after_fit(rig: Rig, log: JointLog, fitted: Dynamics, reached: np.ndarray) -> list[str]:
    """A joint whose position and target both have a flipped sign shows only in how gravity pulls it."""
    errors, motion = rms(reached - log.position), log.position.std(axis=0)
    least = LEAST_MOTION * radian(rig.robot, log.joints)
    offset = np.abs((reached - log.position).mean(axis=0))
    flipped = []
    for joint in np.flatnonzero((offset > least) & _within_limits(rig.robot, log, -log.position, PAST_LIMIT)):
        signs = np.where(np.arange(len(errors)) == joint, -1, 1)
        mirrored = replace(log, position=signs * log.position, target=signs * log.target)
        if rms(rig.replay(mirrored, [fitted])[0] - mirrored.position)[joint] < errors[joint] / 2:
            flipped.append(log.joints[joint])
    if flipped:
        return [
            f"gravity pulls {listed(flipped)} the wrong way, as with a flipped sign. Negate the positions "
            "and the targets, or check that the base was upright."
        ]
    if (poor := (errors > POOR_FIT * motion) & (motion > least)).any():
        return [
            f"even the fit misses most of the motion of {listed(np.array(log.joints)[poor].tolist())}. Check "
            "the gains, the joints' names and zeros, and that the base was fixed with nothing in the way."
        ]
    return []


def rms(errors: np.ndarray) -> np.ndarray:
    """Over rows."""
    return np.sqrt((errors**2).mean(axis=0))


def _within_limits(robot: Robot, log: JointLog, values: np.ndarray, slack: float) -> np.ndarray:
    joints, margin = columns(robot, log.joints), slack * radian(robot, log.joints)
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    return (low >= robot.lower[joints] - margin) & (high <= robot.upper[joints] + margin)


def _smooth(log: JointLog, values: np.ndarray, seconds: float) -> np.ndarray:
    return uniform_filter1d(values, 2 * round(seconds / log.interval / 2) + 1, axis=0)


def _correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    covariance = ((a - a.mean(axis=0)) * (b - b.mean(axis=0))).mean(axis=0)
    return covariance / (a.std(axis=0) * b.std(axis=0) + 1e-30)
