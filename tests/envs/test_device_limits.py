"""What reaches a device, whatever it is asked to do."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.envs.adapters.device import SafetySettings
from rl_lab.envs.build import EnvSettings, build_device_env, build_env, build_gym_env
from rl_lab.runtime.device.acting import SmoothNoise
from rl_lab.runtime.device.journal import JournalReader, JournalWriter

TORQUE = spaces.Box(-2, 2, (1,))


class Recording(gymnasium.Env):
    observation_space = spaces.Box(-9, 9, (1,))

    def __init__(self, actions=TORQUE):
        self.action_space, self.sent, self.resets, self.info = actions, [], 0, {}

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.sent.append(action)
        return np.float32([len(self.sent) / 7]), 0.3, False, False, self.info


def opened(device, wrappers=(), limit=None, **safety):
    settings = EnvSettings(
        real=True, safety=SafetySettings(**safety), wrappers=list(wrappers), max_episode_steps=limit
    )
    env = build_device_env(device, settings)
    env.start(np.random.default_rng(0))
    env.begin_episode()
    return env


def push(env, *actions):
    return [env.take_step(np.float32(action).reshape(1, -1)) for action in actions]


def test_by_default_a_full_swing_is_slowed_and_stops_short_and_is_stored_as_it_was_sent():
    steps = push(opened(device := Recording()), *[1] * 5, *[-1] * 9)
    wanted = [0.4, 0.8, 1.2, 1.6, 1.6, 1.2, 0.8, 0.4, 0, -0.4, -0.8, -1.2, -1.6, -1.6]
    assert np.ravel(device.sent) == pytest.approx(wanted, abs=1e-6)
    assert np.abs(np.array(device.sent, float)).max() <= 1.6
    assert [2 * step.transition.action.item() for step in steps] == pytest.approx(wanted, abs=1e-6)
    assert all(step.limited for step in steps)


def test_an_action_within_the_limits_passes_as_it_is():
    [step] = push(opened(device := Recording()), 0.125)
    assert device.sent == [0.25] and not step.limited


def test_limits_are_for_each_action_and_start_from_rest():
    actions = spaces.Dict(throttle=spaces.Box(0, 1, (1,)), wrist=spaces.Box(10, 30, (1,)))
    push(opened(device := Recording(actions), range=0.5, change=[0.3, 0.1]), *[[1, -1]] * 3)
    assert [a["throttle"].item() for a in device.sent] == pytest.approx([0.3, 0.5, 0.5])
    assert [a["wrist"].item() for a in device.sent] == pytest.approx([18, 16, 15])


def test_a_range_in_the_envs_units_holds_for_whole_numbers_too():
    device = Recording(spaces.Box(0, 10, (1,), np.int32))
    push(opened(device, range=(0, 2.6), change=0.04), *[1] * 8)
    assert np.ravel(device.sent).tolist() == [0, 1, 1, 2, 2, 2, 2, 2]


def test_each_episode_starts_from_rest_or_from_the_action_that_the_device_holds():
    env = opened(device := Recording(), limit=2)
    steps = push(env, 1, 1)
    assert steps[1].episode.length == 2 and device.resets == 1
    env.begin_episode()
    push(env, 1)
    device.info = {"held_action": np.array([-1.0])}
    env.begin_episode()
    push(env, 1)
    assert np.ravel(device.sent) == pytest.approx([0.4, 0.8, 0.4, -0.6])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_no_action_that_is_not_finite_arrives_even_from_a_wrapper(value):
    class Spoiling(gymnasium.Wrapper):
        def step(self, action):
            return self.env.step(action + value)

    for env, action in ((opened(device := Recording()), value), (opened(device, [Spoiling]), 0)):
        with pytest.raises(NonFiniteError):
            push(env, action)
    assert not device.sent


def test_a_persons_action_is_stored_and_the_policy_takes_over_from_it():
    env = opened(device := Recording())
    device.info = {"intervene_action": [-1.5]}
    [step] = push(env, 1)
    assert step.intervened and step.transition.action.item() == -0.75
    device.info = {"intervene_action": None}
    [step] = push(env, 1)
    assert not step.intervened and device.sent[-1] == pytest.approx(-1.1)


@pytest.mark.parametrize(
    ("actions", "given"), [(TORQUE, [np.nan]), (TORQUE, [1, 2]), (TORQUE, "left"), (spaces.Discrete(3), 3)]
)
def test_an_intervention_that_is_no_action_is_named(actions, given):
    env = opened(device := Recording(actions))
    device.info = {"intervene_action": given}
    with pytest.raises(UserError, match="intervene_action"):
        push(env, 0)


def test_discrete_actions_pass():
    steps = push(opened(device := Recording(spaces.Discrete(3, start=-1))), 0, 2, 1)
    assert device.sent == [-1, 1, 0] and [step.transition.action.item() for step in steps] == [0, 2, 1]


@pytest.mark.parametrize(
    ("actions", "settings", "message"),
    [
        (spaces.Box(-np.inf, np.inf, (1,)), {}, "env.action.bounds"),
        (spaces.Discrete(2), {"change": 0.5}, "env.safety.change=0.5"),
        (TORQUE, {"change": [0.1, 0.1]}, "env.safety.change"),
        (TORQUE, {"range": (3, 4)}, "env.safety.range"),
        (TORQUE, {"rest": 2.5}, "env.safety.rest=2.5"),
        (TORQUE, {"wrappers": [wrappers.ClipAction]}, "ClipAction changes actions"),
        (TORQUE, {"wrappers": [wrappers.NormalizeReward]}, "NormalizeReward"),
        (TORQUE, {"wrappers": [wrappers.NormalizeObservation]}, "NormalizeObservation"),
    ],
)
def test_what_cannot_be_kept_safe_is_refused_before_a_reset(actions, settings, message):
    with pytest.raises(UserError, match=message):
        opened(device := Recording(actions), **settings)
    assert not device.resets


def test_nothing_opens_a_device_in_passing_and_the_users_own_code_gets_the_limits():
    with pytest.raises(UserError, match="real=true"):
        build_env(lambda: pytest.fail("opened"), EnvSettings(real=True))
    device = Recording()
    env = build_gym_env(lambda: device, EnvSettings(real=True))
    env.reset()
    env.step(np.float32([2]))
    assert device.sent == [pytest.approx(0.4)]


def test_the_first_noise_is_small_and_smooth():
    spec = opened(Recording()).codec.spec()
    noise = SmoothNoise(spec, np.zeros((1, 1), np.float32), np.random.default_rng(0))
    actions = np.ravel([noise(False) for _ in range(5000)])
    assert 0.25 < actions.std() < 0.45  # Uniform noise has 0.58.
    assert np.corrcoef(actions[1:], actions[:-1])[0, 1] > 0.9


def test_the_journal_gives_steps_back_exactly_and_goes_on_after_a_torn_line(tmp_path):
    steps, file = push(opened(Recording(), limit=4), 0.1, 0.2, 0.3, 0.4), tmp_path / "steps.jsonl"
    reader, read = JournalReader(file), []
    for part, torn in ((steps[:2], 20), (steps[2:], 0)):
        writer = JournalWriter(file)
        for step in part:
            writer.append(step)
        writer.close()
        file.write_bytes(file.read_bytes()[: -torn or None])
        read += iter(reader.read, None)
    assert [step.first for step in read] == [True, True, False]
    assert read[-1].episode.reward == pytest.approx(1.2)
    for ours, written in zip(read, [steps[0], *steps[2:]], strict=True):
        assert all(map(np.array_equal, ours.transition, written.transition))
