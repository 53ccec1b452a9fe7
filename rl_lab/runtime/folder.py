"""A run's folder: its small files, and the lock that gives it one writer."""

import contextlib
import errno
import fcntl
import json
import os
import re
import shlex
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from rl_lab.core.errors import UserError
from rl_lab.runtime.upgrade import FORMAT, upgrade_config, upgrade_origin, upgrade_record
from rl_lab.runtime.upgrade.common import StoredRun

CONFIG, RESULT, ORIGIN, METRICS, LOCK = "config.yaml", "result.json", "origin.json", "metrics.jsonl", ".lock"
LOG, SWEEP, BEST_CONFIG = "train.log", "sweep.json", "best.yaml"
RECORD_BESIDE = {CONFIG: ORIGIN, BEST_CONFIG: SWEEP}
"""The configs that rl-lab writes, each with the file that tells its folder from any other."""
PRIVATE, MARKS, KEPT, KEPT_CODE = "private.json", ".marks", "kept", "kept/code"
PRIVATE_KEYS = ("values", "environment")
"""The parts of an origin that private.json holds."""
VIDEOS = "videos"
WHOLE_STATES, BEST = ("checkpoints/latest.pt", "checkpoints/previous.pt"), "checkpoints/best.pt"
JOURNAL = "device/steps.jsonl"
TRAINING_FILES = (
    *(RESULT, METRICS, *WHOLE_STATES, BEST, JOURNAL),
    *("model_predictions.json", "model_against_log.json"),
)
"""What a run writes over, once it has its config."""
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BLANK_RESULT: dict[str, Any] = {
    "status": "running",
    "step": 0,
    "eval_return": None,
    "wall_seconds": 0.0,
    "cpu_seconds": 0.0,
    "error": None,
}
FORMAT_LINE = f"# rl-lab format {FORMAT}\n"
FORMAT_COMMENT = re.compile(rb"# rl-lab format (\d{1,9})\b")
LOCK_PATIENCE = 2.0
"""Seconds to wait for a lock, since `is_locked` holds it for a moment."""


class _Loader(yaml.CSafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, '"' if "\xa0" in value else style)


for _side in (_Loader, _Dumper):  # As in Hydra, 1e-6 is a number; so text that looks like one is quoted.
    _side.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(_\d+)*(\.[\d_]*)?[eE][-+]?\d+$"), "-+0123456789"
    )


class BusyError(UserError):
    """Another process is working in the folder."""


def read_config(run: Path, notes: list[str] | None = None, name: str = CONFIG) -> dict[str, Any]:
    """In today's format. `notes` gains what the upgrade has to say."""
    config, stored = _read_yaml(run / name)
    origin: dict[str, Any] = {}
    with contextlib.suppress(UserError):
        origin = read_record(run / RECORD_BESIDE[name])
    stored = stored or origin.get("format", 1)  # The comment is lost when a program rewrites the file.
    refuse_later_format(run / name, stored)
    upgrade_config(config, stored, StoredRun(run, origin, [] if notes is None else notes))
    return config


def _read_yaml(file: Path) -> tuple[dict[str, Any], int | None]:
    """A config as it is stored, and the format that its comment states."""
    if not file.is_file():
        raise UserError(f"{file.parent} is not a run's folder: it has no {CONFIG}.")
    try:
        config = yaml.load(content := file.read_bytes(), _Loader)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{file} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise UserError(f"{file} should hold a mapping of keys to values.")
    marked = FORMAT_COMMENT.search(content)
    return config, int(marked[1]) if marked else None


def read_origin(run: Path, private: bool = False) -> dict[str, Any]:
    """What origin.json holds, in today's format. `private` adds the values of its variables."""
    origin = read_record(run / ORIGIN)
    if origin and origin["format"] < FORMAT:
        stored_config = _read_yaml(run / CONFIG)[0] if (run / CONFIG).exists() else {}
        upgrade_origin(origin, stored_config, run)
    if not private:
        return {key: value for key, value in origin.items() if key not in PRIVATE_KEYS}
    if os.access(run / PRIVATE, os.R_OK):  # Only its owner may read it.
        origin |= {key: value for key, value in read_record(run / PRIVATE).items() if key in PRIVATE_KEYS}
    return origin


def write_config(run: Path, config: Mapping[str, Any]) -> None:
    write_atomically(run / CONFIG, FORMAT_LINE + as_yaml(config))


def as_yaml(config: Mapping[str, Any]) -> str:
    text = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    # A config file may not hold bare no-break spaces, so the dumper quotes them and they are escaped here.
    return text.replace("\xa0", r"\xa0")


def read_record(file: Path) -> dict[str, Any]:
    """One of the JSON files, or an empty dict if it was never written."""
    try:
        record = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{file} cannot be read: {error}.") from None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise UserError(f"{file} was not written by rl-lab: it has no format.")
    refuse_later_format(file, record["format"])
    upgrade_record(file.name, record)
    return record


def refuse_later_format(file: Path, stored: int) -> None:
    if stored > FORMAT:
        raise UserError(f"{file} has format {stored}, from a later rl-lab. Upgrade to open it.")


def write_record(file: Path, record: Mapping[str, Any], mode: int = 0o666) -> None:
    content = {key: value for key, value in record.items() if key != "format"}
    text = json.dumps({"format": FORMAT, **content}, indent=2)
    write_atomically(file, text + "\n", mode)


def write_atomically(file: Path, text: str, mode: int = 0o666) -> None:
    partial = file.with_name(f".{file.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # It could be a link to any other file.
        partial.touch(mode)
        with partial.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def video_file(run: Path, step: int) -> Path:
    return run / VIDEOS / f"step-{step:09}.mp4"


def is_sound(checkpoint: Path | BinaryIO) -> bool:
    """Whether it is there, and matches its CRC-32s."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (PermissionError, MemoryError):
        raise
    except Exception:  # Damaged bytes fail in more ways than zipfile documents.
        return False


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder and hold its lock. A folder that cannot be written to is the user's to mend."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder))
        except OSError as error:
            raise unwritable(folder, error) from None
        try:
            yield
        except OSError as error:
            if error.errno in DISK_FULL or Path(error.filename or "").is_relative_to(folder):
                raise unwritable(folder, error) from None
            raise


def unwritable(folder: Path, error: OSError) -> UserError:
    begun = (folder / CONFIG).exists() or (folder / SWEEP).exists()
    if error.errno in DISK_FULL:
        way_out = f"run: rl-lab resume {shlex.quote(str(folder))}" if begun else "run this again."
        return UserError(
            f"The disk is full ({error.strerror}). Nothing saved is lost. Make room, then {way_out}"
        )
    way_out = (
        "Make it writable, or resume a copy of it" if begun else "Change hydra.run.dir or hydra.sweep.dir"
    )
    return UserError(f"Cannot write to {error.filename or folder}: {error.strerror}. {way_out}.")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's one writer. The system lets go of the lock however the process ends."""
    with (folder / LOCK).open("ab") as file:
        deadline = time.monotonic() + LOCK_PATIENCE
        while not _try_lock(file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise BusyError(f"Another process is working in {folder}. Let it end, or use another folder.")
            time.sleep(0.05)
        yield


def is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
