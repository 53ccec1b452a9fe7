"""Joints that the policy does not drive, and a motor's torque-speed limit."""

import numpy as np
import pytest
from robot_kit import ENGINES, on_each_engine, robot, urdf

from rl_lab.core.errors import UserError


def arm(tmp_path, mass=1.0, axis="0 1 0", second_effort=20):
    """Two level bars of 0.2 m in a row, on a post. Each has its mass at its far end."""
    bar = (
        '<link name="{0}"><inertial><origin xyz="0.2 0 0"/><mass value="{1}"/>'
        '<inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>'
    )
    hinge = (
        '<joint name="{0}" type="continuous"><parent link="{1}"/><child link="{2}"/><origin xyz="{3}"/>'
        '<axis xyz="{4}"/><limit effort="{5}" velocity="90"/></joint>'
    )
    parts = [bar.format(name, mass) for name in ("post", "upper", "lower")]
    parts.append(hinge.format("shoulder", "post", "upper", "0 0 1", "0 0 1", 20))
    parts.append(hinge.format("elbow", "upper", "lower", "0.2 0 0", axis, second_effort))
    (tmp_path / "arm.urdf").write_text(urdf(*parts))
    return tmp_path / "arm.urdf"


def held_still(env, steps=20, action=0.0):
    env.reset(seed=0)
    states = []
    for _ in range(steps):
        env.step(np.full(env.action_space.shape, action))
        states.append(env.vector.robot_state())
    return states


SHOULDER_ONLY = "env.robot.joints=[shoulder]", "env.robot.pose={elbow:0.3}"


@on_each_engine
@pytest.mark.parametrize("mode", ["position", "torque"])
def test_a_held_joint_sags_by_its_load_over_its_gain(engine, mode, tmp_path):
    keys = "env.robot.other_joints=hold", "env.robot.motor.kp={elbow:100}", f"env/action={mode}"
    env = robot(arm(tmp_path), engine, *SHOULDER_ONLY, *keys)
    sag = 9.81 * 0.2 * np.cos(0.32) / 100
    assert held_still(env)[-1].joint_positions[0, 1] == pytest.approx(0.3 + sag, abs=1e-3)
    held = env.deployment["action"]["held_joints"]["elbow"]
    assert (held["target"], held["kp"], held["max_torque"]) == (0.3, 100, 20)


def test_a_locked_joint_is_fixed_at_the_rest_pose_and_a_free_one_falls(tmp_path):
    free = robot(arm(tmp_path), ENGINES[1], *SHOULDER_ONLY)
    assert held_still(free, 5)[-1].joint_positions[0, 1] > 1
    locked = robot(arm(tmp_path), ENGINES[1], *SHOULDER_ONLY, "env.robot.other_joints={el*:lock}")
    tip = held_still(locked)[-1].link_position("lower", (0.2, 0, 0))[0]
    assert tip == pytest.approx((0.2 + 0.2 * np.cos(0.3), 0, 1 - 0.2 * np.sin(0.3)), abs=1e-6)
    assert locked.deployment["action"]["locked_joints"] == {"elbow": 0.3}
    assert len(locked.robot.appearance().movable) == 1


@on_each_engine
@pytest.mark.parametrize("mass", [0.02, 1.0])
def test_a_motor_meets_its_load_on_its_torque_speed_line_without_chatter(engine, mass, tmp_path):
    """With the lighter bar, a limit that is applied as a plain torque overshoots twentyfold in a step."""
    keys = "env.robot.joints=[shoulder]", "env.robot.other_joints=lock", "+env.robot.joint_damping=0.5"
    motor = "env.robot.motor={kp:20,kd:0.5,no_load_speed:5,stall_torque:40}"
    far_off = "env.robot.travel=100", "env.action.low_pass=null", "env.action.repeat=1"
    env = robot(arm(tmp_path, mass), engine, *keys, motor, *far_off)
    speeds = np.array([state.motor_velocities[0, 0] for state in held_still(env, 80, action=1.0)])
    steady = 40 / (40 / 5 + 0.5)  # Where 40 (1 - v / 5) = 0.5 v.
    assert speeds[-10:] == pytest.approx(steady, rel=0.01)
    assert speeds.max() < 1.02 * 5
    if mass == 1:  # At first max_torque caps the line.
        assert speeds[0] == pytest.approx(20 * 0.005 / (0.2**2 + 0.4**2), rel=0.05)


def test_a_stall_torque_needs_a_no_load_speed(tmp_path):
    with pytest.raises(UserError, match=r"shoulder, elbow has no env.robot.motor.no_load_speed"):
        robot(arm(tmp_path), "env.robot.motor.stall_torque=3")
