"""What an env's rows mean, and the one comparison of two envs.

`init`, `teacher`, logs, `eval` and the report each say which aspects matter to them.
"""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from rl_lab.core.channels import Channel

Aspect = Literal[
    "layout", "channels", "readings", "actions", "action map", "control period", "rewards", "task"
]
WHAT_ROWS_MEAN: tuple[Aspect, ...] = ("actions", "control period", "action map", "readings")
"""The aspects in which envs of one layout can differ for a policy."""
TOLERANCE = 1e-6
SHOWN_DIFFERENCES = 4


@dataclass(frozen=True)
class Meaning:
    """A field is None where it is not known, and is then not compared.

    observations, actions: A channel for each column of a row.
    layout: The shape of each array, and the order of its channels.
    readings: What else decides an observation's values, such as its frame, by the channel or the sensor.
    action_map: What an action does, by the names of the action and of the joint.
    control_period: Seconds from one action to the next.
    repeat: Env steps from one action to the next, where the env does not tell its period.
    rewards: The weight of each term of the reward, by name.
    task: What decides an evaluation's score, by config key.
    """

    observations: tuple[Channel, ...] | None = None
    actions: tuple[Channel, ...] | None = None
    layout: Mapping[str, Any] | None = None
    readings: Mapping[str, Any] | None = None
    action_map: Mapping[str, Any] | None = None
    control_period: float | None = None
    repeat: int | None = None
    rewards: Mapping[str, float] | None = None
    task: Mapping[str, Any] | None = None

    def record(self) -> dict[str, Any]:
        """As plain values."""
        return dataclasses.asdict(self)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        values = {each.name: record.get(each.name) for each in dataclasses.fields(cls)}
        for side in ("observations", "actions"):
            if (channels := values[side]) is not None:
                values[side] = tuple(Channel(**channel) for channel in channels)
        return cls(**values)


class Difference(NamedTuple):
    """A value is None on the side that lacks it."""

    aspect: Aspect
    name: str
    there: Any
    here: Any

    def __str__(self) -> str:
        return f"{self.name} is {_text(self.there)} there and {_text(self.here)} here"


def compare(there: Meaning, here: Meaning, aspects: Collection[Aspect]) -> list[Difference]:
    """Channels and actions are matched by name: their order is a difference only in `layout`."""
    found = []
    for aspect in aspects:
        theirs, ours = _facts(there, aspect), _facts(here, aspect)
        if theirs is None or ours is None:
            continue
        names = list(theirs | ours)
        if aspect in ("readings", "control period"):  # What only one side tells of is no difference.
            names = [name for name in names if name in theirs and name in ours]
        for name in names:
            if not _same(theirs.get(name), ours.get(name)):
                found.append(Difference(aspect, name, theirs.get(name), ours.get(name)))
    return found


def summarise(differences: Iterable[Difference]) -> str:
    """The first few, as part of a sentence."""
    lines = [str(difference) for difference in differences]
    if len(lines) > SHOWN_DIFFERENCES:
        lines[SHOWN_DIFFERENCES:] = [f"and {len(lines) - SHOWN_DIFFERENCES} more"]
    return "; ".join(lines)


def _facts(meaning: Meaning, aspect: Aspect) -> dict[str, Any] | None:
    match aspect:
        case "layout" if meaning.layout is not None:
            return dict(meaning.layout)
        case "channels" if meaning.observations is not None:
            return {f"the channel {channel.name}": "present" for channel in meaning.observations}
        case "readings" if meaning.observations is not None:
            units = {f"the unit of {each.name}": each.unit for each in meaning.observations if each.unit}
            return units | dict(meaning.readings or {})
        case "actions" if meaning.actions is not None:
            return {f"the action {channel.name}": "present" for channel in meaning.actions}
        case "action map" if meaning.action_map is not None:
            return dict(meaning.action_map)
        case "control period" if meaning.control_period is not None:
            return {"the control rate in Hz": 1 / meaning.control_period}
        case "control period" if meaning.repeat is not None:
            return {"env.repeat": meaning.repeat}
        case "rewards" if meaning.rewards is not None:
            return {f"the weight of {name}": weight for name, weight in meaning.rewards.items()}
        case "task" if meaning.task is not None:
            return dict(meaning.task)
    return None


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE**2)
    return bool(one == other)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "absent" if value is None else str(value)
