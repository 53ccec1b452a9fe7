"""Copies an MJCF with all its files, so that a run keeps the one that it trained on."""

import shutil
from pathlib import Path

from rl_lab.robots.model.mjcf.document import Document


def copy_mjcf(path: Path, folder: Path) -> Path:
    """Write the model, with its includes in place, and its assets into `folder`. Returns the copy's XML."""
    folder.mkdir(parents=True, exist_ok=True)
    document, subfolders = Document(path), dict[Path, str]()

    def place(file: Path) -> str:
        """A file keeps its name, which is also that of an unnamed asset."""
        subfolder = subfolders.setdefault(file.parent, f"assets/{len(subfolders)}")
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
        return f"{subfolder}/{file.name}"

    def write(model: Document, name: str, way_up: str) -> str:
        def copy_file(file: Path) -> str:
            shutil.copyfile(file, folder / place(file))
            return way_up + place(file)

        text = model.text(copy_file, lambda inner: way_up + write(inner, place(inner.path), "../../"))
        (folder / name).write_text(text, encoding="utf-8")
        return name

    return folder / write(document, document.path.name, "")
