"""Format 2's configs."""

import math

from rl_lab.runtime.upgrade.common import TARGET, Node, StoredRun, child, nodes_with_target
from rl_lab.runtime.upgrade.format_1_to_2.robots import ROBOT_ENV
from rl_lab.runtime.upgrade.format_2_to_3 import logs, physics, robots
from rl_lab.runtime.upgrade.format_2_to_3.records import hide_variables

MOVED = {ROBOT_ENV: physics.ROBOT_VECTOR_ENV}
"""Today's `_target_` for each that has changed. A RobotEnv was always swapped for a batch in training."""
_SAFETY = {
    "range": 0.8,
    "change": 0.1,
    "rest": None,
    "late": 0.01,
    "timeout": 2.0,
    "reset_timeout": 30.0,
    "close_timeout": 10.0,
}


def upgrade(config: Node, run: StoredRun) -> None:
    for node in nodes_with_target(config):
        node[TARGET] = MOVED.get(node[TARGET], node[TARGET])
    _add_unset_keys(config)
    robots.upgrade(child(config, "env"), run)
    run.note_corrected_physics(physics.corrections(child(config, "env")))
    _turn_off_hindsight_under_repeat(config, run)
    _pin_dynas_schedule(config)
    logs.upgrade(child(config, "data"), run.folder)
    hide_variables(config, run.origin.get("overrides", ()))


def _add_unset_keys(config: Node) -> None:
    """Format 2 left these out while they were off."""
    config.setdefault("init", None)
    config.setdefault("teacher", None)
    config.setdefault("data", {"path": None, "share": None, "updates": None})
    child(config, "env").setdefault("workers", 0)
    child(config, "env").setdefault("repeat", None)
    child(config, "env").setdefault("real", False)
    child(config, "env").setdefault("safety", dict(_SAFETY))


def _turn_off_hindsight_under_repeat(config: Node, run: StoredRun) -> None:
    hindsight = child(child(config, "algorithm"), "hindsight")
    if hindsight.get("enabled") and child(config, "env").get("repeat") not in (None, 1):
        hindsight["enabled"] = False
        run.notes.append("Under env.repeat its hindsight replay gave wrong rewards, so that is now off.")


def _pin_dynas_schedule(config: Node) -> None:
    """`auto` meant more updates, and more of them between fits."""
    algorithm = child(config, "algorithm")
    fit = child(algorithm, "fit")
    steps = config.get("steps") or child(config, "data").get("updates") or 5000
    if not fit or not isinstance(steps, int) or steps < 1:
        return
    if algorithm.get("updates_per_step") == "auto":
        wanted = max(1.5 * math.sqrt(300_000 / steps), 60_000 / steps)
        algorithm["updates_per_step"] = min(max(wanted, 0.25), 60.0)
    if fit.get("every") == "auto" and isinstance(updates := algorithm.get("updates_per_step"), int | float):
        fit["every"] = max(round(2500 / max(updates, 5)), 100)
