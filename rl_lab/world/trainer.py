"""Fitting the dynamics to replay and to a log, at a cost that does not grow with the run."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.optim import OPTIMIZERS, OptimizerName, Soap, polyak_update
from rl_lab.core.settings import Count, NonNegative, Positive
from rl_lab.core.state import Stateful
from rl_lab.data.logs.replay import Log, apportioned
from rl_lab.data.normalizer import Normalizer
from rl_lab.data.replay import Replay
from rl_lab.models.dynamics import Dynamics, Gaussian
from rl_lab.models.modes import mode

PERIOD = 77
"""Each env's steps are split alike in every period. 7 times 11 keeps no rhythm with episodes or gaits."""
HELD_OUT = np.arange(0, PERIOD, 11)
STRETCH = np.arange(33, 38)
"""Steps in a row that are held out too, so that a multi-step error meets none that was fitted."""
FITTED = np.setdiff1d(np.arange(PERIOD), [*HELD_OUT, *STRETCH])
HELD_OUT_ROWS = 1024
TAU = 0.02
"""Of the Polyak update that moves the model towards the trained copy at each gradient step."""
ROUND = 50
"""Gradient steps between looks at the held-out error."""


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """How the dynamics are fitted.

    every: Real steps between fits. `auto` is those of 1,250 updates, between 100 and 500.
    batch_size: Rows for each member in a gradient step.
    optimizer: With `soap`, a small network learns more from a step than a large one does with `adam`.
    lr: The learning rate.
    l2: Penalty on the squared weights.
    max_updates: The most gradient steps in one fit.
    patience: A fit stops after so many rounds of 50 steps in which the held-out error fell less than 1%.
    """

    every: Count | Literal["auto"] = 250
    batch_size: Count = 128
    optimizer: OptimizerName = "adam"
    lr: Positive = 3e-3
    l2: NonNegative = 0.0
    max_updates: Count = 500
    patience: Count = 2


