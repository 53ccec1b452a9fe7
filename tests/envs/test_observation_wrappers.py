"""Picking from, and degrading, the observation of any env."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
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
        (Degrade, {"keys": ["pair.2"]}, "names no reading.*hands, pair.0, pair.1"),
        (Degrade, {"keys": ["pair.0"], "noise": 0.1}, "noise=0.1 cannot be added to pair.0, which is a Disc"),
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


class Dial(Clock):
    """Shows the next of `readings` at each step."""

    def __init__(self, space, readings):
        self.observation_space, self.readings = space, readings

    def step(self, action):
        self.time += 1
        return self.readings[self.time], 0, False, False, {}


@pytest.mark.parametrize(
    ("space", "readings", "stacked", "newest_first"),
    [
        (Discrete(5, start=-1), [3, -1, 0, 2], MultiDiscrete([5, 5], start=[-1, -1]), [-1, 3]),
        (MultiDiscrete([2, 9]), [[0, 8], [1, 2], [0, 0], [0, 1]], MultiDiscrete([2, 9, 2, 9]), [1, 2, 0, 8]),
        (MultiBinary(2), [[0, 1], [1, 1], [0, 0], [0, 0]], MultiBinary((4,)), [1, 1, 0, 1]),
    ],
)
def test_discrete_readings_are_delayed_whole_and_stay_discrete(space, readings, stacked, newest_first):
    for settings, degraded, expected in (
        ({"delay": 1.5}, space, readings[1]),
        ({"dropout": 1.0}, space, readings[0]),
        ({"delay": 1.5, "history": 2}, stacked, newest_first),
    ):
        env = Degrade(Dial(space, readings), **settings)
        env.reset(seed=0)
        seen = [env.step(0)[0] for _ in range(3)][-1]
        assert env.observation_space == degraded and seen in degraded
        assert seen.tolist() == expected


def test_beside_a_box_a_discrete_reading_is_degraded_only_if_named():
    for keys, shown in ((None, 2), (["pair"], 2), (["pair", "pair.0"], [2, 2])):
        seen, _ = Degrade(Clock(), keys=keys, history=2).reset()
        assert np.array(seen["pair"][0]).tolist() == shown and seen["pair"][1].shape == (2, 2, 2)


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
