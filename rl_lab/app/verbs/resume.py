"""`rl-lab resume`."""

import argparse
import contextlib
import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rl_lab.app.hydra.composer import Composer, Override, whole_number
from rl_lab.app.hydra.launchers import Launcher
from rl_lab.app.runs.job import Job
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.preflight import check_all, check_extension
from rl_lab.app.runs.stored import outermost_runs, rewrite_config, upgraded_config
from rl_lab.app.sweeps.sweep import Sweep
from rl_lab.app.sweeps.trust import require_trust
from rl_lab.core.errors import UserError, import_extra
from rl_lab.results.runs import Run, read_run
from rl_lab.runtime.folder import RESULT, SWEEP, claimed, read_record, write_record


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("rl-lab resume", description="Finish a run or a sweep, or extend it.")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument(
        "overrides",
        metavar="KEY=VALUE",
        nargs="*",
        default=[],
        help="steps=N, or data.updates=N where steps=0; "
        "for a sweep also hydra/launcher=NAME and hydra.launcher.KEY=VALUE; "
        "for a search, in place of steps, hydra.sweeper.n_trials=N and hydra.sweeper.final.KEY=N",
    )
    arguments = parser.parse_args(argv)
    folder = arguments.folder.resolve()
    runs, record = outermost_runs(folder), read_record(folder / SWEEP)
    overrides = Composer().parse(arguments.overrides)
    trusted = bool(record) and require_trust(folder, record, runs)
    if "search" in record:
        searching = "hydra.sweeper.n_trials", "hydra.sweeper.final."
        _refuse_others(overrides, *searching, "hydra/launcher", "hydra.launcher.")
        _resume_search(folder, record, arguments.overrides, trusted)
    elif record:
        key = _budget_key(runs)
        _refuse_others(overrides, key, "hydra/launcher", "hydra.launcher.")
        sweep = Sweep(folder, _changed(Launcher(record["launcher"], record["callbacks"]), overrides))
        with sweep.underway():
            _set_steps(
                runs, key, overrides, partial(check_all, elsewhere=sweep.launcher.on_slurm, extension=True)
            )
            sweep.save()
            sweep.finish([run.folder for run in runs])
    elif runs and runs[0].folder == folder:
        key = _budget_key(runs)
        _refuse_others(overrides, key)
        _set_steps(runs, key, overrides, lambda jobs: list(map(check_extension, jobs)))
        from rl_lab.app.runs.execute import execute_here  # A sweep's jobs import PyTorch for themselves.

        execute_here(folder)
    else:
        raise UserError(
            f"{folder} is neither a run's folder nor a sweep's. `rl-lab status` lists those below it."
        )
    return int(any(run.state != "finished" for run in outermost_runs(folder)))


def _refuse_others(overrides: list[Override], *allowed: str) -> None:
    prefixes = tuple(name for name in allowed if name.endswith("."))
    for override in overrides:
        key = override.key_or_group
        if override.is_sweep_override() or not (key in allowed or key.startswith(prefixes)):
            names = ", ".join(f"{name}*" if name in prefixes else name for name in allowed)
            raise UserError(f"{override.input_line}: resume can set only {names}, each to one value.")


def _budget_key(runs: list[Run]) -> str:
    """A run that learns from a log alone counts updates, and cannot go on to count real steps."""
    return "data.updates" if any(map(_is_offline, runs)) else "steps"


def _is_offline(run: Run) -> bool:
    with contextlib.suppress(UserError):  # A run whose config cannot be read fails when it is started.
        return run.config().get("steps") == 0
    return False


def _with_budget(config: dict[str, Any], key: str, total: int) -> dict[str, Any]:
    if key == "steps":
        return config | {"steps": total}
    return config | {"data": config.get("data", {}) | {"updates": total}}


def _set_steps(
    runs: list[Run], key: str, overrides: list[Override], preflight: Callable[[list[Job]], object]
) -> None:
    """Nothing is written until every run is known to be able to go on."""
    asked: list[Any] = [override.value() for override in overrides if override.key_or_group == key]
    if not asked:
        return
    steps = whole_number(asked[-1])
    totals = {run.folder: whole_number(run.config()["steps"]) or run.result.get("steps", 0) for run in runs}
    least = max([1, *(min(run.result.get("saved_step", 0), totals[run.folder]) for run in runs)])
    if type(steps) is not int or steps < least:
        raise UserError(f"{key}={asked[-1]}: give the new total, a whole number of at least {least}.")
    changed = [run for run in runs if totals[run.folder] != steps]
    jobs = [Job.stored(run.folder) for run in changed]
    preflight([dataclasses.replace(job, config=_with_budget(job.config, key, steps)) for job in jobs])
    for run in changed:
        with claimed(run.folder):
            # The result first: were this cut short, the run must not pass for finished.
            if (now := read_run(run.folder)).state == "finished":
                write_record(run.folder / RESULT, now.result | {"status": "interrupted"})
            rewrite_config(run.folder, _with_budget(upgraded_config(run.folder), key, steps))


def _changed(launcher: Launcher, overrides: list[Override]) -> Launcher:
    composer = Composer()
    lines = [str(override.input_line) for override in overrides if override.is_hydra_override()]
    if any(override.key_or_group == "hydra/launcher" for override in overrides):
        return dataclasses.replace(launcher, launcher=Launcher.of(composer, composer.compose(lines)).launcher)
    config = launcher.config(Path())
    composer.apply(lines, config)
    return Launcher.of(composer, config)


def _resume_search(folder: Path, record: dict[str, Any], more: list[str], trusted: bool) -> None:
    """New trials are composed afresh, so a search needs the config files that it began with."""
    origin = Origin.from_record(record["search"])
    with contextlib.chdir(origin.home() if trusted else Path.cwd()):
        composer = Composer([Path(path) for path in origin.config_dirs], record["search"]["config_name"])
        earlier = origin.overrides
        if any(line.startswith("hydra/launcher=") for line in more):
            earlier = [
                line
                for line in earlier
                if not line.lstrip("+").startswith(("hydra/launcher", "hydra.launcher"))
            ]
        master = composer.compose_first(overrides := [*earlier, *more])
        search = import_extra("rl_lab.app.sweeps.search", "sweeps")
        search.start(composer, master, overrides, Sweep(folder, Launcher.of(composer, master)))
