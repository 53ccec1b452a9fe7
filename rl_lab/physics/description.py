"""A robot as its file describes it, for any engine to build. Units are SI and radians."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

Vector = tuple[float, float, float]
JointKind = Literal["revolute", "prismatic", "fixed"]
ShapeKind = Literal["box", "sphere", "cylinder", "capsule", "mesh"]
FRAME_MASS = 1e-6
"""Of a link that is only a frame."""


def rotation_about(axis: Vector, angle: float | np.ndarray) -> np.ndarray:
    """The rotation matrices (..., 3, 3) for angles (...) about a unit axis."""
    x, y, z = axis
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    angle = np.asarray(angle)[..., None, None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


@dataclass(frozen=True)
class Frame:
    """A frame within its parent: a position, and roll, pitch and yaw about the parent's fixed axes."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Frame":
        """The frame of a homogeneous transform."""
        yaw = np.arctan2(matrix[1, 0], matrix[0, 0])
        # With the yaw taken out first, the other two stay exact at a pitch of 90 degrees.
        rest = rotation_about((0, 0, 1), -yaw) @ matrix[:3, :3]
        roll, pitch = np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0])
        return cls(tuple(matrix[:3, 3].tolist()), (float(roll), float(pitch), float(yaw)))

    @cached_property
    def matrix(self) -> np.ndarray:
        """The homogeneous transform from this frame's coordinates to its parent's."""
        roll, pitch, yaw = map(rotation_about, ((1, 0, 0), (0, 1, 0), (0, 0, 1)), self.rpy)
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = yaw @ pitch @ roll, self.xyz
        matrix.flags.writeable = False
        return matrix

    @property
    def wxyz(self) -> tuple[float, float, float, float]:
        """The orientation as a quaternion, scalar first."""
        half = np.array(self.rpy) / 2
        (cr, cp, cy), (sr, sp, sy) = np.cos(half).tolist(), np.sin(half).tolist()
        return (
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        )


@dataclass(frozen=True, eq=False)
class Shape:
    """A solid in its link's frame. A mesh collides as the convex hull of its vertices.

    size: A box's three sides; a sphere's radius; the radius and length of a cylinder or capsule, which lies
        along z; a mesh's three scale factors.
    file: A mesh before scaling. That of a visual shape is a binary STL or an OBJ.
    vertices: The corners of a collision mesh's hull after scaling, (n, 3), in the shape's frame.
    geom: The name of the MJCF's geom that it is, or is a part of.
    """

    kind: ShapeKind
    size: tuple[float, ...]
    origin: Frame = Frame()
    file: Path | None = None
    vertices: np.ndarray | None = None
    rgba: tuple[float, ...] | None = None
    texture: Path | None = None
    geom: str | None = None


@dataclass(frozen=True)
class Inertial:
    """A positive mass at `origin`, whose axes are the principal ones, with positive `moments` about them."""

    mass: float
    moments: Vector
    origin: Frame = Frame()


@dataclass(frozen=True, eq=False)
class Link:
    """A rigid part. One that is only a frame has a negligible mass.

    contact: The values in the link's <contact> element, by tag, such as `lateral_friction` or `stiffness`.
    """

    name: str
    inertial: Inertial
    collisions: tuple[Shape, ...] = ()
    visuals: tuple[Shape, ...] = ()
    contact: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Mimic:
    """Position = multiplier * that of `joint` + offset. That joint moves, and mimics no other."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Actuator:
    """An MJCF's actuator, in the units of the joint that it drives.

    kind: What its control means: a position or velocity target, a torque, or anything else (`direct`), which
        an action sets as it is.
    control: Its place in MuJoCo's `ctrl`.
    gear, length: Its length is `gear * position + length`.
    scale, offset: Its control is `scale * target + offset`.
    lower, upper: The targets that its `ctrlrange` allows.
    kp, kd: The file's gains, where it gives them.
    pulls: The joints that it moves, if it has none to itself. A slide with no axis then stands in for it.
    """

    name: str
    kind: Literal["position", "velocity", "torque", "direct"]
    control: int
    gear: float = 1.0
    length: float = 0.0
    scale: float = 1.0
    offset: float = 0.0
    lower: float = -np.inf
    upper: float = np.inf
    kp: float | None = None
    kd: float | None = None
    pulls: tuple[str, ...] = ()


@dataclass(frozen=True)
class Joint:
    """What ties a child link to its parent. A limit that the file does not give is infinite.

    origin: The child's frame in the parent's, at position zero.
    axis: A unit vector in the child's frame.
    damping: Viscous, in N·m·s/rad or N·s/m.
    friction: Dry, in N·m or N.
    armature: The rotor's inertia as the joint feels it, in kg·m² or kg.
    """

    name: str
    kind: JointKind
    parent: str
    child: str
    origin: Frame = Frame()
    axis: Vector = (1.0, 0.0, 0.0)
    lower: float = -np.inf
    upper: float = np.inf
    effort: float = np.inf
    velocity: float = np.inf
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    mimic: Mimic | None = None
    actuator: Actuator | None = None

    @property
    def slides(self) -> bool:
        return self.kind == "prismatic"

    @property
    def limited(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower))

    def motion(self, position: float) -> np.ndarray:
        """The child's frame at this position, in its frame at zero."""
        move = np.eye(4)
        if self.slides:
            move[:3, 3] = np.multiply(self.axis, position)
        else:
            move[:3, :3] = rotation_about(self.axis, position)
        return move

    def fixed_at(self, position: float) -> "Joint":
        origin = Frame.of(self.origin.matrix @ self.motion(position))
        return Joint(self.name, "fixed", self.parent, self.child, origin)


