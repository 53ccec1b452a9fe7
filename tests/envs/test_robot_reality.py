"""Randomisers for what a real robot adds, against mechanics worked out by hand."""

import numpy as np
import pytest
import torch
from robot_kit import ARM, ENGINES, joint, link, numbers, on_each_engine, robot, robots, slider, urdf
from scipy.spatial.transform import Rotation

from rl_lab.core.errors import UserError
from rl_lab.core.state import pack, unpack
from rl_lab.envs.codec.spaces import unstack

ALL = "env/randomisers=[mass,action_latency,gains,payload,centre_of_mass,joint_friction,encoder_bias,start]"
STEP, G = 0.005, 9.81


@pytest.fixture
def block(tmp_path):
    """Builds 2 kg on a rail with a 10 N motor, at 20 Hz, under one randomiser."""

    def build(engine, name, *more, **settings):
        (file := tmp_path / "slider.urdf").write_text(slider())
        keys = [f"env.randomisers.{name}.{key}={value}" for key, value in settings.items()]
        env = robot(file, engine, f"env/randomisers=[{name}]", "env.action.low_pass=null", *keys, *more)
        env.reset(seed=0)
        return env

    return build


@pytest.fixture
def box(tmp_path):
    """Builds a floating 3 kg box of 0.4 by 0.4 by 0.1 m, with a 1 kg wheel inside it."""
    hub = joint("axle", "continuous", "box", "wheel", at="0 0 0")
    parts = link("box", 3.0, '<box size="0.4 0.4 0.1"/>'), link("wheel", 1.0, '<sphere radius="0.01"/>'), hub
    (file := tmp_path / "box.urdf").write_text(urdf(*parts))
    return lambda count, *more: robots(count, file, "env.robot.fixed_base=false", "env.robot.feet=[]", *more)


@on_each_engine
@pytest.mark.parametrize("latency", [0.0, 0.015, 0.05, 0.07])
def test_a_force_begins_after_the_action_latency(block, engine, latency):
    env = block(engine, "action_latency", "env/action=torque", range=[latency, latency])
    speeds = [env.step([1.0])[0]["motor_velocity"][0] for _ in range(3)]
    assert speeds == pytest.approx([5 * max(time - latency, 0) for time in (0.05, 0.1, 0.15)], abs=1e-4)


def test_a_delayed_robot_holds_its_pose_until_the_first_action_arrives():
    late = robot(
        "a1", ENGINES[1], "env/randomisers=[action_latency]", "env.randomisers.action_latency.range=[0.1,0.1]"
    )
    prompt = robot("a1", ENGINES[1], "env/randomisers=[]")
    late.reset(seed=0), prompt.reset(seed=0)
    np.testing.assert_array_equal(
        late.step(np.ones(12))[0]["motor_angle"], prompt.step(np.zeros(12))[0]["motor_angle"]
    )


@on_each_engine
def test_gains_scale_the_servos_spring_and_damper(block, engine):
    motor = "env.robot.motor.kp=10", "env.robot.motor.kd=4", "env.robot.travel=0.1"
    env = block(engine, "gains", *motor, kp=[2, 2], kd=[0.5, 0.5])
    position = velocity = 0.0
    for _ in range(50):
        velocity = (2 * velocity + STEP * 20 * (0.1 - position)) / (2 + STEP * 2)
        position += STEP * velocity
    assert [env.step([1.0]) for _ in range(5)][-1][0]["motor_angle"] == pytest.approx(position, rel=0.005)


def test_gains_scale_a_dc_motors_duty_cycle():
    def angles(*overrides):
        env = robot("minitaur", ENGINES[1], *overrides)
        env.reset(seed=0)
        return env.step(np.ones(8))[0]["motor_angle"]

    factors = (
        "env/randomisers=[gains]",
        "env.randomisers.gains.kp=[0.5,0.5]",
        "env.randomisers.gains.kd=[2,2]",
    )
    by_hand = "env/randomisers=[]", "env.robot.motor.kp=0.5", "env.robot.motor.kd=0.04"
    np.testing.assert_allclose(
        angles(*factors, "env.robot.motor.kp=1", "env.robot.motor.kd=0.02"), angles(*by_hand)
    )


@on_each_engine
@pytest.mark.parametrize(("action", "force"), [(0.2, 0), (1.0, 7)])
def test_joint_friction_holds_a_small_force_and_takes_from_a_large_one(block, engine, action, force):
    env = block(engine, "joint_friction", "env/action=torque", range=[0.3, 0.3])
    assert env.step([action])[0]["motor_velocity"] == pytest.approx(force / 2 * 0.05, abs=1e-3)


