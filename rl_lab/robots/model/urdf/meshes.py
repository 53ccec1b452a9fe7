"""Mesh files, checked and brought to forms that every engine takes."""

import codecs
import contextlib
import functools
import io
import itertools
import logging
import math
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

MESH_TYPES = (".stl", ".obj", ".dae")
MAX_MESH_BYTES = 256 * 2**20
THINNEST = 1e-4  # Of a mesh's length. A flat one has no hull, so it is given a thickness.
_OBJ_STATEMENT = re.compile(rb"^[ \t]*(o|g|usemtl)(?:[ \t]+(.*?))?[ \t\r]*$", re.MULTILINE)
# trimesh passes over a part that has these, or reads it wrongly.
_DECIMAL_COMMAS = {
    ".dae": re.compile(rb"<(?:float_array|matrix|translate|rotate|scale)\b[^>]*(?<!/)>[^<,]*,"),
    ".obj": re.compile(rb"\nv[ \t][^\n#,]*,"),
}

logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # It logs a traceback for each missing texture.


class MeshError(Exception):
    """Why a mesh cannot be used, as the end of a sentence about it."""


@dataclass(frozen=True, eq=False)
class Part:
    """A piece of a mesh to draw, as a binary STL or an OBJ."""

    file: Path
    rgba: tuple[float, ...] | None = None


class _Piece(NamedTuple):
    """Triangles, (n, 3, 3), of one colour, or of one group in the object of an OBJ that `owner` names."""

    triangles: np.ndarray
    rgba: tuple[float, ...] | None
    owner: bytes | None


def convex_hulls(path: Path) -> list[np.ndarray]:
    """The corners, (n, 3), of the hull of each of an OBJ's objects, or else of the whole mesh."""
    return _convex_hulls(path, _version(path))


def triangles_of(path: Path) -> np.ndarray:
    """All of them, (n, 3, 3)."""
    return np.concatenate([piece.triangles for piece in _load(path)])


def visual_parts(path: Path) -> list[Part]:
    """The pieces to draw. A DAE gives one for each of its colours."""
    return _visual_parts(path, _version(path))


def drawn_with_y_up(path: Path) -> bool:
    return _asset(path).findtext("{*}up_axis", "").strip() == "Y_UP"


def has_comma_in_unit(path: Path) -> bool:
    return "," in _written_unit(path)


def _asset(path: Path) -> ElementTree.Element:
    """A DAE's <asset>, which comes first. Empty for any other file."""
    if path.suffix.lower() == ".dae":
        # `_load` says what is wrong with a damaged file.
        with contextlib.suppress(ElementTree.ParseError, ValueError, OSError), path.open("rb") as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.rpartition("}")[2] == "asset":
                    return element
    return ElementTree.Element("asset")


def _written_unit(path: Path) -> str:
    unit = _asset(path).find("{*}unit")
    return "1" if unit is None else unit.get("meter", "1")


def _unit(path: Path) -> float:
    """In metres. Exporters in some locales write it with a decimal comma."""
    written = _written_unit(path)
    with contextlib.suppress(ValueError):
        if 0 < (unit := float(written.replace(",", "."))) < math.inf:
            return unit
    raise MeshError(f'has <unit meter="{written[:40]}">, which must be a positive number')


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    if path.suffix.lower() not in MESH_TYPES:
        raise MeshError(f"must be one of {', '.join(MESH_TYPES)}")
    if status.st_size > MAX_MESH_BYTES:
        raise MeshError(f"may take up to {MAX_MESH_BYTES // 2**20} MiB")
    return status.st_mtime_ns, status.st_size


@functools.lru_cache(256)
def _convex_hulls(path: Path, version: tuple[int, int]) -> list[np.ndarray]:
    from scipy.spatial import ConvexHull

    pieces = _load(path)
    if path.suffix.lower() == ".obj":
        solids = _solids(pieces)
    else:
        solids = [np.concatenate([piece.triangles for piece in pieces])]
    hulls = []
    for triangles in solids:
        points = triangles.reshape(-1, 3)
        _, spreads, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        if spreads[1] <= THINNEST * spreads[0]:  # A stray edge or point is no solid.
            continue
        if spreads[2] <= THINNEST * spreads[0]:
            lift = 10 * THINNEST * np.ptp(points, axis=0).max() * axes[2]
            points = np.concatenate((points + lift, points - lift))
        hulls.append(points[ConvexHull(points).vertices])
    if not hulls:
        raise MeshError("has no surface")
    return hulls


