"""Convex decomposition, so that a concave mesh collides as its true shape and not as its hull."""

import contextlib
import hashlib
import json
import logging
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from rl_lab.core.compile.native import cache_folder
from rl_lab.core.system.quiet import quiet
from rl_lab.physics.bullet.client import pybullet
from rl_lab.physics.description import Description, Shape
from rl_lab.robots.model.urdf.meshes import convex_hulls, triangles_of

log = logging.getLogger(__name__)

FOLDER = "convex_parts"
"""In the cache and among a run's kept inputs. It has a file for each mesh, named by the mesh's hash."""
DEEP_FOR_WIDTH, DEEP_FOR_LENGTH = 0.15, 0.02
"""A mesh is concave if its hull stands this far off it, as shares of its shortest and its longest side."""
_VHACD = {
    "resolution": 200_000,
    "concavity": 0.005,
    "planeDownsampling": 8,
    "convexhullDownsampling": 8,
    "maxNumVerticesPerCH": 32,
}
_in_use: dict[Path, dict[Path, str]] = {}
"""For each robot's or object's file that this process has read: the text of each file of parts."""


def with_convex_parts(description: Description, links: Collection[int], source: Path) -> Description:
    """The description of the file `source`, with these links' concave collision meshes split."""
    changed = list(description.links)
    for index in links:
        shapes = [part for shape in changed[index].collisions for part in _split(shape, source.absolute())]
        changed[index] = replace(changed[index], collisions=tuple(shapes))
    return replace(description, links=tuple(changed))


def keep_convex_parts(kept: Path) -> None:
    """Store the parts of the files in a run's `kept` folder there, so that no later V-HACD changes them."""
    for source, files in _in_use.items():
        for name, text in files.items():
            if source.is_relative_to(kept.absolute()) and not (kept / name).exists():
                (kept / FOLDER).mkdir(exist_ok=True)
                (kept / name).write_text(text)


def _split(shape: Shape, source: Path) -> list[Shape]:
    if shape.file is None:
        return [shape]
    name = Path(FOLDER, hashlib.sha256(shape.file.read_bytes()).hexdigest()[:32] + ".json")
    parts = _stored(name, source)
    is_new = parts is None
    if parts is None:
        parts = _parts(shape.file)
    text = _in_use.setdefault(source, {})[name] = json.dumps([part.tolist() for part in parts])
    if is_new:
        with contextlib.suppress(OSError):  # Without a cache, each start only takes longer.
            (cache_folder() / FOLDER).mkdir(parents=True, exist_ok=True)
            (cache_folder() / name).write_text(text)
    return [replace(shape, vertices=part * shape.size) for part in parts] or [shape]


def _stored(name: Path, source: Path) -> list[np.ndarray] | None:
    """A run keeps its robot one folder below `kept`, and its objects two."""
    for folder in (*source.parents[1:3], cache_folder()):
        with contextlib.suppress(OSError, ValueError, TypeError):  # A damaged file is worked out again.
            return [np.array(part, float).reshape(-1, 3) for part in json.loads((folder / name).read_bytes())]
    return None


def _parts(mesh: Path) -> list[np.ndarray]:
    """The corners of each part, or none if the mesh is to stay as it is."""
    hulls = convex_hulls(mesh)
    # An OBJ of several objects was split by its author.
    if len(hulls) > 1 or not _is_concave(triangles := triangles_of(mesh), hulls[0]):
        return []
    log.info("Splitting a concave mesh into convex parts. This is done once.")
    return _decompose(triangles)


def _is_concave(triangles: np.ndarray, hull: np.ndarray) -> bool:
    from scipy.spatial import ConvexHull, KDTree

    surface = KDTree(_samples(triangles, 30_000))
    depth = surface.query(_samples(hull[ConvexHull(hull).simplices], 1000))[0].max()
    sides = np.ptp(hull, axis=0)
    return bool(depth > max(DEEP_FOR_WIDTH * sides.min(), DEEP_FOR_LENGTH * sides.max()))


def _samples(triangles: np.ndarray, count: int) -> np.ndarray:
    import trimesh

    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def _decompose(triangles: np.ndarray) -> list[np.ndarray]:
    """By PyBullet's V-HACD, which reads and writes OBJ files with few digits, and so gets a unit size."""
    import trimesh

    corner, size = triangles.min(axis=(0, 1)), np.ptp(triangles, axis=(0, 1)).max()
    with tempfile.TemporaryDirectory() as folder:
        whole, split = Path(folder, "whole.obj"), Path(folder, "split.obj")
        trimesh.Trimesh(**trimesh.triangles.to_kwargs((triangles - corner) / size)).export(whole)
        with quiet():
            pybullet.vhacd(str(whole), str(split), str(Path(folder, "log")), **_VHACD)
        return [corner + size * hull for hull in convex_hulls(split)]
