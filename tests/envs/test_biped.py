"""Two legs: their guesses, their symmetry, the simplified body and the recipe."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from lab_kit import assert_same_run, rows, tiny
from robot_kit import ENGINES, EXAMPLES, QUADRUPED, robots
from scipy.spatial.transform import Rotation

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs.load import load_policy
from rl_lab.core.errors import UserError
from rl_lab.physics import mechanics
from rl_lab.physics.engine import Physics
from rl_lab.robots import gait
from rl_lab.robots.robot import PACKAGED_MODELS, Robot
from rl_lab.runtime.upgrade.format_2_to_3.robot_guesses import keep_as_trained

BIPED = PACKAGED_MODELS["biped.urdf"]
MUJOCO = ENGINES[1]
WALKING = (
    *(
        MUJOCO,
        "env/task=biped",
        "env.action.repeat=8",
        "env.action.low_pass=null",
        "env.physics.friction=1.6",
    ),
    *("env.robot.joints=legs", "env.robot.other_joints=hold", "env.robot.travel=0.7"),
)
SIMPLIFIED = "+env.curriculum.simplified.time_step=auto"
SHORT_RUN = [
    *("experiment=biped", "log_every=96", "eval.every=96", "eval.episodes=1", "env.num_envs=4"),
    *("env.max_episode_steps=10", "algorithm.rollout_steps=32", "algorithm.batch_size=32"),
    *("algorithm.guide_steps=32", "model.policy.hidden=[9]", "model.critic.hidden=[8]"),
    *("algorithm.final_lr_fraction=1", "algorithm.final_std_fraction=1"),
]


def edited(tmp_path, old, new):
    text = BIPED.read_text()
    assert old in text
    (tmp_path / "edited.urdf").write_text(text.replace(old, new))
    return tmp_path / "edited.urdf"


@pytest.fixture(scope="module")
def biped():
    return Robot(Physics(), BIPED)


def by_name(robot, values):
    return dict(zip(robot.joint_names, values.tolist(), strict=True))


def test_its_knees_are_bent_with_its_soles_level_and_under_its_weight(biped):
    rest = by_name(biped, biped.rest)
    assert rest["left_knee"] == rest["right_knee"] == 0.6
    assert rest["left_hip_pitch"] + rest["left_knee"] + rest["left_ankle_pitch"] == pytest.approx(0, abs=2e-3)
    frames = biped.description.forward_kinematics(biped.pose)
    middle_of_sole = frames[biped.links["left_foot"], 0, 3] + 0.02
    assert mechanics.centre_of_mass(biped.description, frames)[0] == pytest.approx(middle_of_sole, abs=0.005)


def test_a_knee_bends_the_way_that_its_limits_allow(tmp_path):
    bird = Robot(Physics(), edited(tmp_path, 'lower="0" upper="2.3"', 'lower="-2.3" upper="0"'))
    assert by_name(bird, bird.rest)["left_knee"] == -0.6


def test_gains_differ_down_a_leg_and_are_equal_left_and_right(biped):
    kp = by_name(biped, biped.motor.kp)
    # The G1 weighs 327 N, has legs of 0.825 m, and is deployed with 100, 150 and 40.
    like_g1 = 9.81 * 10 * biped.legs.length / (327 * 0.825) * np.array([100, 150, 40])
    assert [kp["left_hip_roll"], kp["left_knee"], kp["left_ankle_pitch"]] == pytest.approx(like_g1, rel=0.05)
    for gains in (biped.motor.kp, biped.motor.kd):
        assert gains[:7].tolist() == gains[7:].tolist()


def test_a_stored_run_keeps_its_straight_legs_and_its_one_gain(biped):
    robot = {"_target_": "rl_lab.robots.robot.Robot", "pose": None}
    keep_as_trained(BIPED, robot, {})
    assert robot["pose"]["left_hip_pitch"] == robot["pose"]["left_knee"] == 0
    assert robot["motor"]["kp"][:6] == pytest.approx([2 * 9.81 * 10 * biped.legs.length] * 6, rel=0.05)


def test_placeholder_limits_are_named_until_keys_replace_them(tmp_path, biped):
    old, new = (
        'lower="0" upper="2.3" effort="25" velocity="25"',
        'lower="-10" upper="10" effort="1000" velocity="1e3"',
    )
    notes = "\n".join(Robot(Physics(), path := edited(tmp_path, old, new)).description.notes)
    for limit in ("1000 N·m", "-10 to 10 rad", "1000 rad/s"):
        assert f"{limit} looks like a placeholder: left_knee, right_knee." in notes
    keys = "env.robot.limits={*knee:[0,2]}", "env.robot.motor.max_torque=20", "+env.robot.speed_limit=20"
    assert robots(1, path, MUJOCO, *keys).robot.description.notes == biped.description.notes == ()


def test_only_training_takes_the_simplified_body_and_is_told_so(caplog):
    with caplog.at_level(logging.INFO):
        env = robots(1, "biped", *WALKING, SIMPLIFIED)
    assert "a time step of 0.02 s, not 0.005; collisions only at its feet" in caplog.text
    assert (env.engine.physics.time_step, len(env.engine.body.description.movable)) == (0.005, 14)
    env.set_stages(np.arange(1), [[0]])
    body = env.engine.body.description
    assert (env.engine.physics.time_step, len(body.movable), env.simulation.period) == (0.02, 14, 0.04)
    assert [link.name for link in body.links if link.collisions] == ["left_foot", "right_foot"]
    assert body.mass == pytest.approx(10)


def test_the_simplified_body_starts_on_uneven_ground():
    env = robots(2, "biped", *WALKING, SIMPLIFIED, "env/terrain=rough")
    env.set_stages(np.arange(2), [[0], [0]])
    env.reset(np.arange(2), [0, 1])
    for _ in range(4):
        assert not env.step(np.zeros((2, 12)))[2].any()
    assert env.robot_state().foot_contacts.any(axis=1).all()


def test_commands_scale_with_the_root_of_the_legs_length(biped):
    quarter = f"env.task.leg_length={4 * biped.legs.length}"
    ranges = robots(1, "biped", *WALKING, quarter).task.velocity.ranges
    assert ranges == {"forward": (-0.4, 0.4), "sideways": (-0.2, 0.2), "yaw_rate": (-1.6, 1.6)}


def test_a_flat_foot_is_as_high_as_its_lowest_corner_and_may_not_cross_the_other():
    env = robots(1, "biped", *WALKING)
    env.reset(np.arange(1), [0])
    state = env.simulation.reset(np.arange(1))
    assert gait.FeetTogether()(state) == 0 and gait.FootTwist()(state) == pytest.approx(0, abs=1e-6)
    position, rotation = state.links.position.copy(), state.links.rotation.copy()
    position[0, 1:3, 1:] = (0, 0.5), (0, 0.5)
    rotation[0, 1] = Rotation.from_euler("y", 0.3).as_matrix()
    state = replace(state, links=state.links._replace(position=position, rotation=rotation))
    toe = 0.5 - 0.09 * np.sin(0.3) - 0.04 * np.cos(0.3)
    assert state.foot_heights[0] == pytest.approx([toe, 0.46], abs=1e-3)
    assert gait.FeetTogether()(state) == pytest.approx(1, abs=0.05)
    assert gait.FootTwist()(state) == pytest.approx(0.3**2 / 2, rel=0.02)


def test_the_reference_walk_balances_and_goes_where_it_is_told():
    ahead = "env.task.forward=[0.4,0.4]", "env.task.sideways=[0,0]", "env.task.yaw_rate=[0,0]"
    env = robots(1, "biped", *WALKING, *ahead, "env.task.standing=0", "env/sensors=[reference_walk]")
    observation = env.reset(np.arange(1), [0])
    for _ in range(100):
        observation, _, terminated, _ = env.step(observation["reference_walk"])
        assert not terminated
    assert env.robot_state().position[0, 0] == pytest.approx(4 * 0.4 * (0.59 / 0.825) ** 0.5, rel=0.4)


EVERY_SENSOR = (
    "env/sensors=[motor_angle,motor_velocity,motor_torque,imu,projected_gravity,base_velocity,base_pose,"
    "accelerometer,foot_position,foot_contact,last_action,command,height_scan,range_scan]"
)


@pytest.mark.parametrize("name", ["biped", EXAMPLES / "dog.urdf"], ids=["biped", "dog"])
def test_mirrored_actions_give_the_mirrored_readings(name):
    keys = MUJOCO, EVERY_SENSOR, "env/task=velocity", "env.sensors.height_scan.around=feet"
    env = robots(2, name, *keys, "env.sensors.motor_angle.history=2", "env.action.repeat=4")
    env.reset(np.arange(2), [0, 0])
    mirrors, action_mirror = env.mirrors()
    for action in np.random.default_rng(0).uniform(-1, 1, (4, *env.action_space.shape)):
        observation = env.step(np.array([action, action_mirror(action)]))[0]
    assert mirrors.pop("command")(np.ones(3)).tolist() == [1, -1, -1]
    for sensor, mirror in mirrors.items():
        one, other = observation[sensor]
        np.testing.assert_allclose(mirror(one), other, atol=0.01 * np.abs(one).max() + 1e-4, err_msg=sensor)


@pytest.mark.parametrize(("phases", "sign"), [("null", -1), ("[0,0]", 1)])
def test_the_mirrored_clock_is_half_a_cycle_on_if_the_feet_alternate(phases, sign):
    env = robots(1, "biped", *WALKING, "env/sensors=[clock]", f"env.task.gait_phases={phases}")
    assert env.mirrors()[0]["clock"](np.array([0.6, 0.8])).tolist() == [0.6 * sign, 0.8 * sign]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["env=pendulum"], "only a robot has"),
        (["env=biped", "env.robot.joints=[left_knee]"], "no actuated joint is the mirror image of left_knee"),
        (["env=biped", "+env.robot.travel.left_knee=0.1"], "travel differs left and right"),
        (["env=biped", "model/preprocessor=gru"], "cannot mirror a model/preprocessor"),
        (["env=urdf", f"env.urdf={QUADRUPED}", "env.robot.fixed_base=true"], "base is fixed"),
    ],
)
def test_what_has_no_mirror_image_is_refused(overrides, cause, here):
    with pytest.raises(UserError, match=f"{cause}.*algorithm.symmetric=false"):
        rl_lab.train(tiny(*overrides, "algorithm.symmetric=true", algorithm="ppo"))


def test_a_guide_must_be_observed(here):
    with pytest.raises(UserError, match=r"algorithm.guide=walk: the observation has no"):
        rl_lab.train(tiny("algorithm.guide=walk", algorithm="ppo"))


def test_the_recipe_trains_a_symmetric_policy_and_resumes_exactly(here):
    run = rl_lab.train([*SHORT_RUN, "steps=192", "hydra.run.dir=whole"])
    policy = load_policy(run)
    env = robots(1, "biped", *WALKING, "env/sensors=[motor_angle]")
    # Written out, and not taken from the env: yaw and roll joints reverse.
    source, sign = np.roll(np.arange(12), 6), np.tile([-1, -1, 1, 1, 1, -1], 2)
    assert env.mirrors()[1](np.arange(12.0)).tolist() == (sign * source).tolist()
    signs = {"base_velocity": [1, -1, 1], "projected_gravity": [1, -1, 1], "imu": [-1, 1, -1]}
    signs |= {"clock": [-1, -1], "command": [1, -1, -1]}
    seen = np.random.default_rng(0).normal(0, 0.3, (2, policy.codec.observations.policy_size))
    for part in policy.codec.observations.visible:
        one = seen[0, part.start : part.stop]
        seen[1, part.start : part.stop] = one * signs[part.name] if part.name in signs else sign * one[source]
    one, other = policy.actor(torch.tensor(seen, dtype=torch.float32)).mean.detach().numpy()
    assert np.abs(one).max() > 0.01
    np.testing.assert_allclose(sign * one[source], other, atol=1e-5)

    cut = rl_lab.train([*SHORT_RUN, "steps=96", "hydra.run.dir=cut"])
    assert cli.run(["resume", str(cut), "steps=192"]) == 0
    assert_same_run(run, cut)
    assert ["train/imitation_loss" in row for row in rows(run) if "train/critic_loss" in row] == [True, False]

    tuned = rl_lab.train([*SHORT_RUN, "steps=96", f"init={run}", "hydra.run.dir=tuned"])
    assert not any("train/imitation_loss" in row for row in rows(tuned))


def test_a_lopsided_policy_is_not_made_symmetric_by_init(here):
    run = rl_lab.train(tiny("steps=32", "env.max_episode_steps=4", env="biped", algorithm="ppo"))
    with pytest.raises(UserError, match="do not treat left and right alike"):
        rl_lab.train(tiny(f"init={run}", "algorithm.symmetric=true", env="biped", algorithm="ppo"))
