"""URDFs and meshes as they really come."""

import shutil
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
import trimesh
from robot_kit import ARM, QUADRUPED, joint, link, slider, urdf
from urdf_kit import CUBES, box_dae, meshed

from rl_lab.core.errors import UserError
from rl_lab.physics import mechanics
from rl_lab.physics.bullet.client import Client
from rl_lab.physics.description import Frame, Mimic
from rl_lab.robots.model.urdf.copy import copy_robot
from rl_lab.robots.model.urdf.reader import read_urdf

DATA = Path(pybullet_data.getDataPath())
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIA = 'ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"'
SHAPE = '<geometry><box size="0.1 0.2 0.3"/></geometry>'


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: read_urdf(saved(tmp_path / "robot.urdf", content), **options)


def tensor(inertial):
    axes = inertial.origin.matrix[:3, :3]
    return axes @ np.diag(inertial.moments) @ axes.T


NAMED = slider().replace("slide", "glissière")
SAVED_AS = {
    "BOM and CRLF": NAMED.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": NAMED.encode("utf-16"),
    "declared Latin-1": NAMED.replace('"1.0"?>', '"1.0" encoding="ISO-8859-1"?>').encode("latin-1"),
    "blank lines first": ("\n\n" + NAMED).encode("utf-8-sig"),
    "trailing NUL": NAMED + "\0",
    "one long line": NAMED.replace("\n", " " * 3000),
    "default namespace": NAMED.replace("<robot ", '<robot xmlns="http://www.ros.org" '),
    "undeclared prefix": NAMED.replace("</robot>", "<gazebo><sensor:camera/></gazebo></robot>"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_however_a_file_is_saved_it_gives_the_same_robot(read, form):
    robot, clean = read(SAVED_AS[form]), read(NAMED)
    assert robot.joints == clean.joints
    assert (robot.joints[0].name, robot.joints[0].effort, robot.mass, robot.notes) == ("glissière", 10, 3, ())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('upper="1"', 'upper="1,4"'),
        ('upper="1"', 'upper="${pi/2}"'),
        ('upper="1"', 'upper="90 deg"'),
        ('lower="-1"', 'lower="\u22121"'),
        ('effort="10"', 'effort="1_0"'),
        ('effort="10"', 'effort="1 000"'),
        ('value="2.0"', 'value="0,6"'),
        ('value="2.0"', 'value="nan"'),
        ('value="2.0"', 'value="1e999"'),
        ('value="2.0"', 'value="-2"'),
        ('xyz="0 0 0.5"', 'xyz="0 0 0,3"'),
        ('xyz="0 0 0.5"', 'xyz="0 0"'),
        ('xyz="0 0 0.5"', 'xyz="0 0 0. 5"'),
        ('lower="-1" upper="1"', 'lower="1.5" upper="-1.5"'),
    ],
)
def test_a_bad_number_is_refused_with_its_line_and_text(read, old, new):
    text = "\n" + slider().replace(old, new)
    with pytest.raises(UserError) as refusal:
        read(text)
    assert new in str(refusal.value)
    assert f"line {text[: text.index(new)].count(chr(10)) + 1}:" in str(refusal.value)


@pytest.mark.parametrize("written", ["1, 2, 3", "$(optenv MOUNT 1 2 3)", "1 2 3 0"])
def test_loosely_written_numbers_are_read_and_said(read, written):
    robot = read(slider().replace("0 0 0.5", written))
    assert robot.joints[0].origin.xyz == (1, 2, 3)
    assert written in robot.notes[0]


