"""Between a log's columns, which are in the env's own units, and the library's flat arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rl_lab.core.errors import UserError
from rl_lab.core.specs import Transition
from rl_lab.data.log import DataSettings, Log
from rl_lab.data.log_csv import read_csv, write_csv
from rl_lab.data.log_episodes import chunks, counted, find_episodes
from rl_lab.data.log_table import (
    ACTIONS,
    NEXT_OBSERVATIONS,
    OBSERVATIONS,
    REWARDS,
    TERMINATIONS,
    TRUNCATIONS,
    Columns,
    LogLayout,
    Table,
    read_npz,
    write_npz,
)
from rl_lab.envs.flat import FlatEnv
from rl_lab.envs.observations import Part
from rl_lab.envs.spaces import dotted, pick

SUFFIXES = (".npz", ".csv")
ROUNDING = 2e-3
"""An action may lie outside its range by this share of half the range, and is then clipped."""


class LogCodec:
    """Reads and writes the logs of one env."""

    def __init__(self, env: FlatEnv) -> None:
        self.codec = env.codec
        self.spec, layout, actions = env.codec.spec(), env.codec.observations, env.codec.actions
        observed = [name for part in layout.parts for name in self._names(part)]
        named = env.vector.attribute("action_channels")
        if isinstance(named, Sequence) and len(named) == self.spec.action_size:
            acted = [f"action.{channel.name.removeprefix('action.')}" for channel in named]
        else:
            acted = [
                ".".join(map(str, ("action", *path, index)))
                for path, (_, held) in actions.parts.items()
                for index in range(len(held.low))
            ]
        self.layout = LogLayout(
            Columns(tuple(observed), {part.name: part.space.shape for part in layout.parts}),
            Columns(tuple(acted), {dotted(path): held.shape for path, (_, held) in actions.parts.items()}),
        )

    def _names(self, part: Part) -> list[str]:
        if not part.categories:
            return list(self.spec.channels[part.start : part.stop])
        return [f"{part.name}.{index}" for index in range(len(part.categories))]

    def read(
        self,
        settings: DataSettings,
        rng: np.random.Generator,
        device: torch.device | None = None,
        key: str = "data.path=",
    ) -> Log:
        file = Path(str(settings.path))
        try:
            if not file.is_file():
                raise UserError("there is no such file. Give the path of an .npz or a CSV file.")
            table = (read_npz if file.suffix.lower() == ".npz" else read_csv)(file, self.layout)
            episodes = find_episodes(table)
            self._check_actions(table, episodes.kept)
            self._check_observations(table, episodes.kept)
            return Log(self.spec, table, episodes, (self._observations, self._actions), rng, settings, device)
        except OSError as error:
            raise UserError(f"{key}{file}: it cannot be read: {error.strerror or error}.") from None
        except UserError as error:
            raise UserError(f"{key}{file}: {error}") from None

    def _observations(self, rows: np.ndarray) -> np.ndarray:
        parts = self.codec.observations.parts
        edges = np.cumsum([len(self._names(part)) for part in parts])[:-1]
        columns = [part.flatten(own) for part, own in zip(parts, np.split(rows, edges, 1), strict=True)]
        return np.concatenate(columns, 1, dtype=np.float32, casting="unsafe")

    def _actions(self, rows: np.ndarray) -> np.ndarray:
        return (
            self.codec.actions.scaled(rows)
            .clip(self.spec.action_low, self.spec.action_high)
            .astype(np.float32)
        )

    def _check_actions(self, table: Table, kept: np.ndarray) -> None:
        rows, spec, actions = table.arrays[ACTIONS], self.spec, self.codec.actions
        for chunk in chunks(*rows.shape):
            flat = self.codec.actions.scaled(rows[chunk])
            wrong = (flat < spec.action_low - ROUNDING) | (flat > spec.action_high + ROUNDING)
            wrong |= bool(spec.categories) & (flat != flat.round())
            for row, column in np.argwhere(wrong & kept[chunk, None])[:1] + np.array([chunk.start, 0]):
                low, high = (actions.centre + actions.scale * [spec.action_low, spec.action_high])[:, column]
                raise UserError(
                    f"{self.layout.action.names[column]} is {rows[row, column]:g} in {table.place(row)}, and "
                    f"this env takes {'whole numbers from ' * bool(spec.categories)}{low:g} to {high:g}. "
                    "Log actions in the env's units, after any clipping."
                )

    def _check_observations(self, table: Table, kept: np.ndarray) -> None:
        """Real sensors overshoot, so readings beyond the space are only noted: they may be in other units."""
        rows, spec = table.arrays[OBSERVATIONS], self.spec
        slack = 0.05 * np.nan_to_num(spec.observation_high.astype(float) - spec.observation_low, posinf=1)
        outside = np.zeros(spec.observation_size, int)
        for chunk in chunks(*rows.shape):
            flat = self._observations(rows[chunk][kept[chunk]])
            outside += ((flat < spec.observation_low - slack) | (flat > spec.observation_high + slack)).sum(0)
        if outside[worst := int(outside.argmax())]:
            table.notes.append(
                f"{spec.channels[worst]} lies outside the env's {spec.observation_low[worst]:g} to "
                f"{spec.observation_high[worst]:g} in {counted(outside[worst], 'row')}: check its unit."
            )

    def write(self, file: Path, steps: Transition) -> None:
        """`steps` has a row a step, one episode after another."""
        decoded = self.codec.actions.decode(steps.action)
        actions = [
            np.reshape(pick(decoded, path), (len(steps.action), -1)) for path in self.codec.actions.parts
        ]
        arrays = {
            OBSERVATIONS: self._own(steps.observation),
            ACTIONS: np.concatenate(actions, 1),
            REWARDS: steps.reward,
            NEXT_OBSERVATIONS: self._own(steps.next_observation),
            TERMINATIONS: steps.terminated,
            TRUNCATIONS: steps.truncated,
        }
        (write_npz if file.suffix.lower() == ".npz" else write_csv)(file, Table(arrays), self.layout)

    def _own(self, flat: np.ndarray) -> np.ndarray:
        parts = self.codec.observations.parts
        return np.concatenate([part.read(flat).reshape(len(flat), -1) for part in parts], 1)
