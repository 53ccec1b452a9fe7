from functools import partial

import numpy as np
import pytest
import torch
import toys
from gymnasium import spaces

from rl_lab.agents.dyna import RolloutSettings
from rl_lab.agents.exploration import (
    CorrelatedSampling,
    EpsilonGreedy,
    GaussianNoise,
    OrnsteinUhlenbeck,
    ParameterNoise,
)
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.schedules import FractionRamp, Ramp
from rl_lab.core.specs import Transition
from rl_lab.world.trainer import FitSettings

SMALL_MODEL = {
    "fit": FitSettings(every=500, max_updates=100, lr=0.01),
    "rollout": RolloutSettings(per_step=4),
}


def value(name, agent):
    observation = torch.tensor([[0.5]])
    if name == "dqn":
        return agent.learner.online.values(observation).max().item()
    if name == "ppo":
        return agent.learner.critic(observation).item()
    critic = agent.learner.critic if name == "sac" else agent.learner.online["critic"]
    return critic(observation, agent.parts.actor(observation).mode).mean().item()


@pytest.mark.parametrize(("ends_at", "limit", "expected"), [(None, 5, 10), (1, 1, 1)], ids=["limit", "both"])
@pytest.mark.parametrize("name", ["ddpg", "td3", "sac", "dqn", "ppo", "dyna"])
def test_a_time_limit_is_no_ending_and_an_ending_at_the_limit_is_one(name, ends_at, limit, expected):
    actions = spaces.Discrete(2) if name == "dqn" else toys.UNIT
    env = toys.batched(partial(toys.Constant, actions, ends_at), max_episode_steps=limit)
    settings = {
        "ppo": {"rollout_steps": 10, "epochs": 5, "normalize_rewards": False},
        "dyna": {"dyna": True, **SMALL_MODEL},
    }.get(name, {"n_step": 2})
    name = name.replace("dyna", "ddpg")
    agent = toys.agent(name, env, gamma=0.9, steps=500, final_lr_fraction=0.1, **settings)
    assert value(name, toys.run(agent, env, 500)) == pytest.approx(expected, rel=0.05)


def test_steps_stored_early_are_discounted_as_a_ramp_now_says():
    env = toys.batched(toys.Constant)
    ramp = FractionRamp(start=0.5, end=0.9, after=100, steps=100)
    agent = toys.agent("sac", env, gamma=ramp, n_step=2, updates_per_step=0)
    for step, gamma in ((100, 0.5), (150, 0.7), (300, 0.9)):
        batches, _ = toys.run(agent, env, step).replay.sample((8, 16), agent.gamma)
        assert batches.reward.median().item() == pytest.approx(1 + gamma)
        assert batches.discount.median().item() == pytest.approx(gamma**2)


def test_pessimism_follows_its_ramp_from_the_critics_mean_to_their_minimum():
    """The critics always say 0 and 4, and the actor's loss is minus its value."""
    env = toys.batched(toys.Constant)
    ramp = FractionRamp(start=0.0, end=1.0, after=100, steps=100)
    agent = toys.agent("sac", env, learner={"pessimism": ramp, "critic_lr": 1e-12, "temperature": 1e-9})
    with torch.no_grad():
        *others, biases = agent.learner.critic.parameters()
        torch._foreach_zero_(others)
        biases.view(-1).copy_(torch.tensor([0.0, 4]))
    for step, expected in ((100, 2), (125, 1.5), (250, 0)):
        toys.run(agent, env, step - 1).metrics()
        assert -toys.run(agent, env, step).metrics()["train/actor_loss"] == pytest.approx(expected, abs=1e-4)


def test_an_off_centre_box_has_one_scale_in_warm_up_and_after():
    env = toys.batched(partial(toys.Constant, spaces.Box(10, 12, (1,), np.float64)))
    agent = toys.agent("ddpg", env, warmup_steps=400, updates_per_step=0)
    torch.nn.init.zeros_(agent.parts.actor.policy.output.weight)
    torch.nn.init.zeros_(agent.parts.actor.policy.output.bias)
    toys.run(agent, env, 800)
    received = np.array(env.vector.envs[0].unwrapped.received)
    assert received.dtype == np.float64
    assert (received[:400].mean(), received[400:].mean()) == pytest.approx((11, 11), abs=0.06)
    assert agent.replay.steps(np.arange(800))[1].numpy() == pytest.approx(received - 11, abs=1e-6)


