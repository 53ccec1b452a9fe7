"""Uneven ground: square tiles, any one of which repeats without end under an env's robot.

An engine holds only two by two repeats of a tile, and moves them by whole repeats to stay under the robot.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

CELLS = 48
"""Along a tile's side."""
DEPTH = 1.0
"""Of the solid below a tile's zero, in metres."""


@dataclass(frozen=True, eq=False)
class Tile:
    """A height field, and square blocks with upright sides that stand in its middle.

    heights: (CELLS, CELLS) By x, then y, and never negative. A cell's two triangles meet along x = y.
    blocks: (k, 2) Each one's half width and top, in metres.
    """

    heights: np.ndarray = field(default_factory=lambda: np.zeros((CELLS, CELLS)))
    blocks: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))


class Ground:
    """Tiles with sides of `size` metres."""

    def __init__(self, tiles: Sequence[Tile], size: float) -> None:
        self.tiles, self.size, self.cell = tiles, size, size / CELLS
        self.heights = np.array([np.pad(tile.heights, (0, 1), "wrap") for tile in tiles])
        most = max(len(tile.blocks) for tile in tiles)
        self.blocks = np.array(
            [np.pad(tile.blocks, ((0, most - len(tile.blocks)), (0, 0))) for tile in tiles]
        )
        self.top = max(self.heights.max(), self.blocks[..., 1].max(initial=0.0))

    def field(self, tile: int) -> np.ndarray | None:
        """The heights of two by two repeats, edges included. None if they are all zero."""
        heights = self.tiles[tile].heights
        return np.pad(heights, (0, CELLS + 1), "wrap") if heights.any() else None

    def boxes(self, tile: int) -> list[tuple[tuple[float, ...], tuple[float, ...]]]:
        """Centres and half sides, about the middle of those repeats. One is the floor if no field is."""
        middles = list(product((-self.size / 2, self.size / 2), repeat=2))
        squares = [(at, half, top) for half, top in self.tiles[tile].blocks.tolist() for at in middles]
        if self.field(tile) is None:
            squares.append(((0.0, 0.0), self.size, 0.0))
        return [((*at, (top - DEPTH) / 2), (half, half, (top + DEPTH) / 2)) for at, half, top in squares]

    def triangles(self, tile: int) -> np.ndarray:
        """(n, 3, 3) The surface of those boxes and that field, to be drawn."""
        quads = []
        for centre, halves in self.boxes(tile):
            corners = np.add(centre, np.array(list(product((-1, 1), repeat=3))) * halves)
            quads.append(corners[[(1, 5, 7, 3), (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6)],])
        if (field := self.field(tile)) is not None:
            grid = np.dstack((*(np.indices(field.shape) * self.cell - self.size), field))
            quads.append(
                np.stack((grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]), 2).reshape(-1, 4, 3)
            )
        return np.concatenate(quads)[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3, 3)


@dataclass(frozen=True, eq=False)
class Placement:
    """The ground under some envs. Indexing picks among them.

    tile: (n,) Which one repeats under each.
    corner: (n, 3) Where in the world one of its repeats begins.
    """

    ground: Ground
    tile: np.ndarray
    corner: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice | int) -> "Placement":
        return Placement(self.ground, self.tile[rows].copy(), self.corner[rows].copy())

    def middle(self, position: np.ndarray) -> np.ndarray:
        """(n, 3) That of the two by two repeats which reach furthest around these points of the world."""
        size = self.ground.size
        return self.corner + size * np.rint((position - self.corner) / size) * (1, 1, 0)

    def heights(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """(n, k) The ground's z under points of the world, of which only x and y are read: (n, k, 2 or 3).

        With a `margin`, blocks count as that much wider on every side.
        """
        ground, corner = self.ground, self.corner[..., None, :]
        cells = (points[..., :2] - corner[..., :2]) / ground.cell
        whole = np.floor(cells)
        index, part = whole.astype(int) % CELLS, cells - whole
        x, y = part[..., 0], part[..., 1]
        first = (self.tile[..., None] * (CELLS + 1) + index[..., 0]) * (CELLS + 1) + index[..., 1]
        near, side, far = (ground.heights.take(first + to) for to in (0, 1 + CELLS * (x > y), CELLS + 2))
        heights = near + np.maximum(x, y) * (side - near) + np.minimum(x, y) * (far - side)
        offsets = np.abs(index + part - CELLS / 2)
        radius = np.maximum(offsets[..., 0], offsets[..., 1]) * ground.cell
        for block in np.moveaxis(ground.blocks[self.tile], -2, 0):
            heights = np.maximum(heights, block[..., 1:] * (radius < block[..., :1] + margin))
        return heights + corner[..., 2]

    def plane(self, position: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The height and normal of the plane that best fits the ground within `reach` along x and y."""
        heights = self.heights(position[..., None, :2] + reach * _STENCIL)
        normal = np.ones(position.shape)
        for axis, along in enumerate(_STENCIL.T):
            normal[..., axis] = -(heights * along).sum(axis=-1) / (reach * along @ along)
        return heights.mean(axis=-1), normal / np.linalg.norm(normal, axis=-1, keepdims=True)

    def unevenness(self, position: np.ndarray, reach: float) -> np.ndarray:
        """How far above or below that plane the ground goes there."""
        height, normal = self.plane(position, reach)
        fitted = height[:, None] - reach * (normal[:, None, :2] * _STENCIL).sum(axis=-1) / normal[:, 2:]
        return np.abs(self.heights(position[:, None, :2] + reach * _STENCIL) - fitted).max(axis=1)

    def cast_rays(self, origins: np.ndarray, directions: np.ndarray, reach: float) -> np.ndarray:
        """As `Engine.cast_rays`. A ray may pass through an edge that is under a quarter of a cell thick."""

        def buried(distances: np.ndarray) -> np.ndarray:
            points = origins[..., None, :] + distances[..., None] * directions[..., None, :]
            ground = self.heights(points.reshape(len(points), -1, 3))
            return points[..., 2] <= ground.reshape(points.shape[:-1])

        stride, found = self.ground.cell / 4, np.full(directions.shape[:-1], np.inf)
        for first in range(0, math.ceil(reach / stride) + 1, _SAMPLES):
            distances = stride * np.arange(first, first + _SAMPLES)
            found = np.minimum(found, np.where(buried(distances), distances, np.inf).min(axis=-1))
            above = (
                origins[..., 2] + distances[-1] * directions[..., 2] - self.corner[:, 2:] > self.ground.top
            )
            if (np.isfinite(found) | (above & (directions[..., 2] >= 0))).all():
                break
        hit, found = np.isfinite(found), np.minimum(found, reach + stride)
        for gap in (stride / _SAMPLES, stride / _SAMPLES**2):
            nearer = found[..., None] - gap * np.arange(_SAMPLES)
            found = np.minimum(found, np.where(buried(nearer), nearer, np.inf).min(axis=-1))
        return np.where(hit, found.clip(0.0, reach), reach)


_SAMPLES = 16
_STENCIL = np.array(list(product(np.linspace(-1, 1, 5), repeat=2)))
