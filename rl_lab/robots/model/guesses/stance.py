"""Poses that a robot can keep: standing on three or more legs, or within the strength of its motors."""

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model.guesses.gains import leg_stiffness
from rl_lab.robots.model.guesses.limbs import Limb, neutral_pose, straight_pose

CROUCH = 0.75
"""The hips' height as a share of the legs' full reach."""
_STARTS = 24
_SUSTAINED = 0.8  # Of a motor's effort limit, which leaves it something to correct with.
_MARGIN = 0.1  # Of a joint's range, kept clear of each stop.


def standing_pose(robot: Description, legs: list[Limb]) -> np.ndarray:
    """Bend each leg until its foot is under its hip, with all the feet at one level."""
    straight = straight_pose(robot)
    moved = [
        [joint for joint in leg.own[: -1 if leg.radius else None] if not robot.movable[joint].mimic]
        for leg in legs
    ]
    bent = np.isin(np.arange(len(straight)), [joint for joints in moved for joint in joints])
    pose = np.where(bent, straight, neutral_pose(robot))
    lower, upper = np.array(
        [(joint.lower, joint.upper) if joint.limited else (-np.pi, np.pi) for joint in robot.movable]
    ).T
    rng = np.random.default_rng(0)
    tried = np.where(bent, rng.uniform(lower, upper, (1000, len(pose))), pose)
    lowest = _feet(robot, legs, tried)[0][..., 2].min(axis=0).max()
    hips = np.mean([leg.hip[2] for leg in legs])
    targets = np.array([(*_foothold(leg), hips + CROUCH * (lowest - hips)) for leg in legs])

    # Inverse kinematics has a solution for each way that a knee can bend, so it starts from many poses.
    margin = _MARGIN * np.minimum(upper - lower, 1.0)
    limits = np.where(bent, lower + margin, -np.inf), np.where(bent, upper - margin, np.inf)
    poses = _solve(robot, legs, moved, targets, np.vstack((pose, tried[:_STARTS])), pose, limits)
    feet, frames = _feet(robot, legs, poses)
    anchors, _ = mechanics.joint_axes(robot, frames)
    best = pose.copy()
    for index, (leg, joints) in enumerate(zip(legs, moved, strict=True)):
        missed = np.linalg.norm(feet[:, index] - targets[index], axis=1) / leg.length
        knee = (anchors[:, joints[-1]] - feet[:, index]) / leg.length
        bend = np.linalg.norm((poses - pose)[:, joints], axis=1)
        # Of equal solutions, take that with the knee high and to the rear.
        best[joints] = poses[np.argmin(10 * missed + 0.3 * bend - knee[:, 2] + 0.2 * knee[:, 0]), joints]
    targets[:, :2] += _lean(robot, legs, moved, best)
    for _ in range(3):  # A foot touches the ground with its lowest point, which is not quite its tip.
        soles = mechanics.lowest_points(robot, robot.with_mimics(best))
        heights = np.array([soles[leg.links].min() for leg in legs])
        targets[:, 2] += heights.mean() - heights
        best = _solve(robot, legs, moved, targets, best[None], pose, limits)[0]
    return robot.with_mimics(best.round(3) + 0.0)


def _lean(robot: Description, legs: list[Limb], moved: list[list[int]], pose: np.ndarray) -> np.ndarray:
    """How far to shift all the feet, so that the weight is amid them once the servos have given under it.

    Without this, a quadruped whose knees all point backwards sits down.
    """
    (feet,), (frames,) = _feet(robot, legs, pose[None])
    anchors, axes = mechanics.joint_axes(robot, frames)
    give = mechanics.GRAVITY * robot.mass / len(legs) / leg_stiffness(robot, legs, pose)
    for foot, joints in zip(feet, moved, strict=True):
        hinges = [joint for joint in joints if not robot.movable[joint].slides]
        slopes = np.cross(axes[hinges], foot - anchors[hinges])
        foot += give * slopes[:, 2] @ slopes
    lean = (mechanics.centre_of_mass(robot, frames) - feet.mean(axis=0))[:2]
    return lean * (np.abs(lean) > 0.02 * legs[0].length)  # A millimetre is not worth a lopsided pose.


def _foothold(leg: Limb) -> tuple[float, float]:
    """Where a foot belongs, seen from above."""
    points, axes = leg.points[-1 - len(leg.own) :], leg.axes[-len(leg.own) :]
    sprawls = np.linalg.norm(points[-2, :2] - leg.hip[:2]) > 0.25 * leg.length
    if abs(axes[0, 2]) > 0.7 and sprawls:  # As an insect's: under the knee.
        return points[-2, 0], points[-2, 1]
    swinging = np.abs(axes[:, 1]) > 0.7
    return points[swinging.argmax() if swinging.any() else -1, 0], points[-1, 1]


def _feet(robot: Description, legs: list[Limb], poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tips, (poses, legs, 3), and all links' frames."""
    frames = robot.forward_kinematics(robot.with_mimics(poses))
    return np.stack([frames[:, leg.tip_link, :3] @ leg.tip for leg in legs], axis=1), frames


def _solve(
    robot: Description,
    legs: list[Limb],
    moved: list[list[int]],
    targets: np.ndarray,
    poses: np.ndarray,
    preferred: np.ndarray,
    limits: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Damped least squares. Height matters most, and a weak pull to `preferred` settles spare joints."""
    weights, pull, damping = np.array([0.5, 0.5, 2.0]), 1e-4, 3e-3
    slides = np.array([joint.slides for joint in robot.movable])[:, None]
    for _ in range(30):
        poses = np.clip(poses, *limits)
        feet, frames = _feet(robot, legs, poses)
        anchors, axes = mechanics.joint_axes(robot, frames)
        for index, (leg, joints) in enumerate(zip(legs, moved, strict=True)):
            levers = feet[:, index, None] - anchors[:, joints]
            slopes = np.where(slides[joints], axes[:, joints], np.cross(axes[:, joints], levers))
            slopes *= weights / leg.length
            error = (targets[index] - feet[:, index]) * weights / leg.length
            wanted = slopes @ error[..., None] + pull * (preferred - poses)[:, joints, None]
            curvature = slopes @ slopes.swapaxes(1, 2) + damping * np.eye(len(joints))
            poses[:, joints] += np.clip(np.linalg.solve(curvature, wanted)[..., 0], -0.5, 0.5)
    return np.clip(poses, *limits)


def within_strength(robot: Description, pose: np.ndarray, joints: list[int]) -> np.ndarray:
    """A pose near this one in which these joints' motors hold their links up, if there is one."""
    efforts = np.array([robot.movable[joint].effort for joint in joints])

    def excess(poses: np.ndarray) -> np.ndarray:
        torques = mechanics.gravity_torques(robot, robot.with_mimics(poses))[..., joints]
        return np.maximum(np.abs(torques) / efforts - _SUSTAINED, 0)

    best = pose
    weak = [joint for joint, over in zip(joints, excess(pose), strict=True) if over]
    for joint in weak + 2 * joints[::-1]:  # Better to lower an arm than to bend the body that it is on.
        if not excess(best).any():
            break
        limits = robot.movable[joint]
        ends = (limits.lower, limits.upper) if limits.limited else (-np.pi, np.pi)
        poses = np.tile(best, (20, 1))
        poses[1:, joint] = np.linspace(*ends, 21)[1:-1].round(3)
        best = poses[np.argmin(excess(poses).sum(axis=1) + 0.05 * np.abs(poses - pose).sum(axis=1))]
    return robot.with_mimics(best)
