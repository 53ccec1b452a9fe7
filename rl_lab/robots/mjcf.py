"""A robot, or a whole scene, from an MJCF."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Description
from rl_lab.physics.engine import Loop, Physics, Prop, Scene
from rl_lab.physics.mujoco.parts import mujoco, pose_of, source_of
from rl_lab.physics.records import State
from rl_lab.robots.model.mjcf.draft import MjcfDraft, positions_in_file
from rl_lab.robots.model.mjcf.options import physics_of
from rl_lab.robots.model.mjcf.reader import read_mjcf
from rl_lab.robots.robot import Robot


class MjcfRobot(Robot):
    """The bodies that an MJCF's actuators drive. A null key takes the file's value, and only then a guess.

    keyframe: The rest pose and the start. Null takes one called home or stand, or else the first.
    self_collision: True keeps the file's contacts within the robot, and false removes them.
    """

    def __init__(
        self,
        physics: Physics,
        mjcf: Path | None,
        /,
        *,
        keyframe: str | None = None,
        self_collision: bool = True,
        **settings: Any,
    ) -> None:
        if mjcf is None:
            raise UserError("env.mjcf: give the path of your robot's MJCF, as in env.mjcf=scene.xml.")
        self._keyframe, self.physics = keyframe, physics
        super().__init__(physics, mjcf, self_collision=self_collision, **settings)

    def with_scene(self, scene: Scene) -> Self:
        """The file's own objects follow those of `env.objects`."""
        own = self._source.objects
        if twice := sorted(own.keys() & scene.objects.keys()):
            raise UserError(f"env.objects.{twice[0]}: the MJCF has an object of this name. Give it another.")
        if own and scene.ground:
            raise UserError(
                f"env.terrain: the MJCF's object '{min(own)}' needs level ground. Set env/terrain=flat."
            )
        props = {name: Prop(description, fixed=False) for name, description in own.items()}
        return super().with_scene(Scene(scene.ground, {**scene.objects, **props}))

    def rest_state(self, num_envs: int) -> State:
        state, source = super().rest_state(num_envs), self._source
        for column, name in enumerate(self.scene.objects, 1):
            if name in source.objects:
                pose = pose_of(source.start, name)
                state.position[:, column] = pose[:3, 3] - (0, 0, source.floor_height)
                state.rotation[:, column] = pose[:3, :3]
        return state

    def loops(self) -> list[Loop]:
        model, loops = self._source.model, []
        closes = np.isin(model.eq_type, (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD))
        for index in np.flatnonzero(closes & model.eq_active0):
            ends = [model.eq_obj1id[index], model.eq_obj2id[index]]
            points = model.eq_data[index, :6].reshape(2, 3)
            if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE:
                ends, points = model.site_bodyid[ends], model.site_pos[ends]
            first, second = (self.links.get(model.body(end).name) for end in ends)
            if first is not None and second is not None:
                loops.append(Loop(first, tuple(points[0]), second, tuple(points[1])))
        return loops

    def position_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """A zero action gives the keyframe's controls, which may differ from its pose to bear a load."""
        names, offset, matrix = super().position_map()
        source, at_keyframe = self._source, self._at_keyframe()
        for place, joint in enumerate(self.joints):
            if not (actuator := joint.actuator) or self.wheels[place]:
                continue
            in_keyframe = (source.start.ctrl[actuator.control] - actuator.offset) / actuator.scale
            if actuator.kind == "direct":
                offset[place] = np.clip(in_keyframe, actuator.lower, actuator.upper)
                matrix[place, place] = max(actuator.upper - offset[place], offset[place] - actuator.lower)
            elif actuator.kind == "position" and at_keyframe:
                offset[place] = in_keyframe
        return names, offset, matrix

    def target_range(self) -> tuple[np.ndarray, np.ndarray]:
        """An actuator's `ctrlrange`, within any `limits` that were given."""
        lower, upper, view = self.lower.copy(), self.upper.copy(), self._source.view
        for place, joint in enumerate(self.joints):
            actuator, as_read = joint.actuator, view.movable[view.joint_index[joint.name]]
            if not actuator or actuator.kind == "torque":
                continue
            if (joint.lower, joint.upper) == (as_read.lower, as_read.upper) and math.isfinite(actuator.upper):
                lower[place], upper[place] = actuator.lower, actuator.upper
            else:
                lower[place], upper[place] = np.clip(
                    (lower[place], upper[place]), actuator.lower, actuator.upper
                )
        return lower, upper

    def _at_keyframe(self) -> bool:
        """Whether the rest pose is that of a keyframe which gives controls."""
        key = self._source.keyframe and self._source.spec.key(self._source.keyframe)
        if not key or not np.any(key.ctrl):
            return False
        in_file = positions_in_file(self.description, self._source)
        leaders = [not joint.mimic for joint in self.description.movable]
        return bool(np.allclose(self.pose[leaders], in_file[leaders], rtol=0, atol=1e-6))

    def _read(self, inertia_from_file: bool, visuals: bool) -> Description:
        description = read_mjcf(
            self.path,
            keyframe=self._keyframe,
            inertia_from_file=inertia_from_file or visuals,
            visuals=visuals,
            limits=self._limits,
        )
        notes = [
            f"env.physics.{name}={given:g} replaces the file's {own:g}."
            for name, own in physics_of(source_of(description).spec).items()
            if (given := getattr(self.physics, name)) != own and name != "friction"
        ]
        if self.physics.friction != 1:
            notes.append(f"env.physics.friction={self.physics.friction:g} multiplies the file's.")
        return replace(description, notes=(*description.notes, *notes))

    def _draft(self, description: Description, fixed_base: bool | None, rpy: list[float] | None) -> MjcfDraft:
        self._source = source_of(description)
        return MjcfDraft(description, self._source, fixed_base, rpy)
