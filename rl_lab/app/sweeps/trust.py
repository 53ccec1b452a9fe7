"""Trust in a sweep: resuming one runs the launcher, callbacks and search that its sweep.json names."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_lab.app.runs import marks
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.trust import foreign_names, refusal, trust_was_given
from rl_lab.core.errors import UserError
from rl_lab.core.settings import TARGET
from rl_lab.results.runs import Run

_LOCAL_LAUNCHERS = (
    "hydra._internal.core_plugins.basic_launcher.BasicLauncher",
    "hydra_plugins.hydra_joblib_launcher.joblib_launcher.JoblibLauncher",
)
_HARMLESS = (
    *("hydra.sweep.dir", "hydra.sweeper.n_", "hydra.sweeper.final.", "hydra.sweeper.direction"),
    *("hydra/launcher", "hydra.launcher.n_jobs", "hydra/sweeper"),
    *("hydra.sweeper.metric", "hydra.sweeper.max_failure_rate"),
)
"""Beginnings of those of Hydra's own keys that name no code."""


def mark_sweep(folder: Path, record: Mapping[str, Any]) -> None:
    marks.mark(folder, _claim(record))


def require_trust(folder: Path, record: Mapping[str, Any], runs: list[Run]) -> bool:
    """Refuse a sweep that would run someone else's code. Gives whether it may run its own."""
    trusted = trust_was_given() or marks.is_marked(folder, _claim(record))
    if not trusted and (names := _foreign_names(record)):
        raise refusal(folder, names)
    for run in runs:  # Here, since a job's own process is not told of --trust.
        config = {}
        with contextlib.suppress(UserError):  # That run fails by itself.
            config = run.config()
        if config:
            Origin.read(run.folder).require_trust(config)
    return trusted


def _claim(record: Mapping[str, Any]) -> list[Any]:
    return [record.get(key) for key in ("launcher", "callbacks", "search")]


def _foreign_names(record: Mapping[str, Any]) -> list[str]:
    names = [f"hydra.callbacks.{name}" for name in record["callbacks"]]
    launcher = dict(record["launcher"])
    if (target := launcher.pop(TARGET)) not in _LOCAL_LAUNCHERS:
        names.append(f"hydra.launcher.{TARGET}={target}")
    names += foreign_names(launcher, "hydra.launcher")
    if search := record.get("search"):
        names += [f"--config-dir {folder}" for folder in search.get("config_dirs", ())]
        for line in search.get("overrides", ()):
            key, _, value = line.lstrip("+~").partition("=")
            if (key.startswith("hydra") and not key.startswith(_HARMLESS)) or "{" in value or "@" in key:
                names.append(line)
            else:
                names += foreign_names(value, key)
    return names
