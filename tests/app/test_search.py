"""Searches with the real Optuna sweeper."""

import os
import shlex
import signal
from pathlib import Path

import optuna
import pytest
from lab_kit import assert_same_run, faulty, rl_lab, started, wait_for, waiting

from rl_lab import train
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.results.runs import find_runs

pytestmark = pytest.mark.usefixtures("here")


def trials(folder):
    storage = f"sqlite:///{folder}/study.db"
    (summary,) = optuna.get_all_study_summaries(storage)
    return optuna.load_study(summary.study_name, storage).trials


def test_an_interrupted_search_resumes_and_its_best_settings_run(here, capsys):
    arguments = faulty("crawl", "search=sac", "hydra.sweeper.n_trials=3", "hydra.sweep.dir=study")
    with started(*arguments) as process:
        wait_for(waiting)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert [run.state for run in find_runs(Path("study"))] == ["interrupted", "pending"]
    (here / "study").rename("moved?")

    assert cli.run(["resume", "moved?"]) == 0
    command = capsys.readouterr().out.partition("To train with its settings: ")[2].splitlines()[0]
    best_run = train(shlex.split(command)[1:])
    (here / "moved?").rename("study")
    runs, studied = find_runs(Path("study")), trials("study")
    assert len({trial.params["algorithm.tau"] for trial in studied}) == len(runs) == 3
    for run, trial in zip(runs, studied, strict=True):
        assert run.config()["algorithm"]["tau"] == trial.params["algorithm.tau"]
        assert run.result["eval_return"] == trial.value
    assert_same_run(runs[max(studied, key=lambda trial: trial.value).number].folder, best_run)
    with pytest.raises(UserError, match="steps: 150 there, 200 here"):
        train([*arguments, "steps=200"])


GRID = [
    "hydra/sweeper=optuna",
    "hydra/sweeper/sampler=grid",
    "hydra.sweeper.n_jobs=1",
    "hydra.sweep.dir=study",
]


def test_a_grid_that_ends_on_a_failed_trial_still_ends_with_its_table():
    output = rl_lab("-m", *faulty("raise,SIGKILL", *GRID), env={"FAULTS": "on"}, code=1)
    assert [trial.state.name for trial in trials("study")] == ["FAIL", "FAIL"]
    assert "2 failed" in output and "Study.stop" not in output


def test_a_search_outlives_failed_trials():
    output = rl_lab(
        "-m", *faulty("raise,SIGKILL,none", *GRID, "hydra.sweeper.n_trials=3"), env={"FAULTS": "on"}, code=1
    )
    assert sorted(trial.state.name for trial in trials("study")) == ["COMPLETE", "FAIL", "FAIL"]
    assert "fault: none" in Path("study/best.yaml").read_text()
    assert "2 failed" in output and "report study" in output


def test_the_ends_of_a_range_are_checked_first(here):
    with pytest.raises(UserError, match=r"algorithm.gamma=1.5"):
        train(["search=sac", "algorithm.gamma=interval(0.9,1.5)"])
    assert not list(here.iterdir())
