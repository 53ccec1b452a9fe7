"""Finds a gripper's fingers, which way they close and the point between them, from their shapes."""

import functools
from typing import NamedTuple

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model.guesses import finger_joints
from rl_lab.robots.model.guesses.limbs import neutral_pose

WIDEST_ANGLE = 0.75
"""In rad, between hinged fingers that count as open. Any wider, and they squeeze an object out."""
TIP, PAD = 0.05, 0.2
"""The shares of a finger's length that are its tip, and that grip."""


class Fingers(NamedTuple):
    """What `Gripper` and `Hand` take from the shapes."""

    sides: tuple[list[int], list[int]]
    across: np.ndarray
    width: float
    tips: np.ndarray
    """The point midway between the fingertips, as they close on an object."""


def gripper_joints(robot: Description, actuated: list[str], link: str) -> list[str]:
    """The actuated finger joints that the arm of this link carries."""
    origins = robot.forward_kinematics(neutral_pose(robot))[:, :3, 3]
    fingers, carried = finger_joints(robot, origins), links_beyond_wrist(robot, link)
    return [
        joint.name
        for joint, is_finger in zip(robot.movable, fingers, strict=True)
        if is_finger
        and joint.limited
        and joint.name in actuated
        and robot.link_index[joint.parent] in carried
    ]


def links_beyond_wrist(robot: Description, link: str) -> list[int]:
    """Those that the last joint before this link moves."""
    return np.flatnonzero(robot.moves[_wrist(robot, link)]).tolist()


def guess_direction(robot: Description, link: str, point: np.ndarray, joints: list[str]) -> np.ndarray:
    """Along the wrist's axis if the fingers, or else the point, lie that way. Otherwise the nearest axis."""
    frames = _frames(robot, link, {})
    anchors, axes = mechanics.joint_axes(robot, frames)
    wrist = _wrist(robot, link)
    if joints:
        point = mechanics.centres_of_mass(robot, frames)[_moved_by(robot, joints)].mean(axis=0)
    for start in (anchors[wrist], *anchors[robot.moves[:, robot.link_index[link]]][::-1], frames[0, :3, 3]):
        if (length := np.linalg.norm(outward := point - start)) > 1e-3:
            break
    if not robot.movable[wrist].slides and abs(along := outward @ axes[wrist]) > 0.5 * length:
        return np.sign(along) * axes[wrist]
    nearest = np.abs(outward).argmax()
    return np.eye(3)[nearest] * (-1 if outward[nearest] < 0 else 1)


def guess_stroke(
    robot: Description, link: str, direction: np.ndarray, joints: list[str]
) -> dict[str, list[float]]:
    """Each joint's closed and open position. Closed is the end that has its fingertips nearer the middle."""
    stroke = {}
    for name in joints:
        joint = robot.movable[robot.joint_index[name]]
        links = [each for each in _moved_by(robot, [name]) if robot.links[each].collisions]
        if not links:
            continue
        ends = [_frames(robot, link, {name: end}) for end in (joint.lower, joint.upper)]
        wrist = mechanics.joint_axes(robot, ends[0])[0][_wrist(robot, link)]
        points = [_surface(robot, links, frames) - wrist for frames in ends]
        tip = np.linalg.norm(points, axis=2).max(axis=0).argmax()
        offsets = [np.linalg.norm(np.cross(each[tip], direction)) for each in points]
        closed, wide = (joint.lower, joint.upper) if offsets[0] < offsets[1] else (joint.upper, joint.lower)
        # The link that ends a parallel linkage does not turn, however far its joints do.
        outermost = max(
            links, key=lambda each: max((_surface(robot, [each], f) @ direction).max() for f in ends)
        )
        nudged = _frames(robot, link, {name: joint.lower + 0.01 * (joint.upper - joint.lower)})
        cosine = (np.sum(ends[0][outermost, :3, :3] * nudged[outermost, :3, :3]) - 1) / 2
        angle = 100 * np.arccos(min(cosine, 1.0))
        wide = closed + (wide - closed) * WIDEST_ANGLE / max(angle, WIDEST_ANGLE)
        stroke[name] = [closed, float(np.clip(round(wide, 4), joint.lower, joint.upper))]
    return stroke


