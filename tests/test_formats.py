"""What a release stored opens, whole, in this one. The folders of tests/formats are never written again.

1: `rl-lab -m env=pendulum algorithm=dyna,ppo`, with the small sizes that its configs show.
1-project: A user's project, with its runs, a sweep and a search. Each origin.json has the command.
2: An A1 on MuJoCo, an arm whose URDF is gone, and Dyna.
2-project: The default, brisk_sac, a joystick run on a URDF and its student, rough terrain, a planner, a run
    with a log, one with an env of the user's own, and a search. The URDF and the log are gone.
3-project: The default, Dyna, PPO with a memory, a joystick run on an MJCF that is gone, `lift`, and a search.
`rl-lab export` was run on all but the sweep and the searches. The folders have since moved.
"""

import csv
import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import lab_kit
import numpy as np
import onnxruntime
import optuna
import pytest
import torch
from gymnasium.spaces import flatten
from lab_kit import ROOT, result, rows, tiny
from omegaconf import OmegaConf

import rl_lab
from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.assets.inputs import digest_of
from rl_lab.app.runs.execute import execute_here
from rl_lab.app.sweeps.sweep import Sweep
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import read_config, read_record

FORMATS = ROOT / "tests/formats"
EXPORTED = sorted(str(folder.parent.relative_to(FORMATS)) for folder in FORMATS.rglob("export"))


@pytest.fixture
def stored(here, monkeypatch):
    """Copies a fixture's project, goes there, and gives the path within it."""

    def copy(path):
        project, _, within = path.partition("/")
        monkeypatch.chdir(shutil.copytree(FORMATS / project, here / project))
        if within.endswith(("own", "walled")):  # They have code of their own, and no mark.
            with pytest.raises(UserError, match="--trust"):
                rl_lab.load_env(here / project / within)
            rl_lab.load_policy(here / project / within, trust=True)
        return here / project / within

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield copy
    for module in ("mine", "walled"):
        sys.modules.pop(module, None)


def manifest(run):
    return json.loads((run / "export/policy.json").read_text())


def exported_actions(run):
    rng = np.random.default_rng(0)
    ports = manifest(run)["inputs"]
    inputs = {p["name"]: rng.uniform(-1, 1, (20, *p["shape"][1:])).astype(p["dtype"]) for p in ports}
    carry = manifest(run).get("carry")
    zeros = {carry["input"]: np.zeros((20, *carry["shape"][1:]), carry["dtype"])} if carry else {}
    return inputs, onnxruntime.InferenceSession(run / "export/policy.onnx").run(None, inputs | zeros)[0]


@pytest.mark.parametrize("path", EXPORTED)
def test_a_policy_acts_and_is_exported_as_it_was(path, stored):
    run = stored(path)
    (inputs, actions), before = exported_actions(run), manifest(run)
    policy = rl_lab.load_policy(run)
    for row, action in enumerate(actions if "planner" not in path else []):  # Its export does not plan.
        observation = {name: values[row] for name, values in inputs.items()}
        policy.reset()
        assert policy(observation.get("observation", observation)) == pytest.approx(action, abs=1e-5)
    if path.endswith(("a1", "minitaur", "arm")) or path.startswith(("2-project", "3-project")):
        if path.startswith("1"):  # That format kept no list of the files that it wrote.
            with pytest.raises(UserError, match="did not write"):
                cli.run(["export", str(run)])
            shutil.rmtree(run / "export")
        assert cli.run(["export", str(run)]) == 0
        assert exported_actions(run)[1] == pytest.approx(actions, abs=1e-5)
        before = json.loads(json.dumps(before).replace("rl_lab.envs.bullet.", "rl_lab.robots."))
        trained = manifest(run)["robot_side"].get("commands", {})  # Earlier releases gave the sensor's ±100.
        for channel in (channel for port in before["inputs"] for channel in port["channels"]):
            if ends := trained.get(channel["name"].removeprefix("command.").partition("[")[0]):
                channel["low"], channel["high"] = ends
        assert_holds(manifest(run), {k: before[k] for k in before.keys() - {"check", "format", "sha256"}})


def assert_holds(now, before):
    """Everything in `before`, which `now` may add to."""
    if isinstance(before, dict):
        for key, value in before.items():
            assert_holds(now[key], value)
    elif isinstance(before, list):
        for pair in zip(now, before, strict=True):
            assert_holds(*pair)
    else:
        assert now == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("path", EXPORTED)
