"""What every agent is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from rl_lab.agents.rules import DiscountRamp, discount
from rl_lab.core.averages import Averages
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.mirror import Symmetry
from rl_lab.core.optim import Adam
from rl_lab.core.schedules import value_at
from rl_lab.core.seeding import Noise, draw_seed, stream
from rl_lab.core.settings import Fraction
from rl_lab.core.specs import DEFAULT_TIME_LIMIT, Batch, Goals, Spec, Transition
from rl_lab.core.state import Stateful
from rl_lab.data.logs.replay import Log
from rl_lab.learners.base import Learner
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Controller
from rl_lab.models.conv import ConvEncoder
from rl_lab.models.critics import QCritic, ValueCritic
from rl_lab.models.modes import mode
from rl_lab.models.policies import GreedyPolicy

BatchSize = Annotated[int, Field(ge=1, le=2**20)]
CALLS_TO_REPAY_COMPILING = 60_000


@dataclass(frozen=True)
class Parts:
    """What an agent is made from."""

    spec: Spec
    actor: Actor
    learner: Learner
    dynamics: nn.Module | None
    compiler: Compiler
    seed: int
    num_envs: int
    steps: int
    goals: Callable[[], Goals] | None = None
    """Raises UserError if the env has none."""
    log: Log | None = None
    pretrained: bool = False
    """Whether the policy comes from another run, and so is worth following from the first step."""
    episode_length: int = DEFAULT_TIME_LIMIT
    """The env's time limit, in decisions."""
    symmetry: Callable[[], Symmetry] | None = None
    """Raises UserError if the env has none."""

    def for_acting(self, function: Callable[..., Any], *modules: nn.Module) -> Callable[..., Any]:
        """`function`, which is called at each step, compiled if there are enough steps to repay that."""
        if self.steps < CALLS_TO_REPAY_COMPILING * self.num_envs:
            return function
        return self.compiler.wrap(function, *modules, exact=True)

    def noise(self, name: str) -> Noise:
        return Noise(draw_seed(stream(self.seed, name)), self.compiler.device)


