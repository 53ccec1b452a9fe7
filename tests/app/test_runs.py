"""One run, as a user starts it."""

import json
import logging
import os
import pty
import random
import re
import shutil
import subprocess
import sys
import termios

import gymnasium
import numpy as np
import pytest
import torch
import yaml
from lab_kit import (
    RL_LAB,
    ROOT,
    assert_same_run,
    faulty,
    result,
    rl_lab,
    rows,
    started,
    tiny,
    wait_for,
    waiting,
)

import rl_lab as package
from rl_lab import load_dynamics, load_policy, train
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import draw_seed, stream

pytestmark = pytest.mark.usefixtures("here")


def test_a_run_leaves_the_documented_folder_and_says_what_next(here):
    output = rl_lab(*tiny("steps=1.5e2", "name='my $(run)/..; é'"))
    (run,) = (here / "outputs").glob("*/*")
    assert run.name[8:-6] == "_my-run-..-e-"
    assert yaml.safe_load((run / "config.yaml").read_bytes())["name"] == "my $(run)/..; é"
    ended = result(run)
    assert (ended["format"], ended["status"], ended["step"], ended["error"]) == (3, "finished", 150, None)
    assert (ended["device"], ended["precision"]) == ("cpu", "float32")
    assert ended["versions"]["torch"] == torch.__version__
    assert ended["wall_seconds"] > 0 and ended["cpu_seconds"] > 0 and "git_commit" in ended
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert {"rollout/ep_rew_mean", "train/critic_loss", "time/fps"} < set(last)
    assert ended["eval_return"] == last["eval/mean_reward"]
    assert f"Return: {ended['eval_return']:,.2f}" in output and f"eval {run.relative_to(here)}" in output
    assert "150/150" in output and "\r" not in output
    assert_same_run(run, train(tiny()))
    assert rows(run) != rows(train(tiny("seed=1")))


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    process = subprocess.Popen([RL_LAB, *tiny()], stdout=subprocess.DEVNULL, stderr=theirs)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while True:
            shown += terminal.read(4096)
    assert process.wait() == 0
    final = [line for line in shown.decode().splitlines() if "%|" in line][-1]
    assert all(part in final for part in ("100%|", "150/150", "return -", "steps/s", "left")), final


