"""Mesh files, checked and brought to forms that every engine takes."""

import functools
import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

MESH_TYPES = (".stl", ".obj", ".dae")
MAX_MESH_BYTES = 256 * 2**20
THINNEST = 1e-4  # Of a mesh's length. A flat one has no hull, so it is given a thickness.

logging.getLogger("trimesh").setLevel(logging.CRITICAL)  # It logs a traceback for each missing texture.


class MeshError(Exception):
    """Why a mesh cannot be used, as the end of a sentence about it."""


@dataclass(frozen=True, eq=False)
class Part:
    """A piece of a mesh to draw, as a binary STL or an OBJ."""

    file: Path
    rgba: tuple[float, ...] | None = None


def convex_hulls(path: Path) -> list[np.ndarray]:
    """The corners, (n, 3), of the hull of each of an OBJ's objects, or else of the whole mesh."""
    return _convex_hulls(path, _version(path))


def visual_parts(path: Path) -> list[Part]:
    """The pieces to draw. A DAE gives one for each of its colours."""
    return _visual_parts(path, _version(path))


def drawn_with_y_up(path: Path) -> bool:
    if path.suffix.lower() != ".dae":
        return False
    with path.open("rb") as file:
        return b">Y_UP<" in file.read(8192)  # The <asset> comes first.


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

    pieces = [triangles.reshape(-1, 3) for triangles, _ in _load(path)]
    hulls = []
    for points in pieces if path.suffix.lower() == ".obj" else [np.concatenate(pieces)]:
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


@functools.lru_cache(256)
def _visual_parts(path: Path, version: tuple[int, int]) -> list[Part]:
    pieces = _load(path)  # Also for an OBJ, since PyBullet crashes on a damaged one.
    if path.suffix.lower() == ".obj":
        return [Part(path)]
    colours = dict.fromkeys(rgba for _, rgba in pieces)
    return [
        Part(_write_stl(np.concatenate([piece for piece, its in pieces if its == rgba])), rgba=rgba)
        for rgba in colours
    ]


def _load(path: Path) -> list[tuple[np.ndarray, tuple[float, ...] | None]]:
    """Each piece's triangles (n, 3, 3) and colour. A DAE's unit is applied, but not its up axis."""
    import trimesh  # Takes most of a second, and many robots have no mesh to read.

    options: Any = {"process": False, "skip_materials": True, "split_objects": True, "split_groups": True}
    pieces = []
    try:
        scene = trimesh.load_scene(path, **options)
        for node in scene.graph.nodes_geometry:
            transform, name = scene.graph[node]
            mesh = scene.geometry[name]
            if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
                unit = trimesh.units.unit_conversion(mesh.units or "meters", "meters")
                points = unit * trimesh.transform_points(mesh.vertices, transform)
                colour = getattr(getattr(mesh.visual, "material", None), "baseColorFactor", None)
                pieces.append(
                    (points[mesh.faces], None if colour is None else (*(colour[:3] / 255).tolist(), 1.0))
                )
    except Exception as error:  # Its parsers raise whatever a damaged file leads to.
        raise MeshError(f"cannot be read ({type(error).__name__}: {str(error)[:100]})") from None
    if not pieces:
        raise MeshError("has no triangles")
    if not all(np.abs(triangles).max() < 1e9 for triangles, _ in pieces):
        raise MeshError("has vertices that are not finite")
    return pieces


def _write_stl(triangles: np.ndarray) -> Path:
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
