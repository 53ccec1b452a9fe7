"""`env.real=true`, judged by what a stand-in device wrote down; and `eval.episodes=0`."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from lab_kit import PROJECT, checkpoint, result, rl_lab, rows, started, tiny, wait_for

from rl_lab import load_dynamics, summary
from rl_lab.app import cli
from rl_lab.core.errors import UserError

pytestmark = pytest.mark.usefixtures("here")
slow = pytest.mark.slow
BLOCKED = ["logger._target_=bench.BlockingLogger"]


def on_bench(*more, algorithm="sac", folder="run"):
    """With no `eval` key, unless `more` has one."""
    usual = [word for word in tiny(algorithm=algorithm, env="bench") if not word.startswith("eval.")]
    words = {word.partition("=")[0]: word for word in (*usual, "steps=70", *more)}
    return [*PROJECT, *words.values(), f"hydra.run.dir={folder}"]


def events(kind=None):
    file = Path("bench.jsonl")
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["kind"])]


def calls():
    """A letter for each: open, reset, step, close."""
    return "".join(event["kind"][0] for event in events() if event["kind"] != "blocked")


def sent():
    return np.array([event["action"] for event in events("step")])


def replay(run="run"):
    state = torch.load(Path(run, "checkpoints/latest.pt"), weights_only=True)["training"]["agent"]["replay"]
    counts = (1000 * state["next_observation"][:, 2]).round().int().tolist()
    return counts, 2 * state["action"][:, 0].numpy(), state["done"].numpy()


def episodes(*lengths):
    return "".join("r" + "s" * length for length in lengths)


def test_a_device_is_opened_once_and_takes_the_steps_of_training_alone_while_the_learner_is_held_up(caplog):
    caplog.set_level("INFO", "rl_lab")
    assert cli.run(on_bench("env.fault=person", *BLOCKED, algorithm="dyna")) == 0

    assert calls() == f"o{episodes(17, 17, 17, 17, 2)}c"
    assert len({event["pid"] for event in events() if event["kind"] != "blocked"}) == 1
    assert "from -1.6 to 1.6 (env.safety.range), and change by at most 0.4" in caplog.text
    assert np.abs(sent()[:9]).max() < 0.2
    counts, stored, _ = replay()
    taken_over = np.arange(1, 71) % 10 == 0
    assert counts == list(range(1, 71))
    assert stored == pytest.approx(np.where(taken_over, 1.9, sent()), abs=1e-6)
    assert rows("run")[0]["device/intervened_share"] == 0.1
    assert rows("run")[-1]["train/n_updates"] == 7  # A quarter for each of the steps from 41 to 68.


def test_evaluations_come_between_episodes_and_limits_hold_for_exploration():
    wild = ["algorithm/exploration=epsilon", "algorithm.exploration.epsilon=1", "env.safety.late=1e-9"]
    cli.run([*tiny("steps=50", "eval.episodes=0"), "hydra.run.dir=simulated"])
    assert cli.run(on_bench("init=simulated", "eval.every=30", "eval.episodes=1", "steps=55", *wild)) == 0

    assert calls() == f"o{episodes(17, 17, 17, 17, 4, 17)}c"
    assert [row["step"] for row in rows("run") if "eval/mean_reward" in row] == [34, 55]
    assert replay()[0] == [*range(1, 35), *range(52, 73)]
    assert result("run")["eval_return"] == pytest.approx(-((sent()[-17:] - 1) ** 2).sum(), rel=1e-5)
    changes = [np.diff([0, *episode]) for episode in np.split(sent(), np.cumsum([17, 17, 17, 17, 4]))]
    assert np.abs(np.concatenate(changes)).max() == pytest.approx(0.4, abs=1e-6)
    assert np.abs(sent()).max() <= 1.6
    assert rows("run")[-1]["device/late_actions"] == 55


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.num_envs=2"], "env.num_envs=2"),
        (["env.workers=1"], "env.workers=1"),
        (["env.repeat=2"], "env.repeat=2"),
        (["eval.episodes=1", "eval.video_seconds=1"], "eval.video_seconds=1"),
        (["algorithm.hindsight.enabled=true"], "hindsight"),
        (["env.real=false"], "env.safety"),
        (["env.safety.change=2"], "env.safety.change=2"),
        (["algorithm.batch_size=0"], "batch_size=0"),
        (["init=nowhere"], "nowhere"),
    ],
)
def test_a_mistake_is_refused_before_the_device_is_opened(overrides, message):
    with pytest.raises(UserError, match=message):
        cli.run(on_bench(*overrides))
    assert not calls() and not Path("run").exists()


def test_an_on_policy_algorithm_and_another_model_are_refused_before_the_device_is_opened():
    with pytest.raises(UserError, match="off-policy"):
        cli.run(on_bench(algorithm="ppo"))
    cli.run([*tiny("steps=1", "eval.episodes=0"), "hydra.run.dir=simulated"])
    with pytest.raises(UserError, match="hidden is"):
        cli.run(on_bench("init=simulated", "model.policy.hidden=[4]"))
    assert not calls()


@pytest.mark.parametrize(
    ("fault", "message", "kept"),
    [
        ("raise", "the motor is hot", 30),
        pytest.param("exit", "SystemExit", 30, marks=slow),
        pytest.param("bad_reading", "is nan", 30, marks=slow),
        pytest.param("hang", "step took longer than env.safety.timeout=3", 30, marks=slow),
        pytest.param("stuck_in_c", "env.safety.timeout=3", 30, marks=slow),
        pytest.param("hang_in_reset", "reset took longer than env.safety.reset_timeout=3", 17, marks=slow),
        pytest.param("hang_in_close", "env.safety.timeout=3", 30, marks=slow),
    ],
)
def test_a_device_that_fails_is_closed_and_the_run_saved(fault, message, kept, caplog):
    patience = [f"env.safety.{key}=3" for key in ("timeout", "reset_timeout", "close_timeout")]
    with pytest.raises(Exception, match=message):
        cli.run(on_bench(f"env.fault={fault}", *(patience if "timeout" in message else ())))
    assert calls().endswith("c") and calls().count("c") == 1
    assert result("run")["status"] == "failed" and result("run")["saved_step"] == kept
    assert replay()[0] == list(range(1, kept + 1))
    assert ("MAY STILL BE POWERED" in caplog.text) == (fault == "hang_in_close")


@slow
@pytest.mark.parametrize("fault", ["killed", "holds_the_gil"])
def test_a_device_that_cannot_be_closed_is_reported_and_the_run_saved(fault, caplog):
    with pytest.raises(UserError, match="The device's process was ended"):
        cli.run(on_bench(f"env.fault={fault}", "env.safety.timeout=3", "env.safety.close_timeout=1"))
    assert "MAY STILL BE POWERED" in caplog.text
    assert result("run")["saved_step"] == 30


@slow
def test_a_learner_that_raises_closes_the_device_and_one_that_cannot_run_never_moves_it():
    with pytest.raises(ValueError, match="the learner broke"):
        cli.run(on_bench("algorithm._target_=bench.BreakingSAC", "steps=100000"))
    assert calls().endswith("c") and len(replay()[0]) == len(sent()) > 40
    Path("bench.jsonl").unlink()
    with pytest.raises(ValueError, match="the learner is broken"):
        cli.run(on_bench("algorithm._target_=bench.BrokenSAC", folder="other"))
    assert calls() == "oc"


@slow
@pytest.mark.parametrize(
    ("number", "whole_group"),
    [(signal.SIGTERM, False), (signal.SIGINT, True), (signal.SIGKILL, False), (signal.SIGKILL, True)],
)
def test_after_a_signal_a_resume_keeps_the_steps_and_starts_a_new_episode(number, whole_group):
    """The run's own process is held up meanwhile, so it has saved none of them."""
    with started(*on_bench("steps=100000", "env.max_episode_steps=100000", *BLOCKED)) as process:
        wait_for(lambda: events("blocked"))
        (os.killpg if whole_group else os.kill)(process.pid, number)
        process.communicate()
    taken, all_died = len(sent()), number == signal.SIGKILL and whole_group
    kept = len(Path("run/device/steps.jsonl").read_bytes().split(b"\n")) - 1
    assert calls() == "o" + episodes(taken) + ("" if all_died else "c")
    assert kept == taken or (all_died and kept >= 20)
    if number != signal.SIGKILL:
        assert result("run")["status"] == "interrupted" and result("run")["saved_step"] == taken

    before = calls()
    assert cli.run(["resume", "run", f"steps={kept + 25}"]) == 0
    assert calls() == f"{before}o{episodes(25)}c"
    counts, _, done = replay()
    assert counts == [*range(1, kept + 1), *range(taken + 1, taken + 26)]
    assert np.flatnonzero(done).tolist() == [kept - 1]


