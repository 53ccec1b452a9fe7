"""Users' own URDFs, as they really come."""

import shutil

import numpy as np
import pytest
from robot_kit import ARM, QUADRUPED, joint, link, on_each_engine, play, random_actions, robot, slider, urdf

from rl_lab.core.errors import UserError
from rl_lab.robots.robot import MODELS

TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    ("path", "motors", "figure"),
    [
        (ARM, 3, "goal_distance"),
        (QUADRUPED, 8, "distance"),
        (MODELS / "kuka_iiwa/model.urdf", 7, "goal_distance"),
        (MODELS / "franka_panda/panda.urdf", 8, "goal_distance"),
        (MODELS / "husky/husky.urdf", 4, "distance"),
    ],
)
def test_a_path_alone_gives_a_robot_that_holds_its_pose_and_has_a_fitting_task(path, motors, figure, capfd):
    env = robot(path)
    start = env.reset(seed=0)[0]["motor_angle"]
    seen, _, ended, _, info = [env.step(np.zeros(motors)) for _ in range(20)][-1]
    np.testing.assert_allclose(seen["motor_angle"], start, atol=0.2)  # The servos are springs, and sag.
    assert np.abs(seen["motor_velocity"]).max() < 0.3
    assert not ended
    assert figure in info["totals"]
    assert np.isfinite(play(env, random_actions(env, 20))).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_with_accents_and_package_meshes(tmp_path, encoding):
    package = tmp_path / "mon robot é-main"
    saved(package / "meshes" / "pièce 1.obj", TETRAHEDRON)
    text = slider('<mesh filename="package://mon_robot/meshes/pièce 1.obj"/>').replace("slide", "glissière")
    env = robot(saved(package / "urdf" / "robot.urdf", text.replace("\n", "\r\n").encode(encoding)))
    assert [channel.name for channel in env.action_channels] == ["glissière"]


def test_a_mesh_in_another_ros_package(tmp_path, monkeypatch):
    saved(tmp_path / "src" / "parts" / "tip.obj", TETRAHEDRON)
    path = saved(tmp_path / "robot.urdf", "\n" + slider('<mesh filename="package://parts/tip.obj"/>'))
    with pytest.raises(UserError, match=r"package://parts/tip.obj.*ROS_PACKAGE_PATH"):
        robot(path)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "src"))
    robot(path)


def test_missing_limits_continuous_joints_and_bare_frames(tmp_path):
    text = urdf(
        *('<link name="world"/>', link("a"), link("b"), link("c"), link("d"), '<link name="tip"/>'),
        joint("bolt", "fixed", "world", "a"),
        joint("free", "revolute", "a", "b"),
        joint("wheel", "continuous", "b", "c", '<limit effort="3" velocity="8"/>', at="0.2 0 0"),
        joint("rail", "prismatic", "c", "d", '<limit effort="0" velocity="0"/>', at="0.2 0 0"),
        joint("mount", "fixed", "d", "tip", at="0 0 0.1"),
    )
    env = robot(saved(tmp_path / "robot.urdf", text), "env/action=velocity", "env.physics.gravity=0")
    assert env.robot.mass == pytest.approx(4, abs=0.001)
    assert [channel.unit for channel in env.observation_channels["motor_angle"]] == ["rad", "rad", "m"]
    env.reset(seed=0)
    seen = [env.step([0.5, 0.5, 0.1]) for _ in range(20)][-1][0]
    np.testing.assert_allclose(seen["motor_velocity"], [5, 4, 1], rtol=0.02)
    np.testing.assert_allclose(
        seen["motor_angle"], [5 - 2 * np.pi, 4 - 2 * np.pi, 1], atol=0.35
    )  # They took a moment to start.


def test_a_turned_inertial_frame_does_not_turn_the_robot(tmp_path):
    text = slider().replace(link("rail"), link("rail", turn="1.5708 0 0.5"))
    env = robot(saved(tmp_path / "robot.urdf", text))
    np.testing.assert_allclose(env.reset(seed=0)[0]["imu"], 0, atol=1e-6)
    np.testing.assert_allclose(env.engine.links([1]).position[0, 0], [0, 0, 0.552], atol=0.002)