MIMIC = '<limit lower="-1" upper="1"/><mimic joint="{}" multiplier="{}" offset="{}"/>'
BAD_FILES = {
    "not valid XML": b"\x00\xff binary",
    "not valid XML.*line 3": urdf("<link name=a/>"),
    "save it as UTF-8": NAMED.encode("cp1252"),
    "top element is <mujoco>": "<mujoco/>",
    "xacro": '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:leg/></robot>',
    "0 links": urdf(),
    "300 links": urdf(*map(link, range(300))),
    "up to 8 MiB": " " * 9_000_000,
    "4,096 shapes": urdf(f'<link name="a">{f"<visual>{SHAPE}</visual>" * 5000}</link>'),
    "nested at most": urdf("<a>" * 2000 + "</a>" * 2000),
    "2 link.*'a'": urdf(link("a"), link("a")),
    "one tree.*'b'": urdf(link("a"), link("b")),
    "one tree.*'a'": urdf(link("a"), joint("j", "fixed", "a", "a")),
    "no known link: 'blok'.*'block'": slider().replace('child link="block"', 'child link="blok"'),
    "type 'planar'": slider().replace("prismatic", "planar"),
    "'block' needs a <geometry>": slider("<pyramid/>"),
    "lacks the attribute 'radius'": slider("<sphere/>"),
    "'slide' needs an axis": slider().replace('axis xyz="1 0 0"', 'axis xyz="0 0 0"'),
    "'slide' has no mass to move.*'block'": slider().replace('mass value="2.0"', 'mass value="0"'),
    "are different turns": slider().replace('xyz="0 0 0.5"', 'rpy="1 0 0" quat_xyzw="0 0 1 1"'),
    "quat_xyzw of 'slide' is zero": slider().replace('xyz="0 0 0.5"', 'quat_xyzw="0 0 0 0"'),
    "leads in a circle": urdf(
        *map(link, "abc"),
        joint("i", "revolute", "a", "b", MIMIC.format("j", 1, 0)),
        joint("j", "revolute", "a", "c", MIMIC.format("i", 1, 0)),
    ),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gives_a_message(read, message):
    with pytest.raises(UserError, match=message):
        read(BAD_FILES[message])


def test_limits_dynamics_and_mimics(read):
    robot = read(
        urdf(
            *map(link, "abcde"),
            joint(
                "lead",
                "revolute",
                "a",
                "b",
                '<limit lower="-1" upper="2" effort="3" velocity="4"/><dynamics damping="5" friction="6"/>',
            ),
            joint("wheel", "continuous", "a", "c", '<limit lower="0" upper="1" effort="0" velocity="-1"/>'),
            joint("first", "revolute", "b", "d", MIMIC.format("lead", 2, 0.1)),
            joint("second", "revolute", "d", "e", MIMIC.format("first", -3, 0.5)),
        )
    )
    lead, _, second, wheel = robot.joints  # Depth first.
    assert (lead.lower, lead.upper, lead.effort, lead.velocity, lead.damping, lead.friction) == (
        -1,
        2,
        3,
        4,
        5,
        6,
    )
    assert (wheel.limited, wheel.effort, wheel.velocity) == (False, np.inf, np.inf)
    assert second.mimic == Mimic("lead", -6, pytest.approx(0.2))
    np.testing.assert_allclose(robot.with_mimics([0.1, 9, 9, 7]), [0.1, 0.3, -0.4, 7])


def test_a_quaternion_turns_every_kind_of_origin(read):
    quarter = 'quat_xyzw="0 0 0.7071068 0.7071068"'
    text = slider(SHAPE[10:-11]).replace('xyz="0 0 0.5"', f'xyz="0 0 0.5" {quarter}')
    text = text.replace('rpy="0 0 0"', quarter).replace("<collision>", f"<collision><origin {quarter}/>")
    robot = read(text.replace('ixx="0.01"', 'ixx="0.015"'))
    np.testing.assert_allclose(robot.forward_kinematics([0.4])[1, :3, 3], (0, 0.4, 0.5), atol=1e-12)
    np.testing.assert_allclose(mechanics.bounds(robot.links[1].collisions, np.eye(4))[1], (0.1, 0.05, 0.15))
    np.testing.assert_allclose(tensor(robot.links[1].inertial).diagonal(), (0.01, 0.015, 0.01))
    assert robot.notes == ()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('xyz="0 0 0.5"', 'quat="0 0 1 1"', "The attribute 'quat' of <origin>"),
        ('upper="1"', 'upper="1" jerk="5"', "The attribute 'jerk' of <limit>"),
        ("<axis ", "<axes ", "<axes> in <joint>"),
        ("</joint>", '<origin xyz="1 1 1"/></joint>', "A second <origin> in <joint>"),
    ],
)
def test_what_is_not_read_is_named(read, old, new, said):
    assert read(slider().replace(old, new)).notes == (f"{said} is not used: slide.",)


