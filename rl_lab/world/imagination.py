"""Short rollouts of the policy inside the model, from real states."""

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.optim import scalar
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Transition
from rl_lab.data.replay import Replay
from rl_lab.models.actor import Actor
from rl_lab.models.dynamics import Dynamics, Prediction
from rl_lab.world.rollout import rollout

ROLLOUT_BATCH = 512
"""Rollouts that run together."""


class Imagination(torch.nn.Module):
    def __init__(
        self, model: Dynamics, actor: Actor, noise: Noise, action_noise: float, compiler: Compiler
    ) -> None:
        super().__init__()
        self.model, self.actor, self.noise = model, actor, noise
        self.action_noise = scalar(action_noise)
        self.low = torch.nn.Buffer(torch.tensor(model.spec.action_low), persistent=False)
        self.high = torch.nn.Buffer(torch.tensor(model.spec.action_high), persistent=False)
        self.to(compiler.device)
        self._step = compiler.wrap(self.step, self)

    @torch.no_grad()
    def step(self, observation: Tensor) -> tuple[Tensor, Prediction]:
        action, _ = self.actor.act(observation, None, self.noise)
        if choices := self.model.spec.choices:
            random = (self.noise.uniform(action.shape) * choices).floor()
            action = torch.where(self.noise.uniform(action.shape) < self.action_noise, random, action)
        else:
            action = action + self.action_noise * self.noise.normal(action.shape)
        action = action.clamp(self.low, self.high)
        return action, self.model.predict(observation, action, self.noise)

    def roll_out(self, observation: Tensor, length: int, max_disagreement: float, into: Replay) -> float:
        """Store the valid steps, up to `length`, from each of these states. Returns how many on average."""
        trajectories = rollout(lambda now, _: self._step(now), observation, length, max_disagreement)
        # One rollout after another, each an episode of its own, so that replay can sum n-step returns.
        *columns, valid = (column.cpu().numpy().swapaxes(0, 1) for column in trajectories)
        last = ~np.pad(valid[:, 1:], ((0, 0), (0, 1)))
        into.add(Transition(*(column[valid] for column in (*columns, last))))
        return valid.sum(1).mean()
