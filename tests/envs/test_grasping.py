"""An arm's gripper is found from its file, actions move its hand, and what it grasps stays put."""

import json
import runpy
import shutil

import numpy as np
import pytest
import trimesh
from lab_kit import result, rows, tiny
from robot_kit import ARM, EXAMPLES, on_each_engine, robots, urdf

import rl_lab
from rl_lab.app import cli
from rl_lab.app.verbs.inspect import main as inspect
from rl_lab.app.verbs.inspect.grasp import grasp
from rl_lab.core.errors import UserError
from rl_lab.robots.model import convex

MUJOCO, FIRST = "env/engine=mujoco", np.zeros(1, int)
SENSORS = "env/sensors=[hand_pose,hand_error,finger_contact,command,motor_angle]"
LIFT = "env/task=lift", "env/action=cartesian", "env.action.repeat=20", SENSORS
PANDA = "+env.robot.model=franka_panda/panda.urdf"


def solid(name, geometry, at="0 0 0", mass=0.1):
    return (
        f'<link name="{name}"><inertial><origin xyz="{at}"/><mass value="{mass}"/>'
        '<inertia ixx="5e-5" iyy="5e-5" izz="5e-5" ixy="0" ixz="0" iyz="0"/></inertial>'
        f'<collision><origin xyz="{at}"/><geometry>{geometry}</geometry></collision></link>'
    )


def hinge(name, parent, child, at, axis, lower=-2.5, upper=2.5):
    return (
        f'<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{at}"/><axis xyz="{axis}"/><limit lower="{lower}" upper="{upper}" effort="3" '
        'velocity="6"/></joint>'
    )


def boxes(file, *corners):
    trimesh.util.concatenate([trimesh.creation.box(bounds=each) for each in corners]).export(file)


@pytest.fixture(scope="module")
def small_arm(tmp_path_factory):
    """Five joints and a hinged jaw. Palm and fixed jaw are one L-shaped mesh, whose hull fills the gap."""
    folder = tmp_path_factory.mktemp("arm")
    boxes(
        folder / "palm.stl",
        [(-0.02, -0.01, 0), (0.05, 0.01, 0.02)],
        [(-0.02, -0.01, 0.02), (-0.01, 0.01, 0.1)],
    )
    rod = '<box size="0.02 0.02 0.16"/>', "0 0 0.08"
    parts = [
        solid("base", '<box size="0.1 0.1 0.1"/>', "0 0 0.05"),
        solid("shoulder", '<sphere radius="0.02"/>'),
        solid("upper", *rod),
        solid("lower", *rod),
        solid("wrist", '<sphere radius="0.01"/>'),
        solid("palm", '<mesh filename="palm.stl"/>'),
        solid("jaw", '<box size="0.006 0.02 0.08"/>', "-0.013 0 0.04", mass=0.02),
        hinge("pan", "base", "shoulder", "0 0 0.1", "0 0 1"),
        hinge("lift", "shoulder", "upper", "0 0 0.02", "0 1 0"),
        hinge("elbow", "upper", "lower", "0 0 0.16", "0 1 0"),
        hinge("flex", "lower", "wrist", "0 0 0.16", "0 1 0"),
        hinge("roll", "wrist", "palm", "0 0 0.02", "0 0 1"),
        hinge("jaw", "palm", "jaw", "0.02 0 0.02", "0 -1 0", -1.5, 0.17),  # It closes at its upper limit.
    ]
    (folder / "arm.urdf").write_text(urdf(*parts))
    return folder / "arm.urdf"


def hand_in_engine(env):
    hand = env.robot.hand
    link = env.engine.links([env.robot.links[hand.link]])
    return link.position[0, 0] + link.rotation[0, 0] @ hand.point, link.rotation[0, 0]


