"""The copy of its log that a run keeps, and learns from."""

import contextlib
import functools
import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import KEPT_LOG

_kept: dict[str, Path] = {}
"""A copy that this process made, by its digest. A sweep's jobs get hard links to it."""


def log_of(config: Mapping[str, Any]) -> Path | None:
    data = config.get("data")
    return Path(data["path"]) if isinstance(data, dict) and isinstance(data.get("path"), str) else None


def digest_of(file: Path | None) -> str:
    """Empty where there is no file to read; building the run then says what is wrong."""
    with contextlib.suppress(OSError):
        if file and file.is_file():
            status = file.stat()
            return _digest(file, status.st_ino, status.st_size, status.st_ctime_ns)
    return ""


@functools.cache
def _digest(file: Path, *_version: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def keep_log(file: Path, run: Path, digest: str) -> None:
    if not digest:
        raise UserError(f"data.path={file}: this file cannot be read any more. Restore it.")
    shutil.rmtree(run / KEPT_LOG, ignore_errors=True)  # What a write that was cut short left.
    (copy := run / KEPT_LOG / file.name).parent.mkdir(parents=True)
    if digest_of(_kept.get(digest)) == digest:
        with contextlib.suppress(OSError):  # Another file system, or one without links.
            os.link(_kept[digest], copy)
            return
    shutil.copyfile(file, copy)  # Not a link: the user's logger may write to its file again.
    if digest_of(copy) != digest:
        raise UserError(f"data.path={file}: this file is still being written. Wait, or give a copy of it.")
    _kept[digest] = copy


def kept_log(config: Mapping[str, Any], run: Path) -> Path | None:
    """Where `run` keeps the log that `config` names."""
    return run.absolute() / KEPT_LOG / file.name if (file := log_of(config)) else None


def with_log(config: dict[str, Any], file: Path | None) -> dict[str, Any]:
    return config | {"data": config["data"] | {"path": str(file)}} if file else config


def require_kept_log(config: Mapping[str, Any], digest: str) -> None:
    """`config` names the copy."""
    if digest and (copy := log_of(config)) and digest_of(copy) != digest:
        raise UserError(
            f"{copy} should hold the log that this run began with, and is "
            f"{'changed' if copy.exists() else 'gone'}. Copy that log there, or train in a new folder."
        )
