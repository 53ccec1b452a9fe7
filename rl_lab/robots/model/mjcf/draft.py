"""The keys of `env.robot` that an MJCF answers itself: its actuators, its keyframe and where it stands."""

from dataclasses import replace

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Description, Frame, Source
from rl_lab.physics.mujoco.parts import output_of, transform
from rl_lab.robots.model.draft import KEY, Draft
from rl_lab.robots.model.guesses import Guess, frame
from rl_lab.robots.model.guesses.limbs import neutral_pose
from rl_lab.robots.model.names import PerJoint

_UPRIGHT = 0.7
"""The cosine of the most tilt at which a frame's z axis still counts as up."""


class MjcfDraft(Draft):
    """`at_keyframe` tells whether the rest pose is the keyframe's, whose height then holds too."""

    def __init__(
        self, description: Description, source: Source, fixed_base: bool | None, rpy: list[float] | None
    ) -> None:
        self._source, self.at_keyframe = source, False
        self._stays_bolted = description.anchored and fixed_base is not False
        turn = list(Frame.of(source.base).rpy)
        if not self._stays_bolted:
            if source.base[2, 2] > _UPRIGHT:
                turn = [0.0, 0.0, 0.0]
            turn[2] += frame.yaw_to_face_x(frame.turned(description, turn))
        super().__init__(description, fixed_base, turn if rpy is None else rpy)
        if rpy is None and any(turn):
            reason = "the file mounts it so" if self._stays_bolted else "so it faces x, with z up"
            self.guessed[f"{KEY}.rpy"] = Guess(turn, reason)

    def choose_joints(self, patterns: list[str] | None, idle: list[str]) -> None:
        """By default those that actuators drive, in the order of MuJoCo's `ctrl`."""
        controls = {
            joint.actuator.control: joint.name for joint in self.description.movable if joint.actuator
        }
        if not controls:
            return super().choose_joints(patterns, idle)
        super().choose_joints(patterns or [name for _, name in sorted(controls.items())], [])
        passive = [name for name in self.actuated if self._joint(name).effort == 0]
        return self._change_joints("effort", dict.fromkeys(passive, np.inf))

    def override_joints(self, field: str, given: PerJoint, name: str) -> None:
        if field == "velocity" and given is not None:
            raise UserError(f"{KEY}.{name}={given}: an MJCF's joints have no speed limit. Remove the key.")
        super().override_joints(field, given, name)

    def choose_max_speed(self, given: PerJoint) -> np.ndarray:
        speeds = super().choose_max_speed(given)
        for place, name in enumerate(self.actuated):
            actuator = self._joint(name).actuator
            if given is None and actuator and actuator.kind in ("velocity", "direct"):
                most = max(-actuator.lower, actuator.upper)
                speeds[place] = most if np.isfinite(most) else speeds[place]
        return speeds

    def choose_base(self, fixed: bool | None, given: str | None) -> None:
        base, anchored = self.description.links[0].name, self.description.anchored
        if fixed is False and base not in self._source.roots:
            raise UserError(
                f"{KEY}.fixed_base=false: '{self._source.roots[0]}' is joined to the world itself. "
                "Remove the key, or put the robot in one body with a <freejoint/>."
            )
        trunk = np.flatnonzero(~self.description.moves.any(axis=0))
        if given is None and not any(self.description.links[link].collisions for link in trunk):
            given = "link"  # Where only the feet collide, the body's middle is unknown.
        super().choose_base(anchored if fixed is None else fixed, given)

    def choose_wheels(self, patterns: list[str] | None) -> None:
        """An actuator says whether it takes an angle or a speed. Only a torque motor leaves that open."""
        super().choose_wheels(patterns)
        if patterns is not None:
            return
        for place, name in enumerate(self.actuated):
            actuator = self._joint(name).actuator
            if actuator and actuator.kind != "torque":
                self.wheels[place] = actuator.kind == "velocity"
        if guess := self.guessed.pop(f"{KEY}.wheels", None):
            names = np.array(self.actuated)[self.wheels].tolist()
            self.guessed[f"{KEY}.wheels"] = Guess(names, guess.reason)

    def choose_pose(self, given: PerJoint) -> np.ndarray:
        key, keyframe = f"{KEY}.pose", self._source.keyframe
        positions = positions_in_file(self.description, self._source)
        if keyframe and given is None:
            self.at_keyframe = True
            return self.guessed.adopt(key, Guess(positions, f"it is the keyframe '{keyframe}'"))
        if keyframe and isinstance(given, dict):  # Joints that it leaves out stay as in the keyframe.
            index, named = self.description.joint_index, self._by_name(given, key)
            changed = {name: value for name, value in named.items() if value != positions[index[name]]}
            self.at_keyframe, rows = not changed, [index[name] for name in changed]
            positions[rows] = super().choose_pose(changed)[rows]
            return positions
        if given is None and self.fixed_base:
            inside = [
                j.lower <= at <= j.upper for j, at in zip(self.description.movable, positions, strict=True)
            ]
            reason = "each joint is where the file draws it, or in the middle of a range that lies elsewhere"
            pose = np.where(inside, positions, neutral_pose(self.description))
            return self.guessed.adopt(key, Guess(pose, reason))
        stand_ins = [not self._source.spec.joint(joint.name) for joint in self.description.movable]
        return np.where(stand_ins, positions, super().choose_pose(given))

    def choose_start(self, pose: np.ndarray, size: float, height: float | None) -> np.ndarray:
        """Where the file puts it. A floating robot that is not in its keyframe is stood on the floor."""
        turn = Frame(rpy=(self.rpy[0], self.rpy[1], self.rpy[2])).matrix
        start = self._source.base @ turn.T @ transform(self.moved_origin + self.base_origin)
        start[2, 3] -= self._source.floor_height
        as_in_file = np.allclose(start[:3, :3], np.eye(3)) if self.fixed_base else start[2, 2] > _UPRIGHT
        if not as_in_file or not (self._stays_bolted or (self.at_keyframe and not self.fixed_base)):
            heading = 0.0 if self.fixed_base or not as_in_file else Frame.of(start).rpy[2]
            standing = super().choose_start(pose, size, None)[2, 3]
            start = Frame((start[0, 3], start[1, 3], standing), (0.0, 0.0, heading)).matrix.copy()
        if height is not None:
            start[2, 3] = height
        source = replace(self._source, mount=start @ transform(-self.base_origin))
        self.description = replace(self.description, source=source)
        return start


def positions_in_file(description: Description, source: Source) -> np.ndarray:
    """Of the movable joints, at the file's start. That of a stand-in is its actuator's length."""
    positions = []
    for joint in description.movable:
        if joint.actuator and not source.spec.joint(joint.name):
            positions.append(source.start.actuator_length[output_of(source.model, joint.actuator.control)])
        else:
            positions.append(source.start.joint(joint.name).qpos[0])
    return np.array(positions)
