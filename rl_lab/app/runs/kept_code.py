"""The copy of the user's own Python that a run keeps: to notice a change, and to stand in for it."""

import functools
import importlib.util
import logging
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from rl_lab.core.settings import flatten
from rl_lab.runtime.folder import KEPT_CODE

log = logging.getLogger(__name__)

INSTALLED = {"site-packages", "dist-packages"}


def keep_code(run: Path, config: Mapping[str, Any], project: Collection[Path]) -> None:
    """Call it once the run's objects are built, so that what they need has been imported."""
    kept = run / KEPT_CODE
    for root, file in _users_files(config, project):
        if root != kept:
            (kept / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / file, kept / file)


def _users_files(config: Mapping[str, Any], project: Collection[Path]) -> Iterator[tuple[Path, Path]]:
    """Of each imported module from the project's folders, or from a package that the config names."""
    words = (value.replace(":", ".") for value in flatten(config).values() if isinstance(value, str))
    named = {word.partition(".")[0] for word in words if "." in word}
    found = []
    for name, module in list(sys.modules.items()):
        top, source = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        if top in ("rl_lab", "__main__", *sys.stdlib_module_names) or not str(source).endswith(".py"):
            continue
        file = Path(str(source))
        root = Path(*file.parts[: -name.count(".") - 1 - (file.name == "__init__.py")])
        if not INSTALLED & set(file.parts) and (top in named or root in project) and file.is_file():
            found.append((top, root, file.relative_to(root)))
    if any(top in named for top, _, _ in found):  # Otherwise they are the caller's, as in a notebook.
        yield from ((root, file) for _, root, file in found)


def check_code(run: Path) -> None:
    """Say what differs from the run's copy, and make the copy the last place that imports look in."""
    kept = run / KEPT_CODE
    changed, gone = [], []
    for copy in sorted(kept.rglob("*.py")):
        places = _places(copy.relative_to(kept))
        if not places or any(place.is_relative_to(kept) for place in places):
            gone.append(str(copy.relative_to(kept)))
        elif not any(place.is_file() and _lines(place) == _lines(copy) for place in places):
            changed.append(str(places[0]))
    if changed:
        _say(f"{', '.join(changed)}: changed since this run began, and used as it is now. It was: {kept}")
    if gone:
        _say(f"{', '.join(gone)}: not found, so the run's copy in {kept} is used.")
        if str(kept) not in sys.path:
            sys.path.append(str(kept))


def _places(file: Path) -> list[Path]:
    """Where an import would look for it, without importing anything."""
    top, *below = file.parts
    spec = importlib.util.find_spec(top.removesuffix(".py"))
    if spec and below:
        return [Path(folder, *below) for folder in spec.submodule_search_locations or ()]
    return [Path(spec.origin)] if spec and spec.origin else []


def _lines(file: Path) -> list[bytes]:
    return file.read_bytes().splitlines()  # A checkout on Windows ends them otherwise.


@functools.cache
def _say(message: str) -> None:
    log.warning(message)
