"""Format 2's snapshots of robots on MuJoCo."""

from typing import Any

import numpy as np

from rl_lab.runtime.upgrade.common import Node


def upgrade_snapshots(saved: Any) -> None:
    """At any depth, since workers and wrappers hold the state of the envs within them."""
    if isinstance(saved, dict) and {"engine", "parts"} <= saved.keys():
        simulation, motor, task = saved["parts"][:3]
        saved["engine"].pop("contacts", None)  # The next control step now clears them.
        _gather_parameters(saved["engine"], simulation, motor)
        _separate_command(task)
    elif isinstance(saved, dict):
        upgrade_snapshots(list(saved.values()))
    elif isinstance(saved, list):
        for part in saved:
            upgrade_snapshots(part)


def _gather_parameters(engine: Node, simulation: Node, motor: Node) -> None:
    from rl_lab.core.state import pack, unpack  # Late: reports read configs, and do without PyTorch.

    if "joint_friction" in engine:
        engine["added_friction"] = engine.pop("joint_friction")
    if "_encoder_bias" in simulation:
        engine["encoder_bias"] = simulation.pop("_encoder_bias")
    if "_gain_factors" in motor:
        engine["kp_factors"], engine["kd_factors"] = map(pack, unpack(motor.pop("_gain_factors")))
    engine["strength"], engine["sensor_delay"] = motor.pop("_strength"), simulation.pop("extra_latency")
    num_envs, motors = unpack(simulation.pop("strength")).shape
    no_delay = {"_steps": np.zeros(num_envs, int), "_sent": np.zeros((0, num_envs, motors))}
    simulation.setdefault("_delay", pack(no_delay))


def _separate_command(task: Node) -> None:
    """A task kept its one command's state among its own."""
    task["totals"], streams = task.pop("_totals"), task.pop("_streams")
    task["commands"] = []
    if "_goals" in task:
        task["commands"].append([{"goals": task.pop("_goals")}, streams])
    elif "_command" in task:
        task["commands"].append([{name: task.pop(name) for name in ("_command", "_next_draw")}, streams])
