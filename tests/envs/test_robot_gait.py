"""Gait terms, their sensors and the locomotion metrics, against values worked out by hand."""

import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from lab_kit import assert_same_run, rows, tiny
from physics_kit import place
from robot_kit import ARM, ENGINES, QUADRUPED, launch, on_each_engine, robot, robots

import rl_lab
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.envs.flat import Episode
from rl_lab.robots import gait
from rl_lab.robots.robot import MODELS
from rl_lab.robots.state import VELOCITY
from rl_lab.robots.tasks.metrics import LocomotionMeter
from rl_lab.runtime.evaluation import summarise

JOYSTICK = ("env/task=joystick", "env/randomisers=[]", "env.task.standing=0", "env.task.gait_frequency=2.5")
LEG = 0.08505 + 0.2 + 0.2
"""The A1's hip, thigh and calf."""
STILL = np.zeros(12)


@pytest.fixture(scope="module")
def standing():
    """A batch of one A1, at 20 Hz."""
    env = robots(1, "a1", ENGINES[1], *JOYSTICK)
    env.reset(np.arange(1), [0])
    return env.simulation.reset(np.arange(1))


def posed(state, heights=(0, 0, 0, 0), climb=0.0, command=(1, 0, 0), **changes):
    """The state with its feet at these heights, and touching where they are 0."""
    position, velocity = state.links.position.copy(), state.links.velocity.copy()
    position[0, 1:5, 2], velocity[0, 1:5, 2] = np.add(heights, 0.02), climb
    peak = np.zeros_like(state.contacts.peak)
    peak[0, state.robot.foot_links[0], 0] = np.equal(heights, 0)
    links, contacts = (
        state.links._replace(position=position, velocity=velocity),
        state.contacts._replace(peak=peak),
    )
    return replace(
        state, links=links, contacts=contacts, command=np.array([command]), command_names=VELOCITY, **changes
    )


def test_legs_are_measured_and_trot_in_diagonal_pairs():
    legs = (a1 := robot("a1", ENGINES[1]).robot).legs
    assert legs.length == pytest.approx(LEG)
    assert legs.frequency == pytest.approx(0.55 * math.sqrt(9.81 / LEG), abs=0.005)
    offsets = dict(zip(a1.feet, legs.offsets, strict=True))
    assert offsets == {"FL_toe": 0, "RR_toe": 0, "FR_toe": 0.5, "RL_toe": 0.5}


@on_each_engine
@pytest.mark.parametrize("name", ["a1", "minitaur", QUADRUPED], ids=["a1", "minitaur", "example"])
def test_feet_are_at_zero_height_on_the_ground_and_rise_with_the_robot(name, engine):
    env = robots(1, name, engine)
    env.reset(np.arange(1), [0])
    still = np.zeros((1, len(env.action_channels)))
    for _ in range(10):
        env.step(still)
    np.testing.assert_allclose(env._state.foot_heights, 0, atol=0.004)
    env.engine.push((0, 0, 2))
    env.step(still)
    rise = 2 * env.dt - 9.81 * env.dt**2 / 2
    np.testing.assert_allclose(env._state.foot_heights, rise, atol=0.015)


def test_the_clock_terms_follow_the_arcs(standing):
    top = {"time": np.array([0.1])}  # A quarter cycle: FL and RR are in mid-swing.
    right, wrong, down = (0, 0.1 * LEG, 0.1 * LEG, 0), (0.1 * LEG, 0, 0, 0.1 * LEG), (0, 0, 0, 0)
    states = [posed(standing, feet, **top) for feet in (right, down, wrong)]
    states.append(posed(standing, down, command=(0, 0, 0), **top))
    assert [gait.GaitClock()(state)[0] for state in states] == [1, 0.5, 0, 1]
    assert [gait.SwingHeight(height=0.1)(state)[0] for state in states] == pytest.approx([0, 0.5, 1, 0])


def test_a_landing_is_paid_once_for_its_swing_and_its_speed(standing):
    up, down = posed(standing, (0.05, 0, 0, 0), climb=-1.0), posed(standing)
    cycles = 0.05 * 2.5  # In a step.
    for term, earned in ((gait.AirTime(), 3 * cycles - 0.25), (gait.HardLanding(), 1 / (9.81 * LEG))):
        values = [term(state)[0] * cycles for state in (up, up, up, down, down)]
        assert values == pytest.approx([0, 0, 0, earned / 4, 0])
        term(up)
        term.reset(np.arange(1))
        assert term(down) == 0
    term = gait.AirTime()
    assert [term(state)[0] for state in (up, posed(standing, command=(0, 0, 0)))] == [0, 0]