def test_the_pandas_gripper_is_as_its_data_sheet_says():
    robot = robots(1, "urdf", PANDA, MUJOCO, *LIFT).robot
    hand, links = robot.hand, list(robot.links)
    assert [[links[each] for each in side] for side in hand.gripper.fingers] == [
        ["panda_leftfinger"],
        ["panda_rightfinger"],
    ]
    assert (hand.gripper.closed, hand.gripper.open, hand.cube_size) == (0, 0.04, 0.04)
    assert hand.gripper.width == pytest.approx(0.08, abs=1e-3)
    assert hand.point == pytest.approx([0, 0, 0], abs=0.01)  # The file's own panda_grasptarget.
    assert hand.direction == pytest.approx([0, 0, 1])


def test_a_hinged_jaw_closes_against_a_concave_palm(small_arm):
    robot = robots(1, small_arm, MUJOCO, *LIFT).robot
    gripper = robot.hand.gripper
    assert [*gripper.closed, *gripper.open] == pytest.approx([0.17, 0.17 - 0.75])
    assert gripper.across == pytest.approx([-1, 0, 0], abs=0.01)
    # The fixed jaw's face is at x = -0.01. The other's is 0.016 behind its hinge, and grips from 0.064 out.
    assert gripper.width == pytest.approx(0.03 - 0.016 * np.cos(0.58) + 0.064 * np.sin(0.58), abs=0.004)
    palm = robot.description.links[robot.links["palm"]].collisions
    volume = sum(trimesh.convex.convex_hull(part.vertices).volume for part in palm)
    assert volume == pytest.approx(0.02 * (0.07 * 0.02 + 0.01 * 0.08), rel=0.25)  # Its hull has twice that.


@on_each_engine
@pytest.mark.parametrize("arm", [pytest.param("panda", marks=pytest.mark.slow), "small"])
def test_a_held_cube_slips_less_than_a_millimetre_in_five_seconds(engine, arm, small_arm):
    env = robots(1, *(("urdf", PANDA) if arm == "panda" else (small_arm,)), engine, *LIFT)
    outcome = grasp(env, [3])
    assert outcome.held[0] and outcome.slip[0] < 1e-3
    assert env.engine.objects().position[0, 0, 2] > 2.5 * env.robot.hand.cube_size

    seen, reward, _, _ = env.step(np.zeros((1, 5)))
    assert seen["finger_contact"].tolist() == [[1, 1]] and env.info(0)["is_success"]
    for _ in range(4):
        seen, after, _, _ = env.step(np.eye(5)[4:])
    assert seen["finger_contact"].tolist() == [[0, 0]] and not env.info(0)["is_success"]
    assert reward[0] - after[0] > 2.5


def test_cubes_lie_all_over_a_patch_six_cubes_wide_at_any_yaw(small_arm):
    env = robots(200, small_arm, MUJOCO, *LIFT)
    env.reset(np.arange(200), range(200))
    cubes, size = env.engine.objects(), env.robot.hand.cube_size
    assert np.ptp(cubes.position[:, 0], axis=0) / size == pytest.approx([6, 6, 0], abs=0.2)
    assert np.ptp(np.arctan2(cubes.rotation[:, 0, 1, 0], cubes.rotation[:, 0, 0, 0])) > 6


def test_five_joints_move_the_hand_straight_and_stop_at_the_table(small_arm):
    env = robots(1, small_arm, MUJOCO, "env/action=cartesian", "env.action.repeat=20")
    env.reset(FIRST, [0])
    (start, turned), hand = hand_in_engine(env), env.robot.hand
    for action in [[0.5, -1, 0, 0.5, 0]] * 3 + [[0] * 5] * 10:
        env.step(np.array([action]))
    position, rotation = hand_in_engine(env)
    assert position - start == pytest.approx(0.3 * 0.4 * hand.reach * np.array([0.5, -1, 0]), abs=5e-4)
    cos, sin = np.cos(0.3), np.sin(0.3)
    assert rotation @ turned.T == pytest.approx(
        np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), abs=0.01
    )
    assert rotation @ hand.direction == pytest.approx([0, 0, -1], abs=0.01)
    for _ in range(20):
        env.step(np.array([[0, 0, -1, 0, 0]]))
    assert hand_in_engine(env)[0][2] == pytest.approx(hand.tip, abs=1e-3)
    assert env.engine.contacts().peak.max() < 1


