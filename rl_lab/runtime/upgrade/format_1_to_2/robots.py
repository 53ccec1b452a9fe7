"""A format-1 robot keeps its spaces, action map, gains, inertia and drag, which become ordinary keys."""

import copy
from math import pi
from pathlib import Path
from typing import Any

import pybullet_data

from rl_lab.core.errors import UserError

TARGET = "_target_"
_ENV = "rl_lab.envs.robots.RobotEnv"
ROBOT, _MINITAUR = "rl_lab.robots.robot.Robot", "rl_lab.robots.minitaur.Minitaur"
PD_MOTOR, _REACH = "rl_lab.robots.motors.PdMotor", "rl_lab.robots.tasks.Reach"
_ENGINE = {TARGET: "rl_lab.physics.bullet.BulletEngine", "drag": 0.04, "always_brake": True}
MODELS = Path(pybullet_data.getDataPath())
PACKAGED = ("a1/a1.urdf", "quadruped/minitaur.urdf")
_LEGS = ("front_left", "back_left", "front_right", "back_right")
_LINKAGE = {
    "joints": [f"motor_{leg}{side}_joint" for leg in _LEGS for side in "LR"],
    "pose": {
        "motor_*left?_joint": -pi / 2,
        "motor_*right?_joint": pi / 2,
        "knee_*left*": 2.1834,
        "knee_*right*": -2.1834,
    },
}

MOVED = {"rl_lab.envs.bullet.env.RobotEnv": _ENV} | {
    f"rl_lab.envs.bullet.{module}": f"rl_lab.robots.{module}"
    for module in ("minitaur", "motors", "randomisers", "robot", "sensors", "tasks", "terms")
}


def with_explicit_robot(config: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """For a format-1 config with today's targets. `notes` gains what to say before it simulates again."""
    if not isinstance(config.get("env"), dict) or config["env"].get(TARGET) != _ENV:
        return config
    env = copy.deepcopy(config["env"])
    env["engine"] = dict(_ENGINE)
    robot = env.setdefault("robot", {TARGET: ROBOT})
    if robot.get(TARGET) != _MINITAUR:  # Whose default is still the old one, and whose base has one centre.
        robot.setdefault("inertia_from_file", False)
        robot["base_frame"] = "centre_of_mass"
    try:
        notes += _keep_guesses(env, robot)
    except UserError as error:
        notes.append(
            "This run's robot cannot be read, so the gains and other keys that it left null cannot be worked "
            f"out as they were in training. Put the file back as it was. {error}"
        )
    return config | {"env": env}


def _keep_guesses(env: dict[str, Any], robot: dict[str, Any]) -> list[str]:
    # Imported here, so that reading other runs needs no simulator.
    from rl_lab.runtime.upgrade.format_2_to_3 import robot_guesses as format2_reading
    from rl_lab.runtime.upgrade.format_1_to_2 import robot_guesses

    urdf = Path(env["urdf"]) if env.get("urdf") else MODELS / str(robot.get("model"))
    packaged = not env.get("urdf") and robot.get("model") in PACKAGED
    linkage = robot.get(TARGET) == _MINITAUR
    if not packaged and (limits := format2_reading.limits(urdf)):
        robot["limits"] = limits
    motor = robot.get("motor") or {TARGET: PD_MOTOR}
    keys = ["travel", "max_speed", "height", *(() if linkage else ("pose", "feet"))]
    if not packaged and not linkage:
        keys += ["joints", "fixed_base", "size"]
        robot |= {"wheels": [], "rpy": [0.0, 0.0, 0.0]}
    elif any(_depends_on_size(node[TARGET]) for node in _nodes(env)):
        keys.append("size")
    open_keys = [(robot, key) for key in keys if _is_open(robot, key, packaged)]
    if motor[TARGET] == PD_MOTOR:
        open_keys += [(motor, key) for key in ("kp", "kd", "max_torque") if _is_open(motor, key, False)]
    open_keys += [(node, "link") for node in _nodes(env) if node[TARGET] == _REACH and not node.get("link")]
    if open_keys:
        time_step = (env.get("physics") or {}).get("time_step", 0.005)
        values = robot_guesses.resolved(urdf, robot | _LINKAGE if linkage else robot, time_step)
        for node, key in open_keys:
            node[key] = values[key]
        robot["motor"] = motor
    by_velocity = env.get("action", {}).get("mode") == "velocity"
    return _corrections(urdf, robot, motor[TARGET] == PD_MOTOR and (by_velocity or not packaged))


def _is_open(node: dict[str, Any], key: str, packaged: bool) -> bool:
    """Whether the value leaves something to a guess, or is a pattern, which now passes over mimic joints."""
    value = node.get(key)
    return value is None or key == "joints" or (isinstance(value, dict) and key != "pose" and not packaged)


def _depends_on_size(target: str) -> bool:
    return target.endswith(".FootPosition") or not target.startswith("rl_lab.")


def _corrections(urdf: Path, robot: dict[str, Any], servos_differ: bool) -> list[str]:
    from rl_lab.robots.model.urdf.reader import read_urdf

    joints = read_urdf(urdf, inertia_from_file=False, visuals=False, limits=robot.get("limits")).movable
    actuated = robot.get("joints") or []
    changes = {
        "the URDF's speed limits hold (see env.robot.speed_limit)": any(j.velocity < 100 for j in joints),
        "its joint friction acts (see env.robot.joint_friction)": any(j.friction for j in joints),
        "its joint damping is integrated stably": any(j.damping for j in joints),
        "its unactuated mimic joints follow their leaders": any(
            j.mimic and j.name not in actuated for j in joints
        ),
        "its motors' damping is integrated more exactly": servos_differ,
    }
    said = "; ".join(change for change, applies in changes.items() if applies)
    return [f"Physics was corrected after this run began, so its returns may differ: {said}."] if said else []


def _nodes(tree: Any) -> list[dict[str, Any]]:
    """Every mapping with a `_target_`."""
    if not isinstance(tree, dict):
        return []
    below = [node for branch in tree.values() for node in _nodes(branch)]
    return [tree, *below] if TARGET in tree else below
