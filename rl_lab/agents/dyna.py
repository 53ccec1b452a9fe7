"""Dyna (Sutton, 1991): the off-policy agent, with a learned model as a second source of batches."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch

from rl_lab.agents import rules
from rl_lab.agents.base import Parts
from rl_lab.agents.off_policy import OFFLINE_BURST, OffPolicyAgent
from rl_lab.core.errors import UserError
from rl_lab.core.schedules import Schedule, value_at
from rl_lab.core.settings import Count, Fraction, NonNegative, Positive
from rl_lab.data.logs.replay import apportioned
from rl_lab.data.replay import Replay
from rl_lab.data.sources import BatchSource
from rl_lab.models.dynamics import Dynamics
from rl_lab.world.imagination import ROLLOUT_BATCH, Imagination
from rl_lab.world.trainer import FitSettings, ModelTrainer
from rl_lab.world.validation import against_log, latest_trajectory, validate

FULL_TRUST, NO_TRUST = 0.4, 0.8
"""The relative held-out errors between which trust falls from 1 to 0."""


@dataclass(frozen=True, kw_only=True)
class RolloutSettings:
    """How experience is imagined.

    length: The most steps in a rollout; a number or a ramp.
    per_step: Rollouts started for each real step. `auto` is as many as imagine 25 steps for each update.
    capacity: Imagined transitions kept; the oldest go first.
    start_noise: Move each rollout's first state by up to so many standard deviations of each channel. It
        gives the learner situations, such as goals, that the few real episodes lack.
    action_noise: Standard deviation of noise on the actions; if discrete, the chance of a random one.
    max_disagreement: Cut a rollout where the members disagree this many times more than they do on 95% of
        real held-out steps; null never cuts.
    """

    length: Schedule = 1
    per_step: Positive | rules.Auto = 100
    capacity: Count = 100_000
    start_noise: NonNegative = 0.0
    action_noise: NonNegative = 0.0
    max_disagreement: Positive | None = None


class DynaAgent(OffPolicyAgent):
    """Fits a model to replay, imagines short rollouts from real states, and learns from both.

    real_ratio: The share of each batch that is real, when the model is fully trusted. At 1 no model is
        fitted, and all the updates are made on real data.
    adaptive: Trust the model as far as its held-out error justifies. With no trust, batches are all real and
        there is at most one update a step, as for the learner alone.
    critic_layer_norm: Switches on the critic's layer norm. Imagined rollouts end in states that nothing is
        learnt about, and a critic without it bootstraps from ever larger guesses at their values.
    """

    saved: ClassVar[tuple[str, ...]] = (
        "trainer",
        "imagined",
        "imagination_noise",
        "fitted",
        "trust",
        "max_disagreement",
        "rollouts_due",
    )

    def __init__(
        self,
        parts: Parts,
        *,
        real_ratio: Fraction = 0.1,
        adaptive: bool = True,
        critic_layer_norm: Literal[True] = True,
        fit: FitSettings | None = None,
        rollout: RolloutSettings | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(parts, **settings)
        if not isinstance(parts.dynamics, Dynamics):
            raise UserError("Dyna needs a model of the env. Use model/dynamics=ensemble or mlp.")
        self.real_ratio, self.adaptive = real_ratio, adaptive
        self.rollout, fit = rollout or RolloutSettings(), fit or FitSettings()
        self.fit_every = rules.steps_between_fits(self.updates_per_step) if fit.every == "auto" else fit.every
        fitting, imagining = self.rng.spawn(2)
        if self.log and not self.log.share and real_ratio == 1:
            raise UserError(
                "data.share=0 only compares a model with the log, and algorithm.real_ratio=1 fits none."
            )
        if self.log and self.log.share and not self.log.has_rewards:
            if parts.dynamics.reward_rule:
                self.log.label(parts.dynamics.reward_rule)
            elif real_ratio == 1 or (self.log.share == 1 and not self.offline):
                key = "algorithm.real_ratio" if real_ratio == 1 else "data.share"
                raise UserError(
                    f"{key}=1: the log has no rewards, so it can only help fit a model. Lower it."
                )
        self.trainer = ModelTrainer(parts.dynamics, fit, parts.compiler, fitting, self.log)
        self.imagination_noise = parts.noise("imagination")
        self.imagination = Imagination(
            parts.dynamics, parts.actor, self.imagination_noise, self.rollout.action_noise, parts.compiler
        )
        self.imagined = Replay(
            parts.spec,
            self.rollout.capacity,
            imagining,
            n_step=self.replay.n_step,
            device=parts.compiler.device,
            key="algorithm.rollout.capacity",
        )
        self.fitted = 0
        self.trust = 0.0
        self.max_disagreement = math.inf
        self.rollouts_due = float(ROLLOUT_BATCH)

    @property
    def rollout_length(self) -> int:
        return max(int(value_at(self.rollout.length, self.step)), 1)

    @property
    def rollouts_per_step(self) -> float:
        if self.rollout.per_step == "auto":
            return rules.IMAGINED_STEPS_AN_UPDATE / self.rollout_length * self.updates_per_step
        return self.rollout.per_step

    def _auto_updates(self) -> float:
        return rules.dyna_updates_per_step(self.parts.steps)

    def _updates_due(self) -> float:
        if self.real_ratio == 1:
            return super()._updates_due()
        if not self.fitted or self.step - self.fitted >= self.fit_every:
            self._refit()
        if self.trust and self.updates_per_step:
            self._imagine(self.parts.num_envs)
        alone = min(self.updates_per_step, 1)
        return (alone + self.trust * (self.updates_per_step - alone)) * self.parts.num_envs

    @property
    def _only_fits(self) -> bool:
        """Whether an offline run's updates are the model's, since the learner has none to make."""
        return self.real_ratio < 1 and not (self.updates_per_step and self.log and self.log.has_rewards)

    def learn_offline(self) -> None:
        """Fits and rollouts keep the ratio to the updates that they have online."""
        if self._only_fits:
            count = min(self.trainer.settings.max_updates, self.parts.steps - self.step)
            self.step += count
            self._refit(count)
            return
        if self.real_ratio < 1:
            if not self.fitted or self.step - self.fitted >= self.fit_every * self.updates_per_step:
                self._refit()
            if self.trust:
                self._imagine(OFFLINE_BURST / self.updates_per_step)
        super().learn_offline()

    def _refit(self, max_updates: int | None = None) -> None:
        self._record(self.trainer.fit(self.replay, max_updates), "model/")
        validation = validate(self.trainer.model, self.replay, self.rng)
        earned = (NO_TRUST - validation.relative_error) / (NO_TRUST - FULL_TRUST)
        self.trust = min(max(earned, 0.0), 1.0) if self.adaptive else 1.0
        if self.rollout.max_disagreement is not None:
            self.max_disagreement = (
                self.rollout.max_disagreement * validation.disagreement.quantile(0.95).item()
            )
        self.averages.add(validation.metrics | {"trust": self.trust}, "model/")
        self.fitted = max(self.step, 1)  # Offline, the first fit comes before the first step.

    def _imagine(self, steps: float) -> None:
        self.rollouts_due += self.rollouts_per_step * steps
        length = self.rollout_length
        while self.rollouts_due >= ROLLOUT_BATCH:
            self.rollouts_due -= ROLLOUT_BATCH
            reached = self.imagination.roll_out(self._starts(), length, self.max_disagreement, self.imagined)
            self.averages.add({"model/rollout_length": reached})

    def _starts(self) -> torch.Tensor:
        shares = apportioned(self.replay, self.log, ROLLOUT_BATCH)
        starts = torch.cat(
            [source.steps(self.rng.integers(len(source), size=rows))[0] for source, rows in shares]
        )
        if not self.rollout.start_noise:
            return starts
        scales = self.rollout.start_noise * self.rng.random((ROLLOUT_BATCH, 1))
        return self.trainer.model.shifted(
            starts, starts.new_tensor(scales * self.rng.normal(size=starts.shape))
        )

    def _sources(self) -> list[tuple[BatchSource, int]]:
        rows = round(self.batch_size * (1 - self.real_ratio) * self.trust) if len(self.imagined) else 0
        self.averages.add({"model/imagined_share": rows / self.batch_size})
        return [*self._real(self.batch_size - rows), (self.imagined, rows)]

    def artifacts(self) -> dict[str, dict[str, Any]]:
        model, found = self.trainer.model, {}
        if self.fitted and not self.offline:
            found["model_predictions"] = latest_trajectory(model, self.replay)
        if self.fitted and self.log:
            found["model_against_log"] = against_log(model, self.log, bool(self.log.share))
        return found

    def planned_updates(self) -> float:
        fit = self.trainer.settings
        if self.offline and self._only_fits:
            return self.parts.steps / 2
        steps = self.parts.steps / (self.updates_per_step or 1) if self.offline else self.parts.steps
        return super().planned_updates() + steps / self.fit_every * fit.max_updates / 2

    def warnings(self) -> list[str]:
        if self.offline and self.log and not self.log.has_rewards:
            return [
                "The log has no rewards, so only the dynamics are fitted, and the returns mean nothing. "
                "For a policy, add rewards, or set model.dynamics.reward to a function that gives them."
            ]
        return super().warnings()
