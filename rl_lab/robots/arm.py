"""Settles the keys of `env.hand`: the user's value first, then a guess."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError, listed
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.physics.rotations import cross
from rl_lab.robots.chain import Chain
from rl_lab.robots.model.convex import with_convex_parts
from rl_lab.robots.model.guesses import Guess, Guesses, guess_point, guess_tool
from rl_lab.robots.model.guesses.gripper import (
    gripper_joints,
    guess_direction,
    guess_stroke,
    links_beyond_wrist,
    measure_fingers,
)
from rl_lab.robots.model.hand import Gripper, Hand
from rl_lab.robots.model.names import select
from rl_lab.robots.model.settings import Vector
from rl_lab.robots.robot import Robot

KEY, POSE = "env.hand", "env.robot.pose"
DEPTH = 1 / 6
"""Of the gripper's width: how far behind the fingertips the point between them is."""
AHEAD, ABOVE = (0.43, 0.6, 0.8), 13 / 6
"""Where a hand waits: the first of these shares of the reach that works, and its tip's height in cubes."""
_DOWN = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, kw_only=True)
class HandSettings:
    """The hand of an arm with a fixed base. It is looked for if actions move it or there are loose objects.

    link: The link that carries the fingers or the tool. Null takes the end of the longest arm.
    point: The point that actions move, in that link's frame. Null takes the one between the fingers.
    direction: Where the hand points, in that frame. Null takes the wrist's axis.
    gripper: Its actuated joints, each with `[closed, open]` positions; `{}` for none. Null looks for fingers.
    over_table: Whether a null `env.robot.pose` has the hand point down, just above the ground ahead.
    """

    link: str | None = None
    point: Vector | None = None
    direction: Vector | None = None
    gripper: dict[str, tuple[float, float]] | None = None
    over_table: bool = False


def with_hand(robot: Robot, settings: HandSettings) -> Robot:
    """The robot with its hand, whose concave meshes are split into convex parts if it has fingers."""
    if not robot.fixed_base:
        raise UserError(
            f"{KEY}: only an arm with a fixed base has a hand. Set env.robot.fixed_base=true, or choose "
            "another env/action and env/task."
        )
    if settings.over_table:
        require_upright(robot, f"{KEY}.over_table=true")
    description, names, guessed = robot.description, robot.joint_names, Guesses()
    link = settings.link or guessed.adopt(f"{KEY}.link", guess_tool(description, names))
    link = select([link], list(robot.links), f"{KEY}.link", "link")[0]
    moves_it = description.moves[robot.indices, robot.links[link]]
    arm = sorted(np.flatnonzero(moves_it).tolist(), key=robot.indices.__getitem__)
    if not arm:
        raise UserError(f"{KEY}.link={link}: no actuated joint moves it. Name a link at the end of the arm.")

    stroke = None if settings.gripper is None else _checked_stroke(robot, link, settings.gripper)
    joints = gripper_joints(description, names, link) if stroke is None else list(stroke)
    joints = [name for name in joints if names.index(name) not in arm]
    if joints:
        description = with_convex_parts(description, links_beyond_wrist(description, link), robot.path)
    point = np.array(settings.point or guess_point(description, link, names).value)
    if settings.direction is None:
        guess = Guess(
            _rounded(guess_direction(description, link, point, joints)), "it points away from the arm"
        )
        direction = np.array(guessed.adopt(f"{KEY}.direction", guess))
    elif not (direction := np.array(settings.direction)).any():
        raise UserError(f"{KEY}.direction={settings.direction}: give a direction, such as [0,0,1].")
    direction = direction / np.linalg.norm(direction)

    if stroke is None:
        stroke = guess_stroke(description, link, direction, joints)
    gripper = None
    if fingers := measure_fingers(description, link, direction, stroke):
        closed, wide = np.transpose(list(stroke.values()))
        places = [names.index(name) for name in stroke]
        gripper = Gripper(places, closed, wide, fingers.sides, fingers.across, fingers.width)
        if settings.gripper is None:
            guessed[f"{KEY}.gripper"] = Guess(stroke, "the fingertips meet at the first position")
        if settings.point is None:
            guess = Guess(
                _rounded(fingers.tips - DEPTH * fingers.width * direction), "it is between the fingers"
            )
            point = np.array(guessed.adopt(f"{KEY}.point", guess))
    elif settings.gripper:
        raise UserError(
            f"{KEY}.gripper: {listed(list(stroke))} must close two fingers with collision shapes. "
            f"Give [closed, open] in that order, and check {KEY}.direction."
        )
    tip = _tip(description, robot.pose, link, point, direction)
    hand = Hand(link, arm, point, direction, tip, _reach(robot, link, point, arm), gripper)

    pose = np.array(robot.pose)
    if settings.over_table and POSE in robot.guesses:
        ready, reason = _over_table(robot, hand), "the hand waits over the table"
        if ready is None:
            reason = "the hand cannot reach the table ahead, so give a pose, or lower env.robot.height"
        else:
            pose[robot.indices[arm]] = ready
        if gripper:
            pose[robot.indices[gripper.joints]] = gripper.open
        pose = guessed.adopt(POSE, Guess(description.with_mimics(pose), reason))
    return robot.with_hand(hand, description, pose).with_guesses(guessed)


def describe_hand(robot: Robot) -> dict[str, Any]:
    """What a real robot needs for the hand's sensors and actions."""
    assert robot.hand
    chain, gripper = Chain(robot, robot.hand), robot.hand.gripper
    rest_rotation = chain.pose(robot.rest[None, robot.hand.joints]).rotation[0]
    described = chain.describe() | {"link": robot.hand.link, "rest_rotation": rest_rotation.tolist()}
    if gripper:
        described["gripper"] = {
            "joints": [robot.joint_names[place] for place in gripper.joints],
            "closed": gripper.closed.tolist(),
            "open": gripper.open.tolist(),
            "across": gripper.across.tolist(),
            "fingers": [[robot.description.links[link].name for link in side] for side in gripper.fingers],
        }
    return described


