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
from rl_lab.robots.sim.simplified import Simplified
from rl_lab.robots.state import RobotState
from rl_lab.robots.tasks import Task
from rl_lab.robots.tasks.commands import UniformCommand
from rl_lab.robots.tasks.metrics import tracking_errors

_KEY = "env.curriculum"


@dataclass(frozen=True, kw_only=True)
class Levels:
    """Each env has a level for each kind of ground, which starts at the lowest and moves after an episode.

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
    simplified: Quicker physics, for all of training.
    """

    rewards: dict[str, Schedule | None] = field(default_factory=dict)
    commands: FractionSchedule | None = None
    command_rate: Schedule | None = None
    randomisers: dict[str, FractionSchedule | None] = field(default_factory=dict)
    terrain: Levels | None = None
    simplified: Simplified | None = None


class Stages:
    """Where each env is in a curriculum. Until it is told, that is at the settings as they are written."""

    def __init__(
        self,
        curriculum: Curriculum,
        task: Task,
        randomisers: Mapping[str, Randomiser],
        terrain: TerrainSampler | None,
        num_envs: int,
    ) -> None:
        self._num_envs, self.followed = num_envs, False
        self._ramps: dict[str, tuple[Schedule, np.ndarray]] = {}
        """By the name that is logged: a ramp, and each env's share, an array that its user holds too."""
        for name, ramp in _named(curriculum.rewards, task.reward_names, "reward").items():
            task.reward_shares[task.reward_names.index(name)] = self._add(f"rewards/{name}", ramp)
        for name, ramp in _named(curriculum.randomisers, list(randomisers), "randomiser").items():
            if randomisers[name].nominal is None:
                raise UserError(
                    f"{_KEY}.randomisers: '{name}' has no nominal value to start from. Leave it out."
                )
            randomisers[name].shares = self._add(f"randomisers/{name}", ramp)
        if (rate := curriculum.command_rate) is not None:
            _velocity_command(task, "command_rate").rates = self._add("command_rate", rate)
        if curriculum.commands is not None:
            _velocity_command(task, "commands").shares = self._add("commands", curriculum.commands)
        self._task, self._terrain, self._rule = task, terrain, curriculum.terrain
        self._errors = np.zeros((2, num_envs))
        """Sums over each episode: the robot's velocity error, and standing still's."""
        if self._rule:
            _velocity_command(task, "terrain")
            if not terrain:
                raise UserError(
                    f"{_KEY}.terrain: the ground is flat. Choose an env/terrain, or set it to null."
                )

    def begin(self, env_ids: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        self.followed = True
        for ramp, shares in self._ramps.values():
            shares[env_ids] = [value_at(ramp, stage[0]) for stage in stages]
        if self._rule and self._terrain:
            for env_id, (_, *levels) in zip(env_ids, stages, strict=True):
                self._terrain.levels[env_id] = levels or 0
            self._errors[:, env_ids] = 0.0

    def add(self, state: RobotState) -> None:
        """Count a step, under the command that was given for it."""
        if self._rule:
            error, _, standing, _ = tracking_errors(state)
            self._errors += np.where(state.diverged, 0.0, (error, standing))

    def next_levels(self, env_id: int) -> list[int]:
        """Were this env's episode to end now."""
        if not (self._rule and self._terrain):
            return []
        rule, levels, kind = self._rule, self._terrain.levels[env_id].tolist(), self._terrain.kind[env_id]
        error, standing = self._errors[:, env_id].tolist()
        if self._task.failed()[env_id] or (standing > 0 and error > rule.demote * standing):
            levels[kind] = max(levels[kind] - 1, 0)
        elif error < rule.promote * standing:
            levels[kind] = min(levels[kind] + 1, rule.levels - 1)
        return levels

    def totals(self, env_id: int) -> dict[str, float]:
        shares = {name: shares[env_id] for name, (_, shares) in self._ramps.items()}
        if self._rule and self._terrain:
            for kind, level in zip(self._terrain.kinds, self._terrain.levels[env_id], strict=True):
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
        self._ramps[name] = ramp, np.ones(self._num_envs)
        return self._ramps[name][1]


def _named(ramps: Mapping[str, Schedule | None], names: list[str], kind: str) -> dict[str, Schedule]:
    return {
        name: ramp
        for pattern, ramp in ramps.items()
        if ramp is not None
        for name in select([pattern], names, f"{_KEY}.{kind}s", kind)
    }


def _velocity_command(task: Task, name: str) -> UniformCommand:
    if not task.velocity:
        raise UserError(
            f"{_KEY}.{name}: this task has no velocity command. Choose env/task=velocity, or set it to null."
        )
    return task.velocity
