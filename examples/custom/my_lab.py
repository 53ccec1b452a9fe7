"""An env, a policy and an algorithm of your own. From the repository's root:

    rl-lab --config-dir examples/custom experiment=park

Keyword-only parameters are a class's settings: rl-lab checks the YAML against their names and types.
"""

from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from rl_lab.core.settings import NonNegative, Positive
from rl_lab.core.specs import Batch, Spec
from rl_lab.learners.ddpg import DDPG
from rl_lab.models.distributions import Point


class Parking(gymnasium.Env):
    """Drive along a line and stop at zero."""

    observation_space = gymnasium.spaces.Box(-2.0, 2.0, (1,))
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))

    def __init__(self, render_mode: str | None = None, *, top_speed: Positive = 0.2) -> None:
        self.top_speed = top_speed

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)  # Drawing only from np_random lets a resumed run retrace the episode.
        self.position = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.position, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.position = np.clip(self.position + self.top_speed * action, -2, 2)
        return self.position, -abs(self.position.item()), False, False, {}


class LinearPolicy(nn.Module):
    """A gain matrix. Its actions lie in [-1, 1], and rl-lab scales them to the env's own bounds."""

    def __init__(self, spec: Spec, encoder: nn.Module, *, bias: bool = True) -> None:
        super().__init__()
        self.encoder = encoder
        self.gains = nn.Linear(encoder.policy_size, spec.action_size, bias)

    def forward(self, observation: Tensor) -> Point:
        return Point(torch.tanh(self.gains(self.encoder.for_policy(observation))))


class ThriftyDDPG(DDPG):
    """DDPG that pays `effort` for each squared unit of action. It has all of DDPG's settings too."""

    def __init__(self, *parts: Any, effort: NonNegative = 0.01, **settings: Any) -> None:
        super().__init__(*parts, **settings)
        self.effort = effort

    def update_critic(self, batch: Batch) -> dict[str, Tensor]:
        cost = self.effort * batch.action.square().sum(-1)
        return super().update_critic(batch._replace(reward=batch.reward - cost)) | {"effort": cost.mean()}
