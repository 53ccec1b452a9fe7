"""Playing whole episodes without learning."""

from collections.abc import Callable

import numpy as np

from rl_lab.core.averages import Averages
from rl_lab.core.seeding import draw_seed
from rl_lab.core.specs import Transition
from rl_lab.envs.extras import RobotExtras, find
from rl_lab.envs.flat import SUCCESS, Episode, FlatEnv

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From observations, and whether each is its episode's first, to actions. A `Driver` is one."""
TRACKING = {"velocity_error": "m/s", "yaw_rate_error": "rad/s"}
STANDING = "standing/"
"""Before a tracking error's name: that of a motionless robot under the same commands."""


def start(env: FlatEnv, episodes: int, rng: np.random.Generator) -> None:
    """Begin an evaluation's first episodes."""
    if (robot := find(env.vector, RobotExtras)) is not None:
        robot.measure_locomotion()
    if env.vector.independent:
        [stream] = rng.spawn(1)
        env.start(rng, [draw_seed(stream) for _ in range(episodes)])
    else:
        env.start(rng)


def play(
    env: FlatEnv,
    act: Act,
    episodes: int,
    rng: np.random.Generator,
    on_step: Callable[[Transition], None] | None = None,
) -> list[Episode]:
    """Each env plays a fixed share, since taking the first episodes to end would favour short ones.

    Episodes get the same seeds, and come back in the same order, however many envs play them.
    """
    start(env, episodes, rng)
    played: dict[int, Episode] = {}
    numbers = list(range(env.num_envs))
    while len(played) < episodes:
        step = env.step(act(env.observation, env.lengths == 0))
        if on_step:
            on_step(step)
        for episode in env.finished:
            if numbers[episode.env_index] < episodes:
                played[numbers[episode.env_index]] = episode
            numbers[episode.env_index] += env.num_envs
    if any(SUCCESS in episode.totals for episode in played.values()):
        for episode in played.values():  # It ended before the env first reported success.
            episode.totals.setdefault(SUCCESS, 0.0)
    return [played[number] for number in range(episodes)]


def summarise(episodes: list[Episode]) -> dict[str, float]:
    rewards = [episode.reward for episode in episodes]
    means = Averages()
    for episode in episodes:
        means.add(
            {"mean_reward": episode.reward, "mean_ep_length": episode.length, **episode.totals}, "eval/"
        )
    return means.take() | {"eval/std_reward": float(np.std(rewards))} | _pooled(episodes)


def _pooled(episodes: list[Episode]) -> dict[str, float]:
    """Figures over all steps or swings. In a mean over episodes, one that ends early would weigh as much."""
    pooled, lengths = {}, [episode.length for episode in episodes]
    if all(STANDING + "velocity_error" in episode.totals for episode in episodes):
        for name in (*TRACKING, *(STANDING + name for name in TRACKING)):
            pooled[f"eval/{name}"] = float(np.average([e.totals[name] for e in episodes], weights=lengths))
    if swings := [height for episode in episodes for height in episode.swing_heights]:
        pooled["eval/foot_clearance"] = float(np.median(swings))
    return pooled
