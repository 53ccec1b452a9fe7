import math

import pytest
import torch
import toys
from torch import distributions

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.models.critics import QCritic
from rl_lab.models.distributions import Categorical, TanhNormal
from rl_lab.models.encoders import Encoder
from rl_lab.models.policies import (
    CategoricalPolicy,
    DeterministicPolicy,
    GaussianPolicy,
    GreedyPolicy,
    TanhPolicy,
)

CONTINUOUS, DISCRETE = toys.spec(3, 2), toys.spec(3, choices=4)
ONE = torch.ones(1)


def build(kind, spec=CONTINUOUS, **settings):
    torch.manual_seed(0)
    return kind(spec, Encoder(spec), **{"hidden": [8]} | settings)


@pytest.mark.parametrize("kind", [GaussianPolicy, TanhPolicy])
def test_each_way_to_set_the_standard_deviation(kind):
    observations = torch.randn(2, 3)
    assert build(kind, std="fixed", fixed_std=0.3)(observations).std.item() == pytest.approx(0.3)
    assert build(kind, std="learned")(observations).std.tolist() == pytest.approx([math.log(2) + 0.01] * 2)
    policy = build(kind, std="state")
    first, second = policy(observations).std
    assert (first != second).all()
    policy.output.bias.data.fill_(-100)
    assert policy(observations).std.flatten().tolist() == pytest.approx([0.01] * 4)


@pytest.mark.parametrize(
    ("kind", "spec", "settings", "message"),
    [
        (TanhPolicy, CONTINUOUS, {"std": "fixed"}, "contradicts"),
        (TanhPolicy, CONTINUOUS, {"std": "learned", "fixed_std": 0.1}, "contradicts"),
        (TanhPolicy, toys.spec(bounded=False), {}, "env.action.bounds"),
        (DeterministicPolicy, toys.spec(bounded=False), {}, "env.action.bounds"),
        (DeterministicPolicy, DISCRETE, {}, "algorithm=dqn"),
        (CategoricalPolicy, CONTINUOUS, {}, "algorithm=sac"),
    ],
)
def test_what_cannot_work_is_refused(kind, spec, settings, message):
    with pytest.raises(UserError, match=message):
        build(kind, spec, **settings)


@pytest.mark.parametrize(
    "kind", [DeterministicPolicy, GaussianPolicy, TanhPolicy, CategoricalPolicy, GreedyPolicy]
)
def test_one_observation_gives_what_it_gives_in_a_batch(kind):
    policy = build(
        kind, DISCRETE if kind in (CategoricalPolicy, GreedyPolicy) else CONTINUOUS, layer_norm=True
    )
    observations = torch.randn(5, 3)
    torch.testing.assert_close(policy(observations[2]).mode, policy(observations).mode[2])
    assert policy(observations[2]).sample(Noise(0))[1].shape == ()


def test_squashed_log_probabilities_match_pytorchs_transformed_distribution():
    mean, std = torch.tensor([[0.3, -0.8]]), torch.tensor([0.5, 0.2])
    action, log_prob = TanhNormal(mean, std, -ONE, ONE).sample(Noise(0))
    reference = distributions.TransformedDistribution(
        distributions.Normal(mean, std), distributions.TanhTransform()
    )
    assert log_prob.item() == pytest.approx(reference.log_prob(action).sum().item(), abs=1e-4)


def test_log_probability_and_gradient_stay_right_where_tanh_saturates():
    mean = torch.tensor([20.0], requires_grad=True)
    action, log_prob = TanhNormal(mean, 0.1 * ONE, -ONE, ONE).sample(Noise(0))
    noise = Noise(0).normal((1,)).item()
    gaussian = -0.5 * noise**2 - math.log(0.1 * math.sqrt(2 * math.pi))
    assert action.item() == 1
    assert log_prob.item() == pytest.approx(gaussian + 2 * math.log(math.cosh(20 + 0.1 * noise)), abs=1e-3)
    assert torch.autograd.grad(log_prob, mean)[0].item() == pytest.approx(2, abs=1e-3)


def test_categorical_draws_follow_their_probabilities():
    distribution = Categorical(torch.tensor([0.1, 0.2, 0.7]).log().expand(20_000, 3))
    action, log_prob = distribution.sample(Noise(0))
    assert (action[:, 0].long().bincount() / 20_000).tolist() == pytest.approx([0.1, 0.2, 0.7], abs=0.01)
    assert log_prob[action[:, 0] == 1][0].item() == pytest.approx(math.log(0.2))
    assert distribution.entropy(Noise(0))[0].item() == pytest.approx(0.8018, abs=1e-4)


def test_batched_critics_equal_separate_networks():
    critic = build(QCritic, members=3)
    observation, action = torch.randn(4, 3), torch.randn(4, 2)
    values, inputs = critic(observation, action), torch.cat([observation, action], 1)
    for member in range(3):
        hidden = (inputs @ critic.layers[0].weight[member] + critic.layers[0].bias[member]).relu()
        torch.testing.assert_close(
            values[member], (hidden @ critic.output.weight[member] + critic.output.bias[member])[:, 0]
        )
    torch.testing.assert_close(critic(observation, action, members=1), values[:1])
    assert not torch.allclose(values[0], values[1])


def test_privileged_channels_reach_the_critic_alone():
    spec = toys.spec(3, policy_size=2)
    policy, critic = build(TanhPolicy, spec), build(QCritic, spec)
    observations = torch.tensor([[0.1, 0.2, 0.0], [0.1, 0.2, 5.0]])
    first, second = policy(observations).mode
    assert first == second
    first, second = critic(observations, torch.zeros(2, 1))[0]
    assert first != second


def test_a_network_too_large_for_memory_is_refused_by_its_keys():
    spec = toys.spec()
    with pytest.raises(
        UserError, match=r"model\.critic\.hidden=\[16384, 16384\], model\.critic\.members=256"
    ):
        QCritic(spec, Encoder(spec), members=256, hidden=[16384] * 2)
