"""`rl-lab identify`, on logs from plain MuJoCo with planted values."""

import contextlib
import io
import json
import re

import mujoco
import numpy as np
import pandas as pd
import pytest
from lab_kit import ROOT

from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.errors import UserError
from rl_lab.data.logs.joints import JointLog, read_joint_log
from rl_lab.physics.engine import Physics
from rl_lab.robots.identification import checks
from rl_lab.robots.identification.excitation import design_excitation
from rl_lab.robots.identification.fit import fit
from rl_lab.robots.identification.rig import Dynamics, Rig
from rl_lab.robots.mjcf import MjcfRobot
from rl_lab.robots.motors import PdMotor
from rl_lab.robots.robot import Robot

DOG, ARM = ROOT / "examples/urdf/dog.urdf", ROOT / "examples/urdf/arm.urdf"
KP, KD, DELAY = 12.0, 0.3, 0.015
POSE = {"abduction": 0.0, "flexion": 0.9, "knee": -1.5}
PLANTED = {  # Not in the file's order, and without most of its joints.
    "rear_right_knee": {"armature": 0.02, "damping": 0.1, "friction": 0.3},
    "front_left_knee": {"armature": 0.01, "damping": 0.25, "friction": 0.15},
    "front_left_abduction": {"armature": 0.03, "damping": 0.2, "friction": 0.2},
}
NAMES = list(PLANTED)
ROBOT = [f"env.urdf='{DOG}'", "env.robot.pose={*abduction:0,*flexion:0.9,*knee:-1.5}"]


@pytest.fixture(scope="module")
def log():
    """Rows come every 4 to 6 ms, with 1 mrad of noise, and one in twenty is lost."""
    spec = mujoco.MjSpec.from_file(str(DOG))
    spec.option.timestep, spec.option.integrator = 0.001, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags = int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    for joint in spec.joints:
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(KP, KD)
    model = spec.compile()
    joints = [model.joint(name).id for name in NAMES]
    values = np.array([list(each.values()) for each in PLANTED.values()]).T
    model.dof_armature[joints], model.dof_damping[joints], model.dof_frictionloss[joints] = values
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    mujoco.mj_setConst(model, data)
    data.qpos = data.ctrl = [POSE[joint.name.rpartition("_")[2]] for joint in spec.joints]
    rest, rows = data.qpos[joints], []
    sent = [rest] * round(DELAY / 0.001)
    while data.time < 4.5:
        slow, fast = (np.sin(2 * np.pi * hertz * data.time * np.array([1, 1.2, 0.85])) for hertz in (0.7, 4))
        target = rest + 0.25 * slow + 0.12 * fast * np.sin(2 * data.time)
        rows.append((data.time, rng.normal(data.qpos[joints], 0.001), target))
        for _ in range(rng.integers(4, 7)):
            sent.append(target)
            data.ctrl[joints] = sent.pop(0)
            mujoco.mj_step(model, data)
    kept = rng.random(len(rows)) > 0.05
    time, position, target = (np.array(column)[kept] for column in zip(*rows, strict=True))
    return {"time": time, "joint_names": NAMES, "position": position, "target": target, "kp": KP, "kd": KD}


def identify(folder, log, *words):
    np.savez(folder / "log.npz", **log)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        cli.run(["identify", *ROBOT, *words, f"data.path={folder}/log.npz", "--out", str(folder / "fit")])
    return printed.getvalue()


