"""A format-2 robot keeps the spaces, action map, frame and gains that it was trained with."""

import copy
from pathlib import Path
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.runtime.upgrade.format_1_to_2.robots import MODELS, PACKAGED, ROBOT, TARGET


def upgrade_config(config: dict[str, Any], run: Path, notes: list[str]) -> dict[str, Any]:
    env = config.get("env")
    if not isinstance(env, dict) or not isinstance(env.get("robot"), dict):
        return config
    robot = copy.deepcopy(env["robot"])
    if robot.get(TARGET) != ROBOT or (not env.get("urdf") and robot.get("model") in PACKAGED):
        return config
    urdf = MODELS / str(robot.get("model"))
    if env.get("urdf"):
        kept = run / "kept" / "robot" / Path(env["urdf"]).name
        urdf = kept if kept.is_file() else Path(env["urdf"])
    # Imported here, so that reading other runs needs no simulator.
    from rl_lab.runtime.upgrade.format_2_to_3 import robot_guesses as format2_reading

    try:
        corrected = format2_reading.keep_as_trained(urdf, robot, env.get("physics") or {})
    except (UserError, OSError):  # Building the env says what is wrong.
        return config
    if corrected:
        notes.append(
            "This run's URDF was misread when the run began. Its robot is now simulated as the file says, so "
            f"its returns may differ: {'; '.join(corrected)}."
        )
    return config | {"env": env | {"robot": robot}}
