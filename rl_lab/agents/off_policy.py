"""Learning from replay."""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rl_lab.agents import rules
from rl_lab.agents.base import Agent, BatchSize, Parts
from rl_lab.agents.exploration import Exploration
from rl_lab.agents.value_range import ValueRange
from rl_lab.core.errors import UserError
from rl_lab.core.optim import Soap
from rl_lab.core.schedules import crossed, value_at
from rl_lab.core.seeding import stream
from rl_lab.core.settings import Count, Fraction, Natural, NonNegative
from rl_lab.core.specs import Batch, Transition
from rl_lab.data.hindsight import Hindsight, HindsightSettings
from rl_lab.data.logs.replay import Log, apportioned
from rl_lab.data.priorities import Prioritization
from rl_lab.data.replay import Replay
from rl_lab.data.sources import BatchSource, Mixture
from rl_lab.models.critics import QCritic

DEFAULT_CAPACITY = 1_000_000
MAX_BATCHES = 32
"""Sampled together, when that many updates are due at once."""
MAX_NUMBERS, MAX_PIXELS = 2**23, 2**21
"""Of observations read from replay at once."""
REFRESH_EVERY = 250
"""Steps between refreshes of the normaliser and the learning rates."""
RETUNE_EVERY = 256
"""Updates between changes of a critic's scale and an optimiser's axes. At first they come sooner."""
OFFLINE_BURST = 10
SHORTEST_EPISODE = 50
"""No episode is cut before so many steps."""
RECENT_REWARDS = 100
"""Rewards are sparse if so many of the latest take fewer than half as many values."""