@slow
def test_a_signal_breaks_into_a_reset():
    with started(*on_bench("env.fault=hang_in_reset")) as process:
        wait_for(lambda: len(events("reset")) == 2)
        process.terminate()
        process.communicate()
    assert calls() == f"o{episodes(17)}rc" and result("run")["status"] == "interrupted"


@slow
def test_a_sweep_runs_in_turn_and_stops_at_a_failure():
    sweep = ["-m", *on_bench("steps=5", "seed=0,1", "env.fault=raise", "env.at=3"), "hydra.sweep.dir=sweep"]
    rl_lab(*sweep, "hydra/launcher=joblib", code=1)
    assert calls() == f"o{episodes(3)}c"
    rl_lab("resume", "sweep")
    assert calls() == f"o{episodes(3)}co{episodes(2)}co{episodes(5)}c"


@slow
@pytest.mark.parametrize("algorithm", ["mpc", "td3"])
def test_other_algorithms_act_by_what_they_learn(algorithm):
    assert cli.run(on_bench("steps=300", "eval.episodes=1", algorithm=algorithm)) == 0
    assert len(sent()) == 300 + 17
    # Its last policy is the very one that was evaluated.
    assert checkpoint("run", "best").items() <= checkpoint("run").items()
    assert cli.run(["eval", "run"]) == 0


