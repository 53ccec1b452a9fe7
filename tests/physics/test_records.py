"""An engine applies each env's parameters, and takes a whole state."""

import numpy as np
import pytest
from physics_kit import STEP, describe, joint, link, place, start, trace, vary
from scipy.spatial.transform import Rotation

from rl_lab.physics.engine import Body, Physics, Prop, Scene

BASE, WHEEL = link("base", 1e5, [1e5] * 3), link("wheel", 1.0, [0.05] * 3)


@pytest.mark.parametrize("fixed_base", [True, False])
def test_each_env_has_its_own_armature_damping_and_friction(engine, fixed_base):
    rig = start(engine, BASE, WHEEL, joint("base", "wheel"), fixed_base=fixed_base, height=1000, copies=4)
    vary(
        rig,
        added_armature=[[0], [0.15], [0], [0]],
        added_damping=[[0], [0], [0.25], [0]],
        added_friction=[[0], [0], [0], [0.4]],
    )
    rig.step(round(0.2 / STEP), torque=1.0)
    expected = [0.2 / 0.05, 0.2 / 0.2, (1 - np.exp(-0.25 * 0.2 / 0.05)) / 0.25, 0.6 * 0.2 / 0.05]
    assert rig.joints().velocity[:, 0] == pytest.approx(expected, rel=0.02)

    vary(rig, added_armature=0, added_damping=0, added_friction=0)
    place(rig, (0, 0, 1000), np.eye(3), 0.0)
    rig.step(round(0.2 / STEP), torque=1.0)
    assert rig.joints().velocity[:, 0] == pytest.approx(4.0, rel=0.01)


def test_a_state_that_is_set_is_read_back_and_coasts_on(engine):
    ball = ['<sphere radius="0.05"/>']
    base = link("base", 1e3, [1e3] * 3, centre="0.1 0 0.2", rpy="0.3 0 0")
    description = describe(base, WHEEL, joint("base", "wheel"))
    objects = {"ball": Prop(describe(link("ball", centre="0 0.1 0", shapes=ball)), fixed=False)}
    body = Body(description=description, fixed_base=False, rest=np.zeros(1))
    rig, picked = engine(body, Physics(gravity=0), 2, 1, Scene(objects=objects)), np.array([1])
    place(rig, (0, 0, 5), np.eye(3), 0.0)
    turn = Rotation.from_euler("xyz", (0.4, -0.7, 2.0))
    state = rig.get_state(picked)
    state.position[0], state.rotation[0] = [(1, 2, 3), (-3, 0, 4)], [turn.as_matrix(), turn.inv().as_matrix()]
    state.velocity[0], state.angular_velocity[0] = (
        [(0.5, -1, 0.2), (0, 2, 1)],
        [(0.3, 0.1, -0.6), (1, 0, 0.5)],
    )
    state.joint_positions[:], state.joint_velocities[:] = 0.7, -2.0
    rig.set_state(state, picked)
    for name, values in vars(rig.get_state(picked)).items():
        np.testing.assert_allclose(values, getattr(state, name), atol=1e-6, err_msg=name)

    rig.step(2)
    after, seconds = rig.get_state(), 2 * STEP
    np.testing.assert_allclose(after.position[:, 0], [(0, 0, 5), (1.005, 1.99, 3.002)], atol=1e-4)
    turned = Rotation.from_rotvec(seconds * state.angular_velocity[0, 0]) * turn
    np.testing.assert_allclose(after.rotation[1, 0], turned.as_matrix(), atol=1e-4)
    np.testing.assert_allclose(after.joint_positions[:, 0], (0, 0.68), atol=1e-4)
    np.testing.assert_allclose(after.position[1, 1], (-3, 0.02, 4.01), atol=1e-4)


def test_a_servo_goes_on_from_a_state_as_if_it_had_got_there_itself(engine):
    first, second = (start(engine, BASE, WHEEL, joint("base", "wheel")) for _ in range(2))
    for rig in (first, second):
        rig.set_gains(20.0, 0.5, 100.0)
        vary(rig, added_armature=0.1)
    first.step(20, position=1.0)
    second.set_state(first.get_state())
    assert first.joints().velocity[0, 0] > 5
    np.testing.assert_allclose(trace(second, 20, position=1.0), trace(first, 20, position=1.0), atol=1e-3)