WIDE = '<limit lower="-2" upper="2" effort="1"/>'


@pytest.mark.parametrize(
    ("inner", "ends"),
    [
        (WIDE + '<safety_controller soft_lower_limit="-0.5" soft_upper_limit="0.5"/>', (-0.5, 0.5)),
        (WIDE + '<safety_controller soft_lower_limit="-9" soft_upper_limit="1"/>', (-2, 1)),
        (WIDE + '<safety_controller soft_lower_limit="0" soft_upper_limit="0"/>', (-2, 2)),
        (WIDE + '<safety_controller k_velocity="1"/>', (-2, 2)),
        ('<limit lower="0" upper="0" effort="0" velocity="0"/>', (-np.inf, np.inf)),
        ('<limit effort="1" velocity="1"/>', (-np.inf, np.inf)),
    ],
)
def test_a_joints_range(read, inner, ends):
    text = urdf(*map(link, "ab"), joint("j", "revolute", "a", "b", inner))
    for limits, expected in ((None, ends), ({"*": [-3, 3]}, (-3, 3)), ({"j": None}, (-np.inf, np.inf))):
        [hinge] = read(text, limits=limits).movable
        assert (hinge.lower, hinge.upper) == expected
    with pytest.raises(UserError, match=r"env.robot.limits.j=\[1, 0\]"):
        read(text, limits={"j": [1, 0]})


@pytest.mark.parametrize("position", [0.0, 0.3])
def test_equal_limits_lock_a_joint_and_its_mimics(read, position):
    robot = read(
        urdf(
            *map(link, "abc"),
            joint("lock", "revolute", "a", "b", f'<limit lower="{position}" upper="{position}" effort="1"/>'),
            joint("follower", "prismatic", "b", "c", MIMIC.format("lock", 2, 0.1)),
        )
    )
    assert robot.movable == ()
    expected = (2 * position + 0.1, -0.5 * np.sin(position), 0.5 + 0.5 * np.cos(position))
    np.testing.assert_allclose(robot.forward_kinematics([])[2, :3, 3], expected, atol=1e-12)
    assert f"lock at {position:g}" in robot.notes[0]


def test_a_ball_joint_is_three_hinges_and_a_floating_joint_frees_the_base(read):
    robot = read(
        urdf(
            '<link name="world"/>',
            link("a"),
            link("b"),
            joint("free", "floating", "world", "a"),
            joint("neck", "spherical", "a", "b"),
        )
    )
    assert (robot.links[0].name, robot.anchored) == ("a", False)
    assert [each.name for each in robot.movable] == ["neck_x", "neck_y", "neck_z"]
    np.testing.assert_allclose(
        robot.forward_kinematics([0, 0, np.pi / 2])[-1] @ (1, 0, 0, 1), (0, 1, 0.5, 1), atol=1e-12
    )


def test_a_link_without_an_inertial_weighs_nothing_unless_it_must(read):
    label = f'<link name="label"><visual>{SHAPE}</visual></link>'
    glued = slider().replace("</robot>", label + joint("glue", "fixed", "block", "label") + "</robot>")
    assert read(glued).mass == pytest.approx(3, abs=1e-5)
    for robot in (read(glued.replace('"fixed"', '"continuous"')), read(glued, inertia_from_file=False)):
        assert robot.mass == pytest.approx(4)
        assert robot.notes == ("Given 1 kg, having a shape but no <inertial>: label.",)


