"""The geoms of a compiled model, as shapes."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.physics.description import Frame, Shape
from rl_lab.physics.mujoco.parts import mujoco, transform
from rl_lab.robots.model.urdf.meshes import write_stl

_GEOM = mujoco.mjtGeom
_DEFAULT_COLOUR = (0.5, 0.5, 0.5, 1.0)
_LAST_VISIBLE_GROUP = 2
"""As in MuJoCo's viewer."""


class Shapes:
    """Planes and height fields are no shapes.

    solid: (geoms,) Whether each can touch anything, by its bits or through a `<pair>`.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self.solid = (model.geom_contype | model.geom_conaffinity) != 0
        if not self.solid.any() and mujoco.mjtJoint.mjJNT_FREE in model.jnt_type and not self._has_floor():
            # Its scene's pairs would name the geoms to stand on. Those are usually the hidden ones.
            self.solid = model.geom_group > _LAST_VISIBLE_GROUP
        self.solid[model.pair_geom1] = self.solid[model.pair_geom2] = True
        self._has_shape = ~np.isin(model.geom_type, (_GEOM.mjGEOM_PLANE, _GEOM.mjGEOM_HFIELD))
        self._file = functools.cache(self._write_mesh)

    def collisions(self, body: int, frame: np.ndarray | None = None) -> tuple[Shape, ...]:
        """In the body's frame, or in one where the body is at `frame`."""
        chosen = self._has_shape & self.solid & (self._model.geom_bodyid == body)
        return tuple(self._shape(geom, frame, collides=True) for geom in np.flatnonzero(chosen).tolist())

    def visuals(self, body: int, frame: np.ndarray | None = None) -> tuple[Shape, ...]:
        model = self._model
        visible = (model.geom_group <= _LAST_VISIBLE_GROUP) & (model.geom_rgba[:, 3] > 0)
        chosen = self._has_shape & visible & (model.geom_bodyid == body)
        return tuple(self._shape(geom, frame, collides=False) for geom in np.flatnonzero(chosen).tolist())

    def _has_floor(self) -> bool:
        return bool((self._model.body_weldid[self._model.geom_bodyid] == 0).any())

    def _shape(self, geom: int, frame: np.ndarray | None, collides: bool) -> Shape:
        model, kind, size = self._model, self._model.geom_type[geom], self._model.geom_size[geom].tolist()
        pose = transform(model.geom_pos[geom], model.geom_quat[geom])
        origin = Frame.of(pose if frame is None else frame @ pose)
        shape = functools.partial(Shape, origin=origin, rgba=self._colour(geom), geom=model.geom(geom).name)
        if kind == _GEOM.mjGEOM_SPHERE:
            return shape("sphere", (size[0],))
        if kind == _GEOM.mjGEOM_BOX:
            return shape("box", tuple(2 * half for half in size))
        if kind == _GEOM.mjGEOM_CAPSULE:
            return shape("capsule", (size[0], 2 * size[1]))
        if kind == _GEOM.mjGEOM_CYLINDER:
            return shape("cylinder", (size[0], 2 * size[1]))
        if kind == _GEOM.mjGEOM_ELLIPSOID:
            points, file = _unit_sphere()
            return shape("mesh", tuple(size), file=file, vertices=points * size if collides else None)
        mesh = model.geom_dataid[geom]
        corners = self._hull(mesh) if collides else None
        return shape("mesh", (1.0, 1.0, 1.0), file=self._file(mesh), vertices=corners)

    def _colour(self, geom: int) -> tuple[float, ...]:
        own, material = tuple(self._model.geom_rgba[geom].tolist()), self._model.geom_matid[geom]
        if material >= 0 and own == _DEFAULT_COLOUR:
            return tuple(self._model.mat_rgba[material].tolist())
        return own

    def _points(self, mesh: int) -> np.ndarray:
        first = self._model.mesh_vertadr[mesh]
        return self._model.mesh_vert[first : first + self._model.mesh_vertnum[mesh]]

    def _hull(self, mesh: int) -> np.ndarray:
        """MuJoCo's graph of a hull has two counts, an address for each corner, and then their indices."""
        points, start = self._points(mesh).astype(float), self._model.mesh_graphadr[mesh]
        if start < 0:
            return points
        count = self._model.mesh_graph[start]
        return points[self._model.mesh_graph[start + 2 + count : start + 2 + 2 * count]]

    def _write_mesh(self, mesh: int) -> Path:
        first = self._model.mesh_faceadr[mesh]
        faces = self._model.mesh_face[first : first + self._model.mesh_facenum[mesh]]
        return write_stl(self._points(mesh)[faces])


@functools.cache
def _unit_sphere() -> tuple[np.ndarray, Path]:
    import trimesh  # Takes most of a second.

    sphere = trimesh.creation.icosphere(2)
    return np.array(sphere.vertices), write_stl(sphere.triangles)
