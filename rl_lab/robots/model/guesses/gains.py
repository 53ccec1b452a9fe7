"""Servo gains and torque limits, from the loads that each joint bears."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.physics.mechanics import GRAVITY
from rl_lab.robots.model.guesses import biped
from rl_lab.robots.model.guesses.limbs import Limb, carries, legs, wheels

SAG = 0.025
"""Radians that a joint gives under its own links' weight at rest. Twice this is allowed in any pose."""
BANDWIDTH = 20.0
"""In rad/s: the least natural frequency of a joint that is not in a leg."""
HOLDING_BANDWIDTH = 30.0
"""That of a held joint. A gait would set a softer waist swinging."""
DAMPING_RATIO = 0.7
LEG_STIFFNESS = 1.35
"""kp over a leg's length times its share of the weight. A Go2 is deployed with about this."""
TOPPLING_MARGIN = 1.2
"""The least ratio of kp to that at which a standing robot would just keel over."""
WHEEL_SECONDS = 0.1
"""The time constant with which wheels bring the whole robot up to speed."""


class Gains(NamedTuple):
    """Each has a value for every actuated joint."""

    kp: np.ndarray
    kd: np.ndarray
    max_torque: np.ndarray


@dataclass(frozen=True)
class _Loads:
    """For each movable joint, with its mimics' loads added."""

    inertia: np.ndarray
    """With the armature."""
    armature: np.ndarray
    at_rest: np.ndarray
    greatest: np.ndarray
    damping: np.ndarray


def servo_gains(
    robot: Description,
    joints: list[str],
    pose: np.ndarray,
    fixed_base: bool,
    time_step: float,
    kp: np.ndarray | None = None,
    held: Collection[str] = (),
) -> Gains:
    """The gains for these joints. A given `kp` is kept, and damped to suit."""
    loads, size = _loads(robot, pose), mechanics.extent(robot, pose)
    slides = np.array([joint.slides for joint in robot.movable])
    lever = np.where(slides, 0.2 * size, 1.0)  # The travel that counts as a radian.
    bandwidth = np.array([HOLDING_BANDWIDTH if joint.name in held else BANDWIDTH for joint in robot.movable])
    stiffness = np.max(
        [
            loads.at_rest / (SAG * lever),
            loads.greatest / (2 * SAG * lever),
            loads.inertia * bandwidth**2,
            loads.damping * BANDWIDTH / 2,
            np.array([joint.friction for joint in robot.movable]) / (2 * SAG * lever),
        ],
        axis=0,
    )
    # A wrist or finger bears next to nothing, but must not flop when the arm swings.
    stiffness = np.maximum(stiffness, 0.02 * (carries(robot).T * stiffness * lever**2).max(axis=1) / lever**2)

    weight, seconds = GRAVITY * robot.mass, np.full(len(pose), np.nan)  # Seconds are kd over kp.
    torque = np.maximum(np.where(slides, 2 * weight, weight * size / 2), 2 * loads.greatest)
    standing, rolling = ([], []) if fixed_base else (legs(robot), wheels(robot))
    for limb in rolling:  # Whatever lies between the wheel and the body carries the robot.
        load = weight / len(rolling) * np.where(slides, 1.0, limb.length)
        stiffness[limb.own] = np.maximum(stiffness, load / (2 * SAG * lever))[limb.own]
    shared = leg_stiffness(robot, standing, pose) if len(standing) > 2 else 0.0
    for leg in standing:
        turning = np.full(len(pose), shared)
        if len(standing) == 2:
            turning[leg.chain] = biped.stiffness_of(robot, leg)
        stiffness[leg.chain] = np.where(slides, turning / (0.3 * leg.length) ** 2, turning)[leg.chain]
        stiffness[leg.chain[: -len(leg.own)]] *= len(standing)
        seconds[leg.chain] = 0.105 * np.sqrt(leg.length / GRAVITY)
    for leg in standing:  # Its gains come from the weight, which says nothing of a geared motor's inertia.
        stiffness[leg.chain] = np.maximum(stiffness, loads.armature * BANDWIDTH**2)[leg.chain]
    for limb in rolling:
        axle = limb.own[-1]
        inertia = loads.inertia[axle] + robot.mass / len(rolling) * limb.radius**2
        stiffness[axle], seconds[axle] = inertia / WHEEL_SECONDS**2, WHEEL_SECONDS

    chosen = [robot.joint_index[name] for name in joints]
    kp = _rounded(stiffness[chosen]) if kp is None else kp
    whole, rotor = (
        2 * DAMPING_RATIO * np.sqrt(each[chosen] / kp) for each in (loads.inertia, loads.armature)
    )
    seconds = np.where(np.isnan(seconds[chosen]), np.maximum(whole, 0.02), np.maximum(seconds[chosen], rotor))
    # With kd above kp times the step, and integrated implicitly, no link is too light for its spring.
    seconds = np.maximum(seconds, 2 * time_step)
    efforts = np.array([robot.movable[index].effort for index in chosen])
    return Gains(
        kp, _rounded(kp * seconds), np.where(np.isfinite(efforts), efforts, _rounded(torque[chosen]))
    )