def test_a_full_tensor_in_a_turned_frame_is_kept(read):
    text = urdf(link("a", turn=f"0 0 {np.pi / 2}")).replace(
        INERTIA, 'ixx=".02" iyy=".03" izz=".04" ixy=".001" ixz=".002" iyz=".003"'
    )
    expected = [[0.03, -0.001, -0.003], [-0.001, 0.02, 0.002], [-0.003, 0.002, 0.04]]
    np.testing.assert_allclose(tensor(read(text).links[0].inertial), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("written", "moments", "said"),
    [
        ('ixx="0" iyy="0" izz="0"', [0.13 / 12, 0.1 / 12, 0.05 / 12], "collision shapes"),
        ('ixx="-1" iyy="1" izz="1"', [0.13 / 12, 0.1 / 12, 0.05 / 12], "collision shapes"),
        ('ixx=".01" iyy=".01" izz=".04"', [0.02, 0.02, 0.04], "were raised"),
        ('ixx="9" iyy="9" izz="9"', [9, 9, 9], "placeholder"),
    ],
)
def test_a_doubtful_inertia_is_said(read, written, moments, said):
    robot = read(urdf(link("a", geometry='<box size=".1 .2 .3"/>')).replace(INERTIA, written))
    np.testing.assert_allclose(robot.links[0].inertial.moments, moments)
    assert said in robot.notes[0]


@pytest.mark.parametrize("path", [DATA / "a1/a1.urdf", DATA / "quadruped/minitaur.urdf", QUADRUPED])
def test_order_frames_and_inertia_of_shapes_are_pybullets(path):
    robot, client = read_urdf(path, inertia_from_file=False, visuals=False), Client()
    body = client.loadURDF(str(path), useFixedBase=False)
    pose = np.random.default_rng(0).uniform(-1, 1, len(robot.movable))
    for index, each in enumerate(robot.joints):
        assert client.getJointInfo(body, index)[1].decode() == each.name
        if each.kind != "fixed":
            client.resetJointState(body, index, pose[robot.joint_index[each.name]])
    origins = [
        client.getLinkState(body, i, computeForwardKinematics=True)[4] for i in range(len(robot.joints))
    ]
    np.testing.assert_allclose(robot.forward_kinematics(pose)[1:, :3, 3], origins, atol=1e-6)
    moments = [client.getDynamicsInfo(body, index - 1)[2] for index in range(len(robot.links))]
    np.testing.assert_allclose(
        [each.inertial.moments for each in robot.links], moments, rtol=1e-5, atol=1e-10
    )
    inertia = np.array(client.calculateMassMatrix(body, pose.tolist()))[6:, 6:]
    np.testing.assert_allclose(mechanics.mass_matrix(robot, pose, True), inertia, atol=1e-7)
    client.close()


def test_gravity_torques_and_lowest_points_of_a_pendulum(read):
    bob = link("bob", 2.0, '<cylinder radius="0.1" length="0.4"/>')
    robot = read(
        urdf(
            link("post"),
            '<link name="rod"/>',
            bob,
            joint("swing", "continuous", "post", "rod"),
            joint("end", "fixed", "rod", "bob", at="0 0.3 0"),
        )
    )
    angle = np.array([0.5])
    assert mechanics.gravity_torques(robot, angle) == pytest.approx(2 * 9.81 * 0.3 * np.cos(0.5))
    assert mechanics.mass_matrix(robot, angle, True)[0, 0] == pytest.approx(0.01 + 2 * 0.3**2)
    lowest = 0.5 + 0.3 * np.sin(0.5) - 0.2 * np.cos(0.5) - 0.1 * np.sin(0.5)
    np.testing.assert_allclose(mechanics.lowest_points(robot, angle), [-0.05, np.inf, lowest])


