"""The experiment file that `rl-lab inspect` writes: the command's settings, and the guesses."""

import textwrap
from typing import Any

import numpy as np
from omegaconf import DictConfig

from rl_lab.app.console import printable
from rl_lab.app.hydra.composer import Composer, escape
from rl_lab.physics.description import Joint
from rl_lab.robots.robot import Robot
from rl_lab.runtime.folder import as_yaml


def experiment_text(composer: Composer, composed: DictConfig, overrides: list[str], robot: Robot) -> str:
    included, groups, tree = [], [], dict[str, Any]()
    for override in composer.parse(overrides):
        key, value = override.key_or_group, None if override.is_delete() else override.value()
        if override.is_hydra_override():
            continue
        if key == "experiment":
            included += [value] if value else []
        elif composer.loader.repository.group_exists(key) and not isinstance(value, dict):
            element = override.get_key_element().lstrip("+~")
            package = element if "@" in element else key
            groups.append({f"{'' if override.is_add() else 'override '}/{package}": value})
        else:
            _put(tree, key, None if override.is_delete() else composer.select(composed, key))
    for file in ("urdf", "mjcf"):
        if composer.select(composed, "env").get(file):
            _put(tree, f"env.{file}", str(robot.path.expanduser().absolute()))
    guessed = guessed_settings(robot)
    for key, value in guessed.items():
        _put(tree, key, value)
    groups.sort(key=lambda entry: next(iter(entry)).startswith("override"))  # Hydra wants those last.
    reasons = {key: robot.guesses[key].reason for key in guessed}
    head = "# @package _global_\n# Written by `rl-lab inspect`. Once you edit it, inspect leaves it alone.\n"
    return head + as_yaml({"defaults": included + groups}) + "\n" + _commented(escape(tree), reasons, "")


def guessed_settings(robot: Robot) -> dict[str, Any]:
    """The guesses as a config would give them."""
    settings = {}
    for key, guess in robot.guesses.items():
        value = guess.value
        if isinstance(value, np.ndarray):
            joints = robot.description.movable if key.endswith(".pose") else robot.joints
            value = {
                joint.name: number
                for joint, number in zip(joints, value.tolist(), strict=True)
                if not joint.mimic and not _is_the_files(key, joint, number)
            }
            if not value:
                continue
            if list(value) == robot.joint_names and len(set(value.values())) == 1:
                value = value[robot.joint_names[0]]
        settings[key] = value
    return settings


def _is_the_files(key: str, joint: Joint, number: float) -> bool:
    """A limit or a gain that the file gives is no guess, and should stay the file's."""
    has_servo = joint.actuator is not None and joint.actuator.kind != "torque"
    return (key.endswith(".max_torque") and number == joint.effort) or (".motor." in key and has_servo)


def _put(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, leaf = key.split(".")
    for part in parents:
        if not isinstance(tree.get(part), dict):
            tree[part] = {}
        tree = tree[part]
    tree[leaf] = value


def _commented(tree: dict[str, Any], reasons: dict[str, str], prefix: str) -> str:
    text, last = "", None
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if any(guessed.startswith(f"{key}.") for guessed in reasons):
            text += f"{name}:\n{textwrap.indent(_commented(value, reasons, f'{key}.'), '  ')}"
            continue
        if key in reasons and reasons[key] != last:
            text += f"# Guessed: {printable(reasons[key])}.\n"
        last = reasons.get(key)
        text += as_yaml({name: value})
    return text