class OffPolicyAgent(Agent):
    """Acts at random for a while, then explores with its policy and learns from replay.

    batch_size: Transitions in each update.
    warmup_steps: Steps before the first update: random ones, or after `init` the policy's. `auto` is 250,
        or 1,000 after `init`.
    updates_per_step: Updates for each real transition; may be a fraction. `auto` is the root of 300,000
        over `steps`, between 0.25 and 3. Dyna takes up to 60, so as to make 60,000 in all.
    update_every: Steps between bursts of the updates that are due. A burst keeps the processor's caches warm.
    n_step: Rewards summed before the critic's estimate takes over.
    replay_capacity: Transitions kept; null keeps the whole run, up to a million.
    episode_share: Training cuts an episode after this share of its time limit, but never under 50 steps; a
        number or a ramp, whose `after` may be `auto`: a tenth of the run, up to 5,000 steps. Episodes stay
        whole while rewards are sparse, and on a real device.
    exploration: Chosen with `algorithm/exploration`.
    """

    saved: ClassVar[tuple[str, ...]] = ("replay", "exploration", "credit", "refreshed")

    def __init__(
        self,
        parts: Parts,
        *,
        batch_size: BatchSize = 256,
        warmup_steps: Natural | rules.Auto = 1000,
        updates_per_step: NonNegative | rules.Auto = 1.0,
        update_every: Count = 1,
        n_step: Annotated[int, Field(ge=1, le=1000)] = 1,
        replay_capacity: Count | None = None,
        episode_share: Fraction | rules.EpisodeRamp = 1.0,
        prioritized: Prioritization | None = None,
        hindsight: HindsightSettings | None = None,
        exploration: Callable[[Parts], Exploration] = Exploration,
        **settings: Any,
    ) -> None:
        super().__init__(parts, **settings)
        self.batch_size = batch_size
        self.warmup_steps = rules.warmup_steps(parts.pretrained) if warmup_steps == "auto" else warmup_steps
        self.updates_per_step = self._auto_updates() if updates_per_step == "auto" else updates_per_step
        if updates_per_step == "auto" and not self.offline:
            rate = f"{self.updates_per_step:.2g}"
            self.chosen.append("1 update a step" if rate == "1" else f"{rate} updates a step")
        self._at_once = MAX_PIXELS if self.pictures else MAX_NUMBERS
        self.update_every = update_every
        self._episode_share = rules.episode_share(episode_share, parts.steps)
        self.exploration = exploration(parts)
        self.replay = Replay(
            parts.spec,
            replay_capacity or min(parts.steps, DEFAULT_CAPACITY),
            self.rng.spawn(1)[0],
            num_envs=parts.num_envs,
            n_step=n_step,
            prioritization=prioritized,
            device=parts.compiler.device,
            shares_frames=bool(self.pictures),
        )
        self.hindsight: Hindsight | None = None
        if hindsight and hindsight.enabled:
            assert parts.goals
            rng = stream(parts.seed, "hindsight")
            self.hindsight = Hindsight(self.replay, parts.goals(), hindsight.share, rng)
        if self.log:
            self._take_log(self.log)
            self.learner.anchor_to(self.log, self.batch_size)
        self.credit = 0.0
        self.refreshed = 0
        self.value_range = ValueRange()
        self._update = self._compiled(self.learner.update, Batch)
        self._update_critic = self._compiled(self.learner.update_critic, Batch)
        parts.compiler.alternate(self._update_critic, self._update)

    def _auto_updates(self) -> float:
        return rules.updates_per_step(self.parts.steps)

    def _saved_names(self) -> list[str]:
        names = super()._saved_names()
        if self.hindsight:
            names.append("hindsight")
        if self.log:
            names.append("log")
        return names

    def _take_log(self, log: Log) -> None:
        if self.parts.dynamics is None and not (log.has_rewards and log.share):
            cause = "data.share=0" if log.has_rewards else "data.path: the log has no rewards"
            way_out = "Raise it" if log.has_rewards else "Add them"
            raise UserError(f"{cause}, so only a model could use the log. {way_out}, or use algorithm=dyna.")
        log.n_step = self.replay.n_step
        if log.share:
            for observation, *_ in log.in_chunks():
                self.normalizer.update(observation)
        if log.offline:
            for key, enabled in (("prioritized", self.replay.tree), ("hindsight", self.hindsight)):
                if enabled:
                    raise UserError(
                        f"algorithm.{key}.enabled=true: with steps=0 there is no replay. Unset it."
                    )
            self.replay = log

    def act(self, observation: np.ndarray) -> np.ndarray:
        if self.step < self.warmup_steps and not self.parts.pretrained:
            return self.parts.spec.random_actions(len(observation), self.rng)
        return self.exploration.act(observation, self.step)

    def episode_limit(self) -> float:
        share = value_at(self._episode_share, self.step)
        if share == 1 or self._rewards_are_sparse():
            return math.inf
        return max(share * self.parts.episode_length, SHORTEST_EPISODE)

    def _rewards_are_sparse(self) -> bool:
        """Then the first reward may lie far from the start, or come only with the time limit."""
        recent = self.replay.reward[self.replay.newest(RECENT_REWARDS)]
        return len(np.unique(recent)) < RECENT_REWARDS / 2

    def observe(self, transition: Transition) -> None:
        self.replay.add(transition)
        if self.hindsight:
            self.hindsight.observe(transition)
        self.exploration.observe(transition)
        self.step += len(transition.reward)

    def learn(self) -> None:
        self.learn_for(self.step)

    def learn_for(self, step: int) -> None:
        """Make the updates that `step` earns, from all that replay holds. A device may be further on."""
        if step <= self.warmup_steps or not len(self.replay):
            return
        if not self.refreshed or self.step - self.refreshed >= REFRESH_EVERY:
            slots = self.replay.newest(self.step - self.refreshed)
            numbers = len(slots) * self.parts.spec.observation_size
            for some in np.array_split(slots, numbers // self._at_once + 1):
                fresh = self.replay.steps(some)[0]
                self.normalizer.update(self.hindsight.with_achieved_goals(fresh) if self.hindsight else fresh)
            self._decay_learning_rates()
            self.refreshed = self.step
        self.credit += self._updates_due()
        if crossed(step - self.parts.num_envs, step, self.update_every):
            due = int(self.credit + 1e-9)  # Ten times 0.1 falls just short of 1.
            self.credit -= due
            self.update(due)

    def learn_offline(self) -> None:
        count = min(OFFLINE_BURST, self.parts.steps - self.step)
        self._decay_learning_rates()
        self.update(count)
        self.step += count

    def update(self, count: int) -> None:
        """Make `count` updates from the sources as they are. This takes no env step."""
        most = min(MAX_BATCHES, self._at_once // (self.batch_size * self.parts.spec.observation_size) or 1)
        for done in range(0, count, most):
            self.learner.follow_ramps(self.step)
            sources = self.hindsight.mixed_into(self._sources()) if self.hindsight else self._sources()
            if self.learner.anchor:
                self.learner.anchor.mark([(source is self.log, rows) for source, rows in sources])
            mixture = Mixture(sources, min(count - done, most), self.gamma)
            self.value_range.add_rewards(mixture.batches)
            for index, columns in enumerate(zip(*mixture.batches, strict=True)):
                if not self.updates % RETUNE_EVERY or self.updates in (8, 16, 32, 64, 128):
                    self._retune(mixture.batches)
                self.updates += 1
                update = self._update_critic if self.updates % self.learner.policy_delay else self._update
                results = update(*columns)
                self.value_range.check(self._record(results), self.gamma, self.step)
                if "td_error" in results:
                    mixture.reprioritize(index, results["td_error"])

    def _retune(self, batches: Batch) -> None:
        """What a compiled update cannot do for itself."""
        modules = list(self.learner.modules())
        critics = [each for each in modules if isinstance(each, QCritic)]
        if scales := [critic.value_scale for critic in critics if critic.value_scale is not None]:
            largest = self._largest_return(batches)
            for scale in scales:
                scale.clamp_(min=largest)
            self._record({"value_scale": scales[0]})
        for optimizer in modules:
            if isinstance(optimizer, Soap):
                optimizer.realign()

    def _largest_return(self, batches: Batch) -> float:
        horizon = 1 / (1 - self.gamma) if self.gamma < 1 else self.parts.episode_length
        reward = batches.reward.abs().max().item()
        if self.offline or self.hindsight:  # What was earned is then no guide to what can be.
            return reward * max(horizon / self.replay.n_step, 1)
        sources = self._real(self.batch_size)
        return max(reward, *(source.largest_return(self.gamma, horizon) for source, _ in sources))

    def _updates_due(self) -> float:
        return self.updates_per_step * self.parts.num_envs

    def _sources(self) -> list[tuple[BatchSource, int]]:
        """Each with its rows of a batch."""
        return [*self._real(self.batch_size)]

    def _real(self, rows: int) -> list[tuple[Replay, int]]:
        return [*apportioned(self.replay, self.log if self.log and self.log.has_rewards else None, rows)]

    def cut_episode(self, env_index: int) -> None:
        self.replay.cut(env_index)

    def discard_step(self, env_indices: list[int]) -> None:
        self.replay.discard(env_indices)

    def planned_updates(self) -> float:
        if self.offline:
            return self.parts.steps
        return (self.parts.steps - self.warmup_steps) * self.updates_per_step

    def warnings(self) -> list[str]:
        if self.offline:
            return []
        steps, num_envs = self.parts.steps, self.parts.num_envs
        warm, last = self.warmup_steps // num_envs * num_envs, math.ceil(steps / num_envs) * num_envs
        found = []
        if self.updates_per_step and not crossed(warm, last, self.update_every):
            found.append(
                f"steps={steps} ends before the first update, which waits for algorithm.warmup_steps="
                f"{self.warmup_steps} and algorithm.update_every={self.update_every}. "
                "Raise steps, or lower those."
            )
        if self.replay.capacity < min(needed := self.replay.n_step * num_envs, steps):
            found.append(
                f"algorithm.replay_capacity={self.replay.capacity} holds fewer than algorithm.n_step="
                f"{self.replay.n_step} steps of each env, so returns are cut short. Raise it past {needed}."
            )
        return found
