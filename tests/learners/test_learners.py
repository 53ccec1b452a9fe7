"""Updates against cases worked out by hand, on networks with no hidden layer."""

import math

import pytest
import torch
import toys
from gymnasium import spaces

from rl_lab.core.optim import Adam
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Batch, RolloutBatch
from rl_lab.learners.ddpg import DDPG
from rl_lab.learners.dqn import DQN
from rl_lab.learners.losses import histogram_loss, quantile_loss
from rl_lab.learners.ppo import PPO
from rl_lab.learners.sac import SAC
from rl_lab.models.critics import QCritic, ValueCritic
from rl_lab.models.encoders import Encoder, SharedEncoder
from rl_lab.models.policies import (
    CategoricalPolicy,
    DeterministicPolicy,
    GaussianPolicy,
    GreedyPolicy,
    TanhPolicy,
)

SPEC = toys.spec(1, 1)


def linear(kind, weight, bias, spec=SPEC, **settings):
    model = kind(spec, Encoder(spec), hidden=[], **settings)
    model.output.weight.data.view(-1).copy_(torch.tensor(weight))
    model.output.bias.data.view(-1).copy_(torch.tensor(bias))
    return model


def row(observation=1.0, action=0.5, reward=1.0, next_observation=2.0, discount=0.5, weight=1.0, rows=1):
    values = ([observation], [action], reward, [next_observation], discount, weight)
    return Batch(*(torch.tensor([value] * rows) for value in values))


def first_gradient(optimizer, index):
    """After one step, Adam's first moment is a tenth of the gradient."""
    return (10 * getattr(optimizer, f"mean_{index}")).flatten().tolist()


def ddpg(**settings):
    """The policy gives 0, and Q(s, a) = 2s + 3a. So for `row()`, Q is 3.5 and the target 1 + 0.5 * 4."""
    policy, critic = linear(DeterministicPolicy, [0.0], [0.0]), linear(QCritic, [2.0, 3], [0.0], members=1)
    return DDPG(SPEC, policy, critic, Noise(0), **settings)


def test_ddpg_losses_gradients_and_targets():
    learner = ddpg(critic_lr=0.1, actor_lr=0.01, tau=0.25)
    results = learner.update(row(weight=0.4))
    assert results["critic_loss"].item() == pytest.approx(0.4 * 0.5 * 0.5**2)
    assert results["td_error"].tolist() == [0.5]
    assert first_gradient(learner.critic_optimizer, 0) == pytest.approx([0.2, 0.1])
    # Adam's first step moves each critic weight by 0.1, so Q is now 1.9s + 2.9a - 0.1.
    assert results["actor_loss"].item() == pytest.approx(-1.8)
    assert first_gradient(learner.actor_optimizer, 0) == pytest.approx([-2.9])
    assert learner.target["critic"].output.weight.flatten().tolist() == pytest.approx([1.975, 2.975])
    assert learner.target["policy"].output.bias.item() == pytest.approx(0.0025, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "loss", "weight_gradient", "bias_gradient"),
    [
        ({"huber_threshold": 0.2}, 0.2 * (0.5 - 0.1), [0.2, 0.1], 0.2),
        ({"l2": 0.1}, 0.125, [0.5 + 0.2, 0.25 + 0.3], 0.5),
        ({"max_grad_norm": 0.075}, 0.125, [0.05, 0.025], 0.05),
    ],
)
def test_ddpg_options_shape_the_gradient(settings, loss, weight_gradient, bias_gradient):
    learner = ddpg(**settings)
    assert learner.update(row())["critic_loss"].item() == pytest.approx(loss)
    assert first_gradient(learner.critic_optimizer, 0) == pytest.approx(weight_gradient, rel=1e-4)
    assert first_gradient(learner.critic_optimizer, 1) == pytest.approx([bias_gradient], rel=1e-4)


def test_twin_critics_take_the_lower_target_and_the_actor_follows_the_first():
    critic = linear(QCritic, [2.0, 3, 1, -7], [0.0, 0], members=2)
    learner = DDPG(SPEC, linear(DeterministicPolicy, [0.0], [0.0]), critic, Noise(0), critic_lr=1e-9)
    assert learner.update(row())["critic_loss"].item() == pytest.approx(
        0.5 * (3.5 - 2) ** 2 + 0.5 * (-2.5 - 2) ** 2
    )
    assert first_gradient(learner.actor_optimizer, 0) == pytest.approx([-3])


