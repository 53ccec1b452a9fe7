"""Reads a URDF, as people write them, into a description that every engine can build."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from rl_lab.core.errors import listed, suggest
from rl_lab.physics.description import Description, Frame, Joint, Link, Mimic
from rl_lab.robots.model.urdf.document import Document
from rl_lab.robots.model.urdf.inertia import MASSLESS, read_frame, with_inertials
from rl_lab.robots.model.urdf.ranges import NO_LIMIT, Limits, with_locks, with_ranges
from rl_lab.robots.model.urdf.shapes import read_links
from rl_lab.robots.model.urdf.unread import note_unread

MAX_LINKS = 256
MAX_SHAPES = 4096
JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "spherical")


def read_urdf(
    path: Path, *, inertia_from_file: bool = True, visuals: bool = True, limits: Limits | None = None
) -> Description:
    """The robot in a file. Its `notes` say what had to be repaired.

    inertia_from_file: False takes each link's inertia from its collision shapes, as PyBullet would.
    visuals: False leaves the visual shapes out, whose meshes can take seconds to read.
    limits: In place of the file's.
    """
    document = Document(path)
    elements, joint_elements = (_by_name(document, tag) for tag in ("link", "joint"))
    if not 1 <= len(elements) <= MAX_LINKS:
        raise document.error(f"it has {len(elements)} links; a robot needs 1 to {MAX_LINKS}.")
    if len(document.root.findall("link/*/geometry")) > MAX_SHAPES:
        raise document.error(f"a robot may have up to {MAX_SHAPES:,} shapes. Merge some into meshes.")
    base, ordered = _walk_tree(document, elements, joint_elements)
    joints = [joint for each in ordered for joint in _joints(document, each)]
    joints = with_ranges(document, joints, joint_elements, limits or {})
    joints = with_locks(document.note, _resolve_mimics(document, joints))
    solids = read_links(document, elements, visuals)
    links = [solids.get(name) or Link(name, MASSLESS) for name in (base, *(joint.child for joint in joints))]
    # A base of zero mass is PyBullet's way to fix one. Without a shape it is only a frame, as in ROS.
    weightless = document.number(base, elements[base].find("inertial/mass"), "value", 1.0) == 0
    anchored = base == "world" or (weightless and elements[base].find("*/geometry") is not None)
    robot = Description(document.root.get("name") or "robot", tuple(links), tuple(joints), anchored)
    robot = with_inertials(document, robot, elements, inertia_from_file)
    note_unread(document)
    return replace(robot, notes=document.notes)


def _by_name(document: Document, tag: str) -> dict[str, Element]:
    elements = document.root.findall(tag)
    counts = Counter(element.get("name", "") for element in elements)
    for element in elements:
        name = element.get("name", "")
        if not name or counts[name] > 1:
            raise document.error(
                f"{counts[name]} {tag}(s) have the name '{name}'. Give each its own.", element
            )
    return {element.attrib["name"]: element for element in elements}


def _end(joint: Element, side: str) -> str:
    element = joint.find(side)
    return "" if element is None else element.get("link", "")


def _walk_tree(
    document: Document, links: dict[str, Element], joints: dict[str, Element]
) -> tuple[str, list[Element]]:
    """The base link, and the joints depth first."""
    carried: set[str] = set()
    below: dict[str, list[Element]] = {name: [] for name in links}
    for name, joint in joints.items():
        parent, child = _end(joint, "parent"), _end(joint, "child")
        for link in (parent, child):
            if link not in links:
                raise document.error(
                    f"the joint '{name}' names no known link: '{link}'. {suggest(link, links)}", joint
                )
        if child in carried:
            raise document.error(
                f"the link '{child}' is the child of two joints. A URDF must be a tree.", joint
            )
        carried.add(child)
        below[parent].append(joint)

    def descend(link: str) -> list[Element]:
        return [each for joint in below[link] for each in (joint, *descend(_end(joint, "child")))]

    bases = [name for name in links if name not in carried][:1]
    ordered = descend(bases[0]) if bases else []
    reached = {*bases, *(_end(joint, "child") for joint in ordered)}
    if loose := [f"'{name}'" for name in links if name not in reached]:
        raise document.error(
            f"its links must form one tree, but no joint ties these to the base: {listed(loose)}."
        )
    if len(below[bases[0]]) == 1 and ordered[0].get("type") == "floating" and not len(links[bases[0]]):
        return _end(ordered[0], "child"), ordered[1:]  # The way to say that a base is free.
    return bases[0], ordered


def _joints(document: Document, element: Element) -> list[Joint]:
    """The joint, or the three that stand in for a ball joint."""
    name, kind = element.attrib["name"], element.get("type")
    if kind not in JOINT_TYPES:
        raise document.error(
            f"the joint '{name}' has the type '{kind}'. Use {', '.join(JOINT_TYPES)}.", element
        )
    origin = read_frame(document, name, element)
    joint = Joint(name, "fixed", _end(element, "parent"), _end(element, "child"), origin)
    if kind == "fixed":
        return [joint]
    limit, dynamics = element.find("limit"), element.find("dynamics")
    effort, velocity = (document.number(name, limit, rating, 0.0) for rating in ("effort", "velocity"))
    joint = replace(
        joint,
        kind="prismatic" if kind == "prismatic" else "revolute",
        # Exporters write 0 or -1 for a rating that nobody gave them.
        effort=effort if 0 < effort < NO_LIMIT else math.inf,
        velocity=velocity if 0 < velocity < NO_LIMIT else math.inf,
        damping=document.amount(name, dynamics, "damping", 0.0),
        friction=document.amount(name, dynamics, "friction", 0.0),
    )
    if kind == "spherical":
        document.note("Each ball joint became three hinges, NAME_x, NAME_y and NAME_z: {}.", name)
        ends = (joint.parent, f"{name}_x_frame", f"{name}_y_frame", joint.child)
        return [
            replace(
                joint,
                name=f"{name}_{letter}",
                parent=ends[i],
                child=ends[i + 1],
                axis=tuple(np.eye(3)[i].tolist()),
                origin=Frame() if i else origin,
            )
            for i, letter in enumerate("xyz")
        ]
    if (axis := element.find("axis")) is not None and "xyz" in axis.attrib:
        x, y, z = document.numbers(name, axis, "xyz", 3, 0.0)
        if not (length := math.hypot(x, y, z)):
            raise document.error(f"the joint '{name}' needs an axis, such as xyz='0 0 1'.", axis)
        joint = replace(joint, axis=(x / length, y / length, z / length))
    if (mimic := element.find("mimic")) is not None:
        multiplier, offset = (
            document.number(name, mimic, "multiplier", 1.0),
            document.number(name, mimic, "offset", 0.0),
        )
        joint = replace(joint, mimic=Mimic(mimic.get("joint", ""), multiplier, offset))
    return [joint]


def _resolve_mimics(document: Document, joints: list[Joint]) -> list[Joint]:
    """Make each mimic joint follow one that mimics no other."""
    movable = {joint.name: joint for joint in joints if joint.kind != "fixed"}

    def resolved(joint: Joint) -> Joint:
        mimic = joint.mimic
        for _ in joints:
            if mimic is None:
                return joint
            if mimic.joint not in movable:
                document.note("The <mimic> names no movable joint, and is left out: {}.", joint.name)
                return replace(joint, mimic=None)
            if (further := movable[mimic.joint].mimic) is None or further.joint not in movable:
                return _following(document, replace(joint, mimic=mimic), mimic, movable[mimic.joint])
            offset = mimic.multiplier * further.offset + mimic.offset
            mimic = Mimic(further.joint, mimic.multiplier * further.multiplier, offset)
        raise document.error(f"the <mimic> of '{joint.name}' leads in a circle. Remove one of them.")

    return [resolved(joint) for joint in joints]


def _following(document: Document, joint: Joint, mimic: Mimic, leader: Joint) -> Joint:
    """A mimic joint, without its stops if they leave it no room to follow."""
    if leader.limited and leader.lower < leader.upper and mimic.multiplier:
        low, high = sorted(mimic.multiplier * end + mimic.offset for end in (leader.lower, leader.upper))
        if min(high, joint.upper) <= max(low, joint.lower):
            document.note("The limits contradict the <mimic>, and are left out: {}.", joint.name)
            return replace(joint, lower=-math.inf, upper=math.inf)
    return joint
