"""Learning to act as a log does."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from rl_lab.agents.base import Agent, BatchSize, Parts
from rl_lab.core.errors import UserError, counted
from rl_lab.core.settings import Fraction
from rl_lab.core.specs import Transition
from rl_lab.data.logs.table import chunks
from rl_lab.data.replay import RUNNING
from rl_lab.learners.distillation import LabelledBatch

BURST = 10
JUDGED_ROWS = 4096
"""The most rows that an error is measured on."""


class CloningAgent(Agent):
    """Learns from logged observations and actions alone, and measures its error on episodes left out.

    `train/held_out_error` and `train/fitted_error` are the RMS error of actions scaled to [-1, 1], or the
    share of discrete ones that are wrong.

    batch_size: Steps in each update.
    held_out: The share of the log's episodes that is not learnt from. They are the same for every seed.
    final_lr_fraction: The learning rate falls linearly to this share of its value over the run.
    """

    def __init__(
        self,
        parts: Parts,
        *,
        batch_size: BatchSize = 128,
        held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.1,
        final_lr_fraction: Fraction = 0.01,
    ) -> None:
        super().__init__(parts, final_lr_fraction=final_lr_fraction)
        if parts.log is None or not self.offline:
            raise UserError(
                f"steps={parts.steps}: algorithm=bc learns from a log alone. Set steps=0 and data.path. "
                "To go on in the env, start another algorithm from its run, with init=RUN."
            )
        if parts.dynamics:
            raise UserError("model.dynamics: this algorithm learns no model. Remove it.")
        if parts.log.cloning is not None:
            raise UserError(f"data.cloning={parts.log.cloning}: algorithm=bc does nothing else. Remove it.")
        self.batch_size, self.held_out = batch_size, held_out
        self._observations, self._actions = parts.log.wide["observation"], parts.log.wide["action"]
        left_out = _held_out_rows(parts.log.done, held_out)
        self.fitted_rows, self.held_out_rows = np.flatnonzero(~left_out), np.flatnonzero(left_out)
        if episodes := np.count_nonzero(parts.log.done[left_out] != RUNNING):
            self.chosen.append(f"{counted(episodes, 'episode')} out of the log, for train/held_out_error")
        for chunk in chunks(len(self.fitted_rows), parts.spec.observation_size):
            self.normalizer.update(self._observations.read(self.fitted_rows[chunk]))
        self._update = self._compiled(self.learner.update, LabelledBatch)

    def learn_offline(self) -> None:
        self._decay_learning_rates()
        for _ in range(min(BURST, self.parts.steps - self.step)):
            rows = self.rng.choice(self.fitted_rows, self.batch_size)
            self._record(self._update(self._observations.read(rows), self._actions.read(rows)))
            self.updates += 1
            self.step += 1

    def metrics(self) -> dict[str, float]:
        metrics = super().metrics() | {"train/fitted_error": self._error(self.fitted_rows)}
        if len(self.held_out_rows):
            metrics["train/held_out_error"] = self._error(self.held_out_rows)
        return metrics

    @torch.no_grad()
    def _error(self, rows: np.ndarray) -> float:
        rows, spec = rows[:: len(rows) // JUDGED_ROWS + 1], self.parts.spec
        batches = np.array_split(rows, len(rows) // self.batch_size or 1)
        actions = torch.cat([self.parts.actor(self._observations.read(batch)).mode for batch in batches])
        errors = actions - self._actions.read(rows)
        if spec.choices or spec.categories:
            return (errors != 0).float().mean().item()
        return errors.square().mean().sqrt().item()

    def warnings(self) -> list[str]:
        if self.held_out and not len(self.held_out_rows):
            return ["The log has only one episode, so none is held out. Give more, for train/held_out_error."]
        return []

    def planned_updates(self) -> float:
        return self.parts.steps

    def act(self, observation: np.ndarray) -> np.ndarray:
        raise NotImplementedError("It takes no env step.")

    def observe(self, transition: Transition) -> None:
        raise NotImplementedError("It takes no env step.")

    def learn(self) -> None:
        raise NotImplementedError("It takes no env step.")

    def cut_episode(self, env_index: int) -> None:
        """It has no episode under way."""


def _held_out_rows(done: np.ndarray, share: float) -> np.ndarray:
    """Whole episodes, spread evenly over the log, since a demonstrator and a scene change with time."""
    ends = done != RUNNING
    episode, episodes = np.cumsum(ends) - ends, np.count_nonzero(ends)
    count = max(round(share * episodes), 1) if share and episodes > 1 else 0
    return np.isin(episode, ((np.arange(count) + 0.5) * episodes / max(count, 1)).astype(int))