def test_posture_terms(standing):
    a1 = standing.robot
    lower = replace(standing, position=standing.position - (0, 0, 0.1 * LEG))
    assert gait.BaseHeight()(lower) == pytest.approx(0.01)
    assert gait.Pose()(replace(standing, motor_angles=a1.rest[None] + 0.2)) == pytest.approx(0.04)
    angles = a1.rest.copy()
    angles[:2] = a1.upper[0], a1.lower[1] + 0.025 * (a1.upper[1] - a1.lower[1])
    assert gait.JointLimits()(replace(standing, motor_angles=angles[None])) == pytest.approx(1.5)
    moving = {"motor_velocities": np.full((1, 12), -2.0)}
    assert gait.MotionAtRest()(posed(standing, **moving)) == 0
    at_rest = posed(standing, command=(0, 0, 0), **moving)
    assert gait.MotionAtRest()(at_rest) == pytest.approx(2 * math.sqrt(LEG / 9.81))


def test_an_action_costs_only_at_rest(standing):
    for command, cost in (((0, 0, 0), 0.25), ((0, 0, 0.1), 0)):
        state = posed(standing, command=command, action=np.tile([0.5, -0.5], (1, 6)))
        assert gait.ActionAtRest()(state) == pytest.approx([cost])


def test_a_gait_term_needs_feet():
    with pytest.raises(UserError, match=r"rewards\.trot: this robot has no feet"):
        robot(ARM, "env/task=reach", "+env.task.rewards.trot._target_=rl_lab.robots.gait.GaitClock")


@on_each_engine
def test_gravity_ignores_the_heading_and_the_clock_turns(engine):
    env = robot("a1", engine, *JOYSTICK, "env/sensors=[projected_gravity,clock]", "env.physics.gravity=0")
    launch(env, velocity=(0, 0, 0), turn=(0, 0.3, 2.0))
    place(env.engine, (0, 0, 2), env.engine.links([0]).rotation[0, 0], env.robot.pose)
    seen = env.step(STILL)[0]
    np.testing.assert_allclose(seen["projected_gravity"], (math.sin(0.3), 0, -math.cos(0.3)), atol=1e-4)
    np.testing.assert_allclose(seen["clock"], (math.sqrt(0.5),) * 2, atol=1e-6)  # An eighth of a cycle.


def test_a_share_of_commands_is_zero_and_stops_the_clock():
    env = robots(200, "a1", ENGINES[1], "env/task=joystick", "env/sensors=[command,clock]")
    seen = env.reset(np.arange(200), range(200))
    zero = ~seen["command"].any(axis=1)
    assert 10 <= zero.sum() <= 30
    assert (seen["clock"].any(axis=1) == ~zero).all()


def test_the_meter_counts_whole_swings_and_errors(standing):
    meter, behind = LocomotionMeter(1, 4, commanded=True), standing.position - (0.05 * 0.7, 0, 0)
    for height in (
        0.3,
        0,
        0.02,
        0.05,
        0.01,
        0,
        0.01,
        0,
        0.03,
        0,
        0.2,
    ):  # Dropped at first, and aloft at last.
        state = posed(standing, (height, 0, 0, 0), command=(1, 0.4, -0.5), previous_position=behind)
        meter.add(replace(state, world_angular_velocity=np.array([[0, 0, 0.25]])), np.array([False]))
    assert meter.swing_heights[0] == pytest.approx([0.05, 0.01, 0.03])
    assert meter.totals(0) == pytest.approx(
        {
            "velocity_error": 0.5,
            "standing/velocity_error": math.hypot(1, 0.4),
            "yaw_rate_error": 0.75,
            "standing/yaw_rate_error": 0.5,
            "fall_rate": 0,
            "foot_clearance": 0.03,
        }
    )


def test_errors_are_pooled_over_steps_and_clearance_over_swings():
    def episode(length, error, swings):
        names = [kind + name for kind in ("", "standing/") for name in ("velocity_error", "yaw_rate_error")]
        return Episode(0, 0.0, length, dict.fromkeys(names, error) | {"fall_rate": length < 90}, swings)

    means = summarise([episode(10, 1.0, (0.5,)), episode(90, 0.0, (0.01, 0.02))])
    assert [means[f"eval/{name}"] for name in ("velocity_error", "fall_rate", "foot_clearance")] == (
        pytest.approx([0.1, 0.5, 0.02])
    )


