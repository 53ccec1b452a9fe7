"""What is simulated otherwise since format 2."""

from pathlib import Path
from typing import Any

_ENV = "rl_lab.envs.robots.RobotEnv"
_MUJOCO = "rl_lab.physics.mujoco.MujocoEngine"
_DC_MOTOR, _MINITAUR = "rl_lab.robots.motors.DcMotor", "rl_lab.robots.minitaur.Minitaur"
_READ_CONTACTS = (
    *(
        "rl_lab.robots.sensors.FootContact",
        "rl_lab.robots.terms.BodyContact",
        "rl_lab.robots.terms.BodyContacts",
    ),
    *(f"rl_lab.robots.gait.{name}" for name in ("GaitClock", "AirTime", "HardLanding", "TrunkContact")),
)


def upgrade_config(config: dict[str, Any], run: Path, notes: list[str]) -> dict[str, Any]:
    """No key changes. What applies is told from the config alone, since every reading of a run comes here."""
    env = config.get("env")
    if not isinstance(env, dict) or env.get("_target_") != _ENV:
        return config
    robot, on_mujoco = env.get("robot") or {}, (env.get("engine") or {}).get("_target_") == _MUJOCO
    changes = []
    if _servos_changed(env, robot, on_mujoco):
        changes.append("a motor at its torque limit no longer gains inertia from its kd")
    readers = _targets([env.get(key) for key in ("sensors", "privileged", "task")])
    if any(target in _READ_CONTACTS or not target.startswith("rl_lab.") for target in readers):
        changes.append("sensors, rewards and terminations count any contact within a control step")
    if on_mujoco and robot.get("self_collision"):
        changes.append("the friction between two of the robot's links is the product of theirs")
    if (env.get("terrain") or {}).get("step"):
        changes.append("no episode starts inside a stair")
    if changes:
        notes.append(
            f"Physics was corrected after this run began, so its returns may differ: {'; '.join(changes)}."
        )
    return config


def _servos_changed(env: dict[str, Any], robot: dict[str, Any], on_mujoco: bool) -> bool:
    motor = robot.get("motor") or {}
    usual_motor = _DC_MOTOR if robot.get("_target_") == _MINITAUR else None
    if motor.get("_target_", usual_motor) == _DC_MOTOR or motor.get("kd") == 0:
        return False
    if (env.get("action") or {}).get("mode") == "torque":
        return False
    # PyBullet added that inertia only to a fixed base's joints and for stiff gains, which the A1's are not.
    packaged_a1 = not env.get("urdf") and robot.get("model") == "a1/a1.urdf" and not robot.get("fixed_base")
    return on_mujoco or not (packaged_a1 and (motor.get("kp"), motor.get("kd")) == (60, 2))


def _targets(tree: Any) -> list[str]:
    if isinstance(tree, dict):
        own = [tree["_target_"]] if "_target_" in tree else []
        return own + _targets(list(tree.values()))
    if isinstance(tree, list):
        return [target for branch in tree for target in _targets(branch)]
    return []


def upgrade_checkpoint(state: dict[str, Any]) -> None:
    """A MuJoCo snapshot held the last physics step's contacts, which the next control step now clears."""
    snapshot = (state.get("training") or {}).get("env", {}).get("snapshot")
    if snapshot:
        _drop_contacts(snapshot["vector"])


def _drop_contacts(saved: Any) -> None:
    """At any depth, since workers and wrappers hold the state of the envs within them."""
    if isinstance(saved, dict):
        if isinstance(saved.get("engine"), dict):
            saved["engine"].pop("contacts", None)
        saved = list(saved.values())
    if isinstance(saved, list):
        for part in saved:
            _drop_contacts(part)
