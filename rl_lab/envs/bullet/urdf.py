"""Reads a URDF as people write them, and hands PyBullet a version that it can load."""

import math
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rl_lab.core.errors import UserError, suggest
from rl_lab.envs.bullet.world import DATA, Client, pybullet
from rl_lab.envs.quiet import quiet

MAX_BYTES = 8 * 2**20
MAX_LINKS = 128  # PyBullet's own limit.
MAX_DEPTH = 32
TRIAL_SECONDS = 60
JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")
MESH_TYPES = (".stl", ".obj", ".dae")

_FRAME_INERTIAL = (
    '<inertial><mass value="1e-4"/>'
    '<inertia ixx="1e-8" iyy="1e-8" izz="1e-8" ixy="0" ixz="0" iyz="0"/></inertial>'
)
_TRIAL = """
import sys, pybullet
client = pybullet.connect(pybullet.DIRECT)
pybullet.loadURDF(sys.argv[1], physicsClientId=client)
pybullet.stepSimulation(physicsClientId=client)
"""


class Urdf:
    """A checked robot description, with absolute mesh paths and the optional parts filled in."""

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser().absolute()
        self._root = self._parse()
        self._links = self._root.findall("link")
        self._joints = self._root.findall("joint")
        self._base = self._check_tree()
        self._fill_limits()
        self._normalise_axes()
        self._fill_inertials()
        self._resolve_files()

    @property
    def anchored(self) -> bool:
        """Whether the file fixes the robot in place, by a base that is called 'world' or has no mass."""
        mass = self._base.find("inertial/mass")
        return self._base.get("name") == "world" or (mass is not None and _number(mass.get("value")) == 0)

    @property
    def limbs(self) -> int:
        """How many movable joints attach to the base, or to links fixed to it."""
        rigid, count = [self._base.get("name")], 0
        for link in rigid:
            for joint in self._joints:
                if _end(joint, "parent") == link:
                    if joint.get("type") == "fixed":
                        rigid.append(_end(joint, "child"))
                    else:
                        count += 1
        return count

    def load(self, client: Client, fixed_base: bool, self_collision: bool, inertia_from_file: bool) -> int:
        """Add the robot to a simulation and return its id."""
        if self.anchored and not fixed_base:  # PyBullet would pin such a base whatever it is told.
            self._free_base()
        text = ElementTree.tostring(self._root, encoding="unicode")
        if not self._path.is_relative_to(DATA) and (complaint := _trial_load(text)):
            raise self._error(f"PyBullet cannot load it. {complaint}")
        flags = pybullet.URDF_USE_SELF_COLLISION * self_collision
        flags |= pybullet.URDF_USE_INERTIA_FROM_FILE * inertia_from_file
        with _as_file(text) as file, quiet():
            try:
                return client.loadURDF(file, useFixedBase=fixed_base, flags=flags)
            except pybullet.error:
                raise self._error(f"PyBullet cannot load it. {_trial_load(text)}") from None

    def _error(self, problem: str) -> UserError:
        return UserError(f"env.urdf={self._path}: {problem}")

    def _parse(self) -> Element:
        if not self._path.is_file():
            raise self._error("there is no such file. Give the path of a .urdf file.")
        if self._path.stat().st_size > MAX_BYTES:
            raise self._error(f"a URDF may take up to {MAX_BYTES // 2**20} MiB, its meshes aside.")
        try:
            # Blank lines before the XML declaration are common, and PyBullet accepts them.
            root = ElementTree.fromstring(self._path.read_bytes().lstrip())
        except OSError as error:
            raise self._error(f"it cannot be read ({error.strerror}).") from None
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise self._error(f"this is not valid XML ({error}). Mend it, and save it as UTF-8.") from None
        if root.tag != "robot":
            raise self._error(
                f"its top element is <{root.tag}>, but a URDF's is <robot>. Convert it to URDF."
            )
        if any("xacro" in element.tag for element in root.iter()):
            raise self._error("it holds xacro macros. Expand them first: xacro robot.xacro > robot.urdf")
        level = [root]
        for _ in range(MAX_DEPTH):
            level = [child for element in level for child in element]
        if level:
            raise self._error(f"its elements may be nested at most {MAX_DEPTH} deep.")
        root.attrib.setdefault("name", "robot")
        return root

    def _check_tree(self) -> Element:
        """The base link. PyBullet crashes on some files whose links do not form one tree."""
        if not 1 <= len(self._links) <= MAX_LINKS:
            raise self._error(f"it has {len(self._links)} links; a robot needs 1 to {MAX_LINKS}.")
        for kind, elements in (("link", self._links), ("joint", self._joints)):
            for name, count in Counter(element.get("name") for element in elements).items():
                if not name or count > 1:
                    raise self._error(f"{count} {kind}(s) have the name '{name or ''}'. Give each its own.")
        links = {link.attrib["name"]: link for link in self._links}
        parents: dict[str, str] = {}
        for joint in self._joints:
            name, parent, child = joint.get("name"), _end(joint, "parent"), _end(joint, "child")
            if joint.get("type") not in JOINT_TYPES:
                raise self._error(
                    f"the joint '{name}' has the type '{joint.get('type')}'. Use {', '.join(JOINT_TYPES)}."
                )
            for link in (parent, child):
                if link not in links:
                    raise self._error(
                        f"the joint '{name}' names no known link: '{link}'. {suggest(link, links)}"
                    )
            if child in parents:
                raise self._error(f"the link '{child}' is the child of two joints. A URDF must be a tree.")
            parents[child] = parent
        bases = [name for name in links if name not in parents]
        reached = bases[:1]
        for link in reached:
            reached += [child for child, parent in parents.items() if parent == link]
        if loose := [name for name in links if name not in reached]:
            raise self._error(f"its links must form one tree, but no joint ties these to the base: {loose}.")
        return links[bases[0]]

    def _fill_limits(self) -> None:
        for joint in self._joints:
            limit = joint.find("limit")
            if joint.get("type") == "continuous" and limit is not None:  # PyBullet would report these.
                limit.attrib.pop("lower", None)
                limit.attrib.pop("upper", None)
            if joint.get("type") not in ("revolute", "prismatic"):
                continue
            if limit is None:
                limit = ElementTree.SubElement(joint, "limit")
            lower, upper = _number(limit.get("lower")), _number(limit.get("upper"))
            # A lower limit above the upper one is how PyBullet spells "none".
            limit.attrib |= {"lower": str(lower), "upper": str(upper if lower < upper else lower - 1)}

    def _normalise_axes(self) -> None:
        for joint in self._joints:
            if joint.get("type") != "fixed" and (axis := joint.find("axis")) is not None:
                vector = [_number(part) for part in axis.get("xyz", "1 0 0").split()]
                if len(vector) != 3 or not 0 < (length := math.hypot(*vector)) < math.inf:
                    raise self._error(f"the joint '{joint.get('name')}' needs an axis, such as xyz='0 0 1'.")
                axis.set("xyz", " ".join(str(part / length) for part in vector))

    def _fill_inertials(self) -> None:
        """PyBullet gives 1 kg to a link that states no mass, even to a mere frame."""
        for link in self._links:
            is_frame = all(link.find(part) is None for part in ("inertial", "collision", "visual"))
            if is_frame and link.get("name") != "world":
                link.append(ElementTree.fromstring(_FRAME_INERTIAL))

    def _free_base(self) -> None:
        if self._base.get("name") == "world" or self._base.find("collision") is not None:
            raise UserError(
                f"env.robot.fixed_base=false: {self._path.name} pins its base link "
                f"'{self._base.get('name')}'. Give that link a mass and a name other than 'world'."
            )
        self._base.remove(self._base.findall("inertial")[0])
        self._base.append(ElementTree.fromstring(_FRAME_INERTIAL))

    def _resolve_files(self) -> None:
        for mesh in self._root.iterfind("link/*/geometry/mesh"):
            name = mesh.get("filename", "")
            if not name.lower().endswith(MESH_TYPES):
                raise self._error(f"the mesh '{name}' must be one of {', '.join(MESH_TYPES)}. Convert it.")
            if (found := self._find(name)) is None:
                raise self._error(
                    f"the mesh '{name}' is not in the URDF's folder, a folder above it or ROS_PACKAGE_PATH. "
                    "Mend its path or copy it there."
                )
            if found.suffix.lower() == ".stl" and not _is_binary_stl(found):
                raise self._error(
                    f"the mesh '{name}' is not a binary STL. Export it again as binary, or as OBJ."
                )
            mesh.set("filename", str(found))
        for material in self._root.iter("material"):
            for texture in material.findall("texture"):
                if found := self._find(texture.get("filename", "")):
                    texture.set("filename", str(found))
                else:
                    material.remove(texture)

    def _find(self, reference: str) -> Path | None:
        scheme, _, name = reference.replace("\\", "/").rpartition("://")
        folders = list(self._path.parents)
        names = [name]
        if scheme in ("package", "model"):
            folders += map(Path, filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)))
            names.append(name.partition("/")[2])  # The package's folder is often renamed.
        candidates = (
            folder / spelt for each in names for folder in folders for spelt in (each, unquote(each))
        )
        return next((path.absolute() for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113


def _end(joint: Element, side: str) -> str:
    element = joint.find(side)
    return "" if element is None else element.get("link", "")


def _number(text: str | None) -> float:
    """Zero for what is missing or no number, as in PyBullet."""
    try:
        return float(text or 0)
    except ValueError:
        return 0.0


def _is_binary_stl(path: Path) -> bool:
    """PyBullet takes any other STL for an empty shape, and says nothing."""
    with path.open("rb") as file:
        triangles = int.from_bytes(file.read(84)[80:], "little")
    return path.stat().st_size == 84 + 50 * triangles


@contextmanager
def _as_file(text: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "robot.urdf")
        path.write_text(text, encoding="utf-8")
        yield str(path)


_loadable: set[str] = set()


def _trial_load(text: str) -> str:
    """What goes wrong when another process loads the file, since a bad mesh can crash PyBullet."""
    if text in _loadable:
        return ""
    with _as_file(text) as file:
        try:
            trial = subprocess.run(
                [sys.executable, "-P", "-c", _TRIAL, file], capture_output=True, timeout=TRIAL_SECONDS
            )
        except subprocess.TimeoutExpired:
            return f"Loading took over {TRIAL_SECONDS} s; simplify the meshes."
    if trial.returncode == 0:
        _loadable.add(text)
        return ""
    if trial.returncode < 0:
        return "It crashes on this robot; check that each mesh opens in a viewer."
    lines = re.split(r"b3\w+\[.*?\]:", trial.stdout.decode(errors="replace"))
    said = " ".join(" ".join(lines).replace(file, "").split())
    return f"It says: {said[-400:] or 'nothing'}"
