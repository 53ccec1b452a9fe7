"""A description's shapes as triangle meshes, with their colours and textures."""

import codecs
import contextlib
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh
from PIL import Image

from rl_lab.physics.description import Shape

GREY = (0.7, 0.7, 0.7, 1.0)
PLACEHOLDER_PIXELS = 2
"""The side of the texture that trimesh makes up for a mesh that has none."""


class Part(NamedTuple):
    """A mesh in its link's frame. With no `rgba`, it has a texture."""

    mesh: trimesh.Trimesh
    rgba: tuple[float, ...] | None


def parts_of(shape: Shape) -> list[Part]:
    if shape.kind != "mesh":
        parts = [Part(_primitive(shape), shape.rgba or GREY)]
    elif shape.vertices is not None:
        parts = [Part(trimesh.convex.convex_hull(shape.vertices), shape.rgba or GREY)]
    else:
        assert shape.file
        parts = [_painted(mesh, shape) for mesh in _read(shape.file)]
        for part in parts:
            part.mesh.apply_transform(np.diag([*shape.size, 1.0]))
    for part in parts:
        part.mesh.apply_transform(shape.origin.matrix)
    return parts


def _primitive(shape: Shape) -> trimesh.Trimesh:
    if shape.kind == "box":
        return trimesh.creation.box(shape.size)
    if shape.kind == "sphere":
        return trimesh.creation.icosphere(radius=shape.size[0])
    radius, length = shape.size
    if shape.kind == "cylinder":
        return trimesh.creation.cylinder(radius=radius, height=length)
    return trimesh.creation.capsule(radius=radius, height=length)


def _read(file: Path) -> list[trimesh.Trimesh]:
    """An STL's mesh, or an OBJ's for each of its materials."""
    content, kind = file.read_bytes(), file.suffix.lower().removeprefix(".")
    if kind == "obj":
        content = content.removeprefix(codecs.BOM_UTF8)
    beside = trimesh.resolvers.FilePathResolver(str(file))
    scene = trimesh.load_scene(io.BytesIO(content), kind, resolver=beside)
    return [mesh for mesh in scene.geometry.values() if isinstance(mesh, trimesh.Trimesh)]


def _painted(mesh: trimesh.Trimesh, shape: Shape) -> Part:
    """A texture comes before a colour, and the robot's file before the mesh's own material."""
    material: Any = getattr(mesh.visual, "material", None)
    uv, image = getattr(mesh.visual, "uv", None), getattr(material, "image", None)
    if image and max(image.size) <= PLACEHOLDER_PIXELS:
        material = image = None
    if shape.texture:
        with contextlib.suppress(OSError):  # An unreadable picture leaves the shape its colour.
            image = Image.open(shape.texture).convert("RGB")
    if image and uv is not None:
        matt = trimesh.visual.material.PBRMaterial(baseColorTexture=image, metallicFactor=0.0)
        mesh.visual = trimesh.visual.TextureVisuals(uv, matt)
        return Part(mesh, None)
    own = tuple((material.diffuse / 255).tolist()) if material else GREY
    return Part(mesh, shape.rgba or own)
