"""Finds the file that `package://NAME/PATH` means, without ROS."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

_MAX_FOLDERS = 20_000
# What a download or a copy adds to a package's name, or drops from it.
_FILLER = re.compile(r"description|main|master|devel|ros2?|urdf|pkg|copy")


def package_folders(package: str, urdf: Path) -> Iterator[Path]:
    """The folders that are this package: those around the URDF first, then those that ROS would find."""
    for folder in urdf.parents:
        if _declared_name(folder) == package:
            yield folder
        yield folder / package
    for top in _listed_in("ROS_PACKAGE_PATH"):
        yield top / package
        yield from _packages_below(top).get(package, ())
    for prefix in _listed_in("AMENT_PREFIX_PATH"):
        yield prefix / "share" / package


def renamed_folders(package: str, urdf: Path, robot_name: str) -> Iterator[Path]:
    """The folders around the URDF that may be this package, as it is named after them or the robot."""
    for folder in urdf.parents:
        if _declared_name(folder):
            return
        if _words(package) in map(_words, (folder.name, robot_name, urdf.stem)):
            yield folder


def _words(name: str) -> str:
    words = re.findall("[a-z0-9]+", name.lower())
    return "".join(word for word in words if not _FILLER.fullmatch(word)) or name


def _listed_in(variable: str) -> list[Path]:
    return [Path(folder) for folder in os.environ.get(variable, "").split(os.pathsep) if folder]


def _declared_name(folder: Path) -> str | None:
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ElementTree.ParseError):
        return None


@functools.cache
def _packages_below(top: Path) -> dict[str, list[Path]]:
    """By name. As in ROS, the search ends at a package, and passes over hidden and ignored folders."""
    packages: dict[str, list[Path]] = {}
    for count, (folder, below, files) in enumerate(os.walk(top, followlinks=True)):
        if count > _MAX_FOLDERS:  # Links may lead in a circle.
            break
        below[:] = sorted(name for name in below if not name.startswith("."))
        if "CATKIN_IGNORE" in files or "COLCON_IGNORE" in files:
            below.clear()
            continue
        if "package.xml" in files:
            below.clear()
        packages.setdefault(_declared_name(Path(folder)) or Path(folder).name, []).append(Path(folder))
    return packages