@dataclass(frozen=True, eq=False)
class Description:
    """A tree of links, depth first from the base, with siblings in the order of their joints in the file.

    `joints[i]` carries `links[i + 1]`. Joint positions are arrays in the order of `movable`.

    anchored: Whether the file itself fixes the base in place.
    notes: What had to be repaired or assumed in reading the file, a sentence each.
    scenery: What else an MJCF's scene holds, in the world's frame, to be drawn.
    source: The MJCF that this is a view of. Without it, an engine builds the robot from this alone.
    """

    name: str
    links: tuple[Link, ...]
    joints: tuple[Joint, ...]
    anchored: bool = False
    notes: tuple[str, ...] = ()
    scenery: tuple[Shape, ...] = ()
    source: "Source | None" = None

    @cached_property
    def movable(self) -> tuple[Joint, ...]:
        """The joints that are not fixed, those that mimic another included."""
        return tuple(joint for joint in self.joints if joint.kind != "fixed")

    @cached_property
    def link_index(self) -> dict[str, int]:
        """Each link's place in `links`."""
        return {link.name: index for index, link in enumerate(self.links)}

    @cached_property
    def joint_index(self) -> dict[str, int]:
        """Each movable joint's place in `movable`."""
        return {joint.name: index for index, joint in enumerate(self.movable)}

    @cached_property
    def moves(self) -> np.ndarray:
        """Whether each movable joint lies between the base and each link: (movable, links)."""
        moves = np.zeros((len(self.movable), len(self.links)), dtype=bool)
        for child, joint in enumerate(self.joints, 1):
            moves[:, child] = moves[:, self.link_index[joint.parent]]
            if joint.kind != "fixed":
                moves[self.joint_index[joint.name], child] = True
        return moves

    @property
    def mass(self) -> float:
        return sum(link.inertial.mass for link in self.links)

    def pulled_by(self, joints: Sequence[Joint]) -> list[Joint]:
        """The other joints that the actuators of these move, as a tendon does."""
        names = {name for joint in joints if joint.actuator for name in joint.actuator.pulls}
        return [joint for joint in self.movable if joint.name in names and not joint.actuator]

    def with_mimics(self, positions: np.ndarray) -> np.ndarray:
        """Joint positions (..., movable), with each mimic joint's set from the one that it follows."""
        positions = np.array(positions, dtype=float)
        for index, joint in enumerate(self.movable):
            if mimic := joint.mimic:
                leader = positions[..., self.joint_index[mimic.joint]]
                positions[..., index] = mimic.multiplier * leader + mimic.offset
        return positions

    def forward_kinematics(self, positions: np.ndarray) -> np.ndarray:
        """Each link's frame in the base link's, (..., links, 4, 4), for joint positions (..., movable)."""
        positions = np.asarray(positions, dtype=float)
        frames = np.empty((*positions.shape[:-1], len(self.links), 4, 4))
        frames[..., 0, :, :] = np.eye(4)
        for child, joint in enumerate(self.joints, 1):
            frame = frames[..., self.link_index[joint.parent], :, :] @ joint.origin.matrix
            if joint.kind != "fixed":
                position = positions[..., self.joint_index[joint.name]]
                if joint.slides:
                    frame[..., :3, 3] += frame[..., :3, :3] @ joint.axis * position[..., None]
                else:
                    frame[..., :3, :3] = frame[..., :3, :3] @ rotation_about(joint.axis, position)
            frames[..., child, :, :] = frame
        return frames


@dataclass(frozen=True, eq=False)
class Source:
    """An MJCF, which MuJoCo simulates as it is, but for what a description changes in `view`.

    Parts are bound by name. Poses are homogeneous transforms in the file's world.

    spec, model: The `MjSpec`, with a name for every part, and its `MjModel`. Copy them to change them.
    start: An `MjData` at the `keyframe`, or at the model's own pose if there is none.
    view: The robot as it was read.
    roots: The robot's outermost bodies.
    base: The pose of the view's base link at the start.
    objects: The free, rigid bodies that no actuator drives, by name.
    floor: The geom that the robot stands on, if there is one.
    floor_height: That of its top, from which all heights are measured.
    complete: Whether the view has all that moves the robot, with no loop, tendon, spring or scenery left out.
    mount: Where the description's base link is to be, if it is fixed, with the floor at zero.
    """

    spec: Any
    model: Any
    start: Any
    keyframe: str | None
    view: Description
    roots: tuple[str, ...]
    base: np.ndarray
    objects: Mapping[str, Description]
    floor: str | None
    floor_height: float
    complete: bool
    mount: np.ndarray | None = None
