"""A goal-conditioned env's own reward and termination, as functions of flat rows."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import RewardWrapper, wrappers

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams
from rl_lab.core.specs import Goals
from rl_lab.envs.adapters.repeat import ActionRepeat
from rl_lab.envs.codec.observations import Part
from rl_lab.envs.extras import GoalReward, GoalTermination, RobotExtras, find, layers_of
from rl_lab.envs.flat import FlatEnv

log = logging.getLogger(__name__)

KEY = "algorithm.hindsight.enabled=true"
KEYS = ("achieved_goal", "desired_goal")
PROBE_STEPS = 37
"""Few goals have so many numbers, so a function that reduces the wrong axis gives the wrong shape."""
_RESCALING = (RewardWrapper, wrappers.NormalizeReward)


def goals_of(env: FlatEnv) -> Goals:
    """It tries the env's functions on a few random steps, which disturbs the episodes."""
    robot = find(env.vector, RobotExtras)
    if robot is not None and (obstacle := robot.hindsight_obstacle()):
        raise UserError(f"{KEY}: {obstacle}")
    parts = {part.path: part for part in env.codec.observations.parts}
    missing = [f"observation['{key}']" for key in KEYS if (key,) not in parts]
    rewarding, terminating = find(env.vector, GoalReward), find(env.vector, GoalTermination)
    if rewarding is None:
        missing.append("compute_reward")
    if missing or rewarding is None:
        raise UserError(
            f"{KEY}: this env has no {' and no '.join(missing)}. Hindsight needs a Dict observation with "
            "achieved_goal and desired_goal, and compute_reward(achieved_goal, desired_goal, info). "
            "Add them, or set it to false."
        )
    _refuse_repeat(env)
    achieved, desired = (parts[key,] for key in KEYS)
    if _form(achieved) != _form(desired):
        raise UserError(
            f"{KEY}: achieved_goal is a {achieved.space} and desired_goal a {desired.space}, so one cannot "
            "stand for the other. Give them one shape and dtype, or set it to false."
        )
    columns = slice(achieved.start, achieved.stop), slice(desired.start, desired.stop)
    with GlobalStreams().undisturbed():
        rows, rewards = _random_steps(env)
        reached, aimed = (rows[:, where] for where in columns)
        # Each goal as it was, exactly reached, and swapped: a sparse function then takes all its values.
        examples = np.tile(reached, (3, 1)), np.concatenate([aimed, reached, reached[::-1]])
        reward = _on_rows(rewarding.compute_reward, "compute_reward", np.float32, achieved, examples)
        terminated = None
        if terminating is not None:
            terminated = _on_rows(
                terminating.compute_terminated, "compute_terminated", bool, achieved, examples
            )
        if robot is None:  # A robot knows which of its terms depend on the goal.
            _require_own_reward(env, rewards, reward(reached, aimed))
    return Goals(*columns, reward, terminated)


def _form(part: Part) -> tuple[Any, ...]:
    spec = part.spec()
    return spec.shape, spec.dtype, part.categories


def _refuse_repeat(env: FlatEnv) -> None:
    if repeats := layers_of(env.vector, ActionRepeat):
        raise UserError(
            f"{KEY}: under env.repeat={repeats[0].repeat} a reward is a sum over steps that replay does not "
            "hold, so it cannot be worked out for another goal. Remove env.repeat, or turn hindsight off."
        )


def _random_steps(env: FlatEnv) -> tuple[np.ndarray, np.ndarray]:
    rng, spec = np.random.default_rng(0), env.codec.spec()
    env.start(rng)
    steps = [env.step(spec.random_actions(env.num_envs, rng)) for _ in range(PROBE_STEPS)]
    return np.stack([step.next_observation[0] for step in steps]), np.stack([s.reward[0] for s in steps])


def _on_rows(
    function: Callable[..., Any], name: str, dtype: Any, part: Part, examples: tuple[np.ndarray, np.ndarray]
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Calls the env's function once a batch if that gives what a call for each row does; else for each."""

    def call(batched: bool, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        pair, count = (part.unflatten(achieved), part.unflatten(desired)), len(achieved)
        if batched:
            return np.asarray(function(*pair, np.full(count, {})), dtype).reshape(count)
        return np.array([function(*goals, {}) for goals in zip(*pair, strict=True)], dtype).reshape(count)

    results, errors = {}, []
    for batched in (False, True):
        try:
            results[batched] = call(batched, *examples).astype(float)
        except Exception as error:
            errors.append(error)
    if not results:
        raise UserError(
            f"{KEY}: the env's {name}(achieved_goal, desired_goal, info) does not give one value for a pair "
            f"of goals and an empty info ({errors[0]!r}). Replay keeps no info, so read it with info.get(), "
            "and take out of env.wrappers any that reshapes the goals."
        )
    if len(results) == 1:
        [batched] = results
    else:
        batched = np.allclose(results[False], results[True], atol=1e-6)
    return partial(call, batched)


def _require_own_reward(env: FlatEnv, given: np.ndarray, computed: np.ndarray) -> None:
    """A term that is added to the goal's reward can be kept under another goal. A rescaling cannot."""
    if np.allclose(given, computed, rtol=1e-4, atol=1e-5):
        return
    worst = np.abs(given - computed).argmax()
    fact = f"{KEY}: a step earned {given[worst]:g} where compute_reward gives {computed[worst]:g}"
    if scalers := layers_of(env.vector, _RESCALING):
        raise UserError(f"{fact}. Take {type(scalers[0]).__name__} out of env.wrappers, or set it to false.")
    log.warning("%s. The difference is taken not to depend on the goal, and is kept under any.", fact)
