"""Motors and what a URDF says of its joints, against mechanics worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from physics_kit import STEP, UPRIGHT, G, joint, link, place, spinner, start, trace, vary
from pytest import approx

from rl_lab.physics.engine import Physics

bases = pytest.mark.parametrize("fixed_base", [True, False], ids=["fixed", "floating"])


def limit(velocity=1000, lower=-1000, upper=1000):
    return f'<limit lower="{lower}" upper="{upper}" effort="100" velocity="{velocity}"/>'


def level_bar(engine, mass=1.0, extra=""):
    """Gravity turns it forwards with mass * G * 0.2, and its inertia about the joint is mass * 0.05."""
    bar = link("bar", mass, [0.01 * mass] * 3, centre="0.2 0 0")
    return start(engine, link("post"), bar, joint("post", "bar", axis="0 1 0", extra=extra))


def with_armature(rig, armature, gravity=G):
    description = rig.body.description
    joints = tuple(replace(each, armature=armature) for each in description.joints)
    built = type(rig)(
        replace(rig.body, description=replace(description, joints=joints)), Physics(gravity=gravity), 1
    )
    place(built, (0, 0, 1000), UPRIGHT, 0.0)
    return built


@bases
def test_torque_accelerates_the_files_inertia_and_nothing_drags(engine, fixed_base):
    wheel = spinner(engine, inertia=0.05, fixed_base=fixed_base)
    wheel.step(100, torque=2.0)
    assert wheel.joints().velocity == approx(2.0 * 0.5 / 0.05, rel=1e-5)
    assert wheel.joints().torque == approx(2.0)
    wheel.step(400)
    assert wheel.joints().velocity == approx(20.0, rel=1e-5)


def test_a_turned_inertial_frame_counts(engine):
    # Rolled by 30°, the moment about z is yy sin² + zz cos². The offset adds m r².
    wheel = link("wheel", 2.0, (0.04, 0.02, 0.05), centre="0.1 0 0", rpy=f"{np.pi / 6} 0 0")
    rig = start(engine, link("base"), wheel, joint("base", "wheel"))
    rig.step(10, torque=1.0)
    assert rig.joints().velocity == approx(10 * STEP / (0.02 / 4 + 0.05 * 3 / 4 + 2.0 * 0.01))


def test_a_pendulum_has_its_period(engine):
    bob = link("bob", 1.0, [0.01] * 3, centre="0 0 -0.3")
    rig = start(engine, link("post"), bob, joint("post", "bob", axis="0 1 0"), pose=0.05)
    frequency = np.sqrt(G * 0.3 / (0.01 + 0.3**2))
    assert trace(rig, 500)[0, :, 0] == approx(0.05 * np.cos(frequency * STEP * np.arange(1.5, 501)), abs=2e-4)


def test_a_slider_carries_its_weight_with_mass_factors(engine):
    parts = link("post"), link("lift", 2.0), joint("post", "lift", "prismatic", extra=limit())
    rig = start(engine, *parts, copies=2)
    vary(rig, mass_factors=[[1.0, 1.0], [1.0, 1.5]])
    rig.set_gains(1000.0, 100.0, 100.0)
    rig.step(400)
    assert rig.joints().torque[:, 0] == approx([2 * G, 3 * G], rel=1e-4)
    assert rig.joints().position[:, 0] == approx([-2 * G / 1000, -3 * G / 1000], rel=1e-4)


def test_mass_factors_scale_inertia_from_the_nominal_value(engine):
    wheel = spinner(engine, inertia=0.05)
    for factor in (3.0, 2.0):
        vary(wheel, mass_factors=[[1.0, factor]])
    wheel.step(10, torque=1.0)
    assert wheel.joints().velocity == approx(10 * STEP / 0.1)


@bases
def test_a_servo_is_a_damped_oscillator(engine, fixed_base):
    wheel = spinner(engine, inertia=0.5, fixed_base=fixed_base)
    wheel.set_gains(20.0, 1.0, 100.0)
    time, decay = STEP * np.arange(1, 301), 1.0 / (2 * 0.5)
    turn = np.sqrt(20.0 / 0.5 - decay**2)
    expected = 1 - np.exp(-decay * time) * (np.cos(turn * time) + decay / turn * np.sin(turn * time))
    assert trace(wheel, 300, position=1.0)[0, :, 0] == approx(expected, abs=0.025)


@bases
@pytest.mark.parametrize("inertia", [1e-6, 1e-4, 3e-3, 1e-2])
@pytest.mark.parametrize("max_torque", [0.5, 8.0, 100.0])
def test_a_servo_settles_however_light_its_link(engine, fixed_base, inertia, max_torque):
    wheel = spinner(engine, inertia, fixed_base=fixed_base)
    wheel.set_gains(20.0, 2.0, max_torque)
    position, velocity, torque = trace(wheel, 400, position=1.0)
    assert position[-1] == approx(1.0, abs=1e-3) and abs(velocity[-20:]).max() < 1e-2
    # The damping cancels the spring at kp / kd = 10 rad/s for each radian to go.
    assert velocity.max() < 10.5 and abs(torque).max() <= max_torque + 1e-9


@bases
@pytest.mark.parametrize("inertia", [1e-5, 5e-3, 0.05])
def test_a_velocity_target_is_reached_against_damping(engine, fixed_base, inertia):
    wheel = spinner(engine, inertia, '<dynamics damping="0.1"/>', fixed_base=fixed_base)
    wheel.set_gains(0.0, 1.9, 3.0)
    _, velocity, torque = trace(wheel, 300, velocity=10.0)
    assert velocity[-20:] == approx(10.0 * 1.9 / 2.0, rel=1e-3)
    assert torque[-20:] == approx(0.95, rel=1e-2)


def test_a_motor_that_is_too_weak_gives_its_limit(engine):
    rig = level_bar(engine, extra='<dynamics damping="0.3"/>')
    rig.set_gains(100.0, 1.0, 1.0)
    rig.step(1200)
    assert rig.joints().torque == approx(-1.0)
    assert rig.joints().position == approx(np.arccos(1.0 / (G * 0.2)), abs=1e-3)


@bases
@pytest.mark.parametrize(
    ("kind", "inertia", "armature"),
    [("revolute", 0.005, 0.0), ("revolute", 0.005, 0.002), ("revolute", 0.005, 5.0), ("prismatic", 1.0, 0.5)],
)
def test_a_saturated_motor_moves_the_link_and_its_armature_alone(engine, fixed_base, kind, inertia, armature):
    wheel = with_armature(spinner(engine, inertia, limit(), kind, fixed_base), armature, gravity=0.0)
    for kd in (0.0, 1e-9, 0.1, 4.0, 1000.0):
        wheel.set_gains(100.0, kd, 0.05)
        place(wheel, (0, 0, 1000), UPRIGHT, 0.0)
        wheel.step(10, position=10.0)
        assert wheel.joints().velocity == approx(0.05 * 10 * STEP / (inertia + armature), rel=1e-3)
        assert wheel.joints().torque == approx(0.05)


@bases
def test_a_saturated_motor_still_works_against_the_joints_damping(engine, fixed_base):
    wheel = spinner(engine, 1e-4, '<dynamics damping="0.5"/>', fixed_base=fixed_base)
    wheel.set_gains(100.0, 4.0, 1.0)
    assert trace(wheel, 10, position=10.0)[1, 2:] == approx(1.0 / 0.5, rel=1e-2)


@bases
@pytest.mark.parametrize("armature", [0.01, 0.49])
def test_armature_adds_to_a_servos_inertia_but_has_no_weight(engine, fixed_base, armature):
    geared = with_armature(spinner(engine, 0.5 - armature, fixed_base=fixed_base), armature)
    plain = spinner(engine, 0.5, fixed_base=fixed_base)
    for rig in (geared, plain):
        rig.set_gains(20.0, 1.0, 10.0)
    assert trace(geared, 100, position=1.0) == approx(trace(plain, 100, position=1.0), abs=0.02)
    bar = with_armature(level_bar(engine), armature)
    assert trace(bar, 1)[1] == approx(STEP * G * 0.2 / (0.05 + armature), rel=1e-3)


def test_a_law_of_ones_own_runs_in_every_step(engine):
    wheel = spinner(engine, inertia=0.05)
    wheel.step(20, law=lambda q, v: 0.5 * (4.0 - v))
    # Each step closes a share of 0.5 * STEP / 0.05 of the gap.
    assert wheel.joints().velocity == approx(4.0 * (1 - 0.95**20))
    assert wheel.joints().torque == approx(2.0 * 0.95**19)
    assert wheel.links([1]).angular_velocity[0, 0, 2] == approx(4.0 * (1 - 0.95**20))


def test_gains_can_change_within_an_episode(engine):
    wheel = spinner(engine, inertia=0.05)
    wheel.step(50, torque=1.0)
    wheel.set_gains(0.0, 4.0, 100.0)
    assert trace(wheel, 5, velocity=5.0)[1] == approx(5.0)


@bases
def test_damping_slows_a_wheel_exponentially(engine, fixed_base):
    wheel = spinner(engine, 0.05, '<dynamics damping="0.05"/>', fixed_base=fixed_base)
    wheel.step(20, torque=5.0)
    before = wheel.joints().velocity
    wheel.step(200)
    assert wheel.joints().velocity == approx(before * np.exp(-1.0), rel=5e-3)


@pytest.mark.parametrize("damping", [0.1, 10.0, 1e4])
def test_stiff_damping_lets_a_light_link_creep(engine, damping):
    rig = level_bar(engine, mass=1e-3, extra=f'<dynamics damping="{damping}"/>')
    assert trace(rig, 30)[1, 10:] == approx(1e-3 * G * 0.2 / damping, rel=1e-2)


@bases
def test_dry_friction_holds_below_its_torque_and_resists_above(engine, fixed_base):
    wheel = spinner(engine, 0.05, '<dynamics friction="2"/>', fixed_base=fixed_base)
    wheel.step(200, torque=1.9)
    assert wheel.joints().position == approx(0.0, abs=1e-4)
    wheel.step(100, torque=-3.0)
    assert wheel.joints().velocity == approx(-(3.0 - 2.0) * 0.5 / 0.05, rel=1e-3)
    wheel.step(100)  # It stops after 0.25 s.
    assert wheel.joints().velocity == approx(0.0, abs=1e-4)


@bases
@pytest.mark.parametrize("inertia", [1e-4, 0.05])
@pytest.mark.parametrize("gains", [(0.0, 0.0), (200.0, 2.0)], ids=["torque", "position"])
def test_a_joint_keeps_to_its_speed_limit_and_stops(engine, fixed_base, inertia, gains):
    wheel = spinner(engine, inertia, limit(2, -1.0, 0.5), "revolute", fixed_base)
    wheel.set_gains(*gains, 5.0)
    for target, stop in ((5.0, 0.5), (-5.0, -1.0)):
        position, velocity, _ = trace(wheel, 200, position=target, torque=target)
        assert abs(velocity).max() < 2.3 and abs(velocity[20:40]) == approx(2.0, rel=0.15)
        assert position.min() > -1.03 and position.max() < 0.53 and position[-1] == approx(stop, abs=0.02)


def test_a_joint_with_no_speed_limit_has_the_default(engine):
    assert trace(spinner(engine, 0.01), 100, torque=5.0)[1].max() == approx(100.0, rel=1e-3)


def test_a_speed_limit_above_the_default_holds(engine):
    wheel = spinner(engine, 0.01, '<limit effort="10" velocity="150"/>')
    assert trace(wheel, 100, torque=5.0)[1].max() == approx(150.0, rel=1e-3)


def test_speed_limits_hold_along_a_thrashing_arm(engine):
    parts = [link("0")]
    for index in range(1, 7):
        mass = 4.0 / index**2
        parts.append(link(f"{index}", mass, [0.003 * mass] * 3, centre="0.1 0 0"))
        axis = ("0 1 0", "0 0 1", "1 0 0")[index % 3]
        parts.append(joint(f"{index - 1}", f"{index}", "revolute", axis, "0.2 0 0", extra=limit(2.5, -2, 2)))
    arm, rng = start(engine, *parts, height=5), np.random.default_rng(0)
    speeds = [trace(arm, 10, torque=rng.uniform(-1, 1, 6) * (80, 80, 40, 12, 12, 12))[1] for _ in range(30)]
    assert np.abs(speeds).max() < 2.5 * 1.2


@bases
@pytest.mark.parametrize("multiplier", [1.0, -0.5, 3.0])
def test_a_mimic_follows_and_its_leader_carries_it(engine, fixed_base, multiplier):
    mimic = f'<mimic joint="to_a" multiplier="{multiplier}" offset="0.2"/>'
    parts = link("base", 1e5, [1e5] * 3), link("a", moments=[0.02] * 3), link("b", moments=[0.01] * 3)
    joints = joint("base", "a"), joint("base", "b", extra=mimic)
    rig = start(engine, *parts, *joints, fixed_base=fixed_base, height=100)
    position, velocity, _ = trace(rig, 100, torque=(0.1, 0.0))
    assert position[:, 1] == approx(multiplier * position[:, 0] + 0.2, abs=1e-3)
    assert velocity[-1, 0] == approx(0.1 * 0.5 / (0.02 + multiplier**2 * 0.01), rel=1e-2)


def test_a_leader_keeps_to_its_mimics_speed_limit(engine):
    mimic = limit(3) + '<mimic joint="to_a" multiplier="-2"/>'
    joints = joint("base", "a", "revolute", extra=limit(10)), joint("base", "b", "revolute", extra=mimic)
    rig = start(engine, link("base"), link("a"), link("b"), *joints)
    assert trace(rig, 50, torque=(5.0, 0.0))[1, -1] == approx((1.5, -3.0), rel=1e-2)


def test_a_long_chain_hangs_still_and_as_long_as_it_is(engine):
    ball = ['<sphere radius="0.01"/>']
    parts = [link(f"{index}", 0.1, [1e-3] * 3, shapes=ball) for index in range(121)]
    parts += [joint(f"{index}", f"{index + 1}", axis="0 1 0", xyz="0 0 -0.03") for index in range(120)]
    chain = start(engine, *parts, height=5)
    chain.set_gains(5.0, 0.2, 10.0)
    assert not chain.step(5).any()
    assert chain.links([120]).position[0, 0] == approx((0, 0, 5 - 3.6), abs=1e-6)
