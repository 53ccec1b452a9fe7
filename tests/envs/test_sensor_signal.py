"""What each flaw does to a known signal."""

import numpy as np
import pytest
from gymnasium.spaces import Box

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.robots.sensor import SignalSettings
from rl_lab.robots.sensors.signal import Signal

WIDE = Box(-1e5, 1e5, (1,))


def readings(truths, space=WIDE, extra_latency=0.0, circular=False, stepwise=False, seed=0, **flaws):
    """What a sensor that is read every 20 ms reports."""
    signal = Signal(space, [Channel("x")], SignalSettings(**flaws), 0.02, "sensor", circular, stepwise)
    first, *rest = [np.full((1, *space.shape), truth) for truth in truths]
    seen = [signal.reset(first, np.arange(1), [seed], extra_latency), *map(signal.push, rest)]
    assert all(reading in signal.space for [reading] in seen)
    return np.squeeze(seen)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, 10, 20, 30, 40, 50]),
        ({"latency": 0.005}, [0, 7.5, 17.5, 27.5, 37.5, 47.5]),
        ({"latency": 0.06}, [0, 0, 0, 0, 10, 20]),
        ({"latency": 0.02, "extra_latency": 0.01}, [0, 0, 5, 15, 25, 35]),
        ({"latency": 0.03, "stepwise": True}, [0, 0, 0, 10, 20, 30]),
        ({"rate": 25}, [0, 0, 20, 20, 40, 40]),
        ({"rate": 20}, [0, 0, 0, 25, 25, 50]),
        ({"rate": 20, "latency": 0.01}, [0, 0, 0, 20, 20, 45]),
        ({"bias": -1.5}, [-1.5, 8.5, 18.5, 28.5, 38.5, 48.5]),
        ({"dropout": 1.0}, [0, 0, 0, 0, 0, 0]),
    ],
)
def test_a_ramp_of_500_a_second(settings, expected):
    np.testing.assert_allclose(readings(range(0, 60, 10), **settings), expected, atol=1e-5)


def test_a_longer_delay_in_one_copys_new_episode_leaves_the_others_past_alone():
    signal = Signal(WIDE, [Channel("x")], SignalSettings(), 0.02, "sensor", num_envs=2)
    signal.reset([[0], [0]], np.arange(2), [0, 0], [0.04, 0.0])
    seen = [signal.push([[step], [step]]) for step in range(1, 6)]
    signal.reset([[100]], np.array([1]), [0], [0.07])
    seen += [signal.push([[step], [95 + step]]) for step in range(6, 11)]
    expected = [[0, 0, 1, 2, 3, 4, 5, 6, 7, 8], [1, 2, 3, 4, 5, 100, 100, 100, 100.5, 101.5]]
    np.testing.assert_allclose(np.squeeze(seen).T, expected)


def test_history_is_newest_first_and_starts_full():
    assert readings([1, 2, 3], history=3).tolist() == [[1, 1, 1], [2, 1, 1], [3, 2, 1]]


def test_history_of_an_image_is_a_new_axis():
    assert readings([1, 2], Box(0, 9, (2, 4)), history=3).shape == (2, 3, 2, 4)


def test_noise_has_its_deviation_in_each_channel():
    seen = readings([5] * 3000, Box(-99, 99, (2,)), noise=[0.1, 2.0])
    np.testing.assert_allclose(seen.std(axis=0), [0.1, 2.0], rtol=0.05)
    assert abs(np.corrcoef(seen.T)[0, 1]) < 0.06


def test_a_drawn_bias_lasts_an_episode():
    episodes = np.array([readings([0, 0], bias_std=0.5, seed=seed) for seed in range(300)])
    assert (episodes[:, 0] == episodes[:, 1]).all()
    assert episodes[:, 0].std() == pytest.approx(0.5, rel=0.12)


def test_dropout_holds_the_last_reading():
    seen = readings(range(3000), dropout=0.3)
    lost = seen != np.arange(3000)
    assert lost.mean() == pytest.approx(0.3, abs=0.03)
    assert (seen[1:][lost[1:]] == seen[:-1][lost[1:]]).all()


def test_a_delayed_heading_goes_the_short_way_round():
    seen = readings([3.0, -3.0], Box(-np.pi, np.pi, (1,)), circular=True, latency=0.005)
    assert seen[1] == pytest.approx(3.0 + 0.75 * (2 * np.pi - 6) - 2 * np.pi, abs=1e-5)


@pytest.mark.parametrize("dtype", [None, "float16", "float64", "int8", "uint8", "int64"])
@pytest.mark.parametrize("space", [Box(-0.1, 300.7, (3,)), Box(-np.inf, np.inf, (3,))])
def test_wild_readings_stay_in_the_space(space, dtype):
    assert readings([-1e9, 0.4, 1e30], space, noise=50.0, dtype=dtype).dtype == (dtype or "float32")


def test_whole_numbers_are_rounded():
    assert readings([0.6, -1.6], dtype="int16").tolist() == [1, -2]


def test_noise_for_the_wrong_number_of_channels():
    with pytest.raises(UserError, match=r"sensor.noise=\[1, 2\].*each of the 1 channels"):
        readings([0], noise=[1, 2])


def test_a_history_of_too_many_numbers():
    with pytest.raises(UserError, match=r"sensor.history=1000.*1,048,576"):
        Signal(Box(0, 1, (64, 64)), [Channel("x")] * 4096, SignalSettings(history=1000), 0.02, "sensor")
