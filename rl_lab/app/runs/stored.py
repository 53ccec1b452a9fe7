"""A run that has a folder, made ready to be built again."""

import dataclasses
import logging
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rl_lab.app.console import command
from rl_lab.app.hydra.variables import reveal
from rl_lab.app.runs.assets.inputs import inputs_of, kept_assets, value_at, with_assets
from rl_lab.app.runs.assets.store import AssetStore
from rl_lab.app.runs.origin import Origin
from rl_lab.core.errors import UserError
from rl_lab.results.runs import Run, find_runs, read_run
from rl_lab.runtime.folder import (
    BEST,
    METRICS,
    RESULT,
    WHOLE_STATES,
    claimed,
    is_sound,
    read_config,
    read_origin,
    write_config,
    write_record,
)
from rl_lab.runtime.upgrade import FORMAT

log = logging.getLogger(__name__)

TO_EVALUATE = ("env", "eval", "seed")
"""The keys that playing a policy needs."""


def outermost_runs(folder: Path) -> list[Run]:
    """The run in `folder`, or a sweep's jobs, without any run that was put inside one of those."""
    runs = find_runs(folder)
    folders = {run.folder for run in runs}
    return [run for run in runs if folders.isdisjoint(run.folder.parents)]


def upgraded_config(run: Path) -> dict[str, Any]:
    """Its config, saying what is now simulated otherwise. A config that is written again forgets that."""
    notes: list[str] = []
    config = read_config(run, notes)
    for note in notes:
        log.warning(note)
    return config


def runnable_config(run: Path, keys: Collection[str] | None = None, quiet: bool = False) -> dict[str, Any]:
    """Its config, or these keys of it, with its variables' values and the inputs that it keeps.

    It is refused if it would run someone else's code, or if a kept input has changed.
    """
    config = read_config(run) if quiet else upgraded_config(run)
    config = {key: value for key, value in config.items() if keys is None or key in keys}
    origin, assets = Origin.read(run), kept_assets(run, config)
    config = with_assets(config, assets.values())
    origin.require_trust(config)
    for asset in assets.values():
        if asset.name != "init" or not (run / WHOLE_STATES[0]).exists():
            asset.require_unchanged()
    if "robot" in inputs_of(config).keys() - assets.keys() and not quiet:
        file = config["env"][inputs_of(config)["robot"][-1]]
        log.warning("This run kept no copy of its robot, so %s is used as it is now.", file)
    known = {*origin.values, *origin.environment, *os.environ}
    if (unset := sorted(origin.variables.keys() - known)) and not quiet:
        log.warning("This run trained with variables that are not set here: %s.", ", ".join(unset))
    return reveal(config, origin.values)


def rewrite_config(run: Path, changes: Mapping[str, Any]) -> None:
    """In today's format, keeping the inputs that an earlier release did not. Call it under the run's lock."""
    origin, config, store = Origin.read(run), read_config(run), AssetStore()
    if read_origin(run).get("format") == FORMAT and not changes:
        return
    kept, digests = kept_assets(run, config), dict(origin.kept)
    for name, key in inputs_of(config).items():
        if name not in kept and name != "init":
            path = origin.home() / Path(reveal(value_at(config, key), origin.values)).expanduser()
            if asset := store.read(name, key, path):
                log.warning("This run kept no copy of %s, and now keeps it as it is today.", path)
                store.keep(asset, run)
                digests[name] = asset.digest
    # A config that has no format of its own is read in the origin's, so the origin changes format last.
    origin.write_private(run)
    write_config(run, config | dict(changes))
    dataclasses.replace(origin, kept=digests).write(run)


def reopen_if_damaged(run: Path) -> None:
    """A finished run whose last checkpoint is damaged is finished again, from the one before."""
    latest, previous = (run / file for file in WHOLE_STATES)
    if read_run(run).state != "finished" or is_sound(latest) or not (latest.exists() or previous.exists()):
        return
    if not is_sound(previous):
        raise UserError(
            f"Every checkpoint in {latest.parent} is damaged. Restore one, or train in a new folder."
        )
    log.warning("%s is damaged or gone, so the steps since the checkpoint before it are redone.", latest)
    with claimed(run):
        write_record(run / RESULT, read_run(run).result | {"status": "interrupted"})


def refuse_restart(run: Path, result: Mapping[str, Any]) -> None:
    """Starting over would replace the best policy and the metrics of a run whose checkpoints are gone."""
    if any((run / file).exists() for file in WHOLE_STATES) or (
        "status" in result and not result.get("saved_step")
    ):
        return
    has_best = (run / BEST).exists()
    if has_best or (run / METRICS).exists():
        folders = Origin.read(run).config_flags()
        message = (
            f"{run} cannot go on without {WHOLE_STATES[0]}, and was left as it is. Restore that file, or "
            f"train afresh in a new folder: {command('--config-path', run, *folders)}"
        )
        if has_best:
            message += f"\nIts best policy still works: {command('eval', run, '--checkpoint', 'best')}"
        raise UserError(message)
