"""The robot that the command line names, and what its log adds to its settings."""

from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.hydra.composer import Composer, Override
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.errors import UserError, listed
from rl_lab.core.settings import check
from rl_lab.data.logs.joints import JointLog
from rl_lab.data.logs.settings import DataSettings
from rl_lab.envs.robots import RobotEnv, RobotVectorEnv
from rl_lab.physics.engine import Physics
from rl_lab.robots.identification.checks import peak_speeds
from rl_lab.robots.identification.rig import columns, fittable_joints, servos
from rl_lab.robots.motors import PdMotor
from rl_lab.robots.robot import Robot

FILE_KEYS = ("urdf", "mjcf")
TIME_STEP = 0.002
"""The fit's, unless the command or an MJCF gives one. A step of h acts like an armature of h/2 times kd."""
_OTHER_KEYS = ("env", "experiment", "data.path", "data.strict")


class Subject:
    """`env` is the config's node, which `robot` is built from."""

    def __init__(self, composer: Composer, words: list[str]) -> None:
        self.composer = composer
        words = _with_env(composer, words)
        self.overrides = composer.parse(words)
        composed = composer.compose(words)
        config = composer.resolve(composed)
        Origin(config_dirs=list(map(str, composer.config_dirs))).allow_imports()
        self.option: str = composed.hydra.runtime.choices["env"]
        self.env: dict[str, Any] = config["env"]
        self.data = DataSettings(**check(DataSettings, config["data"], "data"))
        self.robot = robot = self._build()
        self.joints = fittable_joints(robot)
        if not self.joints or not isinstance(robot.motor, PdMotor):
            raise UserError(
                f"env={self.option}: identify fits joints with PD position control, outside closed linkages, "
                "and this robot has none."
            )
        self.time_step = min(TIME_STEP, robot.physics.time_step)
        typed = [override.key_or_group for override in self.overrides]
        if "env.physics.time_step" in typed or self.env.get("mjcf"):
            self.time_step = robot.physics.time_step
        self.on_a_stand = bool(self.env["robot"].get("fixed_base")) and self._stands_on_its_own()
        """Whether its base was fixed only for the log."""

    def own_config_dirs(self) -> list[Path]:
        """The user's folders, if the env is one of theirs."""
        folders = self.composer.config_dirs
        own = any((folder / "env" / f"{self.option}.yaml").is_file() for folder in folders)
        return folders if own and self.option != "identified" else []

    def adopt_gains(self, log: JointLog) -> list[str]:
        """A log's own gains stand in for null ones, and must agree with those that were given."""
        notes, node = [], self.env["robot"].setdefault("motor", {})
        for name, logged in log.gains.items():
            key, ours = f"env.robot.motor.{name}", getattr(self.robot.motor, name).copy()
            theirs = per_joint_setting(log.joints, logged)
            shown = str(theirs).replace("'", "").replace(" ", "")
            if node.get(name) is None:
                ours[columns(self.robot, log.joints)] = logged
                node[name] = per_joint_setting(self.robot.joint_names, ours)
                if isinstance(theirs, float):  # A guess for the other joints would be no better.
                    node[name] = theirs
                notes.append(f"Taken from the log: {key}={shown}")
            elif not np.allclose(ours[columns(self.robot, log.joints)], logged, rtol=0.01):
                raise UserError(
                    f"its {name} is {shown}, and {key}={node[name]}. Set that to null, which takes the "
                    f"log's, or pass over the log's with +data.columns.{name}=null."
                )
        if notes:
            self.robot = self._build()
        return notes

    def adopt_speeds(self, log: JointLog) -> list[str]:
        """The simulator would brake a joint at a speed limit that the real one does not have."""
        joints = self.robot.description.movable
        limits = {joint.name: joint.velocity for joint in joints if np.isfinite(joint.velocity)}
        peaks = zip(log.joints, peak_speeds(log).tolist(), strict=True)
        raised = {name: float(f"{1.5 * peak:.2g}") for name, peak in peaks if peak > limits.get(name, np.inf)}
        if not raised:
            return []
        self.env["robot"]["speed_limit"] = limits | raised
        self.robot = self._build()
        return [
            f"The log passes the speed limit of {listed(list(raised))}, so env.robot.speed_limit is raised."
        ]

    def gain_notes(self) -> list[str]:
        notes = []
        for name in ("kp", "kd"):
            if (key := f"env.robot.motor.{name}") in self.robot.guesses:
                values = getattr(servos(self.robot), name)
                shown = " to ".join(dict.fromkeys(f"{value:g}" for value in (values.min(), values.max())))
                notes.append(
                    f"Warning: {key} is a guess, {shown}. Unless the real motors run with just that, "
                    "give theirs: all else depends on it."
                )
        return notes

    def _build(self, **changes: Any) -> Robot:
        _, make = plan_env(self.env)
        if not (isinstance(make.func, type) and issubclass(make.func, RobotVectorEnv | RobotEnv)):
            raise UserError(
                f"env={self.option}: identify fits robots. Give env=urdf env.urdf=PATH or env=mjcf "
                "env.mjcf=PATH."
            )
        settings = make.keywords
        file = next((settings[key] for key in FILE_KEYS if settings.get(key)), None)
        return settings.get("robot", Robot)(settings.get("physics", Physics()), file, **changes)

    def _stands_on_its_own(self) -> bool:
        try:
            free = self._build(fixed_base=None)
        except UserError:
            return False
        return not free.fixed_base and (len(free.feet) > 1 or free.has_wheels)


def per_joint_setting(names: list[str], values: np.ndarray) -> float | dict[str, float]:
    """One number where that will do, since a recipe can override it in any form."""
    numbers = [float(f"{value:.7g}") for value in values]
    return numbers[0] if len(set(numbers)) == 1 else dict(zip(names, numbers, strict=True))


def _with_env(composer: Composer, words: list[str]) -> list[str]:
    """`env.urdf=PATH` alone means `env=urdf` too. Refuses what would have no effect."""
    if bare := [word for word in words if "=" not in word and not word.startswith("~")]:
        raise UserError(f"{bare[0]}: settings are written KEY=VALUE, as in env.urdf=PATH data.path=LOG.")
    overrides = composer.parse(words)
    for override in overrides:
        _refuse_unused(override)
    keys = [override.key_or_group for override in overrides]
    files = [key for key in FILE_KEYS if f"env.{key}" in keys]
    return [f"env={files[0]}", *words] if files and "env" not in keys else words


def _refuse_unused(override: Override) -> None:
    key, line = override.key_or_group, override.input_line
    if override.is_sweep_override():
        raise UserError(
            f"{line}: identify fits one robot to one log. Give one value; a list is written [a,b]."
        )
    if key not in _OTHER_KEYS and not key.startswith(("env.", "env/", "data.columns")):
        raise UserError(
            f"{line}: no effect on identify, which takes the env's keys and data.path. Remove it."
        )
