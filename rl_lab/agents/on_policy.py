"""Learning from the policy's latest steps."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from rl_lab.agents.base import Agent, BatchSize, Parts
from rl_lab.core.channels import PRIVILEGED
from rl_lab.core.errors import UserError
from rl_lab.core.optim import Adam, Soap
from rl_lab.core.settings import Count, Fraction
from rl_lab.core.specs import RolloutBatch, Transition
from rl_lab.data.normalizer import Normalizer
from rl_lab.data.rollouts import Rollout
from rl_lab.data.sequences import Sequences
from rl_lab.learners.base import Rate
from rl_lab.models.distributions import Distribution
from rl_lab.models.modes import mode
from rl_lab.models.policies import ActionKindPolicy, GaussianPolicy
from rl_lab.models.symmetry import TiedWeights

SHORT_ROLLOUT = 8
"""Fewer steps of each env than this draw a warning."""
GUIDE_EPOCHS, GUIDE_LR_FACTOR = 8, 3.0


class RolloutAgent(Agent):
    """Gathers a rollout, then passes over it a few times in shuffled minibatches.

    rollout_steps: Transitions in a rollout, over all envs.
    batch_size: Transitions in each update. What is left over sits out that pass. With a memory, it is
        rounded down to whole sequences.
    epochs: Passes over each rollout.
    """

    saved: ClassVar[tuple[str, ...]] = ("rollout",)
    trains_memory = True
    tied: TiedWeights | None = None
    _update: Callable[..., dict[str, Tensor]]

    def __init__(
        self,
        parts: Parts,
        *,
        rollout_steps: Count = 2048,
        batch_size: BatchSize = 64,
        epochs: Count = 10,
        **settings: Any,
    ) -> None:
        super().__init__(parts, **settings)
        self.rollout = Rollout(parts.spec, math.ceil(rollout_steps / parts.num_envs), parts.num_envs)
        self.batch_size = min(batch_size, self.rollout.reward.size)
        self.epochs = epochs
        self.sequences: Sequences | None = None
        if memory := parts.actor.memory:
            longest = min(memory.sequence_length, self.batch_size)
            self.sequences = Sequences(self.rollout, memory.features, longest)
            self.batch_size -= self.batch_size % self.sequences.length
            if self.sequences.length < memory.sequence_length:
                self.chosen.append(f"sequences of {self.sequences.length} steps, to fit rollouts and batches")

    def _saved_names(self) -> list[str]:
        return super()._saved_names() + (["sequences"] if self.sequences else [])

    def _compiled_update(self, batch_type: Any, method: str = "update") -> Callable[..., dict[str, Tensor]]:
        """One of the learner's methods, taking what `_batches` yields."""
        memory, update = self.parts.actor.memory, getattr(self.learner, method)
        if not memory:
            return self._compiled(update, batch_type)

        def unrolled(
            observation: Tensor, carry: Tensor, ended: Tensor, learnt: Tensor, *columns: Tensor
        ) -> dict[str, Tensor]:
            with mode(self.learner, training=True):
                seen = memory.unroll(self.normalizer(observation), carry, ended)
                results = update(batch_type(seen.flatten(0, 1).index_select(0, learnt), *columns))
            return {name: value.detach() for name, value in results.items()}

        return self.parts.compiler.wrap(unrolled, self.learner, self.normalizer)

    def _add(self, transition: Transition, latent: np.ndarray) -> None:
        self.rollout.add(transition, latent)
        self.step += len(transition.reward)
        if self.sequences:
            self.sequences.forget(transition.terminated | transition.truncated)

    def _fit(self, data: tuple[Tensor, ...]) -> None:
        """Learn from the columns of a full rollout, and empty it."""
        self._decay_learning_rates()
        self._pass_over(data, self._update, self.epochs)

    def _pass_over(
        self, data: tuple[Tensor, ...], update: Callable[..., dict[str, Tensor]], epochs: int
    ) -> None:
        for _ in range(epochs):
            for batch in self._batches(data):
                self._record(update(*batch))
                self.updates += 1
                if self.tied:
                    self.tied.tie()
        for module in self.learner.modules():
            if isinstance(module, Soap):
                module.realign()
        self.rollout.filled = 0

    def _batches(self, data: tuple[Tensor, ...]) -> Iterator[tuple[Tensor, ...]]:
        """One pass over the rollout."""
        kept, size = np.flatnonzero(~self.rollout.discarded), self.rollout.discarded.size
        if self.sequences:
            observation, *columns = data
            for batch in self.sequences.batches(self.batch_size, self.rng):
                rows, ended, carry, learnt = map(self._tensor, batch)
                picked = rows.flatten()[learnt]
                yield observation[rows], carry, ended, learnt, *(column[picked] for column in columns)
        elif len(kept):
            # Batches are all of one size, so other steps are taken twice in place of discarded ones.
            order = self._tensor(np.resize(self.rng.permutation(kept), size - size % self.batch_size))
            yield from zip(*(column[order].split(self.batch_size) for column in data), strict=True)

    def _update_normalizer(self, observation: Tensor) -> None:
        self.normalizer.update(observation[self._tensor(~self.rollout.discarded.ravel())])

    def discard_step(self, env_indices: list[int]) -> None:
        self.rollout.discard(env_indices)

    def cut_episode(self, env_index: int) -> None:
        if self.rollout.filled:
            self.rollout.truncated[self.rollout.filled - 1, env_index] = True
        if self.sequences:
            self.sequences.forget([env_index])

    def planned_updates(self) -> float:
        return self.parts.steps * self.epochs / self.batch_size

    def warnings(self) -> list[str]:
        (length, num_envs), steps = self.rollout.reward.shape, self.parts.steps
        if steps > (length - 1) * num_envs:
            return []
        return [
            f"steps={steps} ends before the first rollout is full, so the policy is never updated. "
            f"Raise steps to several times {length * num_envs}, or lower algorithm.rollout_steps."
        ]