def test_warm_up_is_seeded():
    env = toys.batched(toys.Constant, num_envs=2)
    first, again, other = (
        toys.agent("sac", env, seed=seed).act(env.observation).tolist() for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("rate", "copies", "expected"), [(0.1, 1, 10), (2.5, 1, 250), (1, 4, 100), (5, 4, 500)]
)
def test_updates_are_counted_in_real_transitions(rate, copies, expected):
    env = toys.batched(partial(toys.Constant, spaces.Discrete(2)), num_envs=copies)
    assert toys.run(toys.agent("dqn", env, updates_per_step=rate), env, 120).updates == expected


def test_updates_come_in_bursts_and_none_is_lost():
    env = toys.batched(partial(toys.Constant, spaces.Discrete(2)), num_envs=3)
    agent = toys.agent("dqn", env, warmup_steps=21, update_every=40)
    assert [toys.run(agent, env, step).updates for step in (39, 42, 78, 81, 120)] == [0, 21, 21, 60, 99]


def test_the_target_syncs_on_its_own_interval_whatever_the_training_one():
    env = toys.batched(partial(toys.Constant, spaces.Discrete(2)), num_envs=10)
    agent = toys.agent("dqn", env, learner={"target_every": 51})
    target, synced = agent.learner.target.output.bias, []
    for step in range(30, 190, 10):
        before = target.clone()
        toys.run(agent, env, step)
        synced += [agent.updates] * (not torch.equal(before, target))
    assert synced == [60, 110, 160]


def test_an_agent_learns_from_stored_transitions_with_no_env_step():
    env = toys.batched(partial(toys.Constant, spaces.Discrete(2)))
    agent = toys.agent("dqn", env, gamma=0.5)
    for action in (0, 1):
        agent.replay.add(env.step(np.float32([[action]])))
    agent.update(150)
    assert (agent.step, agent.updates) == (0, 150)
    assert agent.learner.online.values(torch.tensor([0.5])).tolist() == pytest.approx([2, 2], abs=0.05)


@pytest.mark.parametrize(
    ("name", "settings", "enough"),
    [("ppo", {"rollout_steps": 31}, 31), ("sac", {"warmup_steps": 22, "update_every": 10}, 28)],
)
def test_a_run_too_short_for_an_update_is_told_so_and_no_other(name, settings, enough):
    for steps in (enough - 1, enough):
        env = toys.batched(toys.Constant, num_envs=3)
        agent = toys.agent(name, env, steps=steps, **settings)
        assert bool(agent.warnings()) == (steps < enough) == (not toys.run(agent, env, steps).updates)


def test_ppo_says_when_many_envs_leave_each_too_short_a_rollout():
    env = toys.batched(toys.Walkers, num_envs=512)
    [warning] = toys.agent("ppo", env).warnings()
    assert "algorithm.rollout_steps=4096" in warning
    assert not toys.agent("ppo", env, rollout_steps=4096).warnings()


def test_the_policy_delay_skips_actor_updates():
    env = toys.batched(toys.Constant)
    learner = toys.run(toys.agent("td3", env, learner={"policy_delay": 3}), env, 29).learner
    assert learner.critic_optimizer.remaining[0].item() == pytest.approx(0.9**9)
    assert learner.actor_optimizer.remaining[0].item() == pytest.approx(0.9**3)


def test_a_rollout_one_longer_than_the_minibatch_leaves_finite_weights():
    env = toys.batched(toys.Static)
    agent = toys.run(toys.agent("ppo", env, rollout_steps=65, batch_size=64, epochs=2), env, 65)
    assert agent.updates == 2
    assert all(parameter.isfinite().all() for parameter in agent.learner.parameters())


def test_ppo_starts_each_rollout_with_a_ratio_of_one_though_the_normaliser_moves():
    env = toys.batched(toys.Counting)
    agent = toys.agent("ppo", env, rollout_steps=32, batch_size=32, epochs=1)
    agent.normalizer.enabled = True
    assert toys.run(agent, env, 96).metrics()["train/approx_kl"] == pytest.approx(0, abs=1e-6)
    assert agent.normalizer.mean.item() == 47.5


