"""The groups of each env, compared: the numbers of a report."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError, import_extra, suggest
from rl_lab.core.meaning import Difference
from rl_lab.core.meaning import compare as compare_meanings
from rl_lab.results.groups import UNSET, Group, by, group_runs
from rl_lab.results.labels import Labels, assign_colours, relabel
from rl_lab.results.records import (
    BY_RETURN,
    RETURN,
    SECONDS,
    Metric,
    Record,
    chosen_metric,
    is_finite,
    read_records,
)
from rl_lab.results.statistics import Estimate, PairwiseTest, bootstrapped_iqm, interquartile_mean, sample
from rl_lab.results.tables import as_cell

TARGET_SHARE = 0.9
"""The default target lies this far from the worst first evaluation to the best group's final one."""
STEP_TOLERANCE = 0.02
"""Counts of steps this close are equal, since rollouts and vector envs round them."""

Target = float | Mapping[str, float] | None
Rejudge = Callable[[list[Group]], str | None]
"""Evaluates an env's finished runs again, all on one task, and says which. None if it left them alone."""


@dataclass(frozen=True)
class TaskComparison:
    """Groups that were judged on one task, and the value that counts as reaching it.

    The groups are in the user's order, and otherwise the best mean is first.
    """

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
        mean = self.final.samples[group].estimate if len(finals) else Estimate(None)
        metrics = {f"eval/{name}": value for name, value in group.final_means("eval/").items()}
        metrics.pop("eval/std_reward", None)
        if self.metric.key == RETURN:
            metrics.pop(RETURN, None)
        return {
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
            "mean_low": None if mean.low is None else float(mean.low),
            "mean_high": None if mean.high is None else float(mean.high),
            "behind_best": bool(self.final.behind.get(group)),
            "behind_at_equal_steps": bool(self.at_equal_step.behind.get(group)),
        } | metrics


@dataclass(frozen=True)
class EnvComparison:
    """The groups of one env. Only those of one task are ever ranked.

    trials: Those of a search. They are among the tasks' groups only while it has no finalists.
    rejudged: The task on which all its runs were evaluated again, in words, if they were.
    """

    name: str
    tasks: list[TaskComparison]
    trials: list[Group] = field(default_factory=list)
    rejudged: str | None = None

    @cached_property
    def groups(self) -> list[Group]:
        return [group for task in self.tasks for group in task.groups]

    @property
    def metric(self) -> Metric:
        return self.groups[0].metric

    @cached_property
    def scored(self) -> list[Group]:
        return [group for task in self.tasks for group in task.scored]

    @cached_property
    def task_keys(self) -> list[str]:
        """What its tasks differ in."""
        found = (task_differences(self.groups[0], task.groups[0]) for task in self.tasks)
        return list(dict.fromkeys(difference.name for differences in found for difference in differences))

    @cached_property
    def rows(self) -> dict[Group, dict[str, Any]]:
        rows = {}
        for number, task in enumerate(self.tasks, 1):
            for group, row in task.rows.items():
                rows[group] = {"env": self.name, "task": number} | row
                if self.rejudged:  # Only final policies were evaluated again, so earlier steps are unknown.
                    rows[group] |= {"steps_to_target": None, "seconds_to_target": None}
                    if task.scored and task.unequal_steps:
                        rows[group]["behind_at_equal_steps"] = False
        return rows


@dataclass(frozen=True)
class Comparison:
    records: list[Record]
    envs: list[EnvComparison]

    def group_rows(self) -> list[dict[str, Any]]:
        """Each task's in the user's order, and otherwise by interquartile mean, the best first."""

        def order(item: tuple[Group, dict[str, Any]]) -> tuple[float, ...]:
            group, row = item
            return row["task"], group.place, -group.metric.sign * row["iqm"] if row["seeds"] else math.inf

        return [row for env in self.envs for _, row in sorted(env.rows.items(), key=order)]

    def run_rows(self) -> list[dict[str, Any]]:
        groups = {
            run: group for env in self.envs for group in (*env.trials, *env.groups) for run in group.runs
        }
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
                "latest_return": run.evaluations[-1].get(RETURN) if run.evaluations else None,
                **({} if run.metric.key == RETURN else {run.metric.key: _median(run.column()[-1:].tolist())}),
                "wall_seconds": _median([run.result.get("wall_seconds")]),
                "problem": run.problem,
            }
            for run in self.records
        ]


