"""No test reaches W&B's servers or takes more than one core, in this process or in those it starts."""

import os
import signal
import sys

import pytest

pytest.register_assert_rewrite("lab_kit")

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", OMP_NUM_THREADS="1")
os.environ["RL_LAB_KEY"] = "tests"  # So that none is made in the home folder.
for name in ("WANDB_API_KEY", "WANDB_PROJECT", "SLURM_JOB_ID"):
    os.environ.pop(name, None)
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def nothing_said_yet():
    """A process says each of a robot's guesses once."""
    if robot := sys.modules.get("rl_lab.robots.robot"):
        robot._say.cache_clear()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder, as the current one."""
    folder = tmp_path / "here"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def only_written(monkeypatch):
    """A grid's jobs get their folders, but are neither checked nor run."""
    monkeypatch.setattr("rl_lab.app.sweeps.grid.check_all", lambda *_, **__: None)
    monkeypatch.setattr("rl_lab.app.sweeps.sweep.Sweep._launch", lambda *_: None)
