"""A robot starts on its terrain, and is measured against the ground around it."""

import numpy as np
import pytest
from physics_kit import place
from robot_kit import ARM, on_each_engine, robots

from rl_lab.app.hydra.composer import Composer
from rl_lab.core.errors import UserError
from rl_lab.robots.gait import SwingHeight

MUJOCO = "env/engine=mujoco"
GRID = np.stack(np.meshgrid(*[np.arange(0.025, 4.8, 0.05)] * 2, indexing="ij"), -1)


def started(count, *overrides, name="a1", seeds=None):
    env = robots(count, name, *overrides)
    return env, env.reset(np.arange(count), seeds or list(range(count)))


def survey(*overrides):
    """The first copy's ground, every 5 cm."""
    ground = started(1, MUJOCO, *overrides)[0].engine.ground[0]
    return ground.heights(GRID.reshape(-1, 2) + ground.corner[:2]).reshape(GRID.shape[:2]) - ground.corner[2]


def test_each_kind_of_ground_has_the_heights_that_its_keys_say():
    rough = survey("env/terrain=rough")
    assert 0.045 < np.ptp(rough) < 0.05
    assert (survey("env/terrain=rough") == rough).all()
    assert (survey("env/terrain=rough", "env.terrain.seed=1") != rough).all()
    assert np.diff(survey("env/terrain=slopes")[4:32, 48]) / 0.05 == pytest.approx(0.3, abs=0.02)
    heights, depths = np.unique(survey("env/terrain=steps")[:48, 48].round(9), return_counts=True)
    assert heights == pytest.approx(0.1 * np.arange(6))
    assert depths * 0.05 == pytest.approx([0.6, 0.3, 0.3, 0.3, 0.3, 0.6])
    kinds = started(800, MUJOCO, "env/terrain=mixed", "+env.terrain.odds.steps=3")[0].terrain.kind
    assert np.bincount(kinds) / 800 == pytest.approx([0.2, 0.2, 0.6], abs=0.05)


def test_flat_ground_adds_no_key_to_a_config():
    composer = Composer()
    assert "terrain" not in composer.resolve(composer.compose(["env=a1", "env/terrain=flat"]))["env"]


@on_each_engine
@pytest.mark.parametrize("name", ["a1", "minitaur"])
def test_a_robot_starts_just_clear_of_any_ground(engine, name):
    more = ["env/randomisers=[start]"] * (name == "a1")
    env, _ = started(2, engine, "env/terrain=mixed", *more, name=name)
    for seed in range(0, 12, 2):
        env.reset(np.arange(2), [seed, seed + 1])
        env.simulation.driver.drive(np.tile(env.robot.rest, (2, 1)), 1)
        assert not env.engine.contacts().force.any()
        touched = np.zeros(2, bool)
        for _ in range(round(0.2 / env.robot.physics.time_step)):
            env.simulation.driver.drive(np.tile(env.robot.rest, (2, 1)), 1)
            touched |= env.engine.contacts().force.any(axis=(1, 2))
        assert touched.all()


@pytest.mark.parametrize(
    ("count", "settings"), [(400, ()), (100, ("env.terrain.step=0.2", "env.terrain.scale=0.4"))]
)
def test_no_start_has_a_leg_inside_a_stair(count, settings):
    env, _ = started(count, MUJOCO, "env/terrain=steps", *settings)
    env.simulation.driver.drive(np.tile(env.robot.rest, (count, 1)), 1)
    assert not env.engine.contacts().peak.any()


