"""Telling which library wrote a dataset's folder. Commands import this before PyTorch."""

import os
from pathlib import Path

MINARI_METADATA, LEROBOT_INFO = "data/metadata.json", "meta/info.json"
SUBFOLDERS = ("data", "meta", "videos")
"""All that is read of a dataset lies in these."""


def is_dataset(folder: Path) -> bool:
    # Unlike Path.is_file, this never raises.
    return any(os.path.isfile(folder / name) for name in (MINARI_METADATA, LEROBOT_INFO))  # noqa: PTH113


def dataset_files(folder: Path) -> list[Path]:
    """Relative to `folder`, less the hidden ones that a file manager leaves."""
    found = (file for name in SUBFOLDERS for file in (folder / name).rglob("[!.]*"))
    return sorted(file.relative_to(folder) for file in found if file.is_file())
