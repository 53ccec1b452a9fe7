"""What a URDF does not say about its robot, guessed from its shape and its names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from rl_lab.core.errors import listed
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model.guesses import frame
from rl_lab.robots.model.guesses.biped import KNEE_BEND, with_bent_knees
from rl_lab.robots.model.guesses.gains import Gains, servo_gains
from rl_lab.robots.model.guesses.limbs import (
    HAND_WORDS,
    Limb,
    carries,
    extremes,
    legs,
    neutral_pose,
    straight_pose,
    wheels,
)
from rl_lab.robots.model.guesses.stance import CROUCH, standing_pose, within_strength
from rl_lab.robots.model.guesses.twins import twin_joints

T = TypeVar("T")

# The names that tool frames go by, the most telling first.
_TOOL_WORDS = ("tcp|grasp|gripper_frame", "tool0|end_?effector", "(^|_)(ee|eef)(_|$)", "tool|tip|flange")


@dataclass(frozen=True)
class Guess(Generic[T]):
    value: T
    reason: str


class Guesses(dict[str, Guess[Any]]):
    """What stands in for each key that was left null."""

    def adopt(self, key: str, guess: Guess[T]) -> T:
        self[key] = guess
        return guess.value


def actuated_joints(robot: Description) -> list[str]:
    """All the movable joints that mimic no other."""
    return [joint.name for joint in robot.movable if joint.mimic is None]


def guess_rpy(robot: Description, fixed_base: bool | None = None) -> Guess[list[float]]:
    """The turn that stands the robot up, facing x. Some files are drawn with y up, or facing y."""
    if rpy := frame.turn_onto_legs(robot):
        return Guess(rpy, "its legs point along -y, so it is drawn with y up")
    if not (robot.anchored if fixed_base is None else fixed_base):
        if frame.wheels_are_along_y(robot):
            yaw = frame.yaw_to_face_x(frame.turned(robot, [frame.QUARTER, 0.0, 0.0]))
            return Guess([frame.QUARTER, 0.0, yaw], "its wheels are towards -y, so it is drawn with y up")
        if yaw := frame.yaw_to_face_x(robot):
            motion = "legs swing" if legs(robot) else "wheels roll"
            along = "y" if abs(np.cos(yaw)) < 0.1 else "another line than x"
            return Guess([0.0, 0.0, yaw], f"its {motion} along {along}, so it is turned to face x")
    return Guess([0.0, 0.0, 0.0], "it is taken to face x, with z up")


def guess_base_frame(robot: Description, fixed_base: bool) -> Guess[str]:
    """A frame that is far from the body would take a spin on the spot for speed."""
    solid = any(link.collisions for link in robot.links)
    if fixed_base or not solid or not frame.origin_is_off_the_body(robot):
        return Guess("link", "the base link's origin is on the robot")
    distance = np.linalg.norm(frame.middle_of_body(robot))
    return Guess("body", f"the origin of '{robot.links[0].name}' is {distance:.3g} m from the body's middle")


def guess_fixed_base(robot: Description) -> Guess[bool]:
    if robot.anchored:
        return Guess(True, f"the file fixes its base link, '{robot.links[0].name}'")
    if not any(link.collisions for link in robot.links):
        return Guess(True, "it has no <collision> shape to stand on")
    for kind, found in (("legs", legs(robot)), ("wheels", wheels(robot))):
        if found:
            return Guess(False, f"it stands on {len(found)} {kind}")
    return Guess(True, "it has no legs or wheels to stand on")


def guess_wheels(robot: Description) -> Guess[list[str]]:
    names = [robot.movable[limb.chain[-1]].name for limb in wheels(robot)]
    return Guess(names, "they are round, turn without end and touch the ground")


def guess_pose(robot: Description, fixed_base: bool) -> Guess[np.ndarray]:
    """The positions of all movable joints at rest."""
    pose, found = neutral_pose(robot), [] if fixed_base else legs(robot)
    in_legs = [joint for leg in found for joint in leg.chain]
    reason = "each joint is at zero, or in the middle of a range that zero is not inside"
    if len(found) == 2:
        pose[in_legs] = straight_pose(robot)[in_legs]
        straight = robot.with_mimics(pose)
        pose, reason = with_bent_knees(robot, found, straight), "its two legs are as the file draws them"
        if (pose != straight).any():
            reason = f"its knees are bent by {KNEE_BEND} rad, with its feet under its weight"
    elif found and not _stands_crouched(robot, found, pose):
        pose = standing_pose(robot, found)
        reason = f"its feet are level and under its body, at {CROUCH:.0%} of the legs' reach"
    others = [
        index
        for index, joint in enumerate(robot.movable)
        if index not in in_legs and not joint.mimic and joint.effort > 0
    ]
    eased = within_strength(robot, pose, others)
    if changed := [robot.movable[index].name for index in others if eased[index] != pose[index]]:
        reason += f"; moved so that the motors can bear the weight: {listed(changed)}"
    return Guess(eased, reason)


def _stands_crouched(robot: Description, found: list[Limb], pose: np.ndarray) -> bool:
    """Whether the file's own zero is already a stance: on bent legs, with only the feet on the ground."""
    soles = mechanics.lowest_points(robot, pose)
    feet = np.array([soles[leg.links].min() for leg in found])
    others = np.delete(soles, [link for leg in found for link in leg.links]).min(initial=np.inf)
    length = found[0].length
    joints = [joint for leg in found for joint in leg.own]
    spans = [
        np.linalg.norm(leg.points[-1] - leg.points[-3])
        / np.linalg.norm(np.diff(leg.points[-3:], axis=0), axis=1).sum()
        for leg in found
        if len(leg.own) > 1
    ]
    bent = len(spans) < len(found) or max(spans) < 0.95
    return (
        bent
        and not pose[joints].any()
        and np.ptp(feet) < 0.02 * length
        and others > feet.max() + 0.1 * length
    )