@on_each_engine
def test_a_biased_encoder_reads_the_target_while_the_joint_is_off_it(block, engine):
    env = block(engine, "encoder_bias", "env.robot.motor.kp=200", "env.robot.motor.kd=40", offset=0.05)
    bias = env.reset(seed=0)[0]["motor_angle"][0]
    assert 1e-3 < abs(bias) <= 0.05 * env.robot.size
    assert [env.step([0.0]) for _ in range(30)][-1][0]["motor_angle"] == pytest.approx(0, abs=1e-5)
    assert env.engine.joints().position[0, 0] == pytest.approx(-bias, abs=1e-5)


def settled(env):
    for _ in range(10):
        env.step(np.zeros((env.num_envs, 1)))
    return env.engine.contacts()


@on_each_engine
def test_the_ground_bears_the_payload_too_and_it_does_not_pile_up(box, engine):
    env = box(1, engine, "env/randomisers=[payload]", "env.randomisers.payload.range=[0.5,0.5]")
    for seed in range(2):
        env.reset(np.arange(1), [seed])
        assert settled(env).force[..., 2].sum() == pytest.approx(6 * G, rel=0.005)


@on_each_engine
def test_the_ground_pushes_under_the_shifted_centre_of_mass(box, engine):
    env = box(2, engine, "env/randomisers=[centre_of_mass]", "env.randomisers.centre_of_mass.shift=0.2")
    for seeds in ([0, 1], [2, 3]):
        env.reset(np.arange(2), seeds)
        shifts = env.engine.parameters.trunk_shift
        assert 0.02 < np.abs(shifts).max() <= 0.2 * 0.4
        np.testing.assert_allclose(settled(env).point[:, 0, :2], 3 / 4 * shifts[:, :2], atol=0.002)
        np.testing.assert_allclose(env.engine.links([0]).position[:, 0], [(0, 0, 0.05)] * 2, atol=0.002)


@on_each_engine
def test_a_random_start_leans_and_moves_just_above_the_ground(box, engine):
    env = box(4, engine, "env/randomisers=[start]", "env/sensors=[motor_angle,accelerometer]")
    seen = env.reset(np.arange(4), range(4))
    position, rotation, velocity, _ = (part[:, 0] for part in env.engine.links([0]))
    np.testing.assert_allclose(position[:, 2] - np.abs(rotation[:, 2]) @ (0.2, 0.2, 0.05), 0.002, atol=1e-6)
    drawn = Rotation.from_matrix(rotation).as_euler("xyz")[:, :2], velocity[:, :2], seen["motor_angle"]
    for values, most in zip(drawn, (0.1, 0.3, 0.25), strict=True):
        assert most / 3 < np.abs(values).max() <= most
    np.testing.assert_allclose(np.linalg.norm(seen["accelerometer"], axis=1), G, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "randomiser", "message"),
    [
        (ARM, "payload", "fixed base"),
        (ARM, "centre_of_mass", "fixed base"),
        ("minitaur", "start", "Set it to 0"),
    ],
)
def test_what_cannot_apply_is_refused(name, randomiser, message):
    with pytest.raises(UserError, match=f"env.randomisers.{randomiser}.*{message}"):
        robot(name, ENGINES[1], f"env/randomisers=[{randomiser}]").reset(seed=0)


def play(env, actions, copy):
    steps = [env.step(np.tile(action, (env.num_envs, 1))) for action in actions]
    return [numbers(unstack(env.observation_space, step[0], copy)) for step in steps]


@on_each_engine
def test_an_episode_follows_from_its_seed_in_any_batch_and_after_any_other(engine):
    actions = np.random.default_rng(0).uniform(-1, 1, (5, 12))
    alone, batch = robots(1, "a1", engine, ALL), robots(2, "a1", engine, ALL)
    alone.reset(np.arange(1), [7])
    batch.reset(np.arange(2), [1, 2])
    play(batch, actions, 0)
    batch.reset(np.array([1]), [7])
    np.testing.assert_array_equal(play(batch, actions, 1), play(alone, actions, 0))


@pytest.mark.parametrize(
    "more", [("a1",), ("minitaur", "env.randomisers.start.joints=0")], ids=["a1", "minitaur"]
)
def test_a_saved_state_goes_on_exactly(more, tmp_path):
    first, second = (robots(2, more[0], ENGINES[1], ALL, *more[1:]) for _ in range(2))
    actions = np.random.default_rng(0).uniform(-1, 1, (6, len(first.action_channels)))
    first.reset(np.arange(2), [1, 2])
    play(first, actions[:3], 0)
    torch.save(pack(first.state_dict()), tmp_path / "state.pt")
    second.reset(np.arange(2), [3, 4])
    second.load_state_dict(unpack(torch.load(tmp_path / "state.pt", weights_only=True)))
    np.testing.assert_array_equal(play(second, actions[3:], 1), play(first, actions[3:], 1))