def compare(
    roots: Sequence[Path],
    target: Target = None,
    metric: Metric = BY_RETURN,
    rejudge: Rejudge | None = None,
    labels: Labels = (),
) -> Comparison:
    records = read_records(roots, metric)
    # A search picked its best trials partly for their luck. Their runs on fresh seeds stand in for all.
    ended = {run.folder.parent.parent for run in records if run.finalist and run.finished}
    replaced = {run for run in records if run.trial is not None and run.folder.parent in ended}
    ranked = group_runs([run for run in records if run not in replaced])
    relabel(ranked, labels)
    envs = by(ranked, lambda group: group.env)
    replaced_trials = by(group_runs([run for run in records if run in replaced]), lambda group: group.env)

    targets = target if isinstance(target, Mapping) else dict.fromkeys(envs, target)
    for env, value in targets.items():
        if env not in envs:
            raise UserError(f"target {env}={value}: no run has this env. {suggest(env, envs)}")
    compared = []
    for env, groups in sorted(envs.items()):
        rejudged = rejudge(groups) if rejudge else None
        tasks = [_ranked(alike, targets.get(env)) for alike in ([groups] if rejudged else by_task(groups))]
        trials = replaced_trials.get(env) or [g for g in groups if any(r.trial is not None for r in g.runs)]
        compared.append(EnvComparison(env, tasks, trials, rejudged))
    assign_colours([env.groups for env in compared])
    return Comparison(records, compared)


def task_differences(one: Group, other: Group) -> list[Difference]:
    return compare_meanings(one.task, other.task, ["task"])


def by_task(groups: Sequence[Group]) -> list[list[Group]]:
    """In the user's order or the folders', as scores give none across tasks. Those with scores come first."""
    tasks: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: (not group.finished, group.place)):
        same = next((task for task in tasks if not task_differences(task[0], group)), None)
        if same:
            same.append(group)
        else:
            tasks.append([group])
    return tasks


def _ranked(groups: list[Group], target: float | None) -> TaskComparison:
    groups = sorted(groups, key=lambda g: -g.metric.sign * g.finals.mean() if len(g.finals) else math.inf)
    groups.sort(key=lambda group: group.place)
    return TaskComparison(groups, _target_of(groups) if target is None else target)


def summary(
    *folders: str | PathLike[str],
    target: Target = None,
    metric: str | None = None,
    minimize: bool = False,
    labels: Labels = (),
) -> Any:
    """The table of a report's summary.csv as a pandas DataFrame, with a row for each group of seeds.

    `metric` is the logged one to rank by: by default the return, or a search's own. `minimize` says that
    lower is better. `target` is its value to reach: one number, or one for each env's name. `labels` renames
    and orders groups: a mapping such as `{"sac": "SAC"}`, or the path of a YAML file that holds one.
    """
    pandas = import_extra("pandas", "report")
    roots = [Path(folder) for folder in folders]
    rows = compare(roots, target, chosen_metric(roots[0], metric, minimize), labels=labels).group_rows()
    return pandas.DataFrame([{k: math.nan if v is None else v for k, v in row.items()} for row in rows])


def default_target(start: float, final: float) -> float:
    return float(start + TARGET_SHARE * (final - start))


def _target_of(groups: Sequence[Group]) -> float | None:
    worst, best = (max, min) if groups[0].metric.minimize else (min, max)
    firsts = [run.column()[0] for group in groups for run in group.finished]
    finals = [interquartile_mean(group.finals) for group in groups if len(group.finals)]
    return default_target(worst(firsts), best(finals)) if firsts else None


def _median(values: Sequence[Any]) -> float | None:
    """None where there is no value, or where half are infinite: those that never reached a target."""
    numbers = [value for value in values if is_finite(value) or value == math.inf]
    middle = float(np.median(numbers)) if numbers else math.inf
    if middle == math.inf:
        return None
    return int(middle) if middle.is_integer() else middle
