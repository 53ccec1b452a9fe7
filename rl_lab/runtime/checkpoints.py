"""Checkpoints: written atomically, checked against their CRC-32s, and read without running code."""

import logging
import os
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import (
    BEST,
    RESULT,
    WHOLE_STATES,
    is_sound,
    read_config,
    read_record,
    refuse_later_format,
)
from rl_lab.runtime.upgrade import FORMAT, upgrade_checkpoint

log = logging.getLogger(__name__)


class Checkpoints:
    """`latest.pt` and `previous.pt` hold the whole state; `best.pt` holds only the best policy.

    Each has `format`, `step`, `codec` and `actor`; the whole ones have `training` too.
    """

    def __init__(self, run: Path) -> None:
        self.folder = run / "checkpoints"
        self.latest, self.previous, self.best = (run / file for file in (*WHOLE_STATES, BEST))
        self.saved_step = 0
        self.before_saving: Callable[[], None] = lambda: None
        """Makes durable whatever a whole state must not be ahead of."""
        self._latest_is_damaged = False

    def save_latest(self, state: dict[str, Any]) -> None:
        self.before_saving()
        written = self._write(state)
        if self.latest.exists() and not self._latest_is_damaged:
            self.latest.replace(self.previous)
        written.replace(self.latest)
        self.saved_step = state["step"]
        self._latest_is_damaged = False

    def save_best(self, state: dict[str, Any]) -> None:
        self._write(state).replace(self.best)

    def restore_best(self, state: dict[str, Any] | None) -> None:
        if state is None:
            self.best.unlink(missing_ok=True)
        else:
            self.save_best(state)

    def _write(self, state: dict[str, Any]) -> Path:
        self.folder.mkdir(exist_ok=True)
        staged = self.folder / "partial"
        try:
            with staged.open("wb") as file:
                torch.save({"format": FORMAT, **state}, file)
                file.flush()
                os.fsync(file.fileno())
        except Exception as error:
            staged.unlink(missing_ok=True)
            # PyTorch hides a full disk behind an error of its own.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise
        return staged

    def load_latest(self) -> dict[str, Any] | None:
        """The newest whole state that is sound, or None if none was ever saved."""
        found = [path for path in (self.latest, self.previous) if path.exists()]
        for path in found:
            if (state := _read(path)) is not None:
                self.saved_step = state["step"]
                return state
            self._latest_is_damaged = True
            log.warning("%s is damaged; trying the checkpoint before it.", path)
        if found:
            raise UserError(
                f"Every checkpoint in {self.folder} is damaged. Restore one, or train in a new folder."
            )
        return None

    def load(self, which: str) -> dict[str, Any]:
        if which not in ("latest", "best"):
            raise UserError(f"checkpoint={which}: choose 'latest' or 'best'.")
        state = self.load_latest() if which == "latest" else _read(self.best)
        if state is None:
            message = f"{self.folder} holds no sound {which} checkpoint."
            if which == "latest" and self.best.exists():
                message += " Its best policy is there: ask for the checkpoint `best`."
            raise UserError(message)
        if which == "latest" and (self._latest_is_damaged or not self.latest.exists()):
            self._refuse_if_finished_later(state["step"])
        return state

    def _refuse_if_finished_later(self, step: int) -> None:
        run = self.folder.parent
        result = read_record(run / RESULT)
        if result.get("status") == "finished" and result.get("step") != step:
            raise UserError(
                f"{self.latest} is damaged or gone, and the checkpoint before it is from step {step:,} of "
                f"{result.get('step')}. To redo the rest: rl-lab resume {shlex.quote(str(run))}"
            )


def _read(path: Path) -> dict[str, Any] | None:
    try:
        with path.open("rb") as file:  # Opened once, since a live run may replace it meanwhile.
            if not is_sound(file):
                return None
            file.seek(0)
            state = torch.load(file, map_location="cpu", weights_only=True)
        stored = int(state["format"])
    except PermissionError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except MemoryError:
        raise
    except Exception:  # Damaged bytes fail in more ways than either library documents.
        return None
    refuse_later_format(path, stored)
    upgrade_checkpoint(state, partial(read_config, path.parents[1]))
    return state
