"""What a wheeled robot has on the ground besides its driven wheels: rollers, casters and skids."""

import re
from dataclasses import replace

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description, Joint, Link, Shape
from rl_lab.robots.model.guesses.limbs import Limb, carries, limbs, motorised, straight_pose, wheels
from rl_lab.robots.model.urdf.inertia import MASSLESS

SKID_TILT = 0.15
"""In rad: a robot that tips further than this before a shape touches the ground has fallen onto it."""
_CASTER_WORDS = re.compile("cast[eo]r", re.IGNORECASE)


def free_joints(robot: Description) -> list[str]:
    """The joints that no motor drives: the rollers of omni and mecanum wheels, and casters."""
    rollers = _rollers(robot)
    return rollers + _casters(without_motors(robot, rollers))


def without_motors(robot: Description, names: list[str]) -> Description:
    """The robot with an effort of zero in these joints, which are then no part of a limb."""
    if not names:
        return robot
    joints = [replace(joint, effort=0.0) if joint.name in names else joint for joint in robot.joints]
    return replace(robot, joints=tuple(joints))


def _endless(robot: Description) -> np.ndarray:
    return np.array([not (joint.limited or joint.slides or joint.mimic) for joint in robot.movable], bool)


def _rollers(robot: Description) -> list[str]:
    """Three or more endless hinges in a ring on another, none of them parallel to it."""
    anchors, axes = mechanics.joint_axes(robot, robot.forward_kinematics(straight_pose(robot)))
    above, endless = carries(robot), _endless(robot)
    found = []
    for hub in np.flatnonzero(endless):
        ring = np.flatnonzero(above[hub])[1:]
        if len(ring) < 3 or not endless[ring].all() or above[ring].sum() > len(ring):
            continue
        spokes = np.cross(anchors[ring] - anchors[hub], axes[hub])
        lengths = np.linalg.norm(spokes, axis=1)
        even = (
            lengths.min() > 0.8 * lengths.max() and np.linalg.norm(spokes.mean(axis=0)) < 0.2 * lengths.max()
        )
        if even and np.abs(axes[ring] @ axes[hub]).max() < 0.9:
            found += [robot.movable[joint].name for joint in ring]
    return found


def _casters(robot: Description) -> list[str]:
    """The endless hinges of the limbs that are called casters or trail like one, beside two other wheels."""
    rolling, endless = wheels(robot), _endless(robot)
    casters = [
        limb
        for limb in limbs(robot)
        if _CASTER_WORDS.search(limb.names) or (limb in rolling and _trails(robot, limb))
    ]
    if sum(limb not in casters for limb in rolling) < 2:
        return []
    return [robot.movable[joint].name for limb in casters for joint in limb.own if endless[joint]]


def _trails(robot: Description, wheel: Limb) -> bool:
    """Whether a wheel runs behind an upright swivel that has no stops and no effort."""
    if len(wheel.own) < 2:
        return False
    swivel, upright = robot.movable[wheel.own[-2]], abs(wheel.axes[-2, 2]) > 0.9
    trail = np.cross(wheel.points[-2] - wheel.points[-3], wheel.axes[-1])[2]
    return upright and not swivel.limited and np.isinf(swivel.effort) and abs(trail) > 0.1 * wheel.radius


def with_skids(robot: Description, pose: np.ndarray, size: float) -> tuple[Description, list[str]]:
    """The robot, and its links that are skids or casters.

    Contacts are known by link, so a skid that is one shape of a larger link becomes a link, NAME_skid.
    """
    skids = _skids(robot, pose, size)
    links, joints, names = [], [], []
    for link, joint in zip(robot.links, (None, *robot.joints), strict=True):
        sliding = tuple(shape for shape in link.collisions if shape in skids)
        others = tuple(shape for shape in link.collisions if shape not in skids)
        if joint:
            joints.append(joint)
        if sliding and others:
            name = f"{link.name}_skid"
            while name in robot.link_index or any(name == each.name for each in robot.joints):
                name += "_"
            links += [replace(link, collisions=others), Link(name, MASSLESS, sliding, contact=link.contact)]
            joints.append(Joint(name, "fixed", link.name, name))
        else:
            links.append(link)
        if sliding:
            names.append(links[-1].name)
    return replace(robot, links=tuple(links), joints=tuple(joints)), names


def _skids(robot: Description, pose: np.ndarray, size: float) -> list[Shape]:
    """The body's shapes that are as low as the wheels, or that it tips onto from a single axle."""
    frames, rolling = robot.forward_kinematics(pose), wheels(robot)
    body = np.flatnonzero(~robot.moves[motorised(robot)].any(axis=0))
    shapes = [(shape, frames[link]) for link in body for shape in robot.links[link].collisions]
    if not rolling or not shapes:
        return []
    anchors, axes = mechanics.joint_axes(robot, frames)
    hubs = anchors[[wheel.chain[-1] for wheel in rolling]]
    radius = max(wheel.radius for wheel in rolling)
    ground = min(hub[2] - wheel.radius for hub, wheel in zip(hubs, rolling, strict=True))
    boxes = np.array([mechanics.bounds((shape,), frame) for shape, frame in shapes])
    touching = boxes[:, 0, 2] < ground + 0.01 * size

    ahead = np.cross(axes[rolling[0].chain[-1]], (0, 0, 1))
    if np.ptp(hubs @ ahead) < 0.5 * radius:
        axle = np.append(hubs[0, :2], ground + radius)
        small = np.ptp(boxes, axis=1).max(axis=1) < size / 3
        tilts = np.linspace(0, SKID_TILT, 31)[:, None]
        for side in (ahead, -ahead):
            downs = np.sin(tilts) * side - np.cos(tilts) * (0, 0, 1)
            depths = np.array(
                [((mechanics.support(*shape, downs) - axle) * downs).sum(axis=1) for shape in shapes]
            )
            # Only what is out on this side can stop it from tipping.
            hits = (depths >= radius) & (depths[:, -1:] > depths[:, :1])
            first = hits[:, hits.any(axis=0).argmax()]
            # A chassis is a skid only if the weight rests on it.
            heavy = (mechanics.centre_of_mass(robot, frames) - axle) @ side > 0.01 * size
            touching |= first & (small | heavy)
    return [shape for (shape, _), touches in zip(shapes, touching, strict=True) if touches]