def test_a_non_finite_loss_is_named():
    env = toys.batched(toys.Constant)
    agent = toys.agent("sac", env)
    agent.learner.critic.output.bias.data.fill_(1e30)
    with pytest.raises(NonFiniteError, match="train/critic_loss is inf"):
        toys.run(agent, env, 30)


def explored(kind, copies=4000, actions=toys.UNIT, **settings):
    """An exploration around a policy whose own action is 0."""
    env = toys.batched(partial(toys.Constant, actions))
    env.num_envs = copies
    agent = toys.agent("ddpg" if actions is toys.UNIT else "dqn", env, exploration=partial(kind, **settings))
    for parameter in agent.parts.actor.policy.output.parameters():
        torch.nn.init.zeros_(parameter)
    return agent.exploration, np.zeros((copies, 1), np.float32)


def ended(copies, which):
    flags = np.isin(np.arange(copies), which)
    return Transition(None, None, None, None, flags, flags)


def test_gaussian_noise_follows_its_schedule():
    exploration, observations = explored(GaussianNoise, std=Ramp(start=0.2, end=0.1, steps=100, after=50))
    spreads = [exploration.act(observations, step).std() for step in (0, 100, 999)]
    assert spreads == pytest.approx([0.2, 0.15, 0.1], rel=0.04)


def test_ornstein_uhlenbeck_noise_is_scaled_once_is_correlated_and_restarts_with_its_episode():
    exploration, observations = explored(OrnsteinUhlenbeck, theta=0.15, sigma=0.2, scale=0.5)
    *_, before, last = (exploration.act(observations, 0)[:, 0] for _ in range(40))
    assert last.std() == pytest.approx(0.5 * 0.2 / (1 - 0.85**2) ** 0.5, rel=0.04)
    assert np.corrcoef(before, last)[0, 1] == pytest.approx(0.85, abs=0.02)
    exploration.observe(ended(4000, range(2000)))
    restarted, continued = np.split(exploration.act(observations, 0), 2)
    assert (restarted.std(), continued.std()) == pytest.approx((0.1, 0.19), rel=0.06)


def test_parameter_noise_holds_for_an_episode_and_settles_at_its_distance():
    exploration, observation = explored(ParameterNoise, copies=1, distance=0.1, initial_std=1e-3)
    sizes = []
    for _ in range(400):
        first, second = (exploration.act(observation, 0).item() for _ in range(2))
        assert first == second
        sizes.append(abs(first))
        exploration.observe(ended(1, [0]))
    assert np.median(sizes[200:]) == pytest.approx(0.1, rel=0.25)
    assert not exploration.clean.policy.output.weight.any()


def test_correlated_sampling_keeps_the_policys_spread():
    env = toys.batched(toys.Constant)
    env.num_envs = 4000
    agent = toys.agent("sac", env, exploration=partial(CorrelatedSampling, correlation=0.6))
    for parameter in agent.parts.actor.policy.output.parameters():
        torch.nn.init.zeros_(parameter)
    first, second = (np.arctanh(agent.exploration.act(np.zeros((4000, 1), np.float32), 0)) for _ in range(2))
    assert (first.std(), second.std()) == pytest.approx([np.log(2) + 0.01] * 2, rel=0.04)
    assert np.corrcoef(first.T, second.T)[0, 1] == pytest.approx(0.6, abs=0.03)
    with pytest.raises(UserError, match="correlated needs model/policy=tanh or gaussian"):
        explored(CorrelatedSampling)


def test_epsilon_greedy_strays_that_often():
    exploration, observations = explored(EpsilonGreedy, actions=spaces.Discrete(4), epsilon=0.4)
    assert (exploration.act(observations, 0) != 0).mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(("factory", "share", "updates"), [(toys.Static, 0, 20), (toys.Counting, 0.75, 60)])
def test_dyna_leans_on_the_model_only_where_it_predicts(factory, share, updates):
    env = toys.batched(factory, max_episode_steps=20)
    agent = toys.agent(
        "ddpg", env, dyna=True, warmup_steps=1000, updates_per_step=3, real_ratio=0.25, **SMALL_MODEL
    )
    assert toys.run(agent, env, 1020).metrics()["model/imagined_share"] == share
    assert agent.updates == updates
