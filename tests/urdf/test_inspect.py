"""`rl-lab inspect`, and what it makes of a robot at zero action."""

import shlex
import shutil

import numpy as np
import pytest
from PIL import Image
from robot_kit import ARM, QUADRUPED, slider

from rl_lab.app.cli import run
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.schema import plan
from rl_lab.core.errors import UserError
from rl_lab.envs.holding import shakes

SMALL = ["+env.camera.width=64", "+env.camera.height=48"]


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def inspect(*words):
        assert run(["inspect", *map(str, words)]) == 0
        return capsys.readouterr().out

    return inspect


def trajectory(folders, overrides):
    composer = Composer(folders)
    env = plan(composer.resolve(composer.compose(overrides))).make_env()
    env.reset(np.zeros(1, int), [0])
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 1, len(env.action_channels)))
    steps = [env.step(action) for action in actions]
    env.close()
    return env, np.array([np.hstack([*seen.values(), reward[:, None]]) for seen, reward, *_ in steps])


@pytest.mark.parametrize(
    ("path", "overrides", "said"),
    [
        (ARM, [], "It holds its pose"),
        (
            QUADRUPED,
            ["env/engine=mujoco", "env/sensors=[motors,imu]", "env.sensors.imu.noise=0.1"],
            "on 4 of its 4 feet",
        ),
    ],
)
def test_the_experiment_file_is_the_robot_that_was_shown(inspect, tmp_path, path, overrides, said):
    copy = tmp_path / "it's ${mine}, v=2" / path.name
    copy.parent.mkdir()
    shutil.copy(path, copy)
    text = inspect(copy, *overrides, *SMALL)
    assert said in text and "Nothing shakes" in text
    folder = tmp_path / "outputs" / "inspect" / path.stem
    picture = np.array(Image.open(folder / f"{path.stem}.png"))
    assert picture.shape == (48, 128, 3)
    assert picture[30:, :64].min() < 100  # The robot is darker than the ground.

    shown, expected = trajectory([], ["env=urdf", f"env.urdf={path}", *overrides])
    written, got = trajectory([folder], [f"experiment=my_{path.stem}"])
    np.testing.assert_array_equal(got, expected)
    assert type(written.engine) is type(shown.engine)
    assert shown.robot.guesses and not written.robot.guesses
    assert all(name in text for name in shown.robot.joint_names)


def test_an_edited_experiment_is_used_and_never_overwritten(inspect, tmp_path):
    again = shlex.split(inspect(ARM, "env.robot.motor.kp=50", *SMALL).splitlines()[-2])[2:]
    file = tmp_path / "outputs/inspect/arm/experiment/my_arm.yaml"
    edited = file.read_text().replace("kp: 50", "kp: 0.5")
    file.write_text(edited)
    text = inspect(*again)
    assert "does NOT hold its pose" in text and "Raise env.robot.motor.kp" in text
    assert "is yours now" in inspect(ARM, *SMALL)
    assert file.read_text() == edited


def test_an_experiment_of_the_users_is_built_upon(inspect, tmp_path, monkeypatch):
    monkeypatch.chdir(QUADRUPED.parents[2])
    text = inspect(
        "--config-dir",
        "examples/urdf",
        "experiment=my_quadruped",
        "env.robot.motor.kp=0.2",
        "--out",
        tmp_path,
        *SMALL,
    )
    assert "does NOT stand" in text
    env, _ = trajectory([QUADRUPED.parent, tmp_path], [shlex.split(text.splitlines()[-1])[-1]])
    assert (env.robot.motor.kp[0], env.robot.rest[0]) == (0.2, 0.6)


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("env.robot.motor.max_torque=10", "slide is too weak: it needs 19.6 N, but has 10."),
        ("env.robot.motor.kp=100", "off by 0.040 m (slide).\n  Raise env.robot.motor.kp"),
    ],
)
def test_a_lift_that_lies_on_its_stop_does_not_hold_its_pose(inspect, tmp_path, override, said):
    text = slider().replace('"1 0 0"', '"0 0 1"').replace('lower="-1" upper="1"', 'lower="-.04" upper=".04"')
    (tmp_path / "lift.urdf").write_text(text.replace('effort="10"', 'effort="50"'))
    text = inspect("lift.urdf", override, "env.robot.armature=0.125", *SMALL)
    assert "does NOT hold its pose" in text and said in text and " 0.125 " in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "inspect shows robots"),
        (["robto.urdf"], "no such file"),
        ([ARM, QUADRUPED], "one file at a time"),
        (["env=a1,minitaur"], "one robot"),
    ],
)
def test_a_mistake_writes_nothing(inspect, tmp_path, words, message):
    with pytest.raises(UserError, match=message):
        inspect(*words)
    assert not list(tmp_path.iterdir())


def test_chatter_is_shaking_but_a_sway_or_a_fall_is_not():
    time = np.arange(50) * 0.005
    assert shakes(1 + 0.2 * (-1) ** np.arange(50))
    assert shakes(0.5 * np.sin(2 * np.pi * 15 * time))
    assert not shakes(0.5 * np.sin(2 * np.pi * 2 * time))
    assert not shakes(10 * time)
