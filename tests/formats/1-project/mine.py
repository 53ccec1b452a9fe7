"""A user's own pieces, written against the documented classes."""

import numpy as np
import torch
from gymnasium.spaces import Box

from rl_lab.agents.exploration import Exploration
from rl_lab.core.channels import Channel
from rl_lab.core.optim import scalar
from rl_lab.envs.bullet.terms import Ending, Reward
from rl_lab.envs.sensors import Sensor
from rl_lab.learners.ddpg import DDPG
from rl_lab.models.distributions import Point
from rl_lab.models.policies import Policy


class Altimeter(Sensor):
    def __init__(self, info, *, offset: float = 0.0, **settings):
        super().__init__(Box(0.0, 10.0, (1,)), [Channel("height", "m")], **settings)
        self.offset = offset

    def read(self, state):
        return [state.position[2] + self.offset]


class Height(Reward):
    def __call__(self, state):
        return float(state.position[2])


class Strayed(Ending):
    def __call__(self, state):
        return bool(abs(state.position[1]) > 0.05)


class SinePolicy(Policy):
    def __init__(self, spec, encoder, *, gain: float = 1.0, **network):
        super().__init__(encoder, spec.action_size, **network)
        self.gain = gain

    def forward(self, observation):
        return Point(torch.sin(self.gain * self.outputs(observation)))


class Thrifty(DDPG):
    def __init__(self, *parts, effort: float = 0.01, **settings):
        super().__init__(*parts, **settings)
        self.register_buffer("effort", scalar(effort))

    def update_critic(self, batch):
        cost = self.effort * batch.action.square().sum(-1)
        return super().update_critic(batch._replace(reward=batch.reward - cost))


class Fading(Exploration):
    saved = ("calls",)

    def __init__(self, parts, *, scale: float = 0.5):
        super().__init__(parts)
        self.scale, self.calls = scale, 0

    def act(self, observation, step):
        self.calls += 1
        action = super().act(observation, step)
        noise = self.rng.normal(0, self.scale / self.calls**0.5, action.shape)
        return np.clip(action + noise, -1, 1).astype(np.float32)
