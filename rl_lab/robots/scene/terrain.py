"""The kinds of ground, and where on it an episode starts."""

import functools
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import stream
from rl_lab.core.settings import Natural, Positive
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.physics.ground import CELLS, Ground, Placement, Tile
from rl_lab.physics.rotations import to_matrices
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.robot import Robot
from rl_lab.robots.sim.simulation import Simulation
from rl_lab.robots.sim.streams import Streams

Height = Annotated[float, Field(ge=0, le=1)]
CELL = 0.1
"""In metres, at a `scale` of 1. The lengths below are in cells."""
TOP, TREAD, STAIRS = 6, 3, 5
"""Half the width of a hill's or a pyramid's level top, the depth of a step, and the steps of a flight."""
PLACES, EVEN = 16, 0.05
"""A start is at the first of so many places that is within this share of the robot's size of a plane, or else
at the most even one. Dropped astride a step, a robot falls through no fault of its own."""
SPACING = 0.02
"""As a share of the robot's size: between the points of its surface that are kept clear of the ground."""


@dataclass(frozen=True, kw_only=True)
class Terrain:
    """Each episode draws one of the kinds of ground whose key is not null. With none, the ground is flat.

    noise: Rough ground: the range in metres of random heights, which are 10 cm apart.
    slope: Slopes: the rise over the run of round hills, which are 4.8 m across.
    step: Steps: the rise in metres of each of five stairs up and down a pyramid. Treads are 30 cm deep.
    odds: Of each kind being drawn, by `rough`, `slopes` or `steps`. One that is left out has 1.
    scale: A factor on those horizontal lengths, for a smaller or a larger robot.
    seed: Of the rough ground's heights. The episode's own seed picks the kind, and the place on it.
    """

    noise: Height | None = None
    slope: Height | None = None
    step: Height | None = None
    odds: dict[Literal["rough", "slopes", "steps"], Positive] = field(default_factory=dict)
    scale: Annotated[float, Field(ge=0.05, le=20)] = 1.0
    seed: Natural = 0

    def __post_init__(self) -> None:
        if self.seed and self.noise is None:
            raise UserError(f"env.terrain.seed={self.seed}: only rough ground is random. Remove it.")
        if not self.kinds and self.scale != 1:
            raise UserError(f"env.terrain.scale={self.scale:g}: this ground is flat. Remove it.")

    @property
    def kinds(self) -> dict[str, float]:
        heights = {"rough": self.noise, "slopes": self.slope, "steps": self.step}
        return {kind: height for kind, height in heights.items() if height is not None}

    def tile(self, kind: str, share: float) -> Tile:
        """At this share of its full height."""
        height, cell = share * self.kinds[kind], CELL * self.scale
        if kind == "rough":
            return Tile(height * stream(self.seed, "env.terrain").random((CELLS, CELLS)))
        if kind == "slopes":
            radius = np.hypot(*np.indices((CELLS, CELLS)) - CELLS / 2)
            return Tile(height * cell * (CELLS / 2 - radius.clip(TOP, CELLS / 2)))
        below = np.arange(STAIRS)
        return Tile(blocks=np.column_stack((cell * (TOP + TREAD * below), height * (STAIRS - below))))


class TerrainSampler(Randomiser):
    """Lays the ground under each start, which leans with it and is as far above it as on flat ground.

    levels: (envs, kinds) For the next episodes, from 0. The last is the full height.
    kind: (envs,) Of the episodes under way.
    """

    saved = ("levels", "kind")

    def __init__(self, terrain: Terrain, robot: Robot, num_envs: int, levels: int = 1) -> None:
        size = CELLS * CELL * terrain.scale
        if robot.fixed_base:
            raise UserError(
                "env.terrain: a robot with a fixed base needs level ground. Set env/terrain=flat."
            )
        if robot.size > size / 2:
            raise UserError(
                f"env.terrain.scale={terrain.scale:g}: this ground is too small for a robot of "
                f"{robot.size:.3g} m. Set it to {2.1 * robot.size / CELLS / CELL:.2g} or more."
            )
        self.kinds, self._level_count = list(terrain.kinds), levels
        odds = {str(kind): number for kind, number in terrain.odds.items()}
        self._odds = np.cumsum([odds.get(kind, 1.0) for kind in self.kinds])
        tiles = [terrain.tile(kind, (level + 1) / levels) for kind in self.kinds for level in range(levels)]
        self.ground = Ground(tiles, size)
        self.levels, self.kind = np.full((num_envs, len(self.kinds)), levels - 1), np.zeros(num_envs, int)
        self._spacing = SPACING * robot.size

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        robot, start = simulation.robot, simulation.start
        position, rotation = start.position[env_ids, 0], start.rotation[env_ids, 0]
        self.kind[env_ids] = kind = np.searchsorted(self._odds, streams.uniform(env_ids, 0, self._odds[-1]))
        tiles = np.repeat(kind * self._level_count + self.levels[env_ids, kind], PLACES)
        corners = streams.uniform(env_ids, 0, self.ground.size, PLACES, 3).reshape(-1, 3) * (1, 1, 0)
        offered = Placement(self.ground, tiles, corners)
        uneven = offered.unevenness(np.repeat(position, PLACES, axis=0), robot.footprint)
        chosen = np.maximum(uneven, EVEN * robot.size).reshape(-1, PLACES).argmin(axis=1)
        placement = offered[PLACES * np.arange(len(env_ids)) + chosen]
        x, y, z = placement.plane(position, robot.footprint)[1].T
        # The shortest turn from the vertical to the ground's normal, as a quaternion.
        turn = np.column_stack((1 + z, -y, x, np.zeros_like(z)))
        leaning = to_matrices(turn / np.linalg.norm(turn, axis=1, keepdims=True)) @ rotation
        for row, frames in enumerate(robot.description.forward_kinematics(start.joint_positions[env_ids])):
            surface = _surface(robot.description, frames, self._spacing)
            level_clearance = (surface @ rotation[row, 2]).min() + position[row, 2]
            leant = position[row] + surface @ leaning[row].T
            # With the margin, a step's edge cannot come between two points.
            gaps = leant[:, 2] - placement[row].heights(leant, margin=self._spacing)
            placement.corner[row, 2] = gaps.min() - level_clearance
        simulation.engine.set_ground(placement.tile, placement.corner, env_ids)
        start.rotation[env_ids, 0] = leaning


def _surface(robot: Description, frames: np.ndarray, spacing: float) -> np.ndarray:
    """Points all over the robot, in its base link's frame."""
    surfaces = _link_surfaces(robot, spacing).items()
    return np.concatenate(
        [points @ frames[link, :3, :3].T + frames[link, :3, 3] for link, points in surfaces]
    )


@functools.lru_cache(4)
def _link_surfaces(robot: Description, spacing: float) -> dict[int, np.ndarray]:
    return {
        index: np.concatenate([mechanics.surface_points(shape, spacing) for shape in link.collisions])
        for index, link in enumerate(robot.links)
        if link.collisions
    }