def test_a_run_goes_on_from_where_it_was(path, stored):
    run = stored(path)
    earlier = rows(run)
    assert rl_lab.summary(run)["iqm"].item() == result(run)["eval_return"]
    assert cli.run(["resume", str(run), "steps=100"]) == 0
    assert rows(run)[: len(earlier)] == earlier
    assert rows(run)[-1]["step"] == 100
    assert rows(run)[-1]["train/n_updates"] > earlier[-1]["train/n_updates"]


def test_a_checkpoint_from_a_gpu_had_no_temperature_unit(stored):
    run = stored("2-project/runs/default")
    twin = shutil.copytree(run, run.with_name("twin"))
    state = torch.load(run / "checkpoints/latest.pt")
    del state["training"]["agent"]["learner"]["temperature_unit"]
    torch.save(state, run / "checkpoints/latest.pt")
    for each in (run, twin):
        assert cli.run(["resume", str(each), "steps=100"]) == 0
    assert rows(run)[-1]["train/ent_coef"] == rows(twin)[-1]["train/ent_coef"]


@pytest.mark.parametrize(
    "path",
    [
        *(f"2-project/runs/{name}" for name in ("default", "brisk", "planner", "logged", "walled")),
        *(f"3-project/runs/{name}" for name in ("default", "dyna", "memory", "mjcf", "lift")),
    ],
)
def test_a_run_earns_what_it_did(path, stored):
    run = stored(path)
    assert cli.run(["eval", str(run)]) == 0
    [summary] = csv.DictReader((run / "eval/summary.csv").read_text().splitlines())
    assert float(summary["mean_reward"]) == pytest.approx(result(run)["eval_return"], rel=1e-3)


@pytest.mark.parametrize("name", ["joystick", "rough", "student"])
def test_a_robots_run_is_evaluated(name, stored):
    run = stored(f"2-project/runs/{name}")
    assert cli.run(["eval", str(run)]) == 0
    [summary] = csv.DictReader((run / "eval/summary.csv").read_text().splitlines())
    assert float(summary["mean_reward"]) == pytest.approx(result(run)["eval_return"], rel=0.1)


def test_the_model_loads(stored):
    model = rl_lab.load_dynamics(stored("1/algorithm-dyna"))
    model.reset(seed=0)
    assert model.observation_space.contains(model.step(np.float32([0]))[0])


def test_dynas_keys_are_those_that_it_ran_with():
    """It was also given +algorithm.n_step=3, which that release recorded and did not use."""
    algorithm = read_config(FORMATS / "1-project/runs/dyna")["algorithm"]
    assert [algorithm[key] for key in ("n_step", "gamma", "tau", "actor_lr")] == [1, 0.9, 0.02, 0.002]


@pytest.mark.parametrize(("steps", "schedule"), [(3000, (20, 125)), (75_000, (3, 500)), (0, (12, 208))])
def test_dynas_auto_schedule_stays_what_it_was(steps, schedule, stored):
    file = stored("2/dyna") / "config.yaml"
    config = OmegaConf.load(file)
    config.steps, config.algorithm.updates_per_step, config.algorithm.fit.every = steps, "auto", "auto"
    OmegaConf.save(config, file)
    algorithm = read_config(file.parent)["algorithm"]
    assert (algorithm["updates_per_step"], algorithm["fit"]["every"]) == pytest.approx(schedule)


@pytest.mark.parametrize("name", ["dyna", "dqn", "own"])
def test_a_stored_config_runs_again_and_joins_its_group(name, stored):
    run = stored(f"1-project/runs/{name}")
    again = rl_lab.train(["--config-path", str(run), "--config-dir", ".", "seed=1", "hydra.run.dir=again"])
    assert list(rl_lab.summary(run, again)["seeds"]) == [2]


def test_the_same_command_goes_on_with_a_run_of_the_users_own_config_folder(here, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMATS / "1-project", here / "project"))
    origin = json.loads(Path("runs/own/origin.json").read_text())
    arguments = ["--config-dir", *origin["config_dirs"], *origin["overrides"], "hydra.run.dir=runs/own"]
    experiment = Path("experiment/own.yaml")
    experiment.write_text(experiment.read_text().replace("rl_lab.envs.bullet.", "rl_lab.robots."))
    assert "Finished" in lab_kit.rl_lab(*arguments)
    experiment.write_text(experiment.read_text() + "\nseed: 7\n")
    with pytest.raises(UserError, match="seed: 0 there, 7 here"):
        rl_lab.train(arguments)


