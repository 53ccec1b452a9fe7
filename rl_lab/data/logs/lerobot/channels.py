"""Which of a LeRobot dataset's columns and cameras are the env's channels."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rl_lab.core.errors import UserError, suggest
from rl_lab.data.logs.header import Header
from rl_lab.data.logs.lerobot.files import Dataset
from rl_lab.data.logs.table import Columns, listed, printable

STATE, ENVIRONMENT, ACTION = "observation.state", "observation.environment_state", "action"
JOINT_NAMES = {
    "motor_angle": ("{}.pos", "{}", "main_{}"),
    "motor_velocity": ("{}.vel",),
    "observation": ("{}",),
}
"""What LeRobot calls a channel of each of these sensors."""
Source = tuple[str, int]
"""A feature, and one of its columns."""


class Channels:
    """Hands out the dataset's columns by name. Those of the state go by their own, as in `wrist.pos`."""

    def __init__(self, dataset: Dataset, given: Mapping[str, Any] | None) -> None:
        self._dataset = dataset
        self._sources = [(camera, 0) for camera in dataset.cameras]
        names = list(dataset.cameras)
        for feature, columns in dataset.features.items():
            self._sources += [(feature, index) for index in range(len(columns))]
            names += [_full_name(feature, column, len(columns)) for column in columns]
        self.header = Header(names, "column", given)
        self.notes: list[str] = []

    def take(self, name: str, *aliases: str) -> Source | None:
        index = self.header.take(name, *aliases)
        return None if index is None else self._sources[index]

    def name_of(self, source: Source) -> str:
        return self.header.names[self._sources.index(source)]

    def camera(self, part: str, columns: Columns) -> str:
        cameras = self._dataset.cameras
        found = self.take(part, f"observation.images.{part}", f"observation.{part}")
        if found is None and len(cameras) == len(columns.pictures) == 1:
            found = self.take(cameras[0])
        if found is None or found[0] not in cameras:
            raise UserError(
                f"no camera is named {part}. Its cameras are: {listed(cameras) or 'none'}.\n"
                f"Say which it is, with +data.columns.{part}=NAME, or leave that sensor out of the env."
            )
        return found[0]

    def observed(self, part: str, names: Sequence[str], columns: Columns) -> list[Source]:
        """One for each of a part's channels."""
        features = [[f"observation.{part}"]]
        if len(columns.parts) - len(columns.pictures) == 1:
            features += [[STATE], [STATE, ENVIRONMENT], [ENVIRONMENT]]
        return self._take_all(part, names, features)

    def acted(self, names: Sequence[str]) -> list[Source]:
        return self._take_all(ACTION, names, [[ACTION]])

    def _take_all(self, part: str, names: Sequence[str], features: list[list[str]]) -> list[Source]:
        """By name. Where the env only numbers them, by their order in the first of `features` that fits."""
        if whole := self.header.given(part):
            if in_order := self._in_order([whole], len(names)):
                return in_order
            fitting = [name for name, each in self._dataset.features.items() if len(each) == len(names)]
            raise UserError(
                f"data.columns.{part}={whole}: it has no such feature of {len(names)} numbers. "
                f"{suggest(whole, fitting)}"
            )
        found = [self.take(name, *_aliases(name)) for name in names]
        if not any(found) and all(re.fullmatch(rf"{re.escape(part)}\.\d+", name) for name in names):
            for group in features:
                if in_order := self._in_order(group, len(names)):
                    shown = listed([self.name_of(source) for source in in_order])
                    self.notes.append(f"The env's {part} is taken to be, in this order: {shown}.")
                    return in_order
        if missing := [name for name, source in zip(names, found, strict=True) if source is None]:
            way_out = ", or leave out the env's sensors that it lacks, as with env/sensors=[motor_angle]"
            if part == ACTION:
                way_out = ". On a robot, joints' targets need env/action=position"
            raise UserError(
                f"no column is named {listed(missing)}. Its other columns are: "
                f"{listed(self.header.unused()) or 'none'}.\n"
                f"Say which it is, with +data.columns.{missing[0]}=NAME{way_out}."
            )
        sources = [source for source in found if source]
        if cameras := [feature for feature, _ in sources if feature in self._dataset.cameras]:
            raise UserError(f"{printable(cameras[0])} is a camera, and the env's {part} is no picture.")
        return sources

    def _in_order(self, features: list[str], size: int) -> list[Source]:
        """All their columns, if the dataset has those features and they are that many."""
        if not set(features) <= self._dataset.features.keys():
            return []
        sources = [(name, index) for name in features for index in range(len(self._dataset.features[name]))]
        if len(sources) != size:
            return []
        for source in sources:
            self.header.use(self._sources.index(source))
        return sources


def _full_name(feature: str, column: str, size: int) -> str:
    if size == 1 and feature.startswith("next."):
        return feature
    if (feature == STATE and not column.isdigit()) or column.startswith(f"{feature}."):
        return column
    return f"{feature}.{column}"


def _aliases(channel: str) -> list[str]:
    sensor, _, joint = channel.partition(".")
    aliases = [f"observation.{channel}", f"{channel}.pos"]
    if sensor == ACTION:
        return [f"{channel}.pos", f"{ACTION}.main_{joint}"]
    return aliases + [pattern.format(joint) for pattern in JOINT_NAMES.get(sensor, ())]


def parts_of(columns: Columns) -> dict[str, tuple[str, ...]]:
    """The names of each part's channels."""
    parts, start = {}, 0
    for part, shape in columns.parts.items():
        parts[part] = columns.names[start : start + math.prod(shape)]
        start += math.prod(shape)
    return parts
