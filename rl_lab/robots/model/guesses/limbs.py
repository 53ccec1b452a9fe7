"""Finds a robot's limbs, and which of them are legs or wheels."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description, Shape

HAND_WORDS = re.compile("finger|thumb|grip|jaw|knuckle|hand|palm|wrist", re.IGNORECASE)
LEG_WORDS = re.compile("leg|foot|toe|knee|(?<![a-z])hip|ankle|calf|shin|thigh", re.IGNORECASE)
_SIDES = np.concatenate((np.eye(3), -np.eye(3)))


@dataclass(frozen=True, eq=False)
class Limb:
    """The way from the base to a joint that carries no other. Points are those of the straight pose.

    Joints without a motor, such as rollers and casters, count as fixed.

    chain: Its joints, as places in `movable`.
    own: The last of them, which no other limb shares.
    links: Those that the last joint moves.
    tip_link, tip: The link with the limb's far end, and that point in the link's frame.
    points: Where each joint of `chain` is, and then the tip.
    radius: That of the last part if it rolls like a wheel, else zero.
    """

    chain: list[int]
    own: list[int]
    links: list[int]
    tip_link: int
    tip: np.ndarray
    points: np.ndarray
    axes: np.ndarray
    radius: float
    names: str

    @property
    def hip(self) -> np.ndarray:
        return self.points[-1 - len(self.own)]

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.points, axis=0), axis=1).sum())


def straight_pose(robot: Description) -> np.ndarray:
    """Each joint as near zero as its limits allow."""
    return robot.with_mimics(np.array([np.clip(0.0, joint.lower, joint.upper) for joint in robot.movable]))


def neutral_pose(robot: Description) -> np.ndarray:
    """Each joint at zero, or in the middle of a range that zero is not inside."""
    middles = [0.0 if j.lower < 0 < j.upper else (j.lower + j.upper) / 2 for j in robot.movable]
    return robot.with_mimics(np.array(middles))


def carries(robot: Description) -> np.ndarray:
    """Whether each movable joint moves each other one, or is that one."""
    return robot.moves[:, [robot.link_index[joint.child] for joint in robot.movable]]


def motorised(robot: Description) -> np.ndarray:
    return np.array([joint.effort > 0 for joint in robot.movable], bool)


@functools.lru_cache(8)
def limbs(robot: Description) -> list[Limb]:
    frames = robot.forward_kinematics(straight_pose(robot))
    anchors, axes = mechanics.joint_axes(robot, frames)
    above = carries(robot) & motorised(robot) & motorised(robot)[:, None]
    ends = np.flatnonzero(above.sum(axis=1) == 1).tolist()
    found = []
    for end in ends:
        chain = np.flatnonzero(above[:, end]).tolist()
        own = [joint for joint in chain if above[joint, ends].sum() == 1]
        links = np.flatnonzero(robot.moves[end]).tolist()
        # The far end is the point of a shape that is furthest from the last joint.
        outer = [(link, point) for link in links for point in extremes(robot.links[link].collisions)]
        outer = outer or [(link, np.array([0, 0, 0, 1.0])) for link in links]
        places = np.array([frames[link][:3] @ point for link, point in outer])
        far = int(np.linalg.norm(places - anchors[end], axis=1).argmax())
        (tip_link, tip), place = outer[far], places[far]
        if radius := _rolling_radius(robot, end, frames, anchors[end], axes[end]):
            tip_link, tip, place = links[0], np.array([0, 0, 0, 1.0]), anchors[end]
        names = [robot.movable[joint].name for joint in own]
        names += [robot.links[link].name for link in np.flatnonzero(robot.moves[own[0]])]
        points = np.vstack((anchors[chain], place))
        found.append(Limb(chain, own, links, tip_link, tip, points, axes[chain], radius, " ".join(names)))
    return found


def wheels(robot: Description) -> list[Limb]:
    """The limbs that end in a wheel on the ground, if there are at least two."""
    ground = mechanics.lowest_points(robot, straight_pose(robot)).min()
    rolling = [
        limb for limb in limbs(robot) if limb.points[-1, 2] < ground + 1.5 * limb.radius and limb.radius
    ]
    return rolling if len(rolling) > 1 else []


def legs(robot: Description) -> list[Limb]:
    """The limbs that the robot stands on: two or more that reach down, or four or more around a body."""
    candidates = [
        limb
        for limb in limbs(robot)
        if robot.links[limb.tip_link].collisions
        and (LEG_WORDS.search(limb.names) or not HAND_WORDS.search(limb.names))
        # Steering and suspension do not make a wheel a leg.
        and (not limb.radius or _bends(robot, limb) > 2)
    ]
    ground = mechanics.lowest_points(robot, straight_pose(robot)).min()
    down = [
        limb
        for limb in candidates
        if limb.points[0, 2] - limb.points[-1, 2] > 0.4 * limb.length
        and limb.points[-1, 2] - limb.radius < ground + 0.3 * limb.length
    ]
    jointed = [limb for limb in candidates if _bends(robot, limb)]
    sizes = [len(limb.own) for limb in jointed]
    alike = [limb for limb in jointed if sizes.count(len(limb.own)) >= 4]
    if len(alike) > len(down) and _surround_the_body(robot, np.array([limb.hip for limb in alike])):
        return alike
    return down if len(down) > 1 else []


def _bends(robot: Description, limb: Limb) -> int:
    """How many of a limb's own joints are hinges with a level axis."""
    pairs = zip(limb.chain, limb.axes, strict=True)
    return sum(
        joint in limb.own and not robot.movable[joint].slides and abs(axis[2]) < 0.7 for joint, axis in pairs
    )


