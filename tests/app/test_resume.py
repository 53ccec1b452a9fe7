"""A run that was stopped and resumed in a new process ends as one that never was."""

import json
import resource
import shutil
import signal
import subprocess
import sys

import pytest
import torch
import yaml
from lab_kit import assert_same_run, checkpoint, faulty, result, rl_lab, rows, tiny

from rl_lab import train
from rl_lab.app import cli
from rl_lab.core.errors import UserError

pytestmark = pytest.mark.usefixtures("here")

PRIORITIZED = ["algorithm.prioritized.enabled=true", "algorithm.n_step=3"]
CASES = {
    "algorithms": [
        ("sac", "pendulum", "model.normalize_observations=true", "algorithm.final_lr_fraction=0.1"),
        (
            "ddpg",
            "pendulum",
            "algorithm/exploration=ou",
            "model/preprocessor=mlp",
            "model.preprocessor.features=4",
        ),
        ("ddpg", "pendulum", "algorithm/exploration=parameter"),
        ("sac", "pendulum", "algorithm/exploration=correlated", "model.critic.quantiles=4"),
        ("auto_sac", "pendulum", "algorithm.updates_per_step=3"),
        ("td3", "pendulum", *PRIORITIZED, "env.num_envs=3", "algorithm.replay_capacity=50"),
        ("dqn", "cartpole", *PRIORITIZED, "algorithm.target_every=7"),
        ("ppo", "cartpole", "env.num_envs=2"),
        ("ppo", "pendulum"),
    ],
    "models": [
        ("dyna", "pendulum", "env.num_envs=2"),
        ("dyna", "acrobot", "algorithm/learner=dqn", "model/dynamics=mlp"),
        ("mbpo", "pendulum"),
    ],
    "simulators": [
        ("sac", "reacher"),
        ("td3", "hopper", "env.num_envs=2"),
        ("sac", "ant"),
        ("sac", "dmc", "env.id=finger-turn_hard", "env.repeat=2"),
        ("sac", "gym", "env.id=Hopper-v5"),
        ("sac", "minitaur"),
        ("ppo", "a1", "env/randomisers=[mass,pushes,latency]", "env.sensors.imu.noise=0.1"),
    ],
    "compiled": [("sac", "pendulum", "compile=true")],
}


