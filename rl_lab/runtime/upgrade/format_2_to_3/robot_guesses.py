"""How format 2 read a URDF and what it guessed, as keys that make today's robot the same."""

import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl_lab.physics.description import Description
from rl_lab.physics.engine import Physics
from rl_lab.physics.mechanics import GRAVITY
from rl_lab.robots.model import guesses
from rl_lab.robots.model.draft import Draft
from rl_lab.robots.model.guesses import frame, limbs, rolling
from rl_lab.robots.model.guesses.gains import servo_gains
from rl_lab.robots.model.guesses.stance import within_strength
from rl_lab.robots.model.names import PerJoint, per_joint
from rl_lab.robots.model.urdf import meshes, ranges
from rl_lab.robots.model.urdf.document import Document
from rl_lab.robots.model.urdf.reader import read_urdf
from rl_lab.robots.motors import PdMotor
from rl_lab.robots.robot import Robot
from rl_lab.runtime.upgrade.common import PD_MOTOR, TARGET
from rl_lab.runtime.upgrade.format_2_to_3.quaternions import copy_without_quaternions


class Survey(NamedTuple):
    """How today's reading of a file differs from format 2's.

    keys: Those that the file needs, whatever its settings.
    corrected: What was misread in it.
    """

    keys: dict[str, Any]
    guesses_differ: bool
    corrected: list[str]
    is_biped: bool
    has_wheels: bool


# By the files' contents, as the runs of a sweep share one robot, and `status` reads them all.
_surveys: dict[tuple[Any, ...], Survey] = {}
_guesses: dict[tuple[Any, ...], dict[str, Any]] = {}


def keep_as_trained(urdf: Path, robot: dict[str, Any], physics: dict[str, Any]) -> Survey:
    """Fill in the keys of `robot` that would now come out differently."""
    sizes = sorted(file.stat().st_size for file in urdf.parent.glob("meshes/**/*.*"))
    files = (urdf.read_bytes(), *sizes)
    if files not in _surveys:
        _surveys[files] = _survey(urdf)
    survey = _surveys[files]
    robot.setdefault("base_frame", "link")
    robot |= {key: value for key, value in survey.keys.items() if robot.get(key) is None}
    if survey.guesses_differ:
        asked = (files, repr(robot), repr(physics))
        if asked not in _guesses:
            _guesses[asked] = _guessed(urdf, robot, physics)
        robot |= _guesses[asked]
    return survey


def limits_as_read(urdf: Path) -> dict[str, list[float] | None]:
    """Soft limits were not read, and equal limits were none."""
    document, found = Document(urdf), dict[str, list[float] | None]()
    for joint in document.root.findall("joint"):
        if joint.get("type") in ("revolute", "prismatic") and "name" in joint.attrib:
            lower, upper = hard = ranges.hard_range(document, joint)
            if lower == upper or ranges.soft_range(document, joint, lower, upper) != hard:
                found[joint.attrib["name"]] = list(hard) if 0 < upper - lower < np.inf else None
    return found


def _survey(urdf: Path) -> Survey:
    limits = limits_as_read(urdf)
    keys: dict[str, Any] = {"limits": limits} if limits else {}
    robot = read_urdf(urdf, visuals=False, limits=limits)
    if guesses.guess_rpy(robot, fixed_base=False).value != (rpy := frame.turn_onto_legs(robot) or [0.0] * 3):
        keys["rpy"] = rpy
    if limbs.wheels(robot):
        keys["supports"] = []
    corrected = ["quat_xyzw turns its frames"] if b"quat_xyzw" in urdf.read_bytes() else []
    for file in sorted({shape.file for link in robot.links for shape in link.collisions if shape.file}):
        if meshes.has_comma_in_unit(file):
            corrected.append(f"{file.name} has the size that its unit gives")
        elif _was_split_otherwise(file):
            corrected.append(f"{file.name} has a hull for each object")
    upright = frame.turned(robot, frame.turn_onto_legs(robot) or [0.0] * 3)
    is_biped = len(limbs.legs(upright)) == 2
    differ = bool(corrected or rolling.free_joints(robot) or is_biped)
    return Survey(keys, differ, corrected, is_biped, bool(limbs.wheels(robot)))


def _was_split_otherwise(file: Path) -> bool:
    if file.suffix.lower() != ".obj" or len(re.findall(rb"\n(?:o|g|usemtl) ", b"\n" + file.read_bytes())) < 2:
        return False
    return len(_obj_pieces(file).geometry) != len(meshes.convex_hulls(file))


