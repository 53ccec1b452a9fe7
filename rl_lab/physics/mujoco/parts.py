"""MuJoCo itself, and the small conversions that reading a model and building one share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import import_extra
from rl_lab.physics.description import Description, Source
from rl_lab.physics.rotations import to_matrices

mujoco: Any = import_extra("mujoco", "mujoco")


class Layout(NamedTuple):
    """Where a description's parts are in a model.

    bodies: (links,) The body that carries each.
    massive: The links that are bodies themselves, and no mere frames on one.
    positions, dofs: Each movable joint's place in `qpos` and in `qvel`. Stand-ins for actuators have none.
    objects: Each object's body.
    sensors: (sensors, 2) The link of each contact sensor, and what it touches, as in `Contacts.peak`.
    offsets: (links, 4, 4) Each link's frame in its body's. None where all are the same.
    floor_height: In the model's world.
    """

    bodies: np.ndarray
    massive: np.ndarray
    positions: np.ndarray
    dofs: np.ndarray
    objects: list[int]
    sensors: np.ndarray
    offsets: np.ndarray | None = None
    floor_height: float = 0.0


def source_of(description: Description) -> Source:
    assert description.source, "Only an MJCF's description has a source."
    return description.source


def transform(position: ArrayLike, quaternion: ArrayLike = (1.0, 0.0, 0.0, 0.0)) -> np.ndarray:
    """The homogeneous transform of a position and a unit quaternion, scalar first."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = to_matrices(np.asarray(quaternion, float)), position
    return matrix


def pose_of(data: Any, body: int | str) -> np.ndarray:
    """A body's, in the world."""
    return transform(data.body(body).xpos, data.body(body).xquat)


def discard_visuals(spec: Any) -> None:
    """They take time and memory. MuJoCo keeps their mass, unless it is told to weigh the geoms."""
    weighs_geoms = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    spec.compiler.discardvisual = not weighs_geoms


def is_scalar(model: Any) -> np.ndarray:
    """(joints,) Whether each is a hinge or a slide."""
    return np.isin(model.jnt_type, (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE))


def actuator_of(model: Any, control: int) -> int:
    """The actuator that takes this entry of `ctrl`. One may take several."""
    return int(np.repeat(np.arange(model.nactuator), model.actuator_ctrlnum)[control])


def output_of(model: Any, control: int) -> int:
    """That actuator's place in `actuator_length`, `actuator_velocity` and `actuator_force`."""
    return int(model.actuator_outadr[actuator_of(model, control)])
