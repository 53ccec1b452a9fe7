"""A robot as a config chooses it: the user's keys first, then its file, then a guess. It is immutable."""

import functools
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pybullet_data

from rl_lab.core.errors import UserError, listed
from rl_lab.core.settings import Positive
from rl_lab.physics.description import Description
from rl_lab.physics.engine import FLAT, Body, Loop, Physics, Scene
from rl_lab.physics.records import State
from rl_lab.robots.model import guesses
from rl_lab.robots.model.articulation import Articulation
from rl_lab.robots.model.draft import KEY, Draft, Undriven
from rl_lab.robots.model.guesses import Guess, frame, rolling
from rl_lab.robots.model.hand import Hand
from rl_lab.robots.model.legs import Legs, measure_legs
from rl_lab.robots.model.locking import with_locked
from rl_lab.robots.model.names import NonNegativePerJoint, PerJoint, PositivePerJoint, per_joint
from rl_lab.robots.model.placeholders import placeholder_notes
from rl_lab.robots.model.settings import Latency, Vector
from rl_lab.robots.model.urdf.reader import read_urdf
from rl_lab.robots.motors import Motor, PdMotor

log = logging.getLogger(__name__)

MODELS = Path(pybullet_data.getDataPath())
PACKAGED_MODELS = {
    "a1/a1.urdf": MODELS / "a1/a1.urdf",
    "quadruped/minitaur.urdf": MODELS / "quadruped/minitaur.urdf",
    "biped.urdf": Path(__file__).with_name("biped.urdf"),
}


