"""A robot that is quicker to simulate, for training. Evaluation keeps the whole one."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.robots.robot import Robot

KEY = "env.curriculum.simplified"
LONGEST_STEP = 0.09
"""In units of sqrt(L / g), for a leg of length L. The guessed gains are stable up to 0.105."""


@dataclass(frozen=True, kw_only=True)
class Simplified:
    """Shortcuts in the physics of training. Sensors, actions and gains stay the same.

    time_step: The longest physics step, in seconds. The control period is divided into as few as that allows.
        `auto` suits the legs' length, and null keeps `env.physics.time_step`.
    feet_only: Only feet and supports collide, so end an episode by its tilt or height.
    """

    time_step: Annotated[float, Field(ge=1e-5, le=0.05)] | Literal["auto"] | None = "auto"
    feet_only: bool = True

    def repeat(self, robot: Robot, period: float) -> int:
        """Physics steps in one control step."""
        longest = self.time_step or robot.physics.time_step
        if longest == "auto":
            longest = max(LONGEST_STEP * robot.legs.seconds, robot.physics.time_step)
        return math.ceil(period / longest - 1e-9)

    def applied_to(self, robot: Robot, period: float) -> Robot:
        description = robot.description
        if description.source and description.source.complete:
            description = replace(description, source=None)
        if self.feet_only:
            links = [
                link if is_foot else replace(link, collisions=())
                for link, is_foot in zip(description.links, robot.is_foot, strict=True)
            ]
            description = replace(description, links=tuple(links))
        physics = replace(robot.physics, time_step=period / self.repeat(robot, period))
        return robot.with_physics(description, physics)

    def announce(self, robot: Robot, period: float) -> None:
        """Say what will differ, and refuse what cannot."""
        if self.feet_only and not robot.feet:
            raise UserError(f"{KEY}.feet_only=true: this robot has no feet. Set it to false.")
        changes, step = [], period / self.repeat(robot, period)
        if not math.isclose(step, robot.physics.time_step):
            changes.append(f"a time step of {step:.3g} s, not {robot.physics.time_step:g}")
        if self.feet_only:
            changes.append("collisions only at its feet")
        if changes:
            robot.say(f"It trains with {'; '.join(changes)} ({KEY}). Evaluation has none of this.")