def _obj_pieces(file: Path) -> Any:
    """A scene with a piece for each material of each name."""
    import trimesh

    options: Any = {"process": False, "skip_materials": True, "split_objects": True, "split_groups": True}
    return trimesh.load_scene(file, **options)


def _as_misread(urdf: Path, folder: Path) -> Path:
    """A copy that says what format 2 took the file to say."""
    copy = copy_without_quaternions(urdf, folder)
    for file in folder.rglob("*.*"):
        if meshes.has_comma_in_unit(file):
            file.write_bytes(re.sub(rb"<unit\b[^>]*?(/?)>", rb"<unit\1>", file.read_bytes()))
        elif _was_split_otherwise(file):
            pieces = _obj_pieces(file).geometry.values()
            lines, count = [], 1
            for number, piece in enumerate(pieces):
                lines += [f"o {number}", *(f"v {x!r} {y!r} {z!r}" for x, y, z in piece.vertices.tolist())]
                lines += [f"f {a} {b} {c}" for a, b, c in piece.faces + count]
                count += len(piece.vertices)
            file.write_text("\n".join(lines))
    return copy


class _AllDriven(Robot):
    """Format 2 knew no rollers or casters, and stood a biped on straight legs."""

    def _choose_pose(self, draft: Draft, given: PerJoint) -> np.ndarray:
        robot = draft.description
        if given is not None or draft.fixed_base or len(found := limbs.legs(robot)) != 2:
            return super()._choose_pose(draft, given)
        pose, in_legs = limbs.neutral_pose(robot), [joint for leg in found for joint in leg.chain]
        pose[in_legs] = limbs.straight_pose(robot)[in_legs]
        others = [
            index
            for index, joint in enumerate(robot.movable)
            if index not in in_legs and not joint.mimic and joint.effort > 0
        ]
        return within_strength(robot, robot.with_mimics(pose), others)

    def _free_joints(self, description: Description) -> list[str]:
        return []


def _biped_gains(robot: Robot, motor: dict[str, Any]) -> dict[str, Any]:
    """All the joints of both legs had one kp, and twin joints were not made alike."""
    description, names = robot.description, robot.joint_names
    found = [] if robot.fixed_base else limbs.legs(description)
    if len(found) != 2 or motor.get(TARGET) != PD_MOTOR:
        return {}
    setting = description, names, robot.pose, False, robot.physics.time_step
    kp = servo_gains(*setting).kp
    turning = 2 * GRAVITY * robot.mass * np.mean([leg.length for leg in found])
    for leg in found:
        for place in np.flatnonzero(np.isin(robot.indices, leg.chain)):
            stiffness = turning / (0.3 * leg.length) ** 2 if robot.slides[place] else turning
            kp[place] = float(f"{stiffness if robot.indices[place] in leg.own else 2 * stiffness:.2g}")
    kp = per_joint(motor.get("kp"), names, kp, "env.robot.motor.kp")
    kd = per_joint(motor.get("kd"), names, servo_gains(*setting, kp).kd, "env.robot.motor.kd")
    return {"kp": kp.tolist(), "kd": kd.tolist()}


def _guessed(urdf: Path, settings: dict[str, Any], physics: dict[str, Any]) -> dict[str, Any]:
    motor = settings.get("motor") or {TARGET: PD_MOTOR}
    gains = ("kp", "kd", "max_torque") if motor.get(TARGET) == PD_MOTOR else ()
    given = {key: value for key, value in settings.items() if key not in (TARGET, "motor")}
    given["supports"] = []
    given_gains: dict[str, Any] = {gain: motor.get(gain) for gain in gains}
    with tempfile.TemporaryDirectory() as folder:
        file = _as_misread(urdf, Path(folder))
        if given.get("rpy") is None:
            given["rpy"] = frame.turn_onto_legs(read_urdf(file, visuals=False)) or [0.0] * 3
        robot = _AllDriven(
            Physics(time_step=physics.get("time_step", Physics.time_step)),
            file,
            motor=lambda robot: PdMotor(robot, **given_gains),
            **given,
        )
    pose = zip(robot.description.movable, robot.pose.tolist(), strict=True)
    return {
        "rpy": given["rpy"],
        "joints": robot.joint_names,
        "fixed_base": robot.fixed_base,
        "wheels": np.array(robot.joint_names)[robot.wheels].tolist(),
        "pose": {joint.name: position for joint, position in pose if not joint.mimic},
        "size": robot.size,
        "feet": list(robot.feet),
        "supports": [],
        "motor": motor
        | {gain: getattr(robot.motor, gain).tolist() for gain in gains}
        | _biped_gains(robot, motor),
    }
