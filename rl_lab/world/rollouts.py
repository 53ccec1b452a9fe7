"""Short rollouts of the policy inside the model, from real states."""

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.compiler import Compiler
from rl_lab.core.optim import scalar
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Transition
from rl_lab.data.replay import Replay
from rl_lab.models.actor import Actor
from rl_lab.models.dynamics import Dynamics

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
    def step(self, observation: Tensor) -> tuple[Tensor, ...]:
        action, _ = self.actor.act(observation, None, self.noise)
        if choices := self.model.spec.choices:
            random = (self.noise.uniform(action.shape) * choices).floor()
            action = torch.where(self.noise.uniform(action.shape) < self.action_noise, random, action)
        else:
            action = action + self.action_noise * self.noise.normal(action.shape)
        action = action.clamp(self.low, self.high)
        return action, *self.model.predict(observation, action, self.noise)

    def roll_out(self, observation: Tensor, length: int, max_disagreement: float, into: Replay) -> float:
        """Store up to `length` steps from each of these states, and return how many on average.

        A rollout stops after its ending, or before a step on which the members disagree too much.
        """
        alive, kept = np.ones(len(observation), bool), []
        steps: list[tuple[np.ndarray, ...]] = []
        while len(steps) < length and alive.any():
            results = self._step(observation)
            action, next_observation, reward, terminated, disagreement = (
                result.cpu().numpy() for result in results
            )
            steps.append((observation.cpu().numpy(), action, reward, next_observation, terminated))
            kept.append(alive & (disagreement <= max_disagreement))
            alive, observation = kept[-1] & ~terminated, results[1]
        # One rollout after another, each an episode of its own, so that replay can sum n-step returns.
        stored = np.stack(kept, 1)
        last = ~np.stack([*kept[1:], np.zeros_like(alive)], 1)
        columns = [*(np.stack(column, 1) for column in zip(*steps, strict=True)), last]
        into.add(Transition(*(column[stored] for column in columns)))
        return stored.sum(1).mean()
