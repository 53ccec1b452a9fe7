"""Whether a robot's steps can be read under another goal."""

from collections.abc import Sequence

from rl_lab.robots.sensor import SignalSettings
from rl_lab.robots.sensors import Goal
from rl_lab.robots.sensors.suite import SensorSuite
from rl_lab.robots.tasks import GoalTask, Task
from rl_lab.robots.terms import GoalTerm


def hindsight_obstacle(task: Task, suites: Sequence[SensorSuite]) -> str | None:
    """Hindsight replaces `desired_goal` and the goal's terms, so nothing else may depend on the goal."""
    if not isinstance(task, GoalTask):
        return "this task has no goal. Choose env/task=reach or push, or set it to false."
    if not any(isinstance(sensor, Goal) for sensor in suites[0].sensors.values()):
        return "it needs the `goal` sensor, in place of `command`: for example env/sensors=[motors,goal]."
    for suite in suites:
        for name, sensor in suite.sensors.items():
            if sensor.shows_goal or (isinstance(sensor, Goal) and suite is not suites[0]):
                off = ".show_goal=false" if sensor.picture else "=null"
                key = f"{suite.key}.{name}"
                return f"{key} would go on showing the real goal. Set {key}{off}."
            if isinstance(sensor, Goal) and sensor.flaws != SignalSettings():
                return f"rewards are worked out from {suite.key}.{name}, so give it no flaws and no history."
    for place, term in enumerate(task.terms):
        if term.needs == GoalTerm.needs and type(term).__call__ is not GoalTerm.__call__:
            return f"{type(term).__name__} must be a rl_lab.robots.terms.GoalTerm that defines only `at`."
        if isinstance(term, GoalTerm) and place in task.reward_shares:
            return (
                f"it cannot follow a ramp on '{task.reward_names[place]}'. Take that out of env.curriculum."
            )
    return None