def test_the_same_command_goes_on_after_the_project_has_moved_or_its_urdf_is_gone(stored):
    run = stored("2-project/runs/joystick")
    arguments = [*json.loads((run / "origin.json").read_text())["overrides"], "hydra.run.dir=runs/joystick"]
    assert rl_lab.train(arguments) == run
    shutil.copytree(run / "kept/robot", "robot")
    assert rl_lab.train(arguments) == run
    urdf = Path("robot/quadruped.urdf")
    urdf.chmod(0o644)
    urdf.write_text(urdf.read_text().replace('<mass value="', '<mass value="1', 1))
    with pytest.raises(UserError, match="has been edited"):
        rl_lab.train(arguments)


def test_a_sweep_grows_by_the_command_that_made_it(stored):
    sweep = stored("1-project/sweep")
    overrides = json.loads((sweep / "seed-0/origin.json").read_text())["overrides"]
    rl_lab.train(["-m", *overrides, "seed=0,1,2", "hydra.sweep.dir=sweep"])
    assert [result(sweep / f"seed-{seed}")["segments"] for seed in range(3)] == [1, 1, 1]
    assert list(rl_lab.summary(sweep)["seeds"]) == [3]


@pytest.mark.parametrize("path", ["1-project/search", "2-project/search", "3-project/search"])
def test_a_search_goes_on(path, stored, monkeypatch):
    monkeypatch.setattr(Sweep, "_launch", lambda _, runs: list(map(execute_here, runs)))
    search = stored(path)
    more = ["hydra.sweeper.n_trials=3", "hydra.sweeper.final.trials=1", "hydra.sweeper.final.seeds=1"]
    assert cli.run(["resume", str(search), *more]) == 0
    runs = sorted(search.glob("trial-*"))
    assert [result(run)["segments"] for run in runs] == [1, 1, 1]
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{search}/study.db")
    assert [trial.value for trial in study.trials] == [result(run)["eval_return"] for run in runs]
    taus = [read_config(run)["algorithm"]["tau"] for run in runs]
    assert [trial.params["algorithm.tau"] for trial in study.trials] == taus
    assert len(set(taus)) == 3
    finalist = search / f"final/trial-{study.best_trial.number:04}_seed-1000"
    assert read_config(finalist) == read_config(runs[study.best_trial.number]) | {"seed": 1000}


def test_a_searchs_best_settings_are_upgraded_like_a_runs(stored):
    search = stored("1-project/search")
    shutil.copy(FORMATS / "1-project/runs/a1/config.yaml", search / "best.yaml")
    composer = Composer([search], "best")
    assert composer.resolve(composer.compose([]))["env"]["engine"]["drag"] == 0.04


def test_a_search_whose_overrides_have_an_old_spelling_is_read_in_todays(stored):
    file = stored("2-project/search") / "sweep.json"
    record = json.loads(file.read_text())
    record["search"]["overrides"] = ["+algorithm.learner.tau=interval(0.1,0.2)"]
    file.write_text(json.dumps(record))
    assert read_record(file)["search"]["overrides"] == ["+algorithm.tau=interval(0.1,0.2)"]


def test_only_a_stored_runs_code_finds_the_old_module_paths(stored):
    run = stored("1-project/runs/own")
    assert cli.run(["resume", str(run), "steps=64"]) == 0  # It is now in today's format.
    lab_kit.rl_lab("eval", run)
    refusal = lab_kit.rl_lab(*tiny("model.policy._target_=mine.SinePolicy"), code=1)
    assert "No module named 'rl_lab.envs.bullet" in refusal


def test_a_urdf_whose_rpy_and_quaternion_disagree_opens_as_it_was_read(stored):
    run = stored("2/arm")
    with rl_lab.load_env(run) as env:
        expected = env.reset(seed=0)[0]
    [urdf] = (run / "kept/robot").glob("*.urdf")
    urdf.chmod(0o644)
    tree = ElementTree.parse(urdf)
    # A whole turn is no turn, and the quaternion says a quarter of one.
    next(each for each in tree.iterfind("joint/origin") if not each.get("rpy", "").strip("0 ")).attrib.update(
        rpy=f"0 0 {2 * np.pi}", quat_xyzw="0 1 0 1"
    )
    tree.write(urdf)
    origin = json.loads((run / "origin.json").read_text())
    (run / "origin.json").write_text(json.dumps(origin | {"robot": digest_of("robot", urdf.parent)}))

    assert cli.run(["resume", str(run), "steps=64"]) == 0
    again = rl_lab.train(["--config-path", str(run), "steps=8", "hydra.run.dir=again"])
    for each in (run, again):
        with rl_lab.load_env(each) as env:
            np.testing.assert_allclose(
                flatten(env.observation_space, env.reset(seed=0)[0]),
                flatten(env.observation_space, expected),
                atol=1e-5,
            )
    with pytest.raises(UserError, match="different turns"):
        rl_lab.train(tiny(f"env.urdf='{urdf}'", env="urdf"))