def leg_stiffness(robot: Description, standing: list[Limb], pose: np.ndarray) -> float:
    """The kp of three or more legs: in proportion to weight and length, and enough not to topple."""
    weight, length = GRAVITY * robot.mass, float(np.mean([leg.length for leg in standing]))
    frames = robot.forward_kinematics(pose)
    anchors, axes = mechanics.joint_axes(robot, frames)
    centre = mechanics.centre_of_mass(robot, frames)
    feet = np.array([frames[leg.tip_link, :3] @ leg.tip for leg in standing])
    # The body's stiffness at a kp of 1, with each foot pinned to the ground.
    stiffness = np.zeros((6, 6))
    for leg, foot in zip(standing, feet, strict=True):
        hinges = [joint for joint in leg.own if not robot.movable[joint].slides]
        slopes = np.cross(axes[hinges], foot - anchors[hinges])
        motion = np.vstack((np.eye(3), np.cross(np.eye(3), foot - centre)))
        stiffness += motion @ np.linalg.solve(slopes.T @ slopes + 1e-6 * length**2 * np.eye(3), motion.T)
    sway = np.linalg.pinv(stiffness).diagonal()[:2].max()
    toppling = weight * sway / max(centre[2] - feet[:, 2].mean(), 0.3 * length)
    # A gait keeps about four of many legs down.
    usual = LEG_STIFFNESS * weight / min(len(standing), 4) * length
    return float(np.clip(TOPPLING_MARGIN * toppling, usual, 3 * usual))


def _loads(robot: Description, pose: np.ndarray) -> _Loads:
    ranges = np.array(
        [(j.lower, j.upper) if j.limited else (-1, 1) if j.slides else (-np.pi, np.pi) for j in robot.movable]
    )
    poses = np.vstack((pose, np.random.default_rng(0).uniform(ranges[:, 0], ranges[:, 1], (32, len(pose)))))
    poses = robot.with_mimics(poses)
    # How each joint moves with each leader.
    gearing = robot.with_mimics(np.eye(len(pose))) - robot.with_mimics(np.zeros(len(pose)))
    torques = np.abs(mechanics.gravity_torques(robot, poses) @ gearing.T)
    inertia = np.diagonal(gearing @ mechanics.mass_matrix(robot, poses, True) @ gearing.T, axis1=1, axis2=2)
    damping = gearing**2 @ [joint.damping for joint in robot.movable]
    armature = gearing**2 @ [joint.armature for joint in robot.movable]
    usual_inertia = np.maximum(inertia[0], inertia.mean(axis=0))
    return _Loads(usual_inertia, armature, torques[0], torques.max(axis=0), damping)


def _rounded(values: np.ndarray) -> np.ndarray:
    """To two digits, so that a guess written into a config is the same guess."""
    return np.array([float(f"{value:.2g}") for value in values])
