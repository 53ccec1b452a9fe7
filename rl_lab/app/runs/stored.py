"""A run that has a folder, made ready to be built again."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_lab.app.console import command
from rl_lab.app.runs.kept_log import kept_log, with_log
from rl_lab.app.runs.kept_robot import RobotFiles, RobotStore, digest_robot, urdf_of
from rl_lab.app.runs.origin import Origin
from rl_lab.core.errors import UserError
from rl_lab.results.runs import Run, find_runs
from rl_lab.runtime.folder import BEST, KEPT_ROBOT, METRICS, ORIGIN, WHOLE_STATES, read_config, write_config

log = logging.getLogger(__name__)

FIRST_SAVE_SECONDS = 60
"""A run that has trained this long has saved, unless `checkpoint.every` says otherwise."""


def outermost_runs(folder: Path) -> list[Run]:
    """The run in `folder`, or a sweep's jobs, without any run that was put inside one of those."""
    runs = find_runs(folder)
    folders = {run.folder for run in runs}
    return [run for run in runs if folders.isdisjoint(run.folder.parents)]


def kept_robot(run: Path) -> RobotFiles | None:
    digest = Origin.read(run).robot
    if not (run / ORIGIN).exists() and (run / KEPT_ROBOT).is_dir():
        digest = digest_robot(run / KEPT_ROBOT)
    return RobotFiles(run.absolute() / KEPT_ROBOT, digest) if digest else None


def adopt_robot(run: Path) -> None:
    """Have a run that kept no robot keep it from now on. Call it under the run's lock."""
    origin, config, robots = Origin.read(run), read_config(run), RobotStore()
    if not kept_robot(run) and (robot := robots.read(config)):
        config = upgraded_config(run)
        log.warning("This run kept no copy of its robot, and now keeps %s as it is today.", urdf_of(config))
        write_config(run, config)
        robots.keep(robot, run)
        dataclasses.replace(origin, robot=robot.digest).write(run)


def upgraded_config(run: Path) -> dict[str, Any]:
    """Its config, saying what is now simulated otherwise. A config that is written again forgets that."""
    notes: list[str] = []
    config = read_config(run, notes)
    for note in notes:
        log.warning(note)
    return config


def runnable_config(run: Path, quiet: bool = False) -> dict[str, Any]:
    """Its config, with `env.urdf` and `data.path` at the copies that it keeps."""
    config = read_config(run) if quiet else upgraded_config(run)
    config = with_log(config, kept_log(config, run))
    if (urdf := urdf_of(config)) and (robot := kept_robot(run)):
        config = robot.used_by(config)
        if not Path(config["env"]["urdf"]).is_file():
            raise UserError(f"{robot.folder} should hold the run's copy of {urdf}. Restore it.")
        if not quiet and digest_robot(robot.folder) != robot.digest:
            log.warning("%s has been changed, so it is not the robot that this run began with.", robot.folder)
    elif urdf and not quiet:
        log.warning("This run kept no copy of its robot, so %s is used as it is now.", urdf)
    return config


def saved_step(result: Mapping[str, Any]) -> int:
    """The step of the run's last whole checkpoint, as far as result.json tells; 0 if it has none."""
    if "saved_step" in result:
        return result["saved_step"]
    saved = result.get("status") in ("finished", "interrupted")
    return result.get("step", 0) if saved or result.get("wall_seconds", 0) > FIRST_SAVE_SECONDS else 0


def refuse_restart(run: Path, result: Mapping[str, Any]) -> None:
    """Starting over would replace the best policy and the metrics of a run whose checkpoints are gone."""
    if any((run / file).exists() for file in WHOLE_STATES) or ("status" in result and not saved_step(result)):
        return
    has_best = (run / BEST).exists()
    if has_best or (run / METRICS).exists():
        folders = Origin.read(run).config_flags()
        usable = f"\nIts best policy still works: {command('eval', run, '--checkpoint', 'best')}"
        raise UserError(
            f"{run} cannot go on without {WHOLE_STATES[0]}, and was left as it is. Restore that file, or "
            f"train afresh in a new folder: {command('--config-path', run, *folders)}" + usable * has_best
        )