@pytest.fixture
def simulated():
    assert cli.run([*tiny("steps=50", "eval.episodes=0"), "hydra.run.dir=simulated"]) == 0
    return ["eval", "simulated", *PROJECT, "env=bench", "env.max_episode_steps=17", "eval.episodes=2"]


def test_a_simulated_policy_is_recorded_on_the_device(simulated):
    assert cli.run([*simulated, "--record", "log.npz"]) == 0
    assert calls() == f"o{episodes(17, 17)}c"
    assert np.load("log.npz")["actions"].ravel() == pytest.approx(sent(), abs=1e-6)


@slow
def test_a_recording_outlives_a_failure_and_is_learnt_from_without_a_step(simulated):
    with pytest.raises(Exception, match="the motor is hot"):
        cli.run([*simulated, "env.fault=raise", "--record", "log.npz"])
    assert len(np.load("log.npz")["actions"]) == 30
    before, offline = calls(), ["algorithm=bc", "steps=0", "data.path=log.npz", "data.updates=10"]
    assert cli.run([*PROJECT, "env=bench", *offline, "compile=false", "hydra.run.dir=run"]) == 0
    assert cli.run(["export", "run"]) == 0
    assert calls() == f"{before}oc"


@slow
@pytest.mark.parametrize(
    ("other", "message"),
    [("env.dt=0.1", "control rate"), ("env.dt=null", "attribute dt"), ("env.torque=3", "range of action")],
)
def test_a_device_whose_rows_mean_something_else_is_never_reset(simulated, other, message):
    with pytest.raises(UserError, match=message):
        cli.run([*simulated, other])
    assert calls() == "oc"


def test_without_evaluations_a_simulated_run_learns_the_same_and_is_ranked_by_its_training():
    for episodes in (0, 1):
        assert cli.run([*tiny("steps=80", f"eval.episodes={episodes}"), f"hydra.run.dir=run{episodes}"]) == 0
    ours, evaluated = checkpoint("run0"), checkpoint("run1")
    assert all(value == evaluated[key] for key, value in ours.items() if key.startswith("/actor"))
    assert not any(key.startswith("eval/") for row in rows("run0") for key in row)
    assert summary("run0", metric=None)["mean"].item() == rows("run0")[-1]["rollout/ep_rew_mean"]
    assert cli.run(["eval", "run0"]) == 0


@slow
def test_a_devices_run_is_reported_exported_and_modelled_without_the_device():
    assert cli.run(on_bench(algorithm="dyna")) == 0
    assert cli.run(["report", "run"]) == cli.run(["export", "run"]) == 0
    limits = json.loads(Path("run/export/policy.json").read_text())["robot_side"]["action_limits"]
    assert limits == {"low": [-1.6], "high": [1.6], "change": [0.4], "rest": [0]}
    assert load_dynamics("run").reset()[0].shape == (3,)
    assert calls().count("o") == 1


@slow
def test_a_robots_driver_inherits_what_its_rows_mean_from_the_simulation():
    cli.run([*tiny("steps=1", "eval.episodes=0", env="a1"), "hydra.run.dir=simulated"])
    device = [*PROJECT, "env=robot_driver", "env.real=true", "env.max_episode_steps=5", "eval.episodes=1"]
    assert cli.run(["eval", "simulated", *device]) == 0
    assert calls() == f"o{episodes(5)}c"