@pytest.fixture(scope="module")
def fitted(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("identify")
    printed = identify(folder, log, "env.robot.fixed_base=true", "env.max_episode_steps=77")
    return folder / "fit", json.loads((folder / "fit/identified.json").read_text()), printed


@pytest.fixture(scope="module")
def dog():
    pose = {f"*{name}": angle for name, angle in POSE.items()}
    return Robot(Physics(), DOG, pose=pose, motor=lambda robot: PdMotor(robot, kp=KP, kd=KD))


def as_log(log, **changes):
    arrays = {name: log[name] for name in ("time", "position", "target")} | changes
    return JointLog(NAMES, **arrays, interval=0.005)


def test_planted_values_come_back(fitted):
    folder, record, printed = fitted
    assert record["joints"] == {name: pytest.approx(values, rel=0.1) for name, values in PLANTED.items()}
    assert record["delay"] == pytest.approx(DELAY, rel=0.1)
    assert 0.001 < record["error_after"] < 0.003 < 0.03 < record["error_before"]
    assert record["not_pinned_down"] == []
    assert "Not in the log" in printed and (folder / "identified.png").exists()


def compose(folder, *words):
    composer = Composer([folder])
    return composer.resolve(composer.compose(["env=identified", *words]))


@pytest.mark.parametrize("recipe", ["sim2real", "joystick"])
def test_episodes_are_centred_on_the_fit_whatever_the_recipe_randomises(fitted, recipe):
    folder, record, _ = fitted
    env = plan_env(compose(folder, f"experiment={recipe}")["env"])[1](None, 200)
    env.reset(np.arange(200), range(200))
    robot, drawn = env.robot, env.simulation.parameters
    assert not robot.fixed_base and set(robot.motor.kp) == {KP} and set(robot.motor.kd) == {KD}
    for name, values in record["joints"].items():
        index = robot.description.joint_index[name]
        for quantity, value in values.items():
            own = getattr(robot.description.movable[index], quantity)
            shares = (own + getattr(drawn, f"added_{quantity}")[:, index]) / value
            assert [shares.min(), shares.mean(), shares.max()] == pytest.approx([0.8, 1, 1.2], abs=0.03)
    late = drawn.action_delay - record["delay"]
    assert [late.min(), late.mean(), late.max()] == pytest.approx([-0.005, 0, 0.005], abs=0.0006)


def test_the_fit_outlasts_its_randomisers_and_other_gains_and_joints(fitted):
    folder, record, _ = fitted
    removed = [f"env.randomisers.{name}=null" for name in ("action_latency", "joint_friction")]
    gains = "env.robot.motor.kp={front_left_knee:30,rear_right_knee:5}"
    locked = "env.robot.other_joints=lock"
    config = compose(folder, *removed, gains, "env.robot.joints=[front_left_knee]", locked)
    assert (config["steps"], config["env"]["max_episode_steps"]) == (50_000, 77)  # The preset of env=urdf.
    env = plan_env(config["env"])[1](None, 1)
    env.reset(np.arange(1), [0])
    assert env.robot.motor.kp.tolist() == [30]
    assert env.robot.joints[0].friction == record["joints"]["front_left_knee"]["friction"]
    assert env.simulation.parameters.action_delay.tolist() == [record["delay"]]


def test_a_recipes_list_or_a_typed_one_replaces_a_fitted_mapping(fitted, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text("# @package _global_\nenv: {robot: {armature: [1, 2]}}")
    composer = Composer([fitted[0], tmp_path])
    robot = composer.compose(["env=identified", "experiment=mine", "env.robot.joint_damping=[3,4]"]).env.robot
    assert (robot.armature, robot.joint_damping, len(robot.joint_friction)) == ([1, 2], [3, 4], 3)


def test_slow_motion_does_not_pin_down_the_armature(dog):
    time, rig, names = np.arange(0, 4, 0.02), Rig(dog, 0.005), ["front_left_knee"]
    target = -1.5 + 0.3 * (1 - np.cos(0.8 * time))[:, None]
    slow = JointLog(names, time, target.copy(), target, 0.02)
    [reached] = rig.replay(slow, [Dynamics(np.array([[0.01], [0.1], [0.0]]), 0.01)])
    slow.position[1:] = np.random.default_rng(0).normal(reached[1:], 0.002)
    assert fit(rig, slow, np.ones(1, bool)).loose_joints[0, 0]


def test_an_mjcf_replays_as_in_plain_mujoco_with_its_base_fixed_also_after_a_pause():
    scene, name = ROOT / "examples/mjcf/scene.xml", "front_left_knee"
    robot, spec = MjcfRobot(Physics(time_step=0.004), scene), mujoco.MjSpec.from_file(str(scene))
    for part in (*spec.keys, spec.body("trunk").joints[0]):
        spec.delete(part)
    spec.body("trunk").pos[2] = 2.0
    spec.joint(name).armature, spec.joint(name).frictionloss = 0.05, 0.3
    model = spec.compile()
    data, knee = mujoco.MjData(model), robot.joint_names.index(name)
    data.qpos, data.ctrl = robot.rest, robot.position_map()[1]
    time, position = 0.004 * np.arange(100), np.empty((100, 1))
    target = robot.rest[knee] + np.where(time > 0.05, 0.4, 0.0)[:, None]
    for row in range(100):
        position[row], data.ctrl[knee] = data.qpos[knee], target[max(row - 3, 0), 0]
        mujoco.mj_step(model, data)
    twice = JointLog([name], np.append(time, time + 5), *np.tile([position, target], (2, 1)), 0.004)
    values = Dynamics(np.array([[0.05], [model.joint(name).damping[0]], [0.3]]), 0.012)
    np.testing.assert_allclose(Rig(robot, 0.004).replay(twice, [values])[0], twice.position, atol=1e-3)


def both(log, change):
    return {name: change(log[name]) for name in ("position", "target")}


MISTAKES = {
    "seem to be in degrees": lambda log: both(log, np.degrees),
    "front_left_abduction move against their targets": lambda log: {"position": log["position"] * [1, 1, -1]},
    "front_left_knee would be within the limits only": lambda log: both(log, lambda x: x * [1, -1, 1]),
    "front_left_knee pass the limits": lambda log: both(log, lambda x: np.add(x, [0, 1.5, 0])),
    "not swapped": lambda log: {"position": log["target"], "target": log["position"]},
    "barely moves in its first": lambda log: both(log, lambda x: x[0] + (x - x[0]) / 100),
    "motors were on": lambda log: {"position": 0 * log["position"] + log["position"][0]},
    "Did you mean 'front_left_knee'": lambda log: {"joint_names": [NAMES[0], "front_left_kne", NAMES[2]]},
    "a column for each joint": lambda log: {"position": log["position"].T},
    "jumps back in row": lambda log: {"time": log["time"] % 2},
    "Give 2 to 120 s": lambda log: {"time": 30 * log["time"]},
    "time rises by 1 a row": lambda log: {"time": np.arange(len(log["time"]))},
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_in_the_log_is_named(log, dog, tmp_path, cause):
    np.savez(tmp_path / "log.npz", **log | MISTAKES[cause](log))
    try:
        read = read_joint_log(tmp_path / "log.npz", dog.joint_names, None)
        said = read.doubts + checks.doubts_before_fit(dog, read)
        checks.moving_joints(dog, read)
    except UserError as error:
        said = [str(error)]
    assert cause in said[0]


def test_a_flipped_joint_with_even_limits_shows_by_gravity(log, dog):
    values = Dynamics(np.array([list(each.values()) for each in PLANTED.values()]).T, DELAY)
    rig, flipped = Rig(dog, 0.005), as_log(log, **both(log, lambda x: x * [1, 1, -1]))
    assert checks.doubts_before_fit(dog, flipped) == []
    [doubt] = checks.doubts_after_fit(rig, flipped, values, rig.replay(flipped, [values])[0])
    assert "gravity pulls front_left_abduction the wrong way" in doubt


@pytest.mark.parametrize(
    ("words", "change", "message"),
    [
        ([], MISTAKES["seem to be in degrees"], "(?s)data.path=.*degrees.*data.strict=false"),
        (["env.robot.motor.kp=30"], lambda log: {}, "its kp is 12.0, and env.robot.motor.kp=30"),
        (["steps=5"], lambda log: {}, "steps=5: no effect"),
    ],
)
def test_a_refusal_writes_nothing(log, tmp_path, words, change, message):
    with pytest.raises(UserError, match=message):
        identify(tmp_path, log | change(log), *words)
    assert not (tmp_path / "fit").exists()


def test_a_spreadsheets_csv_with_other_names_reads_like_the_npz(log, dog, tmp_path):
    table = pd.DataFrame({"Time (ms)": 1.7e12 + 1000 * log["time"], "temperature": 40})
    for signal in ("target", "position"):
        table[[f"{signal}.{name}" for name in (*NAMES[:2], "hip 1")]] = log[signal]
    table.iloc[100, 3] = np.nan
    table.to_csv(tmp_path / "log.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    read = read_joint_log(tmp_path / "log.csv", dog.joint_names, {"front_left_abduction": "hip 1"})
    assert read.joints == NAMES[::-1] and not read.doubts
    np.testing.assert_allclose(read.time, np.delete(log["time"] - log["time"][0], 100), atol=1e-6)
    for signal in ("target", "position"):
        np.testing.assert_allclose(getattr(read, signal), np.delete(log[signal], 100, 0)[:, ::-1], atol=1e-6)


def test_targets_hold_lost_rows_are_filled_and_a_pause_splits_the_log():
    time, target = np.array([0, 0.01, 0.03, 0.04, 1, 1.01]), np.array([[0.0], [2], [6], [1], [0], [0]])
    first, second = JointLog(["a"], time, target, target, 0.01).pieces()
    assert second.time.tolist() == [1, 1.01]
    means = first.mean_targets(np.array([-0.01, 0.005, 0.015, 0.025, 0.03, 0.05]))
    assert means.ravel() == pytest.approx([0, 1, 3, 4, 3.5])


def test_the_excitation_keeps_within_limits_and_starts_and_ends_at_rest(here, capsys):
    words = f"env.urdf='{ARM}'", "env.robot.pose=[0,0.02,1]", "env.physics.time_step=0.01"
    assert cli.run(["identify", *words]) == 0
    table = pd.read_csv("outputs/identify/arm/excitation.csv", index_col="time")
    assert list(table) == ["target.turn", "target.shoulder", "target.elbow"] and table.index[-1] == 20
    np.testing.assert_allclose(table.iloc[[0, 1, -2, -1]], np.tile([0, 0.02, 1], (4, 1)), atol=1e-3)
    assert (table.min() > [-1, 0, 0]).all() and (table.max() < [1, 1.4, 2]).all()
    assert (table.diff().abs().max() * 200 < [5, 2, 2]).all() and (table.std() > 0.03).all()
    assert re.search("kp is a guess", capsys.readouterr().out)


def test_the_excitation_shrinks_to_keep_an_arm_off_the_ground():
    limits = {"shoulder": [0, 2.5], "elbow": [0, 2.5]}
    arm = Robot(Physics(), ARM, pose=[0, 1.3, 1.2], limits=limits, height=0.0)  # Its tool is 8 cm up.
    free, grounded = (design_excitation(arm, arm.joint_names, 0.01, ground) for ground in (False, True))
    assert grounded.target[:, 0].std() < 0.7 * free.target[:, 0].std()
