"""Sweeps under each local launcher, and their status."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from lab_kit import PATIENCE, assert_same_run, faulty, result, rl_lab, started, tiny, wait_for, waiting

from rl_lab import train
from rl_lab.app import cli
from rl_lab.app.naming import job_names
from rl_lab.app.sweeps import schedule
from rl_lab.app.sweeps.display import Watch
from rl_lab.app.sweeps.schedule import Room
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.core.system.machine import core_share, free_memory
from rl_lab.results.runs import find_runs
from rl_lab.runtime.folder import is_locked, locked, read_config, write_config, write_record

pytestmark = pytest.mark.usefixtures("here")

JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def states(folder="sweep"):
    return {run.folder.name: run.state for run in find_runs(Path(folder))}


@pytest.mark.parametrize(
    ("launcher", "faults"),
    [
        ([], "raise,exit,crash,none"),
        (JOBLIB, "SIGKILL,raise,none"),
        (["hydra/launcher=submitit_local"], "SIGKILL,none"),
    ],
    ids=["basic", "joblib", "submitit_local"],
)
def test_a_job_that_fails_is_recorded_and_the_rest_go_on(launcher, faults):
    output = rl_lab("-m", *faulty(faults, *launcher, "hydra.sweep.dir=sweep"), env={"FAULTS": "on"}, code=1)
    causes = {"raise": "the gearbox broke", "exit": "SystemExit", "crash": "SIGSEGV", "SIGKILL": "SIGKILL"}
    *failing, _ = faults.split(",")
    assert states() == {"fault-none": "finished"} | {f"fault-{fault}": "failed" for fault in failing}
    for fault in failing:
        assert causes[fault] in result(f"sweep/fault-{fault}")["error"]
        assert any(
            line.startswith(f"fault-{fault} ") and causes[fault] in line for line in output.splitlines()
        )
    assert rl_lab("status", "sweep") in output
    if "raise" in failing:
        assert 'faults.py", line' in result("sweep/fault-raise")["error"]
    if "crash" in failing:
        assert 'faults.py", line' in Path("sweep/fault-crash/train.log").read_text()


def test_an_env_that_crashes_while_it_is_checked_fails_only_its_own_job(monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    train(["-m", *faulty("crash,none", "steps=1", "hydra.sweep.dir=sweep", at=0)])
    assert states() == {"fault-crash": "failed", "fault-none": "finished"}


@pytest.mark.parametrize(
    ("swept", "words"),
    [("env=pendulum,cartpole", "env=cartpole .*\n.*dqn"), ("algorithm.gamma=0.9,9", "algorithm.gamma=9")],
)
def test_every_job_is_checked_before_any_has_a_folder(swept, words, here):
    with pytest.raises(UserError, match=words):
        train(["-m", *tiny(swept, "seed=0,1", algorithm="ddpg")])
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("launcher", "running", "stop"),
    [
        (JOBLIB, 2, lambda process: os.killpg(process.pid, signal.SIGINT)),
        ([], 1, lambda process: process.terminate()),
        (JOBLIB, 2, lambda process: process.kill()),
    ],
    ids=["joblib-ctrl-c", "basic-term", "joblib-submitter-killed"],
)
def test_a_stopped_sweep_saves_its_jobs_and_starts_no_more(launcher, running, stop):
    arguments = faulty("crawl", *launcher, "seed=0,1,2", "steps=1000", "hydra.sweep.dir=sweep")
    with started("-m", *arguments) as process:
        wait_for(lambda: len(waiting()) == running)
        jobs = [psutil.Process(pid) for pid in waiting()]
        jobs_and_servers = [*jobs, *(job.parent() for job in jobs)]
        stop(process)
        assert process.wait()
        wait_for(lambda: all(map(has_ended, jobs_and_servers)))
        wait_for(lambda: not any(map(is_locked, Path("sweep").glob("seed-*"))))
    assert list(states().values()) == ["interrupted"] * running + ["pending"] * (3 - running)


def test_a_killed_sweep_is_finished_after_it_and_its_config_files_have_gone(here):
    (here / "mine/experiment").mkdir(parents=True)
    (file := here / "mine/experiment/slow.yaml").write_text("# @package _global_\nalgorithm: {tau: 0.5}\n")
    arguments = [*faulty("wait", "checkpoint.every=50", "experiment=slow"), "--config-path", "mine"]
    with started("-m", *arguments, "seed=0,1", "hydra.sweep.dir=sweep"):
        wait_for(waiting)
    wait_for(lambda: states() == {"seed-0": "dead", "seed-1": "pending"})
    undisturbed = [train([*arguments, f"seed={seed}"]) for seed in (0, 1)]
    file.unlink()
    moved = (here / "sweep").rename(here / "it's ${moved} 100%")

    assert cli.run(["resume", str(moved), *JOBLIB]) == 0
    for seed in (0, 1):
        assert_same_run(undisturbed[seed], moved / f"seed-{seed}")
    assert not (here / "sweep").exists()


def test_a_sweep_may_grow_and_be_extended_in_its_folder_but_not_change(capsys):
    def sweep(*more):
        return train(["-m", *tiny("steps=20", "hydra.sweep.dir=sweep", *more, algorithm="ddpg")])

    sweep("seed=0,1")
    sweep("seed=0,1,2")
    assert [result(f"sweep/seed-{seed}")["segments"] for seed in range(3)] == [1, 1, 1]
    with pytest.raises(UserError, match=r"algorithm.tau: .* there, 0.5 here"):
        sweep("seed=0,1,2", "algorithm.tau=0.5")
    with pytest.raises(UserError, match="holds a sweep"):
        train(tiny("hydra.run.dir=sweep"))
    assert cli.run(["resume", "sweep/seed-0", "steps=30"]) == cli.run(["resume", "sweep", "steps=30"]) == 0
    assert [result(f"sweep/seed-{seed}")["step"] for seed in range(3)] == [30, 30, 30]


def jobs(*keys):
    """These values of each job of the sweep."""
    configs = [flatten(run.config()) for run in find_runs(Path("sweep"))]
    return sorted(tuple(config[key] for key in keys) for config in configs)


def grow(line):
    train(["-m", "hydra.sweep.dir=sweep", *line.split()])


@pytest.mark.parametrize(
    ("then", "more"),
    [
        ("algorithm=sac,ddpg seed=0,1", [("ddpg", 1), ("sac", 1)]),
        ("algorithm=sac,ddpg seed=1", [("ddpg", 1), ("sac", 1)]),
        ("seed=0 algorithm=ddpg,sac", []),
        ("algorithm=td3,sac", [("td3", 0)]),
    ],
)
def test_a_sweep_knows_its_jobs_by_their_configs(then, more, only_written):
    grow("algorithm=sac,ddpg seed=0")
    before = {file: file.read_bytes() for file in Path("sweep").glob("*/origin.json")}
    grow(then)
    assert jobs("name", "seed") == sorted((f"pendulum-{a}", s) for a, s in [("sac", 0), ("ddpg", 0), *more])
    assert all(file.read_bytes() == content for file, content in before.items())


def test_under_retuned_defaults_a_sweep_goes_on_with_its_own(only_written, caplog):
    caplog.set_level("INFO", "rl_lab")
    grow("algorithm=sac seed=0,1")
    for run in find_runs(Path("sweep")):  # As a release with another tau, and no n_step, would have left it.
        config = run.config()
        del config["algorithm"]["n_step"]
        write_config(run.folder, config | {"algorithm": config["algorithm"] | {"tau": 0.25}})
    grow("algorithm=sac seed=0,1,2")
    assert jobs("seed", "algorithm.tau") == [(0, 0.25), (1, 0.25), (2, 0.25)]
    assert "n_step" not in read_config(Path("sweep/seed-2"))["algorithm"]
    assert "goes on with its stored config" in caplog.text


def test_a_sweep_whose_own_file_was_edited_is_refused(only_written, here):
    (file := here / "experiment/mine.yaml").parent.mkdir()
    file.write_text("# @package _global_\nalgorithm: {tau: 0.5}\n")
    grow("--config-dir . experiment=mine seed=0,1")
    file.write_text("# @package _global_\n# A remark changes nothing.\nalgorithm: {tau: 0.5}\n")
    grow("--config-dir . experiment=mine seed=0,1")
    file.write_text("# @package _global_\n")
    with pytest.raises(UserError, match=r"algorithm.tau: 0.5 there"):
        grow("--config-dir . experiment=mine seed=0,1,2")
    assert len(jobs()) == 2


def test_each_swept_experiment_runs_its_own_sweep(only_written, here):
    (here / "experiment").mkdir()
    for name, swept in {"taus": "algorithm.tau: 0.1,0.2", "discounts": "algorithm.gamma: 0.5,0.6"}.items():
        text = f"# @package _global_\nhydra:\n  sweeper:\n    params:\n      {swept}\n"
        (here / f"experiment/{name}.yaml").write_text(text)
    grow("--config-dir . algorithm=ddpg experiment=taus,discounts")
    assert jobs("algorithm.tau", "algorithm.gamma") == [(0.005, 0.5), (0.005, 0.6), (0.1, 0.98), (0.2, 0.98)]


def test_a_group_that_is_added_with_a_plus_can_be_swept(only_written):
    grow("experiment=dyna_legged +experiment/legged=a1,hopper +experiment/arm=dyna,control seed=0")
    assert jobs("env.name", "steps", "algorithm.real_ratio") == [
        ("a1", 5000, 0.3),
        ("a1", 5000, 1),
        ("hopper", 8000, 0.3),
        ("hopper", 8000, 1),
    ]


def test_jobs_are_composed_as_hydra_would(only_written):
    # target_noise is a key of both algorithms, but not of the default one.
    swept = ["seed=4,5", "algorithm=ddpg,td3", "algorithm.target_noise=0.3", "+env.kwargs.g=${seed}"]
    unnamed = "hydra.job.config.override_dirname.exclude_keys=[env.kwargs.g]"
    folder = train(
        ["-m", *swept, "hydra.sweep.subdir=${hydra.job.num}/${hydra.job.override_dirname}", unnamed]
    )
    runs = find_runs(folder)
    assert [(run.folder.parent.name, run.config()["env"]["kwargs"]["g"]) for run in runs] == [
        *(("0", 4), ("1", 4), ("2", 5), ("3", 5))
    ]
    assert runs[3].folder.name == "algorithm.target_noise=0.3,algorithm=td3,seed=5"
    assert read_config(runs[3].folder)["algorithm"]["policy_delay"] == 2


@pytest.mark.skipif(core_share() < 2, reason="Nothing runs at once on one core.")
def test_a_job_takes_the_threads_of_a_lone_run_under_any_launcher(caplog):
    caplog.set_level("INFO", "rl_lab")
    large = ["model.critic.hidden=[512,512]", "algorithm.batch_size=4096", "threads=auto", "steps=1"]
    alone = result(train(tiny(*large)))["threads"]
    train(["-m", *tiny(*large, *JOBLIB, "seed=0,1", "hydra.sweep.dir=sweep")])
    assert result("sweep/seed-0")["threads"] == result("sweep/seed-1")["threads"] == alone > 1
    assert ("Running 1 at once" in caplog.text) == (2 * alone > core_share())


@pytest.mark.parametrize(
    ("room", "by_default", "if_chosen"),
    [
        (Room(by_cores=16, by_memory=50, auto_threads=None), 8, 8),
        (Room(by_cores=4, by_memory=50, auto_threads=None), 4, 8),
        (Room(by_cores=4, by_memory=3, auto_threads=None), 3, 8),
        (Room(by_cores=2, by_memory=50, auto_threads=4), 2, 2),
    ],
)
def test_as_many_jobs_run_at_once_as_fit(room, by_default, if_chosen, monkeypatch):
    monkeypatch.setattr(schedule, "measure", lambda *_: [Room(16, 50, None), room])
    assert schedule.jobs_at_once([], 8, chosen=False, stop=bool) == by_default
    assert schedule.jobs_at_once([], 8, chosen=True, stop=bool) == if_chosen


def test_a_job_needs_room_for_its_full_replay_buffer_and_its_workers(only_written):
    rows = int(0.3 * free_memory() / 32)  # Two observations, an action and a reward take 32 bytes.
    grow(" ".join(tiny(f"algorithm.replay_capacity=100,{rows}", "env.num_envs=2", "env.workers=0,2")))
    small, with_workers, large, _ = schedule.measure([run.folder for run in find_runs(Path("sweep"))], bool)
    assert large.by_memory <= 3 and large.by_memory < small.by_memory
    assert (small.by_cores, with_workers.by_cores) == (core_share(), max(1, core_share() // 2))


def test_each_shape_has_a_job_started_before_any_has_a_second(only_written):
    grow("algorithm=ddpg algorithm.batch_size=8,16 algorithm.tau=0.1,0.2 seed=0,1")
    shapes = schedule.by_shape(folders := [run.folder for run in find_runs(Path("sweep"))])
    order = schedule.in_turns(shapes)
    assert sorted(order) == folders
    assert [read_config(folder)["algorithm"]["batch_size"] for folder in order] == [16, 8] * 4


def test_the_display_counts_this_launchs_jobs_and_their_time_left(here):
    def record(job, status, step):
        write_record(job / "result.json", {"status": status, "step": step, "steps": 100})

    for job in (folders := [here / name for name in "abcd"]):
        job.mkdir()
    record(folders[3], "failed", 50)  # In an earlier launch.
    watch = Watch(folders, at_once=2)
    assert watch.look(0) == 0
    record(folders[0], "finished", 100)
    assert watch.look(100) == 0.25
    record(folders[1], "failed", 10)
    with locked(folders[2]):
        record(folders[2], "running", 50)
        assert watch.look(130) == 0.625
    assert watch.status() == "1 of 4 jobs finished, 1 failed, 1 running, 00:30 left"


def test_jobs_share_their_imports_but_not_their_process_or_their_variables(here, monkeypatch):
    (here / "spy.py").write_text(
        """import atexit, json, os, pathlib, sys, gymnasium, torch
