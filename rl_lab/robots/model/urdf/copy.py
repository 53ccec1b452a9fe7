"""Copies a robot with all its files, so that a run keeps the one that it trained on."""

import os
import re
import shutil
from pathlib import Path
from xml.etree.ElementTree import ElementTree

from rl_lab.robots.model.urdf.document import Document
from rl_lab.robots.model.urdf.meshes import MESH_TYPES

_KINDS = (*MESH_TYPES, ".mtl", ".png", ".jpg", ".jpeg", ".bmp", ".tga", ".gif")
# How an OBJ names its materials, and those or a DAE their images.
_REFERENCES = {
    ".obj": re.compile(rb"^mtllib[ \t]+(.+)", re.MULTILINE),
    ".mtl": re.compile(rb"^[ \t]*map_\w+[ \t]+(.+)", re.MULTILINE),
    ".dae": re.compile(rb"<init_from>([^<]+)"),
}


def copy_robot(urdf_path: Path, folder: Path) -> Path:
    """Write the URDF and the files that it names into `folder`, and return the copy's URDF.

    The copy names its files by relative paths, so it can be moved. A file that cannot be found stays named
    as it was, for the reader to report.
    """
    document = Document(urdf_path)
    named = {
        element: _plain(found)
        for tag in ("mesh", "texture")
        for element in document.root.iter(tag)
        if (found := document.find(element.get("filename", ""))) and found.suffix.lower() in _KINDS
    }
    lost = {mesh for mesh in document.root.iter("mesh") if not document.find(mesh.get("filename", ""))}
    files = set(named.values())
    for _ in range(2):
        files |= {other for file in files for other in _named_in(file)}
    # Files keep their places relative to each other, which is how meshes name their materials.
    top = Path(os.path.commonpath([file.parent for file in files] or [folder]))
    places = {file: "meshes" / file.relative_to(top) for file in files}
    folder.mkdir(parents=True, exist_ok=True)
    for file, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / place)
    for element, file in named.items():
        element.set("filename", places[file].as_posix())
    copy = folder / document.path.name
    # A name that led nowhere must not lead to another mesh from the copy's folder.
    document.path = copy.absolute()
    for element in lost:
        if document.find(name := element.get("filename", "")):
            element.set("filename", f"{name} (not found)")
    ElementTree(document.root).write(copy, encoding="utf-8", xml_declaration=True)
    return copy


def _plain(path: Path) -> Path:
    """Without `..`, which means something else after a link. A linked file keeps its own name."""
    return path.parent.resolve() / path.name


def _named_in(file: Path) -> list[Path]:
    pattern = _REFERENCES.get(file.suffix.lower())
    names = pattern.findall(file.read_bytes()) if pattern else []
    paths = [file.parent / os.fsdecode(name.strip()).replace("\\", "/") for name in set(names)]
    return [_plain(path) for path in paths if path.suffix.lower() in _KINDS and os.path.isfile(path)]  # noqa: PTH113
