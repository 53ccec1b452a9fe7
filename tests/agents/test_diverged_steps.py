"""The step on which a simulation diverges is not learnt from."""

import numpy as np
import pytest
import torch
import toys
from lab_kit import tiny

import rl_lab
from rl_lab.core.specs import Goals
from rl_lab.data.hindsight import Hindsight

LEAP = 1000


class Bursting(toys.Counting):
    """Shows its age and earns 1, until it diverges at the age `at`."""

    def __init__(self, *, at: int = 4):
        super().__init__()
        self.at = at

    def step(self, action):
        step = super().step(action)
        if self.age != self.at:
            return step
        return np.float32([LEAP]), float(LEAP), False, True, {"totals": {"ending/diverged": 1.0}}


def bursting(*ages):
    each = iter(ages)
    return toys.batched(lambda: Bursting(at=next(each)), num_envs=len(ages))


@pytest.mark.parametrize("ages", [(4,), (4, 1), (4, 4, 3)])
@pytest.mark.parametrize("capacity", [9, 100])
def test_no_return_holds_it_or_spans_it(ages, capacity):
    env = bursting(*ages)
    agent = toys.run(toys.agent("sac", env, n_step=3, replay_capacity=capacity, warmup_steps=0), env, 24)
    batch, _ = agent.replay.sample((500,), 1.0)
    assert torch.equal(batch.reward, (batch.next_observation - batch.observation)[:, 0])
    assert batch.next_observation.max() == 3 and batch.discount.all()


def test_an_env_that_always_diverges_leaves_nothing_to_learn_from():
    env = bursting(1)
    agent = toys.run(toys.agent("sac", env, warmup_steps=0), env, 5)
    assert (len(agent.replay), agent.updates) == (0, 0)


def test_hindsight_takes_no_goal_from_beyond_it():
    env = bursting(4)
    agent = toys.agent("sac", env, warmup_steps=100)
    goals = Goals(slice(0, 1), slice(0, 1), lambda achieved, _: 0 * achieved[:, 0], None)
    hindsight = Hindsight(agent.replay, goals, 1.0, np.random.default_rng(0))
    for step in range(1, 7):
        toys.run(agent, env, step)
        hindsight.sample((1,), 0.9)
    start, reached, _ = hindsight._draw(300)
    assert set(reached[start == 0]) == {0, 1, 2}


def test_a_rollout_ends_the_episode_before_it():
    env = bursting(4, 3)
    agent = toys.agent("ppo", env, rollout_steps=24, batch_size=24, epochs=1, gamma=1, gae_lambda=1)
    agent.normalizer.enabled, agent.returns.enabled, batches = True, False, []
    for parameter in agent.learner.critic.parameters():
        torch.nn.init.zeros_(parameter)
    agent._update = lambda *columns: batches.append(columns) or {}
    toys.run(agent, env, 24)
    [(age, *_, steps_left)] = batches
    pairs = set(zip(age[:, 0].tolist(), steps_left.tolist(), strict=True))
    assert len(age) == 24 and pairs == {(0, 3), (1, 2), (2, 1), (0, 2), (1, 1)}
    assert agent.normalizer.mean.item() == pytest.approx((3 * (0 + 1 + 2) + 4 * (0 + 1)) / (9 + 8))


def test_a_robot_that_is_thrown_leaves_no_leap_in_a_runs_replay_or_model(here):
    pushes = [
        "env/randomisers=[pushes]",
        "env.randomisers.pushes.speed=1e6",
        "env.randomisers.pushes.every=0.2",
    ]
    run = rl_lab.train(tiny(*pushes, "steps=44", algorithm="dyna", env="a1"))
    training = torch.load(run / "checkpoints/latest.pt")["training"]
    assert training["recent"] and max(length for _, length in training["recent"]) < 17
    assert training["agent"]["replay"]["reward"].all()  # A step that diverges earns exactly 0.
