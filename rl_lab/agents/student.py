"""Learning from a teacher, on the states that the student itself reaches (DAgger; Ross et al., 2011)."""

from typing import Any

import numpy as np
import torch

from rl_lab.agents.base import BatchSize, Parts
from rl_lab.agents.on_policy import RolloutAgent
from rl_lab.core.settings import Count, Fraction
from rl_lab.core.specs import Transition
from rl_lab.data.rollouts import Rollout
from rl_lab.learners.distillation import LabelledBatch
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Driver


class Teacher:
    """Another run's policy. It sees `columns` of this env's rows, and its actions are put in `order`."""

    def __init__(self, actor: Actor, columns: list[int], order: list[int]) -> None:
        self.driver, self.columns, self.order = Driver(actor), columns, order
        self.remembers = actor.memory is not None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.driver(rows[:, self.columns])[:, self.order]

    def label(self, rollout: Rollout) -> np.ndarray:
        """Its action for each step. With a memory, it follows the student's episodes as if it drove them."""
        if not self.remembers:
            return self(np.concatenate(rollout.observation))
        actions = []
        for rows, ended in zip(rollout.observation, rollout.ended, strict=True):
            actions.append(self(rows))
            self.driver.forget(ended)
        return np.concatenate(actions)

    def state_dict(self) -> dict[str, Any]:
        return {"carry": self.driver.carry}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.driver.carry = state["carry"]


class StudentAgent(RolloutAgent):
    """The agent under `teacher=RUN`. It acts without noise, and the teacher labels each rollout.

    rollout_steps: Transitions in a rollout, over all envs.
    batch_size: Transitions in each update.
    epochs: Passes over each rollout.
    final_lr_fraction: The learning rate falls linearly to this share of its value over the run.
    """

    teacher: Teacher
    """The run sets it."""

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
        self._update = self._compiled_update(LabelledBatch)

    def _saved_names(self) -> list[str]:
        return super()._saved_names() + (["teacher"] if self.teacher.remembers else [])

    def act(self, observation: np.ndarray) -> np.ndarray:
        if not self.sequences:
            return self._driver(observation)
        with torch.no_grad():
            action, carry = self.parts.actor.act(
                self._tensor(observation), self._tensor(self.sequences.carry)
            )
        assert carry is not None
        self.sequences.advance(carry.cpu().numpy())
        return action.cpu().numpy()

    def observe(self, transition: Transition) -> None:
        self._add(transition, transition.action)

    def cut_episode(self, env_index: int) -> None:
        super().cut_episode(env_index)
        if not self.rollout.filled:  # Otherwise the teacher finds the cut in the rollout.
            self.teacher.driver.forget([env_index])

    def learn(self) -> None:
        if self.rollout.full:
            rows = np.concatenate(self.rollout.observation)
            data = LabelledBatch(self._tensor(rows), self._tensor(self.teacher.label(self.rollout)))
            self._update_normalizer(data.observation)
            self._fit(data)
