"""What a critic can represent, and what is said when it leaves what the rewards allow."""

import numpy as np
import pytest
import torch
import toys
from lab_kit import resolved

from rl_lab.core.specs import Transition
from rl_lab.data.replay import Replay


def largest_return(rewards, gamma, ending="truncated", episodes=3, num_envs=2):
    replay = Replay(toys.spec(), 900, np.random.default_rng(0), num_envs=num_envs)
    rows, ones = np.zeros((num_envs, 2), np.float32), np.ones(num_envs, bool)
    for _ in range(episodes):
        for time, reward in enumerate(rewards, 1):
            ends = ones & (time == len(rewards))
            flags = (ends, ~ones) if ending == "terminated" else (~ones, ends)
            replay.add(Transition(rows, rows[:, :1], reward * ones, rows, *flags))
    return replay.largest_return(gamma, 1 / (1 - gamma))


@pytest.mark.parametrize(
    ("rewards", "gamma", "ending", "expected"),
    [
        ([1] * 20, 0.99, "truncated", 100),
        ([-1] * 20, 0.999, "truncated", 1000),
        ([0] * 15 + [1] * 5, 0.99, "truncated", 100),  # The goal is reached late, and held.
        ([0] * 19 + [1], 0.99, "truncated", 1 + 0.99 * 100 / 20),  # A bonus every 20 steps, and not at each.
        ([1] * 20, 0.99, "terminated", (1 - 0.99**20) / 0.01),
        ([1] * 100, 0.9, "truncated", (1 - 0.9**30) / 0.1),  # Three horizons show enough.
    ],
)
def test_the_largest_return_goes_past_a_time_limit_and_not_past_a_termination(
    rewards, gamma, ending, expected
):
    assert largest_return(rewards, gamma, ending) == pytest.approx(expected, rel=1e-3)


def test_a_horizon_beyond_the_longest_survey_is_covered():
    assert largest_return([1] * 2000, 0.999, episodes=1, num_envs=1) == pytest.approx(1000, rel=1e-3)


@pytest.mark.parametrize(("name", "shift"), [("ddpg", 50), ("sac", -50), ("sac", 0)])
def test_values_beyond_what_the_rewards_allow_are_said_once(name, shift, caplog):
    env = toys.batched(toys.Constant)
    agent = toys.run(toys.agent(name, env, gamma=0.9), env, 60)
    critic = agent.learner.critic if name == "sac" else agent.learner.online["critic"]
    with torch.no_grad():
        critic.output.bias += shift
    toys.run(agent, env, 65)
    assert caplog.text.count("At step 61 train/q_mean is") == caplog.text.count("diverging") == bool(shift)


def test_values_that_entropy_earns_are_not_taken_for_divergence(caplog):
    env = toys.batched(toys.Constant)
    agent = toys.agent("sac", env, gamma=0.5, learner={"temperature": 20, "tune_temperature": False})
    toys.run(agent, env, 100).metrics()
    assert toys.run(agent, env, 110).metrics()["train/q_mean"] > 10  # Rewards alone give 2.
    assert "diverging" not in caplog.text


@pytest.mark.parametrize("learner", ["auto_sac", "sac", "td3", "ddpg"])
def test_every_critic_has_layer_norm_under_dyna(learner):
    assert resolved("algorithm=dyna", f"algorithm/learner={learner}")["model"]["critic"]["layer_norm"]


@pytest.mark.parametrize("algorithm", ["sac", "ddpg", "mbpo"])
def test_the_papers_critics_have_none(algorithm):
    assert not resolved(f"algorithm={algorithm}")["model"]["critic"]["layer_norm"]


def test_dqns_one_network_has_it_under_dyna_alone():
    assert resolved("algorithm=dyna", "algorithm/learner=dqn")["model"]["policy"]["layer_norm"]
    assert not resolved("algorithm=dqn")["model"]["policy"]["layer_norm"]