def interrupt(arguments, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("FAULTS", "on")
        train(arguments)


@pytest.mark.parametrize("kind", CASES)
def test_resuming_in_a_new_process_is_exact(kind, monkeypatch):
    names = []
    for number, (algorithm, env, *more) in enumerate(CASES[kind]):
        names.append(name := f"{number}-{algorithm}-{env}")
        copies = int(dict(override.split("=") for override in more).get("env.num_envs", 1))
        arguments = faulty("SIGINT", *more, at=90 // copies, algorithm=algorithm, env=env)
        train([*arguments, f"hydra.run.dir=whole/{name}"])
        interrupt([*arguments, f"hydra.run.dir=cut/{name}"], monkeypatch)
        assert (result(f"cut/{name}")["status"], result(f"cut/{name}")["step"]) == ("interrupted", 90)
    script = "import sys; from rl_lab.app.cli import run; [run(['resume', f'cut/{n}']) for n in sys.argv[1:]]"
    done = subprocess.run([sys.executable, "-c", script, *names], capture_output=True, text=True)
    assert done.returncode == 0 and "cannot be restored" not in done.stderr, done.stderr
    for name in names:
        assert rows(f"whole/{name}")[-1]["train/n_updates"] > 10
        assert_same_run(f"whole/{name}", f"cut/{name}")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR2"])
def test_a_signal_saves_and_says_how_to_go_on(name):
    output = rl_lab(*faulty(name, "hydra.run.dir=run"), env={"FAULTS": "on"}, code=128 + signal.Signals[name])
    assert "Interrupted at step 75" in output and "resume run" in output and "Traceback" not in output
    assert result("run")["status"] == "interrupted"
    assert checkpoint("run")["/step"] == "75"


def test_after_a_kill_no_row_is_torn_repeated_or_missing(here, capsys):
    arguments = faulty("SIGKILL", "checkpoint.every=50", at=130)
    rl_lab(*arguments, "hydra.run.dir=cut", env={"FAULTS": "on"}, code=-signal.SIGKILL)
    assert [row["step"] for row in rows("cut")] == [20, 40, 60, 80, 100, 120]
    with (here / "cut/metrics.jsonl").open("a") as file:
        file.write('{"step": 14')
    cli.run(["status", "cut"])
    assert "1 dead" in capsys.readouterr().out

    (here / "cut").rename("moved")
    assert cli.run(["resume", "moved"]) == 0
    assert [row["step"] for row in rows("moved")] == [20, 40, 60, 80, 100, 120, 140, 150]
    assert_same_run(train(arguments), "moved")


def test_a_best_policy_from_after_the_checkpoint_is_taken_back(here, monkeypatch):
    arguments = faulty("SIGINT", "hydra.run.dir=run", "eval.every=60", at=70)
    interrupt(arguments, monkeypatch)
    kept = checkpoint("run", "best")
    shutil.copy(train(tiny("seed=5", "eval.every=150")) / "checkpoints/best.pt", "run/checkpoints")
    monkeypatch.setenv("FAULTS", "on")
    monkeypatch.setattr("faults.Tripwire.step", lambda self, action: 1 / 0)
    monkeypatch.setattr("rl_lab.envs.adapters.gym_vector.GymVectorEnv.independent", False)
    with pytest.raises(ZeroDivisionError):
        train(arguments)
    assert checkpoint("run", "best") == kept


def test_a_damaged_checkpoint_falls_back_to_the_one_before(here, monkeypatch, caplog):
    arguments = faulty("SIGINT", "checkpoint.every=50", at=90)
    interrupt([*arguments, "hydra.run.dir=cut"], monkeypatch)
    latest = here / "cut/checkpoints/latest.pt"
    latest.write_bytes(latest.read_bytes()[:-100])
    assert cli.run(["resume", "cut"]) == 0
    assert "latest.pt is damaged" in caplog.text
    assert_same_run(train(arguments), "cut")


def test_a_full_disk_ends_the_run_clearly_and_leaves_a_checkpoint(here, monkeypatch):
    arguments = faulty("SIGINT", at=60)
    interrupt([*arguments, "hydra.run.dir=cut"], monkeypatch)
    before = checkpoint("cut")
    room = (here / "cut/checkpoints/latest.pt").stat().st_size

    output = rl_lab(
        "resume", "cut", code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert "The disk is full" in output and "Traceback" not in output
    assert result("cut")["status"] == "failed"
    assert checkpoint("cut") == before
    assert cli.run(["resume", "cut"]) == 0
    assert_same_run(train(arguments), "cut")


def test_an_env_that_cannot_be_retraced_starts_a_new_episode(monkeypatch, caplog):
    monkeypatch.setenv("FAULTS", "on")
    run = train(faulty("drift", "steps=60"))
    assert cli.run(["resume", str(run), "steps=100"]) == 0
    assert "a new episode starts" in caplog.text
    assert rows(run)[-1]["train/n_updates"] == (100 - 40) // 4


def test_extending_is_the_same_as_having_asked_for_more():
    train(tiny("steps=60", "hydra.run.dir=short"))
    assert cli.run(["resume", "short", "steps=1.5e2"]) == 0
    assert_same_run(train(tiny("steps=150")), "short")


@pytest.mark.parametrize("change", ["steps=59", "steps=70.5", "steps=many", "steps=70,80", "seed=1"])
def test_resume_refuses_other_changes(change, here):
    run = train(tiny("steps=60"))
    before = (run / "config.yaml").read_text()
    with pytest.raises(UserError, match=change):
        cli.run(["resume", str(run), change])
    assert (run / "config.yaml").read_text() == before


@pytest.mark.parametrize(("name", "impossible"), [("threads", 4096), ("device", "cuda")])
def test_resume_warns_of_settings_that_this_machine_cannot_give(name, impossible, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = train(tiny("steps=60"))
    (run / "result.json").write_text(json.dumps(result(run) | {name: impossible}))
    cli.run(["resume", str(run), "steps=70"])
    assert f"began with {name}={impossible}" in caplog.text
    assert (result(run)["threads"], result(run)["device"]) == (1, "cpu")


def test_a_run_that_asked_for_a_gpu_goes_on_without_one(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = train(tiny("steps=60"))
    (run / "result.json").write_text(json.dumps(result(run) | {"device": "cuda"}))
    config = yaml.safe_load((run / "config.yaml").read_text())
    (run / "config.yaml").write_text(yaml.safe_dump(config | {"device": "cuda"}))
    assert cli.run(["resume", str(run), "steps=70"]) == 0
    assert "began with device=cuda" in caplog.text
    assert (result(run)["step"], result(run)["device"]) == (70, "cpu")


@pytest.mark.parametrize("algorithm", ["auto_sac", "dyna", "td3", "ppo"])
def test_a_checkpoint_fits_networks_that_were_moved_to_a_device(algorithm, monkeypatch):
    run = train(tiny("steps=60", algorithm=algorithm))

    def move(module, _device):
        """As a move to a GPU does, this puts a plain tensor in each buffer's place."""
        for owner in module.modules():
            for name, buffer in owner.named_buffers(recurse=False):
                setattr(owner, name, buffer.detach())
        return module

    monkeypatch.setattr(torch.nn.Module, "to", move)
    assert cli.run(["resume", str(run), "steps=70"]) == 0
    assert result(run)["step"] == 70


def test_resume_keeps_what_auto_came_to():
    run = train(tiny("steps=60", "compile=auto", "algorithm.warmup_steps=100000"))
    config = yaml.safe_load((run / "config.yaml").read_text())
    config["compile"] = True  # Stands for an `auto` that would now come out otherwise.
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    cli.run(["resume", str(run), "steps=70"])
    assert result(run)["compile"] is False
