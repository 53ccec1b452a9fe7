"""The planner, on a line whose dynamics are known, and `algorithm=mpc` as a run."""

import numpy as np
import pytest
import torch
import toys
from lab_kit import assert_same_run, result, tiny

import rl_lab
from rl_lab.app import cli
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.data.normalizer import Normalizer
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Driver
from rl_lab.models.dynamics import Prediction
from rl_lab.models.encoders import Encoder
from rl_lab.models.policies import DeterministicPolicy
from rl_lab.runtime.loop import Training
from rl_lab.world.planner import Planner, PlanSettings


class Line(torch.nn.Module):
    """An action moves the point by a tenth of itself."""

    spec = toys.spec(1, 1)

    def __init__(self, reward, terminated=lambda x: x > 99):
        super().__init__()
        self.reward, self.terminated = reward, terminated

    def predict(self, observation, action):
        x = observation + 0.1 * action
        return Prediction(x, self.reward(x[:, 0], action[:, 0]), self.terminated(x[:, 0]), (-x[:, 0]).exp())


def path(planner, starts, steps):
    drive, x = Driver(planner), np.float32(starts)[:, None]
    return np.array([x := x + 0.1 * drive(x) for _ in range(steps)])[..., 0]


def test_it_goes_to_the_goal_at_full_speed_and_each_env_plans_alone():
    planner = Planner(Line(lambda x, _: -(x - 1).abs()), PlanSettings(horizon=5, iterations=3), Compiler())
    both = path(planner, [0, 2], 20)
    assert both[7] == pytest.approx([0.8, 1.2], abs=0.05) and both[-1] == pytest.approx([1, 1], abs=0.05)
    assert path(planner, [2], 20)[:, 0].tolist() == both[:, 1].tolist()
    sampled = [planner.act(torch.ones(1, 1), None, Noise(seed))[0] for seed in (0, 1)]
    assert sampled[0] != sampled[1]


@pytest.mark.parametrize(("horizon", "gamma", "crosses"), [(12, 1, True), (2, 1, False), (12, 0.2, False)])
def test_it_pays_now_for_a_later_reward_only_if_it_looks_that_far(horizon, gamma, crosses):
    planner = Planner(Line(lambda x, a: 10.0 * (x > 0.5) - a), PlanSettings(horizon=horizon), Compiler())
    planner.gamma.fill_(gamma)
    assert (path(planner, [0], 12).max() > 0.5) == crosses


def test_no_reward_counts_after_a_termination():
    planner = Planner(Line(lambda x, _: 1 + x, lambda x: x > 0.3), PlanSettings(horizon=8), Compiler())
    assert 0.1 < path(planner, [0], 15).max() <= 0.3


def test_while_curious_it_seeks_disagreement_in_place_of_reward():
    planner = Planner(Line(lambda x, _: x), PlanSettings(horizon=3), Compiler())
    assert path(planner, [0], 5)[-1] > 0.4
    planner.curious = True
    assert path(planner, [0], 5)[-1] < -0.4


class Value(torch.nn.Module):
    def forward(self, observation, action):
        return 100 * observation.T


@pytest.mark.parametrize("by", ["value", "policy"])
def test_a_guide_supplies_what_the_horizon_or_the_samples_would_miss(by):
    policy = DeterministicPolicy(Line.spec, Encoder(Line.spec), hidden=[1])
    torch.nn.init.zeros_(policy.output.weight)
    torch.nn.init.constant_(policy.output.bias, {"value": -2, "policy": 2}[by])
    line = Line(lambda x, a: -a)
    settings = PlanSettings(horizon=2, std={"value": 1.0, "policy": 0.01}[by])
    guided = Planner(line, settings, Compiler(), (Actor(Normalizer(1), policy), Value()))
    assert path(guided, [0], 1) > 0.08 and path(Planner(line, settings, Compiler()), [0], 1) < 0


def mpc(*more, folder="run"):
    short = ["steps=70", "eval.every=50", "env.max_episode_steps=9", f"hydra.run.dir={folder}"]
    return rl_lab.train(tiny(*short, *more, algorithm="mpc"))


def test_a_guided_run_resumes_exactly_within_an_episode_and_is_evaluated_as_it_was(here, monkeypatch):
    whole, advance = mpc("env.num_envs=2", folder="whole"), Training._advance

    def crashing(training):
        advance(training)
        assert training.step < 64

    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(Training, "_advance", crashing)
        mpc("env.num_envs=2", "checkpoint.every=60")
    assert cli.run(["resume", "run"]) == cli.run(["eval", "run"]) == 0
    assert_same_run(whole, here / "run")
    summary = np.genfromtxt("run/eval/summary.csv", delimiter=",", names=True)
    assert summary["mean_reward"] == pytest.approx(result("run")["eval_return"])
    assert rl_lab.load_policy("run", "best").driver.controller.critic is not None


def test_a_planner_alone_loads_and_says_why_it_cannot_be_exported(here):
    unsaturated = "algorithm.plan.std=0.1"
    policy = rl_lab.load_policy(mpc("algorithm.updates_per_step=0", unsaturated))
    observation = np.float32([1, 0, 0])
    first = policy(observation)
    assert policy(observation) != first
    policy.reset()
    assert policy(observation) == first and first.dtype == np.float32
    with pytest.raises(UserError, match="trained no policy to export"):
        cli.run(["export", "run"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env._target_=toys.Walkers", "~env.id", "~env.kwargs"], "privileged"),
        (["algorithm/exploration=ou"], "explores by its own sampling"),
        (["algorithm.plan.elites=65"], "at most algorithm.plan.samples=64"),
    ],
)
def test_what_cannot_be_planned_is_refused(here, overrides, message):
    with pytest.raises(UserError, match=message):
        mpc(*overrides)
