"""Reading a robot's steps under another goal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_lab.robots.sensor import SignalSettings
from rl_lab.robots.sensors import Goal
from rl_lab.robots.sensors.suite import SensorSuite
from rl_lab.robots.tasks import Task
from rl_lab.robots.terms import Ending, GoalTerm, Reward


def hindsight_obstacle(task: Task, suites: Sequence[SensorSuite]) -> str | None:
    """Hindsight replaces `desired_goal` and the goal's terms, so nothing else may depend on the goal."""
    if not task.goal:
        return "this task has no goal. Choose env/task=reach or push, or set it to false."
    if not any(isinstance(sensor, Goal) for sensor in suites[0].sensors.values()):
        return "it needs the `goal` sensor, in place of `command`: for example env/sensors=[motors,goal]."
    for suite in suites:
        for name, sensor in suite.sensors.items():
            if sensor.shows_goal or (isinstance(sensor, Goal) and suite is not suites[0]):
                off = ".show_goal=false" if sensor.picture else "=null"
                key = f"{suite.key}.{name}"
                return f"{key} would go on showing the real goal. Set {key}{off}."
            if isinstance(sensor, Goal) and sensor.signal_settings != SignalSettings():
                key = f"{suite.key}.{name}"
                return f"rewards are worked out from {key}, so give it no noise, latency or history."
    for place, term in enumerate(task.terms):
        if term.needs == GoalTerm.needs and type(term).__call__ is not GoalTerm.__call__:
            return f"{type(term).__name__} must be a rl_lab.robots.terms.GoalTerm that defines only `at`."
        if isinstance(term, GoalTerm) and place in task.reward_shares:
            return (
                f"it cannot follow a ramp on '{task.reward_names[place]}'. Take that out of env.curriculum."
            )
    return None


def compute_reward(task: Task, period: float, achieved: Any, desired: Any, info: Any) -> np.ndarray:
    """What a step that ends so earns from the terms that depend on the goal."""
    distance = np.linalg.norm(np.subtract(achieved, desired), axis=-1)
    earned = np.zeros_like(distance)
    for term in task.terms:
        if isinstance(term, GoalTerm):
            weight = term.weight * period if isinstance(term, Reward) else term.weight
            earned = earned + weight * term.at(distance)
    return earned


def compute_terminated(task: Task, achieved: Any, desired: Any, info: Any) -> np.ndarray:
    distance = np.linalg.norm(np.subtract(achieved, desired), axis=-1)
    endings = [term for term in task.terms if isinstance(term, GoalTerm) and isinstance(term, Ending)]
    return sum((term.at(distance) for term in endings), np.zeros_like(distance)) > 0
