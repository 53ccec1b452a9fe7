"""A format-1 robot keeps its spaces, action map, gains, inertia and drag, which become ordinary keys."""

from math import pi
from pathlib import Path

from rl_lab.core.errors import UserError
from rl_lab.runtime.upgrade.common import (
    MINITAUR,
    MODELS,
    PD_MOTOR,
    ROBOT,
    TARGET,
    Node,
    StoredRun,
    child,
    has_packaged_robot,
    nodes_with_target,
)

ROBOT_ENV = "rl_lab.envs.robots.RobotEnv"
_REACH = "rl_lab.robots.tasks.Reach"
_ENGINE = {TARGET: "rl_lab.physics.bullet.BulletEngine", "drag": 0.04, "always_brake": True}
_LEGS = ("front_left", "back_left", "front_right", "back_right")
_MINITAUR_LINKAGE = {
    "joints": [f"motor_{leg}{side}_joint" for leg in _LEGS for side in "LR"],
    "pose": {
        "motor_*left?_joint": -pi / 2,
        "motor_*right?_joint": pi / 2,
        "knee_*left*": 2.1834,
        "knee_*right*": -2.1834,
    },
}


def upgrade(config: Node, run: StoredRun) -> None:
    env = child(config, "env")
    if env.get(TARGET) != ROBOT_ENV:
        return
    env["engine"] = dict(_ENGINE)
    robot = env.setdefault("robot", {TARGET: ROBOT})
    if robot.get(TARGET) != MINITAUR:  # The Minitaur's defaults for these two have not changed.
        robot.setdefault("inertia_from_file", False)
        robot["base_frame"] = "centre_of_mass"
    urdf = Path(env["urdf"]) if env.get("urdf") else MODELS / str(robot.get("model"))
    try:
        _fill_in_guesses(env, urdf)
        run.note_corrected_physics(_corrections(env, urdf))
    except UserError as error:
        run.notes.append(
            "This run's robot cannot be read, so the gains and other keys that it left null cannot be worked "
            f"out as they were in training. Put the file back as it was. {error}"
        )


def _fill_in_guesses(env: Node, urdf: Path) -> None:
    # Imported here, so that reading other runs needs no simulator.
    from rl_lab.runtime.upgrade.format_1_to_2 import robot_guesses
    from rl_lab.runtime.upgrade.format_2_to_3.robot_guesses import limits_as_read

    robot, packaged = env["robot"], has_packaged_robot(env)
    is_minitaur = robot.get(TARGET) == MINITAUR
    if not packaged and (limits := limits_as_read(urdf)):
        robot["limits"] = limits
    keys = ["travel", "max_speed", "height"]
    if not is_minitaur:
        keys += ["pose", "feet"]
    if not packaged and not is_minitaur:
        keys += ["joints", "fixed_base", "size"]
        robot |= {"wheels": [], "rpy": [0.0, 0.0, 0.0]}
    elif any(_may_read_size(node[TARGET]) for node in nodes_with_target(env)):
        keys.append("size")

    guessed = [(robot, key) for key in keys if _was_guessed(robot, key, packaged)]
    motor = _motor(robot)
    if motor[TARGET] == PD_MOTOR:
        guessed += [(motor, key) for key in ("kp", "kd", "max_torque") if _was_guessed(motor, key, False)]
    for node in nodes_with_target(env):
        if node[TARGET] == _REACH and not node.get("link"):
            guessed.append((node, "link"))
    if guessed:
        time_step = child(env, "physics").get("time_step", 0.005)
        values = robot_guesses.resolved(urdf, robot | _MINITAUR_LINKAGE if is_minitaur else robot, time_step)
        for node, key in guessed:
            node[key] = values[key]
        robot["motor"] = motor


def _motor(robot: Node) -> Node:
    return robot.get("motor") or {TARGET: PD_MOTOR}


def _was_guessed(node: Node, key: str, packaged: bool) -> bool:
    """`joints` always counts, because a pattern in it now passes over mimic joints."""
    value = node.get(key)
    if value is None or key == "joints":
        return True
    # A mapping may leave some joints to the guess.
    return isinstance(value, dict) and key != "pose" and not packaged


def _may_read_size(target: str) -> bool:
    return target.endswith(".FootPosition") or not target.startswith("rl_lab.")


def _corrections(env: Node, urdf: Path) -> list[str]:
    from rl_lab.robots.model.urdf.reader import read_urdf

    robot = env["robot"]
    joints = read_urdf(urdf, inertia_from_file=False, visuals=False, limits=robot.get("limits")).movable
    actuated = robot.get("joints") or []
    changes = []
    if any(joint.velocity < 100 for joint in joints):
        changes.append("the URDF's speed limits hold (see env.robot.speed_limit)")
    if any(joint.friction for joint in joints):
        changes.append("its joint friction acts (see env.robot.joint_friction)")
    if any(joint.damping for joint in joints):
        changes.append("its joint damping is integrated stably")
    if any(joint.mimic and joint.name not in actuated for joint in joints):
        changes.append("its unactuated mimic joints follow their leaders")
    by_velocity = child(env, "action").get("mode") == "velocity"
    if _motor(robot)[TARGET] == PD_MOTOR and (by_velocity or not has_packaged_robot(env)):
        changes.append("its motors' damping is integrated more exactly")
    return changes
