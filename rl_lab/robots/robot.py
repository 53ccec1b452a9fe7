"""A robot as a config chooses it: the user's keys first, then its URDF, then a guess."""

import functools
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pybullet_data

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import Positive
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.physics.engine import FLAT, Body, Loop, Physics
from rl_lab.robots.model import guesses
from rl_lab.robots.model.guesses import Guess, frame, rolling
from rl_lab.robots.model.guesses.limbs import neutral_pose
from rl_lab.robots.model.legs import Legs
from rl_lab.robots.model.names import NonNegativePerJoint, PerJoint, PositivePerJoint, per_joint, select
from rl_lab.robots.model.settings import Vector
from rl_lab.robots.model.urdf.document import listed
from rl_lab.robots.model.urdf.reader import read_urdf
from rl_lab.robots.motors import Motor, PdMotor

log = logging.getLogger(__name__)

MODELS = Path(pybullet_data.getDataPath())
PACKAGED_MODELS = ("a1/a1.urdf", "quadruped/minitaur.urdf")
_CLEARANCE = 0.002
_KEY = "env.robot"


class Robot:
    """Any robot that a URDF describes. Its x axis points forward and its z axis up.

    A per-joint setting is one number, a list in the order of `joints`, or a mapping from names to numbers.
    Wherever a joint or link is named, a pattern such as `*_knee` works too.

    model: A URDF in `pybullet_data`, used unless `env.urdf` is given.
    joints: The actuated joints, in the action's order. Null takes all movable ones but rollers, casters and
        those that mimic another, which become independent if they are named in full. Others swing freely.
    limits: In place of the URDF's limits and soft limits: a mapping from joints to `[lower, upper]`, or to
        null for none. Equal limits lock a joint.
    pose: The rest pose, per joint; a mapping may name unactuated joints too. Those that it leaves out rest at
        zero, or in the middle of a range that zero is not inside. Null looks for a pose that stands.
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
        sliding joint. Null is none.
    """

    foot_tip = np.zeros(3)
    """Where a foot is, in its link's frame."""
    scene = FLAT
    """The ground and the objects, which its env sets."""

    def __init__(
        self,
        physics: Physics,
        urdf: Path | None,
        *,
        model: str | None = None,
        joints: list[str] | None = None,
        limits: dict[str, list[float] | None] | None = None,
        pose: PerJoint = None,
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
    ) -> None:
        if urdf is None and model is None:
            raise UserError("env.urdf: give the path of your robot's URDF, as in env.urdf=my_robot.urdf.")
        self.physics, self.path = physics, urdf or MODELS / str(model)
        self._packaged = urdf is None and model in PACKAGED_MODELS
        self.guesses: dict[str, Guess[Any]] = {}
        """What stands in for each key that was left null."""
        self._limits = limits
        description = read_urdf(self.path, inertia_from_file=inertia_from_file, visuals=False, limits=limits)
        if rpy is None:
            guess = guesses.guess_rpy(description, fixed_base)
            rpy = self.adopt(f"{_KEY}.rpy", guess) if any(guess.value) else guess.value
        self._rpy, self.description = rpy, frame.turned(description, rpy)
        self._choose_joints(joints)
        self._override_joints("velocity", speed_limit, "speed_limit")
        self._override_joints("damping", joint_damping, "joint_damping")
        self._override_joints("friction", joint_friction, "joint_friction")
        self._override_joints("armature", armature, "armature")
        self._choose_max_speed(max_speed)
        if fixed_base is None:
            fixed_base = self.adopt(f"{_KEY}.fixed_base", guesses.guess_fixed_base(self.description))
        self.fixed_base = bool(fixed_base)
        self._choose_base_frame(base_frame)
        self._choose_wheels(wheels)

        self.pose = self.description.with_mimics(self._choose_pose(pose))
        """Of all the movable joints, as the engine takes them. `rest` is that of the actuated ones."""
        self.rest = self.actuated(self.pose)
        self.size = size or self._measure()
        self.footprint = self.size / 3
        """How far around the base the ground counts as local."""
        standing = self._standing_height() + self.base_origin[2]
        self.start = (0.0, 0.0, float(standing) if height is None else height)

        self.supports = self._choose_supports(supports)
        self.links, self.mass = self.description.link_index, self.description.mass
        self.feet = self._choose_feet(feet)
        self.foot_links = np.array(list(self.feet.values()), int).T if self.feet else np.empty((1, 0), int)
        """(links of a foot, feet)"""
        self.is_foot = guesses.parts_of_feet(self.description, self.pose, self.foot_links.ravel().tolist())
        """(links,) Whether each may touch the ground: the feet, their parts and the supports."""
        self.is_foot[[self.links[name] for name in self.supports]] = True
        self.tracked: list[int] = [0, *self.foot_links.ravel().tolist()]
        """The links whose frames a snapshot holds: the base, the feet, then those asked for."""

        half_range = np.where(self.limited, (self.upper - self.lower) / 2, np.where(self.slides, 1.0, np.pi))
        usual_travel = half_range if self.fixed_base else np.minimum(half_range / 2, 0.5)
        self.travel = per_joint(travel, self.joint_names, usual_travel, f"{_KEY}.travel")
        self.body = Body(
            description=self.description,
            fixed_base=self.fixed_base,
            rest=self.pose,
            self_collision=self_collision,
            loops=self.loops(),
        )
        self.motor = motor(self)

    @functools.cached_property
    def legs(self) -> Legs:
        return Legs(self)

    def appearance(self) -> Description:
        """The description with its visual shapes, which training neither checks nor loads."""
        description = read_urdf(self.path, inertia_from_file=False, limits=self._limits)
        return frame.turned(description, self._rpy, self._moved_origin)

    def describe_frame(self) -> dict[str, Any]:
        """The frame that readings and goals are in, for a real robot to copy."""
        return {
            "link": self.description.links[0].name,
            "formula": "point = rotation(rpy) @ point_in_link - origin",
            "rpy": list(self._rpy),
            "origin": (self._moved_origin + self.base_origin).tolist(),
        }

    def actuated(self, values: np.ndarray) -> np.ndarray:
        """The actuated joints' entries, in their order and directions, of values for all movable joints."""
        return values.take(self.indices, axis=-1) * self.directions

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `actuated`, with zero for the other joints."""
        spread = np.zeros((*values.shape[:-1], len(self.description.movable)))
        spread[..., self.indices] = values * self.directions
        return spread

    def track(self, link: str) -> None:
        """Have snapshots take this link's frame from the engine."""
        if self.links[link] not in self.tracked:
            self.tracked.append(self.links[link])

    def loops(self) -> list[Loop]:
        """The joints that close linkages."""
        return []

    def channels(self, turning: str, sliding: str) -> list[Channel]:
        """One channel for each actuated joint, in the unit that suits its kind."""
        return [Channel(joint.name, sliding if joint.slides else turning) for joint in self.joints]

    def position_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The names of a position action's entries, and the `offset` and `matrix` that make it targets."""
        reach = np.where(self.wheels, self.max_speed, self.travel)
        return self.joint_names, np.where(self.wheels, 0.0, self.rest), np.diag(reach)

    def adopt(self, key: str, guess: Guess[Any]) -> Any:
        """Record that a guess stands in for `key`, and return its value."""
        self.guesses[key] = guess
        return guess.value

    def per_joint(
        self, key: str, given: PerJoint, guessed: np.ndarray, reason: str, in_file: np.ndarray | bool = False
    ) -> np.ndarray:
        """A per-joint setting, with `guessed` for the joints that it leaves out. `in_file` are no guesses."""
        values = per_joint(given, self.joint_names, np.full(len(guessed), np.nan), key)
        left = np.isnan(values)
        if (left & ~np.asarray(in_file)).any():
            self.adopt(key, Guess(np.where(left, guessed, values), reason))
        return np.where(left, guessed, values)

    def report(self) -> None:
        """Say what was repaired and guessed in a user's robot and objects, once in a process."""
        for name, prop in self.scene.objects.items():
            for note in prop.description.notes:
                _say(self.path.name, logging.WARNING, f"env.objects.{name}: {note}")
        if self._packaged:
            return
        for note in self.description.notes:
            _say(self.path.name, logging.WARNING, f"{self.path.name}: {note}")
        by_reason: dict[str, list[str]] = {}
        for key, guess in self.guesses.items():
            by_reason.setdefault(guess.reason, []).append(f"{key}={_brief(guess.value)}")
        for reason, settings in by_reason.items():
            _say(self.path.name, logging.INFO, f"Guessed {', '.join(settings)}: {reason}")

    def _choose_joints(self, patterns: list[str] | None) -> None:
        key, description = f"{_KEY}.joints", self.description
        movable, free = list(description.joint_index), guesses.actuated_joints(description)
        idle = self._free_joints()
        self.joint_names = [name for name in free if name not in idle] if patterns is None else []
        if idle and patterns is None:
            reason = f"rollers and casters turn freely: {listed(idle)}"
            self.adopt(key, Guess(self.joint_names, reason))
        for pattern in patterns or []:
            matches = select([pattern], movable, key, "movable joint")
            leaders = [name for name in matches if name in free] or matches
            self.joint_names += [name for name in leaders if name not in self.joint_names]
        if not self.joint_names:
            raise UserError(f"{key}: no joint is actuated. The movable ones: {', '.join(movable) or 'none'}.")
        self.indices = np.array([description.joint_index[name] for name in self.joint_names])
        self.description = rolling.without_motors(
            description, [name for name in idle if name not in self.joint_names]
        )
        self._change_joints("mimic", {name: None for name in self.joint_names if name not in free})
        self.slides = np.array([joint.slides for joint in self.joints])
        self.lower = np.array([joint.lower for joint in self.joints])
        self.upper = np.array([joint.upper for joint in self.joints])
        self.limited = np.array([joint.limited for joint in self.joints])
        self.directions = np.ones(len(self.joints))

    def _free_joints(self) -> list[str]:
        return rolling.free_joints(self.description)

    def _choose_base_frame(self, given: str | None) -> None:
        if given is None:
            guess = guesses.guess_base_frame(self.description, self.fixed_base)
            given = guess.value if guess.value == "link" else self.adopt(f"{_KEY}.base_frame", guess)
        self._moved_origin = np.zeros(3)
        if given == "body":
            if not any(link.collisions for link in self.description.links):
                raise UserError(f"{_KEY}.base_frame=body: no link has a <collision> shape. Give link.")
            self._moved_origin = frame.middle_of_body(self.description)
            self.description = frame.turned(self.description, [0.0, 0.0, 0.0], self._moved_origin)
        centre = self.description.links[0].inertial.origin.xyz
        self.base_origin = np.array(centre) if given == "centre_of_mass" else np.zeros(3)
        """Of the base's frame, in the base link's."""

    def _measure(self) -> float:
        if self._moved_origin.any():  # Other links' frames may be as far off.
            return float(np.ptp(frame.box_around(self.description, self.pose), axis=0).max())
        return mechanics.extent(self.description, self.pose)

    def _by_name(self, given: PerJoint, key: str) -> dict[str, float]:
        """A per-joint setting whose mapping may name any movable joint."""
        if isinstance(given, dict):
            movable = list(self.description.joint_index)
            return {
                name: value
                for pattern, value in given.items()
                for name in select([pattern], movable, key, "movable joint")
            }
        if given is None:
            return {}
        values = per_joint(given, self.joint_names, np.zeros(len(self.joints)), key)
        return dict(zip(self.joint_names, values.tolist(), strict=True))

    def _override_joints(self, field: str, given: PerJoint, name: str) -> None:
        self._change_joints(field, self._by_name(given, f"{_KEY}.{name}"))

    def _change_joints(self, field: str, values: dict[str, Any]) -> None:
        self.description = _with_joint_values(self.description, field, values)
        self.joints = [self.description.movable[index] for index in self.indices]

    def _choose_max_speed(self, given: PerJoint) -> None:
        limits = np.array([joint.velocity for joint in self.joints])
        self.max_speed = per_joint(given, self.joint_names, np.minimum(limits, 10.0), f"{_KEY}.max_speed")
        # A speed that the user asks for beats the file's limit.
        speeds = zip(self.joint_names, self.max_speed.tolist(), limits, strict=True)
        self._change_joints("velocity", {name: speed for name, speed, limit in speeds if speed > limit})

    def _choose_wheels(self, patterns: list[str] | None) -> None:
        key = f"{_KEY}.wheels"
        if patterns is not None:
            names = select(patterns, self.joint_names, key, "actuated joint")
        else:
            guess = guesses.guess_wheels(self.description)
            names = [name for name in guess.value if name in self.joint_names and not self.fixed_base]
            if names:
                self.adopt(key, Guess(names, guess.reason))
        self.wheels, self.has_wheels = np.isin(self.joint_names, names), bool(names)
        if (stopped := self.wheels & self.limited).any():
            raise UserError(
                f"{key}={patterns}: '{self.joint_names[stopped.argmax()]}' has limits, so it cannot roll. "
                'Leave it out, or make its type "continuous" in the URDF.'
            )

    def _choose_pose(self, given: PerJoint) -> np.ndarray:
        key, movable = f"{_KEY}.pose", self.description.movable
        if given is None:
            return self.adopt(key, guesses.guess_pose(self.description, self.fixed_base))
        chosen = self._by_name(given, key)
        for joint in movable:
            if (
                joint.name in chosen
                and not joint.mimic
                and not joint.lower <= chosen[joint.name] <= joint.upper
            ):
                unit = "metres" if joint.slides else "radians"
                raise UserError(
                    f"{key}: {chosen[joint.name]} is beyond the limits of '{joint.name}'. "
                    f"Give {joint.lower:.4g} to {joint.upper:.4g}, in {unit}, or widen {_KEY}.limits."
                )
        neutral = neutral_pose(self.description)
        return np.array(
            [chosen.get(joint.name, angle) for joint, angle in zip(movable, neutral, strict=True)]
        )

    def _standing_height(self) -> float:
        """Of the base link's origin, with the lowest point just clear of the ground."""
        points = mechanics.lowest_points(self.description, self.pose)
        if self.fixed_base:  # An arm sags a little, and must not start on the ground.
            points = points - 0.05 * self.size * self.description.moves.any(axis=0)
        lowest = points.min()
        if np.isinf(lowest):
            if not self.fixed_base:
                raise UserError(
                    "env.urdf: no link has a <collision> shape, so the robot would fall through the ground. "
                    "Add some, or set env.robot.fixed_base=true."
                )
            lowest = self.description.forward_kinematics(self.pose)[:, 2, 3].min()
        return _CLEARANCE - lowest

    def _choose_feet(self, patterns: list[str] | None) -> dict[str, list[int]]:
        """Each foot's name and links. The first link gives its position."""
        if patterns is not None:
            names = select(patterns, list(self.links), f"{_KEY}.feet", "link")
        elif self.fixed_base:
            names = []
        else:
            names = self.adopt(f"{_KEY}.feet", guesses.guess_feet(self.description, self.pose))
        feet = {
            name: [self.links[name], *guesses.rollers_of(self.description, self.links[name])]
            for name in names
        }
        most = max(map(len, feet.values()), default=0)
        return {name: links + links[:1] * (most - len(links)) for name, links in feet.items()}

    def _choose_supports(self, patterns: list[str] | None) -> list[str]:
        """A skid that is one shape of a link becomes a link of the description, if it is chosen."""
        key, split = f"{_KEY}.supports", self.description
        names: list[str] = []
        if self.has_wheels and not self.fixed_base:
            split, names = rolling.with_skids(self.description, self.pose, self.size)
        if patterns is not None:
            names = select(patterns, list(split.link_index), key, "link")
        elif names:
            self.adopt(key, Guess(names, "it rests on these skids or casters as well as on its wheels"))
        if any(name not in self.description.link_index for name in names):
            self.description = split
        return names


def _with_joint_values(description: Description, field: str, values: dict[str, Any]) -> Description:
    if not values:
        return description
    joints = [replace(j, **{field: values[j.name]}) if j.name in values else j for j in description.joints]
    return replace(description, joints=tuple(joints))


def _brief(value: Any) -> str:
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
