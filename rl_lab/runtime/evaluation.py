"""Playing whole episodes without learning."""

from collections.abc import Callable

import numpy as np
import torch

from rl_lab.core.averages import Averages
from rl_lab.core.seeding import Noise
from rl_lab.envs.batched import BatchedEnv, Episode
from rl_lab.models.actor import Actor


@torch.inference_mode()
def choose(actor: Actor, observation: np.ndarray, noise: Noise | None = None) -> np.ndarray:
    """The policy's flat action: its mode, or with `noise` a sample."""
    distribution = actor(torch.as_tensor(observation, device=actor.normalizer.mean.device))
    action = distribution.mode if noise is None else distribution.action(distribution.draw(noise))
    return action.cpu().numpy()


def play(
    env: BatchedEnv, act: Callable[[np.ndarray], np.ndarray], episodes: int, rng: np.random.Generator
) -> list[Episode]:
    """Each copy plays a fixed share, since taking the first episodes to end would favour short ones."""
    env.start(rng)
    owed = [len(range(copy, episodes, env.count)) for copy in range(env.count)]
    played = []
    while any(owed):
        env.step(act(env.observation))
        for episode in env.finished:
            if owed[episode.copy]:
                owed[episode.copy] -= 1
                played.append(episode)
    return played


def summarise(episodes: list[Episode]) -> dict[str, float]:
    rewards = [episode.reward for episode in episodes]
    means = Averages()
    for episode in episodes:
        means.add(
            {"mean_reward": episode.reward, "mean_ep_length": len(episode.actions), **episode.totals}, "eval/"
        )
    return means.take() | {"eval/std_reward": float(np.std(rewards))}