class OnPolicyAgent(RolloutAgent):
    """Samples its actions, and learns from their advantages.

    gae_lambda: 0 trusts the critic after one step, 1 never.
    normalize_rewards: Divide rewards by the running spread of the discounted return.
    final_std_fraction: The policy's `fixed_std` falls linearly to this share of its value over the run.
    symmetric: The policy and the critic treat a robot's left and right alike, so that each step also teaches
        its mirror image. The task's rewards must not prefer a side.
    guide: The name of a privileged observation that suggests an action, such as a scripted controller's. The
        policy copies it for the first `guide_steps`, and only then learns from rewards. `init` skips that.
    guide_steps: They count towards `steps`, and are at least one rollout.
    """

    saved = ("noise", "returns", "running_return")

    def __init__(
        self,
        parts: Parts,
        *,
        gae_lambda: Fraction = 0.95,
        normalize_rewards: bool = True,
        final_std_fraction: Rate = 1.0,
        symmetric: bool = False,
        guide: str | None = None,
        guide_steps: Count = 50_000,
        **settings: Any,
    ) -> None:
        super().__init__(parts, **settings)
        self.final_std_fraction = final_std_fraction
        if final_std_fraction < 1:
            if (std := getattr(parts.actor.policy, "fixed_std", None)) is None:
                raise UserError(
                    f"algorithm.final_std_fraction={final_std_fraction}: this policy has no fixed_std. Set "
                    "it to 1, or give a Gaussian policy model.policy.std=fixed and a model.policy.fixed_std."
                )
            self._first_std = std.item()
        if symmetric:
            self._make_symmetric()
        self.gae_lambda = gae_lambda
        self.noise = parts.noise("acting")
        self.returns = Normalizer(1, normalize_rewards)
        self.running_return = np.zeros(parts.num_envs)
        draw = self._draw_remembering if self.sequences else self._draw
        self._sample = parts.compiler.wrap(draw, parts.actor, self.noise, exact=True)
        self._update = self._compiled_update(RolloutBatch)
        self._guide = self._guide_columns(guide) if guide else slice(0)
        self._guide_steps = (
            max(guide_steps, self.rollout.reward.size) if guide and not parts.pretrained else 0
        )
        if self._guide_steps:
            self._imitate = self._compiled_update(RolloutBatch, "imitate")

    def _guide_columns(self, name: str) -> slice:
        spec, key = self.parts.spec, f"algorithm.guide={name}"
        is_gaussian = type(self.parts.actor.policy) in (GaussianPolicy, ActionKindPolicy)
        if not (is_gaussian and hasattr(self.learner, "imitate")):
            raise UserError(f"{key}: it needs PPO with model/policy=gaussian. Set it to null.")
        start = 0
        for part in spec.parts:
            if part.name == f"{PRIVILEGED}.{name}" and part.size == spec.action_size:
                return slice(start, start + part.size)
            start += part.size
        raise UserError(
            f"{key}: the observation has no ['{PRIVILEGED}']['{name}'] with the action's {spec.action_size} "
            "numbers. On a robot, add it to env.privileged with env.observation=dict; or set the key to null."
        )

    def _make_symmetric(self) -> None:
        assert self.parts.symmetry
        try:
            self._symmetry = self.parts.symmetry()
            self.tied = TiedWeights(
                self.parts.actor.policy, self.learner.get_submodule("critic"), self._symmetry
            )
        except UserError as cause:
            raise UserError(f"algorithm.symmetric=true: {cause}. Set algorithm.symmetric=false.") from None
        self.tied.tie()

    def _update_normalizer(self, observation: Tensor) -> None:
        super()._update_normalizer(observation)
        if self.tied:
            super()._update_normalizer(self._tensor(self._symmetry.observation(observation.cpu().numpy())))

    @torch.no_grad()
    def _draw(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        return self._draw_from(self.parts.actor(observation))

    @torch.no_grad()
    def _draw_remembering(self, observation: Tensor, carry: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        seen, next_carry = self.parts.actor.encode(observation, carry)
        return *self._draw_from(self.parts.actor.policy(seen)), next_carry

    def _draw_from(self, distribution: Distribution) -> tuple[Tensor, Tensor]:
        latent = distribution.draw(self.noise)
        return distribution.action(latent), latent

    def _std_at(self, step: int) -> float:
        """One value for a whole rollout and its updates, or the probability ratios would be wrong."""
        began = step - step % self.rollout.reward.size
        return self._first_std * (1 - (1 - self.final_std_fraction) * (began / self.parts.steps))

    def actor_state(self) -> dict[str, Any]:
        state = super().actor_state()
        if self.final_std_fraction < 1:
            state["fixed_std"] = self._std_at(max(self.step - 1, 0))
        return state

    def act(self, observation: np.ndarray) -> np.ndarray:
        if self.final_std_fraction < 1:
            self.parts.actor.policy.get_buffer("fixed_std").fill_(self._std_at(self.step))
        rows = self._tensor(observation)
        if self.sequences:
            action, self._latent, carry = self._sample(rows, self._tensor(self.sequences.carry))
            self.sequences.advance(carry.cpu().numpy())
        else:
            action, self._latent = self._sample(rows)
        return action.cpu().numpy()

    def observe(self, transition: Transition) -> None:
        self._add(transition, self._latent.cpu().numpy())

    def learn(self) -> None:
        if not self.rollout.full:
            return
        data = self._rollout_with_advantages()
        if self.step <= self._guide_steps:
            self._copy_guide(data._replace(latent=data.observation[:, self._guide]))
        else:
            self._fit(data)
        # Only now, so that the updates saw observations scaled as the policy did when it acted.
        self._update_normalizer(data.observation)

    def _copy_guide(self, data: RolloutBatch) -> None:
        """Regression needs no trust region, so it takes more and longer steps than PPO does."""
        for module in self.learner.modules():
            if isinstance(module, Adam):
                module.lr_scale.fill_(GUIDE_LR_FACTOR)
        self._pass_over(data, self._imitate, GUIDE_EPOCHS)

    @torch.no_grad()
    def _rollout_with_advantages(self) -> RolloutBatch:
        rollout = self.rollout
        observation, next_observation, latent = (
            self._tensor(column).flatten(0, 1)
            for column in (rollout.observation, rollout.next_observation, rollout.latent)
        )
        actor, critic = self.parts.actor, self.learner.get_submodule("critic")
        carry = self._tensor(self.sequences.carries).flatten(0, 1) if self.sequences else None
        seen, carry = actor.encode(observation, carry)
        next_seen, _ = actor.encode(next_observation, carry)
        value, next_value = (
            critic(rows).view(rollout.reward.shape).cpu().numpy() for rows in (seen, next_seen)
        )
        advantage = rollout.advantages(value, next_value, self.gamma, self.gae_lambda, self._reward_scale())
        log_prob = actor.policy(seen).log_prob(latent)
        advantages, value_targets = self._tensor(advantage.ravel()), self._tensor((advantage + value).ravel())
        return RolloutBatch(observation, latent, log_prob, advantages, value_targets)

    def values(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        return super().values(observation, action) / self.returns.scale.item()

    def _reward_scale(self) -> float:
        returns = np.empty(self.rollout.reward.shape)
        continues = ~self.rollout.ended
        for row, reward in enumerate(self.rollout.reward):
            returns[row] = self.gamma * self.running_return + reward
            self.running_return = returns[row] * continues[row]
        self.returns.update(torch.from_numpy(returns[~self.rollout.discarded]).view(-1, 1))
        return self.returns.scale.item()

    def warnings(self) -> list[str]:
        (length, num_envs), warnings = self.rollout.reward.shape, []
        if length < SHORT_ROLLOUT and num_envs > 1:
            warnings.append(
                f"env.num_envs={num_envs} leaves each env {length} of algorithm.rollout_steps, too few for "
                f"advantages to see later rewards. Set algorithm.rollout_steps={SHORT_ROLLOUT * num_envs} or "
                "more, and raise algorithm.batch_size in proportion."
            )
        if self._guide_steps >= self.parts.steps:
            warnings.append(
                f"steps={self.parts.steps} ends within algorithm.guide_steps={self._guide_steps}, so the "
                "policy only copies its guide, and never learns from rewards. Raise steps."
            )
        return warnings + super().warnings()
