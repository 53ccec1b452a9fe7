"""A job that is composed but not yet written, and its way into a folder."""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig

from rl_lab.app.console import command
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.kept_log import digest_of, keep_log, kept_log, log_of, with_log
from rl_lab.app.runs.kept_robot import RobotFiles, RobotStore, urdf_of
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.stored import kept_robot, runnable_config
from rl_lab.app.runs.student import as_student
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.runtime.folder import (
    CONFIG,
    ORIGIN,
    RUN_FILES,
    SWEEP,
    claimed,
    read_config,
    read_record,
    write_config,
)

log = logging.getLogger(__name__)

SHOWN_DIFFERENCES = 10
_ABSENT: Any = object()


@dataclass(frozen=True)
class Job:
    folder: Path
    config: dict[str, Any]
    origin: Origin
    robot: RobotFiles | None
    log: Path | None = None
    """The file that its log is copied from: the user's, or an earlier run's copy of that."""

    @classmethod
    def of(cls, composer: Composer, composed: DictConfig, folder_key: str, robots: RobotStore) -> Self:
        config = composer.resolve(composed)  # First, since the folder's name is made from the config.
        folder = Path(composer.select(composed, folder_key)).expanduser().resolve()
        origin = Origin.of(composer, composed)
        config = as_student(config, origin)
        rerun = _rerun_with(urdf_of, composer, config)
        robot = (kept_robot(rerun) if rerun else None) or robots.read(config)
        rerun = _rerun_with(log_of, composer, config)
        logged = (kept_log(config, rerun) if rerun else None) or log_of(config)
        return cls(folder, config, origin, robot, logged)

    @classmethod
    def stored(cls, run: Path) -> Self:
        return cls(run, runnable_config(run, quiet=True), Origin.read(run), kept_robot(run))

    def buildable_config(self) -> dict[str, Any]:
        """With the user's own URDF while it is there, so that an error names that."""
        gone = self.robot and not Path(self.config["env"]["urdf"]).exists()
        return with_log(self.robot.used_by(self.config) if self.robot and gone else self.config, self.log)

    def in_folder(self) -> "Job":
        """Itself, or the run that its folder holds already if that is the same one."""
        if (self.folder / SWEEP).exists():
            raise UserError(f"{self.folder} holds a sweep. Use another folder.")
        if (self.folder / CONFIG).exists():
            if drift := self.refuse_changes(self.folder):
                say_drift(self.folder, drift)
            return Job.stored(self.folder)
        cut_short = read_record(self.folder / ORIGIN)
        for name in RUN_FILES[2 * bool(cut_short) :]:
            if (self.folder / name).exists():
                raise UserError(
                    f"{self.folder} has a {name} that a new run would replace. Use another folder."
                )
        return self

    def refuse_changes(self, run: Path, shown: Path | None = None) -> list[str]:
        """Refuse if the user asks for something other than `run`. Gives what only a release changed."""
        origin = Origin.read(run)
        there, here = flatten(read_config(run)), flatten(self.config)
        keys = [key for key in there | here if there.get(key, _ABSENT) != here.get(key, _ABSENT)]
        lines = [f"{key}: {there.get(key, 'absent')} there, {here.get(key, 'absent')} here" for key in keys]
        if self.robot and origin.robot not in ("", self.robot.digest):
            lines.insert(0, f"env.urdf: {here['env.urdf']}, or a mesh of it, has been edited")
        elif origin.log and digest_of(self.log) not in ("", origin.log):
            lines.insert(0, f"data.path: {here['data.path']} holds another log than the run began with")
        elif not keys or (self.origin.is_same_request(origin) and not any(map(self.origin.sets, keys))):
            return lines
        more = [f"and {len(lines) - SHOWN_DIFFERENCES} more"] * (len(lines) > SHOWN_DIFFERENCES)
        raise UserError(
            "\n  ".join([f"{run} has a different config:", *lines[:SHOWN_DIFFERENCES], *more])
            + f"\nUse another folder, or go on with what is there: {command('resume', shown or run)}"
        )

    def like(self, run: Path, recomposed: "Job") -> Self:
        """With the stored values of `run` wherever composing that again, as `recomposed`, gives others."""
        same_robot = urdf_of(self.config) == urdf_of(recomposed.config)
        config = _rebased(self.config, recomposed.config, read_config(run))
        robot = (same_robot and kept_robot(run)) or self.robot
        logged = kept_log(config, run) if log_of(self.config) == log_of(recomposed.config) else None
        return dataclasses.replace(self, config=config, robot=robot, log=logged or self.log)

    def write(self, robots: RobotStore) -> None:
        """Make the folder, unless it holds this run already."""
        if self.origin.run:
            return
        with claimed(self.folder):
            if self.in_folder() is self:  # Another process may have come first.
                robot, digest = self.robot.digest if self.robot else "", digest_of(self.log)
                dataclasses.replace(self.origin, robot=robot, log=digest).write(self.folder)
                if self.log:
                    keep_log(self.log, self.folder, digest)
                if self.robot:
                    robots.keep(self.robot, self.folder)
                write_config(self.folder, self.config)


def say_drift(folder: Path, differences: list[str]) -> None:
    more = f", and {len(differences) - 1} more" * (len(differences) > 1)
    log.info("%s goes on with its stored config, not today's defaults (%s%s).", folder, differences[0], more)


def _rerun_with(
    file_of: Callable[[Mapping[str, Any]], object], composer: Composer, config: Mapping[str, Any]
) -> Path | None:
    """`--config-path RUN` trains on the files that RUN keeps, and a search's best on its trials'."""
    pattern = {"config": ORIGIN, "best": f"trial-*/{ORIGIN}"}.get(composer.config_name)
    for folder in composer.config_dirs if file_of(config) else ():
        for run in (file.parent for file in sorted(folder.glob(pattern))) if pattern else ():
            if file_of(read_config(run)) == file_of(config):
                return run
    return None


def _rebased(ours: Any, base: Any, stored: Any) -> Any:
    """A three-way merge, in which `ours` wins."""
    if ours == base:
        return stored
    if not all(isinstance(node, dict) for node in (ours, base, stored)):
        return ours
    merged = {
        key: _rebased(*(node.get(key, _ABSENT) for node in (ours, base, stored))) for key in ours | stored
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}