@on_each_engine
def test_a_robot_that_stands_on_a_slope_is_measured_as_on_level_ground(engine):
    sensors = "env/sensors=[height_scan,range_scan]", "env.sensors.range_scan.columns=1"
    settings = (
        engine,
        *sensors,
        "env.physics.friction=4",
        "env/randomisers=[]",
        "env.task.endings.tilted.angle=0.15",
    )
    states = []
    for terrain in ("flat", "slopes"):
        env, _ = started(1, *settings, f"env/terrain={terrain}", seeds=[0])
        for _ in range(20):
            seen, _, ended, _ = env.step(np.zeros((1, 12)))
        states.append((env._state, seen))
    (level, seen_level), (sloping, seen) = states
    assert sloping.rotation[0, 2, 2] == pytest.approx(1.09**-0.5, abs=0.02)
    assert sloping.upright > 0.995 and not ended
    assert sloping.foot_contacts.all() and not sloping.body_contacts
    assert sloping.foot_heights == pytest.approx(0, abs=0.003)
    assert sloping.height == pytest.approx(level.height * 1.09**0.5, abs=0.015)
    assert seen["range_scan"] == pytest.approx(seen_level["range_scan"], abs=0.05)

    assert seen_level["height_scan"] == pytest.approx(env.robot.start[2] - level.height[0], abs=1e-6)
    scan, (roll, pitch, _) = seen["height_scan"].reshape(9, 5), sloping.roll_pitch_yaw[0]
    ahead, left = (scan[3, 2] - scan[5, 2]) / 0.4, (scan[4, 1] - scan[4, 3]) / 0.5
    assert np.array([ahead, left]) / env.robot.size == pytest.approx((-np.tan(pitch), np.tan(roll)), abs=0.05)


@on_each_engine
def test_an_episode_on_terrain_depends_on_its_seed_alone(engine):
    actions = np.random.default_rng(0).uniform(-1, 1, (12, 1, 12))
    (fresh, _), (used, _) = (started(n, engine, "env/terrain=mixed", "env/sensors=[full]") for n in (1, 2))
    for seed in range(4):
        used.reset(np.arange(2), [seed + 9, seed + 20])
        used.step(np.ones((2, 12)))
        fresh.reset(np.array([0]), [seed]), used.reset(np.array([1]), [seed])
        for action in actions:
            alone, beside = fresh.step(action), used.step(np.repeat(action, 2, axis=0))
        assert alone[1][0] == beside[1][1]
        assert all((alone[0][name][0] == beside[0][name][1]).all() for name in alone[0])


def test_feet_by_a_step_are_measured_from_the_ground_under_each():
    """The robot faces up the stairs, with its front feet 5 cm short of the first step."""
    scan = "env.sensors.height_scan={around:feet,rows:3,columns:1,length:0.3}"
    env, _ = started(
        1,
        MUJOCO,
        "env/terrain=steps",
        "env/sensors=[height_scan]",
        scan,
        "env/task=joystick",
        "env.task.standing=0",
    )
    env.engine.set_ground(0, (0.183 + 0.05 - 0.6, -2.4, 0))
    place(env.engine, env.robot.start, np.eye(3), env.robot.pose)
    for _ in range(6):
        seen = env.step(np.zeros((1, 12)))[0]["height_scan"].reshape(4, 3)
    front, state = np.array([name.startswith("F") for name in env.robot.feet]), env._state
    assert seen == pytest.approx(np.outer(front, (0.1, 0, 0)), abs=0.003)
    assert state.swing[0, front].max() > 0.5
    top = 0.15 * env.robot.legs.length
    assert SwingHeight()(state) == pytest.approx((state.swing * (top + 0.1 * front)).mean() / top, abs=0.02)


def test_terrain_is_drawn():
    frames = []
    for terrain in ("steps", "slopes"):
        env, _ = started(1, MUJOCO, f"env/terrain={terrain}", "+env.camera={width:32,height:32,pitch:-60}")
        env.render_mode = "rgb_array"
        frames.append(env.render())
        assert (frames[-1].min(axis=2) < 255).all()  # The sky is white.
    assert (frames[0] != frames[1]).mean() > 0.5


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [(ARM, "env.terrain.seed=1", "fixed base"), ("a1", "env.terrain.scale=0.1", r"Set it to 0\.2\d or more")],
)
def test_terrain_that_does_not_suit_the_robot_is_refused(name, override, message):
    with pytest.raises(UserError, match=message):
        robots(1, name, "env/terrain=rough", override)
