"""Runs that differ only in their seed, labelled by what sets them apart."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from rl_lab.core.meaning import Meaning
from rl_lab.results.code import code_behind
from rl_lab.results.records import Metric, Record, first_reaching, is_finite
from rl_lab.results.tables import as_text
from rl_lab.results.tasks import task_of

T = TypeVar("T")

UNSET, _ECHO = "(unset)", "${seed}"
_BOOKKEEPING = ("seed", "name", "logger", "checkpoint", "log_every", "hydra")
"""Top-level keys that do not change what is learned, or only as a seed does."""
_PASSED_TO_THE_ENV = ("env.kwargs.", "env.wrappers.")
ENDED_STATES = ("finished", "repeat", "unmeasured")
FAILED_STATES = ("failed", "dead", "unreadable")
_HINDSIGHT = "algorithm.hindsight."
WHICH_ENV = ("env.id", "env.urdf", "env.mjcf", "env.factory", "env._target_")
_KEPT_INPUTS = {
    "env.urdf": "robot",
    "env.mjcf": "robot",
    "data.path": "log",
    "teacher": "teacher",
    "init": "init",
    "env.run": "model",
}
"""The keys that name a file or a run, each with the name of its digest in origin.json."""
_CODE, _FINALIST = "code", "finalist"
_MACHINES_VARIABLES = re.compile(r"\w+_VISIBLE_DEVICES|\w+_NUM_THREADS|WANDB_\w+|MUJOCO_GL")
"""They say where a job runs or logs, and often differ from one seed to the next."""


@dataclass(eq=False)
class Group:
    """`settings` is the flat config that its runs share; `values` labels them. Only finished runs count.

    given_label, place: The user's name for it, and where the user puts it among the others.
    colour: Empty for a group past the first of its env, which is left out of the curves.
    """

    env: str
    settings: dict[str, Any]
    runs: list[Record]
    values: dict[str, Any] = field(default_factory=dict)
    given_label: str = ""
    place: float = math.inf
    colour: str = ""

    @property
    def finished(self) -> list[Record]:
        return [run for run in self.runs if run.finished]

    @property
    def metric(self) -> Metric:
        return self.runs[0].metric

    @property
    def label(self) -> str:
        return self.given_label or self.own_label

    @property
    def own_label(self) -> str:
        pairs = [f"{key}={as_text(value)}" for key, value in self.values.items() if value is not UNSET]
        return ", ".join(pairs) or "defaults"

    @cached_property
    def task(self) -> Meaning:
        """What its scores were measured on, with the user's code that is part of that."""
        task = dict(task_of(self.settings, self.metric.key).task or {})
        run = max(self.runs, key=lambda run: len(run.sources))  # A job that has not begun keeps none.
        task |= {file: f"#{digest}" for file, digest in code_behind(task, run.sources).items()}
        if not run.sources and run.digest(_CODE):  # Its files are gone, so any of them may be the env's.
            task[_CODE] = f"#{run.digest(_CODE)[:6]}"
        return Meaning(task=task)

    def value(self, key: str) -> Any:
        """The option picked in a config group, or else the value at a key."""
        run = self.runs[0]
        if key in run.chosen:
            return run.chosen[key]
        if key in self.settings:
            return self.settings[key]
        node: Any = run.config
        for name in key.split("."):
            if not isinstance(node, dict) or name not in node:
                return UNSET
            node = node[name]
        return node

    @cached_property
    def finals(self) -> np.ndarray:
        return np.array([run.final for run in self.finished], float)

    @property
    def final_step(self) -> int:
        return min(run.step for run in self.finished)

    @property
    def failed(self) -> int:
        return sum(run.state in FAILED_STATES for run in self.runs)

    @property
    def unfinished(self) -> int:
        return sum(run.state not in (*ENDED_STATES, *FAILED_STATES) for run in self.runs)

    @property
    def uncounted(self) -> str:
        states = Counter(run.state for run in self.runs)
        counts = {
            "failed": self.failed,
            "running": states["running"],
            "unfinished": self.unfinished - states["running"],
            "unmeasured": states["unmeasured"],
        }
        return "".join(f", {count} {state}" for state, count in counts.items() if count)

    @cached_property
    def steps(self) -> np.ndarray:
        """Those at which every finished run was evaluated."""
        each = [set(run.column("step").tolist()) for run in self.finished]
        return np.array(sorted(set.intersection(*each)) if each else [])

    def final_means(self, prefix: str) -> dict[str, float]:
        """The mean over seeds of each metric with this prefix, at the last evaluation."""
        found = defaultdict(list)
        for run in self.finished:
            for name, value in run.evaluations[-1].items():
                if name.startswith(prefix) and is_finite(value):
                    found[name.removeprefix(prefix)].append(value)
        return {name: float(np.mean(values)) for name, values in found.items()}

    def near(self, steps: np.ndarray, name: str | None = None) -> np.ndarray:
        """A metric at the evaluation nearest to each of `steps`, with a column for each seed."""
        return np.transpose([run.column(name)[run.nearest(steps)] for run in self.finished])

    def reaching(self, target: float, axis: str) -> list[float]:
        sign = self.metric.sign
        return [first_reaching(run.column(axis), sign * run.column(), sign * target) for run in self.finished]

    @property
    def caption(self) -> str:
        seeds = "1 seed" if len(self.finals) == 1 else f"{len(self.finals)} seeds"
        return f"{self.label} ({seeds}{self.uncounted})"

    @property
    def legend(self) -> str:
        """A label of the user's stands alone in a figure, unless some runs are not counted."""
        return self.given_label if self.given_label and not self.uncounted else self.caption


