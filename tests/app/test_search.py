"""Searches, with real runs and the real Optuna."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import signal
import sqlite3
import sys
import types
from math import nan
from pathlib import Path

import gymnasium
import optuna
import pytest
import yaml
from hydra.core.config_store import ConfigStore
from lab_kit import ROOT, assert_same_run, faulty, result, rl_lab, started, tiny, wait_for, waiting
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from rl_lab import train
from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.optuna_sweeper import SearchSpace
from rl_lab.app.runs.execute import execute_here
from rl_lab.app.runs.job import Job
from rl_lab.app.sweeps.sweep import Sweep
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.results.runs import find_runs
from rl_lab.runtime.folder import read_config
from rl_lab.runtime.upgrade.studies import upgrade_study

pytestmark = pytest.mark.usefixtures("here")

SEARCH = ["-m", "hydra/sweeper=optuna", "hydra.sweep.dir=study"]
GRID = [*SEARCH, "hydra/sweeper/sampler=grid"]
NO_FINAL = "hydra.sweeper.final.seeds=0"
DEFAULT_GAMMA = 0.98  # Of conf/algorithm/sac.yaml.


def trials(folder="study"):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db").trials


def findings():
    return yaml.safe_load(Path("study/optimization_results.yaml").read_text())


@pytest.fixture
def paid(monkeypatch):
    """Trains in this process, on episodes of one step that earn `pay(gamma, seed)`. Gives the overrides."""
    module, running = types.ModuleType("paying"), {}

    def reward(_):
        return running["pay"](running["algorithm"]["gamma"], running["seed"])

    def launch(_, runs):
        for run in runs:
            running.update(read_config(run))
            with contextlib.suppress(NonFiniteError):
                execute_here(run)

    def overrides(pay, *more):
        running["pay"] = pay
        short = ["steps=2", "env.max_episode_steps=1", "+env.wrappers.pay._target_=paying.wrap"]
        return [*tiny(*short), *more]

    module.wrap = lambda env: gymnasium.wrappers.TransformReward(env, reward)
    monkeypatch.setitem(sys.modules, "paying", module)
    monkeypatch.setattr(Sweep, "_launch", launch)
    monkeypatch.setattr("rl_lab.app.sweeps.search.check_all", lambda jobs, elsewhere: None)
    return overrides


def test_a_trials_value_is_the_mean_of_its_seeds_and_a_failed_seed_fails_it(paid, capsys):
    def pay(gamma, seed):
        return {0.5: [1, 2, 9], 0.6: [10, 0, 0], 0.7: [50, 50, nan]}[gamma][seed]

    assert cli.run([*GRID, *paid(pay, "algorithm.gamma=0.5,0.6,0.7", "seed=0,1,2", NO_FINAL)]) == 1
    values = {trial.params["algorithm.gamma"]: trial.value for trial in trials()}
    assert values == {0.5: 4, 0.6: pytest.approx(10 / 3), 0.7: None}
    assert (findings()["best_params"], findings()["best_value"]) == ({"algorithm.gamma": 0.5}, 4)
    assert "report study" in capsys.readouterr().out
    with pytest.raises(UserError, match="seed: 0,1,2 there, 0,1 here"):
        train([*GRID, *paid(pay, "algorithm.gamma=0.5,0.6,0.7", "seed=0,1")])
    with pytest.raises(UserError, match="different search space"):
        train([*GRID, *paid(pay, "algorithm.gamma=0.5,0.6", "seed=0,1,2")])


@pytest.mark.parametrize(
    ("default", "best", "shown"), [(0, 0.6, True), (19.5, 0.6, False), (30, DEFAULT_GAMMA, False)]
)
def test_fresh_seeds_choose_the_best_and_test_it_against_the_default(default, best, shown, paid, capsys):
    def pay(gamma, seed):
        if seed == 1001:  # The search's own, on which 0.5 is lucky.
            return {0.5: 100, 0.6: 20, 0.7: 10}[gamma]
        return {0.5: 5, 0.6: 20}.get(gamma, default) + seed % 5

    final = ["hydra.sweeper.final.trials=2", "hydra.sweeper.final.seeds=4"]
    train([*GRID, *paid(pay, "algorithm.gamma=0.5,0.6,0.7", "seed=1001", *final)])
    assert read_config(Path("study"), name="best.yaml")["algorithm"]["gamma"] == best
    assert findings()["best_params"] == {"algorithm.gamma": best}
    assert findings()["fresh_seeds"]["default"] == [default + offset for offset in (0, 2, 3, 4)]
    assert len(findings()["fresh_seeds"]) == 3 and findings()["beats_default"] is shown
    assert ("The search beats the default" in capsys.readouterr().out) is shown


def test_a_finalist_that_fails_on_a_fresh_seed_is_not_the_best(paid):
    def pay(gamma, seed):
        return nan if (gamma, seed) == (0.5, 1001) else 1 - gamma

    cli.run([*GRID, *paid(pay, "algorithm.gamma=0.5,0.6", "hydra.sweeper.final.seeds=2")])
    assert findings()["best_params"] == {"algorithm.gamma": 0.6}


def test_an_easier_task_does_not_beat_the_default(paid, caplog):
    sizes = ["hydra.sweeper.final.trials=1", "hydra.sweeper.final.seeds=1"]
    train([*GRID, *paid(lambda *_: 1, "env.max_episode_steps=300,301", "hydra.sweeper.n_trials=1", *sizes)])
    assert "varies the task" in caplog.text and "their tasks differ" in findings()["verdict"]


def test_any_metric_is_the_objective_and_a_misspelt_one_loses_no_run(paid):
    search = [*GRID, *paid(lambda *_: 7, "env.max_episode_steps=3,1,2", "hydra.sweeper.direction=minimize")]
    with pytest.raises(UserError, match=r"hydra.sweeper.metric.*Did you mean 'eval/mean_ep_length'"):
        train([*search, NO_FINAL, "hydra.sweeper.metric=eval/mean_ep_lenght"])
    train([*search, NO_FINAL, "hydra.sweeper.metric=eval/mean_ep_length"])
    assert sorted(trial.value for trial in trials()) == [1, 2, 3]
    assert findings()["best_params"] == {"env.max_episode_steps": 1}
    with pytest.raises(UserError, match="ranked by eval/mean_ep_length"):
        train(search)


class Killed(BaseException):
    pass


def killed_at(call, function):
    calls = itertools.count(1)

    def wrapper(*arguments, **options):
        if next(calls) == call:
            raise Killed
        return function(*arguments, **options)

    return wrapper


def test_a_search_that_is_cut_short_anywhere_ends_as_an_undisturbed_one(paid, monkeypatch):
    sizes = ["hydra.sweeper.n_trials=3", "hydra.sweeper.final.trials=1", "hydra.sweeper.final.seeds=1"]
    space = ["algorithm.gamma=interval(0.1,0.8)", "seed=0,1", "hydra.sweeper.sampler.n_startup_trials=2"]
    search = [*SEARCH, *paid(lambda gamma, seed: seed - gamma, *space, *sizes)]
    train([*search, "hydra.sweep.dir=calm"])
    # Between two trials' draws, two seeds' folders and two trials' values, and then in the final stage.
    for owner, method, call in [
        (optuna.Trial, "suggest_float", 2),
        (Job, "write", 2),
        (optuna.Study, "tell", 2),
        (Job, "write", 4),
    ]:
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(owner, method, killed_at(call, getattr(owner, method)))
            train(search)
    assert len(find_runs(Path("study/final"))) == 1
    assert cli.run(["resume", "study"]) == 0
    assert [(t.params, t.value) for t in trials()] == [(t.params, t.value) for t in trials("calm")]
    assert Path("study/best.yaml").read_text() == Path("calm/best.yaml").read_text()
    assert [run.result["segments"] for run in find_runs(Path("study"))] == [1] * 8


@pytest.mark.parametrize("sampler", ["random", "cmaes", "nsgaii"])
def test_each_sampler_draws_new_settings(sampler, paid):
    space = ["algorithm.gamma=interval(0.1,0.8)", "algorithm.tau=tag(log,interval(0.01,0.1))", NO_FINAL]
    sizes = [f"hydra/sweeper/sampler={sampler}", "hydra.sweeper.n_trials=3", "hydra.sweeper.n_jobs=1"]
    train([*SEARCH, *paid(lambda gamma, _: gamma, *space, *sizes)])
    assert len({trial.value for trial in trials()}) == 3


def test_a_users_storage_and_function_serve_and_no_variables_value_is_written(paid, monkeypatch):
    sys.modules["paying"].more = lambda config, trial: trial.suggest_float("algorithm.tau", 0.5, 0.6)
    monkeypatch.setenv("STORAGE", "sqlite:///hunter2.db")
    monkeypatch.setenv("PROJECT", "swordfish")
    own = ["hydra.sweeper.storage=${oc.env:STORAGE}", "hydra.sweeper.custom_search_space=paying.more"]
    sizes = ["hydra.sweeper.n_trials=1", "hydra.sweeper.final.trials=1", "hydra.sweeper.final.seeds=1"]
    train([*SEARCH, *paid(lambda *_: 1, "algorithm.gamma=0.5,0.6", "name=${oc.env:PROJECT}", *own, *sizes)])
    monkeypatch.delenv("PROJECT")
    assert cli.run(["resume", "study", "hydra.sweeper.n_trials=2", "hydra.sweeper.final.seeds=2"]) == 0
    drawn = optuna.load_study(study_name=None, storage="sqlite:///hunter2.db").trials[1].params
    assert read_config(Path("study/trial-0001"))["algorithm"]["tau"] == drawn["algorithm.tau"]
    assert read_config(Path("study/final/default_seed-1001"))["algorithm"]["tau"] < 0.5
    for file in ("hunter2.db", "study/best.yaml", "study/sweep.json", "study/optimization_results.yaml"):
        assert not re.search(b"hunter2|swordfish", Path(file).read_bytes()), file


def test_an_interrupted_search_resumes_and_its_best_settings_run(here, capsys):
    sizes = ["hydra.sweeper.n_trials=1", "hydra.sweeper.final.trials=1", "hydra.sweeper.final.seeds=1"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.sweep.dir=study"]
    arguments = faulty("crawl", "search=sac", "seed=0,1", *sizes, *launcher)
    with started(*arguments) as process:
        wait_for(lambda: len(waiting()) == 2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert [run.state for run in find_runs(Path("study"))] == ["interrupted"] * 2
    (here / "study").rename("moved?")

    assert cli.run(["resume", "moved?"]) == 0
    command = capsys.readouterr().out.partition("To train with its settings: ")[2].splitlines()[0]
    best_run = train(shlex.split(command)[1:])
    (here / "moved?").rename("study")
    (trial,), runs = trials(), sorted(Path("study").glob("trial-*"))
    assert trial.value == sum(result(run)["eval_return"] for run in runs) / 2
    assert [read_config(run)["algorithm"]["tau"] for run in runs] == [trial.params["algorithm.tau"]] * 2
    assert_same_run(max(Path("study/final").iterdir(), key=lambda run: result(run)["eval_return"]), best_run)
    with pytest.raises(UserError, match="steps: 150 there, 200 here"):
        train([*arguments, "steps=200"])
    Path("study/study.db").unlink()
    with pytest.raises(UserError, match=r"Restore study\.db"):
        train(arguments)


def test_a_search_outlives_a_killed_trial():
    search = faulty("SIGKILL,none", *GRID[1:], NO_FINAL, at=5)
    output = rl_lab("-m", *search, env={"FAULTS": "on"}, code=1)
    assert sorted(trial.state.name for trial in trials()) == ["COMPLETE", "FAIL"]
    assert "fault: none" in Path("study/best.yaml").read_text()
    assert "1 failed" in output and "report study" in output


def test_hydras_ranges_are_optunas_distributions():
    ranges = ["a=1,x,null,[2,3]", "b=range(2,8,3)", "c=range(0,1,0.25)", "+d=tag(log,interval(1,9))"]
    more = ["e=int(interval(1,4))", "f=1,2", "f=3", "g=3", "g=1,2", "seed=range(3)"]
    space = SearchSpace.of(Composer(), [*ranges, *more], on_grid=False)
    assert space.distributions == {
        "a": CategoricalDistribution([1, "x", "null", "[2,3]"]),
        "b": IntDistribution(2, 8, step=3),
        "c": FloatDistribution(0, 1, step=0.25),
        "+d": FloatDistribution(1, 9, log=True),
        "e": IntDistribution(1, 4),
        "g": CategoricalDistribution([1, 2]),
    }
    assert (space.fixed, space.seeds) == (["f=3"], [0, 1, 2])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algorithm.gamma=interval(0.9,1.5)", "algorithm.gamma=1.5"),
        ("algorithm.tau=tag(log,interval(0,1))", "above 0"),
        ("seed=0,0", "each once"),
        ("hydra.sweep.subdir=mine", "subdir=mine: a search finds its runs"),
        ("seed=interval(0,9)", "list the values"),
        ("seed=range(400)", "12,020 runs"),
        ("hydra/sweeper/sampler=grid", "list the values"),
        ("+hydra.sweeper.sampler.startup=3", "startup"),
        ("hydra.sweeper.direction=[maximize,minimize]", "hydra.sweeper.direction"),
        ("hydra.sweeper.final.trials=0", "hydra.sweeper.final.trials=0"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(override, message, here, monkeypatch):
    monkeypatch.setattr(Sweep, "_launch", lambda *_: pytest.fail("The search began."))
    with pytest.raises(UserError, match=message):
        train(["search=sac", override])
    assert not list(here.iterdir())


def test_hydras_own_plug_in_may_still_be_installed(monkeypatch):
    store = ConfigStore.instance()
    monkeypatch.setitem(store.repo["hydra"], "sweeper", dict(store.repo["hydra"]["sweeper"]))
    store.store(group="hydra/sweeper", name="optuna", node={"defaults": [{"sampler": "tpe"}], "n_trials": 20})
    assert Composer().compose(["search=sac"]).hydra.sweeper.n_trials == 30


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_migration_that_is_cut_short_leaves_the_study_as_it_was(monkeypatch):
    file = Path(shutil.copy(ROOT / "tests/formats/1-project/search/study.db", "."))
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        old_name = "UPDATE trial_params SET param_name = 'algorithm.learner.tau' WHERE param_name LIKE '%tau'"
        database.execute(old_name)
    before = file.read_bytes()

    for step in ("alembic.op.create_index", "os.fsync"):
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(step, killed_at(1, None))
            upgrade_study(file)
        assert file.read_bytes() == before
    upgrade_study(file)
    stored = [(trial.value, trial.params["algorithm.tau"]) for trial in trials(".")]
    assert stored == [
        (-109.1034321755063, 0.008179950311152085),
        (-109.13171229878898, 0.0021344898912076236),
    ]
