"""Draws a robot in any pose, on the CPU or in a window. It simulates nothing, so it serves every engine."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pybullet_data
from numpy.typing import ArrayLike

from rl_lab.core.quiet import quiet
from rl_lab.physics.bullet.client import Client, pybullet
from rl_lab.physics.bullet.loading import load, urdf_file, without_frames
from rl_lab.physics.description import Description
from rl_lab.physics.rotations import to_quaternions

_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_MARKER_COLOUR = (0.9, 0.2, 0.2, 1.0)


class Viewer:
    """A link with no visual shape is drawn by its collision shapes. Angles of view are in degrees."""

    def __init__(self, description: Description, window: bool = False) -> None:
        description, _ = without_frames(description)
        self._client = client = Client(window)
        with quiet():
            tiles = Path(pybullet_data.getDataPath(), "plane100.obj")
            shape = client.createVisualShape(pybullet.GEOM_MESH, fileName=str(tiles))
        client.createMultiBody(baseVisualShapeIndex=shape)
        with urdf_file(description, to_draw=True) as file:
            self._robot = load(client, file, fixed_base=False)
        self._joints = [index for index, joint in enumerate(description.joints) if joint.kind != "fixed"]
        self._inertial = description.links[0].inertial.origin.matrix
        self._markers: list[int] = []
        self._radii: list[float] = []

    def show(
        self,
        position: np.ndarray,
        rotation: np.ndarray,
        joint_positions: np.ndarray,
        markers: Sequence[tuple[ArrayLike, float]] = (),
    ) -> None:
        """Place the base link's frame, all movable joints, and a ball for each marker's centre and radius."""
        client = self._client
        w, x, y, z = to_quaternions((rotation @ self._inertial[:3, :3])[None])[0]
        centre = position + rotation @ self._inertial[:3, 3]
        client.resetBasePositionAndOrientation(self._robot, centre.tolist(), (x, y, z, w))
        for joint, value in zip(self._joints, joint_positions, strict=True):
            client.resetJointState(self._robot, joint, value)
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
        client = self._client
        view = client.computeViewMatrixFromYawPitchRoll(tuple(focus), distance, yaw, pitch, 0, 2)
        lens = client.computeProjectionMatrixFOV(45, width / height, distance / 50, distance * 100)
        pixels = client.getCameraImage(
            width,
            height,
            view,
            lens,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )[2]
        return np.asarray(pixels, dtype=np.uint8).reshape(height, width, 4)[..., :3].copy()

    def aim(self, focus: Sequence[float], distance: float, yaw: float, pitch: float) -> None:
        """Point the window's view."""
        self._client.resetDebugVisualizerCamera(distance, yaw, pitch, tuple(focus))

    def close(self) -> None:
        self._client.close()

    def _ball(self, radius: float) -> int:
        shape = self._client.createVisualShape(pybullet.GEOM_SPHERE, radius=radius, rgbaColor=_MARKER_COLOUR)
        return self._client.createMultiBody(baseVisualShapeIndex=shape)
