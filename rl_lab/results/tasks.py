"""Which of a config's keys set the task, and so what a score means, and which are the agent's side."""

import copy
import math
from collections.abc import Mapping
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.core.meaning import Meaning
from rl_lab.core.settings import flatten
from rl_lab.results.tables import is_number

_TIME_LIMIT = "env.max_episode_steps"
_TIME_TOLERANCE = 0.01
"""An episode is a whole number of decisions, so at another control rate its time is rounded."""
_NOT_THE_TASK = (
    "env.name",
    "env.num_envs",
    "env.workers",
    "env.repeat",
    "env.action.dtype",
    "env.action.bounds",
    "env.safety",
    "eval.every",
    "eval.video_seconds",
    "eval.episodes",  # It changes how noisy a mean is, not what it is of. Algorithms' presets differ in it.
)
_NOT_A_ROBOTS_TASK = (
    "env.sensors",
    "env.privileged",
    "env.observation",
    "env.action",
    "env.camera",
    "env.curriculum",
)
_REPEATS = ("env.repeat", "env.action.repeat")
_WRAPPERS = "env.wrappers"
_AGENTS_WRAPPERS = (
    "rl_lab.envs.dmc.Pixels",
    "gymnasium.wrappers.ClipAction",
    "gymnasium.wrappers.DiscretizeAction",
    "gymnasium.wrappers.RescaleAction",
)


def task_of(settings: Mapping[str, Any], metric: str = "eval/mean_reward") -> Meaning:
    """What decides `metric`, from a flat config. A key of `env` that is not known here does."""
    task = {key: value for key, value in settings.items() if value != {} and sets_the_task(key, settings)}
    if isinstance(task.get(_WRAPPERS), list):
        task[_WRAPPERS] = _task_wrappers(task[_WRAPPERS]) or None

    # Rewards add up over time, so an episode is as long as its time, however often the agent acts in it.
    if (step := _decision_length(settings)) and is_number(limit := task.get(_TIME_LIMIT)):
        del task[_TIME_LIMIT]
        unit = "seconds" if _is_robot(settings) else "env steps"
        task[f"the episode length in {unit} ({_TIME_LIMIT})"] = limit * step
    if not step or metric.endswith(("ep_length", "ep_len_mean")):
        task |= {key: settings[key] for key in _REPEATS if settings.get(key) not in (None, 1)}

    if metric == "eval/std_reward":
        task["eval.episodes"] = settings.get("eval.episodes")
    if not metric.startswith("eval/"):  # It is measured in training.
        task |= {key: value for key, value in settings.items() if _is_under(key, ("env.curriculum",))}
    elif _is_robot(settings) and "reward" not in metric:
        task = {key: value for key, value in task.items() if not _only_pays(key)}
    return Meaning(task=task)


def sets_the_task(key: str, settings: Mapping[str, Any]) -> bool:
    if key.startswith("$"):  # Any code may read an environment variable.
        return True
    if not key.startswith(("env.", "eval.")) or _is_under(key, _agents_keys(settings)):
        return False
    if key.startswith(f"{_WRAPPERS}."):
        name = key.split(".")[2]
        return not _is_agents_wrapper({"_target_": settings.get(f"{_WRAPPERS}.{name}._target_")})
    return True


def on_task_of(config: dict[str, Any], reference: dict[str, Any]) -> dict[str, Any]:
    """`config` with the task of `reference`. Its agent acts as often as before, for as long as that one."""
    own, theirs = flatten(config), flatten(reference)
    moved = config | copy.deepcopy({"env": reference["env"], "eval": reference["eval"]})
    for key in _agents_keys(own):
        *parents, name = key.split(".")
        source, target = config, moved
        for parent in parents:
            source, target = source.get(parent, {}), target.setdefault(parent, {})
        target.pop(name, None)
        if name in source:
            target[name] = copy.deepcopy(source[name])

    env = moved["env"]
    ours, wanted = _wrappers(config), _wrappers(reference)
    if _task_wrappers(ours) == _task_wrappers(wanted):
        env["wrappers"] = copy.deepcopy(config["env"].get("wrappers", {}))
    elif any(map(_is_agents_wrapper, ours + wanted)):
        env["wrappers"] = _task_wrappers(wanted) + [node for node in ours if _is_agents_wrapper(node)]

    step, their_step = _decision_length(own), _decision_length(theirs)
    if step and their_step:
        if _is_robot(own):
            period = own["env.action.repeat"] * own["env.physics.time_step"]
            repeat = period / theirs["env.physics.time_step"]
            env["action"]["repeat"] = _whole(repeat, "physics steps to an action", "env.physics.time_step")
        if is_number(limit := theirs.get(_TIME_LIMIT)):
            env["max_episode_steps"] = _whole(limit * their_step / step, "actions to an episode", _TIME_LIMIT)
    return moved


def _whole(count: float, what: str, key: str) -> int:
    if not math.isclose(round(count), count, rel_tol=_TIME_TOLERANCE):
        raise UserError(f"it would have {count:.3g} {what}. Add {key}=VALUE, so that this is a whole number.")
    return round(count)


def _agents_keys(settings: Mapping[str, Any]) -> tuple[str, ...]:
    if _is_robot(settings):
        return _NOT_THE_TASK + _NOT_A_ROBOTS_TASK
    if settings.get("env._target_") == "rl_lab.envs.dmc.ControlSuite":
        return (*_NOT_THE_TASK, "env.camera")
    return _NOT_THE_TASK


def _wrappers(config: dict[str, Any]) -> list[Any]:
    given = config["env"].get("wrappers") or []
    return [node for node in (given.values() if isinstance(given, dict) else given) if node]


def _task_wrappers(nodes: list[Any]) -> list[Any]:
    return [node for node in nodes if not _is_agents_wrapper(node)]


def _is_agents_wrapper(node: Any) -> bool:
    """Whether it is known to change only what the agent sees, or how it gives its actions."""
    target = str(node.get("_target_")) if isinstance(node, dict) else ""
    observes = target.startswith("gymnasium.wrappers.") and target.endswith("Observation")
    return observes or target in _AGENTS_WRAPPERS


def _decision_length(settings: Mapping[str, Any]) -> float | None:
    """In seconds for a robot, and otherwise in the env's own steps. None if the config does not tell."""
    factors = [settings.get("env.repeat") or 1]
    if _is_robot(settings):
        factors += [settings.get("env.action.repeat"), settings.get("env.physics.time_step")]
    return math.prod(factors) if all(map(is_number, factors)) else None


def _is_robot(settings: Mapping[str, Any]) -> bool:
    """A subclass or a factory of the user's is known by its parts."""
    packaged = str(settings.get("env._target_")).startswith("rl_lab.envs.robots.")
    return packaged or {"env.robot._target_", "env.task._target_"} <= settings.keys()


def _only_pays(key: str) -> bool:
    """A reward term, or what a termination costs."""
    names = key.split(".")
    return key.startswith("env.task.") and (
        "rewards" in names or ("endings" in names and names[-1] == "weight")
    )


def _is_under(key: str, nodes: tuple[str, ...]) -> bool:
    return any(key == node or key.startswith(f"{node}.") for node in nodes)
