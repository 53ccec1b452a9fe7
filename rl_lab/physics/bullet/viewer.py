"""Draws a robot in any pose, on the CPU or in a window. It simulates nothing, so it serves every engine."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pybullet_data
from numpy.typing import ArrayLike

from rl_lab.core.system.quiet import quiet
from rl_lab.physics.bullet.client import Client, pybullet
from rl_lab.physics.bullet.loading import inertial_poses, load, urdf_file, without_frames
from rl_lab.physics.description import Description, Link
from rl_lab.physics.engine import FLAT, Scene
from rl_lab.physics.ground import Ground, Placement

_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_MODELS = Path(pybullet_data.getDataPath())
_OUT_OF_SIGHT = (0.0, 0.0, -1e5)
_MARKER_COLOUR = (0.9, 0.2, 0.2, 1.0)


class Viewer:
    """A link with no visual shape is drawn by its collision shapes. Angles of view are in degrees."""

    def __init__(self, description: Description, scene: Scene = FLAT, window: bool = False) -> None:
        description, _ = without_frames(description)
        self._client = client = Client(window)
        if not scene.ground:
            client.createMultiBody(baseVisualShapeIndex=self._mesh(_MODELS / "plane100.obj"))
        if description.scenery:
            scenery = Link("scenery", description.links[0].inertial, visuals=description.scenery)
            with urdf_file(Description("scenery", (scenery,), ()), to_draw=True) as file:
                load(client, file, fixed_base=True)
        self._tiles: dict[int, int] = {}
        self._bodies: list[int] = []
        descriptions = [description, *(prop.description for prop in scene.objects.values())]
        for each in descriptions:
            with urdf_file(each, to_draw=True) as file:
                self._bodies.append(load(client, file, fixed_base=False))
        self._joints = [index for index, joint in enumerate(description.joints) if joint.kind != "fixed"]
        self._inertial = np.array([each.links[0].inertial.origin.matrix for each in descriptions])
        self._markers: list[int] = []
        self._radii: list[float] = []

    def show(
        self,
        positions: np.ndarray,
        rotations: np.ndarray,
        joint_positions: np.ndarray,
        markers: Sequence[tuple[ArrayLike, float]] = (),
        ground: Placement | None = None,
    ) -> None:
        """Place bodies and joints as in one env's `State`, and a ball for each marker's centre and radius."""
        client = self._client
        if ground:
            self._lay(ground, positions[0])
        poses = inertial_poses(positions, rotations, self._inertial)
        for body, *pose in zip(self._bodies, *poses, strict=True):
            client.resetBasePositionAndOrientation(body, *pose)
        for joint, value in zip(self._joints, joint_positions, strict=True):
            client.resetJointState(self._bodies[0], joint, value)
        if (radii := [radius for _, radius in markers]) != self._radii:
            for marker in self._markers:
                client.removeBody(marker)
            self._markers, self._radii = [self._ball(radius) for radius in radii], radii
        for marker, (at, _) in zip(self._markers, markers, strict=True):
            client.resetBasePositionAndOrientation(marker, np.asarray(at).tolist(), _UPRIGHT)

    def photograph(
        self, focus: Sequence[float], distance: float, yaw: float, pitch: float, width: int, height: int
    ) -> np.ndarray:
        """An RGB frame, (height, width, 3). A yaw of 0 looks along +y, and a negative pitch looks down."""
        view = self._client.computeViewMatrixFromYawPitchRoll(tuple(focus), distance, yaw, pitch, 0, 2)
        return self._picture(view, 45, distance, width, height)

    def look(
        self, frame: np.ndarray, field_of_view: float, distance: float, width: int, height: int
    ) -> np.ndarray:
        """The same from the origin of a (3, 4) frame, along its x axis, with its z axis up."""
        ahead, _, up, eye = frame.T
        view = self._client.computeViewMatrix(eye.tolist(), (eye + ahead).tolist(), up.tolist())
        return self._picture(view, field_of_view, distance, width, height)

    def aim(self, focus: Sequence[float], distance: float, yaw: float, pitch: float) -> None:
        """Point the window's view."""
        self._client.resetDebugVisualizerCamera(distance, yaw, pitch, tuple(focus))

    def close(self) -> None:
        self._client.close()

    def _picture(
        self, view: Sequence[float], angle: float, distance: float, width: int, height: int
    ) -> np.ndarray:
        """It shows what is from a fiftieth of `distance` to a hundred times that away."""
        lens = self._client.computeProjectionMatrixFOV(angle, width / height, distance / 50, distance * 100)
        options = {"renderer": pybullet.ER_TINY_RENDERER, "flags": pybullet.ER_NO_SEGMENTATION_MASK}
        pixels = self._client.getCameraImage(width, height, view, lens, **options)[2]
        return np.asarray(pixels, dtype=np.uint8).reshape(height, width, 4)[..., :3].copy()

    def _lay(self, under: Placement, position: np.ndarray) -> None:
        if (tile := int(under.tile)) not in self._tiles:
            with tempfile.TemporaryDirectory() as folder:
                shape = self._mesh(_write_tile(under.ground, tile, Path(folder)))
                self._tiles[tile] = self._client.createMultiBody(baseVisualShapeIndex=shape)
        for each, body in self._tiles.items():
            at = under.middle(position).tolist() if each == tile else _OUT_OF_SIGHT
            self._client.resetBasePositionAndOrientation(body, at, _UPRIGHT)

    def _mesh(self, file: Path) -> int:
        with quiet():
            return self._client.createVisualShape(pybullet.GEOM_MESH, fileName=str(file))

    def _ball(self, radius: float) -> int:
        shape = self._client.createVisualShape(pybullet.GEOM_SPHERE, radius=radius, rgbaColor=_MARKER_COLOUR)
        return self._client.createMultiBody(baseVisualShapeIndex=shape)


def _write_tile(ground: Ground, tile: int, folder: Path) -> Path:
    """An OBJ of what the engines hold, in the plane's checks, and flat-shaded so that bumps show."""
    triangles = ground.triangles(tile)
    normals = np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))
    points = triangles.reshape(-1, 3)
    lines = ["mtllib tile.mtl", "usemtl checks"]
    lines += [f"v {x:.4f} {y:.4f} {z:.4f}" for x, y, z in points.tolist()]
    lines += [f"vt {u:.4f} {v:.4f}" for u, v in (points[:, :2] / ground.size * 2 + 0.01).tolist()]
    lines += [
        f"vn {x:.3f} {y:.3f} {z:.3f}"
        for x, y, z in (normals / np.linalg.norm(normals, axis=1)[:, None]).tolist()
    ]
    lines += [
        "f " + " ".join(f"{3 * n + k}/{3 * n + k}/{n + 1}" for k in (1, 2, 3)) for n in range(len(normals))
    ]
    shutil.copy(_MODELS / "checker_blue.png", folder)
    (folder / "tile.mtl").write_text("newmtl checks\nKd 1 1 1\nmap_Kd checker_blue.png\n")
    (folder / "tile.obj").write_text("\n".join(lines))
    return folder / "tile.obj"