def _solids(pieces: list[_Piece]) -> list[np.ndarray]:
    """The triangles of an OBJ's objects and groups. Groups that only together close a surface are joined."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    solids = {index: piece.triangles for index, piece in enumerate(pieces)}
    for owner in {piece.owner for piece in pieces}:
        groups = [index for index, piece in enumerate(pieces) if piece.owner == owner]
        patches = np.array([index for index in groups if len(groups) > 1 and not _is_closed(solids[index])])
        if len(patches) < 2:
            continue
        corners = _corner_ids(np.concatenate([solids[index] for index in patches])).ravel()
        rows = np.repeat(np.arange(len(patches)), [3 * len(solids[index]) for index in patches])
        has_corner = coo_array((np.ones(len(rows)), (rows, corners))).tocsr()
        count, labels = connected_components(has_corner @ has_corner.T)
        for label in range(count):
            touching = patches[labels == label]
            if _is_closed(whole := np.concatenate([solids[index] for index in touching])):
                solids[touching[0]] = whole
                for index in touching[1:]:
                    del solids[index]
    return list(solids.values())


def _corner_ids(triangles: np.ndarray) -> np.ndarray:
    """(n, 3), equal for corners in one place."""
    return np.unique(triangles.reshape(-1, 3) + 0.0, axis=0, return_inverse=True)[1].reshape(-1, 3)


def _is_closed(triangles: np.ndarray) -> bool:
    """Whether no edge is left open."""
    corners = _corner_ids(triangles)
    starts, ends = corners.ravel(), np.roll(corners, 1, axis=1).ravel()
    edges = np.minimum(starts, ends) * corners.size + np.maximum(starts, ends)
    return bool(np.unique(edges[starts != ends], return_counts=True)[1].min(initial=2) > 1)


@functools.lru_cache(256)
def _visual_parts(path: Path, version: tuple[int, int]) -> list[Part]:
    pieces = _load(path)  # Also for an OBJ, since PyBullet crashes on a damaged one.
    if path.suffix.lower() == ".obj":
        return [Part(path)]
    return [
        Part(write_stl(np.concatenate([piece.triangles for piece in pieces if piece.rgba == rgba])), rgba)
        for rgba in dict.fromkeys(piece.rgba for piece in pieces)
    ]


def _numbered_groups(obj: bytes) -> tuple[bytes, dict[str, bytes]]:
    """The OBJ with each object or group as an object of a new name, and the object that each was in.

    Left to itself, trimesh splits an object at each material, and joins those of one name.
    """
    owners: dict[str, bytes] = {}
    numbers, owner = itertools.count(), b""

    def renamed(statement: re.Match[bytes]) -> bytes:
        nonlocal owner
        if statement[1] == b"usemtl":
            return b""
        if statement[1] == b"o":
            owner = statement[2] or b""
        owners[name := f"piece{next(numbers)}"] = owner
        return f"o {name}".encode()

    return _OBJ_STATEMENT.sub(renamed, b"g\n" + obj.removeprefix(codecs.BOM_UTF8)), owners


def _load(path: Path) -> list[_Piece]:
    """A DAE's unit is applied, but not its up axis."""
    import trimesh  # Takes most of a second, and many robots have no mesh to read.

    try:
        content, kind, unit = path.read_bytes(), path.suffix.lower(), _unit(path)
    except OSError as error:
        raise MeshError(f"cannot be read ({error.strerror})") from None
    if kind in _DECIMAL_COMMAS and _DECIMAL_COMMAS[kind].search(content):
        raise MeshError("has commas in its numbers, which need decimal points")
    content, owners = _numbered_groups(content) if kind == ".obj" else (content, {})
    options: Any = {"process": False, "skip_materials": True, "split_objects": True}
    pieces = []
    try:
        scene = trimesh.load_scene(io.BytesIO(content), kind[1:], **options)
        for node in scene.graph.nodes_geometry:
            transform, name = scene.graph[node]
            mesh = scene.geometry[name]
            if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
                points = unit * trimesh.transform_points(mesh.vertices, transform)
                colour = getattr(getattr(mesh.visual, "material", None), "baseColorFactor", None)
                rgba = None if colour is None else (*(colour[:3] / 255).tolist(), 1.0)
                pieces.append(_Piece(points[mesh.faces], rgba, owners.get(str(name))))
    except Exception as error:  # Its parsers raise whatever a damaged file leads to.
        raise MeshError(f"cannot be read ({type(error).__name__}: {str(error)[:100]})") from None
    if not pieces:
        raise MeshError("has no triangles")
    if not all(np.abs(piece.triangles).max() < 1e9 for piece in pieces):
        raise MeshError("has vertices that are not finite")
    return pieces


def write_stl(triangles: np.ndarray) -> Path:
    import trimesh

    faces = np.arange(3 * len(triangles)).reshape(-1, 3)
    mesh = trimesh.Trimesh(triangles.reshape(-1, 3), faces, process=False)
    with tempfile.NamedTemporaryFile(suffix=".stl", dir=_scratch(os.getpid()).name, delete=False) as file:
        file.write(trimesh.exchange.stl.export_stl(mesh))
    return Path(file.name)


@functools.cache
def _scratch(process: int) -> tempfile.TemporaryDirectory[str]:
    """Where converted meshes lie until the process ends."""
    return tempfile.TemporaryDirectory(prefix="rl-lab-meshes-")
