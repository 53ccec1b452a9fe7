"""Envs in worker processes give the same run, and end with it. A worker takes seconds to start."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import psutil
import pytest
import toys
from lab_kit import checkpoint, faulty, result, rows, started, tiny, wait_for, waiting

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams
from rl_lab.envs.adapters.workers import WorkerError
from rl_lab.envs.build import EnvSettings, build_env
from rl_lab.envs.gym import make

pytestmark = pytest.mark.usefixtures("here")
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def none_is_left():
    before = set(psutil.Process().children())
    yield
    left = [" ".join(child.cmdline()) for child in set(psutil.Process().children()) - before]
    # Once TorchRL has chosen to spawn, tqdm's lock starts Python's own tracker.
    assert [line for line in left if "multiprocessing.resource_tracker" not in line] == []


def outcome(run):
    """All but how the envs' own state is laid out."""
    state = {k: v for k, v in checkpoint(run).items() if "/persistent/" not in k and "/vector/" not in k}
    return result(run)["status"], rows(run), state


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


SCALED = ["+env.wrappers.scale._target_=gymnasium.wrappers.NormalizeReward"]


@pytest.mark.parametrize(
    ("env", "algorithm", "workers", "more"),
    [
        ("cartpole", "ppo", 2, SCALED),
        pytest.param("halfcheetah", "sac", 3, [], marks=slow),
        pytest.param("a1", "ppo", 2, ["env/randomisers=[mass,pushes]"], marks=slow),
        pytest.param("a1", "sac", 2, ["env/engine=mujoco", "env.sensors.imu.noise=0.1"], marks=slow),
    ],
)
def test_a_run_with_workers_is_the_same_and_resumes_exactly(env, algorithm, workers, more, monkeypatch):
    arguments = tiny("env.num_envs=3", *more, env=env, algorithm=algorithm)
    alone = rl_lab.train(arguments)

    def interrupt(_, row):
        if row["step"] == 81:
            for child in psutil.Process().children():  # As Slurm would.
                if "rl_lab.envs.adapters.workers" in child.cmdline():
                    child.send_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rl_lab.runtime.progress.Progress.log", interrupt)
        rl_lab.train([*arguments, f"env.workers={workers}", "hydra.run.dir=shared"])
    assert (result("shared")["status"], result("shared")["step"]) == ("interrupted", 81)
    assert cli.run(["resume", "shared"]) == 0
    assert outcome("shared") == outcome(alone)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("SIGKILL", r"Worker 0 \(envs 0 to 1\) was killed by signal 9"),
        pytest.param("raise", r"(?s)Worker 0 .*faults.py.*OverflowError: the gearbox broke", marks=slow),
        pytest.param("exit", r"(?s)Worker 0 .*SystemExit", marks=slow),
        pytest.param("crash", r"Worker 0 .* was killed by signal 11 \(Segmentation", marks=slow),
    ],
)
def test_a_worker_that_fails_fails_the_run(fault, message, monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    workers = 1 if fault == "SIGKILL" else 2
    arguments = faulty(fault, f"env.num_envs={2 * workers}", f"env.workers={workers}", at=12)
    with pytest.raises(WorkerError, match=message) as raised:
        rl_lab.train([*arguments, "hydra.run.dir=run"])
    assert result("run")["status"] == "failed" and str(raised.value) in result("run")["error"]


@slow
def test_workers_that_hang_end_with_a_killed_run():
    with started(*faulty("wait", "env.num_envs=2", "env.workers=2", at=12)) as process:
        wait_for(lambda: len(waiting()) == 2)
        process.kill()
        wait_for(lambda: all(map(is_gone, waiting())))


@slow
def test_a_scripts_own_env_is_built_alike_and_takes_its_processes_along(monkeypatch):
    class Maze(gymnasium.Env):
        """Known to this process alone. It is laid out by the global generator, and starts a server."""

        observation_space = action_space = toys.UNIT

        def __init__(self):
            self.layout, self.server = np.float32([np.random.random()]), None
            if os.getpid() != parent:
                self.server = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid

        def reset(self, *, seed=None, options=None):
            return self.layout, {}

        def step(self, action):
            return self.layout, 0.0, True, False, {"success": True, "handle": lambda: 0}

    parent, seen = os.getpid(), []
    monkeypatch.setitem(gymnasium.registry, "Maze-v0", gymnasium.envs.registration.EnvSpec("Maze-v0", Maze))
    for workers in (0, 2):
        GlobalStreams().seed(0)
        env = toys.batched(partial(make, id="Maze-v0"), num_envs=3, workers=workers)
        env.step(np.zeros((3, 1)))
        shuffled = env.vector.reset(np.array([2, 0, 1]), [0, 0, 0])
        seen.append((env.observation.tolist(), shuffled.tolist(), env.finished, np.random.random()))
        server = env.vector.apply(lambda own: own.envs[0].unwrapped.server) if workers else None
        env.close()
    assert seen[0] == seen[1]
    wait_for(lambda: is_gone(server))


def test_an_env_in_a_worker_says_what_its_rows_mean_through_its_wrappers():
    class Cart(gymnasium.Env):
        observation_space = action_space = toys.UNIT
        observation_channels, action_channels = (Channel("x", "m"),), (Channel("force", "N"),)

        def __init__(self):
            self.scene = SimpleNamespace(dt=0.01, lock=threading.Lock())  # It cannot be pickled.

    settings = EnvSettings(workers=1, repeat=4, wrappers=[gymnasium.wrappers.OrderEnforcing])
    with contextlib.closing(build_env(Cart, settings)) as env:
        meaning = env.codec.meaning
    assert meaning.observations == (Channel("x", "m"),)
    assert meaning.actions == (Channel("force", "N"),)
    assert meaning.control_period == 0.04


def test_an_env_with_its_own_workers_argument_keeps_it(monkeypatch):
    monkeypatch.setattr(toys, "threaded", lambda *, workers: None, raising=False)
    settings, factory = plan_env({"_target_": "toys.threaded", "workers": 4})
    assert (settings.workers, factory.keywords) == (0, {"workers": 4})


def test_what_cannot_be_shared_out_is_refused(here, monkeypatch):
    monkeypatch.setattr(toys.Walkers, "independent", False)
    with pytest.raises(UserError, match=r"env.workers=2: .* Set env.num_envs=2 or more"):
        rl_lab.train(tiny("env.workers=2"))
    locked = ["env._target_=toys.Walkers", "~env.id", "~env.kwargs", "env.num_envs=2", "env.workers=2"]
    with pytest.raises(UserError, match=r"cannot be shared out. Set env.workers=0"):
        rl_lab.train(tiny(*locked))
    assert not list(here.iterdir())
