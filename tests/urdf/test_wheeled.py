"""Wheeled robots as they are drawn: far from their origin, facing y, on rollers, casters or skids."""

import numpy as np
import pytest
from robot_kit import QUADRUPED, on_each_engine, robot, urdf
from urdf_kit import MOTOR, RADIUS, SKID_CART, body, cart, omni, two_wheeler, wheel

from rl_lab.physics.engine import Physics
from rl_lab.robots.robot import Robot


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "robot.urdf").write_text(text)
        return tmp_path / "robot.urdf"

    return save


def drive(env, action, steps=20):
    """The state after these steps, none of which may end the episode or put the body on the ground."""
    env.reset(seed=0)
    for _ in range(steps):
        assert not env.step(np.array(action, np.float32))[2]
        [state] = env.robot_state().each_copy
        assert not state.trunk_contact and not state.body_contacts
    return state


@on_each_engine
def test_a_spin_on_the_spot_is_no_speed_however_far_the_origin_is(save, engine):
    env = robot(save(cart((0, 2, 0))), engine)
    state = drive(env, [-1, 1, -1, 1])
    assert state.angular_velocity[2] > 0.5 and np.linalg.norm(state.velocity[:2]) < 0.02
    assert env.robot.size == pytest.approx(0.3)
    assert env.robot.describe_frame()["origin"] == [0, 2, 0]


@pytest.mark.parametrize(
    ("centre", "moved"), [((0, 0, 0.05), False), ((0.1, 0, 0), False), ((0.15, 0.1, 0), True)]
)
def test_an_origin_on_the_ground_or_an_axle_stays_but_one_at_a_corner_does_not(save, centre, moved):
    assert ("env.robot.base_frame" in Robot(Physics(), save(cart(centre))).guesses) == moved


@on_each_engine
@pytest.mark.parametrize("axis", [(1, 0, 0), (-1, 0, 0), (1, 1, 0)])
def test_a_cart_goes_along_x_whichever_way_it_is_drawn(save, engine, axis):
    state = drive(robot(save(cart(axis=axis)), engine), [0.5] * 4)
    np.testing.assert_allclose(state.world_velocity, (5 * RADIUS, 0, 0), atol=0.02)


def test_names_tell_the_front_from_the_rear(save):
    names = ("front_1", "rear_1", "front_2", "rear_2")
    turned = Robot(Physics(), save(cart(axis=(1, 0, 0), names=names)))
    assert turned.description.forward_kinematics(turned.pose)[1, 0, 3] == pytest.approx(0.1, abs=1e-6)


def test_a_cart_drawn_with_y_up_stands_on_all_its_wheels(save):
    wheels = [wheel(f"wheel{x}{z}", (x, -0.1, z), (1, 0, 0)) for x in (-0.2, 0.2) for z in (-0.1, 0.1)]
    upright = Robot(Physics(), save(urdf(body(), *wheels)))
    assert upright.wheels.all() and upright.start[2] == pytest.approx(0.152)


def test_a_quadruped_that_faces_y_is_turned(save):
    mount = '<link name="root"/><joint name="mount" type="fixed"><parent link="root"/><child link="{}"/>'
    usual = Robot(Physics(), QUADRUPED)
    mount = mount.format(usual.description.links[0].name) + f'<origin rpy="0 0 {-np.pi / 2}"/></joint>'
    turned = Robot(Physics(), save(QUADRUPED.read_text().replace("</robot>", mount + "</robot>")))
    frames = [each.description.forward_kinematics(each.pose) for each in (usual, turned)]
    np.testing.assert_allclose(frames[1][1:], frames[0], atol=1e-3)


@on_each_engine
def test_an_omni_base_drives_its_hubs_and_may_touch_with_any_roller(save, engine):
    env = robot(save(omni()), engine)
    assert env.robot.joint_names == list(env.robot.feet) == ["hub0", "hub1", "hub2"]
    state = drive(env, [0.3] * 3, steps=40)
    np.testing.assert_allclose(state.motor_angles, 3 * 2.0, rtol=0.15)  # 3 rad/s for 2 s.
    assert abs(state.roll_pitch_yaw[2]) > 0.5


@pytest.mark.parametrize(
    ("swivel", "limit", "trail", "free"),
    [
        ("caster", MOTOR, 0, True),
        ("fork", "", 0.02, True),
        ("fork", "", 0, False),
        ("fork", MOTOR, 0.02, False),
    ],
)
def test_a_caster_takes_no_action_but_steering_does(save, swivel, limit, trail, free):
    fork = wheel(swivel, (-0.2, 0, 0), (0, 0, 1), radius=0.01, limit=limit)
    tail = wheel("tail", (-trail, 0, -0.03), parent=swivel, radius=0.02, limit=limit)
    names = Robot(Physics(), save(two_wheeler(fork, tail))).joint_names
    assert names == (["left", "right"] if free else ["left", "right", swivel, "tail"])


@on_each_engine
def test_resting_on_a_skid_is_no_fall_and_dragging_it_costs_nothing(save, engine):
    state = drive(robot(save(SKID_CART), engine), [0.5, 0.5])
    assert state.roll_pitch_yaw[1] == pytest.approx(-0.005 / 0.2, abs=0.004)
    assert state.foot_slips.max() < 0.02 < state.velocity[0]


def test_the_body_beside_a_skid_is_still_no_support(save):
    built = Robot(Physics(), save(SKID_CART))
    assert built.supports == ["body_skid"]
    assert built.legs.trunk[0] and not built.is_foot[0]


@pytest.mark.parametrize(("centre", "supports"), [((-0.08, 0, -0.02), ["body"]), ((-0.02, 0, 0.1), [])])
def test_a_chassis_is_a_skid_only_if_a_slight_tilt_rests_it_on_the_ground(save, centre, supports):
    assert Robot(Physics(), save(two_wheeler(centre=centre))).supports == supports
