"""Dropout and batch norm are in training mode only where an update trains them."""

import sys

import numpy as np
import pytest
import torch
from lab_kit import PROJECT, tiny

import rl_lab
from rl_lab.core.compile import native

pytestmark = pytest.mark.usefixtures("here")

POLICY, CRITIC = "model.policy._target_=moody.Policy", "model.critic._target_=moody.Critic"
ENCODER = ["model/preprocessor=mlp", "model.preprocessor._target_=moody.Encoder"]
MODEL = "model.dynamics._target_=moody.Model"


@pytest.fixture
def calls(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT[1])
    import moody

    moody.calls.clear()
    yield moody.calls
    sys.modules.pop("moody", None)


def train(*overrides, **choices):
    return rl_lab.train(tiny("steps=64", "eval.every=64", *overrides, **choices))


@pytest.mark.parametrize(
    ("algorithm", "env", "networks", "trained"),
    [
        ("sac", "pendulum", [POLICY, CRITIC, *ENCODER], {"Policy", "Critic", "Encoder"}),
        ("ddpg", "pendulum", ["model/policy=tanh", POLICY, CRITIC], {"Policy", "Critic"}),
        ("dqn", "cartpole", ["model.policy._target_=moody.Greedy"], {"Greedy"}),
        ("ppo", "pendulum", [POLICY, "model.critic._target_=moody.Value"], {"Policy", "Value"}),
        ("mpc", "pendulum", [POLICY, CRITIC, MODEL], {"Policy", "Critic", "Model"}),
    ],
)
def test_only_what_learns_is_in_training_mode(algorithm, env, networks, trained, calls):
    run = train(*networks, algorithm=algorithm, env=env)
    in_training = {(name, learns) for name, training, learns in calls if training}
    assert in_training == {(name, True) for name in trained}

    calls.clear()
    policy = rl_lab.load_policy(run)
    observation = policy.codec.observations.space.sample().clip(-1, 1)
    policy(observation)
    if algorithm == "mpc":
        rl_lab.load_dynamics(run).predict(observation[None], np.zeros((1, 1)))
    assert calls and not any(training for _, training, _ in calls)


def statistics(run):
    learner = torch.load(run / "checkpoints/latest.pt")["training"]["agent"]["learner"]
    return {name: value for name, value in learner.items() if name.endswith(("running_mean", "tracked"))}


def test_batch_statistics_follow_into_targets_and_through_a_traced_update(calls, monkeypatch, caplog):
    monkeypatch.setattr(native, "_shared_library", lambda traced, _: lambda inputs: traced.graph(*inputs))
    monkeypatch.setenv("CXX", "true")
    eager, traced = (
        statistics(train(CRITIC, "algorithm.tau=1", f"compile={on}", f"hydra.run.dir={on}"))
        for on in ("false", "true")
    )
    assert "Compiling failed" not in caplog.text
    assert eager["critic.before.0.num_batches_tracked"] == 6  # One for each update, and none for the actor's.
    assert eager["critic.before.0.running_mean"].all()
    torch.testing.assert_close(
        eager["target_critic.before.0.running_mean"], eager["critic.before.0.running_mean"]
    )
    torch.testing.assert_close(traced, eager)