def test_help_lists_verbs_and_options_without_importing_torch():
    output = rl_lab("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "hydra" in imported and not imported & {"torch", "gymnasium", "wandb", "optuna"}
    for verb in ("resume", "status", "eval", "report", "export", "dashboard"):
        assert f"rl-lab {verb} " in output
    assert "\nlogger: local, tensorboard, wandb\n" in output
    assert "\nenv/action: cartesian, increment, position, torque, velocity\n" in output
    assert not re.search(r"\b(shared|flaws)\b", re.sub(r"import time:.*", "", output))


def test_hydras_own_flags_work(here):
    assert yaml.safe_load(rl_lab("--cfg", "job", "--resolve", "algorithm=td3"))["name"] == "pendulum-td3"
    assert "algorithm=ddpg" in rl_lab("-sc", "query=bash", env={"COMP_LINE": "rl-lab algorithm=d"})
    assert "algorithm/sac" in rl_lab("--info", "defaults", "algorithm=sac")
    assert not list(here.iterdir())


def test_a_mistake_is_a_few_lines_and_leaves_nothing(here):
    output = rl_lab("env=cartpole", "algorithm=ddpg", "logger=wandb", code=1)
    assert "dqn" in output and len(output.splitlines()) <= 3
    assert not list(here.iterdir())


def test_a_failure_in_the_users_env_keeps_its_traceback():
    output = rl_lab(*faulty("raise", "hydra.run.dir=run"), env={"FAULTS": "on"}, code=1)
    for text in (output, result("run")["error"]):
        assert 'faults.py", line' in text and "OverflowError: the gearbox broke" in text
    assert (result("run")["status"], result("run")["step"]) == ("failed", 74)


def test_a_nan_fails_the_run_naming_the_step(monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    with pytest.raises(UserError, match="At step 75, the observation channel"):
        train(faulty("blind", "hydra.run.dir=run"))
    assert result("run")["status"] == "failed" and "At step 75" in result("run")["error"]


def test_two_launches_on_a_frozen_clock_get_separate_folders(monkeypatch):
    class Frozen:
        now = classmethod(lambda cls: cls)
        strftime = staticmethod(lambda pattern: "noon")

    monkeypatch.setattr("hydra.core.utils.datetime", Frozen)
    first, second = (train(tiny("steps=1")) for _ in range(2))
    assert first != second and first.name.startswith("noon_pendulum-sac") and second.parent == first.parent


def test_the_same_command_skips_a_finished_run_and_another_is_refused(here):
    def files():
        return {file: file.read_bytes() for file in here.rglob("*") if file.is_file()}

    train(tiny("steps=60", "hydra.run.dir=run"))
    before = files()
    train(tiny("steps=6e1", "hydra.run.dir=run"))
    with pytest.raises(UserError, match=r"seed: 0 there, 3 here"):
        train(tiny("steps=60", "hydra.run.dir=run", "seed=3"))
    with pytest.raises(UserError, match="holds a single run"):
        train(["-m", *tiny("hydra.sweep.dir=run", "seed=0,1")])
    assert files() == before


def test_a_second_process_is_kept_out_of_a_live_run(here, capsys):
    arguments = faulty("wait", "hydra.run.dir=run")
    with started(*arguments) as first:
        wait_for(waiting)
        cli.run(["status", "."])
        assert "1 running" in capsys.readouterr().out
        with pytest.raises(UserError, match="Another process is working"):
            train(arguments)
        (here / "go").touch()
        assert first.wait() == 0
    assert result("run")["segments"] == 1


def test_train_leaves_a_notebook_as_it_was():
    def state():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
            dict(os.environ),
        )

    train(tiny("steps=1"))  # Imports set variables of their own.
    before = state()
    train(tiny("steps=50", "+hydra.job.env_set.ROBOT=on"))
    assert state() == before


def test_a_loaded_policy_earns_the_recorded_return():
    run = train(tiny("env.max_episode_steps=5", "model.normalize_observations=true", "+env.kwargs.g=0"))
    policy, env, earned = load_policy(run), gymnasium.make("Pendulum-v1", g=0), 0.0
    observation, _ = env.reset(seed=draw_seed(stream(0, "evaluation").spawn(1)[0]))
    for _ in range(5):
        action = policy(observation)
        assert env.action_space.contains(action)
        observation, reward, *_ = env.step(action)
        earned += reward
    assert earned == pytest.approx(result(run)["eval_return"])
    sampling = load_policy(str(run), "best", deterministic=False)
    assert sampling(observation) != sampling(observation)


def test_the_public_names():
    assert {"constant_action", "load_policy", "train"} <= set(package.__all__)
    assert all(f"{name}(" in package.__doc__ and callable(getattr(package, name)) for name in package.__all__)
    assert package.constant_action(gymnasium.spaces.Box(1, 3, (2,))).tolist() == [1, 1]
    with pytest.raises(AttributeError):
        package.trian  # noqa: B018


def test_the_example_learns_and_its_policy_loads_from_anywhere(here, tmp_path):
    shutil.copytree(ROOT / "examples/custom", here / "my lab")
    rl_lab("--config-dir", "my lab", "experiment=park", "hydra.run.dir=run")
    # Standing still earns -10 on average; driving at top speed to zero, about -0.5.
    assert result("run")["eval_return"] > -2
    assert rows("run")[-1]["train/effort"] > 0

    script = "import sys, rl_lab; print(rl_lab.load_policy(sys.argv[1])([0.9])[0])"
    assert float(subprocess.check_output([sys.executable, "-c", script, here / "run"], cwd=tmp_path)) < -0.5
    moved = here.rename(tmp_path / "moved")
    rl_lab("resume", "run", "steps=1510", cwd=moved)


def test_a_module_in_the_current_folder_imports(here):
    shutil.copy(ROOT / "examples/custom/my_lab.py", "garage.py")
    with (here / "garage.py").open("a") as file:
        file.write("gymnasium.register('Parking-v0', Parking)\n")
    rl_lab("-m", *tiny("env.id=garage:Parking-v0", "steps=20", "hydra.sweep.dir=sweep", env="gym"))
    assert result("sweep/run")["status"] == "finished"


def test_a_fitted_model_loads_and_steps_like_its_env(here):
    quick = ["steps=3000", "algorithm.warmup_steps=2999", "compile=false", "model.dynamics.hidden=[32,32]"]
    model, real = load_dynamics(train(["experiment=fit_model", *quick])), gymnasium.make("Pendulum-v1")
    assert (model.observation_space, model.action_space) == (real.observation_space, real.action_space)
    errors = []
    for seed in range(20):
        start, action = real.reset(seed=seed)[0], np.float32([2])
        model.reset(seed=seed, options={"observation": start})
        truth = real.step(action)[0]
        errors.append([abs(model.step(action)[0] - truth)[2], abs(start - truth)[2]])
    ours, unchanged = np.mean(errors, 0)
    assert ours < 0.25 * unchanged
    with pytest.raises(UserError, match="no fitted model"):
        load_dynamics(train(tiny()))


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    assert "Zo\\xeb" in rl_lab("name='Zoë'", "--cfg", "job", env={"PYTHONIOENCODING": "ascii"})


def test_a_script_that_sets_up_no_logging_sees_a_runs_warnings(here, monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger("rl_lab"), "propagate", False)
    run = train(tiny("steps=10"))
    for shown in capsys.readouterr().err, (run / "train.log").read_text():
        assert shown.count("ends before the first update") == 1