def require_upright(robot: Robot, setting: str) -> None:
    if robot.rest_state(1).rotation[0, 0, 2, 2] < 1 - 1e-6:
        raise UserError(
            f"{setting}: the base's z axis must point up, and the file tilts it. Choose env/action=increment "
            f"and {KEY}.over_table=false."
        )


def _checked_stroke(robot: Robot, link: str, given: dict[str, tuple[float, float]]) -> dict[str, list[float]]:
    stroke = {}
    for pattern, ends in given.items():
        for name in select([pattern], robot.joint_names, f"{KEY}.gripper", "actuated joint"):
            joint = robot.joints[robot.joint_names.index(name)]
            if robot.links[joint.parent] not in links_beyond_wrist(robot.description, link):
                raise UserError(f"{KEY}.gripper: '{name}' is not on '{link}'. Set {KEY}.link={joint.parent}.")
            if ends[0] == ends[1] or min(ends) < joint.lower or max(ends) > joint.upper:
                raise UserError(
                    f"{KEY}.gripper.{name}={list(ends)}: give two different positions from {joint.lower:.6g} "
                    f"to {joint.upper:.6g}."
                )
            stroke[name] = list(ends)
    return stroke


def _rounded(vector: np.ndarray) -> list[float]:
    """So that a guess written into a config is the same guess."""
    return (vector.round(4) + 0.0).tolist()


def _tip(robot: Description, pose: np.ndarray, link: str, point: np.ndarray, direction: np.ndarray) -> float:
    frames = robot.forward_kinematics(pose)
    frames = np.linalg.solve(frames[robot.link_index[link]], frames)
    ends = [
        mechanics.support(shape, frames[each], direction[None])[0]
        for each in links_beyond_wrist(robot, link)
        for shape in robot.links[each].collisions
    ]
    return max((float((end - point) @ direction) for end in ends), default=0.0)


def _random_positions(robot: Robot, arm: list[int], count: int) -> np.ndarray:
    span = np.where(robot.slides, robot.size, np.pi)
    low, high = np.where(robot.limited, robot.lower, -span), np.where(robot.limited, robot.upper, span)
    return np.random.default_rng(0).uniform(low[arm], high[arm], (count, len(arm)))


def _reach(robot: Robot, link: str, point: np.ndarray, arm: list[int]) -> float:
    poses = np.tile(robot.pose, (1000, 1))
    poses[:, robot.indices[arm]] = _random_positions(robot, arm, len(poses))
    frames = robot.description.forward_kinematics(robot.description.with_mimics(poses))
    points = frames[:, robot.links[link], :3] @ np.append(point, 1.0)
    shoulder = frames[:, robot.links[robot.joints[arm[0]].child], :2, 3].mean(axis=0)
    reach = max(np.linalg.norm(points[:, :2] - shoulder, axis=1).max(), np.ptp(points[:, 2]) / 2, 0.01)
    return float(f"{reach:.2g}")


def _over_table(robot: Robot, hand: Hand) -> np.ndarray | None:
    """The arm's positions. Ahead is the axis that it extends along in the middle of its ranges, or else x."""
    chain = Chain(robot, hand)
    middle = np.array([(j.lower + j.upper) / 2 if j.limited else 0.0 for j in robot.joints])[hand.joints]
    pose = chain.pose(middle[None])
    shoulder = pose.frames[0, 0, :2, 3]
    ahead, outward = np.array([1.0, 0.0]), pose.position[0, :2] - shoulder
    if np.abs(outward).max() > 0.2 * hand.reach:
        ahead = np.sign(outward) * np.eye(2)[np.abs(outward).argmax()]
    height = hand.tip + ABOVE * hand.cube_size - robot.start[2]
    for share in AHEAD:
        goal = np.append(shoulder + share * hand.reach * ahead, height)
        if (positions := _pointing_down(robot, hand, goal, middle)) is not None:
            return positions
    return None


def _pointing_down(robot: Robot, hand: Hand, goal: np.ndarray, middle: np.ndarray) -> np.ndarray | None:
    """IK from many starts. None if the hand cannot get to the goal."""
    chain, table = Chain(robot, hand), -robot.start[2]
    positions = (_random_positions(robot, hand.joints, 64) + middle) / 2
    for attempt in range(60):
        pose = chain.pose(positions)
        turn = cross(pose.rotation @ hand.direction, _DOWN) if attempt < 55 else None
        moved = chain.step(positions, pose, goal - pose.position, turn)
        positions += np.clip(moved - positions, -0.3, 0.3)
        if attempt < 40:  # Towards the middle of each range, as far as the hand allows.
            positions += 0.1 * (middle - positions)
    pose = chain.pose(positions)
    there = np.linalg.norm(goal - pose.position, axis=1) < hand.cube_size / 2
    # Links between the first joint and the hand must clear the table, which an elbow does by being up.
    heights = (pose.frames[:, 1:, 2, 3] - table) / hand.reach
    fit = there & (heights > 0).all(axis=1)
    tilt = np.linalg.norm(pose.rotation @ hand.direction - _DOWN, axis=1)
    cost = 10 * tilt + np.abs(positions - middle).mean(axis=1) - heights.sum(axis=1)
    if not fit.any():
        return None
    return np.clip(positions[np.where(fit, cost, np.inf).argmin()].round(4), chain.lower, chain.upper)
