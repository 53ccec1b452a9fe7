"""The copy of its URDF and meshes that a run keeps, and trains on."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rl_lab.runtime.folder import KEPT_ROBOT


@dataclass(frozen=True)
class RobotFiles:
    """A folder with a URDF and all that it names. Equal digests mean the same robot."""

    folder: Path
    digest: str

    def used_by(self, config: Mapping[str, Any]) -> dict[str, Any]:
        urdf = self.folder / Path(config["env"]["urdf"]).name
        return {**config, "env": config["env"] | {"urdf": str(urdf)}}


class RobotStore:
    """Reads each robot once for a command, and gives its runs hard links to one copy of the files."""

    def __init__(self) -> None:
        self._scratch: list[tempfile.TemporaryDirectory[str]] = []
        self._read: dict[str, RobotFiles] = {}
        self._kept: dict[str, Path] = {}

    def read(self, config: Mapping[str, Any]) -> RobotFiles | None:
        """None where there is no file to keep; building the env then says what is wrong."""
        if not (urdf := urdf_of(config)) or not Path(urdf).is_file():
            return None
        if urdf not in self._read:
            from rl_lab.robots.urdf.copy import copy_robot

            self._scratch.append(scratch := tempfile.TemporaryDirectory())
            folder = copy_robot(Path(urdf), Path(scratch.name)).parent
            self._read[urdf] = RobotFiles(folder, digest_robot(folder))
        return self._read[urdf]

    def share(self, robot: RobotFiles) -> None:
        self._kept.setdefault(robot.digest, robot.folder)

    def keep(self, robot: RobotFiles, run: Path) -> None:
        shutil.rmtree(run / KEPT_ROBOT, ignore_errors=True)  # What a write that was cut short left.
        for file in _files(source := self._kept.get(robot.digest, robot.folder)):
            (copy := run / KEPT_ROBOT / file).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(source / file, copy)
            except OSError:  # Another file system, or one without links.
                shutil.copyfile(source / file, copy)
        self.share(RobotFiles(run / KEPT_ROBOT, robot.digest))


def urdf_of(config: Mapping[str, Any]) -> str | None:
    """Only of our own envs: another may look for more files beside its URDF."""
    env = config.get("env")
    ours = isinstance(env, dict) and str(env.get("_target_")).startswith("rl_lab.")
    return urdf if ours and isinstance(urdf := config["env"].get("urdf"), str) else None


def _files(folder: Path) -> list[Path]:
    return sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())


def digest_robot(folder: Path) -> str:
    total = hashlib.sha256()
    for file in _files(folder):
        with (folder / file).open("rb") as stream:
            total.update(os.fsencode(file) + hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:16]
