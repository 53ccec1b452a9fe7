"""Rewards, endings, commands and randomisers."""

import numpy as np
import pytest
from robot_kit import ARM, QUADRUPED, launch, on_each_engine, play, random_actions, robot

from rl_lab.core.errors import UserError
from rl_lab.robots.robot import MODELS


def throw(env, velocity=(0, 0, 0), turn=(0, 0, 0)):
    """One step of a robot that floats at its starting point."""
    launch(env, velocity, turn)
    return env.step(np.zeros(env.action_space.shape))


def test_each_term_is_weighted_per_second_and_logged_apart():
    aloft = ("env.physics.gravity=0", "env.robot.height=1")
    env = robot(QUADRUPED, "env/task=walk", *aloft, "env.task.rewards.action_change=null")
    _, reward, ended, _, info = throw(env, (0.5, 0, 0), (0.2, 0, 0.3))
    rewards = {
        "reward/speed": 20 * 0.5 * 0.05,
        "reward/alive": 5 * 0.05,
        "reward/heading": -5 * 0.3**2 * 0.05,
        "reward/tilt": -60 * 0.2**2 * 0.05,
        "reward/bounce": 0,
        "reward/body_contacts": 0,
        "reward/foot_slip": 0,
        "reward/tilted": 0,
        "reward/low": 0,
    }
    others = {"ending/tilted": 0, "ending/low": 0, "ending/diverged": 0, "distance": 0.025, "seconds": 0.05}
    assert info["totals"] == pytest.approx(rewards | others, rel=0.01, abs=1e-6)
    assert (reward, ended) == (pytest.approx(sum(rewards.values()), rel=0.01), False)
    too_fast = throw(env, (1.2, 0, 0.4))[4]["totals"]
    assert too_fast["reward/speed"] == pytest.approx(20 * 0.4 * 0.05, rel=0.02)
    assert too_fast["reward/bounce"] == pytest.approx(-10 * 0.4**2 * 0.05, rel=0.02)


@on_each_engine
def test_feet_slip_on_ice_but_rolling_wheels_do_not(engine):
    ice = robot(QUADRUPED, engine, "env.physics.friction=0")
    ice.reset(seed=0)
    play(ice, np.zeros((20, 8)))
    ice.engine.push((0, 0.5, 0))
    early, late = [ice.step(np.zeros(8))[4]["totals"] for _ in range(10)][4::5]
    assert late["reward/foot_slip"] - early["reward/foot_slip"] == pytest.approx(
        -3 * 4 * 0.5 * 0.25, rel=0.03
    )
    assert late["reward/bounce"] == pytest.approx(early["reward/bounce"], abs=1e-4)

    car = robot(MODELS / "husky/husky.urdf", engine)  # Its wheels take a position action as a speed.
    car.reset(seed=0)
    early, late = [car.step(np.full(4, 0.5))[4]["totals"] for _ in range(40)][19::20]
    assert late["distance"] - early["distance"] == pytest.approx(5 * 0.178, rel=0.05)
    assert late["reward/foot_slip"] - early["reward/foot_slip"] > -3 * 4 * 0.05


def test_the_optional_costs():
    terms = [
        f"+env.task.rewards.{n}._target_=rl_lab.robots.terms.{n}" for n in ("Torque", "Power", "Rocking")
    ]
    env = robot("a1", "env/action=torque", "env.action.scale=0.1", *terms)
    env.reset(seed=0)
    seen, *_, info = env.step([0.5, 0, -1] * 4)
    torques = 3.35 * np.array([0.5, 0, 1] * 4)
    assert [
        info["totals"][f"reward/{name}"] / 0.05 for name in ("Torque", "Power", "Rocking")
    ] == pytest.approx(
        [torques @ torques, torques @ np.abs(seen["motor_velocity"]), seen["imu"][3:5] @ seen["imu"][3:5]],
        rel=1e-4,
    )
    assert info["totals"]["reward/action_change"] == pytest.approx(-4 * 0.05 * 1.25 / 3)


def test_an_ending_is_named_and_paid_once():
    env = robot(QUADRUPED, "env/task=walk", "env.robot.height=1", "env.task.endings.tilted.weight=-7")
    _, reward, ended, truncated, info = throw(env, turn=(0.6, 0, 0))
    totals = info["totals"]
    assert (ended, truncated, totals["ending/tilted"], totals["ending/low"]) == (True, False, 1, 0)
    assert totals["reward/tilted"] == -7
    assert reward == pytest.approx(sum(value for key, value in totals.items() if key.startswith("reward/")))


@on_each_engine
def test_a_limp_robot_collapses_onto_its_body(engine):
    env = robot("a1", engine, "env/action=torque")
    env.reset(seed=0)
    totals = [env.step(np.zeros(12)) for _ in range(30)][-1][4]["totals"]
    assert totals["ending/low"] == 1
    assert totals["reward/body_contacts"] < 0


