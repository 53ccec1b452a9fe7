"""Model-predictive control: MPPI over the learned model, in the form of TD-MPC (Hansen et al., 2022)."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.core.settings import Count, Fraction, Positive
from rl_lab.core.system.machine import require_memory
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Carry, Controller
from rl_lab.models.dynamics import Dynamics, Prediction
from rl_lab.world.rollout import rollout

MIN_STD = 0.05
POLICY_SHARE = 8
"""With a guide, one sample in this many follows its policy."""


@dataclass(frozen=True, kw_only=True)
class PlanSettings:
    """How an action is planned. A decision costs `horizon` times `samples` times `iterations` model steps.

    horizon: Steps that are looked ahead.
    samples: Sequences of actions that are tried in each iteration.
    iterations: How often the sequences are drawn again, around the best so far.
    elites: How many of the best sequences make the next mean and standard deviation.
    temperature: Elites are weighted by exp(return / temperature), with returns in units of the elites'
        standard deviation. A high one weights them equally, which is the cross-entropy method.
    std: Of the first iteration's noise, in units of half the action range.
    correlation: Between one step's noise and the next.
    """

    horizon: Annotated[int, Field(ge=1, le=1000)] = 20
    samples: Annotated[int, Field(ge=2)] = 64
    iterations: Annotated[int, Field(ge=1, le=100)] = 2
    elites: Count = 8
    temperature: Positive = 0.5
    std: Positive = 1.0
    correlation: Fraction = 0.8


class Planner(Controller):
    """Its carry is the rest of the last plan. Without `noise` it tries the same perturbations every time.

    guide: A policy that some of the samples follow, and the critic whose value closes each rollout.
    """

    def __init__(
        self,
        model: Dynamics,
        settings: PlanSettings,
        compiler: Compiler,
        guide: tuple[Actor, nn.Module] | None = None,
    ) -> None:
        super().__init__()
        spec, horizon, samples = model.spec, settings.horizon, settings.samples
        if settings.elites > samples:
            raise UserError(
                f"algorithm.plan.elites={settings.elites}: at most algorithm.plan.samples={samples}."
            )
        numbers = (2 * settings.iterations + 4) * spec.action_size + 4 * spec.observation_size
        require_memory(4 * horizon * samples * numbers, f"algorithm.plan.samples={samples}: a plan")
        self.model, self.settings, self.compiler = model, settings, compiler
        self.actor: Actor | None = guide[0] if guide else None
        self.critic: nn.Module | None = guide[1] if guide else None
        self.followers = max(samples // POLICY_SHARE, 1) if guide else 0
        self.curious = False
        """Seek the states on which the ensemble disagrees, in place of reward (Sekar et al., 2020)."""
        self.gamma = nn.Buffer(torch.ones(()))
        shape = (settings.iterations, horizon, samples, spec.action_size)
        self.fixed_noise = nn.Buffer(
            torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32))
        )
        self.smoothing = nn.Buffer(_autoregression(horizon, settings.correlation), persistent=False)
        self.low = nn.Buffer(torch.tensor(spec.action_low), persistent=False)
        self.high = nn.Buffer(torch.tensor(spec.action_high), persistent=False)
        self.to(compiler.device).eval()
        self._step = compiler.wrap(self.step, self, exact=True)

    @torch.no_grad()
    def step(self, observation: Tensor, action: Tensor) -> tuple[Tensor, Prediction]:
        """The rows that follow the policy take `action` as an offset to its choice."""
        if self.actor:
            chosen, _ = self.actor.act(observation[: self.followers], None)
            action = torch.cat([chosen + action[: self.followers], action[self.followers :]])
        action = action.clamp(self.low, self.high)
        return action, self.model.predict(observation, action)

    def act(self, observation: Tensor, carry: Carry, noise: Noise | None = None) -> tuple[Tensor, Carry]:
        shape = (len(observation), self.settings.horizon, len(self.low))
        with torch.inference_mode(False), torch.no_grad():  # Tracing needs ordinary tensors.
            means = observation.new_zeros(shape) if carry is None else carry.view(shape)
            plans = torch.stack([self._plan(*pair, noise) for pair in zip(observation, means, strict=True)])
            return plans[:, 0], torch.cat([plans[:, 1:], plans[:, -1:]], 1).flatten(1)

    def _plan(self, observation: Tensor, mean: Tensor, noise: Noise | None) -> Tensor:
        settings, std = self.settings, torch.full_like(mean, self.settings.std)
        white = self.fixed_noise if noise is None else noise.normal(self.fixed_noise.shape)
        for draws in (self.smoothing @ white.flatten(2)).view(white.shape):
            draws[:, 0] = draws[:, -1] = 0  # The policy as it is, and the plan as it is.
            candidates = mean[:, None] + std[:, None] * draws
            candidates[:, : self.followers] = MIN_STD * draws[:, : self.followers]
            actions, returns = self._returns(observation.repeat(settings.samples, 1), candidates)
            best, elites = returns.topk(settings.elites)
            weights = ((best - best[0]) / (settings.temperature * best.std(correction=0) + 1e-9)).softmax(0)
            mean = weights @ actions[:, elites]
            std = (weights @ (actions[:, elites] - mean[:, None]).square()).sqrt().clamp(min=MIN_STD)
        return mean

    def _returns(self, starts: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """The actions that were taken, and each sequence's discounted return."""
        horizon = len(candidates)

        def step(observation: Tensor, time: int) -> tuple[Tensor, Prediction]:
            action, predicted = self._step(observation, candidates[time])
            if self.curious:
                predicted = predicted._replace(reward=predicted.disagreement.sqrt())
            return action, predicted

        steps = rollout(step, starts, horizon)
        returns = self.gamma ** torch.arange(horizon, device=starts.device) @ (steps.reward * steps.valid)
        if self.actor and self.critic and not self.curious:
            last = steps.next_observation[-1]
            value = self.critic(self.actor.normalizer(last), self.actor(last).mode).mean(0)
            returns += self.gamma**horizon * value * (steps.valid[-1] & ~steps.terminated[-1])
        return steps.action, returns

    def snapshot(self) -> dict[str, Any]:
        """What a checkpoint needs in order to plan again."""
        return {
            "settings": dataclasses.asdict(self.settings),
            "guided": self.actor is not None,
            "compiled": self.compiler.enabled,
            "state": self.state_dict(),
        }


def _autoregression(steps: int, correlation: float) -> Tensor:
    """The matrix that turns white noise into AR(1) noise of unit variance."""
    lags = torch.arange(steps)[:, None] - torch.arange(steps)
    matrix = (correlation ** lags.clamp(min=0).float()).tril()
    matrix[:, 1:] *= (1 - correlation**2) ** 0.5
    return matrix