@pytest.mark.parametrize("rpy", [(0.3, -0.4, 2.5), (1.0, np.pi / 2, 0.2), (-2.0, -np.pi / 2, 0.7)])
def test_a_frame_survives_its_matrix(rpy):
    frame = Frame((1, 2, 3), rpy)
    np.testing.assert_allclose(Frame.of(frame.matrix).matrix, frame.matrix, atol=1e-12)
    np.testing.assert_allclose(
        trimesh.transformations.quaternion_matrix(frame.wxyz)[:3, :3], frame.matrix[:3, :3], atol=1e-12
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("a.STL", "stl"), ("a.stl", "stl_ascii"), ("a.obj", "obj"), ("a.dae", "dae")]
)
def test_every_kind_of_mesh_gives_the_same_box_and_leaves_nothing_behind(tmp_path, read, name, kind):
    content = trimesh.creation.box((1, 2, 3)).subdivide().export(file_type=kind)
    if kind == "dae":  # In inches, and with y up, which ROS passes over.
        content = content.replace(b"<asset>", b'<asset><unit meter="0.0254" name="inch"/>')
        assert b"Y_UP" in content
    saved(tmp_path / name, content)
    block, unit = read(meshed(name, "0.1 0.1 -0.2")).links[1], 0.0254 if kind == "dae" else 1
    assert len(block.collisions[0].vertices) == 8
    np.testing.assert_allclose(
        np.ptp(block.collisions[0].vertices, axis=0), np.array([0.1, 0.2, 0.6]) * unit, rtol=1e-6
    )
    np.testing.assert_allclose(
        trimesh.load_mesh(block.visuals[0].file).extents, np.array([1, 2, 3]) * unit, rtol=1e-6
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "robot.urdf"]


def test_each_object_of_an_obj_is_a_hull_and_a_flat_one_has_a_thickness(tmp_path, read):
    saved(tmp_path / "a.obj", f"o solid\n{TETRAHEDRON}o flat\nv 1 0 0\nv 2 0 0\nv 1 1 0\nf 5 6 7\n")
    sizes = sorted(
        np.ptp(shape.vertices, axis=0).tolist() for shape in read(meshed("a.obj")).links[1].collisions
    )
    np.testing.assert_allclose(sizes, [[0.1, 0.1, 0.1], [1, 1, 0.002]])


@pytest.mark.parametrize("name", CUBES)
def test_an_objs_solids_do_not_depend_on_their_names_or_paint(tmp_path, read, name):
    text, count = CUBES[name]
    saved(tmp_path / "a.obj", text)
    sizes = [np.ptp(shape.vertices, axis=0) for shape in read(meshed("a.obj")).links[1].collisions]
    np.testing.assert_allclose(sizes, [[0.1] * 3] * count)


def test_a_daes_unit_may_have_a_decimal_comma(tmp_path, read):
    saved(tmp_path / "a.dae", box_dae("0,001"))
    robot = read(meshed("a.dae"))
    np.testing.assert_allclose(np.ptp(robot.links[1].collisions[0].vertices, axis=0), 0.1)
    assert "comma" in robot.notes[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param("a.dae", box_dae("mm"), id="unit"),
        pytest.param("a.obj", TETRAHEDRON.replace(".1", "0,1"), id="commas"),
        ("a.obj", "v 0 0 0\nf 1 9999999 50000000\n"),
        ("a.stl", "solid a\nendsolid a\n"),
        ("a.dae", "<a"),
        ("a.step", ""),
        ("b.stl", None),
    ],
)
def test_a_bad_mesh_is_refused_for_collision_and_left_out_of_the_picture(tmp_path, read, name, content):
    if content is not None:
        saved(tmp_path / name, content)
    with pytest.raises(UserError, match=f"the mesh '{name}' of 'block'"):
        read(meshed(name))
    robot = read(meshed(name).replace("collision>", "other>"))
    assert robot.links[1].visuals == ()
    assert robot.notes[0].startswith("Not drawn") and name in robot.notes[0]


def test_a_copy_holds_meshes_from_anywhere_and_can_be_moved(tmp_path, monkeypatch):
    own, other = tmp_path / "source" / "mon robot é-main", tmp_path / "source" / "ros" / "parts"
    saved(own / "meshes" / "pièce 1.obj", "mtllib paint.mtl\n" + TETRAHEDRON)
    saved(own / "meshes" / "paint.mtl", "newmtl a\nmap_Kd ../images/paint.png\n")
    saved(own / "images" / "paint.png", b"pixels")
    saved(other / "pièce 1.obj", TETRAHEDRON.replace(".1", ".2"))
    text = meshed("package://mon_robot/meshes/pièce%201.obj")
    path = saved(
        own / "urdf" / "robot.urdf",
        text.replace('<box size="0.1 0.1 0.1"/>', '<mesh filename="package://parts/pièce 1.obj"/>'),
    )
    with pytest.raises(UserError, match=r"package://parts/.*ROS_PACKAGE_PATH"):
        read_urdf(path)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(other.parent))
    original = read_urdf(path)

    copy = copy_robot(path, tmp_path / "run" / "robot")
    shutil.rmtree(tmp_path / "source")
    moved = (tmp_path / "run").rename(tmp_path / "moved") / copy.relative_to(tmp_path / "run")
    robot = read_urdf(moved)
    assert robot.joints == original.joints
    assert [each.collisions[0].vertices.max() for each in robot.links] == [0.2, 0.1]
    assert (robot.links[1].visuals[0].file.parent / "../images/paint.png").read_bytes() == b"pixels"