def test_a_hand_whose_wrist_is_at_its_stop_tilts_and_stays_where_it_was_sent(small_arm):
    env = robots(1, small_arm, MUJOCO, "env/action=cartesian", "env.robot.limits={flex:[-1.5,1.5]}")
    env.reset(FIRST, [0])
    start, hand = hand_in_engine(env)[0], env.robot.hand
    for up in [1] * 15 + [0] * 60:
        env.step(np.array([[0, 0, up, 0, 0]]))
    position, rotation = hand_in_engine(env)
    assert position - start == pytest.approx([0, 0, 0.75 * 0.4 * hand.reach], abs=1e-3)
    assert (rotation @ hand.direction)[0] > 0.2


def test_increments_add_up_and_do_not_wind_up_past_a_limit(small_arm):
    env = robots(1, small_arm, MUJOCO, "env/action=increment", "env.action.repeat=20")
    env.reset(FIRST, [0])
    for pan in [1] * 30 + [-0.5] * 4 + [0] * 8:
        seen = env.step(pan * np.eye(6)[:1])[0]
    assert seen["motor_angle"][0, 0] == pytest.approx(2.5 - 4 * 0.05, abs=0.002)


@pytest.mark.parametrize(
    "action",
    [
        ["env/action=cartesian"],
        ["env/action=cartesian", "env.action.axes=[z,x,pitch,roll]", "env.action.low_pass=2"],
        ["env/action=increment"],
    ],
)
def test_the_export_lets_the_robot_work_out_targets_and_hand_sensors(action, small_arm, monkeypatch):
    env = robots(1, small_arm, MUJOCO, "env/task=lift", "env.action.repeat=20", SENSORS, *action)
    seen, sent, step = env.reset(FIRST, [0]), [], env.simulation.step
    monkeypatch.setattr(env.simulation, "step", lambda *both: sent.append(both[1]) or step(*both))
    Arm = runpy.run_path(EXAMPLES.parent / "onnx" / "arm.py")["Arm"]
    arm = Arm(json.loads(json.dumps(env.deployment)), env.robot.rest)
    for chosen in np.random.default_rng(0).uniform(-0.5, 1.5, (25, *env.action_space.shape)):
        seen = env.step(chosen[None])[0]
        angles = env.robot_state().motor_angles[0]
        assert arm.targets(chosen) == pytest.approx(sent[-1][0], abs=1e-6)
        assert arm.hand_pose(angles) == pytest.approx(seen["hand_pose"][0], abs=1e-5)
        assert arm.hand_error(angles) == pytest.approx(seen["hand_error"][0], abs=1e-5)


def test_a_snapshot_keeps_the_targets(small_arm):
    first, second = (robots(1, small_arm, MUJOCO, *LIFT) for _ in range(2))
    first.reset(FIRST, [0]), second.reset(FIRST, [1])
    first.step(np.ones((1, 5)))
    second.load_state_dict(first.state_dict())
    one, other = (env.step(np.ones((1, 5)))[0] for env in (first, second))
    assert all((one[name] == other[name]).all() for name in one)


@on_each_engine
@pytest.mark.parametrize(("split", "height"), [(True, 0.04), (False, 0.12)])
def test_a_ball_falls_into_a_concave_object(engine, split, height, tmp_path):
    walls = ([(x, -0.05, 0.02), (x + 0.02, 0.05, 0.1)] for x in (-0.07, 0.05))
    boxes(tmp_path / "trough.stl", [(-0.07, -0.05, 0), (0.07, 0.05, 0.02)], *walls)
    (file := tmp_path / "trough.urdf").write_text(urdf(solid("trough", '<mesh filename="trough.stl"/>')))
    trough = f"trough:{{urdf:'{file}',position:[2,0,0],fixed:true,convex_parts:{split}}}"
    env = robots(1, ARM, engine, f"+env.objects={{ball:{{ball:0.02,position:[2,0,0.13]}},{trough}}}")
    env.reset(FIRST, [0])
    for _ in range(8):
        env.step(np.zeros((1, *env.action_space.shape)))
    assert env.engine.objects().position[0, 0, 2] == pytest.approx(height, abs=0.005)