def test_velocity_is_tracked_in_the_bases_frame():
    fixed = ("env.task.forward=[0.5,0.5]", "env.task.sideways=[0,0]", "env.task.yaw_rate=[0.7,0.7]")
    env = robot(QUADRUPED, "env/task=velocity", "env.physics.gravity=0", "env.robot.height=1", *fixed)
    totals = throw(env, (0, 0.3, 0), (0, 0, np.pi / 2))[4]["totals"]
    assert totals["reward/velocity"] == pytest.approx(20 * 0.05 * np.exp(-((0.2 / 0.4) ** 2)), rel=0.01)
    assert totals["reward/yaw_rate"] == pytest.approx(8 * 0.05 * np.exp(-1), rel=0.01)


def test_commands_change_on_time():
    env = robot("a1", "env/task=velocity", "env.task.every=0.15")
    commands = [env.reset(seed=0)[0]["command"], *(env.step(np.zeros(12))[0]["command"] for _ in range(7))]
    assert np.diff(commands, axis=0).all(axis=1).tolist() == [0, 0, 1, 0, 0, 1, 0]


@on_each_engine
def test_the_arms_goal_is_reached_by_inverse_kinematics(engine):
    ending = "+env.task.endings.there={_target_: rl_lab.robots.terms.Reached, radius: 0.03}"
    env = robot(ARM, engine, "env/task=reach", "env.task.link=tool", "env.robot.motor.kp=300", ending)
    for seed in range(3):
        x, y, z = env.reset(seed=seed)[0]["command"][:3] - [
            0,
            0,
            0.2,
        ]  # The shoulder, in the base link's frame.
        elbow = np.arccos((x * x + y * y + z * z - 0.3**2 - 0.25**2) / (2 * 0.3 * 0.25))
        shoulder = np.arctan2(np.hypot(x, y), z) - np.arctan2(
            0.25 * np.sin(elbow), 0.3 + 0.25 * np.cos(elbow)
        )
        action = [np.arctan2(y, x) / np.pi, (shoulder - 0.7) / 0.7, elbow - 1]
        steps = [env.step(action) for _ in range(40)]
        assert not steps[0][2]
        assert steps[-1][2]
        assert steps[-1][4]["totals"]["goal_distance"] < 0.01


def test_a_point_off_a_turning_links_axis_is_what_reaches():
    env = robot(ARM, "env/task=reach", "env.task.link=turret", "env.task.point=[0.3,0,0.1]")
    goal, way = env.reset(seed=0)[0]["command"].reshape(2, 3)
    assert (np.hypot(*goal[:2]), goal[2]) == pytest.approx((0.3, 0.2))
    np.testing.assert_allclose(goal - way, [0.3, 0, 0.2], atol=1e-6)


def test_mass_and_friction_are_redrawn_without_drifting():
    env, masses, frictions = robot("a1", "env.physics.friction=0.8"), [], []
    for seed in range(200):
        env.reset(seed=seed)
        masses.append(env.engine.parameters.mass_factors[0].copy())
        frictions.append(env.engine.parameters.ground_friction[0])
    np.testing.assert_allclose(np.min(masses, axis=0), 0.8, atol=0.02)
    np.testing.assert_allclose(np.max(masses, axis=0), 1.2, atol=0.02)
    assert (min(frictions), max(frictions)) == pytest.approx((0.6, 1.0), abs=0.02)
    assert abs(np.corrcoef(np.transpose(masses))[0, 1]) < 0.2


@on_each_engine
def test_a_new_mass_leaves_a_fixed_base_fixed(engine):
    env = robot(
        ARM,
        engine,
        "env/sensors=[base_pose]",
        "env/randomisers=[mass,pushes]",
        "env.randomisers.pushes.every=0.1",
    )
    start = env.reset(seed=0)[0]["base_pose"]
    assert all((env.step(action)[0]["base_pose"] == start).all() for action in random_actions(env, 10))


@on_each_engine
def test_pushes_are_horizontal_bounded_and_spaced(engine):
    floating = (engine, "env.physics.gravity=0", "env.robot.height=1", "env/sensors=[base_velocity]")
    env = robot(QUADRUPED, *floating, "env/randomisers=[pushes]", "env.randomisers.pushes.every=0.5")
    env.reset(seed=0)
    changes = np.diff([env.step(np.zeros(8))[0]["base_velocity"] for _ in range(200)], axis=0)
    sizes = np.linalg.norm(changes, axis=1)
    assert 15 <= (sizes > 0.01).sum() <= 23
    assert 0.3 < sizes.max() < 0.51
    assert np.abs(changes[:, 2]).max() < 0.01


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env/task=walk"], "fixed base cannot walk"),
        (["env/task=reach", "env.task.link=pedestal"], "env.task.link=pedestal: no actuated joint moves"),
        (
            ["env.task.fixed.link=turret", "env.task.fixed.point=[0,0,1]"],
            "env.task.fixed.link=turret: no actuated joint moves",
        ),
        (
            ["env/task=reach", "+env.task.rewards.v._target_=rl_lab.robots.terms.TrackVelocity"],
            "v: it needs",
        ),
        (
            ["env/task=reach", "+env.task.rewards.v._target_=rl_lab.robots.terms.Low"],
            "subclass of .*Reward",
        ),
        (
            ["env/randomisers=[mass]", "env.randomisers.mass.range=[2,1]"],
            r"mass.range=\[2, 1\].*lower number",
        ),
    ],
)
def test_refusals(overrides, message):
    with pytest.raises(UserError, match=message):
        robot(ARM, *overrides)