def _surround_the_body(robot: Description, hips: np.ndarray) -> bool:
    frames = robot.forward_kinematics(straight_pose(robot))
    x, y, _ = (hips - mechanics.centre_of_mass(robot, frames)).T
    bearings = np.sort(np.arctan2(y, x))
    spread = np.ptp(hips, axis=0)
    return spread[2] < 0.2 * spread.max() and np.diff(bearings, append=bearings[0] + 2 * np.pi).max() < np.pi


def extremes(shapes: tuple[Shape, ...]) -> list[np.ndarray]:
    """The middles of the shapes' six sides, as homogeneous points in their link's frame. A ball's centre."""
    points: list[np.ndarray] = []
    for shape in shapes:
        origin = shape.origin.matrix
        sides = mechanics.support(shape, np.eye(4), _SIDES @ origin[:3, :3].T)
        points += [origin[:, 3]] if shape.kind == "sphere" else [np.append(side, 1) for side in sides]
    return points


def _rolling_radius(
    robot: Description, index: int, frames: np.ndarray, hub: np.ndarray, axle: np.ndarray
) -> float:
    """The radius of what a joint turns, if it turns without end, about a level axle, and is round."""
    joint = robot.movable[index]
    shapes = [
        (shape, frames[link])
        for link in np.flatnonzero(robot.moves[index])
        for shape in robot.links[link].collisions
    ]
    if joint.slides or joint.limited or abs(axle[2]) > 0.5 or not shapes:
        return 0.0
    level = np.cross(axle, (0, 0, 1)) / np.hypot(*axle[:2])
    angles = np.arange(16)[:, None] * np.pi / 8
    spokes = np.cos(angles) * level + np.sin(angles) * np.cross(axle, level)
    radii = np.max(
        [((mechanics.support(*shape, spokes) - hub) * spokes).sum(axis=1) for shape in shapes], axis=0
    )
    if carries(robot)[index].sum() > 3:  # A few rollers make a rim with gaps.
        return float(radii.max())
    return float(radii.mean()) if radii.min() > 0.85 * radii.max() else 0.0
