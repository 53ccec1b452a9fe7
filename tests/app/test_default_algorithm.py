"""The default sets itself from the env and the budget."""

import contextlib
import logging
import math

import pytest
import torch
import toys
from gymnasium.wrappers import TransformReward
from lab_kit import ROOT, checkpoint, resolved, rows, tiny
from omegaconf import OmegaConf

from rl_lab import train
from rl_lab.app.runs.build import build_agent
from rl_lab.app.runs.schema import plan
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.data.replay import TERMINATED
from rl_lab.envs.build import build_eval_env

pytestmark = pytest.mark.usefixtures("here")


def built(*overrides):
    checked = plan(resolved(*overrides))
    with contextlib.closing(build_eval_env(checked.make_env, checked.env)) as env:
        return build_agent(checked, env.codec.spec(), 1, Compiler(), env)


def gamma_at(agent, step):
    agent.step = step
    return agent.gamma


@pytest.mark.parametrize(
    ("env", "root"),
    [
        (["env=pendulum", "env.repeat=2"], 10),
        (["env=pendulum", "env.repeat=2", "env.max_episode_steps=64"], 8),
        (["env=dmc", "env.id=cartpole-swingup", "env.repeat=10"], 10),
        (["env=a1"], 20),
    ],
)
def test_the_horizon_grows_from_five_quarters_to_four_times_the_root_of_an_episodes_decisions(env, root):
    agent = built(*env, "steps=1000")
    horizons = [1 / (1 - gamma_at(agent, step)) for step in (0, 700, 1000)]
    assert horizons == pytest.approx([1.25 * root, 4 * root, 4 * root])


@pytest.mark.parametrize(("steps", "updates"), [(1000, 3), (75_000, 2), (1_200_000, 0.5), (10**8, 0.25)])
def test_fewer_steps_get_more_updates_each(steps, updates):
    assert built(f"steps={steps}").updates_per_step == pytest.approx(updates)


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        (["steps=50"], (60, 100, 300)),
        (["steps=3000"], (20, 100, 100)),
        (["steps=18750"], (4, 312, 20)),
        (["steps=300000"], (1, 500, 5)),
        (["algorithm.updates_per_step=5"], (5, 250, 25)),
        (["algorithm.updates_per_step=10", "algorithm.rollout.length=50"], (10, 125, 5)),
        (["steps=3000", "algorithm.fit.every=7", "algorithm.rollout.per_step=9"], (20, 7, 9)),
        (["steps=3000", "algorithm=mpc"], (20, 50, 20)),
    ],
)
def test_dyna_fits_and_imagines_in_step_with_its_updates(settings, chosen):
    agent = built("algorithm=dyna", *settings)
    assert (agent.updates_per_step, agent.fit_every, agent.rollouts_per_step) == pytest.approx(chosen)


@pytest.mark.parametrize("algorithm", ["auto_sac", "dyna", "mpc"])
def test_a_preset_is_only_a_budget(algorithm):
    budget = {"defaults", "steps", "eval", "log_every"}
    files = (ROOT / "conf/preset" / algorithm).glob("*.yaml")
    presets = {file.stem: set(OmegaConf.load(file)) for file in files}
    assert any("steps" in keys for keys in presets.values())
    assert [env for env, keys in presets.items() if keys - budget] == []


@pytest.mark.parametrize(
    ("init", "share", "horizon", "warmup"), [("null", 1, 25, 250), ("some/run", 0.25, 50, 1000)]
)
def test_dyna_goes_gently_with_what_another_run_learnt(init, share, horizon, warmup):
    agent = built("algorithm=dyna", "env.max_episode_steps=400", f"init={init}")
    agent._decay_learning_rates()
    optimizers = agent.learner.actor_optimizer, agent.learner.critic_optimizer
    assert [optimizer.lr_scale.item() for optimizer in optimizers] == [share, share]
    assert (1 / (1 - agent.gamma), agent.warmup_steps) == pytest.approx((horizon, warmup))


def test_a_ramp_in_shares_is_stretched_over_the_run():
    agent = built("steps=2000", "algorithm.gamma={start:0.5,end:0.9,after:12.5%,steps:50%}")
    assert [gamma_at(agent, step) for step in (250, 750, 1250)] == pytest.approx([0.5, 0.7, 0.9])
    with pytest.raises(UserError, match=r"algorithm\.gamma\.steps=-5%"):
        built("algorithm.gamma.steps=-5%")


