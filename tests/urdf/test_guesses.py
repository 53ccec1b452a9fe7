"""What is guessed from a file alone, on robots that others wrote and on small ones of known shape."""

from pathlib import Path

import numpy as np
import pybullet_data
import pytest
from robot_kit import ARM, QUADRUPED, urdf

from rl_lab.physics import mechanics
from rl_lab.robots.model import guesses
from rl_lab.robots.model.guesses.frame import turned
from rl_lab.robots.model.urdf.reader import read_urdf

DATA = Path(pybullet_data.getDataPath())
X, Y, Z = "1 0 0", "0 1 0", "0 0 1"


def part(name, parent=None, at="0 0 0", axis=None, reach=(0, 0, 0), mass=0.2, limit='lower="-2" upper="2"'):
    """A link that is a ball at `reach`, on a hinge if it has an axis."""
    origin = f'<origin xyz="{" ".join(map(str, reach))}"/>'
    text = (
        f'<link name="{name}"><inertial>{origin}<mass value="{mass}"/>'
        '<inertia ixx="1e-4" iyy="1e-4" izz="1e-4"/></inertial>'
        f'<collision>{origin}<geometry><sphere radius="0.03"/></geometry></collision></link>'
    )
    kind = "fixed" if axis is None else "revolute" if "lower" in limit else "continuous"
    ends = f'<parent link="{parent}"/><child link="{name}"/><origin xyz="{at}"/><axis xyz="{axis}"/>'
    return text + (
        f'<joint name="{name}_joint" type="{kind}">{ends}<limit {limit}/></joint>' if parent else ""
    )


def hexapod():
    yield part("body", mass=1)
    for number, bearing in enumerate(np.radians([45, 90, 135, -45, -90, -135])):
        x, y = 0.1 * np.cos(bearing), 0.1 * np.sin(bearing)
        yield part(f"coxa{number}", "body", f"{x} {y} 0", Z, mass=0.05)
        yield part(f"femur{number}", f"coxa{number}", f"{x / 3} {y / 3} 0", f"{-y} {x} 0", mass=0.05)
        yield part(
            f"tibia{number}", f"femur{number}", f"{x} {y} 0", f"{-y} {x} 0", (1.5 * x, 1.5 * y, 0), 0.05
        )


def rover():
    yield '<link name="base_footprint"><inertial><mass value="0"/></inertial></link>'
    yield part("chassis", "base_footprint", "0 0 0.08", mass=5)
    yield part("lidar", "chassis", "0 0 0.1", Z, limit="")
    yield part("caster", "chassis", "-0.2 0 -0.05")
    for name, y in (("left", 0.2), ("right", -0.2)):
        yield part(name, "chassis", f"0.1 {y} -0.05", Y, limit="")


def pair(names, reach):
    return [
        part("root"),
        *(part(name, "root", f"0 {y} 0", Y, reach) for name, y in zip(names, (0.1, -0.1), strict=True)),
    ]


@pytest.fixture
def read(tmp_path):
    def read(source):
        if not isinstance(source, Path):
            (tmp_path / "robot.urdf").write_text(urdf(*source))
            source = tmp_path / "robot.urdf"
        robot = read_urdf(source, visuals=False)
        return turned(robot, guesses.guess_rpy(robot).value)

    return read


@pytest.mark.parametrize(
    ("source", "fixed"),
    [
        (ARM, True),
        (DATA / "kuka_iiwa/model_free_base.urdf", True),
        (DATA / "pr2_gripper.urdf", True),
        (pair("ab", (0, 0, 0.1)), True),
        (pair("ab", (0.5, 0, 0)), True),
        (pair(("finger", "thumb"), (0, 0, -0.1)), True),
        (pair("ab", (0, 0, -0.3)), False),
        (list(rover()), False),
        (DATA / "husky/husky.urdf", False),
        (DATA / "humanoid/humanoid.urdf", False),
    ],
)
def test_only_legs_or_wheels_free_the_base(read, source, fixed):
    assert guesses.guess_fixed_base(read(source)).value is fixed


def test_wheels_are_round_and_on_the_ground(read):
    robot = read(rover())
    assert guesses.guess_wheels(robot).value == ["left_joint", "right_joint"]
    assert guesses.guess_feet(robot, np.zeros(3)).value == ["caster", "left", "right"]


