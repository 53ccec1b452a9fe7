from functools import partial

import gymnasium
import numpy as np
import pytest
import toys
from gymnasium import wrappers
from lab_kit import tiny

from rl_lab import train
from rl_lab.core.errors import UserError
from rl_lab.envs.gym import make

PENDULUM = partial(make, id="Pendulum-v1")


class Curriculum(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.steps = 0

    def reward(self, reward):
        self.steps += 1
        return reward * self.steps


def pendulum(*layers, seed=0):
    return toys.batched(PENDULUM, seed, num_envs=2, max_episode_steps=7, wrappers=list(layers))


def rewards(env, steps):
    return np.array([env.step(np.float32([[0.5], [-1]])).reward for _ in range(steps)])


@pytest.mark.parametrize("wrapper", [wrappers.NormalizeReward, partial(wrappers.ClipReward, min_reward=-0.1)])
def test_rescaled_rewards_are_learnt_from_and_the_envs_own_are_reported(wrapper):
    wrapped = pendulum(wrapper)
    own = rewards(pendulum(), 14)[7:].sum(0)
    assert rewards(wrapped, 14)[7:].sum(0) != pytest.approx(own, rel=0.1)
    assert [episode.reward for episode in wrapped.finished] == pytest.approx(own)
    assert wrapped.is_reproducible()


@pytest.mark.parametrize(
    "wrapper",
    [
        wrappers.NormalizeReward,
        partial(wrappers.FrameStackObservation, stack_size=3),
        partial(wrappers.TimeAwareObservation, flatten=False),
        partial(wrappers.DelayObservation, delay=2),
        partial(wrappers.StickyAction, repeat_action_probability=0.5),
        wrappers.RecordEpisodeStatistics,
    ],
)
def test_gymnasiums_stateful_wrappers_resume_exactly(wrapper, caplog):
    first, second = pendulum(wrapper), pendulum(wrapper, seed=1)
    rewards(first, 17)
    second.load_state_dict(first.state_dict())
    assert rewards(second, 9).tolist() == rewards(first, 9).tolist()
    assert second.observation.tolist() == first.observation.tolist()
    assert not caplog.text


def test_statistics_that_the_policy_would_lack_are_refused_unless_frozen(here):
    def frozen(env):
        env = wrappers.NormalizeObservation(env)
        env.update_running_mean = False
        return env

    wrapper = "+env.wrappers.n._target_=gymnasium.wrappers.NormalizeObservation"
    with pytest.raises(UserError, match=r"model\.normalize_observations=true"):
        train(tiny(wrapper))
    assert not pendulum(frozen).vector.unsaved_state()
    assert pendulum(frozen).is_reproducible()


def test_a_users_state_between_episodes_is_noticed_before_training_and_named_on_resuming(caplog):
    assert not pendulum(Curriculum).is_reproducible()
    first = pendulum(Curriculum)
    rewards(first, 5)
    pendulum(Curriculum).load_state_dict(first.state_dict())
    assert not caplog.text  # In the first episode, the replay brings it back.
    rewards(first, 5)
    pendulum(Curriculum).load_state_dict(first.state_dict())
    assert "did not bring back Curriculum.steps" in caplog.text