def test_a_run_keeps_its_convex_parts(here, small_arm, monkeypatch):
    keys = f"env.urdf={small_arm}", MUJOCO, *LIFT
    rl_lab.train([*tiny(*keys, env="urdf"), "hydra.run.dir=run"])
    assert rows("run")[-1]["eval/success_rate"] == 0
    shutil.move("run", "moved")
    monkeypatch.setattr(convex, "cache_folder", lambda: here / "empty")
    monkeypatch.setattr(convex, "_decompose", None)
    robot = rl_lab.load_env("moved").unwrapped.robot
    assert len(robot.description.links[robot.links["palm"]].collisions) > 1


def test_demonstrations_with_another_tasks_rewards_are_refused_unless_only_cloned(here, small_arm):
    keys = f"env.urdf={small_arm}", MUJOCO, *(key for key in LIFT if key != "env/task=lift")
    dense = rl_lab.train(tiny(*keys, "env/task=lift", env="urdf"))
    assert cli.run(["eval", str(dense), "--record", "dense.npz"]) == 0
    assert cli.run(["eval", str(dense), "env/task=sparse_lift", "--record", "sparse.npz"]) == 0
    sparse = *keys, "env/task=sparse_lift"
    with pytest.raises(UserError, match="another task's: the weight of approach is 5 there and absent here"):
        rl_lab.train(tiny(*sparse, "data.path=dense.npz", env="urdf"))
    learnt = rl_lab.train(tiny(*sparse, "data.path=sparse.npz", env="urdf"))
    clone = "algorithm=bc", "data.path=dense.npz", "data.updates=10", "eval.episodes=0"
    cloned = rl_lab.train(["env=urdf", *sparse, *clone])
    assert result(learnt)["status"] == result(cloned)["status"] == "finished"


@pytest.mark.slow
def test_inspect_shows_the_gripper_and_tries_a_grasp(here, small_arm, capsys):
    inspect([str(small_arm), MUJOCO])
    text = capsys.readouterr().out
    assert "jaw is closed at 0.17 and open at -0.58" in text and "A scripted grasp lifts" in text
    inspect([str(small_arm), MUJOCO, "+env.robot.motor.max_torque.jaw=0.001"])
    assert "does NOT lift" in capsys.readouterr().out


def test_push_scales_its_goals_with_the_arms_reach(small_arm):
    env = robots(50, small_arm, MUJOCO, "env/task=push", "env/action=cartesian", "env/sensors=[goal]")
    seen = env.reset(np.arange(50), range(50))
    distances = np.linalg.norm(seen["desired_goal"] - seen["achieved_goal"], axis=1)
    reach = 0.16 + 0.16 + 0.02 + 0.09
    assert [distances.min(), distances.max()] == pytest.approx([0.1 * reach, 0.2 * reach], rel=0.1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.hand.gripper={}"], "lifting needs a gripper"),
        (["env.hand.gripper={jaw:[0,2]}"], "give two different positions from -1.5 to 0.17"),
        (["env.hand.gripper={elbow:[0,1]}"], "'elbow' is not on 'palm'"),
        (["env.hand.gripper={jaw:[-0.5,0.17]}"], r"Give \[closed, open\] in that order"),
        (["env.hand.link=base"], "no actuated joint moves it"),
        (["env.action.axes=[x,y,z,roll,pitch,yaw]"], "an arm of 5 joints"),
        (["env.action.mode=position", "env.action.axes=[x]"], "only env/action=cartesian has axes"),
        (["env.action.mode=torque"], "these actions set no positions"),
        (["+env.objects.cube.spread=[0.1,0.1]"], "patch=null"),
        (["env.robot.fixed_base=false"], "only an arm with a fixed base"),
    ],
)
def test_a_hand_that_cannot_be_is_refused(overrides, message, small_arm):
    with pytest.raises(UserError, match=message):
        robots(1, small_arm, MUJOCO, *LIFT, *overrides)
