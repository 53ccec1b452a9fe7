"""Quaternions, scalar first, and the rotation matrices that the engines are asked for."""

import numpy as np

from rl_lab.physics.description import rotation_about


def _products() -> np.ndarray:
    """(4, 4, 3, 3) The matrix of a unit quaternion q is the sum of q[i] q[j] times this."""
    eye, table = np.eye(3), np.zeros((4, 4, 3, 3))
    table[0, 0] = eye
    table[0, 1:] = table[1:, 0] = np.cross(eye, eye[:, None])
    outer = np.einsum("ia,jb->ijab", eye, eye)
    table[1:, 1:] = outer + outer.swapaxes(0, 1) - np.einsum("ij,ab->ijab", eye, eye)
    return table


_PRODUCTS = _products()


def to_matrices(quaternions: np.ndarray) -> np.ndarray:
    """(..., 4) to (..., 3, 3)."""
    pairs = (quaternions[..., :, None] * quaternions[..., None, :]).reshape(*quaternions.shape[:-1], 1, 16)
    return (pairs @ _PRODUCTS.reshape(16, 9)).reshape(*quaternions.shape[:-1], 3, 3)


def to_quaternions(matrices: np.ndarray) -> np.ndarray:
    """(n, 3, 3) to (n, 4)."""
    # This is 4 q qᵀ, so each row is a multiple of q. The one with the largest diagonal entry is the surest.
    outer = (matrices[:, None, None] * _PRODUCTS).sum(axis=(3, 4)) + np.eye(4)
    rows = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def to_angles(matrices: np.ndarray) -> np.ndarray:
    """(..., 3, 3) to roll, pitch and yaw, (..., 3)."""
    angles = np.empty(matrices.shape[:-1])
    angles[..., 0] = np.arctan2(matrices[..., 2, 1], matrices[..., 2, 2])
    angles[..., 1] = np.arctan2(-matrices[..., 2, 0], np.hypot(matrices[..., 2, 1], matrices[..., 2, 2]))
    angles[..., 2] = np.arctan2(matrices[..., 1, 0], matrices[..., 0, 0])
    return angles


def from_angles(angles: np.ndarray) -> np.ndarray:
    """Roll, pitch and yaw, (..., 3), to (..., 3, 3)."""
    roll, pitch, yaw = map(rotation_about, ((1, 0, 0), (0, 1, 0), (0, 0, 1)), np.moveaxis(angles, -1, 0))
    return yaw @ pitch @ roll


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.cross` over the last axis, in a third of its time for small arrays."""
    ahead, behind = [1, 2, 0], [2, 0, 1]
    return a.take(ahead, -1) * b.take(behind, -1) - a.take(behind, -1) * b.take(ahead, -1)
