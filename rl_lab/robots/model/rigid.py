"""Takes joints and links out of a description, and leaves its mass where it was."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from rl_lab.physics.description import Description, Frame, Inertial, Joint


def with_locked(robot: Description, positions: Mapping[str, float]) -> Description:
    """These joints, and those that mimic them, become fixed at these positions."""
    if not positions:
        return robot
    locks = dict(positions)
    for joint in robot.movable:
        if (mimic := joint.mimic) and mimic.joint in positions:
            locks[joint.name] = mimic.multiplier * positions[mimic.joint] + mimic.offset
    joints = [joint.fixed_at(locks[joint.name]) if joint.name in locks else joint for joint in robot.joints]
    return replace(robot, joints=tuple(joints))


def with_merged(robot: Description, kept: Collection[str]) -> Description:
    """Each link on a fixed joint becomes a part of its parent, unless it is `kept`."""
    frames, owners = robot.forward_kinematics(np.zeros(len(robot.movable))), [0]
    joints: list[Joint] = []
    for child, joint in enumerate(robot.joints, 1):
        parent = owners[robot.link_index[joint.parent]]
        if joint.kind == "fixed" and joint.child not in kept:
            owners.append(parent)
            continue
        owners.append(child)
        origin = Frame.of(np.linalg.solve(frames[parent], frames[child]))
        joints.append(replace(joint, parent=robot.links[parent].name, origin=origin))
    links = []
    for owner in sorted(set(owners)):
        parts = [
            (link, np.linalg.solve(frames[owner], frame))
            for link, frame, its_owner in zip(robot.links, frames, owners, strict=True)
            if its_owner == owner
        ]
        shapes = tuple(
            replace(shape, origin=Frame.of(frame @ shape.origin.matrix))
            for link, frame in parts
            for shape in link.collisions
        )
        inertial = _combined([(link.inertial, frame) for link, frame in parts])
        links.append(replace(robot.links[owner], inertial=inertial, collisions=shapes))
    return replace(robot, links=tuple(links), joints=tuple(joints))


def _combined(parts: list[tuple[Inertial, np.ndarray]]) -> Inertial:
    """Of bodies whose links are at these frames, by the parallel axis theorem."""
    masses = np.array([inertial.mass for inertial, _ in parts])
    frames = np.array([frame @ inertial.origin.matrix for inertial, frame in parts])
    centre = masses @ frames[:, :3, 3] / masses.sum()
    tensor = np.zeros((3, 3))
    for (inertial, _), frame in zip(parts, frames, strict=True):
        axes, arm = frame[:3, :3], frame[:3, 3] - centre
        tensor += axes * inertial.moments @ axes.T
        tensor += inertial.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    moments, axes = np.linalg.eigh(tensor)
    origin = np.eye(4)
    origin[:3, :3], origin[:3, 3] = axes * np.linalg.det(axes), centre  # The factor makes them right-handed.
    return Inertial(float(masses.sum()), tuple(moments.tolist()), Frame.of(origin))