def test_target_noise_is_independent_for_each_row_and_clipped():
    errors = ddpg(target_noise=0.1, target_noise_clip=0.2).update_critic(row(reward=-9, rows=4000))[
        "td_error"
    ]
    noise = (10.5 - errors) / 1.5
    assert noise.abs().max().item() == pytest.approx(0.2, abs=1e-5)
    assert noise.std().item() == pytest.approx(0.096, abs=0.004)


def test_a_shared_preprocessor_trains_and_its_target_follows():
    torch.manual_seed(0)
    encoder = SharedEncoder(SPEC, features=4, hidden=[])
    policy, critic = DeterministicPolicy(SPEC, encoder, hidden=[]), QCritic(SPEC, encoder, hidden=[])
    learner = DDPG(SPEC, policy, critic, Noise(0), critic_lr=0.1, tau=0.5)
    before = encoder.output.weight.detach().clone()
    learner.update(row())
    assert (encoder.output.weight - before).abs().flatten().tolist() == pytest.approx([0.1] * 4, rel=1e-3)
    torch.testing.assert_close(
        learner.target["policy"].encoder.output.weight, (before + encoder.output.weight) / 2
    )


def test_sac_losses_and_temperature():
    policy = linear(TanhPolicy, [0.0], [0.3], std="fixed", fixed_std=0.5)
    critic = linear(QCritic, [2.0, 3, 2, 3], [0.0, -1], members=2)
    learner = SAC(
        SPEC, policy, critic, Noise(0), temperature=0.2, critic_lr=1e-9, actor_lr=0.01, target_entropy=-5
    )
    twin = Noise(0)

    def drawn():
        noise = twin.normal((1, 1)).item()
        action = math.tanh(0.3 + 0.5 * noise)
        return action, -0.5 * noise**2 - math.log(0.5 * math.sqrt(2 * math.pi) * (1 - action**2))

    (next_action, next_log_prob), (action, log_prob) = drawn(), drawn()
    target = 1 + 0.5 * (4 + 3 * next_action - 1 - 0.2 * next_log_prob)
    results = learner.update(row())
    assert results["critic_loss"].item() == pytest.approx(
        0.5 * (3.5 - target) ** 2 + 0.5 * (2.5 - target) ** 2
    )
    assert results["actor_loss"].item() == pytest.approx(0.2 * log_prob - (2 + 3 * action - 1), rel=1e-5)
    slope = 0.2 * 2 * action - 3 * (1 - action**2)
    assert first_gradient(learner.actor_optimizer, 1) == pytest.approx([slope], rel=1e-4)
    assert learner.log_temperature.item() == pytest.approx(math.log(0.2) - 0.01)  # The entropy is above -5.


def test_a_fixed_temperature_stays():
    learner = toys.agent(
        "sac", toys.batched(toys.Constant), learner={"temperature": 0.3, "tune_temperature": False}
    ).learner
    assert [learner.update(row())["ent_coef"].item() for _ in range(2)] == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize(("shape", "expected"), [((2,), -2), ((2, 3), -6)])
def test_the_target_entropy_counts_every_action_dimension(shape, expected):
    env = toys.batched(lambda: toys.Constant(spaces.Box(-1, 1, shape)))
    assert toys.agent("sac", env).learner.target_entropy.item() == expected


@pytest.mark.parametrize("std", [0.01, 0.1, 1.0, 5.0])
def test_a_fixed_std_gets_a_target_entropy_that_it_can_reach(std):
    policy = linear(TanhPolicy, [0.0], [0.0], std="fixed", fixed_std=std)
    learner = SAC(SPEC, policy, linear(QCritic, [0.0, 0], [0.0], members=1), Noise(0))
    assert learner.target_entropy < -policy(torch.zeros(5000, 1)).sample(Noise(0))[1].mean()


@pytest.mark.parametrize(("double", "next_value"), [(True, 10), (False, 20)])
def test_dqn_targets(double, next_value):
    spec = toys.spec(1, choices=2)
    policy = linear(GreedyPolicy, [0.0, 0], [3.0, 1], spec, dueling=False)
    learner = DQN(spec, policy, None, Noise(0), double=double, huber_threshold=None)
    learner.target.output.bias.copy_(torch.tensor([10.0, 20]))
    assert learner.update(row(action=1.0))["critic_loss"].item() == 0.5 * (1 - (1 + 0.5 * next_value)) ** 2


def test_dueling_values_are_the_state_value_plus_centred_advantages():
    policy = linear(GreedyPolicy, [0.0] * 3, [10.0, 3, 1], toys.spec(1, choices=2))
    assert policy.values(torch.zeros(1)).tolist() == [11, 9]