def draw_slots(
    replay: Replay, steps: np.ndarray, shape: int | tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Uniform over the slots at these `steps` of each period. A replay too short for any gives its last."""
    stored = len(replay) // replay.num_envs
    count = stored // PERIOD * len(steps) + int(np.searchsorted(steps, stored % PERIOD))
    periods, within = np.divmod(rng.integers(max(count, 1), size=shape), len(steps))
    rows = np.minimum(periods * PERIOD + steps[within], stored - 1)
    return rows * replay.num_envs + rng.integers(replay.num_envs, size=shape)


def held_out_stretches(replay: Replay, count: int) -> np.ndarray:
    """The slots of up to `count` stretches, evenly spread, each within one episode; shaped (steps, count)."""
    rows = np.arange(STRETCH[0], len(replay) // replay.num_envs - len(STRETCH) + 1, PERIOD)
    firsts = (rows[:, None] * replay.num_envs + np.arange(replay.num_envs)).ravel()
    slots = firsts[:: len(firsts) // count + 1] + replay.num_envs * np.arange(len(STRETCH))[:, None]
    return slots[:, replay.next_slots(slots[:-1])[1].all(0)]


class ModelTrainer(Stateful):
    """Trains a copy of the model. The model follows it as a moving average, without its gradient noise."""

    saved = ("model", "online", "optimizer", "rng", "seen")

    def __init__(
        self,
        model: Dynamics,
        settings: FitSettings,
        compiler: Compiler,
        rng: np.random.Generator,
        log: Log | None = None,
    ) -> None:
        self.model, self.settings, self.rng = model.eval(), settings, rng
        self.log = log if log and log.share else None
        self.online = copy.deepcopy(model, {id(m): m for m in model.modules() if isinstance(m, Normalizer)})
        make_optimizer = OPTIMIZERS[settings.optimizer]
        self.optimizer = make_optimizer(self.online.named_parameters(), settings.lr, l2=settings.l2)
        self.optimizer.to(compiler.device)
        self.seen = 0
        self._step = compiler.wrap(self.step, model, self.online, self.optimizer)

    def step(
        self,
        observation: Tensor,
        action: Tensor,
        reward: Tensor,
        next_observation: Tensor,
        terminated: Tensor,
    ) -> Tensor:
        online = self.online
        with mode(online, training=True):
            outcome = online.outcome(observation, action, next_observation)
            predicted = online(observation, action)
        known = ~reward.isnan() if self.log and not self.log.has_rewards else None
        reward = reward if known is None else torch.where(known, reward, 0)
        observation_loss = _beta_nll(predicted, online.target(observation, next_observation))
        reward_loss = _beta_nll(outcome.reward(terminated), online.rewards(reward[..., None]))
        if known is not None:
            reward_loss = known * reward_loss
        losses = (
            observation_loss + reward_loss + functional.softplus(outcome.logit) - terminated * outcome.logit
        )
        self.optimizer.minimize(losses.mean())
        polyak_update(self.model, online, TAU)
        return losses.detach().mean()

    def fit(self, replay: Replay, max_updates: int | None = None) -> dict[str, Tensor]:
        """Go on from the present weights until the held-out error stalls, and choose the elites."""
        model, settings, max_updates = self.model, self.settings, max_updates or self.settings.max_updates
        self._update_statistics(replay)
        held_out = _joined(
            source.steps(draw_slots(source, HELD_OUT, rows, self.rng))
            for source, rows in apportioned(replay, self.log, HELD_OUT_ROWS // 2)
        )
        bootstraps = [
            (source, rows, draw_slots(source, FITTED, (model.members, pool), self.rng))
            for source, rows in apportioned(replay, self.log, settings.batch_size)
            if (pool := min(len(source), settings.max_updates * rows))
        ]
        members = np.arange(model.members)[:, None]
        lowest, updates, stalled = math.inf, 0, 0
        while updates < max_updates and stalled < settings.patience:
            count = min(ROUND, max_updates - updates)
            batches = _joined(
                source.steps(
                    slots[members, self.rng.integers(slots.shape[1], size=(count, len(slots), rows))]
                )
                for source, rows, slots in bootstraps
            )
            for batch in zip(*batches, strict=True):
                loss = self._step(*batch)
            updates += count
            if isinstance(self.optimizer, Soap):
                self.optimizer.realign()
            errors, elites = self._errors(*held_out).topk(len(model.elites), largest=False)
            stalled = 0 if errors.mean() < 0.99 * lowest else stalled + 1
            lowest = min(lowest, errors.mean().item())
        model.elites.copy_(elites)
        return {"loss": loss, "holdout_error": errors.mean(), "fit_updates": torch.tensor(updates)}

    def _update_statistics(self, replay: Replay) -> None:
        if self.log and not self.seen:
            for steps in self.log.in_chunks():
                self.model.update_statistics(*steps)
        if replay is not self.log:
            self.model.update_statistics(*replay.steps(replay.newest(replay.added - self.seen)))
        self.seen = replay.added

    @torch.no_grad()
    def _errors(
        self,
        observation: Tensor,
        action: Tensor,
        reward: Tensor,
        next_observation: Tensor,
        terminated: Tensor,
    ) -> Tensor:
        """Each member's mean absolute error, standardised. Squared, a few outliers would rule it."""
        model = self.model
        outcome = model.outcome(observation, action, next_observation)
        reward_error = outcome.reward(terminated).mean - model.rewards(reward[..., None])
        errors = [
            model(observation, action).mean - model.target(observation, next_observation),
            reward_error.masked_fill(reward.isnan()[:, None], 0),
            (outcome.logit.sigmoid() - terminated)[..., None],
        ]
        return torch.cat(errors, -1).abs().mean((1, 2))


def _joined(sources: Iterable[Sequence[Tensor]]) -> Sequence[Tensor]:
    """The steps of several sources as one, along the last axis of their slots."""
    first, *others = sources
    if not others:
        return first
    return [torch.cat(column, first[2].dim() - 1) for column in zip(first, *others, strict=True)]


def _beta_nll(gaussian: Gaussian, truth: Tensor) -> Tensor:
    """β-NLL at β = 0.5: the Gaussian negative log-likelihood, each term weighted by its standard deviation.

    Unweighted, the fit gives up on whatever it predicts badly at first (Seitzer et al., 2022).
    """
    nll = (gaussian.mean - truth).square() * (-gaussian.log_variance).exp() + gaussian.log_variance
    return (nll * (0.5 * gaussian.log_variance.detach()).exp()).mean(-1)
