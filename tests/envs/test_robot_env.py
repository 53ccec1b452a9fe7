"""The robots as Gymnasium envs: the checker, exact replay, isolation and memory."""

import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import hydra
import numpy as np
import psutil
import pytest
import robot_kit
from gymnasium.utils.env_checker import check_env
from robot_kit import ARM, ENGINES, EVERY_RANDOMISER, QUADRUPED, play, random_actions, robot

from rl_lab.core.errors import UserError

HOSTILE = (
    *(EVERY_RANDOMISER, "env.randomisers.pushes.every=0.3", "env.action.low_pass=4", "env/sensors=[full]"),
    *("env.sensors.imu.noise=0.1", "env.sensors.imu.history=3", "env.sensors.motor_angle.dropout=0.2"),
)
CASES = [
    ("minitaur", *HOSTILE),
    ("minitaur", "env.robot.self_collision=true", "env/action=torque"),
    ("minitaur", ENGINES[1], *HOSTILE),
    ("a1", *HOSTILE, "env/task=velocity", "env.task.every=0.4"),
    ("a1", "env.robot.self_collision=true", "env/action=torque"),
    (ARM, *HOSTILE, "env/action=velocity", "env.robot.self_collision=true"),
    (QUADRUPED, ENGINES[1], *HOSTILE),
]
RESUME = """
import pickle, sys
from robot_kit import play, robot
rows = []
for case, seed, before, actions in pickle.load(sys.stdin.buffer):
    env = robot(*case)
    play(env, before, seed)
    rest = play(env, actions)
    env.reset()
    rows.append((rest, play(env, actions)))
pickle.dump(rows, sys.stdout.buffer)
"""


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "overrides", "seconds"),
    [
        ("Minitaur", [], 10),
        ("A1", ["env.observation=flat", "env/action=torque", "env/engine=mujoco"], 20),
        ("Urdf", [f"env.urdf='{ARM}'", "env/sensors@env.privileged=[full]"], 10),
    ],
)
def test_registered_envs_pass_gymnasiums_checker(name, overrides, seconds, monkeypatch):
    env = gymnasium.make(f"rl_lab.app.gym:rl_lab/{name}-v0", overrides=overrides, render_mode="rgb_array")
    assert env.spec.max_episode_steps * env.get_wrapper_attr("dt") == pytest.approx(seconds)
    monkeypatch.setitem(env.unwrapped.metadata, "render_modes", ["rgb_array"])  # No window in a test.
    check_env(env.unwrapped)
    env.reset(seed=0)
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((368, 480, 3), np.uint8)
    assert (frame[100:270, 140:340].max(axis=2) < 120).mean() > 0.01  # The ground is pale; robots are not.


def test_a_registered_env_can_be_made_inside_another_hydra_app(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        envs = gymnasium.make_vec("rl_lab.app.gym:rl_lab/Minitaur-v0", 2, overrides=["env.observation=flat"])
        assert hydra.compose("theirs").answer == 42
    assert envs.reset(seed=0)[0].shape == (2, 3 * 8 + 6 + 8)


def test_an_episode_resumes_exactly_in_a_new_process_whatever_came_before():
    jobs, expected = [], []
    for case in CASES:
        env = robot(*case)
        for seed in (1, 2):
            play(env, np.repeat(random_actions(env, 6, seed), 5, axis=0), seed)
        play(env, before := random_actions(env, 15), seed=7)
        actions = random_actions(env, 15, seed=3)
        jobs.append((case, 7, before, actions))
        rest = play(env, actions)
        env.reset()
        expected.append((rest, play(env, actions)))
    other = subprocess.run(
        [sys.executable, "-c", RESUME],
        input=pickle.dumps(jobs),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(Path(robot_kit.__file__).parent)},
        check=True,
    )
    for case, ours, theirs in zip(CASES, expected, pickle.loads(other.stdout), strict=True):
        assert np.array_equal(ours, theirs), case


def test_seeds_differ():
    env = robot(QUADRUPED, EVERY_RANDOMISER)
    actions = random_actions(env, 3)
    assert not np.array_equal(play(env, actions, seed=0), play(env, actions, seed=1))


def test_closing_and_collecting_one_env_leaves_the_next_alone():
    first = robot(QUADRUPED)
    actions = random_actions(first, 10)
    solo = play(first, actions, seed=0)
    first.close()
    second = robot(QUADRUPED)  # PyBullet gives it the id that the first had.
    start = play(second, actions[:5], seed=0)
    with pytest.raises(RuntimeError, match="closed"):
        first.step(actions[0])
    first.close()
    del first
    gc.collect()
    assert (np.vstack([start, play(second, actions[5:])]) == solo).all()


def test_a_pickled_env_has_a_client_of_its_own():
    env = robot(QUADRUPED)
    actions = random_actions(env, 10)
    solo = play(env, actions, seed=0)
    play(env, actions[:5], seed=0)
    assert (play(pickle.loads(pickle.dumps(env)), actions, seed=0) == solo).all()
    assert (play(env, actions[5:]) == solo[5:]).all()


@pytest.mark.parametrize("name", ["minitaur", ARM])
def test_memory_is_level_over_1000_resets(name):
    env = robot(name, EVERY_RANDOMISER, "env.action.repeat=1")
    used = []
    for seed in range(1000):
        play(env, np.zeros((1, *env.action_space.shape)), seed)
        if seed in (200, 999):
            used.append(psutil.Process().memory_info().rss)
    assert used[1] - used[0] < 2**19


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_a_window_without_a_display_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(UserError, match="no display"):
        robot("a1", render_mode="human")
