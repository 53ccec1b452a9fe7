"""A robot that is quicker to simulate, for training. Evaluation keeps the whole one."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.robots.model.rigid import with_locked, with_merged
from rl_lab.robots.robot import Robot

KEY = "env.curriculum.simplified"
LONGEST_STEP = 0.09
"""In units of sqrt(L / g), for a leg of length L. The guessed gains are stable up to 0.105."""


@dataclass(frozen=True, kw_only=True)
class Simplified:
    """Shortcuts in the physics of training. Sensors, actions and gains stay the same.

    time_step: The longest physics step, in seconds. The control period is divided into as few as that allows.
        `auto` suits the legs' length, and null keeps `env.physics.time_step`.
    lock: Lock the joints that `env.robot.other_joints` holds, and merge each fixed link with its parent. A
        term can then read such a link only if it is a foot, or a sensor or a command tracks it.
    feet_only: Only feet and supports collide, so end an episode by its tilt or height.
    """

    time_step: Annotated[float, Field(ge=1e-5, le=0.05)] | Literal["auto"] | None = "auto"
    lock: bool = True
    feet_only: bool = True

    def repeat(self, robot: Robot, period: float) -> int:
        """Physics steps in one control step."""
        longest = self.time_step or robot.physics.time_step
        if longest == "auto":
            longest = max(LONGEST_STEP * robot.legs.seconds, robot.physics.time_step)
        return math.ceil(period / longest - 1e-9)

    def applied_to(self, robot: Robot, period: float, tracked_links: Collection[str]) -> Robot:
        description = robot.description
        if description.source and description.source.complete:
            description = replace(description, source=None)
        if self.feet_only:
            links = [
                link if is_foot else replace(link, collisions=())
                for link, is_foot in zip(description.links, robot.is_foot, strict=True)
            ]
            description = replace(description, links=tuple(links))
        if self.lock:
            description = with_locked(description, robot.held)
        if self.lock and not description.source and not robot.body.loops:
            feet = [
                link.name for link, is_foot in zip(description.links, robot.is_foot, strict=True) if is_foot
            ]
            description = with_merged(description, {*feet, *tracked_links})
        physics = replace(robot.physics, time_step=period / self.repeat(robot, period))
        return robot.rebuilt(description, physics)

    def announce(self, robot: Robot, period: float, has_camera: bool) -> None:
        """Say what will differ, and refuse what cannot."""
        if has_camera and self.lock:
            raise UserError(f"{KEY}.lock=true: a camera sensor draws the whole robot. Set it to false.")
        if self.feet_only and not robot.feet:
            raise UserError(f"{KEY}.feet_only=true: this robot has no feet. Set it to false.")
        changes, step = [], period / self.repeat(robot, period)
        if not math.isclose(step, robot.physics.time_step):
            changes.append(f"a time step of {step:.3g} s, not {robot.physics.time_step:g}")
        if self.lock and robot.held:
            changes.append(f"its {len(robot.held)} held joints locked")
        if self.feet_only:
            changes.append("collisions only at its feet")
        if changes:
            robot.say(f"It trains with {'; '.join(changes)} ({KEY}). Evaluation has none of this.")