class Agent(Stateful, ABC):
    """Owns the data and decides when its learner updates.

    gamma: The discount; a number or a ramp.
    final_lr_fraction: Learning rates fall linearly to this share of their value over the run; 1 keeps them.
    init_lr_fraction: With `init=RUN`, learning rates are only this share of their value, so that the first
        few steps do not wipe out what that run learnt.
    """

    saved: ClassVar[tuple[str, ...]] = ("step", "updates", "learner", "normalizer", "averages", "rng")
    batch_size: int
    trains_memory: ClassVar[bool] = False

    def __init__(
        self,
        parts: Parts,
        *,
        gamma: Fraction | DiscountRamp = 0.99,
        final_lr_fraction: Fraction = 1.0,
        init_lr_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0,
    ) -> None:
        if parts.actor.memory and not self.trains_memory:
            raise UserError(
                "model/preprocessor=gru: only algorithm=ppo and a teacher's student train a memory. Remove "
                "it, and show the policy a history: env.sensors.NAME.history=4 on a robot, or else "
                "'+env.wrappers.past={_target_:rl_lab.envs.wrappers.Degrade,history:4}'."
            )
        self.parts = parts
        self.learner = parts.learner.eval()
        self.controller: Controller = parts.actor
        """What is evaluated."""
        self.normalizer = parts.actor.normalizer
        self._gamma = discount(gamma, parts.episode_length, parts.pretrained)
        self.chosen: list[str] = []
        """What its `auto` settings came to."""
        if isinstance(gamma, DiscountRamp) and "auto" in (gamma.start, gamma.end):
            first, last = (value_at(self._gamma, step) for step in (0, parts.steps))
            self.chosen.append(f"a discount that goes from {first:.3f} to {last:.3f}")
        self.final_lr_fraction = final_lr_fraction
        self._lr_fraction = init_lr_fraction if parts.pretrained else 1.0
        self.rng = stream(parts.seed, "agent")
        self.averages = Averages()
        self.step = 0
        self.updates = 0
        encoder = getattr(parts.actor.policy, "encoder", None)
        self.pictures = encoder if isinstance(encoder, ConvEncoder) else None
        self.shift_noise = parts.noise("shifts")
        self.log = parts.log
        self.offline = bool(self.log and self.log.offline)
        """It takes no env step, and `step` counts its updates."""

    def _saved_names(self) -> list[str]:
        names = super()._saved_names()
        if self.pictures:
            names.append("shift_noise")
        return names

    def actor_state(self) -> dict[str, Any]:
        """What `Actor.load_state_dict` needs in order to act as this agent's actor does now."""
        return self.parts.actor.state_dict()

    @property
    def gamma(self) -> float:
        return value_at(self._gamma, self.step)

    @abstractmethod
    def act(self, observation: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def observe(self, transition: Transition) -> None: ...

    @abstractmethod
    def learn(self) -> None:
        """Make the updates that are due."""

    def episode_limit(self) -> float:
        """The length at which it wants a training episode cut, if the env has not ended it by then."""
        return math.inf

    def learn_offline(self) -> None:
        """Make a few updates from the log alone, and add them to `step`."""
        raise NotImplementedError

    @abstractmethod
    def cut_episode(self, env_index: int) -> None:
        """The newest step of this env turns out to be its episode's last, as if a time limit fell there."""

    def discard_step(self, env_indices: list[int]) -> None:
        """Forget the newest step of these envs, whose simulation diverged. Their episodes end before it."""

    @abstractmethod
    def planned_updates(self) -> float:
        """About how many updates the whole run makes."""

    def critic(self) -> nn.Module | None:
        """The learner's network that estimates returns, once trained. None if it needs a carry."""
        critics = (
            each for each in self.learner.modules() if isinstance(each, QCritic | ValueCritic | GreedyPolicy)
        )
        return next(critics, None) if self.updates and not self.parts.actor.memory else None

    @torch.no_grad()
    def values(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """What `critic()` expects after each of these steps, in the rewards' own units."""
        critic, seen, taken = self.critic(), self.normalizer(self._tensor(observation)), self._tensor(action)
        assert critic
        if isinstance(critic, QCritic):
            values = critic(seen, taken).mean(0)
        elif isinstance(critic, GreedyPolicy):
            values = critic.values(seen).gather(1, taken.long())[:, 0]
        else:
            values = critic(seen)
        return values.cpu().numpy()

    def warnings(self) -> list[str]:
        """Settings under which the run would finish, having learnt nothing or little."""
        return []

    def metrics(self) -> dict[str, float]:
        """Means since the last call."""
        metrics = self.averages.take() | {"train/n_updates": self.updates}
        for name, module in self.learner.named_children():
            if isinstance(module, Adam) and (norm := module.gradient_norm()) is not None:
                metrics[f"train/{name.removesuffix('optimizer')}grad_norm"] = norm
        return metrics

    def artifacts(self) -> dict[str, dict[str, Any]]:
        """What a report shows besides metrics. At each evaluation, each is written to `NAME.json`."""
        return {}

    def _compiled(self, update: Callable[[Any], dict[str, Tensor]], batch_type: Any) -> Callable[..., Any]:
        """A learner's method behind the normaliser and the compile boundary, taking a batch's columns."""

        def normalised(*columns: Tensor) -> dict[str, Tensor]:
            batch = batch_type(*columns)
            seen = {
                name: prepared(name, getattr(batch, name)) for name in batch._fields if "observation" in name
            }
            with mode(self.learner, training=True):
                results = update(batch._replace(**seen))
            return {name: value.detach() for name, value in results.items()}

        def prepared(name: str, observation: Tensor) -> Tensor:
            observation = self.normalizer(observation)
            if not self.pictures:
                return observation
            # Encoded here and once, as in DrQ-v2, and not by each network at each use.
            shifted = self.pictures.augmented(
                observation, self.shift_noise, batch_type is Batch or self.offline
            )
            trained = name == "observation"
            with torch.set_grad_enabled(trained), mode(self.pictures, training=trained):
                return self.pictures.encode(shifted)

        return self.parts.compiler.wrap(normalised, self.learner, self.normalizer, self.shift_noise)

    def _record(self, results: Mapping[str, Tensor], prefix: str = "train/") -> dict[str, float]:
        scalars = {name: value.item() for name, value in results.items() if not value.dim()}
        for name, value in scalars.items():
            if not math.isfinite(value):
                raise NonFiniteError(f"{prefix}{name} is {value}")
        self.averages.add(scalars, prefix)
        return scalars

    def _decay_learning_rates(self) -> None:
        scale = 1 - (1 - self.final_lr_fraction) * min(self.step / self.parts.steps, 1)
        for module in self.learner.modules():
            if isinstance(module, Adam):
                module.lr_scale.fill_(self._lr_fraction * scale)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.parts.compiler.device)
