"""A URDF's `quat_xyzw`, which format 2 did not read."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path
from xml.etree.ElementTree import ElementTree

from rl_lab.core.errors import UserError
from rl_lab.robots.model.urdf.copy import copy_robot
from rl_lab.robots.model.urdf.document import Document
from rl_lab.robots.model.urdf.inertia import read_frame


def copy_without_quaternions(urdf: Path, folder: Path) -> Path:
    copy = copy_robot(urdf, folder)
    root = Document(copy).root
    for origin in root.iter("origin"):
        origin.attrib.pop("quat_xyzw", None)
    ElementTree(root).write(copy)
    return copy


@functools.cache
def without_refused_quaternions(urdf: Path, content: bytes) -> Path:
    """The file itself, or a copy that lasts as long as the process. `content` keeps the cache current."""
    document = Document(urdf)
    try:
        for element in document.root.iterfind(".//origin[@quat_xyzw]/.."):
            read_frame(document, "", element)
    except UserError:
        folder = tempfile.mkdtemp(prefix="rl-lab-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return copy_without_quaternions(urdf, Path(folder))
    return urdf
