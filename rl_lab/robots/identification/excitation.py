"""Targets that show a robot's dynamics: chirps about its rest pose, tried in simulation first."""

from dataclasses import replace

import numpy as np
from scipy.signal.windows import tukey

from rl_lab.core.errors import UserError, listed
from rl_lab.data.logs.joints import JointLog
from rl_lab.physics import mechanics
from rl_lab.robots.identification.checks import radian
from rl_lab.robots.identification.fit import USUAL_SECONDS
from rl_lab.robots.identification.rig import Dynamics, Rig, columns, limbs, servos
from rl_lab.robots.robot import Robot

SECONDS, RATE = 20.0, 200
LOWEST_HZ, HIGHEST_HZ = 0.3, 8.0
SWEEPS = (1.0, 0.5, 0.75)
"""Each sweep's share of the amplitude. Two sizes tell dry friction from damping; the last is held out."""
AMPLITUDE = 0.3
"""In radians, and at most RANGE_SHARE of a joint's range."""
RANGE_SHARE, SPEED_SHARE, TORQUE_SHARE = 0.2, 0.3, 0.4
FADE_SECONDS = 1.0
SAFETY_FACTOR = 1.25
"""The trial in simulation moves this many times as far."""
TRIES, SHRINK = 5, 0.65
TOUCH = 0.005
"""In radians: a joint that is this far from where it would be in free air has met something."""


def design_excitation(robot: Robot, joints: list[str], time_step: float, on_ground: bool) -> JointLog:
    """Limbs that would come near a stop or an obstacle move less. `position` is only the rest pose."""
    notes = []
    free, obstructed = Rig(robot, time_step), Rig(robot, time_step, self_collision=True, in_air=not on_ground)
    nominal = Dynamics.of(robot, joints)
    # Its true armature is not known yet, and a heavier joint overshoots further.
    heavier = nominal.joints.copy()
    heavier[0] += servos(robot).kp[columns(robot, joints)] * (2 * USUAL_SECONDS) ** 2
    guesses = [nominal, replace(nominal, joints=heavier)]

    def touching(log: JointLog, reached: np.ndarray) -> np.ndarray:
        apart = np.abs(obstructed.replay(log, guesses) - reached).max(axis=(0, 1))
        return apart > TOUCH * radian(robot, joints)

    limb, shares = limbs(robot, joints), np.ones(len(joints))
    at_rest = _chirps(robot, joints, 0 * shares)[:RATE]
    unchecked = np.isin(limb, limb[touching(at_rest, free.replay(at_rest, guesses))])
    if unchecked.any():
        shares[unchecked] = 0.5
        notes.append(
            f"The shapes near {listed(np.array(joints)[unchecked].tolist())} touch already at rest, so their "
            "collisions could not be checked. They move half as far."
        )
    lower, upper = (each[columns(robot, joints)] for each in (robot.lower, robot.upper))
    for _ in range(TRIES):
        trial = _chirps(robot, joints, SAFETY_FACTOR * shares)
        reached = free.replay(trial, guesses)
        middle = reached[:, round(FADE_SECONDS * RATE) : -round(FADE_SECONDS * RATE)]
        at_stop = ((middle <= lower) | (middle >= upper)).any(axis=(0, 1))
        if not (unsafe := at_stop | (touching(trial, reached) & ~unchecked)).any():
            return replace(_chirps(robot, joints, shares), notes=notes)
        shares[np.isin(limb, limb[unsafe])] *= SHRINK
    raise UserError(
        f"env.robot.pose: even small motions bring {listed(np.array(joints)[unsafe].tolist())} to a stop or "
        "a collision. Give a pose with room around it, and gains that hold it."
    )


def _chirps(robot: Robot, joints: list[str], shares: np.ndarray) -> JointLog:
    """Starts and ends at the rest pose, at zero speed."""
    time = np.arange(round(SECONDS * RATE) + 1) / RATE
    own, motor = columns(robot, joints), servos(robot)
    least_target, greatest_target = robot.target_range()
    lower, upper = np.maximum(robot.lower, least_target)[own], np.minimum(robot.upper, greatest_target)[own]
    rest, kp = robot.rest[own], motor.kp[own]
    indices = robot.indices[own]
    inertia = np.diag(mechanics.mass_matrix(robot.description, robot.pose, True))[indices]
    inertia = inertia + kp * USUAL_SECONDS**2
    weight = np.abs(mechanics.gravity_torques(robot.description, robot.pose))[indices]
    torque = TORQUE_SHARE * np.maximum(motor.max_torque[own] - weight, 0.0)
    speed = SPEED_SHARE * robot.max_speed[own]
    widest = np.minimum(AMPLITUDE * radian(robot, joints), RANGE_SHARE * (upper - lower))
    # Spread phases, so that no two joints move alike and the stand is not shaken by all at once.
    phases = np.arange(len(joints)) * np.pi * (3 - np.sqrt(5))

    waves = []
    for share, own_time in zip(SWEEPS, np.array_split(time, len(SWEEPS)), strict=True):
        rate = 2 * np.pi * np.geomspace(LOWEST_HZ, HIGHEST_HZ, len(own_time))[:, None]
        # A joint that follows needs torque for its inertia; one that cannot is pulled by the whole error.
        torque_per_radian = np.minimum(inertia * rate**2, np.hypot(kp, motor.kd[own] * rate))
        amplitude = np.minimum(widest, np.minimum(speed / rate, torque / torque_per_radian))
        fade = tukey(len(own_time), 2 * FADE_SECONDS / np.ptp(own_time))[:, None]
        waves.append(share * fade * amplitude * np.sin(np.cumsum(rate, axis=0) / RATE + phases))
    # A joint that rests near a limit first moves away from it.
    centre = np.clip(rest, lower + 2 * widest, upper - 2 * widest)
    shift = tukey(len(time), 2 * FADE_SECONDS / SECONDS)[:, None] * (centre - rest)
    target = np.clip(rest + shift + shares * np.concatenate(waves), lower, upper)
    return JointLog(joints, time, np.tile(rest, (len(time), 1)), target, 1 / RATE)