def guess_feet(robot: Description, pose: np.ndarray) -> Guess[list[str]]:
    """The lowest link at the end of each leg or wheel, and whatever else is as low, such as a caster."""
    soles = mechanics.lowest_points(robot, pose)
    feet = soles < soles.min() + 0.01 * mechanics.extent(robot, pose)
    feet[0] = False
    for limb in legs(robot) + wheels(robot):
        feet[robot.moves[limb.own[0]]] = False  # A knee that touches in a poor pose is no foot.
        feet[limb.links] = soles[limb.links] <= soles[limb.links].min() + 1e-3 * limb.length
        if rollers_of(robot, limb.links[0]):  # They take turns on the ground, so the hub is the foot.
            feet[limb.links] = False
            feet[limb.links[0]] = True
    names = [link.name for link, foot in zip(robot.links, feet, strict=True) if foot]
    return Guess(names, "they are the ends of what it stands on")


def rollers_of(robot: Description, link: int) -> list[int]:
    """The links that roll freely on this one, if it is the hub of a wheel."""
    for wheel in wheels(robot):
        if wheel.links[0] == link:
            rolling = (robot.moves[:, wheel.links] != robot.moves[:, [link]]).any(axis=0)
            return np.array(wheel.links)[rolling].tolist()
    return []


def parts_of_feet(robot: Description, pose: np.ndarray, feet: list[int]) -> np.ndarray:
    """Which links are these feet, or are fixed to one and end as low, as a shin does inside a small toe."""
    soles, near = mechanics.lowest_points(robot, pose), 0.01 * mechanics.extent(robot, pose)
    parts = np.isin(np.arange(len(soles)), feet)
    for foot in feet:
        if np.isfinite(soles[foot]) and robot.moves[:, foot].any():
            parts |= (robot.moves[:, foot] == robot.moves.T).all(axis=1) & (soles < soles[foot] + near)
    return parts


def guess_tool(robot: Description, joints: list[str]) -> Guess[str]:
    """The link at the end of the longest arm, short of its fingers."""
    pose = neutral_pose(robot)
    origins = robot.forward_kinematics(pose)[:, :3, 3]
    chosen = [robot.joint_index[name] for name in joints]
    above = carries(robot)
    fingers = finger_joints(robot, origins)
    arm = [joint for joint in chosen if not fingers[joint]] or chosen
    last = max(arm, key=lambda joint: (above[arm, joint].sum(), joint))
    beyond = robot.moves[
        above[last] & (np.arange(len(pose)) != last) & (fingers | np.isin(np.arange(len(pose)), chosen))
    ].any(axis=0)
    links = np.flatnonzero(robot.moves[last] & ~beyond).tolist()
    wrist = origins[robot.link_index[robot.movable[last].child]]
    where = f"the end of the longest chain of joints, after '{robot.movable[last].name}'"
    for words in (*_TOOL_WORDS, "^(?!.*(camera|sensor|optical|imu))", ""):
        if named := [link for link in links if re.search(words, robot.links[link].name, re.IGNORECASE)]:
            break
    furthest = max(named, key=lambda link: (round(float(np.linalg.norm(origins[link] - wrist)), 6), link))
    return Guess(robot.links[furthest].name, f"it is at {where}")