atexit.register(pathlib.Path(f"ended-{os.getpid()}").touch)
seen = [os.getppid(), torch.get_num_threads(), os.environ.get("LATER"), hasattr(torch, "spied")]
pathlib.Path(f"seen-{os.getpid()}").write_text(json.dumps(seen))
torch.spied = True
class Spy(gymnasium.Wrapper): ...
"""
    )

    def seen_by_jobs(folder, *more):
        spying = tiny("steps=1", "+env.wrappers.spy._target_=spy.Spy", f"hydra.sweep.dir={folder}", *more)
        pids = [run.result["pid"] for run in find_runs(train(["-m", *spying]))]
        assert len(set(pids)) == len(pids) and all(Path(f"ended-{pid}").exists() for pid in pids)
        return [json.loads(Path(f"seen-{pid}").read_text()) for pid in pids]

    first, second = seen_by_jobs("one", "seed=0,1")
    assert first == second and first[1:] == [1, None, False]
    monkeypatch.setenv("LATER", "yes")
    # PyTorch reads these as it is imported.
    threads = ["+hydra.job.env_set.OMP_NUM_THREADS=2", "+hydra.job.env_set.MKL_DYNAMIC=FALSE"]
    assert seen_by_jobs("two", *threads)[0][1:] == [2, "yes", False]


def test_a_job_whose_launcher_died_as_it_started_does_not_run_on():
    script = """
