"""What format 1 made of the robot keys that were left null, by measuring in PyBullet as it did."""

import contextlib
import functools
import json
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from rl_lab.core.system.quiet import quiet
from rl_lab.physics.bullet.client import Client, pybullet
from rl_lab.robots.model.names import per_joint, select
from rl_lab.robots.model.urdf.document import Document
from rl_lab.robots.model.urdf.reader import read_urdf

_ALOFT = 100.0
_FRAME_INERTIAL = (
    '<inertial><mass value="1e-4"/>'
    '<inertia ixx="1e-8" iyy="1e-8" izz="1e-8" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def resolved(urdf: Path, robot: dict[str, Any], time_step: float) -> dict[str, Any]:
    """Every key of the robot and of its PD motor that was open to a guess, and the reaching `link`."""
    return json.loads(_resolved(urdf, json.dumps(robot), time_step))


@functools.cache  # A sweep's runs share one robot.
def _resolved(urdf: Path, settings: str, time_step: float) -> str:
    robot, document = json.loads(settings), Document(urdf)
    description = read_urdf(urdf, inertia_from_file=False, visuals=False, limits=robot.get("limits"))
    base = next(
        link for link in document.root.findall("link") if link.get("name") == description.links[0].name
    )
    weightless = document.number("", base.find("inertial/mass"), "value", 1.0) == 0
    fixed = robot.get("fixed_base")
    if fixed is None:
        limbs = sum(
            description.moves[:, description.link_index[j.child]].sum() == 1 for j in description.movable
        )
        fixed = bool(weightless or base.get("name") == "world" or limbs < 2)
    if weightless and not fixed:
        base.remove(base.findall("inertial")[0])
        base.append(ElementTree.fromstring(_FRAME_INERTIAL))

    names, key = list(description.joint_index), "env.robot"
    joints = names if robot.get("joints") is None else select(robot["joints"], names, key, "movable joint")
    rows = [names.index(name) for name in joints]
    lower, upper, effort, speed, slides = (
        np.array([getattr(joint, field) for joint in description.movable])
        for field in ("lower", "upper", "effort", "velocity", "slides")
    )
    with np.errstate(invalid="ignore"):
        pose = np.where((lower < 0) & (upper > 0), 0.0, (lower + upper) / 2)
    if isinstance(robot.get("pose"), dict):
        pose = per_joint(robot["pose"], names, pose, key)
    else:
        pose[rows] = per_joint(robot.get("pose"), joints, pose[rows], key)
    with _loaded(document, fixed, bool(robot.get("inertia_from_file"))) as (client, body):
        mass, size, gaps, inverse_inertia, lowest = _measure(client, body, pose)

    reach = np.where(np.isfinite(lower), (upper - lower) / 2, np.where(slides, 1.0, np.pi))
    load = 9.81 * mass * np.where(slides, 1.0, size)
    firm = np.where(slides, 20 * load / size, 2 * load)[rows]
    stiffest = 1 / np.abs(inverse_inertia[np.ix_(rows, rows)] * time_step * time_step).sum(axis=1)
    motor = robot.get("motor") or {}
    usual = {
        "travel": (reach if fixed else np.minimum(reach / 2, 0.5))[rows],
        "max_speed": np.minimum(speed, 10.0)[rows],
        "kp": np.minimum(firm, stiffest),
        "kd": 0.04 * per_joint(motor.get("kp"), joints, firm, key),
        "max_torque": np.where(np.isfinite(effort), effort, np.where(slides, 2 * load, load / 2))[rows],
    }
    links = [link.name for link in description.links]
    near = [links[i + 1] for i in sorted(gaps) if i >= 0 and gaps[i] < lowest + 0.01 * size]
    return json.dumps(
        {name: per_joint((robot | motor).get(name), joints, usual[name], key).tolist() for name in usual}
        | {"joints": joints, "pose": pose[rows].tolist(), "fixed_base": fixed, "feet": [] if fixed else near}
        | {"size": size, "height": _ALOFT - lowest + 0.002, "link": links[-1]}
    )


@contextlib.contextmanager
def _loaded(document: Document, fixed: bool, inertia_from_file: bool) -> Iterator[tuple[Client, int]]:
    """A client, and the id of the robot as format 1 loaded it."""
    root = document.root
    root.attrib.setdefault("name", "robot")
    for link in root.findall("link"):
        if all(link.find(part) is None for part in ("inertial", "collision", "visual")):
            link.extend([] if link.get("name") == "world" else [ElementTree.fromstring(_FRAME_INERTIAL)])
        for visual in link.findall("visual"):
            link.remove(visual)
    for mesh in root.iterfind("link/collision/geometry/mesh"):
        mesh.set("filename", str(document.find(mesh.get("filename", ""))))
    for joint in root.findall("joint"):
        if joint.get("type") != "fixed":
            if joint.find("limit") is None:
                ElementTree.SubElement(joint, "limit")
            if (axis := joint.find("axis")) is not None and "xyz" in axis.attrib:
                vector = document.numbers("", axis, "xyz", 3)
                axis.set("xyz", " ".join(str(part / math.hypot(*vector)) for part in vector))
    ElementTree.indent(root)
    with tempfile.TemporaryDirectory() as folder, quiet(), contextlib.closing(Client()) as client:
        file = Path(folder, "robot.urdf")
        file.write_text(ElementTree.tostring(root, encoding="unicode"), encoding="utf-8")
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE * inertia_from_file
        yield client, client.loadURDF(str(file), useFixedBase=fixed, flags=flags)


def _measure(
    client: Client, body: int, pose: np.ndarray
) -> tuple[float, float, dict[int, float], np.ndarray, float]:
    """The mass, size, each link's height above the ground, inverse inertia and lowest height, held aloft."""
    links = range(-1, client.getNumJoints(body))
    movable = [i for i in links[1:] if client.getJointInfo(body, i)[2] != pybullet.JOINT_FIXED]
    for joint, angle in zip(movable, pose.tolist(), strict=True):
        client.resetJointState(body, joint, angle)
    client.resetBasePositionAndOrientation(body, (0, 0, _ALOFT), client.getDynamicsInfo(body, -1)[4])
    points = [(0, 0, _ALOFT), *(client.getLinkState(body, i, False, True)[4] for i in links[1:])]
    points += [end for i in links if client.getCollisionShapeData(body, i) for end in client.getAABB(body, i)]
    slab = client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(1000, 1000, 5))
    ground = client.createMultiBody(0, slab, basePosition=(0, 0, -5))
    gaps: dict[int, float] = {}
    for point in client.getClosestPoints(body, ground, 2 * _ALOFT):
        gaps[point[3]] = min(point[8], gaps.get(point[3], math.inf))
    inverse = np.linalg.pinv(np.array(client.calculateMassMatrix(body, pose.tolist())))
    return (
        sum(client.getDynamicsInfo(body, i)[0] for i in links),
        max(float(np.ptp(points, axis=0).max()), 0.01),
        gaps,
        inverse[-len(movable) :, -len(movable) :],
        min(gaps.values(), default=float(np.min(points, axis=0)[2])),
    )
