"""The latest steps of an on-policy agent, and their advantages."""

import numpy as np

from rl_lab.core.specs import Spec, Transition
from rl_lab.core.state import Stateful
from rl_lab.core.system.machine import require_memory


class Rollout(Stateful):
    """Arrays shaped (length, num_envs, ...), filled a step at a time."""

    saved = (
        *("filled", "observation", "latent", "reward", "next_observation"),
        *("terminated", "truncated", "discarded"),
    )

    def __init__(self, spec: Spec, length: int, num_envs: int) -> None:
        row_bytes = 4 * (2 * spec.observation_size + spec.action_size + 2)
        require_memory(
            length * num_envs * row_bytes, f"algorithm.rollout_steps={length * num_envs}: the rollout"
        )
        self.observation = np.zeros((length, num_envs, spec.observation_size), np.float32)
        self.next_observation = np.zeros_like(self.observation)
        self.latent = np.zeros((length, num_envs, spec.action_size), np.float32)
        self.reward = np.zeros((length, num_envs), np.float32)
        self.terminated = np.zeros((length, num_envs), bool)
        self.truncated = np.zeros((length, num_envs), bool)
        self.discarded = np.zeros((length, num_envs), bool)
        """Steps that must not be learnt from."""
        self.filled = 0

    @property
    def full(self) -> bool:
        return self.filled == len(self.reward)

    @property
    def ended(self) -> np.ndarray:
        """The steps that are the last of their episodes."""
        return self.terminated | self.truncated

    def add(self, step: Transition, latent: np.ndarray) -> None:
        row = self.filled
        self.observation[row], self.next_observation[row] = step.observation, step.next_observation
        self.latent[row], self.reward[row] = latent, step.reward
        self.terminated[row], self.truncated[row] = step.terminated, step.truncated
        self.discarded[row] = False
        self.filled += 1

    def discard(self, env_indices: list[int]) -> None:
        """Take back the newest step of these envs, and end their episodes before it."""
        row = self.filled - 1
        self.discarded[row, env_indices] = True
        if row:
            self.truncated[row - 1, env_indices] = True

    def advantages(
        self, value: np.ndarray, next_value: np.ndarray, gamma: float, gae_lambda: float, reward_scale: float
    ) -> np.ndarray:
        """GAE (Schulman et al., 2016). A truncation bootstraps, and a termination does not."""
        advantage = self.reward * np.float32(reward_scale) + gamma * next_value * ~self.terminated - value
        carried = np.float32(gamma * gae_lambda) * ~self.ended
        for row in reversed(range(len(advantage) - 1)):
            advantage[row] += carried[row] * advantage[row + 1]
        return advantage
