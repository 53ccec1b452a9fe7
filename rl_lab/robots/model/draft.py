"""Settles the keys of `env.robot` one by one: the user's value first, then the file's, then a guess."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rl_lab.core.errors import UserError, listed
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description, Frame, Joint
from rl_lab.robots.model import guesses
from rl_lab.robots.model.guesses import Guess, Guesses, frame, rolling
from rl_lab.robots.model.guesses.biped import KNEE_BEND, with_bent_knees
from rl_lab.robots.model.guesses.limbs import legs, neutral_pose
from rl_lab.robots.model.locking import with_locked
from rl_lab.robots.model.names import PerJoint, per_joint, select

KEY = "env.robot"
_CLEARANCE = 0.002

Undriven = Literal["free", "hold", "lock"]


class Draft:
    """A robot while it is being built. Each choice needs those above it, and may replace `description`."""

    def __init__(self, description: Description, fixed_base: bool | None, rpy: list[float] | None) -> None:
        self.guessed = Guesses()
        if rpy is None:
            guess = guesses.guess_rpy(description, fixed_base)
            rpy = self.guessed.adopt(f"{KEY}.rpy", guess) if any(guess.value) else guess.value
        self.rpy, self.description = rpy, frame.turned(description, rpy)

    def leg_joints(self) -> list[str]:
        """Without a waist, which both legs share."""
        joints = [self.description.movable[index] for leg in legs(self.description) for index in leg.own]
        if not joints:
            raise UserError(
                f"{KEY}.joints=legs: no legs were found. Check {KEY}.rpy, or name the joints, as in "
                f"'{KEY}.joints=[*hip*,*knee*]'. The movable ones: "
                f"{listed(list(self.description.joint_index), 12)}."
            )
        names = [joint.name for joint in joints if not joint.mimic]
        return self.guessed.adopt(f"{KEY}.joints", Guess(names, "they are those of its legs"))

    def choose_joints(self, patterns: list[str] | None, idle: list[str]) -> None:
        """`idle` are those that turn freely unless they are named."""
        key = f"{KEY}.joints"
        movable, independent = list(self.description.joint_index), guesses.actuated_joints(self.description)
        names = [name for name in independent if name not in idle] if patterns is None else []
        if idle and patterns is None:
            self.guessed[key] = Guess(names, f"rollers and casters turn freely: {listed(idle)}")
        for pattern in patterns or []:
            matches = select([pattern], movable, key, "movable joint")
            leaders = [name for name in matches if name in independent] or matches
            names += [name for name in leaders if name not in names]
        if not names:
            raise UserError(f"{key}: no joint is actuated. The movable ones: {', '.join(movable) or 'none'}.")
        self.actuated = names
        self.description = rolling.without_motors(self.description, [j for j in idle if j not in names])
        self._change_joints("mimic", {name: None for name in names if name not in independent})

    def override_joints(self, field: str, given: PerJoint, name: str) -> None:
        self._change_joints(field, self._by_name(given, f"{KEY}.{name}"))

    def choose_max_speed(self, given: PerJoint) -> np.ndarray:
        """A speed that the user asks for raises the file's limit."""
        limits = np.array([self._joint(name).velocity for name in self.actuated])
        speeds = per_joint(given, self.actuated, np.minimum(limits, 10.0), f"{KEY}.max_speed")
        raised = {self.actuated[joint]: float(speeds[joint]) for joint in np.flatnonzero(speeds > limits)}
        self._change_joints("velocity", raised)
        return speeds

    def choose_base(self, fixed: bool | None, given: str | None) -> None:
        """Sets how far the base link's origin is moved, and the origin of the base's frame in that link."""
        if fixed is None:
            fixed = self.guessed.adopt(f"{KEY}.fixed_base", guesses.guess_fixed_base(self.description))
        if given is None:
            guess = guesses.guess_base_frame(self.description, fixed)
            given = guess.value if guess.value == "link" else self.guessed.adopt(f"{KEY}.base_frame", guess)
        self.fixed_base, self.moved_origin, self.base_origin = fixed, np.zeros(3), np.zeros(3)
        if given == "body":
            if not any(link.collisions for link in self.description.links):
                raise UserError(f"{KEY}.base_frame=body: no link has a <collision> shape. Give link.")
            self.moved_origin = frame.middle_of_body(self.description)
            self.description = frame.turned(self.description, [0.0, 0.0, 0.0], self.moved_origin)
        elif given == "centre_of_mass":
            self.base_origin = np.array(self.description.links[0].inertial.origin.xyz)

    def choose_wheels(self, patterns: list[str] | None) -> None:
        key = f"{KEY}.wheels"
        if patterns is not None:
            names = select(patterns, self.actuated, key, "actuated joint")
        else:
            guess = guesses.guess_wheels(self.description)
            names = [name for name in guess.value if name in self.actuated and not self.fixed_base]
            if names:
                self.guessed[key] = Guess(names, guess.reason)
        for name in self.actuated:
            if name in names and self._joint(name).limited:
                raise UserError(
                    f"{key}={patterns}: '{name}' has limits, so it cannot roll. "
                    'Leave it out, or make its type "continuous" in the URDF.'
                )
        self.wheels = np.isin(self.actuated, names)

    def choose_pose(self, given: PerJoint) -> np.ndarray:
        key = f"{KEY}.pose"
        if given is None:
            return self.guessed.adopt(key, guesses.guess_pose(self.description, self.fixed_base))
        positions = np.array(neutral_pose(self.description))
        for name, position in self._by_name(given, key).items():
            joint = self._joint(name)
            if not joint.mimic and not joint.lower <= position <= joint.upper:
                unit = "metres" if joint.slides else "radians"
                raise UserError(
                    f"{key}: {position} is beyond the limits of '{name}'. "
                    f"Give {joint.lower:.4g} to {joint.upper:.4g}, in {unit}, or widen {KEY}.limits."
                )
            positions[self.description.joint_index[name]] = position
        return positions

    def bent_knees(self, pose: np.ndarray) -> dict[str, float]:
        """What must change in this pose, if it is a biped's with straight knees."""
        found = legs(self.description)
        bent = with_bent_knees(self.description, found, pose) if len(found) == 2 else pose
        changed = np.flatnonzero(np.abs(bent - pose) > 1e-3)
        if len(changed):
            reason = f"the keyframe's knees are straight, so they are bent by {KNEE_BEND} rad"
            self.guessed[f"{KEY}.pose"] = Guess(bent, reason)
        return {self.description.movable[index].name: float(bent[index]) for index in changed}

    def choose_other_joints(
        self, given: Undriven | dict[str, Undriven] | None, pose: np.ndarray
    ) -> np.ndarray:
        """Sets where each `held` and each `locked` joint is. Returns the pose without the locked ones."""
        key, description = f"{KEY}.other_joints", self.description
        others = [
            joint for joint in description.movable if joint.name not in self.actuated and not joint.mimic
        ]
        kinds = {
            joint.name: "hold" for joint in others if joint.actuator and joint.actuator.kind == "position"
        }
        if isinstance(given, dict):
            for pattern, kind in given.items():
                names = select([pattern], [joint.name for joint in others], key, "unactuated joint")
                kinds |= dict.fromkeys(names, kind)
        elif given:
            kinds = {joint.name: given for joint in others if joint.effort > 0}
        self.held, self.locked = (
            {name: float(pose[description.joint_index[name]]) for name in kinds if kinds[name] == wanted}
            for wanted in ("hold", "lock")
        )
        if passive := [name for name in self.held if self._joint(name).effort == 0]:
            raise UserError(f"{key}: no motor could hold {listed(passive)}. Give lock or free.")
        # An array would no longer line up with the joints.
        if self.locked and (guess := self.guessed.get(f"{KEY}.pose")):
            named = zip(description.movable, guess.value.tolist(), strict=True)
            by_name = {joint.name: position for joint, position in named if not joint.mimic}
            self.guessed[f"{KEY}.pose"] = Guess(by_name, guess.reason)
        self.description = with_locked(description, self.locked)
        return pose[[description.joint_index[joint.name] for joint in self.description.movable]]

    def measure(self, pose: np.ndarray) -> float:
        if self.moved_origin.any():  # Other links' frames may be as far off the body, so measure the shapes.
            return float(np.ptp(frame.box_around(self.description, pose), axis=0).max())
        return mechanics.extent(self.description, pose)

    def choose_start(self, pose: np.ndarray, size: float, height: float | None) -> np.ndarray:
        """The base's frame at the start of an episode, as a homogeneous transform."""
        standing = self.standing_height(pose, size) + self.base_origin[2]
        return Frame((0.0, 0.0, standing if height is None else height)).matrix

    def standing_height(self, pose: np.ndarray, size: float) -> float:
        """Of the base link's origin, with the lowest point just clear of the ground."""
        points = mechanics.lowest_points(self.description, pose)
        if self.fixed_base:  # An arm sags a little, and must not start on the ground.
            points = np.where(self.description.moves.any(axis=0), points - 0.05 * size, points)
        lowest = points.min()
        if np.isinf(lowest):
            if not self.fixed_base:
                raise UserError(
                    "env.robot: no link has a collision shape, so the robot would fall through the ground. "
                    "Add some, or set env.robot.fixed_base=true."
                )
            lowest = self.description.forward_kinematics(pose)[:, 2, 3].min()
        return _CLEARANCE - lowest

    def choose_supports(self, patterns: list[str] | None, pose: np.ndarray, size: float) -> list[str]:
        """A skid that is one shape of a link becomes a link of its own, if it is chosen."""
        key = f"{KEY}.supports"
        rolls = self.wheels.any() and not self.fixed_base
        split, names = rolling.with_skids(self.description, pose, size) if rolls else (self.description, [])
        if patterns is not None:
            names = select(patterns, list(split.link_index), key, "link")
        elif names:
            self.guessed[key] = Guess(names, "it rests on these skids or casters as well as on its wheels")
        if any(name not in self.description.link_index for name in names):
            self.description = split
        return names

    def choose_feet(self, patterns: list[str] | None, pose: np.ndarray) -> dict[str, list[int]]:
        """Each foot's links. The first gives its position, and is repeated so that all feet have as many."""
        links = self.description.link_index
        if patterns is not None:
            names = select(patterns, list(links), f"{KEY}.feet", "link")
        elif self.fixed_base:
            names = []
        else:
            names = self.guessed.adopt(f"{KEY}.feet", guesses.guess_feet(self.description, pose))
        found = {name: [links[name], *guesses.rollers_of(self.description, links[name])] for name in names}
        most = max(map(len, found.values()), default=0)
        for own in found.values():
            while len(own) < most:
                own.append(own[0])
        return found

    def _by_name(self, given: PerJoint, key: str) -> dict[str, float]:
        """A per-joint setting whose mapping may name any movable joint."""
        if given is None:
            return {}
        if isinstance(given, dict):
            movable = list(self.description.joint_index)
            return {
                name: value
                for pattern, value in given.items()
                for name in select([pattern], movable, key, "movable joint")
            }
        values = per_joint(given, self.actuated, np.zeros(len(self.actuated)), key)
        return dict(zip(self.actuated, values.tolist(), strict=True))

    def _joint(self, name: str) -> Joint:
        return self.description.movable[self.description.joint_index[name]]

    def _change_joints(self, field: str, values: dict[str, Any]) -> None:
        if values:
            old = self.description.joints
            joints = tuple(replace(j, **{field: values[j.name]}) if j.name in values else j for j in old)
            self.description = replace(self.description, joints=joints)