def group_runs(records: Sequence[Record]) -> list[Group]:
    """Every run whose config could be read is in one group. Repeats of a seed are marked as such."""
    runs = [record for record in records if record.settings]
    _mark_variables(runs)
    for key, kept in _kept_inputs(runs).items():
        _name_by_content(runs, key, kept)
    envs, echoes = _env_names(runs), _echoes_of_the_seed(runs)

    def shared(run: Record) -> dict[str, Any]:
        kept = (item for item in run.settings.items() if not _without_effect(item[0], run.settings))
        settings = {key: _ECHO if key in echoes else value for key, value in kept}
        return {_FINALIST: run.finalist} | settings if run.finalist else settings

    for alike in by(runs, lambda run: _comparable(shared(run))).values():
        _mark_edited_code(alike)
    groups = []
    for alike in by(runs, lambda run: _comparable(shared(run))).values():
        # One seed under two names is how a user compares what no run records, such as a library's version.
        apart = any(len(by(namesakes, _name)) > 1 for namesakes in by(alike, _seed).values())
        for members in by(alike, _name).values() if apart else [alike]:
            named = {"name": _name(members[0])} if len(by(members, _name)) == 1 else {}
            groups.append(Group(envs[members[0]], named | shared(members[0]), members))
    for group in groups:
        for first, *repeats in by(group.finished, _seed).values():
            for run in repeats:
                run.state, run.problem = "repeat", f"The same config and seed as {first.path}."
    keys = _labelling_keys(groups)
    for group in groups:
        group.values = {key: group.value(key) for key in keys}
    return groups


def _without_effect(key: str, settings: dict[str, Any]) -> bool:
    """Whether a key cannot change what is learned. Older runs may lack such keys, and still match."""
    switched_off = key.startswith(_HINDSIGHT) and not settings.get(f"{_HINDSIGHT}enabled")
    return switched_off or key == "eval.video_seconds" or key.split(".")[0] in _BOOKKEEPING


def differing_keys(groups: Sequence[Group]) -> list[str]:
    keys = dict.fromkeys(key for group in groups for key in group.settings)
    return [key for key in keys if len({_comparable(g.settings.get(key, UNSET)) for g in groups}) > 1]


