"""A log as a LeRobot dataset, read without LeRobot, whose requirements clash with ours."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rl_lab.core.errors import UserError, counted
from rl_lab.core.specs import Picture
from rl_lab.core.system.machine import require_memory
from rl_lab.data.logs.clock import RATE_TOLERANCE
from rl_lab.data.logs.lerobot.channels import Channels, Source, parts_of
from rl_lab.data.logs.lerobot.files import Dataset
from rl_lab.data.logs.settings import DataSettings
from rl_lab.data.logs.table import Key, LogLayout, Table, listed, side_by_side, split_age

GREY = np.array([0.299, 0.587, 0.114], np.float32)
Read = Callable[[Source], np.ndarray]


class Steps:
    """Where the env's steps fall among a dataset's frames, `stride` frames apart."""

    def __init__(self, lengths: np.ndarray, stride: float) -> None:
        counts = ((lengths - 1) / stride + 1e-6).astype(int) + 1
        self.episode = np.repeat(np.arange(len(lengths)), counts)
        self.age = np.concatenate([np.arange(count) for count in counts])
        first = np.cumsum(lengths) - lengths
        self.frames = first[self.episode] + (self.age * stride).round(6)
        self.last = np.cumsum(counts) - 1
        """Each episode's last step."""

    def held(self, values: np.ndarray) -> np.ndarray:
        return values[self.frames.astype(int)]

    def interpolated(self, values: np.ndarray) -> np.ndarray:
        after, share = values[np.ceil(self.frames).astype(int)], (self.frames % 1).astype(np.float32)
        return self.held(values) + share * (after - self.held(values))

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Over the frames from each step to the next. A missing value spoils only its own steps."""

        def sums(values: np.ndarray) -> np.ndarray:
            totals = np.append(0, np.cumsum(values, dtype=float))
            return np.diff(np.interp(np.append(self.frames, len(values)), np.arange(len(totals)), totals))

        known = np.isfinite(values)
        return np.where(sums(~known) > 0, np.nan, sums(np.where(known, values, 0))).astype(np.float32)

    def earlier(self, values: np.ndarray, age: int) -> np.ndarray:
        """Of `age` steps before. An episode's first stands in for all before it, as in a sensor's history."""
        return values[np.arange(len(values)) - np.minimum(self.age, age)] if age else values


def read_lerobot(folder: Path, layout: LogLayout, settings: DataSettings, period: float | None) -> Table:
    """`period` is the env's seconds from one action to the next."""
    dataset, table = Dataset(folder), Table({})
    channels, columns = Channels(dataset, settings.columns), layout[Key.OBSERVATIONS]
    cameras = {part: channels.camera(part, columns) for part in columns.pictures}
    parts = parts_of(columns)
    observed = {
        part: channels.observed(part, [split_age(name)[0] for name in names], columns)
        for part, names in parts.items()
        if part not in cameras
    }
    acted = channels.acted(layout[Key.ACTIONS].names)
    scalars = {name: channels.take(name, f"next.{name}") for name in ("reward", "terminated", "truncated")}
    done = channels.take("done", "next.done")
    channels.header.refuse_unknown_keys()

    stride = _stride(dataset.fps, period, settings)
    frames = int(dataset.lengths.sum())
    require_memory(round(3 * frames / min(stride, 1)) * len(columns.names), f"its {frames:,} frames")
    steps, numbers = Steps(dataset.lengths, stride), functools.cache(dataset.numbers)

    def read(source: Source) -> np.ndarray:
        return numbers(source[0])[:, source[1]]

    blocks = []
    for part, names in parts.items():
        if part in cameras:
            picture = columns.pictures[part]
            blocks.append(_pixels(dataset, cameras[part], picture, steps))
            table.notes.append(
                f"{part} is its {listed([cameras[part]])}, at {picture.width} by {picture.height}."
            )
        else:
            pairs = zip(observed[part], names, strict=True)
            rows = [steps.earlier(_state(read(each), steps), split_age(name)[1]) for each, name in pairs]
            blocks.append(np.column_stack(rows))
    table.arrays[Key.OBSERVATIONS] = side_by_side(blocks)
    table.arrays[Key.ACTIONS] = np.column_stack([steps.held(read(source)) for source in acted])
    table.arrays[Key.STARTS] = steps.age == 0
    if scalars["reward"]:
        table.arrays[Key.REWARDS] = steps.summed(read(scalars["reward"]))
    for key, name in ((Key.TERMINATIONS, "terminated"), (Key.TRUNCATIONS, "truncated")):
        if source := scalars[name]:
            table.arrays[key] = steps.summed(read(source)) > 0
    if done and scalars["reward"] and not scalars["terminated"]:
        _guess_terminations(table, steps.summed(read(done)) > 0, steps, dataset.lengths)

    table.joint_targets = True if any(channels.name_of(each).endswith(".pos") for each in acted) else None
    table.notes += channels.notes
    if unused := channels.header.unused():
        table.notes.append(f"Not used: {listed(unused)}.")
    if (tasks := len(np.unique(dataset.numbers("task_index")))) > 1:
        table.notes.append(f"It mixes {tasks} tasks, and the policy is not told which is which.")
    if stride != 1:
        table.notes.append(f"It is resampled from {dataset.fps:g} Hz to {dataset.fps / stride:.4g} Hz.")
    elif period is None:
        table.notes.append(f"It has {dataset.fps:g} Hz, which cannot be checked, as the env has no dt.")
    elif not 1 / RATE_TOLERANCE <= dataset.fps * period <= RATE_TOLERANCE:
        table.notes.append(
            f"Taken as it is, though it has {dataset.fps:g} Hz and the env {1 / period:.4g} Hz."
        )
    return table


