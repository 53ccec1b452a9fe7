"""What sweeps and saves cost: python benchmarks/sweeps.py [MEASUREMENT ...], each a function here."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.build import assemble, choose_execution, dry_run
from rl_lab.app.runs.schema import plan
from rl_lab.core.specs import Transition
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.folder import write_config

RL_LAB = [sys.executable, "-m", "rl_lab"]
TINY = ["steps=200", "eval.episodes=1", "threads=1"]
JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
PR_SET_CHILD_SUBREAPER = 36
PLAIN_APP = """
import json, pathlib, hydra, omegaconf

@hydra.main(".", "config", version_base=None)
def main(config):
    from rl_lab.app.runs.build import assemble
    from rl_lab.app.runs.schema import plan
    from rl_lab.runtime.checkpoints import Checkpoints
    from rl_lab.runtime.execution import Execution

    folder = pathlib.Path(hydra.core.hydra_config.HydraConfig.get().runtime.output_dir)
    with (execution := Execution("cpu", "float32", config.compile is True, 1)).applied():
        training = assemble(plan(omegaconf.OmegaConf.to_container(config)), execution)
        training.run(Checkpoints(folder), lambda row: None, lambda: False)
    (folder / "result.json").write_text(json.dumps({"cpu_seconds": training.cpu_seconds}))

main()
"""


def seconds(*arguments):
    began = time.perf_counter()
    subprocess.run([*RL_LAB, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def costs(command, folder, **variables):
    """Wall seconds, and the CPU seconds of every process that it starts; and of those, the training's."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # Or the time of an orphan would not be counted.
    began, spent = time.perf_counter(), sum(os.times()[2:4])
    command = [*command, f"hydra.sweep.dir={folder}"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    wall = time.perf_counter() - began
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    training = sum(json.loads(file.read_text())["cpu_seconds"] for file in folder.glob("*/result.json"))
    return wall, sum(os.times()[2:4]) - spent, training


def overhead(folder):
    few, many = 2, 12
    ways = {
        "rl-lab": [*RL_LAB, "-m", *TINY],
        "rl-lab+joblib": [*RL_LAB, "-m", *TINY, *JOBLIB],
        "Hydra+joblib": [*plain_hydra(folder, *TINY), *JOBLIB],
    }
    for name, command in ways.items():
        beyond = {}
        for jobs in (few, many):
            _, cpu, training = costs([*command, f"seed=range({jobs})"], folder / f"{name}-{jobs}")
            beyond[jobs] = cpu - training
        each = (beyond[many] - beyond[few]) / (many - few)
        print(f"{name}: beyond training, {beyond[few] - few * each:.1f} CPU s, and {each:.2f} for each job")


def compiling(folder):
    """From an empty cache, two shapes on two seeds."""
    job = [*TINY, "precision=float32", "algorithm=ddpg", "algorithm.warmup_steps=100", "compile=true"]
    swept = ["algorithm.batch_size=64,128", "seed=0,1", *JOBLIB]
    ways = {"rl-lab+joblib": [*RL_LAB, "-m", *job], "Hydra+joblib": plain_hydra(folder, *job)}
    for name, command in ways.items():
        cache = folder / f"{name}-cache"
        caches = {"RL_LAB_CACHE": str(cache), "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor")}
        wall, cpu, _ = costs([*command, *swept], folder / name, **caches)
        graphs = len(list(cache.glob("*.pt2")))
        print(f"{name}: {graphs} graphs, {cpu:.0f} CPU s, {wall:.0f} s, two cores {cpu / wall / 2:.0%} busy")


def plain_hydra(folder, *overrides):
    """The same training as a bare Hydra app, whose jobs share their worker's process."""
    composer = Composer()
    write_config(folder, composer.resolve(composer.compose(overrides)))
    (folder / "app.py").write_text(PLAIN_APP)
    return [sys.executable, str(folder / "app.py"), "-m"]


def status(folder):
    seconds(*TINY, f"hydra.run.dir={folder}/0")
    for copy in range(1, 1000):
        shutil.copytree(folder / "0", folder / str(copy), ignore=shutil.ignore_patterns("*.pt"))
    print(f"status on 1,000 runs: {np.median([seconds('status', folder) for _ in range(3)]):.2f} s")


def saving(folder):
    composer = Composer()
    checked = plan(
        composer.resolve(composer.compose(["env=halfcheetah", "steps=1e6", "algorithm.replay_capacity=1e6"]))
    )
    training = assemble(checked, choose_execution(checked, dry_run(checked)))
    checkpoints = Checkpoints(folder)
    spec, rng, rows = training.agent.parts.spec, np.random.default_rng(0), 10**6
    observations, never = rng.random((rows, spec.observation_size), np.float32), np.zeros(rows, bool)
    actions = spec.random_actions(rows, rng)
    training.agent.replay.add(Transition(observations, actions, rng.random(rows), observations, never, never))
    times = []
    for _ in range(5):
        began = time.perf_counter()
        checkpoints.save_latest({"training": training.state_dict()})
        times.append(time.perf_counter() - began)
    size = checkpoints.latest.stat().st_size / 2**20
    print(f"a save with a million HalfCheetah transitions: {np.median(times):.2f} s, {size:.0f} MiB")


def memory(folder):
    command = [*RL_LAB, "-m", *TINY, "seed=range(50)", f"hydra.sweep.dir={folder}"]
    sweep = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peaks = {}
    while sweep.poll() is None:
        try:
            used = sum(process.memory_info().rss for process in (sweep, *sweep.children(recursive=True)))
        except psutil.NoSuchProcess:
            continue
        started = len(list(folder.glob("*/result.json")))
        peaks[started] = max(peaks.get(started, 0), used / 2**20)
        time.sleep(0.1)
    first, last = (max(peaks.get(job, 0) for job in jobs) for jobs in (range(1, 11), range(41, 51)))
    print(f"peak memory of a sweep: {first:.0f} MiB in jobs 1 to 10, {last:.0f} MiB in jobs 41 to 50")


def joblib(folder):
    job = ["-m", "env=reacher", "steps=25000", "eval.every=25000", "hydra/launcher=joblib"]
    seconds(*job, "steps=2100", "compile=true", f"hydra.sweep.dir={folder}/compiled")
    one, two = (
        seconds(*job, "seed=0,1", f"hydra.launcher.n_jobs={jobs}", f"hydra.sweep.dir={folder}/{jobs}")
        for jobs in (1, 2)
    )
    print(f"two jobs: {one:.0f} s in turn, {two:.0f} s together; {one / two:.2f} times the throughput")


if __name__ == "__main__":
    measurements = {
        function.__name__: function for function in (overhead, compiling, status, saving, memory, joblib)
    }
    for name in sys.argv[1:] or measurements:
        with tempfile.TemporaryDirectory() as scratch:
            measurements[name](Path(scratch))
