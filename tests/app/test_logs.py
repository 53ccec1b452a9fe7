"""Runs that learn from a log, and `rl-lab eval --record`."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
import toys
from lab_kit import assert_same_run, result, rows, tiny

import rl_lab
from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.assets.other_runs import copy_for_upload
from rl_lab.app.runs.build import assemble
from rl_lab.app.runs.schema import plan
from rl_lab.core.errors import UserError
from rl_lab.data.sources import Mixture
from rl_lab.results import figures
from rl_lab.results.comparison import compare
from rl_lab.results.report import sections
from rl_lab.runtime.execution import Execution
from rl_lab.runtime.loop import Training

OFFLINE = ["steps=0", "data.path=log.npz", "data.updates=150"]
SCALED = "+env.wrappers.scale._target_=gymnasium.wrappers.NormalizeReward"


def pendulum_log(steps=600):
    env, rng, log = gymnasium.make("Pendulum-v1", max_episode_steps=20), np.random.default_rng(0), []
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        action = rng.uniform(-2, 2, 1)
        following, reward, terminated, truncated, _ = env.step(action)
        log.append((observation, action, reward, following, terminated, truncated))
        observation = env.reset()[0] if truncated else following
    names = ("observations", "actions", "rewards", "next_observations", "terminations", "truncations")
    return dict(zip(names, map(np.array, zip(*log, strict=True)), strict=True))


@pytest.fixture(autouse=True)
def log(here):
    np.savez("log.npz", **(log := pendulum_log()))
    np.savez("bare.npz", **{key: value for key, value in log.items() if key != "rewards"})
    return log


def train(*more, folder="run", **choices):
    return rl_lab.train(tiny(*more, f"hydra.run.dir={folder}", **choices))


def built(*more, **choices):
    composer = Composer()
    config = composer.resolve(composer.compose(tiny(*more, **choices)))
    return assemble(plan(config), Execution("cpu", "float32", False, 1))


def test_a_log_is_a_fixed_share_of_each_batch(log):
    np.savez("log.npz", **log | {"rewards": np.full(600, 5.0)})  # Pendulum's own are never above 0.
    training = built("data.path=log.npz", "data.share=0.25")
    for steps in (1, 30):
        for _ in range(steps):
            training._advance()
        batches = Mixture(training.agent._sources(), 20, 0.9).batches
        assert (batches.reward == 5).sum(1).tolist() == [2] * 20
    assert training.agent.normalizer.mean.numpy() == pytest.approx(log["observations"].mean(0), abs=1e-5)


def test_offline_the_critic_learns_the_logs_values_and_the_env_is_never_stepped(log):
    np.savez("log.npz", **log | {"rewards": np.ones(600)})
    quick = ["algorithm.gamma=0.5", "algorithm.critic_lr=0.03", "algorithm.tau=0.5"]
    training = built(*OFFLINE, *quick, algorithm="ddpg")
    training.env.step = None
    while training.step < 150:
        training._advance()
    agent = training.agent
    observation, action, *_ = agent.log.steps(np.arange(600))
    values = agent.learner.online["critic"](agent.normalizer(observation), action)
    assert agent.updates == 150 and values.mean().item() == pytest.approx(2, rel=0.1)


def test_a_log_without_rewards_still_fits_the_dynamics(log, caplog):
    sizes = ["model.dynamics.hidden=[32]", "algorithm.fit.max_updates=300", "algorithm.fit.batch_size=64"]
    fit = [*OFFLINE, "data.path=bare.npz", "data.updates=300", "algorithm.fit.lr=0.02", *sizes]
    model = rl_lab.load_dynamics(run := train(*fit, algorithm="dyna"))
    assert "only the dynamics are fitted" in caplog.text
    assert rows(run)[-1]["model/error_1"] < 0.2 and rows(run)[-1]["train/n_updates"] == 0
    assert model.reset(seed=0)[0].tolist() in log["observations"][::20].tolist()
    assert model.step(np.float32([1]))[1] == 0


def test_unknown_rewards_stay_out_of_the_batches_and_the_models_reward():
    training = built("data.path=bare.npz", algorithm="dyna")
    while training.step < 41:
        training._advance()
    agent, model = training.agent, training.agent.trainer.model
    assert (model.inputs.count == 641).all() and (model.rewards.count == 41).all()
    assert Mixture(agent._sources(), 50, 0.9).batches.reward.isfinite().all()
    assert all(parameter.isfinite().all() for parameter in model.parameters())


def speed(observation, action, next_observation):
    return next_observation[:, 2]


def test_a_reward_function_labels_a_log_that_has_none(log, monkeypatch):
    monkeypatch.setattr(torch, "speed", speed, raising=False)
    rule = "+model.dynamics.reward={_target_:torch.speed}"
    agent = built(*OFFLINE, "data.path=bare.npz", rule, algorithm="dyna").agent
    assert agent.log.reward.tolist() == log["next_observations"][:, 2].tolist()
    agent.learn_offline()
    assert agent.updates == 10


@pytest.mark.parametrize("mode", [OFFLINE, ["data.path=log.npz"]], ids=["offline", "mixed"])
def test_a_run_resumes_exactly_evaluates_and_extends_after_its_log_has_changed(mode, log, monkeypatch):
    whole, advance = train(*mode, folder="whole", algorithm="dyna"), Training._advance

    def crashing(training):
        advance(training)
        assert training.step < 110

    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(Training, "_advance", crashing)
        train(*mode, "checkpoint.every=70", algorithm="dyna")
    np.savez("log.npz", **log | {"rewards": -log["rewards"]})
    with pytest.raises(UserError, match=r"data.path: .* has been edited"):
        train(*mode, "checkpoint.every=70", algorithm="dyna")
    run = Path(shutil.move("run", "moved"))
    assert cli.run(["resume", "moved"]) == 0
    assert_same_run(whole, run)

    Path("log.npz").unlink()
    budget, other = ("data.updates", "steps") if mode is OFFLINE else ("steps", "data.updates")
    with pytest.raises(UserError, match=f"can set only {budget}"):
        cli.run(["resume", "moved", f"{other}=170"])
    assert cli.run(["resume", "moved", f"{budget}=170"]) == 0 and result(run)["step"] == 170
    copy_for_upload(run, run.parent / "sent", code=True)
    assert not list((run.parent / "sent").rglob("*.npz"))
    (run / "kept/log/log.npz").unlink()
    assert cli.run(["eval", "moved"]) == 0
    with pytest.raises(UserError, match="that this run began with, and is gone"):
        cli.run(["resume", "moved", f"{budget}=190"])


def test_runs_are_grouped_by_what_their_logs_hold(log):
    shutil.copy("log.npz", "copy.npz")
    short = [*OFFLINE, "data.updates=10"]
    train(*short, folder="runs/a")
    train(*short, "seed=1", "data.path=copy.npz", folder="runs/b")
    np.savez("log.npz", **log | {"rewards": -log["rewards"]})
    train(*short, "seed=2", folder="runs/c")
    rl_lab.train(["--config-path", "runs/a", "seed=3", "hydra.run.dir=runs/d"])  # On the log that `a` keeps.
    assert sorted(rl_lab.summary("runs")["seeds"]) == [1, 3]


def test_a_sweeps_jobs_share_one_copy_and_later_ones_take_it_too(only_written):
    def sweep(seeds):
        return rl_lab.train(["-m", *tiny(*OFFLINE, f"seed={seeds}", "hydra.sweep.dir=sweep")])

    original = Path("log.npz").read_bytes()
    sweep("0,1")
    Path("log.npz").unlink()
    first, second, third = sorted(sweep("0,1,2").glob("*/kept/log/log.npz"))
    assert first.samefile(second) and third.read_bytes() == original


@pytest.mark.parametrize(
    ("algorithm", "overrides", "message"),
    [
        ("sac", ["steps=0"], "steps=0: .*data.path=FILE"),
        ("sac", ["data.updates=5"], "there is no log"),
        ("sac", ["+data.columns.time=Zeit"], "there is no log"),
        ("sac", ["data.path=log.npz", SCALED], "NormalizeReward rescales only"),
        ("sac", ["data.path=log.npz", "data.updates=5"], "needs steps=0"),
        ("sac", [*OFFLINE, "data.share=0.5"], "all there is"),
        ("sac", ["data.path=nowhere.csv"], "nowhere.csv: there is no such file"),
        ("sac", ["data.path=bare.npz"], "no rewards.*algorithm=dyna"),
        ("sac", [*OFFLINE, "algorithm.prioritized.enabled=true"], "there is no replay"),
        ("ppo", ["data.path=log.npz"], "off-policy"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(algorithm, overrides, message):
    with pytest.raises(UserError, match=message):
        train(*overrides, algorithm=algorithm)
    assert not Path("run").exists()


def test_recorded_episodes_are_those_evaluated_and_load_as_a_log():
    file = "walk.csv"
    walkers = ["env._target_=toys.Walkers", "~env.id", "~env.kwargs", "steps=1"]
    run = train(*walkers)
    assert cli.run(["eval", "run", "eval.episodes=7", "--record", file]) == 0
    played = np.genfromtxt(run / "eval/episodes.csv", delimiter=",", names=True)
    log = built(*walkers, f"data.path={file}").agent.log
    episodes = np.split(log.reward, np.flatnonzero(log.done)[:-1] + 1)
    assert [len(rewards) for rewards in episodes] == played["length"].tolist() and not log.notes
    assert [rewards.sum() for rewards in episodes] == pytest.approx(played["return_"], rel=1e-5)
    with pytest.raises(UserError, match="that file exists"):
        cli.run(["eval", "run", "--record", file])


def test_a_recorded_log_has_the_envs_own_rewards_and_its_rate():
    train(SCALED, "steps=1")
    assert cli.run(["eval", "run", "eval.episodes=2", "--record", "swings.csv"]) == 0
    cos, sin, speed, torque, reward = np.loadtxt("swings.csv", delimiter=",", skiprows=1).T[:5]
    assert reward == pytest.approx(
        -(np.arctan2(sin, cos) ** 2 + 0.1 * speed**2 + 0.001 * torque**2), abs=1e-4
    )
    with pytest.raises(UserError, match="it has 20 Hz, and this env acts at 10 Hz"):
        built("data.path=swings.csv", "+env.repeat=2")


class Diverging(toys.Counting):
    def step(self, action):
        observation, reward, *_ = super().step(action)
        return observation, reward, False, self.age == 3, {"totals": {"ending/diverged": self.age == 3}}


def test_a_step_that_diverged_is_not_recorded(monkeypatch):
    monkeypatch.setattr(toys, "Diverging", Diverging, raising=False)
    train("env._target_=toys.Diverging", "~env.id", "~env.kwargs", "steps=1")
    assert cli.run(["eval", "run", "eval.episodes=2", "--record", "cut.npz"]) == 0
    with np.load("cut.npz") as recorded:
        assert recorded["next_observations"].ravel().tolist() == [1, 2, 1, 2]
        assert recorded["truncations"].tolist() == [False, True, False, True]


def test_the_report_finds_the_channel_in_which_a_log_differs_from_the_simulator(log, capsys):
    """On the "real" pendulum, each step adds 1 to the speed."""
    np.savez("real.npz", **log | {"next_observations": log["next_observations"] + [0, 0, 1]})
    sizes = ["model.dynamics.hidden=[32]", "algorithm.fit.max_updates=300", "algorithm.fit.batch_size=64"]
    fit = ["steps=400", "algorithm.warmup_steps=399", "algorithm.fit.lr=0.02", "eval.every=400", *sizes]
    train(*fit, "data.path=log.npz", "data.share=0", algorithm="dyna")
    assert cli.run(["eval", "run", "--against", "real.npz"]) == 0
    assert "observation.2" in capsys.readouterr().out
    [section, _] = sections(compare([Path("run")]))
    for name, bias in (("log.npz", 0), ("real.npz", -1)):
        errors, table, traces = (block for block in section.blocks if block.title.startswith(name))
        cells = {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}
        assert float(cells["observation.2"]["Bias, 1 step ahead"]) == pytest.approx(bias, abs=0.1)
        assert float(cells["observation.2"]["Error in its own env, 1 step ahead"]) < 0.2
        assert "never saw this log" in errors.note
        for block in (errors, traces):
            block.figure[1](figures.figures.Figure())
    assert table.rows[0][0] == "observation.2"


def test_the_report_judges_an_offline_model_on_steps_that_it_was_not_fitted_to(log):
    run = train(*OFFLINE, "data.updates=10", algorithm="dyna")
    saved = json.loads((run / "model_against_log.json").read_text())
    # Eight stretches begin at 33 + 77 n. One spans a reset, and every other one is drawn.
    rows = np.add.outer([33, 187, 341, 495], np.arange(5)).ravel()
    assert saved["truth"] == log["next_observations"][rows].tolist() and saved["ahead"]["5"]["count"] == 7
    [section, _] = sections(compare([run]))
    assert "count updates" in section.cautions[-1]
    [curves] = (block for block in section.blocks if block.title == "Learning curves")
    curves.figure[1](figure := figures.figures.Figure())
    assert figure.axes[0].get_xlabel() == "Updates"
    (run / "model_against_log.json").write_text("{}")
    assert any("cannot be read" in block.note for block in sections(compare([run]))[0].blocks)


def test_a_run_inside_another_runs_model_finds_it_from_any_folder(monkeypatch):
    train(*OFFLINE, "data.updates=10", algorithm="dyna", folder="model")
    run = train("env.run=model", "env.max_episode_steps=20", env="learned").absolute()
    monkeypatch.chdir(run)
    assert rl_lab.load_env(run).reset(seed=0)[0].shape == (3,)


@pytest.mark.slow
def test_a_planner_swings_the_pendulum_up_from_a_random_log_alone():
    np.savez("long.npz", **pendulum_log(6000))
    run = rl_lab.train(["algorithm=mpc", "data.path=long.npz", "steps=0", "eval.episodes=5"])
    assert result(run)["eval_return"] > -250
