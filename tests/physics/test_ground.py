"""Both engines hold the very ground that heights and rays are read from, wherever the robot goes."""

import numpy as np
import pytest
from physics_kit import UPRIGHT, G, describe, link, place

from rl_lab.physics.engine import Body, Physics, Scene
from rl_lab.physics.ground import CELLS, Ground, Placement, Tile

SIZE, RADIUS = 4.8, 0.02
RIDGE = Tile(0.1 + 0.03 * np.minimum(np.arange(CELLS), CELLS - np.arange(CELLS))[:, None] + np.zeros(CELLS))
"""It rises along x by 0.3, from 0.1 m at x = 0 to 0.82 m at x = 2.4."""
STAIRS = Tile(blocks=np.array([(0.6 + 0.3 * step, 0.5 - 0.1 * step) for step in range(5)]))
BUMPS = Tile(np.random.default_rng(0).uniform(0, 0.05, (CELLS, CELLS)))
GROUND, CORNER = Ground([RIDGE, STAIRS, BUMPS], SIZE), np.array([1.0, -2.0, -0.3])
BALL = link("ball", moments=[1e3] * 3, shapes=[f'<sphere radius="{RADIUS}"/>'])


def under(tile):
    return Placement(GROUND, np.array([tile]), CORNER[None])


def on(engine, tile, part=BALL, friction=4.0):
    body = Body(description=describe(part), fixed_base=False, rest=np.zeros(0))
    built = engine(body, Physics(friction=friction), 1, 1, Scene(GROUND))
    built.set_ground(tile, CORNER)
    return built


def test_heights_planes_and_rays_are_those_worked_out_by_hand():
    places = CORNER + np.array([[[1.05, 1.33, 0], [3.8 - 3 * SIZE, 77, 0], [2.4, 2.4, 0], [2.4, 3.31, 0]]])
    assert under(0).heights(places)[0] + 0.3 == pytest.approx([0.415, 0.4, 0.82, 0.82])
    assert under(1).heights(places)[0] + 0.3 == pytest.approx([0.2, 0.0, 0.5, 0.3])
    height, normal = under(0).plane(places[:, 0], 0.2)
    assert (height, normal[0]) == (pytest.approx(0.115), pytest.approx(np.array([-0.3, 0, 1]) / 1.09**0.5))

    rays = np.array([[[1, 0, 0], [0, 0, -1], [0, 0, 1], [0.6, 0, -0.8], [-1, 0, 0]]], float)
    origin = CORNER + np.array([[[0.2, 2.4, 0.25]]])
    assert under(1).cast_rays(origin, rays, 1.2)[0] == pytest.approx([1.0, 0.25, 1.2, 0.3125, 1.2], abs=2e-4)
    assert under(0).cast_rays(origin, rays, 1e6)[0, :4] == pytest.approx(
        [0.3, 0.09, 1e6, 0.09 / 0.98], abs=2e-4
    )


@pytest.mark.parametrize("tile", range(3), ids=["ridge", "stairs", "bumps"])
def test_a_ball_comes_to_rest_on_the_ground_that_is_read(engine, tile):
    """It cannot roll. The places are a third of the way into a cell's two triangles, and of many repeats."""
    ball, rng = on(engine, tile), np.random.default_rng(1)
    for part in [(1 / 3, 1 / 3), (2 / 3, 2 / 3), (1 / 3, 2 / 3), (2 / 3, 1 / 3)] * 3:
        spot = CORNER + np.append((rng.integers(-999, 999, 2) + part) * 0.1, 0)
        spot[2] = under(tile).heights(spot[None, None])[0, 0] + 1.5 * RADIUS
        place(ball, spot, UPRIGHT, [])
        ball.step(40)
        ball.clear_contacts()
        ball.step(1)
        centre, (force, point, _, _) = ball.links([0]).position, ball.contacts()
        assert force[0, 0] == pytest.approx((0, 0, G), abs=0.3)
        assert point[0, 0, 2] == pytest.approx(under(tile).heights(point)[0, 0], abs=0.002)
        assert np.linalg.norm(centre - point) == pytest.approx(RADIUS, abs=0.002)


def test_the_ground_goes_on_under_a_ball_that_slides_far(engine):
    ball = on(engine, 0, friction=0.0)
    place(ball, CORNER + np.array([0, 0, 0.1 + RADIUS * 1.09**0.5]), UPRIGHT, [])
    ball.push((0, 10, 0))
    for _ in range(40):
        ball.step(10)
    assert ball.links([0]).position[0, 0] - CORNER == pytest.approx((0, 20, 0.121), abs=0.05)
    assert ball.links([0]).position[0, 0, 2] - CORNER[2] == pytest.approx(0.121, abs=0.003)


def test_a_step_has_an_upright_side(engine):
    ball = on(engine, 1, friction=0.0)
    place(ball, CORNER + np.array([0.3, 2.4, RADIUS]), UPRIGHT, [])
    ball.push((1, 0, 0))
    ball.step(80)
    assert ball.links([0]).position[0, 0] - CORNER == pytest.approx((0.57, 2.4, RADIUS), abs=0.02)


@pytest.mark.parametrize(("friction", "slid"), [(0.7, 0.0), (0.4, 0.118)])
def test_a_block_slides_down_a_slope_that_is_steeper_than_its_friction(engine, friction, slid):
    """A link's friction is 0.5. In half a second it slides g (sin a - 0.2 cos a) / 8."""
    block, (sin, cos) = (
        on(engine, 0, link("block", shapes=['<box size="0.15 0.15 0.04"/>']), friction),
        (0.2873, 0.9578),
    )
    start = CORNER + np.array([1.2 - 0.02 * sin, 1.0, 0.46 + 0.02 * cos])
    place(block, start, [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]], [])
    block.step(100)
    assert np.linalg.norm(block.links([0]).position[0, 0] - start) == pytest.approx(slid, abs=0.015)
