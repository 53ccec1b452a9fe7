"""dm_control's suite and Gymnasium's MuJoCo tasks, and action repeat."""

import os
import subprocess
import sys

import gymnasium
import imageio.v2 as imageio
import numpy as np
import pytest
from lab_kit import RL_LAB, tiny

from rl_lab import load_env, train
from rl_lab.core.errors import UserError
from rl_lab.core.system.opengl import choose_opengl
from rl_lab.envs.dmc import ControlSuite
from rl_lab.envs.gym import make

pytestmark = pytest.mark.usefixtures("here")


def stored_env(*overrides, env):
    return load_env(train(tiny("steps=1", *overrides, env=env)))


def headless():
    return {name: value for name, value in os.environ.items() if not name.endswith(("DISPLAY", "_GL"))}


def length(env, action):
    env.reset(seed=0)
    return next(count for count in range(1, 2000) if any(env.step(action)[2:4]))


def test_a_task_gives_what_dm_control_itself_does():
    ours = ControlSuite(id="walker-walk")
    from dm_control import suite

    theirs = suite.load("walker", "walk")
    ours.reset(seed=3)
    theirs.reset()
    with theirs.physics.reset_context():
        theirs.physics.set_state(ours._env.physics.get_state())
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 6)):
        (observation, reward, *ended, _), step = ours.step(action), theirs.step(action)
    assert ended == [False, False] and reward == pytest.approx(step.reward)
    assert observation in ours.observation_space and observation.keys() == step.observation.keys()
    for name, value in observation.items():
        np.testing.assert_allclose(value, np.ravel(step.observation[name]), atol=1e-5)


def test_the_seed_alone_places_the_target():
    env = ControlSuite(id="reacher-hard")
    first, other, again = (env.reset(seed=seed)[0]["to_target"].tolist() for seed in (1, 2, 1))
    assert first == again != other


@pytest.mark.parametrize(("limit", "decisions"), [("null", 334), (7, 7)])
def test_the_tasks_own_limit_counts_its_steps_and_ours_counts_decisions(limit, decisions):
    env = stored_env("env.id=pendulum-swingup", "env.repeat=3", f"env.max_episode_steps={limit}", env="dmc")
    assert length(env, np.zeros(1)) == decisions
    assert env.get_wrapper_attr("dt") == pytest.approx(0.06)
    assert env.metadata["render_fps"] == pytest.approx(50 / 3)


def test_a_repeated_action_earns_the_sum_and_stops_at_a_termination():
    plain, push = gymnasium.make("CartPole-v1"), 1
    steps = length(plain, push)
    run = train(tiny("steps=1", f"env.repeat={steps - 1}", env="cartpole", algorithm="dqn"))
    env = load_env(run)
    env.reset(seed=0)
    assert [env.step(push)[1:3] for _ in range(2)] == [(steps - 1, False), (1, True)]


@pytest.mark.parametrize(
    ("env", "overrides", "message"),
    [
        ("a1", ["env.repeat=2"], "env.action.repeat=10"),
        ("pendulum", ["env.repeat=0"], "env.repeat=0"),
        ("dmc", ["env.id=cheetah_run"], "Did you mean 'cheetah-run'"),
        ("dmc", ["env.id=pendulum-swingup", "env.camera=2"], "cameras 0 to 1"),
    ],
)
def test_mistakes_are_named(env, overrides, message):
    with pytest.raises(UserError, match=message):
        train(tiny(*overrides, env=env))


ANOTHER_PACKAGE = """
import gymnasium, mujoco
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

class OwnRenderer(HopperEnv):
    def __init__(self, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.renderer = mujoco.Renderer(self.model) if render_mode else None

    def render(self):
        self.renderer.update_scene(self.data, "track")
        return self.renderer.render()

class LikeFetch(HopperEnv):
    def __init__(self):
        super().__init__()
        assert self.model.jnt_type[2] in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_BALL)
        assert self.model.jnt_type[0] not in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_BALL)

gymnasium.register("Borrowed-v0", lambda render_mode=None: HopperEnv(render_mode=render_mode))
gymnasium.register("OwnRenderer-v0", "another_package:OwnRenderer")
gymnasium.register("LikeFetch-v0", "another_package:LikeFetch")
"""


@pytest.fixture
def another_package(here, monkeypatch):
    (here / "another_package.py").write_text(ANOTHER_PACKAGE)
    monkeypatch.syspath_prepend(here)


def test_an_env_may_compare_joint_types_as_gymnasium_robotics_does(another_package):
    assert make(id="another_package:LikeFetch-v0").reset()[0].shape == (11,)


@pytest.mark.parametrize(
    ("env", "id"),
    [
        ("dmc", "cheetah-run"),
        ("gym", "another_package:Borrowed-v0"),
        ("gym", "another_package:OwnRenderer-v0"),
    ],
)
def test_a_video_shows_the_body_move_with_no_display(env, id, another_package):
    choose_opengl()
    if os.environ.get("MUJOCO_GL") == "disable":
        pytest.skip("There is no EGL here.")
    run = train(tiny("steps=1", f"env.id={id}", "env.repeat=4", "env.max_episode_steps=4", env=env))
    command = [RL_LAB, "eval", run, "--video", "seen.gif"]
    subprocess.run(command, env=headless() | {"PYTHONPATH": "."}, check=True)
    first, *_, last = imageio.mimread("seen.gif")
    assert first.std() > 10 and (first[..., :3] != last[..., :3]).any()


def test_without_opengl_it_trains_and_a_video_says_what_to_install():
    script = (
        "from rl_lab.envs.dmc import ControlSuite as C\n"
        "print(C(id='pendulum-swingup').reset()[0].keys())\n"
        "C('rgb_array', id='pendulum-swingup')"
    )
    no_driver = {"__EGL_VENDOR_LIBRARY_DIRS": "/nonexistent"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=headless() | no_driver, capture_output=True, text=True
    )
    assert "orientation" in done.stdout and "apt install libegl1" in done.stderr


def test_mujoco_leaves_no_log_in_the_users_folder(here):
    script = "from rl_lab.envs.gym import make; make(id='HalfCheetah-v5')"  # Its model draws a warning.
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not (here / "MUJOCO_LOG.TXT").exists()