class Robot(Articulation):
    """Any robot that a URDF describes. Its x axis points forward and its z axis up.

    A per-joint setting is one number, a list in the order of `joints`, or a mapping from names to numbers.
    Wherever a joint or link is named, a pattern such as `*_knee` works too.

    model: A URDF in `pybullet_data`, or our `biped.urdf`, used unless `env.urdf` is given.
    joints: The actuated joints, in the action's order. Null takes all movable ones but rollers, casters and
        those that mimic another, which become independent if they are named in full. `legs` takes the legs'.
    other_joints: What becomes of the other joints that have motors: `free` to swing, `hold` by a servo at the
        rest pose, or `lock` there. A mapping gives one of these by name. Null holds an MJCF's position
        servos, and frees the rest.
    limits: In place of the URDF's limits and soft limits: a mapping from joints to `[lower, upper]`, or to
        null for none. Equal limits lock a joint.
    pose: The rest pose, per joint; a mapping may name unactuated joints too. Those that it leaves out rest at
        zero, or in the middle of a range that zero is not inside. Null looks for a pose that stands.
        `bent_knees` is like null, but bends a biped's knees even if an MJCF's keyframe has them straight.
    travel: How far an action of 1 moves a position target from the rest pose, per joint. The default is
        half the joint's range; with a floating base it is a quarter, up to 0.5.
    max_speed: The velocity target for an action of 1, per joint. The default is the speed limit, up to 10.
    wheels: The joints for which a position action is a velocity target. Null takes those that look so.
    motor: The motor model, with its gains.
    rpy: Roll, pitch and yaw that turn the file's robot to face +x with z up. Null works them out.
    fixed_base: Whether the base is bolted down. Null works it out from the URDF.
    base_frame: Whether the base's position and velocity are those of its link's origin, its link's centre of
        mass or the middle of the body. Null takes the link's origin, unless it is off a floating body.
    height: The starting height of the base's frame. Null stands the robot on the ground.
    size: The robot's length in metres, which scales the camera and the bounds of `foot_position`. Null
        measures it at rest.
    feet: The links meant to touch the ground. Null takes the ends of a floating base's legs.
    supports: Other links that may touch the ground, which is then no fall and costs nothing. Null takes a
        wheeled robot's skids and casters.
    self_collision: Whether the robot's links collide with one another.
    inertia_from_file: Use the URDF's inertia tensors. False takes those of the collision shapes.
    speed_limit: In place of the URDF's `<limit velocity>`, per joint; a mapping may name unactuated joints.
    joint_damping: In place of its `<dynamics damping>`, likewise.
    joint_friction: In place of its `<dynamics friction>`, likewise.
    armature: The inertia of each joint's rotor, times its gear ratio squared, likewise. In kg·m², or kg for a
        sliding joint. Null takes an MJCF's, and is none for a URDF.
    delay: Seconds until a target reaches the motors, to the nearest physics step. `rl-lab identify` fits it.
    """

    foot_tip = np.zeros(3)
    """Where a foot is, in its link's frame."""
    motor_directions: np.ndarray | float = 1.0
    """-1 for a motor that turns against its joint in the file."""
    scene = FLAT
    """The ground and the objects. See `with_scene`."""
    hand: Hand | None = None
    """An arm's hand and gripper, where actions or objects call for them. See `with_hand`."""

    def __init__(
        self,
        physics: Physics,
        urdf: Path | None,
        *,
        model: str | None = None,
        joints: list[str] | Literal["legs"] | None = None,
        other_joints: Undriven | dict[str, Undriven] | None = None,
        limits: dict[str, list[float] | None] | None = None,
        pose: PerJoint | Literal["bent_knees"] = None,
        travel: PositivePerJoint = None,
        max_speed: PositivePerJoint = None,
        wheels: list[str] | None = None,
        motor: Callable[..., Motor] = PdMotor,
        rpy: Vector | None = None,
        fixed_base: bool | None = None,
        base_frame: Literal["link", "centre_of_mass", "body"] | None = None,
        height: float | None = None,
        size: Positive | None = None,
        feet: list[str] | None = None,
        supports: list[str] | None = None,
        self_collision: bool = False,
        inertia_from_file: bool = True,
        speed_limit: PositivePerJoint = None,
        joint_damping: NonNegativePerJoint = None,
        joint_friction: NonNegativePerJoint = None,
        armature: NonNegativePerJoint = None,
        delay: Latency = 0.0,
    ) -> None:
        if urdf is None and model is None:
            raise UserError("env.urdf: give the path of your robot's URDF, as in env.urdf=my_robot.urdf.")
        self.path, self._limits = urdf or PACKAGED_MODELS.get(str(model), MODELS / str(model)), limits
        self._packaged = urdf is None and model in PACKAGED_MODELS
        self.delay = delay
        draft = self._draft(self._read(inertia_from_file, visuals=False), fixed_base, rpy)
        if joints == "legs":
            joints = draft.leg_joints()
        draft.choose_joints(joints, self._free_joints(draft.description))
        draft.override_joints("velocity", speed_limit, "speed_limit")
        draft.override_joints("damping", joint_damping, "joint_damping")
        draft.override_joints("friction", joint_friction, "joint_friction")
        draft.override_joints("armature", armature, "armature")
        self.max_speed = draft.choose_max_speed(max_speed)
        draft.choose_base(fixed_base, base_frame)
        draft.choose_wheels(wheels)
        self._rpy, self._moved_origin, self.base_origin = draft.rpy, draft.moved_origin, draft.base_origin

        rest = self._choose_pose(draft, None if pose == "bent_knees" else pose)
        if pose == "bent_knees" and (bent := draft.bent_knees(rest)):
            rest = self._choose_pose(draft, bent)
        rest = draft.choose_other_joints(other_joints, draft.description.with_mimics(rest))
        self.size = size or draft.measure(rest)
        self.footprint = self.size / 3
        """How far around the base the ground counts as local."""
        self._start_frame = draft.choose_start(rest, self.size, height)
        x, y, z = self._start_frame[:3, 3].tolist()
        self.start = (x, y, z) if draft.fixed_base else (0.0, 0.0, z)
        """Where a fixed base is. For a floating one, only the height counts."""
        self.supports = draft.choose_supports(supports, rest, self.size)
        super().__init__(physics, draft, rest, np.ones(len(draft.actuated)) * self.motor_directions)

        self.feet = self._choose_feet(draft, feet)
        self.foot_links = np.array(list(self.feet.values()), int).T if self.feet else np.empty((1, 0), int)
        """(links of a foot, feet)"""
        self.is_foot = guesses.parts_of_feet(self.description, rest, self.foot_links.ravel().tolist())
        """(links,) Whether each may touch the ground: the feet, their parts and the supports."""
        self.is_foot[[self.links[name] for name in self.supports]] = True
        half_range = np.where(self.limited, (self.upper - self.lower) / 2, np.where(self.slides, 1.0, np.pi))
        usual_travel = half_range if self.fixed_base else np.minimum(half_range / 2, 0.5)
        self.travel = per_joint(travel, self.joint_names, usual_travel, f"{KEY}.travel")
        self.motor = motor(self)
        if notes := placeholder_notes(self.joints, self.motor.max_torque, self.mass, self.size):
            self.description = replace(self.description, notes=(*self.description.notes, *notes))
        self.body = Body(
            description=self.description,
            fixed_base=self.fixed_base,
            rest=rest,
            self_collision=self_collision,
            loops=self.loops(),
            num_motors=len(self.joints),
        )
        self.guesses: Mapping[str, Guess[Any]] = {**draft.guessed, **self.motor.guesses}
        """What stands in for each key that was left null."""
        self.motor.freeze()
        self.freeze()

    def with_scene(self, scene: Scene) -> Self:
        return self._replace(scene=scene)

    def with_hand(self, hand: Hand, description: Description, pose: np.ndarray) -> Self:
        """`description` has the fingers' convex parts, and `pose` is the new rest pose."""
        body = replace(self.body, description=description, rest=pose, grips=hand.gripper is not None)
        return self._replace(
            hand=hand, description=description, body=body, pose=pose, rest=self.actuated(pose)
        )

    def with_guesses(self, more: Mapping[str, Guess[Any]]) -> Self:
        return self._replace(guesses={**self.guesses, **more})

    def with_legs(self, legs: Legs) -> Self:
        return self._replace(legs=legs)

    def with_physics(self, description: Description, physics: Physics) -> Self:
        """`description` has the same links and joints, but may lack collision shapes."""
        body = replace(self.body, description=description)
        return self._replace(description=description, physics=physics, body=body, legs=self.legs)

    @functools.cached_property
    def legs(self) -> Legs:
        return measure_legs(self.description, self.pose, self.size, self.foot_links[0], self.supports)

    def appearance(self) -> Description:
        """The description with its visual shapes, which training neither checks nor loads."""
        drawn = frame.turned(self._read(inertia_from_file=False, visuals=True), self._rpy, self._moved_origin)
        return with_locked(drawn, self.locked)

    def rest_state(self, num_envs: int) -> State:
        """Where an episode starts, before any randomiser."""
        state = State.at_origin(num_envs, 1 + len(self.scene.objects), len(self.pose))
        rotation, position = self._start_frame[:3, :3], self._start_frame[:3, 3]
        state.position[:, 0], state.rotation[:, 0] = position - rotation @ self.base_origin, rotation
        state.joint_positions[:] = self.pose
        return state

    def describe_frame(self) -> dict[str, Any]:
        """The frame that readings and goals are in, for a real robot to copy."""
        return {
            "link": self.description.links[0].name,
            "formula": "point = rotation(rpy) @ point_in_link - origin",
            "rpy": list(self._rpy),
            "origin": (self._moved_origin + self.base_origin).tolist(),
        }

    def loops(self) -> list[Loop]:
        """The joints that close linkages."""
        return []

    def position_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The names of a position action's entries, and the `offset` and `matrix` that make it targets."""
        reach = np.where(self.wheels, self.max_speed, self.travel)
        return self.joint_names, np.where(self.wheels, 0.0, self.rest), np.diag(reach)

    def target_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest targets that a position action may give."""
        return self.lower, self.upper

    def report(self) -> None:
        """Say what was repaired and guessed in a user's robot and objects, once in a process."""
        for name, prop in self.scene.objects.items():
            for note in prop.description.notes:
                _say(self.path.name, logging.WARNING, f"env.objects.{name}: {note}")
        if self._packaged:
            return
        for note in self.description.notes:
            _say(self.path.name, logging.WARNING, f"{self.path.name}: {note}")
        for verb, joints in (("Held by servos", self.held), ("Locked", self.locked)):
            if joints:
                self.say(f"{verb} at the rest pose: {listed(list(joints))}")
        by_reason: dict[str, list[str]] = {}
        for key, guess in self.guesses.items():
            by_reason.setdefault(guess.reason, []).append(f"{key}={_brief(guess.value)}")
        for reason, settings in by_reason.items():
            _say(self.path.name, logging.INFO, f"Guessed {', '.join(settings)}: {reason}")

    def say(self, message: str) -> None:
        """Once in a process."""
        _say(self.path.name, logging.INFO, message)

    # What follows is for a subclass whose mechanism settles these itself.

    def _read(self, inertia_from_file: bool, visuals: bool) -> Description:
        return read_urdf(self.path, inertia_from_file=inertia_from_file, visuals=visuals, limits=self._limits)

    def _draft(self, description: Description, fixed_base: bool | None, rpy: list[float] | None) -> Draft:
        return Draft(description, fixed_base, rpy)

    def _free_joints(self, description: Description) -> list[str]:
        return rolling.free_joints(description)

    def _choose_pose(self, draft: Draft, given: PerJoint) -> np.ndarray:
        return draft.choose_pose(given)

    def _choose_feet(self, draft: Draft, patterns: list[str] | None) -> dict[str, list[int]]:
        return draft.choose_feet(patterns, self.pose)


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        value = np.array(list(value.values()))
    if isinstance(value, np.ndarray):
        low, high = f"{value.min():.3g}", f"{value.max():.3g}"
        return low if low == high else f"({low} to {high})"
    if isinstance(value, list):
        return f"[{','.join(part if isinstance(part, str) else f'{part:.5g}' for part in value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


@functools.cache
def _say(file_name: str, level: int, message: str) -> None:
    """By name and not by path, so that a run's copy of a robot does not repeat what its original said."""
    log.log(level, "%s", message)
