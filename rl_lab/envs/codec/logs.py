"""Between a log's columns, which are in the env's own units, and the library's flat arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rl_lab.core.errors import UserError, counted
from rl_lab.core.meaning import Aspect, compare, summarise
from rl_lab.core.specs import Transition
from rl_lab.data.logs.datasets import LEROBOT_INFO, MINARI_METADATA
from rl_lab.data.logs.episodes import find_episodes
from rl_lab.data.logs.lerobot import read_lerobot
from rl_lab.data.logs.minari import read_minari
from rl_lab.data.logs.npz_file import read_npz, write_npz
from rl_lab.data.logs.replay import Log
from rl_lab.data.logs.settings import DataSettings
from rl_lab.data.logs.table import Columns, Key, Table, chunks
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.log_units import UNITS_HINT, convert_units
from rl_lab.envs.codec.observations import Part
from rl_lab.envs.codec.spaces import dotted, pick

SUFFIXES = (".npz", ".csv")
ROUNDING = 2e-3
"""An action may lie outside its range by this share of half the range, and is then clipped."""
OVERSHOOT = 0.05
"""A reading may lie outside its range by this share of the range."""


class LogCodec:
    """Reads and writes the logs of one env."""

    def __init__(self, codec: Codec, reward_scalers: Sequence[str]) -> None:
        self.codec, self.spec, self.meaning = codec, codec.spec(), codec.meaning
        self.reward_scalers = reward_scalers
        layout, actions = codec.observations, codec.actions
        observed = [name for part in layout.parts for name in self._names(part)]
        acted = [f"action.{channel.name.removeprefix('action.')}" for channel in self.meaning.actions or ()]
        shapes = {part.name: part.space.shape for part in layout.parts}
        pictures = {part.name: part.picture for part in self.spec.parts if part.picture}
        observation = Columns(tuple(observed), shapes, pictures)
        action = Columns(
            tuple(acted), {dotted(path): held.shape for path, (_, held) in actions.parts.items()}
        )
        self.layout = {Key.OBSERVATIONS: observation, Key.ACTIONS: action, Key.NEXT_OBSERVATIONS: observation}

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
        learns_rewards: bool = True,
    ) -> Log:
        file = Path(str(settings.path))
        try:
            table = self._read_table(file, settings)
            self._check_meaning(table)
            if learns_rewards and settings.share != 0:
                self._check_rewards(table)
            _settle_doubts(table, settings)
            convert_units(table, self.layout, self.codec, settings)
            _settle_doubts(table, settings)
            episodes = find_episodes(table, self.meaning.control_period)
            self._check_actions(table, episodes.kept)
            self._check_observations(table, episodes.kept)
            _settle_doubts(table, settings)
            return Log(self.spec, table, episodes, self._observations, self._actions, rng, settings, device)
        except OSError as error:
            raise UserError(f"{key}{file}: it cannot be read: {error.strerror or error}.") from None
        except UserError as error:
            raise UserError(f"{key}{file}: {error}") from None

    def _read_table(self, file: Path, settings: DataSettings) -> Table:
        if not file.exists():
            raise UserError("there is no such file. Give an .npz or a CSV file, or a dataset's folder.")
        if (file / LEROBOT_INFO).is_file():
            return read_lerobot(file, self.layout, settings, self.meaning.control_period)
        if settings.resample:
            raise UserError("data.resample=true is only for a LeRobot dataset. Remove it.")
        if (file / MINARI_METADATA).is_file():
            return read_minari(file, self.layout, settings.columns, self.meaning.repeat or 1)
        if file.is_dir():
            raise UserError(
                f"this folder has neither Minari's {MINARI_METADATA} nor LeRobot's {LEROBOT_INFO}. "
                "Give a dataset's own folder, the one that holds data/."
            )
        if file.suffix.lower() == ".npz":
            return read_npz(file, self.layout, settings.columns)
        from rl_lab.data.logs.csv_file import read_csv  # Importing pandas would slow every run's start.

        return read_csv(file, self.layout, settings.columns)

    def _observations(self, rows: np.ndarray) -> np.ndarray:
        parts, rows = self.codec.observations.parts, np.asarray(rows)
        edges = np.cumsum([len(self._names(part)) for part in parts])[:-1]
        columns = [part.flatten(own) for part, own in zip(parts, np.split(rows, edges, 1), strict=True)]
        return np.concatenate(columns, 1, dtype=np.float32, casting="unsafe")

    def _actions(self, rows: np.ndarray) -> np.ndarray:
        return (
            self.codec.actions.scaled(rows)
            .clip(self.spec.action_low, self.spec.action_high)
            .astype(np.float32)
        )

    def _check_meaning(self, table: Table) -> None:
        """The reader has matched the channels by name."""
        aspects: tuple[Aspect, ...] = ("control period", "action map", "actions", "readings")
        if differences := compare(table.meaning, self.meaning, aspects):
            table.doubts.append(
                f"it was recorded from another env: {summarise(differences)}. "
                "Give this env those settings, or record the log with these."
            )

    def _check_rewards(self, table: Table) -> None:
        """A critic cannot fit two rewards for the same step."""
        if Key.REWARDS not in table.arrays or np.isnan(table.arrays[Key.REWARDS]).all():
            return
        if differences := compare(table.meaning, self.meaning, ["rewards"]):
            table.doubts.append(
                f"its rewards are another task's: {summarise(differences)}. "
                "Record it again, giving `rl-lab eval` this run's env/task and env.task keys."
            )
        if self.reward_scalers:
            table.doubts.append(
                f"a log holds the env's own rewards, and {self.reward_scalers[0]} rescales only those of "
                "the run's own steps. Take it out of env.wrappers, or of the env's own code."
            )

    def _check_actions(self, table: Table, kept: np.ndarray) -> None:
        rows, spec, actions = table.arrays[Key.ACTIONS], self.spec, self.codec.actions
        way_out = "Log actions in the env's units, after any clipping, or convert them with +data.units."
        if "env.action.mode" in (self.meaning.action_map or {}):
            way_out += " If they are the joints' targets, set +data.joint_targets=true."
        for chunk in chunks(*rows.shape):
            flat = actions.scaled(rows[chunk])
            wrong = (flat < spec.action_low - ROUNDING) | (flat > spec.action_high + ROUNDING)
            if spec.categories:
                wrong |= flat != flat.round()
            wrong &= kept[chunk, None]
            if wrong.any():
                row, column = np.argwhere(wrong)[0] + (chunk.start, 0)
                low, high = (actions.centre + actions.scale * [spec.action_low, spec.action_high])[:, column]
                whole = "whole numbers from " if spec.categories else ""
                name = self.layout[Key.ACTIONS].names[column]
                raise UserError(
                    f"{name} is {rows[row, column]:g} in {table.place(row)}, and "
                    f"this env takes {whole}{low:g} to {high:g}. {way_out}"
                )

    def _check_observations(self, table: Table, kept: np.ndarray) -> None:
        """Real sensors overshoot. A channel that is often, or far, outside its range is in another unit."""
        rows, low, high = (
            table.arrays[Key.OBSERVATIONS],
            self.spec.observation_low,
            self.spec.observation_high,
        )
        span = high.astype(float) - low
        slack = OVERSHOOT * np.where(np.isfinite(span), span, 1)
        outside, far_outside = np.zeros((2, len(low)), int)
        for chunk in chunks(*rows.shape):
            flat = self._observations(rows[chunk][kept[chunk]])
            excess = np.maximum(low - flat, flat - high)
            outside += (excess > slack).sum(0)
            far_outside += (excess > span).sum(0)
        count = np.count_nonzero(kept)
        in_other_unit = (outside > count / 3) | ((far_outside > max(count / 100, 1)) & (span > 0))
        worst = int(in_other_unit.argmax() if in_other_unit.any() else outside.argmax())
        channel = self.codec.observations.channels[worst]
        fact = (
            f"{channel.name} lies outside the env's {low[worst]:g} to {high[worst]:g} "
            f"in {counted(outside[worst], 'row')} of {count:,}"
        )
        if in_other_unit[worst]:
            hint = UNITS_HINT if channel.unit.startswith("rad") else f"+data.units.{channel.name}=FACTOR"
            table.doubts.append(
                f"{fact}. Convert it to {channel.unit or 'the unit that the env uses'}, as with {hint}."
            )
        elif outside[worst]:
            table.notes.append(f"{fact}: check its unit.")

    def write(self, file: Path, steps: Transition) -> None:
        """`steps` has a row a step, one episode after another."""
        decoded = self.codec.actions.decode(steps.action)
        actions = [
            np.reshape(pick(decoded, path), (len(steps.action), -1)) for path in self.codec.actions.parts
        ]
        arrays = {
            Key.OBSERVATIONS: self._in_env_units(steps.observation),
            Key.ACTIONS: np.concatenate(actions, 1),
            Key.REWARDS: steps.reward,
            Key.NEXT_OBSERVATIONS: self._in_env_units(steps.next_observation),
            Key.TERMINATIONS: steps.terminated,
            Key.TRUNCATIONS: steps.truncated,
        }
        if period := self.meaning.control_period:
            arrays[Key.TIME] = period * _ages(steps.terminated | steps.truncated)
        table = Table(arrays, meaning=self.meaning)
        if file.suffix.lower() == ".npz":
            write_npz(file, table, self.layout)
        else:
            from rl_lab.data.logs.csv_file import write_csv

            write_csv(file, table, self.layout)

    def _in_env_units(self, flat: np.ndarray) -> np.ndarray:
        parts = self.codec.observations.parts
        return np.concatenate([part.read(flat).reshape(len(flat), -1) for part in parts], 1)


def _settle_doubts(table: Table, settings: DataSettings) -> None:
    if table.doubts and settings.strict:
        raise UserError(f"{table.doubts[0]}\nIf the log is right as it is, set +data.strict=false.")
    table.notes += [f"Taken as it is, though {doubt}" for doubt in table.doubts]
    table.doubts.clear()


def _ages(ends: np.ndarray) -> np.ndarray:
    """Each row's steps since its episode began."""
    episodes = np.split(ends, np.flatnonzero(ends) + 1)
    return np.concatenate([np.arange(len(episode)) for episode in episodes])
