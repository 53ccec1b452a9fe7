"""Picking from, and degrading, the observation of any env."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from robot_kit import play, random_actions, robot

from rl_lab.core.errors import UserError
from rl_lab.core.settings import configure
from rl_lab.envs.wrappers import Degrade, Select


class Clock(gymnasium.Env):
    action_space = Discrete(1)
    observation_space = Dict(
        hands=Box(0, np.float32([50, 60, 70, 80])),
        pair=Tuple([Discrete(3), Box(0, 99, (2, 2), np.float64)]),
        privileged=Box(0, 99, (1,)),
    )

    def reset(self, *, seed=None, options=None):
        self.time = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.time += 1
        hands, grid = np.float32([0, 10, 20, 30]) + self.time, np.array([[1.0, 2], [3, 4]])
        return {"hands": hands, "pair": (2, grid), "privileged": np.float32([self.time])}, 0, False, False, {}


def test_keep_takes_keys_indices_and_ranges():
    env = configure({"_target_": "rl_lab.envs.wrappers.Select", "keep": ["hands.2-3", "hands.0"]}, "")(
        Clock()
    )
    seen, _ = env.reset()
    assert {key: value.tolist() for key, value in seen.items()} == {"hands": [0, 20, 30], "privileged": [0]}
    assert env.observation_space["hands"].high.tolist() == [50, 70, 80]
    assert [channel.name for channel in env.observation_channels["hands"]] == ["0", "2", "3"]


def test_drop_reaches_into_tuples():
    env = Select(Clock(), drop=["hands", "privileged", "pair.1.1"])
    seen, _ = env.reset()
    assert list(seen) == ["pair"]
    assert (seen["pair"][0], seen["pair"][1].tolist()) == (2, [1, 3, 4])
    assert seen in env.observation_space


def test_cartpole_without_its_velocities():
    env = configure({"_target_": "rl_lab.envs.wrappers.Select", "drop": [1, 3]}, "")(
        gymnasium.make("CartPole-v1")
    )
    whole, _ = gymnasium.make("CartPole-v1").reset(seed=1)
    assert env.reset(seed=1)[0].tolist() == whole[[0, 2]].tolist()


@pytest.mark.parametrize(
    ("wrapper", "settings", "message"),
    [
        (Select, {"keep": ["hand"]}, r"keep=\[hand\].*hands \(0-3\)"),
        (Select, {"drop": ["hands.2-4"]}, "names nothing"),
        (Select, {"drop": ["hands", "pair"]}, "nothing to see"),
        (Degrade, {"keys": ["pair.0"]}, "names no Box.*hands, pair.1"),
    ],
)
def test_refusals(wrapper, settings, message):
    with pytest.raises(UserError, match=message):
        wrapper(Clock(), **settings)


def test_delay_and_history_spare_the_privileged_part():
    env = Degrade(Clock(), delay=1.5, history=2)
    env.reset()
    seen = [env.step(0)[0] for _ in range(4)][-1]
    assert seen["hands"].tolist() == [2.5, 12.5, 22.5, 32.5, 1.5, 11.5, 21.5, 31.5]
    assert seen["privileged"] == 4
    assert seen in env.observation_space
    assert env.reset()[0]["hands"].tolist() == [0, 10, 20, 30] * 2


def test_noise_follows_the_seed_and_stacked_wrappers_differ():
    env = Degrade(Degrade(gymnasium.make("Pendulum-v1"), noise=0.1), noise=0.1)
    actions = np.zeros((150, 1), np.float32)
    first = play(env, actions, seed=3)
    play(env, actions, seed=4)
    assert (play(env, actions, seed=3) == first).all()
    error = first - play(gymnasium.make("Pendulum-v1"), actions, seed=3)
    assert error[:, 2].std() == pytest.approx(0.1 * 2**0.5, rel=0.15)
    assert not error[:, 3].any()


def test_a_robots_names_and_deployment_stay_true():
    bare = robot("a1", "env/sensors=[imu,last_action]", "env.observation=flat")
    env = Degrade(Select(bare, keep=["imu"], drop=["imu.yaw", "3-5"]), history=2)
    assert [(channel.name, channel.unit) for channel in env.get_wrapper_attr("observation_channels")] == [
        (name, "rad") for name in ("imu.roll", "imu.pitch", "imu.roll[t-1]", "imu.pitch[t-1]")
    ]
    assert env.deployment["control_period"] == pytest.approx(0.05)
    assert env.deployment["wrappers"][0] == {"select": {"": [0, 1]}}
    assert env.deployment["wrappers"][1]["history"] == 2
    actions = random_actions(env, 3)
    assert (play(env, actions, seed=0)[:, :2] == play(bare, actions, seed=0)[:, :2]).all()
