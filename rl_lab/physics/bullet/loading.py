"""Hands a description to PyBullet as a plain URDF, the only form in which it takes every shape."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.system.quiet import quiet
from rl_lab.physics.bullet.client import Client, pybullet
from rl_lab.physics.description import FRAME_MASS, Description, Frame, Joint, Link, Shape
from rl_lab.physics.rotations import to_quaternions

MAX_LINKS = 128
MAX_MOVABLE = 120
"""PyBullet reports a body's state in arrays of 128 numbers, of which the base takes seven."""


def without_frames(description: Description, needed: Sequence[int] = ()) -> tuple[Description, list[int]]:
    """Leave out mere frames, since PyBullet counts and steps each. Also returns which links stay."""
    kept = {0, *needed}
    for index in range(len(description.joints), 0, -1):
        link, joint = description.links[index], description.joints[index - 1]
        matters = link.collisions or link.visuals or link.inertial.mass > FRAME_MASS
        if matters or joint.kind != "fixed" or index in kept:
            kept |= {index, description.link_index[joint.parent]}
    order = sorted(kept)
    links, joints = (description.links[i] for i in order), (description.joints[i - 1] for i in order[1:])
    return replace(description, links=tuple(links), joints=tuple(joints)), order


@contextmanager
def urdf_file(description: Description, *, to_draw: bool = False) -> Iterator[Path]:
    """A temporary file, with either the collision shapes or what is to be drawn.

    Damping and friction are left out, since PyBullet makes the first explode and ignores the second.
    """
    if len(description.links) > MAX_LINKS or len(description.movable) > MAX_MOVABLE:
        raise UserError(
            f"env.urdf: PyBullet takes {MAX_LINKS} links and {MAX_MOVABLE} movable joints; this robot has "
            f"{len(description.links)} and {len(description.movable)}. Remove some, or train with "
            "env/engine=mujoco and no video."
        )
    with tempfile.TemporaryDirectory() as name:
        folder, robot = Path(name), Element("robot", name="robot")
        for index, link in enumerate(description.links):
            element = _add_link(robot, index, link)
            for number, shape in enumerate((link.visuals or link.collisions) if to_draw else link.collisions):
                _add_shape(element, shape, folder / f"{index}-{number}.stl", to_draw)
        for child, joint in enumerate(description.joints, 1):
            _add_joint(robot, joint, description.link_index[joint.parent], child)
        indent(robot)  # PyBullet reads lines of up to 8 KiB.
        ElementTree(robot).write(folder / "robot.urdf", encoding="utf-8")
        yield folder / "robot.urdf"


def load(client: Client, file: Path, fixed_base: bool, flags: int = 0) -> int:
    """Add the robot to a client's world, and return its id."""
    with quiet():
        flags |= pybullet.URDF_USE_INERTIA_FROM_FILE
        return client.loadURDF(str(file), useFixedBase=fixed_base, flags=flags)


def inertial_poses(
    position: np.ndarray, rotation: np.ndarray, inertial: np.ndarray
) -> tuple[list[list[float]], list[list[float]]]:
    """The positions and quaternions by which PyBullet places base links that have these frames."""
    centres = position + (rotation @ inertial[:, :3, 3:])[..., 0]
    return centres.tolist(), to_quaternions(rotation @ inertial[:, :3, :3])[:, [1, 2, 3, 0]].tolist()


def _add_link(robot: Element, index: int, link: Link) -> Element:
    # By number, since PyBullet gives the name 'world' a meaning, and overruns its buffers with long names.
    element = SubElement(robot, "link", name=str(index))
    inertial = SubElement(element, "inertial")
    _add_origin(inertial, link.inertial.origin)
    SubElement(inertial, "mass", value=str(link.inertial.mass))
    # The true moments are set after loading: a flat plate's can fail PyBullet's check by rounding.
    SubElement(inertial, "inertia", ixx="1", iyy="1", izz="1", ixy="0", ixz="0", iyz="0")
    contact = SubElement(element, "contact")
    for tag, value in link.contact.items():
        SubElement(contact, tag, value=str(value))
    return element


def _add_shape(link: Element, shape: Shape, spare_file: Path, to_draw: bool) -> None:
    element = SubElement(link, "visual" if to_draw else "collision")
    _add_origin(element, shape.origin)
    geometry = SubElement(SubElement(element, "geometry"), shape.kind)
    if shape.kind == "box":
        geometry.set("size", _numbers(shape.size))
    elif shape.kind != "mesh":
        geometry.attrib |= zip(("radius", "length"), map(str, shape.size), strict=False)
    elif to_draw or shape.vertices is None:
        geometry.attrib |= {"filename": str(shape.file), "scale": _numbers(shape.size)}
    else:
        _write_points(spare_file, shape.vertices)
        geometry.set("filename", str(spare_file))
    if to_draw and (shape.rgba or shape.texture):
        material = SubElement(element, "material", name=spare_file.stem)
        SubElement(material, "color", rgba=_numbers(shape.rgba or (1, 1, 1, 1)))
        if shape.texture:
            SubElement(material, "texture", filename=str(shape.texture))


def _write_points(file: Path, points: np.ndarray) -> None:
    """A binary STL with arbitrary triangles: only the hull of their corners counts."""
    triangles = np.zeros(
        -(-len(points) // 3), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "u2")]
    )
    triangles["corners"] = np.resize(points, (len(triangles), 3, 3))
    file.write_bytes(bytes(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes())


def _add_joint(robot: Element, joint: Joint, parent: int, child: int) -> None:
    element = SubElement(robot, "joint", name=str(child), type=joint.kind)
    SubElement(element, "parent", link=str(parent))
    SubElement(element, "child", link=str(child))
    _add_origin(element, joint.origin)
    SubElement(element, "axis", xyz=_numbers(joint.axis if any(joint.axis) else (1, 0, 0)))
    lower, upper = np.clip((joint.lower, joint.upper), -1e30, 1e30)
    SubElement(element, "limit", lower=str(lower), upper=str(upper), effort="0", velocity="0")


def _add_origin(parent: Element, frame: Frame) -> None:
    SubElement(parent, "origin", xyz=_numbers(frame.xyz), rpy=_numbers(frame.rpy))


def _numbers(values: Iterable[float]) -> str:
    return " ".join(map(str, values))
