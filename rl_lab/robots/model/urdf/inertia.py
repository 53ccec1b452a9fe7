"""Gives every link a mass and an inertia that an engine can simulate."""

from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from rl_lab.physics.description import FRAME_MASS, Description, Frame, Inertial, Link, Shape
from rl_lab.physics.mechanics import bounds
from rl_lab.robots.model.urdf.document import Document

ASSUMED_MASS = 1.0
MASSLESS = Inertial(FRAME_MASS, (1e-12, 1e-12, 1e-12))
_MARGIN = 0.001  # PyBullet's around each collision shape.


def with_inertials(
    document: Document, robot: Description, elements: dict[str, Element], from_file: bool
) -> Description:
    """The robot with the inertials that its links' elements state, or that stand in for them."""
    stated = {name: element.find("inertial") for name, element in elements.items()}
    masses = np.array([_mass(document, link.name, stated.get(link.name)) for link in robot.links])
    # Links that the same joints move are one rigid body.
    bodies = np.unique(robot.moves.T, axis=0, return_inverse=True)[1].ravel()
    weighed = np.bincount(bodies, masses)[bodies] > 0
    for index, link in enumerate(robot.links):
        shaped = link.name in elements and any(
            part.tag in ("collision", "visual") for part in elements[link.name]
        )
        if shaped and stated[link.name] is None and link.name != "world":
            if from_file and weighed[index]:
                document.note("Taken as massless, having a shape but no <inertial>: {}.", link.name)
            else:
                document.note(
                    f"Given {ASSUMED_MASS:g} kg, having a shape but no <inertial>: {{}}.", link.name
                )
                masses[index] = ASSUMED_MASS
    for joint, moved in zip(robot.movable, robot.moves, strict=True):
        if masses[moved].sum() > 0 or joint.mimic:
            continue
        if bare := [i for i in np.flatnonzero(moved) if stated.get(robot.links[i].name) is None]:
            document.note("These joints move only a frame, which was given 0.1 g: {}.", joint.name)
            masses[bare] = 1e-4
        else:
            raise document.error(
                f"the joint '{joint.name}' has no mass to move. Give the link '{joint.child}' an <inertial> "
                "with a mass, or make the joint fixed.",
                elements.get(joint.child),
            )
    links = [
        replace(link, inertial=_inertial(document, link, stated.get(link.name), mass, from_file))
        for link, mass in zip(robot.links, masses.tolist(), strict=True)
    ]
    return replace(robot, links=tuple(links))


def read_frame(document: Document, owner: str, element: Element | None) -> Frame:
    """The <origin> inside an element."""
    origin = None if element is None else element.find("origin")
    (x, y, z), (roll, pitch, yaw) = (document.numbers(owner, origin, part, 3, 0.0) for part in ("xyz", "rpy"))
    frame = Frame((x, y, z), (roll, pitch, yaw))
    if origin is None or "quat_xyzw" not in origin.attrib:
        return frame
    from scipy.spatial.transform import Rotation

    quaternion = document.numbers(owner, origin, "quat_xyzw", 4)
    if np.linalg.norm(quaternion) < 1e-6:
        raise document.error(f"the quat_xyzw of '{owner}' is zero. For no turn, write '0 0 0 1'.", origin)
    matrix = frame.matrix.copy()
    matrix[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    if any(frame.rpy) and not np.allclose(matrix, frame.matrix, atol=0.01):
        raise document.error(f"the rpy and quat_xyzw of '{owner}' are different turns. Remove one.", origin)
    return Frame.of(matrix)


def _mass(document: Document, name: str, element: Element | None) -> float:
    if element is None:
        return 0.0
    if (mass := element.find("mass")) is None:
        raise document.error(f"the <inertial> of '{name}' has no <mass value=...>. Add it.", element)
    return document.amount(name, mass, "value")


def _inertial(
    document: Document, link: Link, element: Element | None, mass: float, from_file: bool
) -> Inertial:
    origin = read_frame(document, link.name, element)
    written = None if element is None else element.find("inertia")
    xx, xy, xz, yy, yz, zz = (
        document.number(link.name, written, f"i{axes}", 0.0) for axes in ("xx", "xy", "xz", "yy", "yz", "zz")
    )
    if mass == 0:
        return replace(MASSLESS, origin=origin)
    moments, axes = np.array((xx, yy, zz)), np.eye(3)
    if xy or xz or yz:
        moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    if not from_file or element is None:
        moments = _of_shapes(link.collisions, origin, mass) * link.contact.get("inertia_scaling", 1.0)
    elif moments.max() <= 0 or moments.min() < -0.01 * moments.max():
        taken = "the inertia of their collision shapes" if link.collisions else "a point's inertia"
        document.note(f"Given {taken}, as their own is zero or negative: {{}}.", link.name)
        moments = _of_shapes(link.collisions, origin, mass)
    else:
        if 2 * moments.max() > 1.01 * moments.sum():
            document.note(
                "No body has such an inertia, so the two smaller moments were raised: {}.", link.name
            )
        if (
            link.collisions
            and np.sqrt(max(moments.min(), 0) / mass)
            > 3 * np.ptp(bounds(link.collisions, np.eye(4)), axis=0).max() + 0.1
        ):
            document.note(
                "The inertia looks like a placeholder, far too large for the shape: {}. "
                "env.robot.inertia_from_file=false takes the shapes' instead.",
                link.name,
            )
        if xy or xz or yz:
            turn = np.eye(4)
            turn[:3, :3] = axes * np.linalg.det(axes)
            origin = Frame.of(origin.matrix @ turn)
    return Inertial(mass, _possible(moments, mass), origin)


def _possible(moments: np.ndarray, mass: float) -> tuple[float, float, float]:
    """The nearest moments that are positive, with none above the sum of the others."""
    moments = np.maximum(moments, max(1e-6 * moments.max(), 1e-8 * mass, 1e-12))
    lacking = max(2 * moments.max() * (1 + 1e-9) - moments.sum(), 0) / 2
    x, y, z = (moments + lacking * (np.arange(3) != moments.argmax())).tolist()
    return x, y, z


def _of_shapes(shapes: Sequence[Shape], inertial: Frame, mass: float) -> np.ndarray:
    """PyBullet's estimate: a centred box or sphere's own moments, and otherwise those of a bounding box."""
    if not shapes:
        return np.full(3, mass / 6 * (2 * _MARGIN) ** 2)
    frames = [np.linalg.inv(inertial.matrix) @ shape.origin.matrix for shape in shapes]
    alone = len(shapes) == 1 and np.allclose(frames[0], np.eye(4), rtol=0, atol=1e-12)
    if alone and shapes[0].kind == "sphere":
        return np.full(3, 0.4 * mass * shapes[0].size[0] ** 2)
    corners = []
    for shape, frame in zip(shapes, frames, strict=True):
        box = bounds((replace(shape, origin=Frame()),), np.eye(4))
        half = np.ptp(box, axis=0) / 2 + _MARGIN * {"cylinder": 2, "mesh": 2}.get(shape.kind, 0)
        half = half if shape.kind == "sphere" else np.abs(frame[:3, :3]) @ half
        middle = frame[:3, :3] @ box.mean(axis=0) + frame[:3, 3]
        corners += [middle - half, middle + half]
    padded = not alone or shapes[0].kind in ("cylinder", "mesh")
    squares = (np.ptp(corners, axis=0) + 2 * _MARGIN * padded) ** 2
    return mass / 12 * (squares.sum() - squares)