import functools, os, time
from rl_lab.app.runs import subprocesses
subprocesses._preloaded.clear()
subprocesses.Process(functools.partial(time.sleep, 1000), {})
os._exit(0)
"""
    # Its output stays open for as long as the server or the job lives.
    subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True, timeout=PATIENCE)


def test_what_is_imported_before_a_fork_leaves_the_gpu_and_wandb_alone():
    script = """
import sys, threading, torch
def refuse(*_): sys.exit("CUDA would not work after a fork")
torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = refuse
import rl_lab.app.runs.execute, rl_lab.core.compile.native
assert threading.active_count() == 1 and not {"wandb", "mujoco", "OpenGL"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_job_names_are_short_safe_readable_and_distinct():
    assert job_names(
        [
            ["env=ant", "algorithm.tau=0.1", "env/sensors=[imu]"],
            ["env=ant", "algorithm.tau=1", "env/sensors=[a,b]"],
        ]
    ) == [
        "tau-0.1_sensors-imu",
        "tau-1_sensors-a-b",
    ]
    values = ["../../x", "x", "X", "$(x)", "é", "e", "字", "語", "y" * 300 + "1", "y" * 300 + "2"]
    names = job_names([[f"name='{value}'"] for value in values])
    assert len({name.lower() for name in names}) == len(values)
    for name in names:
        assert len(name) <= 64 and name.startswith("name") and set(name) <= set("abcdefmnxXy0123456789.-")


def test_status_lists_runs_that_cannot_be_read(here, capsys):
    contents = {
        "good": json.dumps({"format": 1, "status": "finished", "step": 1200, "eval_return": -3.14159}),
        "later": json.dumps({"format": 99, "status": "finished"}),
        "torn": '{"format": 1, "sta',
    }
    for name, content in contents.items():
        (here / name).mkdir()
        (here / name / "config.yaml").write_text("seed: 0")
        (here / name / "result.json").write_text(content)
    assert cli.run(["status", "."]) == 0
    _, good, later, torn, total = (line.split() for line in capsys.readouterr().out.splitlines())
    assert good == ["good", "finished", "1200", "-3.14"]
    assert later[1] == torn[1] == "unreadable" and total == ["1", "finished,", "2", "unreadable"]
    for verb, folder in (("status", "absent"), ("resume", "absent"), ("resume", ".")):
        with pytest.raises(UserError):
            cli.run([verb, folder])
