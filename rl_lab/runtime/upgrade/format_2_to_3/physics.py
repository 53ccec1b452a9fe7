"""What is simulated otherwise since format 2. No key changes: the user is only told."""

from rl_lab.runtime.upgrade.common import MINITAUR, TARGET, Node, child, nodes_with_target

ROBOT_VECTOR_ENV = "rl_lab.envs.robots.RobotVectorEnv"
_MUJOCO = "rl_lab.physics.mujoco.MujocoEngine"
_DC_MOTOR = "rl_lab.robots.motors.DcMotor"
_CONTACT_READERS = (
    "rl_lab.robots.sensors.FootContact",
    "rl_lab.robots.terms.BodyContact",
    "rl_lab.robots.terms.BodyContacts",
    "rl_lab.robots.gait.GaitClock",
    "rl_lab.robots.gait.AirTime",
    "rl_lab.robots.gait.HardLanding",
    "rl_lab.robots.gait.TrunkContact",
)


def corrections(env: Node) -> list[str]:
    """Those that touch this env. It reads no file, since every reading of an old run comes here."""
    if env.get(TARGET) != ROBOT_VECTOR_ENV:
        return []
    on_mujoco = child(env, "engine").get(TARGET) == _MUJOCO
    changes = []
    if _servos_changed(env, on_mujoco):
        changes.append("a motor at its torque limit no longer gains inertia from its kd")
    parts = nodes_with_target([env.get(key) for key in ("sensors", "privileged", "task")])
    if any(_may_read_contacts(part[TARGET]) for part in parts):
        changes.append("sensors, rewards and terminations count any contact within a control step")
    if on_mujoco and child(env, "robot").get("self_collision"):
        changes.append("the friction between two of the robot's links is the product of theirs")
    if child(env, "terrain").get("step"):
        changes.append("no episode starts inside a stair")
    return changes


def _may_read_contacts(target: str) -> bool:
    return target in _CONTACT_READERS or not target.startswith("rl_lab.")


def _servos_changed(env: Node, on_mujoco: bool) -> bool:
    robot = child(env, "robot")
    motor = child(robot, "motor")
    default_motor = _DC_MOTOR if robot.get(TARGET) == MINITAUR else None
    if motor.get(TARGET, default_motor) == _DC_MOTOR or motor.get("kd") == 0:
        return False
    if child(env, "action").get("mode") == "torque":
        return False
    if on_mujoco:
        return True
    # PyBullet added that inertia only to a fixed base's joints and for stiff gains, which the A1's are not.
    packaged_a1 = not env.get("urdf") and robot.get("model") == "a1/a1.urdf" and not robot.get("fixed_base")
    return not (packaged_a1 and motor.get("kp") == 60 and motor.get("kd") == 2)