@pytest.mark.parametrize(
    ("variable", "folder", "declared"),
    [
        ("AMENT_PREFIX_PATH", "ros/share/gripper", False),
        ("ROS_PACKAGE_PATH", "ros/src/vendor/gripper", False),
        ("ROS_PACKAGE_PATH", "ros/src/checkout", True),
        ("ROS_PACKAGE_PATH", "ros", True),
    ],
)
def test_a_mesh_is_that_of_the_package_that_is_named(tmp_path, monkeypatch, variable, folder, declared):
    saved(tmp_path / "arm/meshes/a.obj", TETRAHEDRON)
    saved(tmp_path / folder / "meshes/a.obj", TETRAHEDRON.replace(".1", ".2"))
    if declared:
        saved(tmp_path / folder / "package.xml", "<package><name>gripper</name></package>")
    path = saved(tmp_path / "arm/urdf/robot.urdf", meshed("package://gripper/meshes/a.obj"))
    with pytest.raises(UserError, match="no package 'gripper'"):
        read_urdf(path)
    monkeypatch.setenv(variable, str(tmp_path / "ros"))
    for file in (path, copy_robot(path, tmp_path / "copy")):
        assert read_urdf(file).links[1].collisions[0].vertices.max() == 0.2


def test_a_renamed_folder_is_the_robots_package_unless_it_says_otherwise(tmp_path, read):
    saved(tmp_path / "meshes/a.obj", TETRAHEDRON)
    text = meshed("package://test_description/meshes/a.obj")
    assert "own package" in read(text).notes[0]
    saved(tmp_path / "package.xml", "<package><name>cell</name></package>")
    with pytest.raises(UserError, match="no package 'test_description'"):
        read(text)
    assert read(text.replace("test_description", "cell")).notes == ()


def test_a_missing_mesh_is_missing_from_the_copy_too(tmp_path):
    saved(tmp_path / "source/parts/a.obj", TETRAHEDRON)
    text = meshed("meshes/a.obj").replace('<box size="0.1 0.1 0.1"/>', '<mesh filename="parts/a.obj"/>')
    copy = copy_robot(saved(tmp_path / "source/robot.urdf", text), tmp_path / "copy")
    with pytest.raises(UserError, match=r"meshes/a\.obj.* of 'block'"):
        read_urdf(copy)


def test_a_copy_of_a_robot_without_meshes_is_one_file(tmp_path):
    copy = copy_robot(ARM, tmp_path / "robot")
    assert list(copy.parent.iterdir()) == [copy]
    assert read_urdf(copy).joints == read_urdf(ARM).joints


@pytest.mark.parametrize(("centre", "longest"), [("0 0.2 0", 1), ("0 0 0.2", 2)])
def test_the_up_axis_of_a_dae_counts_only_if_the_masses_show_that_it_should(tmp_path, read, centre, longest):
    saved(
        tmp_path / "a.dae",
        trimesh.creation.box(bounds=[(-0.05, 0, -0.05), (0.05, 0.4, 0.05)]).export(file_type="dae"),
    )
    links = [
        link(name, geometry='<mesh filename="a.dae"/>').replace("<origin ", f'<origin xyz="{centre}" ')
        for name in "abc"
    ]
    robot = read(urdf(*links, joint("i", "continuous", "a", "b"), joint("j", "continuous", "b", "c")))
    assert mechanics.bounds(robot.links[0].collisions, np.eye(4))[1, longest] == pytest.approx(0.4)
    assert len(robot.notes) == (longest == 2)
