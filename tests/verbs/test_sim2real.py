"""A `sim2real` policy on its way out: its footfalls, and its export in plain MuJoCo."""

import importlib
import subprocess
import sys

import numpy as np
import pytest
from lab_kit import ROOT, tiny

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs.episodes import Player
from rl_lab.results import figures
from rl_lab.runtime.folder import read_config

DOG, EXAMPLES = ROOT / "examples/urdf/dog.urdf", ROOT / "examples/onnx"
SENSORS = "motor_angle", "motor_velocity", "imu", "projected_gravity"
IDEAL = ["env/randomisers=[]", *(f"env.sensors.{name}.noise=0" for name in SENSORS)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sim2real") / "run"
    settings = "experiment=sim2real", f"env.urdf='{DOG}'", "env.num_envs=2", "steps=64", "algorithm.lr=0.01"
    rl_lab.train(tiny(*settings, f"hydra.run.dir={folder}", algorithm="ppo", env="urdf"))
    assert cli.run(["export", str(folder)]) == 0
    return folder


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("joystick")


def test_the_recipe_has_every_randomiser_and_its_policy_no_velocity(run):
    env = read_config(run)["env"]
    packaged = {file.stem for file in (ROOT / "conf/env/randomisers").glob("*.yaml")}
    assert set(env["randomisers"]) == packaged - {"joint_dynamics"}  # That one comes with env=identified.
    assert set(env["sensors"]) == {*SENSORS, "clock", "command", "last_action"}


def test_the_examples_clock_and_histories_are_those_of_training(run, example):
    commands = "env.task.every=0.12", "env.task.standing=0.5", "env.max_episode_steps=30"
    env, pilot = rl_lab.load_env(run, commands), example.Pilot(run / "export")
    policy, (seen, _), told = rl_lab.load_policy(run), env.reset(seed=0), set()
    for _ in range(20):
        pilot.targets({name: np.split(seen[name], 3)[0] for name in SENSORS}, seen["command"])
        for name, history in pilot.histories.items():
            np.testing.assert_allclose(np.concatenate(history), seen[name], atol=1e-5, err_msg=name)
        np.testing.assert_allclose(pilot.action, policy(seen), atol=1e-4)
        told.add(seen["command"].any())
        seen = env.step(pilot.action)[0]
    assert told == {True, False}


def test_the_examples_robot_moves_and_measures_as_ours_does(run, example):
    env = rl_lab.load_env(run, [*IDEAL, "+env/sensors=[base_velocity]"])
    pilot = example.Pilot(run / "export")
    robot, ours, theirs = example.Robot(DOG, pilot.side), [], []
    env.reset(seed=0)
    for step in range(15):  # It leans and twists, with its feet down.
        action = np.tile([0.3, 0.1, 0], 4) * np.repeat([1, 1, -0.3, -0.3], 3) * np.sin(step / 3)
        ours.append(env.step(action)[0])
        robot.hold(pilot.controller.motor_targets(action), pilot.controller.period)
        theirs.append(robot.measure())
    for name, size in {name: len(reading) for name, reading in theirs[0].items()}.items():
        a, b = (np.array([each[name][:size] for each in readings]) for readings in (ours, theirs))
        assert np.linalg.norm(a - b) < 0.4 * np.linalg.norm(a - a.mean(0)), name


def test_the_example_needs_neither_rl_lab_nor_torch(run):
    code = (
        "import sys; sys.modules.update(rl_lab=None, torch=None); import joystick as j; j.main(*sys.argv[1:])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, run / "export", DOG], cwd=EXAMPLES, text=True
    )
    assert printed.startswith("Forward")
    assert len(printed.splitlines()) > 1


def test_eval_draws_the_footfalls_of_its_first_episode(run):
    player = Player(rl_lab.load_policy(run), read_config(run))
    [first], states = player.play(), player.footfalls(10)
    assert (len(states), states[-1].position[0]) == (first.length, first.totals["distance"])
    assert len(player.footfalls(0.19)) == 5

    figures.footfalls({"": states}, figure := figures.figures.Figure())
    [axes] = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == list(states[0].robot.feet)
    for foot, bars in enumerate(axes.collections):
        centres = [path.get_extents().intervalx.mean() for path in bars.get_paths()]
        assert centres == pytest.approx([state.time for state in states if state.foot_contacts[foot]])
    assert cli.run(["eval", str(run), "env/engine=mujoco,bullet"]) == 0
    assert (run / "eval/footfalls.png").exists()
