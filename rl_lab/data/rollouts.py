"""The latest steps of an on-policy agent, and their advantages."""

import numpy as np

from rl_lab.core.machine import require_memory
from rl_lab.core.specs import Spec, Transition
from rl_lab.core.state import Stateful


class Rollout(Stateful):
    """Arrays shaped (length, copies, ...), filled a step at a time."""

    saved = ("filled", "observation", "latent", "reward", "next_observation", "terminated", "truncated")

    def __init__(self, spec: Spec, length: int, copies: int) -> None:
        row_bytes = 4 * (2 * spec.observation_size + spec.action_size + 2)
        require_memory(length * copies * row_bytes, f"algorithm.rollout_steps={length * copies}: the rollout")
        self.observation = np.zeros((length, copies, spec.observation_size), np.float32)
        self.next_observation = np.zeros_like(self.observation)
        self.latent = np.zeros((length, copies, spec.action_size), np.float32)
        self.reward = np.zeros((length, copies), np.float32)
        self.terminated = np.zeros((length, copies), bool)
        self.truncated = np.zeros((length, copies), bool)
        self.filled = 0

    @property
    def full(self) -> bool:
        return self.filled == len(self.reward)

    def add(self, step: Transition, latent: np.ndarray) -> None:
        row = self.filled
        self.observation[row], self.next_observation[row] = step.observation, step.next_observation
        self.latent[row], self.reward[row] = latent, step.reward
        self.terminated[row], self.truncated[row] = step.terminated, step.truncated
        self.filled += 1

    def advantages(
        self, value: np.ndarray, next_value: np.ndarray, gamma: float, gae_lambda: float, reward_scale: float
    ) -> np.ndarray:
        """Generalised advantage estimates (Schulman et al., 2016). A time limit bootstraps, an ending not."""
        advantage = self.reward * np.float32(reward_scale) + gamma * next_value * ~self.terminated - value
        carried = np.float32(gamma * gae_lambda) * ~(self.terminated | self.truncated)
        for row in reversed(range(len(advantage) - 1)):
            advantage[row] += carried[row] * advantage[row + 1]
        return advantage
