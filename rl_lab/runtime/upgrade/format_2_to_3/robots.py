"""A format-2 robot keeps the spaces, action map, frame and gains that it was trained with."""

import contextlib
import copy
from pathlib import Path

from rl_lab.core.errors import UserError
from rl_lab.runtime.upgrade.common import (
    MODELS,
    ROBOT,
    TARGET,
    Node,
    StoredRun,
    child,
    has_packaged_robot,
    nodes_with_target,
)

_WALKS = ("rl_lab.robots.tasks.Walk", "rl_lab.robots.tasks.FollowVelocity")
_SWING_HEIGHT = "rl_lab.robots.gait.SwingHeight"


def upgrade(env: Node, run: StoredRun) -> None:
    for each in child(env, "objects").values():
        if isinstance(each, dict) and each.get("urdf"):
            each.setdefault("convex_parts", False)
    robot = copy.deepcopy(child(env, "robot"))
    if robot.get(TARGET) != ROBOT or has_packaged_robot(env):
        return
    urdf = MODELS / str(robot.get("model"))
    if env.get("urdf"):
        kept = run.folder / "kept/robot" / Path(env["urdf"]).name
        urdf = readable_urdf(kept) if kept.is_file() else Path(env["urdf"])
    # Imported here, so that reading other runs needs no simulator.
    from rl_lab.runtime.upgrade.format_2_to_3.robot_guesses import keep_as_trained

    try:
        survey = keep_as_trained(urdf, robot, child(env, "physics"))
    except (UserError, OSError):  # Building the env says what is wrong.
        return
    env["robot"] = robot
    tasks = [node for node in nodes_with_target(child(env, "task")) if node[TARGET] in _WALKS]
    for task in tasks if survey.has_wheels else ():
        task.setdefault("gait_duty", 0.5)
    if survey.is_biped and any(node[TARGET] == _SWING_HEIGHT for node in nodes_with_target(tasks)):
        run.note_corrected_physics(["a flat foot's height is that of its lowest corner"])
    if corrected := survey.corrected:
        run.notes.append(
            "This run's URDF was misread when the run began. Its robot is now simulated as the file says, so "
            f"its returns may differ: {'; '.join(corrected)}."
        )


def readable_urdf(urdf: Path) -> Path:
    """Format 2 passed over `quat_xyzw`. A file that is now refused for one is read without any, as it was."""
    with contextlib.suppress(UserError, OSError):  # Building the env says what is wrong.
        if b"quat_xyzw" in (content := urdf.read_bytes()):
            from rl_lab.runtime.upgrade.format_2_to_3.quaternions import without_refused_quaternions

            return without_refused_quaternions(urdf, content)
    return urdf
