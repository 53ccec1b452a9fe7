"""Logged transitions as a source of batches."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.errors import counted
from rl_lab.core.specs import Spec
from rl_lab.data.logs.episodes import Episodes
from rl_lab.data.logs.settings import DEFAULT_SHARE, DataSettings
from rl_lab.data.logs.table import Key, Table, chunks
from rl_lab.data.replay import RUNNING, TERMINATED, Replay

SAVED_STARTS = 1000
Encode = Callable[[np.ndarray], np.ndarray]


class Log(Replay):
    """A replay that is filled once, from a file. Where the file has no rewards, they are NaN.

    share: Of the real rows of a batch.
    offline: It is all that the run learns from.
    cloning: `data.cloning`.
    """

    def __init__(
        self,
        spec: Spec,
        table: Table,
        episodes: Episodes,
        encode_observations: Encode,
        encode_actions: Encode,
        rng: np.random.Generator,
        settings: DataSettings,
        device: torch.device | None = None,
    ) -> None:
        """It empties `table` as it goes, to spare memory."""
        kept, arrays = episodes.kept, table.arrays
        super().__init__(spec, int(kept.sum()), rng, device=device, key="transitions")
        self.offline = settings.updates is not None
        self.share = DEFAULT_SHARE if settings.share is None else settings.share
        if self.offline:
            self.share = 1.0
        self.cloning = settings.cloning
        self.added = self.capacity
        self.reward[:] = arrays.pop(Key.REWARDS)[kept] if Key.REWARDS in arrays else np.nan
        self.done[:] = episodes.last[kept]
        self.done[episodes.terminated[kept]] = TERMINATED
        for key in arrays.keys() - {Key.OBSERVATIONS, Key.ACTIONS, Key.NEXT_OBSERVATIONS}:
            del arrays[key]
        self._fill("action", arrays.pop(Key.ACTIONS), kept, encode_actions)
        observations = arrays.pop(Key.OBSERVATIONS)
        following = arrays.pop(Key.NEXT_OBSERVATIONS, observations[1:])
        self._fill("next_observation", following, kept, encode_observations)
        del following
        self._fill("observation", observations, kept, encode_observations)
        self.notes = table.notes

    def _fill(self, name: str, rows: np.ndarray, kept: np.ndarray, encode: Encode) -> None:
        start = 0
        for chunk in chunks(*rows.shape):
            flat = encode(rows[chunk][kept[chunk]])
            self.wide[name].write(slice(start, start + len(flat)), flat)
            start += len(flat)

    @property
    def has_rewards(self) -> bool:
        return not np.isnan(self.reward[0])

    def summary(self) -> str:
        episodes = counted(np.count_nonzero(self.done != RUNNING), "episode")
        terminations = counted(np.count_nonzero(self.done == TERMINATED), "termination")
        rewards = "" if self.has_rewards else " and no rewards"
        return " ".join(
            [f"{counted(len(self), 'transition')} in {episodes}, with {terminations}{rewards}.", *self.notes]
        )

    def in_chunks(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor, Tensor]]:
        """`steps` of the whole log, a part at a time."""
        width = self.wide["observation"].read(np.zeros(1, int)).shape[1]
        return (self.steps(np.arange(chunk.start, chunk.stop)) for chunk in chunks(len(self), width))

    def label(self, reward: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
        """Work the rewards out from observation, action and next observation."""
        rewards = [reward(step[0], step[1], step[3]).reshape(len(step[0])) for step in self.in_chunks()]
        self.reward[:] = torch.cat(rewards).detach().cpu().numpy()

    def state_dict(self) -> dict[str, Any]:
        """The rows stay in the run's copy of the file. A loaded model begins its episodes at `starts`."""
        firsts = np.flatnonzero(np.roll(self.done, 1) != RUNNING)
        starts = self.wide["observation"].read(firsts[:: len(firsts) // SAVED_STARTS + 1])
        return {"rng": self.rng.bit_generator.state, "starts": starts.cpu()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["rng"]


def apportioned(replay: Replay, log: Log | None, rows: int) -> list[tuple[Replay, int]]:
    """Share a batch's real rows between the replay and the log. One that gets none is left out."""
    if log is None:
        return [(replay, rows)]
    logged = round(rows * log.share)
    return [(source, count) for source, count in ((replay, rows - logged), (log, logged)) if count]