def by(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return dict(found)


def _labelling_keys(groups: list[Group]) -> list[str]:
    """The keys that a sweep varies within an env, and then as few others as tell its groups apart.

    One override, such as `algorithm=dyna`, changes dozens of keys, so all that differ would be no label.
    """

    def distinct(keys: Sequence[str]) -> int:
        return len({(group.env, *(_comparable(group.value(key)) for key in keys)) for group in groups})

    typed = dict.fromkeys(
        ["algorithm", *(key for group in groups for run in group.runs for key in run.typed)]
    )
    if not all("algorithm" in group.runs[0].chosen for group in groups):
        del typed["algorithm"]
    grids = [group for group in groups if _FINALIST not in group.settings]  # A finalist's name is enough.
    sweeps = by(grids, lambda group: (group.env, as_text(group.runs[0].origin.get("group") or id(group))))
    options = {key for group in groups for key in group.runs[0].chosen}
    keys = [_FINALIST] if any(_FINALIST in group.settings for group in groups) else []
    for key in sorted(typed, key=lambda key: key not in options):  # Config groups first: they say most.
        swept = any(len({_comparable(group.value(key)) for group in sweep}) > 1 for sweep in sweeps.values())
        if key.split(".")[0] not in _BOOKKEEPING and (swept or distinct([*keys, key]) > distinct(keys)):
            keys.append(key)
    others = sorted(differing_keys(groups), key=lambda key: (key != "name", key.count(".")))
    while distinct(keys) < len(groups):
        best = max(others, key=lambda key: distinct([*keys, key]))
        others.remove(best)
        keys.append(best)
    return keys or ["algorithm" if "algorithm" in typed else "name"]


def _mark_variables(runs: Sequence[Record]) -> None:
    """A config names an environment variable, never its value. Add its digest where the runs' differ.

    One that no key reads was set for the job by `hydra.job.env_set`, and becomes the key `$NAME`.
    """
    marks = {
        run: {name: f"#{str(digest)[:6]}" for name, digest in run.origin.get("variables", {}).items()}
        for run in runs
    }
    for run, own in marks.items():
        for name, mark in own.items():
            reading = re.compile(rf"oc\.env:\s*['\"]?{re.escape(name)}\b")
            keys = [key for key, value in run.settings.items() if reading.search(as_text(value))]
            if not keys and not _MACHINES_VARIABLES.fullmatch(name):
                run.settings[f"${name}"] = mark
            if any(others.get(name, mark) != mark for others in marks.values()):
                run.settings |= {key: f"{as_text(run.settings[key])} {mark}" for key in keys}


def _mark_edited_code(alike: Sequence[Record]) -> None:
    """Among runs of one config. A run that keeps no code is taken for the only version, if there is one."""
    firsts: list[Record] = []
    versions = {}
    for run in (run for run in alike if run.digest(_CODE)):
        versions[run] = next((first for first in firsts if _same_code(first, run)), run)
        if versions[run] is run:
            firsts.append(run)
    if len(firsts) > 1:
        for run, first in versions.items():
            run.settings[_CODE] = f"#{first.digest(_CODE)[:6]}"


def _same_code(one: Record, other: Record) -> bool:
    """A run also keeps what earlier jobs in its process imported, so a further file is no edit."""
    if common := one.sources.keys() & other.sources.keys():
        return all(one.sources[file] == other.sources[file] for file in common)
    return one.digest(_CODE) == other.digest(_CODE)


def _kept_inputs(runs: Sequence[Record]) -> dict[str, str]:
    objects = (re.fullmatch(r"env\.objects\.(.+)\.urdf", key) for run in runs for key in run.settings)
    return _KEPT_INPUTS | {found[0]: f"objects/{found[1]}" for found in objects if found}


def _name_by_content(runs: Sequence[Record], key: str, kept: str) -> None:
    """Make `key` tell files apart by content: one may have moved, or been edited, between runs."""
    digests = {run: run.digest(kept) for run in runs if run.settings.get(key)}
    paths = {digest: str(run.settings[key]) for run, digest in reversed(digests.items()) if digest}
    edited = {path for path, held in by(paths, paths.__getitem__).items() if len(held) > 1}
    names = {digest: f"{path} #{digest[:6]}" if path in edited else path for digest, path in paths.items()}
    for path, alike in by(digests, lambda run: str(run.settings[key])).items():
        known = {names[digests[run]] for run in alike if digests[run]}
        # One with no digest is taken for the only file that its path is known to have held.
        for run in alike:
            run.settings[key] = names.get(digests[run]) or (min(known) if len(known) == 1 else path)


def _env_names(runs: Sequence[Record]) -> dict[Record, str]:
    """`env.name`, and with it whatever shows that two envs of one name are not the same."""
    names = {}
    for name, namesakes in by(runs, lambda run: as_text(run.settings.get("env.name", "env"))).items():
        keys = [key for key in WHICH_ENV if len({as_text(run.settings.get(key)) for run in namesakes}) > 1]
        for run in namesakes:
            details = ", ".join(as_text(run.settings[key]) for key in keys if run.settings.get(key))
            names[run] = f"{name} ({details})" if details else name
    return names


def _echoes_of_the_seed(runs: Sequence[Record]) -> set[str]:
    """Keys set to `${seed}`. A stored config is resolved, and equal numbers alone may be coincidence."""
    echoes = set()
    for key in {key for run in runs for key, value in run.settings.items() if value == run.config["seed"]}:
        holders = [run for run in runs if key in run.settings]
        typed = [run.typed[key] for run in holders if key in run.typed]
        likely = all(_ECHO in text for text in typed) if typed else key.startswith(_PASSED_TO_THE_ENV)
        follows = all(run.settings[key] == run.config["seed"] for run in holders)
        if follows and len(by(holders, _seed)) > 1 and (likely or "seed" in key.rpartition(".")[2]):
            echoes.add(key)
    return echoes


def _name(run: Record) -> str:
    return as_text(run.config.get("name"))


def _seed(run: Record) -> Hashable:
    return _comparable(run.settings.get("seed"))


def _comparable(value: Any) -> Hashable:
    """Equal for `1e6` and `1000000`."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    return tuple(map(_comparable, value)) if isinstance(value, list | set) else value
