"""Training that starts easy and grows harder. Evaluation follows none of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.schedules import FractionSchedule, Schedule, value_at
from rl_lab.core.settings import Positive
from rl_lab.robots.model.names import select
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.scene.terrain import TerrainSampler
from rl_lab.robots.state import RobotState
from rl_lab.robots.tasks import FollowVelocity, Task
from rl_lab.robots.tasks.metrics import tracking_errors

_KEY = "env.curriculum"


@dataclass(frozen=True, kw_only=True)
class Levels:
    """Each copy has a level for each kind of ground, which starts at the lowest and moves after an episode.

    levels: Their number. The lowest has this fraction of the full height, and the highest all of it.
    promote: Up after a velocity error under this share of standing still's.
    demote: Down after one over this share, or after a fall.
    """

    levels: Annotated[int, Field(ge=2, le=20)] = 5
    promote: Positive = 0.5
    demote: Positive = 0.8

    def __post_init__(self) -> None:
        if self.promote > self.demote:
            raise UserError(f"{_KEY}.terrain.promote={self.promote}: give at most `demote`, {self.demote}.")


@dataclass(frozen=True, kw_only=True)
class Curriculum:
    """Ramps on the share of a setting that training uses. An episode keeps the shares that it began with.

    rewards: On rewards' weights, by name or by a pattern such as `foot_*`. Null removes one.
    commands: On a velocity command.
    command_rate: On how often it is redrawn. Above 1, training has more stops and reversals.
    randomisers: On how far randomisers stray from the nominal values, by name or pattern likewise.
    """

    rewards: dict[str, Schedule | None] = field(default_factory=dict)
    commands: FractionSchedule | None = None
    command_rate: Schedule | None = None
    randomisers: dict[str, FractionSchedule | None] = field(default_factory=dict)
    terrain: Levels | None = None


class Stages:
    """Where each copy is in a curriculum. Until it is told, that is at the settings as they are written."""

    def __init__(
        self,
        curriculum: Curriculum,
        task: Task,
        randomisers: Mapping[str, Randomiser],
        sites: TerrainSampler | None,
        count: int,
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
        if (rate := curriculum.command_rate) is not None:
            _commanded(task, "command_rate").command_rates = self._add("command_rate", rate)
        if curriculum.commands is not None:
            _commanded(task, "commands").command_shares = self._add("commands", curriculum.commands)
        self._task, self._sites, self._rule = task, sites, curriculum.terrain
        self._errors = np.zeros((2, count))
        """Sums over each episode: the robot's velocity error, and standing still's."""
        if self._rule:
            _commanded(task, "terrain")
            if not sites:
                raise UserError(
                    f"{_KEY}.terrain: the ground is flat. Choose an env/terrain, or set it to null."
                )

    def begin(self, copies: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        self.followed = True
        for ramp, shares in self._ramps.values():
            shares[copies] = [value_at(ramp, stage[0]) for stage in stages]
        if self._rule and self._sites:
            self._sites.levels[copies] = [stage[1:] or [0] * len(self._sites.kinds) for stage in stages]
            self._errors[:, copies] = 0.0

    def add(self, state: RobotState) -> None:
        """Count a step, under the command that was given for it."""
        if self._rule:
            self._errors += tracking_errors(state)[::2] * ~state.diverged

    def next_levels(self, copy: int) -> list[int]:
        """Were this copy's episode to end now."""
        if not (self._rule and self._sites):
            return []
        rule, levels, kind = self._rule, self._sites.levels[copy].tolist(), self._sites.kind[copy]
        error, standing = self._errors[:, copy].tolist()
        worse = self._task.failed()[copy] or error > rule.demote * standing > 0
        levels[kind] = min(
            max(levels[kind] + (-1 if worse else error < rule.promote * standing), 0), rule.levels - 1
        )
        return levels

    def totals(self, copy: int) -> dict[str, float]:
        shares = {name: shares[copy] for name, (_, shares) in self._ramps.items()}
        if self._rule and self._sites:
            for kind, level in zip(self._sites.kinds, self._sites.levels[copy], strict=True):
                shares[f"terrain/{kind}"] = (level + 1) / self._rule.levels
        return {f"curriculum/{name}": float(share) for name, share in shares.items()}

    def state_dict(self) -> dict[str, Any]:
        return {name: shares.copy() for name, (_, shares) in self._ramps.items()} | {
            "errors": self._errors.copy()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._errors[:] = state["errors"]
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
