"""Short hashes of what a run keeps. Stored runs hold them, so how they are computed never changes."""

import functools
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from rl_lab.core.keys import signature

LENGTH = 16


def files_in(folder: Path) -> list[Path]:
    """Relative to `folder`, and in order."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return sorted(file for file in found if "__pycache__" not in file.parts)


def file_digest(file: Path) -> str:
    return _hash(file).hex()[:LENGTH]


def folder_digest(folder: Path, files: list[Path]) -> str:
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(file) + _hash(folder / file))
    return total.hexdigest()[:LENGTH]


def read_code(folder: Path) -> dict[Path, bytes]:
    return {file: read_source(folder / file) for file in files_in(folder) if file.suffix == ".py"}


def read_source(file: Path) -> bytes:
    return b"\n".join(file.read_bytes().splitlines())  # A checkout on Windows ends lines otherwise.


def code_digest(code: Mapping[Path, bytes]) -> str:
    """Empty for no code."""
    total = hashlib.sha256()
    for file in sorted(code):
        total.update(os.fsencode(file) + hashlib.sha256(code[file]).digest())
    return total.hexdigest()[:LENGTH] if code else ""


def variable_digests(values: Mapping[str, str]) -> dict[str, str]:
    """Keyed, so that a report's reader cannot try guesses against them."""
    return {name: signature(value)[:LENGTH] for name, value in values.items()}


def _hash(file: Path) -> bytes:
    status = file.stat()
    return _hash_once(file, status.st_ino, status.st_size, status.st_ctime_ns)


@functools.cache
def _hash_once(file: Path, *_version: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