def _stride(fps: float, period: float | None, settings: DataSettings) -> float:
    """Frames from one step to the next. A wrong rate is refused here, before any video is read."""
    if period is None:
        if settings.resample:
            raise UserError(
                "data.resample=true: this env does not tell its rate. Give it a dt, or remove this."
            )
        return 1.0
    if settings.resample:
        return round(fps * period, 9)
    if settings.strict and not 1 / RATE_TOLERANCE <= fps * period <= RATE_TOLERANCE:
        raise UserError(
            f"it has {fps:g} Hz, and this env acts at {1 / period:.4g} Hz. Set +data.resample=true, or give "
            "the env the dataset's rate.\nIf the log is right as it is, set +data.strict=false."
        )
    return 1.0


def _state(values: np.ndarray, steps: Steps) -> np.ndarray:
    """A channel of whole numbers may be a category, which has no values in between."""
    return steps.held(values) if np.array_equal(values, values.round()) else steps.interpolated(values)


def _pixels(dataset: Dataset, camera: str, picture: Picture, steps: Steps) -> np.ndarray:
    """A row of bytes for each step. A picture with several frames has the oldest first."""
    if picture.planes != 1 and picture.planes % 3:
        raise UserError(
            f"the env's picture has {picture.planes} planes, and a camera gives RGB or grey. "
            "Give the env one frame, or a history of RGB frames."
        )
    frames = steps.held(dataset.pictures(camera, picture.height, picture.width))
    if picture.planes == 1:
        return np.array([(frame @ GREY).round().astype(np.uint8).ravel() for frame in frames])
    history = [steps.earlier(frames, age) for age in reversed(range(picture.planes // 3))]
    planes = np.concatenate(history, -1).reshape(len(frames), *picture[1:3], picture.before, picture.after)
    return planes.transpose(0, 3, 1, 2, 4).reshape(len(frames), -1)


def _guess_terminations(table: Table, done: np.ndarray, steps: Steps, lengths: np.ndarray) -> None:
    """`next.done` marks time limits too. Without `next.truncated`, those are the longest episodes' ends."""
    if Key.TRUNCATIONS in table.arrays:
        table.arrays[Key.TERMINATIONS] = done & (table.arrays[Key.TRUNCATIONS] == 0)
        return
    longest = lengths == lengths.max()
    if np.count_nonzero(longest) > 1 or len(lengths) == 1:
        done[steps.last[longest]] = False
    table.arrays[Key.TERMINATIONS] = done
    table.notes.append(
        f"next.done is taken to mark {counted(np.count_nonzero(done), 'termination')}, and time limits "
        "otherwise. If it is all of one kind, set +data.columns.terminated=next.done, or truncated."
    )
