"""What the steps share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pybullet_data

Node = dict[str, Any]

TARGET = "_target_"
ROBOT, MINITAUR = "rl_lab.robots.robot.Robot", "rl_lab.robots.minitaur.Minitaur"
PD_MOTOR = "rl_lab.robots.motors.PdMotor"
MODELS = Path(pybullet_data.getDataPath())
_PACKAGED_MODELS = ("a1/a1.urdf", "quadruped/minitaur.urdf")


@dataclass(frozen=True)
class StoredRun:
    """Where a config was read from.

    origin: What origin.json holds, as it is stored.
    notes: Gains what someone who simulates the run again should be told.
    """

    folder: Path
    origin: Node = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note_corrected_physics(self, changes: list[str]) -> None:
        if changes:
            cause = "Physics was corrected after this run began, so its returns may differ"
            self.notes.append(f"{cause}: {'; '.join(changes)}.")


def child(node: Node, key: str) -> Node:
    """The mapping under a key, or an empty one. A damaged config is for the schema to refuse."""
    value = node.get(key)
    return value if isinstance(value, dict) else {}


def nodes_with_target(tree: Any) -> list[Node]:
    if isinstance(tree, list):
        return [node for branch in tree for node in nodes_with_target(branch)]
    if not isinstance(tree, dict):
        return []
    below = nodes_with_target(list(tree.values()))
    return [tree, *below] if isinstance(tree.get(TARGET), str) else below


def has_packaged_robot(env: Node) -> bool:
    return not env.get("urdf") and child(env, "robot").get("model") in _PACKAGED_MODELS
