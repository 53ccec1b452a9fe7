"""The groups of each env, compared: the numbers of a report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError, import_extra, suggest
from rl_lab.results.groups import UNSET, Group, by, group_runs
from rl_lab.results.records import BY_RETURN, RETURN, SECONDS, Metric, Record, is_finite, read_records
from rl_lab.results.statistics import PairwiseTest, bootstrapped_iqm, interquartile_mean, sample
from rl_lab.results.tables import as_cell

TARGET_SHARE = 0.9
"""The default target lies this far from the worst first evaluation to the best group's final one."""
STEP_TOLERANCE = 0.02
"""Counts of steps this close are equal, since rollouts and vector envs round them."""

Target = float | Mapping[str, float] | None


@dataclass(frozen=True)
class EnvComparison:
    """The groups of one env, best mean first, and the value that counts as reaching its target."""

    name: str
    groups: list[Group]
    target: float | None

    @property
    def metric(self) -> Metric:
        return self.groups[0].metric

    @cached_property
    def scored(self) -> list[Group]:
        return [group for group in self.groups if len(group.finals)]

    @cached_property
    def final(self) -> PairwiseTest:
        return PairwiseTest({group: sample(group.finals) for group in self.scored}, self.metric.sign)

    @cached_property
    def shortest(self) -> Record:
        return min((run for group in self.scored for run in group.finished), key=lambda run: run.step)

    @cached_property
    def unequal_steps(self) -> bool:
        return any(group.final_step > (1 + STEP_TOLERANCE) * self.shortest.step for group in self.scored)

    @cached_property
    def shared_steps(self) -> np.ndarray:
        """Those at which every finished run of every group was evaluated."""
        steps = self.shortest.column("step")
        for group in self.scored:
            steps = steps[np.isclose(group.near(steps, "step"), steps[:, None], STEP_TOLERANCE).all(1)]
        return steps

    @cached_property
    def equal_step(self) -> np.ndarray:
        """The last shared step, or else the end of the shortest run; as an array of one."""
        return (self.shared_steps if len(self.shared_steps) else self.shortest.column("step"))[-1:]

    @cached_property
    def at_equal_step(self) -> PairwiseTest:
        if not self.unequal_steps:
            return self.final
        samples = {group: sample(group.near(self.equal_step)[0]) for group in self.scored}
        return PairwiseTest(samples, self.metric.sign)

    @cached_property
    def rows(self) -> dict[Group, dict[str, Any]]:
        return {group: self._row(group) for group in self.groups}

    def _row(self, group: Group) -> dict[str, Any]:
        finals = group.finals
        steps, seconds = (group.reaching(self.target or 0.0, axis) for axis in ("step", SECONDS))
        _, low, high = self.final.samples[group].estimate if len(finals) else (None,) * 3
        metrics = {f"eval/{name}": value for name, value in group.final_means("eval/").items()}
        metrics.pop("eval/std_reward", None)
        if self.metric.key == RETURN:
            metrics.pop(RETURN, None)
        return {
            "env": self.name,
            "label": group.label,
            "name": group.settings.get("name"),
            **{key: None if value is UNSET else as_cell(value) for key, value in group.values.items()},
            **({} if self.metric.key == RETURN else {"metric": self.metric.key}),
            "seeds": len(finals),
            "failed": group.failed,
            "unfinished": group.unfinished,
            **dict(zip(("iqm", "iqm_low", "iqm_high"), bootstrapped_iqm(finals), strict=True)),
            "mean": float(finals.mean()) if len(finals) else None,
            "std": float(finals.std(ddof=1)) if len(finals) > 1 else None,
            "min": min(finals.tolist(), default=None),
            "max": max(finals.tolist(), default=None),
            "final_step": _median([run.step for run in group.finished]),
            "wall_seconds": _median([run.result.get("wall_seconds") for run in group.finished]),
            "target": self.target,
            "reached": int(np.isfinite(steps).sum()),
            "steps_to_target": _median(steps),
            "seconds_to_target": _median(seconds),
            "mean_low": low and float(low),
            "mean_high": high and float(high),
            "behind_best": bool(self.final.behind.get(group)),
            "behind_at_equal_steps": bool(self.at_equal_step.behind.get(group)),
        } | metrics


@dataclass(frozen=True)
class Comparison:
    records: list[Record]
    envs: list[EnvComparison]

    def group_rows(self) -> list[dict[str, Any]]:
        """Each env's by interquartile mean, the best first."""
        return [
            row
            for env in self.envs
            for row in sorted(
                env.rows.values(), key=lambda row: -env.metric.sign * row["iqm"] if row["seeds"] else math.inf
            )
        ]

    def run_rows(self) -> list[dict[str, Any]]:
        groups = {run: group for env in self.envs for group in env.groups for run in group.runs}
        return [
            {
                "folder": run.path,
                "name": as_cell(run.config["name"]) if "name" in run.config else None,
                "env": groups[run].env if run in groups else None,
                "label": groups[run].label if run in groups else None,
                "seed": as_cell(run.config["seed"]) if run.config else None,
                "state": run.state,
                "step": run.step,
                "return": run.result["eval_return"] if run.finished else None,
                "latest_return": run.evaluations[-1][RETURN] if run.evaluations else None,
                **({} if run.metric.key == RETURN else {run.metric.key: _median(run.column()[-1:].tolist())}),
                "wall_seconds": _median([run.result.get("wall_seconds")]),
                "problem": run.problem,
            }
            for run in self.records
        ]


def compare(roots: Sequence[Path], target: Target = None, metric: Metric = BY_RETURN) -> Comparison:
    records = read_records(roots, metric)
    envs = by(group_runs(records), lambda group: group.env)
    targets = target if isinstance(target, Mapping) else dict.fromkeys(envs, target)
    for env in targets.keys() - envs.keys():
        raise UserError(f"target {env}={targets[env]}: no run has this env. {suggest(env, envs)}")
    compared = []
    for env, groups in sorted(envs.items()):
        groups.sort(key=lambda g: -metric.sign * g.finals.mean() if len(g.finals) else math.inf)
        given = targets.get(env)
        compared.append(EnvComparison(env, groups, _target_of(groups) if given is None else given))
    return Comparison(records, compared)


def summary(
    *folders: str | PathLike[str], target: Target = None, metric: str = RETURN, minimize: bool = False
) -> Any:
    """The table of a report's summary.csv as a pandas DataFrame, with a row for each group of seeds.

    `metric` is the logged one to rank by, and `minimize` says that lower is better. `target` is its value to
    reach: one number, or one for each env's name.
    """
    pandas = import_extra("pandas", "report")
    rows = compare([Path(folder) for folder in folders], target, Metric(metric, minimize)).group_rows()
    return pandas.DataFrame([{k: math.nan if v is None else v for k, v in row.items()} for row in rows])


def default_target(start: float, final: float) -> float:
    return float(start + TARGET_SHARE * (final - start))


def _target_of(groups: Sequence[Group]) -> float | None:
    worst, best = (min, max)[:: groups[0].metric.sign]
    firsts = [run.column()[0] for group in groups for run in group.finished]
    finals = [interquartile_mean(group.finals) for group in groups if len(group.finals)]
    return default_target(worst(firsts), best(finals)) if firsts else None


def _median(values: Sequence[Any]) -> float | None:
    """None where there is no value, or where half are infinite: those that never reached a target."""
    numbers = [value for value in values if is_finite(value) or value == math.inf]
    middle = float(np.median(numbers)) if numbers else math.inf
    return None if middle == math.inf else int(middle) if middle.is_integer() else middle