@pytest.mark.parametrize(
    "choice",
    [["algorithm=brisk_sac"], ["search=lean_sac"], ["algorithm=dyna", "algorithm/learner=lean_sac"]],
    ids=" ".join,
)
def test_a_removed_algorithm_is_refused_with_one_that_is_there(choice):
    group = choice[-1].partition("=")[0]
    with pytest.raises(UserError, match=f"{choice[-1]}: .*removed.* {group}=auto_sac"):
        resolved(*choice)
    assert resolved(*choice[:-1], f"{group}=auto_sac")["algorithm"]["optimizer"] == "soap"


def test_quantiles_take_the_place_of_the_bins():
    learner = built("model.critic.quantiles=16").learner
    assert learner.critic.output.bias.shape == (2, 1, 16)
    assert learner._temperature().item() == pytest.approx(0.2)


def test_bins_and_quantiles_that_are_both_asked_for_are_refused():
    with pytest.raises(UserError, match="bins=32 contradicts quantiles=8"):
        built("model.critic.bins=32", "model.critic.quantiles=8")


def test_it_says_what_it_chose(caplog):
    with caplog.at_level(logging.INFO):
        train(tiny("algorithm.updates_per_step=auto", "steps=45", algorithm="auto_sac"))
    assert "a discount that goes from 0.806 to 0.939 and 3 updates a step" in caplog.text


def with_rewards_times(factor):
    """Its episodes are too short to earn half of what they are worth."""
    env = toys.batched(
        lambda: TransformReward(toys.Constant(), lambda reward: factor * reward), max_episode_steps=5
    )
    quick = ("gamma=0.9", "updates_per_step=1", "tau=0.3", "critic_lr=0.03")
    checked = plan(resolved(*tiny(*(f"algorithm.{key}" for key in quick), "steps=800", algorithm="auto_sac")))
    return toys.run(build_agent(checked, env.codec.spec(), 1, Compiler()), env, 800)


@pytest.mark.parametrize("factor", [2.0**-10, 1.0, -(2.0**14)])
def test_values_of_any_size_are_learnt_in_the_rewards_own_units(factor):
    """A reward at every step, discounted by 0.9, is worth ten of them."""
    agent = with_rewards_times(factor)
    observation = agent.normalizer(agent.replay.steps(agent.replay.newest(1))[0])
    value = agent.learner.critic(observation, agent.learner.policy(observation).mode)
    assert value.mean().item() == pytest.approx(10 * factor, rel=0.05)


@pytest.mark.parametrize(("first", "second"), [("sac", "auto_sac"), ("auto_sac", "sac")])
def test_init_does_not_take_a_temperature_in_other_units(first, second):
    same_policy = "model/policy=normed_tanh"
    source = train(tiny(same_policy, algorithm=first))
    run = train(tiny(same_policy, "algorithm.policy_delay=2", f"init={source}", "steps=44", algorithm=second))
    assert rows(run)[-1]["train/n_updates"] == 1  # Of the critic alone.
    temperature = math.exp(float(checkpoint(run)["/training/agent/learner/log_temperature"]))
    assert temperature == pytest.approx({"auto_sac": 0.002, "sac": 0.2}[second])


@pytest.mark.parametrize(
    ("env", "ends"),
    [
        # An episode from step s is cut at the first length n with n >= 50 + 0.2375 max(s + n - 61, 0).
        # The first waits for the 50 rewards that show that they are not sparse.
        (["env=pendulum", "env.max_episode_steps=1000"], [51, 114, 197, 305, 447]),
        (["env=dmc", "env.id=cartpole-swingup_sparse"], []),
    ],
)
def test_early_training_episodes_are_short_unless_rewards_are_sparse(env, ends):
    train([*env, "steps=600", "algorithm.episode_share.steps=4000", "eval.episodes=1", "hydra.run.dir=run"])
    done = torch.load("run/checkpoints/latest.pt")["training"]["agent"]["replay"]["done"]
    assert (done.nonzero().flatten() + 1).tolist() == ends
    assert done.max() < TERMINATED
    assert rows("run")[-1]["eval/mean_ep_length"] == 1000


@pytest.mark.parametrize(
    ("overrides", "step", "limit"),
    [
        (["steps=20_000"], 2000, 50),
        (["steps=20_000"], 5000, 525),  # Half-way up a ramp of 6,000 steps.
        (["steps=300_000"], 5000, 50),
        (["steps=300_000"], 50_000, 525),
        (["steps=300_000", "algorithm.episode_share.after=20%"], 50_000, 50),
    ],
)
def test_the_shortest_episodes_last_a_tenth_of_the_run_up_to_5000_steps(overrides, step, limit, monkeypatch):
    agent = built("env=pendulum", "env.max_episode_steps=1000", *overrides)
    monkeypatch.setattr(agent, "_rewards_are_sparse", lambda: False)
    agent.step = step
    assert agent.episode_limit() == pytest.approx(limit)
