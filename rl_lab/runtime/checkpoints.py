"""Checkpoints: written atomically, checked against their CRC-32s, and read without running code."""

import logging
import os
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from rl_lab.core.errors import UserError

log = logging.getLogger(__name__)

FORMAT = 1


class Checkpoints:
    """`latest.pt` and `previous.pt` hold the whole state; `best.pt` holds only the best policy.

    Each has `format`, `step`, `codec` and `actor`; the whole ones have `training` too.
    """

    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoints"
        self.latest, self.previous, self.best = (
            self.folder / f"{n}.pt" for n in ("latest", "previous", "best")
        )

    def save_latest(self, state: dict[str, Any]) -> None:
        written = self._write(state)
        if self.latest.exists():
            self.latest.replace(self.previous)
        written.replace(self.latest)

    def save_best(self, state: dict[str, Any]) -> None:
        self._write(state).replace(self.best)

    def _write(self, state: dict[str, Any]) -> Path:
        self.folder.mkdir(exist_ok=True)
        partial = self.folder / "partial"
        with partial.open("wb") as file:
            torch.save({"format": FORMAT, **state}, file)
            file.flush()
            os.fsync(file.fileno())
        return partial

    def load_latest(self) -> dict[str, Any] | None:
        """The newest whole state that is sound, or None if none was ever saved."""
        found = [path for path in (self.latest, self.previous) if path.exists()]
        for path in found:
            if (state := _read(path)) is not None:
                return state
            log.warning("%s is damaged; trying the checkpoint before it.", path)
        if found:
            raise UserError(
                f"Every checkpoint in {self.folder} is damaged. Restore one, or train into a new folder."
            )
        return None

    def load(self, which: str) -> dict[str, Any]:
        if which not in ("latest", "best"):
            raise UserError(f"checkpoint={which}: choose 'latest' or 'best'.")
        state = self.load_latest() if which == "latest" else _read(self.best)
        if state is None:
            raise UserError(f"{self.folder} holds no sound {which} checkpoint.")
        return state


def _read(path: Path) -> dict[str, Any] | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                return None
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, ValueError, EOFError, zipfile.BadZipFile, pickle.UnpicklingError):
        return None
    if state["format"] > FORMAT:
        raise UserError(f"{path} has format {state['format']}, from a later rl-lab. Upgrade to open it.")
    return state