def test_chosen_joints_pose_and_gains():
    env = robot(
        ARM, "env.robot.joints=[elbow,turn]", "env.robot.pose={elbow: 0.4}", "env.robot.motor.kp=[30,5]"
    )
    np.testing.assert_allclose(env.reset(seed=0)[0]["motor_angle"], [0.4, 0])
    assert env.deployment["action"]["motor"]["kp"] == [30, 5]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.robot.joints=[elbo]"], "joints: 'elbo'.*mean 'elbow'.*turn, shoulder, elbow"),
        (["env.robot.joints=[tool_mount]"], "no movable joint"),
        (["env.robot.joints=[]"], "no joint is actuated"),
        (["env.robot.motor.kp={wrist: 3}"], "motor.kp: 'wrist'.*turn, shoulder, elbow"),
        (["env.robot.travel=[1,2]"], "travel=.*turn, shoulder, elbow"),
        (["env.robot.pose={elbow: 90}"], "beyond the limits of 'elbow'.*0 to 2, in radians"),
        (["env.robot.feet=[toe]"], "feet: 'toe'.*pedestal, turret"),
        (["env/task=reach", "env.task.link=hand"], "task.link: 'hand'.*forearm, tool"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(overrides, message):
    with pytest.raises(UserError, match=message):
        robot(ARM, *overrides)


def test_the_base_frame_is_the_links_unless_its_centre_of_mass_is_asked_for():
    seen = [
        robot(ARM, "env/sensors=[base_pose,command]", f"env.robot.base_frame={frame}").reset(seed=0)[0]
        for frame in ("link", "centre_of_mass")
    ]
    assert [each["base_pose"][0] for each in seen] == pytest.approx([0.002, 0.052])
    np.testing.assert_allclose(seen[0]["command"] - seen[1]["command"], [0, 0, 0.05, 0, 0, 0], atol=1e-6)


def test_a_mimic_joint_is_actuated_only_if_it_is_named_in_full():
    panda = MODELS / "franka_panda/panda.urdf"
    assert robot(panda, "env.robot.joints=[panda_joint1,'*finger*']").action_space.shape == (2,)
    env = robot(panda, "env.robot.joints=[panda_joint1,'*finger*',panda_finger_joint2]")
    env.reset(seed=0)
    fingers = [env.step([0, 0.5, -0.5]) for _ in range(15)][-1][0]["motor_angle"][1:]
    np.testing.assert_allclose(fingers, [0.03, 0.01], atol=0.004)


@on_each_engine
@pytest.mark.parametrize(
    ("key", "speed"),
    [
        ("env.robot.height=null", 2),  # The file's limit.
        ("+env.robot.speed_limit=0.5", 0.5),
        ("env.robot.max_speed=9", 2.5),  # F / m * t
        ("+env.robot.joint_friction={slide: 6}", 1),
        ("+env.robot.joint_damping=40", 0.25),
    ],
)
def test_a_key_beats_the_file(tmp_path, engine, key, speed):
    env = robot(saved(tmp_path / "robot.urdf", slider()), engine, "env/action=torque", key)
    env.reset(seed=0)
    assert [env.step([1]) for _ in range(10)][-1][0]["motor_velocity"] == pytest.approx([speed], rel=0.02)


def test_wheels_are_exported_as_velocity_targets():
    told = robot(MODELS / "husky/husky.urdf").deployment["action"]
    assert (told["units"], told["offset"]) == (["rad/s"] * 4, [0] * 4)
    assert told["motor"]["wheels"] == told["joints"]
    with pytest.raises(UserError, match="'elbow' has limits"):
        robot(ARM, "env.robot.wheels=[elbow]")


def test_a_torque_limit_from_the_file_is_no_guess_and_a_copy_repeats_nothing(tmp_path, caplog):
    caplog.set_level("INFO", "rl_lab")
    for path in (QUADRUPED, shutil.copyfile(QUADRUPED, tmp_path / QUADRUPED.name)):
        robot(path)
    assert caplog.text.count("motor.kp=") == 1 and "max_torque" not in caplog.text


def test_each_guess_and_repair_is_said_once_and_a_given_key_is_not(tmp_path, caplog):
    caplog.set_level("INFO", "rl_lab")
    path = saved(tmp_path / "robot.urdf", slider().replace('lower="-1" upper="1"', ""))
    for _ in range(2):
        robot(path, "env.robot.motor.kp=50")
        robot("minitaur")
    said = [
        caplog.text.count(words) for words in ("unlimited", "fixed_base=true", ".link=block", "motor.kd=")
    ]
    assert said == [1] * 4
    assert "motor.kp=" not in caplog.text


def test_no_file_gives_a_message(tmp_path):
    with pytest.raises(UserError, match=r"env.urdf: give the path"):
        robot("urdf")
    with pytest.raises(UserError, match="no such file"):
        robot(tmp_path)
