"""The user's own Python that a run uses: finding it, noticing a change, and standing in for it."""

import functools
import importlib.util
import logging
import sys
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rl_lab.results.code import dotted_names, reached_files
from rl_lab.runtime.digests import read_code, read_source
from rl_lab.runtime.folder import KEPT_CODE

log = logging.getLogger(__name__)

INSTALLED = {"site-packages", "dist-packages"}
_NOT_THE_USERS = {"rl_lab", "__main__", *sys.stdlib_module_names}
Code = dict[Path, bytes]
"""Sources, by their paths from where imports start."""

_stand_ins: list[tempfile.TemporaryDirectory[str]] = []


def imported_code(config: Mapping[str, Any], project: Collection[Path]) -> Code:
    """Call it once the run's objects are built, so that what they need has been imported."""
    named = {name.partition(".")[0] for name in dotted_names(config)}
    roots = {*project, *(Path(each.name) for each in _stand_ins)}
    found = {}
    for name, module in list(sys.modules.items()):
        top, source = name.partition(".")[0], str(getattr(module, "__dict__", {}).get("__file__"))
        if top in _NOT_THE_USERS or not source.endswith(".py") or not INSTALLED.isdisjoint(source.split("/")):
            continue
        file = Path(source)
        depth = name.count(".") + (2 if file.name == "__init__.py" else 1)
        root = Path(*file.parts[:-depth])
        if (top in named or root in roots) and file.is_file():
            found[file.relative_to(root)] = file.read_bytes()
    return _reachable(found, config)


def write_code(code: Code, folder: Path) -> None:
    for file, source in code.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(source)
        (folder / file).chmod(0o444)


def edited_code(run: Path) -> dict[Path, Path]:
    """Each kept module that an import would now find changed, and where."""
    edited = {}
    for file, source in read_code(run / KEPT_CODE).items():
        places = [place for place in _places(file) if place.is_file()]
        if places and not any(read_source(place) == source for place in places):
            edited[file] = places[0]
    return edited


def missing_code(run: Path) -> Code:
    """Each kept module that an import would not find."""
    return {file: source for file, source in read_code(run / KEPT_CODE).items() if not _places(file)}


def use_code(run: Path, config: Mapping[str, Any]) -> None:
    """Say what differs from the run's copy, and let the copy stand in for modules that are gone."""
    kept = run / KEPT_CODE
    if edited := ", ".join(map(str, edited_code(run).values())):
        _say(f"{edited}: changed since this run began, and used as it is now. It was: {kept}")
    needed = _reachable(read_code(kept), config)
    if gone := {file: source for file, source in missing_code(run).items() if file in needed}:
        _say(f"{', '.join(map(str, gone))}: not found, so the run's copy in {kept} is used.")
        # Not kept/code itself, where any other file could answer a library's import.
        folder = tempfile.TemporaryDirectory(prefix="rl-lab-code-")
        _stand_ins.append(folder)
        write_code(gone, Path(folder.name))
        sys.path.append(folder.name)


def _reachable(code: Code, config: Mapping[str, Any]) -> Code:
    """The other modules were imported by the caller, as in a notebook, or by a library."""
    sources = {file.as_posix(): source for file, source in code.items()}
    return {Path(file): sources[file] for file in reached_files(config, sources)}


def _places(file: Path) -> list[Path]:
    """Where an import would look for it, without importing anything."""
    top, *below = file.parts
    name = top.removesuffix(".py")
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    if spec and below:
        return [Path(folder, *below) for folder in spec.submodule_search_locations or ()]
    return [Path(spec.origin)] if spec and spec.origin else []


@functools.cache
def _say(message: str) -> None:
    log.warning(message)
