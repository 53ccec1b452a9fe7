"""Reading a job's inputs, and writing them into its folder."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from rl_lab.app.runs.assets.inputs import OTHER_RUNS, Asset, Key, digest_of
from rl_lab.core.errors import UserError
from rl_lab.data.logs.datasets import dataset_files, is_dataset
from rl_lab.runtime.digests import files_in
from rl_lab.runtime.folder import KEPT

WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class AssetStore:
    """Reads each input once for a command, and gives its runs read-only hard links to one copy."""

    def __init__(self) -> None:
        self._scratch: list[tempfile.TemporaryDirectory[str]] = []
        self._read: dict[tuple[str, Path], Asset] = {}
        self._copies: dict[tuple[str, str], Path] = {}

    def read(self, name: str, key: Key, path: Path) -> Asset | None:
        """None where there is no such file: it is a packaged one, or building the run says what is wrong."""
        path = path.expanduser().absolute()
        is_file = os.path.isfile(path)  # noqa: PTH113  This one never raises.
        if name not in OTHER_RUNS and not is_file and not (name == "log" and is_dataset(path)):
            return None
        if (name, path) not in self._read:
            self._scratch.append(tempfile.TemporaryDirectory(prefix="rl-lab-"))
            folder = Path(self._scratch[-1].name)
            _gather(name, ".".join(key), path, folder)
            try:
                self._read[name, path] = Asset(name, key, folder, digest_of(name, folder), path)
            except OSError as error:
                raise UserError(f"{'.'.join(key)}={path}: it cannot be read: {error.strerror}.") from None
        return self._read[name, path]

    def share(self, asset: Asset) -> None:
        """Let new runs link to the copy that a run has."""
        self._copies.setdefault((asset.name, asset.digest), asset.folder)

    def keep(self, asset: Asset, run: Path) -> None:
        kept = run / KEPT / asset.name
        shutil.rmtree(kept, ignore_errors=True)  # What a write that was cut short left.
        shared = self._copies.get((asset.name, asset.digest))
        if not shared or digest_of(asset.name, shared) != asset.digest:
            shared = None
        for file in files_in(shared or asset.folder):
            (kept / file).parent.mkdir(parents=True, exist_ok=True)
            if shared:
                with contextlib.suppress(OSError):  # Another file system, or one without links.
                    os.link(shared / file, kept / file)
            if not (kept / file).exists():
                shutil.copy((shared or asset.folder) / file, kept / file)
            (kept / file).chmod((kept / file).stat().st_mode & ~WRITABLE)
        if asset.digest and digest_of(asset.name, kept) != asset.digest:
            raise UserError(
                f"{asset.dotted_key}={asset.path()}: this is still being written. Wait, or give a copy of it."
            )
        self._copies[asset.name, asset.digest] = kept


def _gather(name: str, key: str, path: Path, folder: Path) -> None:
    """The imports are late, so that a sweep without these inputs starts without PyTorch."""
    try:
        if name in OTHER_RUNS:
            from rl_lab.app.runs.assets.other_runs import copy_as_input

            copy_as_input(name, path, folder)
        elif name == "log" and path.is_dir():
            for file in dataset_files(path):  # All lie in subfolders, so `Asset.path` gives the folder.
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).symlink_to(path / file)
        elif name == "log":
            (folder / path.name).symlink_to(path)  # It may be large, so it is copied only when it is kept.
        elif key == "env.mjcf":
            from rl_lab.robots.model.mjcf.copy import copy_mjcf

            copy_mjcf(path, folder)
        else:
            from rl_lab.robots.model.urdf.copy import copy_robot

            copy_robot(path, folder)
    except UserError as error:
        message = f"{key}={path}: {error}" if name in OTHER_RUNS else str(error).replace("env.urdf", key)
        raise UserError(message) from None
