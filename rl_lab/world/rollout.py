"""Rolling a model out: feeding it its own predictions. These are functions of tensors, and store nothing."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from rl_lab.models.dynamics import Dynamics, Prediction


class Trajectories(NamedTuple):
    """Each is shaped (steps, batch, ...)."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    terminated: Tensor
    valid: Tensor
    """False after a termination, and from a step on which the members disagree too much."""


def rollout(
    step: Callable[[Tensor, int], tuple[Tensor, Prediction]],
    observation: Tensor,
    length: int,
    max_disagreement: float | None = None,
) -> Trajectories:
    """`step(observation, time)` gives an action and the model's prediction for it.

    With `max_disagreement`, this stops as soon as no rollout is valid any more.
    """
    alive, steps = torch.ones_like(observation[:, 0], dtype=torch.bool), []
    for time in range(length):
        action, (next_observation, reward, terminated, disagreement) = step(observation, time)
        valid = alive if max_disagreement is None else alive & (disagreement <= max_disagreement)
        steps.append((observation, action, reward, next_observation, terminated, valid))
        alive, observation = valid & ~terminated, next_observation
        if max_disagreement is not None and not alive.any():
            break
    return Trajectories(*map(torch.stack, zip(*steps, strict=True)))


def open_loop(model: Dynamics, observation: Tensor, actions: Tensor) -> Trajectories:
    """The elites' mean prediction along given sequences of actions, shaped (steps, batch, action)."""
    return rollout(
        lambda now, time: (actions[time], model.predict(now, actions[time])), observation, len(actions)
    )
