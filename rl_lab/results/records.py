"""One run, read as far as comparing runs needs it. What cannot be read is noted, never raised."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError, suggest, without_source
from rl_lab.core.settings import flatten
from rl_lab.results.code import Sources, read_sources
from rl_lab.results.runs import Run, find_runs
from rl_lab.results.tables import is_number
from rl_lab.runtime.choices import choices, overridden
from rl_lab.runtime.folder import METRICS, SWEEP, read_origin, read_record

RETURN, SECONDS, MODEL_ERROR = "eval/mean_reward", "time/time_elapsed", "model/error_1"
TRAINING_RETURN = "rollout/ep_rew_mean"
FINAL = "final"


@dataclass(frozen=True)
class Metric:
    """What runs are ranked by."""

    key: str = RETURN
    minimize: bool = False

    @property
    def name(self) -> str:
        return "return" if self.key == RETURN else self.key

    @property
    def sign(self) -> int:
        """A value multiplied by this is better the higher it is."""
        return -1 if self.minimize else 1


BY_RETURN = Metric()


@dataclass(eq=False)
class Record:
    """`state` is the run's own, `unreadable`, `repeat` for a second run of one config and seed, or
    `unmeasured` for one that finished without the metric.

    path: The folder, from the first of the folders given.
    chosen: The option picked in each config group.
    typed: The overrides of the command line.
    sources: The user's code, as the run keeps it.
    trial: Its number, if it is a search's trial.
    finalist: What it repeats, if it is one of the runs on fresh seeds that end a search.
    evaluations: Those that have the metric. Under `eval.episodes=0`, the rows of metrics that have it.
    """

    folder: Path
    path: str
    state: str
    result: dict[str, Any]
    problem: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    chosen: dict[str, str] = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)
    sources: Sources = field(default_factory=dict)
    trial: int | None = None
    finalist: str | None = None
    evaluations: list[dict[str, Any]] = field(default_factory=list)
    metric: Metric = BY_RETURN

    @property
    def finished(self) -> bool:
        return self.state == "finished"

    def digest(self, kept: str) -> str:
        """Of an input that it keeps, such as `robot` or `code`. Empty if it has none."""
        return str(self.origin.get("kept", {}).get(kept) or "")

    @property
    def step(self) -> int:
        recorded: Any = self.result.get("step")
        return int(max([recorded if is_finite(recorded) else 0, *self.column("step")[-1:]]))

    @property
    def final(self) -> float:
        key = self.metric.key
        return self.result["eval_return"] if key == RETURN else self.evaluations[-1][key]

    def keep_measured(self) -> None:
        key = self.metric.key
        if self.finished and not self.evaluations:
            self.state, self.problem = (
                "unmeasured",
                f"It has no {key}, and with eval.episodes=0 no evaluation.",
            )
        elif self.finished and not is_finite(self.evaluations[-1].get(key)):
            self.state, self.problem = "unmeasured", f"It has no {key} at its last evaluation."
        self.evaluations = [row for row in self.evaluations if is_finite(row.get(key))]

    def column(self, name: str | None = None) -> np.ndarray:
        """A metric at each evaluation, by default the one to rank by; NaN where it was not logged."""
        name = name or self.metric.key
        return np.array([row[name] if is_finite(row.get(name)) else math.nan for row in self.evaluations])

    def nearest(self, steps: np.ndarray) -> np.ndarray:
        """The index of the evaluation nearest to each of `steps`."""
        own = self.column("step")
        return np.searchsorted((own[1:] + own[:-1]) / 2, steps)


def read_records(roots: Iterable[Path], metric: Metric = BY_RETURN) -> list[Record]:
    roots = [root.resolve() for root in roots]
    runs = {run.folder: run for root in roots for run in find_runs(root)}
    if not runs:
        raise UserError(
            f"{', '.join(map(str, roots))}: no run is in or below this. Give a run's or a sweep's folder."
        )
    records = [_record(run, roots[0], metric) for run in runs.values()]
    logged = {name for record in records for row in record.evaluations for name in row}
    if logged and metric.key not in logged:
        raise UserError(f"metric {metric.key}: no run has logged it. {suggest(metric.key, logged)}")
    for record in records:
        record.keep_measured()
    return records


def chosen_metric(root: Path, key: str | None, minimize: bool) -> Metric:
    """By default the return, in training if no run was evaluated; or what a search went by."""
    search = None if key else read_record(root / SWEEP).get("search")
    if not isinstance(search, dict):
        return Metric(key or (RETURN if _any_evaluated(root) else TRAINING_RETURN), minimize)
    return Metric(str(search.get("metric") or RETURN), minimize or search.get("direction") == "minimize")


def _any_evaluated(root: Path) -> bool:
    try:
        return any(flatten(run.config()).get("eval.episodes") != 0 for run in find_runs(root.resolve()))
    except (UserError, OSError, RecursionError):
        return True


def _record(run: Run, root: Path, metric: Metric) -> Record:
    path = root.name if run.folder == root else os.path.relpath(run.folder, root)
    problem = without_source(str(run.result.get("error") or "")) or ""
    record = Record(run.folder, path, run.state, run.result, problem, metric=metric)
    try:
        _read_settings(record, run.config())
        if record.settings.get("eval.episodes") == 0:
            record.evaluations = _evaluations(run.folder / METRICS, metric.key, marker=metric.key)
            return record
        record.evaluations = _evaluations(run.folder / METRICS, metric.key)
        if record.finished and not is_finite(run.result.get("eval_return")):
            raise UserError("result.json says that it finished, but has no eval_return.")
        if record.finished and not record.evaluations:
            raise UserError(f"result.json says that it finished, but {METRICS} has no evaluation.")
    except (UserError, OSError, RecursionError) as error:
        record.state, record.problem = "unreadable", str(error)
    record.problem = record.problem.replace(f"{run.folder}{os.sep}", "")
    return record


def _read_settings(record: Record, config: dict[str, Any]) -> None:
    if not isinstance(config.get("env"), dict) or "seed" not in config:
        raise UserError("config.yaml lacks env or seed.")
    record.config, record.settings = config, {k: v for k, v in flatten(config).items() if v != {}}
    origin = read_origin(record.folder)
    record.origin, record.chosen, record.typed = origin, choices(origin, config), overridden(origin)
    record.sources = read_sources(record.folder)
    name, parent = record.folder.name.partition("_seed-")[0], record.folder.parent
    trial = re.fullmatch(r"trial-(\d+)", name)
    if trial and "search" in read_record(parent / SWEEP):
        record.trial = int(trial[1])
    elif parent.name == FINAL and "search" in read_record(parent.parent / SWEEP):
        record.finalist = name


def _evaluations(file: Path, metric: str, marker: str = RETURN) -> list[dict[str, Any]]:
    """The rows that have `marker`, with the latest model errors and `metric`. No others are parsed."""
    rows, model_line, metric_line = {}, b"{}", None
    evaluated, modelled, wanted = (json.dumps(name).encode() for name in (marker, MODEL_ERROR, metric))
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []  # The last is still being written.
    for number, line in enumerate(lines, 1):
        model_line = line if modelled in line else model_line
        metric_line = line if wanted in line else metric_line
        if evaluated in line:
            try:
                row = json.loads(line) if model_line is line else json.loads(model_line) | json.loads(line)
                if metric_line and metric not in row and not metric.startswith("eval/"):
                    row[metric] = json.loads(metric_line)[metric]
                sound = is_finite(row["step"]) and is_finite(row[marker])
            except (ValueError, KeyError, TypeError):
                sound = False
            if not sound:
                raise UserError(f"{METRICS} is damaged at or before line {number}.")
            rows[row["step"]] = row
    return [rows[step] for step in sorted(rows)]


def first_reaching(positions: np.ndarray, returns: np.ndarray, target: float) -> float:
    """The position of the first evaluation at or above `target`; infinite if there is none."""
    return float(min(positions[returns >= target], default=math.inf))


def is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)
