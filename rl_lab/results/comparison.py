"""How the groups of each env stand against each other: the numbers of a report."""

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
from rl_lab.results.records import RETURN, SECONDS, Record, is_finite, read_records
from rl_lab.results.statistics import Estimate, first_reaching, interquartile_mean
from rl_lab.results.tables import as_cell

TARGET_SHARE = 0.9
"""The default target lies this far from the lowest first evaluation to the best group's final return."""
FAILED_STATES = ("failed", "dead", "unreadable")

Target = float | Mapping[str, float] | None


@dataclass(eq=False)
class Standing:
    """A group's results. Only its finished runs count."""

    group: Group

    @cached_property
    def finals(self) -> np.ndarray:
        return np.array([run.result["eval_return"] for run in self.group.finished], float)

    @cached_property
    def final(self) -> Estimate:
        return interquartile_mean(self.finals) if len(self.finals) else Estimate(None)

    @property
    def failed(self) -> int:
        return sum(run.state in FAILED_STATES for run in self.group.runs)

    @property
    def unfinished(self) -> int:
        return sum(run.state not in ("finished", "repeat", *FAILED_STATES) for run in self.group.runs)

    @cached_property
    def steps(self) -> np.ndarray:
        """Those at which every finished run was evaluated."""
        each = [set(run.column("step").tolist()) for run in self.group.finished]
        return np.array(sorted(set.intersection(*each)) if each else [])

    def history(self, name: str) -> np.ndarray:
        """A metric, with a row for each of `steps` and a column for each seed."""
        columns = [run.column(name)[np.isin(run.column("step"), self.steps)] for run in self.group.finished]
        return np.transpose(columns).reshape(len(self.steps), len(columns))

    def at_the_end(self, prefix: str) -> dict[str, float]:
        """The mean over seeds of each metric with this prefix, at the last evaluation."""
        last = [item for run in self.group.finished for item in run.evaluations[-1].items()]
        found = by(
            [item for item in last if item[0].startswith(prefix) and is_finite(item[1])], lambda i: i[0]
        )
        return {
            name.removeprefix(prefix): float(np.mean([v for _, v in items])) for name, items in found.items()
        }

    def reaching(self, target: float, axis: str) -> np.ndarray:
        return np.array(
            [first_reaching(r.column(axis), r.column(RETURN), target) for r in self.group.finished]
        )


@dataclass(frozen=True)
class Contest:
    """The groups of one env, best first, and the return that counts as reaching its target."""

    env: str
    standings: list[Standing]
    target: float | None

    @property
    def scored(self) -> list[Standing]:
        return [standing for standing in self.standings if len(standing.finals)]

    def row(self, standing: Standing) -> dict[str, Any]:
        group, finals, final = standing.group, standing.finals, standing.final
        steps, seconds = (standing.reaching(self.target or 0.0, axis) for axis in ("step", SECONDS))
        ending = standing.at_the_end("eval/")
        return {
            "env": self.env,
            "label": group.label,
            "name": group.settings.get("name"),
            **{key: None if value is UNSET else as_cell(value) for key, value in group.values.items()},
            "seeds": len(finals),
            "failed": standing.failed,
            "unfinished": standing.unfinished,
            "iqm": _plain(final.value),
            "iqm_low": _plain(final.low),
            "iqm_high": _plain(final.high),
            "mean": float(finals.mean()) if len(finals) else None,
            "std": float(finals.std(ddof=1)) if len(finals) > 1 else None,
            "min": min(finals.tolist(), default=None),
            "max": max(finals.tolist(), default=None),
            "final_step": _median([run.step for run in group.finished]),
            "wall_seconds": _median([run.result.get("wall_seconds") for run in group.finished]),
            "target": self.target,
            "reached": int(np.isfinite(steps).sum()),
            "steps_to_target": _median(steps.tolist()),
            "seconds_to_target": _median(seconds.tolist()),
        } | {
            f"eval/{name}": value
            for name, value in ending.items()
            if not name.endswith("_reward") or "/" in name
        }


@dataclass(frozen=True)
class Comparison:
    records: list[Record]
    contests: list[Contest]

    def group_rows(self) -> list[dict[str, Any]]:
        return [contest.row(standing) for contest in self.contests for standing in contest.standings]

    def run_rows(self) -> list[dict[str, Any]]:
        groups = {
            run: s.group for contest in self.contests for s in contest.standings for run in s.group.runs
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
                "latest_return": run.evaluations[-1][RETURN] if run.evaluations else None,
                "wall_seconds": _median([run.result.get("wall_seconds")]),
                "problem": run.problem,
            }
            for run in self.records
        ]


def compare(roots: Sequence[Path], target: Target = None) -> Comparison:
    records = read_records(roots)
    envs = by(group_runs(records), lambda group: group.env)
    targets = target if isinstance(target, Mapping) else dict.fromkeys(envs, target)
    for env in targets.keys() - envs.keys():
        raise UserError(f"target {env}={targets[env]}: no run has this env. {suggest(env, envs)}")
    contests = []
    for env, groups in sorted(envs.items()):
        standings = sorted(map(Standing, groups), key=lambda s: -s.final.value if len(s.finals) else math.inf)
        given = targets.get(env)
        contests.append(Contest(env, standings, _default_target(standings) if given is None else given))
    return Comparison(records, contests)


def summary(*folders: str | PathLike[str], target: Target = None) -> Any:
    """The table of a report's summary.csv as a pandas DataFrame, with a row for each group of seeds.

    `target` is the return to reach: one number, or one for each env's name.
    """
    pandas = import_extra("pandas", "report")
    rows = compare([Path(folder) for folder in folders], target).group_rows()
    return pandas.DataFrame([{k: math.nan if v is None else v for k, v in row.items()} for row in rows])


def _default_target(standings: Sequence[Standing]) -> float | None:
    firsts = [run.evaluations[0][RETURN] for standing in standings for run in standing.group.finished]
    return float(min(firsts) + TARGET_SHARE * (standings[0].final.value - min(firsts))) if firsts else None


def _median(values: Sequence[Any]) -> float | None:
    """None where there is no value, or where half are infinite: those that never reached a target."""
    numbers = [value for value in values if is_finite(value) or value == math.inf]
    middle = float(np.median(numbers)) if numbers else math.inf
    return None if middle == math.inf else int(middle) if middle.is_integer() else middle


def _plain(value: Any) -> float | None:
    return None if value is None else float(value)