def test_ppo_stops_the_gradient_of_a_clipped_ratio():
    spec = toys.spec(1, choices=2)
    policy, critic = (
        linear(CategoricalPolicy, [0.0, 0], [0.0, 0], spec),
        linear(ValueCritic, [0.0], [1.0], spec),
    )
    learner = PPO(spec, policy, critic, Noise(0), max_grad_norm=None)
    # Both ratios are 2, and the advantages become +-1/sqrt(2): only the good action is clipped.
    old = torch.tensor([0.25, 0.25]).log()
    batch = RolloutBatch(
        torch.zeros(2, 1), torch.tensor([[0.0], [1]]), old, torch.tensor([5.0, 3]), torch.tensor([2.0, 4])
    )
    results, size = learner.update(batch), 0.5**0.5
    assert results["actor_loss"].item() == pytest.approx(-(1.2 * size - 2 * size) / 2)
    assert results["critic_loss"].item() == 5
    assert first_gradient(learner.optimizer, 1) == pytest.approx([-size / 2, size / 2])


def test_ppo_survives_a_minibatch_of_one():
    policy = linear(GaussianPolicy, [0.0], [0.0], std="learned")
    learner = PPO(SPEC, policy, linear(ValueCritic, [0.0], [0.0]), Noise(0))
    learner.update(RolloutBatch(torch.ones(1, 1), torch.ones(1, 1), *torch.ones(3, 1)))
    assert all(parameter.isfinite().all() for parameter in learner.parameters())


def test_adam_follows_pytorchs():
    ours, theirs = (torch.nn.Parameter(torch.tensor([1.0, -2])) for _ in range(2))
    adam, reference = Adam([("x", ours)], 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(30):
        adam.minimize(ours.pow(4).sum())
        reference.zero_grad()
        theirs.pow(4).sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_sac_with_quantiles_and_half_the_pessimism():
    """The targets are 1 + 0.5 * (0.5, 4.5): halfway between the critics' mean (1, 5) and minimum (0, 4)."""
    critic = linear(QCritic, [0.0] * 8, [0.0, 4, 2, 6], members=2, quantiles=2)
    policy = linear(TanhPolicy, [0.0, 0], [0.0, 0])
    learner = SAC(SPEC, policy, critic, Noise(0), temperature=1e-9, pessimism=0.5, critic_lr=1e-9)
    results = learner.update(row())
    # For each quantile, its level or one less it, times the Huber losses against 1.25 and 3.25.
    losses = [
        0.25 * (0.75 + 2.75),
        0.25 * (2.25 + 0.28125),
        0.75 * 0.28125 + 0.25 * 0.75,
        0.25 * (4.25 + 2.25),
    ]
    assert results["critic_loss"].item() == pytest.approx(sum(losses) / 4)
    slopes = [-0.25 * 2, 0.25 * 1.75, 0.75 * 0.75 - 0.25, 0.25 * 2]
    assert first_gradient(learner.critic_optimizer, 1) == pytest.approx([slope / 4 for slope in slopes])
    assert results["actor_loss"].item() == pytest.approx(-2.5)


@pytest.mark.parametrize(("threshold", "expected"), [(1, 10 - 1 / 19), (100, 9.5)])
def test_a_rare_fall_counts_in_full_only_within_the_quantile_threshold(threshold, expected):
    """One step in 20 is worth 0, the others 10: the mean is 9.5. Clipped to 1, the fall pulls by 1/19."""
    samples, middle = torch.tensor([[0.0]] + [[10.0]] * 19), torch.tensor(expected, requires_grad=True)
    quantile_loss(middle.expand(1, 20, 1), samples, torch.ones(20), torch.tensor(threshold)).backward()
    assert middle.grad.item() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("targets", "mean"), [([4.3], 4.3), ([8.0] * 19 + [2.0], 7.7), ([99.0], 13.5)])
def test_the_best_histogram_has_the_mean_of_its_targets_as_far_as_the_bins_reach(targets, mean):
    """At even logits, the gradient is the even distribution less the best one."""
    logits, bins = torch.zeros(16, requires_grad=True), torch.arange(16.0)
    rows = len(targets)
    histogram_loss(logits.expand(1, rows, 16), bins, torch.tensor(targets), torch.ones(rows)).backward()
    assert ((1 / 16 - logits.grad) @ bins).item() == pytest.approx(mean, abs=0.02)
