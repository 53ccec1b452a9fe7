"""The marks that tell the user's own runs and sweeps from anyone else's."""

from pathlib import Path
from typing import Any

from rl_lab.core.keys import signature
from rl_lab.runtime.folder import MARKS, write_atomically


def is_marked(folder: Path, claim: Any) -> bool:
    return signature(claim) in _marks(folder)


def mark(folder: Path, claim: Any) -> None:
    """Earlier marks stay: those of the user's other machines, and those for a change that is cut short."""
    if not is_marked(folder, claim):
        write_atomically(folder / MARKS, "".join(f"{line}\n" for line in [*_marks(folder), signature(claim)]))


def _marks(folder: Path) -> list[str]:
    try:
        return (folder / MARKS).read_text("ascii", "ignore").split()
    except OSError:
        return []