@on_each_engine
def test_a_robot_on_its_back_has_fallen_whatever_the_terminations(engine):
    env = robot("a1", engine, "env.task.endings=null")
    env.measure_locomotion()
    for roll, fallen in ((0, 0), (math.pi, 1)):
        launch(env, turn=(roll, 0, 0))
        assert env.step(STILL)[4]["totals"]["fall_rate"] == fallen


def joystick(*more, env="a1"):
    return tiny("experiment=joystick", "env.num_envs=2", "steps=60", *more, algorithm="ppo", env=env)


@on_each_engine
def test_the_recipe_resumes_exactly_and_reports_against_standing_still(here, engine, caplog, capsys):
    terms = [f"+env.task.rewards.{n}._target_=rl_lab.robots.gait.{n}" for n in ("AirTime", "HardLanding")]
    settings = [engine, *terms, "env.task.standing=0", "algorithm.final_lr_fraction=1", "eval.every=20"]
    settings += ["algorithm.final_std_fraction=1"]
    whole = rl_lab.train(joystick(*settings, "hydra.run.dir=whole"))
    assert "no better than standing still: eval/velocity_error" in caplog.text
    cut = rl_lab.train(joystick(*settings, "steps=40", "hydra.run.dir=cut"))
    assert cli.run(["resume", str(cut), "steps=60"]) == 0
    assert_same_run(whole, cut)

    assert cli.run(["eval", str(whole)]) == 0
    assert "standing still" in capsys.readouterr().out
    [summary] = csv.DictReader((whole / "eval/summary.csv").read_text().splitlines())
    last = rows(whole)[-1]
    for name in (
        "velocity_error",
        "yaw_rate_error",
        "fall_rate",
        "foot_clearance",
        "standing/velocity_error",
    ):
        assert float(summary[name]) == pytest.approx(last[f"eval/{name}"], abs=1e-4)
        assert f"rollout/{name}" not in last


def test_exploration_falls_between_rollouts_and_never_within_one(here):
    still = "algorithm.lr=1e-12", "log_every=32", "eval.every=1000", "algorithm.final_std_fraction=0.5"
    logged = rows(rl_lab.train(joystick(*still, "steps=64")))
    entropies = 12 * (np.log([0.25, 0.25 * 0.75]) + 0.5 * np.log(2 * np.pi * np.e))
    assert [row["train/entropy"] for row in logged] == pytest.approx(entropies, abs=1e-4)
    assert max(row["train/approx_kl"] for row in logged) < 1e-6
    with pytest.raises(UserError, match="this policy has no fixed_std"):
        rl_lab.train(tiny("algorithm.final_std_fraction=0.5", algorithm="ppo"))


def test_the_recipe_takes_a_urdf_and_exports_its_clock(here):
    run = rl_lab.train(joystick(f"env.urdf='{QUADRUPED}'", "env.task.gait_frequency=3", env="urdf"))
    assert cli.run(["export", str(run)]) == 0
    assert '"frequency": 3.0' in json.dumps(json.loads((run / "export/policy.json").read_text()))


def test_phases_and_duty_say_when_each_foot_swings():
    walk = "env.task.gait_phases=[0,0.25,0.5,0.75]", "env.task.gait_duty=0.75"
    env = robots(1, "a1", ENGINES[1], *JOYSTICK, *walk)
    env.reset(np.arange(1), [0])
    state = env.simulation.reset(np.arange(1))
    # An eighth of a cycle of 0.4 s is the middle of the first foot's swing.
    swings = [posed(state, time=np.array([seconds])).swing[0] for seconds in (0.05, 0.15, 0.25, 0.35)]
    np.testing.assert_allclose(swings, np.eye(4)[[0, 3, 2, 1]], atol=1e-9)
    with pytest.raises(UserError, match=r"gait_phases=.*one number for each of FR_toe"):
        robots(1, "a1", ENGINES[1], *JOYSTICK, "env.task.gait_phases=[0,0.5]")


def test_a_robot_on_wheels_is_not_asked_to_lift_them():
    env = robots(1, MODELS / "husky/husky.urdf", ENGINES[1], *JOYSTICK)
    env.reset(np.arange(1), [0])
    for _ in range(4):
        env.step(np.zeros((1, 4)))
        assert not env.robot_state().swing.any()
    assert env.robot.guesses["env.task.gait_duty"].value == 1
