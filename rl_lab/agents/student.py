"""Learning from a teacher, on the states that the student itself reaches (DAgger; Ross et al., 2011)."""

from collections.abc import Callable

import numpy as np

from rl_lab.agents.base import BatchSize, Parts
from rl_lab.agents.on_policy import RolloutAgent
from rl_lab.core.settings import Count, Fraction
from rl_lab.core.specs import Transition
from rl_lab.learners.distillation import LabelledBatch
from rl_lab.models.controller import Driver


class StudentAgent(RolloutAgent):
    """The agent under `teacher=RUN`. It acts without noise, and the teacher labels each rollout.

    rollout_steps: Transitions in a rollout, over all envs.
    batch_size: Transitions in each update.
    epochs: Passes over each rollout.
    final_lr_fraction: The learning rate falls linearly to this share of its value over the run.
    """

    teacher: Callable[[np.ndarray], np.ndarray]
    """From this env's observations to the teacher's actions. The run sets it."""

    def __init__(
        self,
        parts: Parts,
        *,
        rollout_steps: Count = 2048,
        batch_size: BatchSize = 256,
        epochs: Count = 10,
        final_lr_fraction: Fraction = 0.05,
    ) -> None:
        super().__init__(
            parts,
            rollout_steps=rollout_steps,
            batch_size=batch_size,
            epochs=epochs,
            final_lr_fraction=final_lr_fraction,
        )
        self._driver = Driver(parts.actor)
        self._update = self._compiled(self.learner.update, LabelledBatch)

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self._driver(observation)

    def observe(self, transition: Transition) -> None:
        self.rollout.add(transition, transition.action)
        self.step += len(transition.reward)

    def learn(self) -> None:
        if self.rollout.full:
            rows = np.concatenate(self.rollout.observation)
            data = LabelledBatch(self._tensor(rows), self._tensor(self.teacher(rows)))
            self._update_normalizer(data.observation)
            self._fit(data)
