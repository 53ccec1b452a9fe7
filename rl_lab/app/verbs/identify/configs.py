"""The config files of `env=identified`."""

import copy
from typing import Any

import numpy as np
from omegaconf import OmegaConf

from rl_lab.app.hydra.composer import PACKAGED, escape
from rl_lab.app.verbs.identify.subject import FILE_KEYS, Subject, per_joint_setting
from rl_lab.core.settings import flatten
from rl_lab.robots.identification.fit import Fit
from rl_lab.robots.identification.rig import QUANTITIES, servos
from rl_lab.runtime.folder import as_yaml

ENV_FILE = "env/identified.yaml"
ROBOT_KEYS = {"armature": "armature", "damping": "joint_damping", "friction": "joint_friction"}
LEAST_SPREAD = 0.2
"""Motors warm up and wear, so even a value that the log pins down varies by this share."""
MOST_DELAY_SPREAD = 0.02
HEAD = """\
# Written by `rl-lab identify`: the fit is under `robot`, and the `randomisers` are centred on it.
# They stay beside those that a recipe chooses. To remove one, set it to null.
"""


def config_names(subject: Subject) -> list[str]:
    return [ENV_FILE, *_presets(subject)]


def config_files(subject: Subject, joints: list[str], fitted: Fit) -> dict[str, str]:
    """The text of each, by its path below the config folder."""
    groups, env = _typed(subject)
    env |= {key: subject.env[key] for key in FILE_KEYS if subject.env.get(key)}
    env["robot"] = _robot(subject, joints, fitted)
    typed_randomisers = env.pop("randomisers", None) or {}
    centred = _randomisers(joints, fitted, subject.robot.physics.time_step)
    env["randomisers"] = OmegaConf.to_container(OmegaConf.merge(centred, typed_randomisers))
    overrides = [{f"override {group}": option} for group, option in ({"engine": "mujoco"} | groups).items()]
    content = {"defaults": [_base(subject), "_self_", *overrides]} | escape(env)
    return {ENV_FILE: HEAD + as_yaml(content)} | _presets(subject)


def _base(subject: Subject) -> str:
    """The option that it extends. A second fit replaces the first, so it cannot extend that."""
    if subject.option != "identified":
        return subject.option
    return "mjcf" if subject.env.get("mjcf") else "urdf"


def _presets(subject: Subject) -> dict[str, str]:
    """An algorithm finds its preset by the env's name, so each is given that of the base."""
    base = _base(subject)
    text = "# @package _global_\n" + as_yaml({"defaults": [base]})
    files = sorted((PACKAGED / "preset").glob(f"*/{base}.yaml"))
    return {f"preset/{file.parent.name}/identified.yaml": text for file in files}


def _typed(subject: Subject) -> tuple[dict[str, Any], dict[str, Any]]:
    """The env's groups and keys that the command line set."""
    groups, typed = {}, OmegaConf.create()
    for override in sorted(subject.overrides, key=lambda each: "/" not in each.key_or_group):  # Groups first.
        key, value = override.key_or_group, None if override.is_delete() else override.value()
        if key.startswith("env/") and override.is_add():  # Its values, as a group can be chosen only once.
            typed.merge_with(subject.composer.compose_group([str(override.input_line)]).env)
        elif key.startswith("env/"):
            package = f"@_global_.{override.package}" if override.package else ""
            groups[key.removeprefix("env/") + package] = value
        elif key.startswith("env.") and not f"{key}.".startswith("env.robot."):
            name = key.removeprefix("env.")
            final = {
                leaf: each for leaf, each in flatten(subject.env).items() if f"{leaf}.".startswith(f"{name}.")
            }
            for leaf, each in (final or {name: None}).items():
                OmegaConf.update(typed, leaf, escape(each))
    env: Any = OmegaConf.to_container(typed, resolve=True)
    return groups, env


def _robot(subject: Subject, joints: list[str], fitted: Fit) -> dict[str, Any]:
    robot, node = subject.robot, copy.deepcopy(subject.env["robot"])
    for quantity, values in zip(QUANTITIES, fitted.values.joints, strict=True):
        key = ROBOT_KEYS[quantity]
        given = {}
        if node.get(key) is not None:  # For the joints that the log lacks.
            given = {joint.name: getattr(joint, quantity) for joint in robot.description.movable}
        node[key] = given | dict(zip(joints, values.tolist(), strict=True))
    node["delay"] = fitted.values.delay
    motor = node.setdefault("motor", {})
    for name in ("kp", "kd"):
        # A guess would follow the new armature, and a list would not suit a recipe with other joints.
        if f"env.robot.motor.{name}" in robot.guesses or isinstance(motor.get(name), list):
            motor[name] = per_joint_setting(robot.joint_names, getattr(servos(robot), name))
    if subject.on_a_stand:
        node |= {"fixed_base": None, "height": None}
    return node


def _randomisers(joints: list[str], fitted: Fit, time_step: float) -> dict[str, Any]:
    """They take the names of the packaged ones that only add friction and delay, and so replace them."""
    shares = np.clip(fitted.margins.joints / np.maximum(fitted.values.joints, 1e-12), LEAST_SPREAD, 1.0)
    armature, damping, friction = (dict(zip(joints, row.round(2).tolist(), strict=True)) for row in shares)
    delay = min(time_step, fitted.values.delay)
    if fitted.loose_delay:
        delay = max(delay, min(fitted.margins.delay, MOST_DELAY_SPREAD))
    module = "rl_lab.robots.randomisers"
    return {
        "joint_dynamics": {"_target_": f"{module}.JointDynamics", "armature": armature, "damping": damping},
        "joint_friction": {"_target_": f"{module}.JointFriction", "range": [0.0, 0.0], "spread": friction},
        "action_latency": {
            "_target_": f"{module}.ActionLatency",
            "range": [0.0, 0.0],
            "spread": round(delay, 4),
        },
    }