def guess_point(robot: Description, link: str, joints: list[str]) -> Guess[list[float]]:
    """The tool's point in its link's frame: the origin, unless the joints only turn the link about that."""
    index, chosen = robot.link_index[link], [robot.joint_index[name] for name in joints]
    poses = np.tile(neutral_pose(robot), (3, 1))
    poses[:, chosen] += np.random.default_rng(0).uniform(-1, 1, (3, len(chosen)))
    frames = robot.forward_kinematics(robot.with_mimics(poses))[:, index, :3]
    part = robot.links[index]
    points = np.array([(0, 0, 0, 1), part.inertial.origin.matrix[:, 3], *extremes(part.collisions)])
    sweeps = np.linalg.norm(np.diff(frames @ points.T, axis=0), axis=1).sum(axis=0)
    if sweeps[0] > 1e-6:
        return Guess([0.0, 0.0, 0.0], "it is the link's origin")
    furthest = (points[sweeps.argmax(), :3].round(4) + 0.0).tolist()
    return Guess(furthest, f"no joint moves the origin of '{link}', so this is its far end")


def finger_joints(robot: Description, origins: np.ndarray) -> np.ndarray:
    """Which movable joints belong to a gripper on an arm: those so named, and short ones side by side."""
    above = carries(robot)
    depth = above.sum(axis=0)
    anchors = origins[[robot.link_index[joint.child] for joint in robot.movable]]
    fingers = np.zeros(len(depth), dtype=bool)
    for index, joint in enumerate(robot.movable):
        before = np.flatnonzero(above[:, index])[:-1]
        if len(before) == 0:
            continue
        arm = np.linalg.norm(np.diff(anchors[[*before, index]], axis=0), axis=1).sum()
        reach = np.linalg.norm(origins[robot.moves[index]] - anchors[index], axis=1).max()
        siblings = (above[before[-1]] & (depth == depth[index])).sum() > 1
        named = HAND_WORDS.search(re.sub("(?i)wrist|hand|palm", "", joint.name)) and len(before) > 1
        if (siblings or named) and reach < 0.5 * arm:
            fingers |= above[index]
    return fingers


def guess_gains(
    robot: Description,
    joints: list[str],
    pose: np.ndarray,
    fixed_base: bool,
    time_step: float,
    kp: np.ndarray | None = None,
    held: Collection[str] = (),
) -> Guess[Gains]:
    """For these joints, of which some may be `held`. A given `kp` is kept, and damped to suit."""
    standing = [] if fixed_base else legs(robot)
    reason = (
        "from the weight that each leg carries"
        if standing
        else "from the weight and inertia that each joint bears"
    )
    gains = servo_gains(robot, joints, pose, fixed_base, time_step, kp, held)
    if len(standing) == 2:
        gains = _alike_on_both_sides(robot, joints, pose, gains, keep_kp=kp is not None)
    return Guess(gains._replace(kd=np.maximum(gains.kd, _kd_to_climb_rollers(robot, joints))), reason)


def _alike_on_both_sides(
    robot: Description, joints: list[str], pose: np.ndarray, gains: Gains, keep_kp: bool
) -> Gains:
    """Loads are sampled in random poses, so twins would differ by chance."""
    chosen = [robot.joint_index[name] for name in joints]
    twins = twin_joints(robot, pose)[0][chosen].tolist()
    twin = [chosen.index(index) if index in chosen else place for place, index in enumerate(twins)]
    kp = gains.kp if keep_kp else np.maximum(gains.kp, gains.kp[twin])
    kd = np.where(kp == kp[twin], np.maximum(gains.kd, gains.kd[twin]), gains.kd)
    return gains._replace(kp=kp, kd=kd)


def _kd_to_climb_rollers(robot: Description, joints: list[str]) -> np.ndarray:
    """A hub lifts the robot from one roller onto the next. With this kd, an error of 1 rad/s does so."""
    kd, rolling = np.zeros(len(robot.movable)), wheels(robot)
    for wheel in rolling:
        if count := carries(robot)[wheel.chain[-1]].sum() - 1:
            load = mechanics.GRAVITY * robot.mass / len(rolling)
            kd[wheel.chain[-1]] = float(f"{load * wheel.radius * np.sin(np.pi / count):.2g}")
    return kd[[robot.joint_index[name] for name in joints]]
