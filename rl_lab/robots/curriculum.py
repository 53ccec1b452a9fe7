"""Training that starts easy and grows harder. Evaluation follows none of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.schedules import FractionSchedule, Schedule, value_at
from rl_lab.robots.names import select
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.tasks import FollowVelocity, Task

_KEY = "env.curriculum"


@dataclass(frozen=True, kw_only=True)
class Curriculum:
    """Ramps on the share of a setting that training uses. An episode keeps the shares that it began with.

    rewards: On rewards' weights, by name or by a pattern such as `foot_*`. Null removes one.
    commands: On a velocity command.
    randomisers: On how far randomisers stray from the nominal values, by name or pattern likewise.
    """

    rewards: dict[str, Schedule | None] = field(default_factory=dict)
    commands: FractionSchedule | None = None
    randomisers: dict[str, FractionSchedule | None] = field(default_factory=dict)


class Stages:
    """Where each copy is in a curriculum. Until it is told, that is at the settings as they are written."""

    def __init__(
        self, curriculum: Curriculum, task: Task, randomisers: Mapping[str, Randomiser], count: int
    ) -> None:
        self._count, self.followed = count, False
        self._ramps: dict[str, tuple[Schedule, np.ndarray]] = {}
        """By the name that is logged: a ramp, and each copy's share, an array that its user holds too."""
        for name, ramp in _named(curriculum.rewards, task.reward_names, "reward").items():
            task.reward_shares[task.reward_names.index(name)] = self._add(f"rewards/{name}", ramp)
        for name, ramp in _named(curriculum.randomisers, list(randomisers), "randomiser").items():
            if randomisers[name].nominal is None:
                raise UserError(
                    f"{_KEY}.randomisers: '{name}' has no nominal value to start from. Leave it out."
                )
            randomisers[name].shares = self._add(f"randomisers/{name}", ramp)
        if curriculum.commands is not None:
            _commanded(task, "commands").command_shares = self._add("commands", curriculum.commands)

    def begin(self, copies: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        self.followed = True
        for ramp, shares in self._ramps.values():
            shares[copies] = [value_at(ramp, stage[0]) for stage in stages]

    def totals(self, copy: int) -> dict[str, float]:
        return {f"curriculum/{name}": float(shares[copy]) for name, (_, shares) in self._ramps.items()}

    def state_dict(self) -> dict[str, Any]:
        return {name: shares.copy() for name, (_, shares) in self._ramps.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, (_, shares) in self._ramps.items():
            shares[:] = state[name]

    def _add(self, name: str, ramp: Schedule) -> np.ndarray:
        self._ramps[name] = ramp, np.ones(self._count)
        return self._ramps[name][1]


def _named(ramps: Mapping[str, Schedule | None], names: list[str], kind: str) -> dict[str, Schedule]:
    return {
        name: ramp
        for pattern, ramp in ramps.items()
        if ramp is not None
        for name in select([pattern], names, f"{_KEY}.{kind}s", kind)
    }


def _commanded(task: Task, name: str) -> FollowVelocity:
    if not isinstance(task, FollowVelocity):
        raise UserError(
            f"{_KEY}.{name}: this task has no velocity command. Choose env/task=velocity, or set it to null."
        )
    return task
