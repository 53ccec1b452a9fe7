"""What sweeps and saves cost: python benchmarks/sweeps.py [status|saving|memory|joblib ...]"""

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

RL_LAB = [sys.executable, "-m", "rl_lab"]
TINY = ["steps=200", "eval.episodes=1", "threads=1"]


def seconds(*arguments):
    began = time.perf_counter()
    subprocess.run([*RL_LAB, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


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
    measurements = {function.__name__: function for function in (status, saving, memory, joblib)}
    for name in sys.argv[1:] or measurements:
        with tempfile.TemporaryDirectory() as scratch:
            measurements[name](Path(scratch))