def measure_fingers(
    robot: Description, link: str, direction: np.ndarray, stroke: dict[str, list[float]]
) -> Fingers | None:
    """None unless two sides close on each other."""

    def frames_at(opening: float) -> np.ndarray:
        return _frames(robot, link, {name: a + opening * (b - a) for name, (a, b) in stroke.items()})

    closed, gripping, wide = frames_at(0.0), frames_at(0.75), frames_at(1.0)
    solid = [each for each in links_beyond_wrist(robot, link) if robot.links[each].collisions]
    moving = [each for each in solid if each in _moved_by(robot, list(stroke))]
    if not moving:
        return None
    depths = _surface(robot, moving, closed) @ direction
    far, length = depths.max(), np.ptp(depths)

    def near_tip(links: list[int], frames: np.ndarray, share: float) -> np.ndarray:
        return _surface(robot, links, frames)[
            _surface(robot, links, closed) @ direction > far - share * length
        ]

    motions = {
        each: (_surface(robot, [each], closed) - _surface(robot, [each], wide)).mean(0) for each in moving
    }
    first = next(each for each in moving if len(near_tip([each], closed, TIP)))
    across = motions[first] - (motions[first] @ direction) * direction
    if np.linalg.norm(across) < 1e-4:
        return None
    across /= np.linalg.norm(across)
    one = [each for each in moving if motions[each] @ across > 0]
    other = [each for each in moving if each not in one] or [each for each in solid if each not in moving]
    if not other or not len(near_tip(other, closed, PAD)):
        return None

    def faces(frames: np.ndarray) -> tuple[float, float]:
        return (near_tip(one, frames, PAD) @ across).max(), (near_tip(other, frames, PAD) @ across).min()

    if (width := faces(wide)[1] - faces(wide)[0]) < 2e-3:
        return None
    sideways = np.cross(direction, across)
    spread = near_tip(one, closed, TIP) @ sideways
    depth = max((near_tip(side, gripping, PAD) @ direction).max() for side in (one, other))
    tips = (
        np.mean(faces(gripping)) * across + (spread.min() + spread.max()) / 2 * sideways + depth * direction
    )
    return Fingers((one, other), across, float(width), tips)


def _wrist(robot: Description, link: str) -> int:
    return int(np.flatnonzero(robot.moves[:, robot.link_index[link]])[-1])


def _moved_by(robot: Description, joints: list[str]) -> list[int]:
    """The links that these joints and their mimics move."""
    driven = [(joint.mimic.joint if joint.mimic else joint.name) in joints for joint in robot.movable]
    return np.flatnonzero(robot.moves[driven].any(axis=0)).tolist()


def _frames(robot: Description, link: str, positions: dict[str, float]) -> np.ndarray:
    """Each link's frame in that of this one."""
    pose = neutral_pose(robot)
    pose[[robot.joint_index[name] for name in positions]] = list(positions.values())
    frames = robot.forward_kinematics(robot.with_mimics(pose))
    return np.linalg.solve(frames[robot.link_index[link]], frames)


def _surface(robot: Description, links: list[int], frames: np.ndarray) -> np.ndarray:
    """The same points of these links' shapes, in whatever pose."""
    return np.concatenate(
        [_points(robot, each) @ frames[each, :3, :3].T + frames[each, :3, 3] for each in links]
    )


@functools.lru_cache(64)
def _points(robot: Description, link: int) -> np.ndarray:
    shapes = robot.links[link].collisions
    spacing = np.ptp(mechanics.bounds(shapes, np.eye(4)), axis=0).max() / 20
    return np.concatenate([mechanics.surface_points(shape, spacing) for shape in shapes])