@pytest.mark.parametrize(
    ("source", "foot", "count"),
    [
        (DATA / "a1/a1.urdf", "toe", 4),
        (DATA / "laikago/laikago_toes.urdf", "toe", 4),
        (DATA / "mini_cheetah/mini_cheetah.urdf", "toe", 4),
        (QUADRUPED, "shin", 4),
        (list(hexapod()), "tibia", 6),
    ],
)
def test_a_stance_has_level_feet_around_the_weight_and_all_else_in_the_air(read, source, foot, count):
    robot = read(source)
    assert not guesses.guess_fixed_base(robot).value
    pose = guesses.guess_pose(robot, False).value
    feet = [robot.link_index[name] for name in guesses.guess_feet(robot, pose).value]
    assert [foot in robot.links[each].name for each in feet] == [True] * count
    soles, frames = mechanics.lowest_points(robot, pose), robot.forward_kinematics(pose)
    assert np.ptp(soles[feet]) < 0.002
    assert soles[~robot.moves[robot.moves[:, feet].sum(axis=1) == 1].any(axis=0)].min() > soles.min() + 0.08
    assert all(joint.lower < angle < joint.upper for joint, angle in zip(robot.movable, pose, strict=True))
    places = mechanics.centres_of_mass(robot, frames)[feet] - mechanics.centre_of_mass(robot, frames)
    assert len({(x > 0, y > 0) for x, y, _ in places}) == 4


def test_a_robot_drawn_with_y_up_is_turned_as_its_makers_turned_it(read):
    y_up, upright = read(DATA / "laikago/laikago_toes.urdf"), read(DATA / "laikago/laikago_toes_zup.urdf")
    places = [each.forward_kinematics(np.zeros(12))[1:, :3, 3] for each in (y_up, upright)]
    np.testing.assert_allclose(*(each - each[0] for each in places), atol=0.001)


def test_a_quadruped_gets_gains_of_the_order_that_it_is_deployed_with(read):
    robot = read(DATA / "a1/a1.urdf")  # legged_gym gives it 20 and 0.5.
    pose = guesses.guess_pose(robot, False).value
    gains = guesses.guess_gains(robot, guesses.actuated_joints(robot), pose, False, 0.005).value
    np.testing.assert_allclose([gains.kp, gains.kd], [[20] * 12, [0.5] * 12], rtol=0.3)


@pytest.mark.parametrize(
    ("source", "tool"),
    [
        (ARM, "tool"),
        (DATA / "franka_panda/panda.urdf", "panda_grasptarget"),
        (DATA / "kuka_iiwa/model.urdf", "lbr_iiwa_link_7"),
        (DATA / "xarm/xarm6_with_gripper.urdf", "xarm_gripper_base_link"),
        (
            [part("post"), part("bar", "post", axis=Y), part("end", "bar", "0.4 0 0"), part("mount", "post")],
            "end",
        ),
    ],
)
def test_the_tool_is_at_the_end_of_the_arm_and_is_no_finger(read, source, tool):
    robot = read(source)
    assert guesses.guess_tool(robot, guesses.actuated_joints(robot)).value == tool


def test_a_mimic_joint_is_no_action(read):
    assert guesses.actuated_joints(read(DATA / "franka_panda/panda.urdf"))[-2:] == [
        "panda_joint7",
        "panda_finger_joint1",
    ]


@pytest.mark.parametrize(("effort", "level"), [(20, True), (2, False)])
def test_an_arm_rests_where_its_motor_and_spring_can_hold_it(read, effort, level):
    limit = f'lower="-2" upper="2" effort="{effort}"'
    robot = read([part("post"), part("bar", "post", axis=Y, reach=(0.4, 0, 0), mass=1, limit=limit)])
    pose = guesses.guess_pose(robot, True)
    torque = 9.81 * 0.4 * abs(np.cos(pose.value[0]))
    assert (pose.value[0] == 0) == level == ("bar_joint" not in pose.reason)
    assert torque < effort
    assert torque / guesses.guess_gains(robot, ["bar_joint"], pose.value, True, 0.005).value.kp[0] < 0.03


def test_a_link_that_only_turns_about_its_origin_reaches_with_its_far_end(read):
    robot = read(
        [part("post"), part("bar", "post", axis=Y, reach=(0.4, 0, 0)), part("end", "bar", "0.4 0 0")]
    )
    assert guesses.guess_point(robot, "bar", ["bar_joint"]).value == [0.4, 0, 0]
    assert guesses.guess_point(robot, "end", ["bar_joint"]).value == [0, 0, 0]
