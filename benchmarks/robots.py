"""Times the robots' control steps in CPU time, with sensors, rewards and resets, under random actions.

python benchmarks/robots.py [--against PYTHON]

PYTHON is the interpreter of another checkout, whose Gymnasium envs are timed in turns with ours.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import torch

from rl_lab.app import gym

ARM = f"env.urdf='{Path(__file__).parents[1] / 'examples/urdf/arm.urdf'}'"
CASES = [
    *(("a1", engine, count) for engine in ("bullet", "mujoco") for count in (1, 64)),
    ("a1", "mujoco", 1024),
    *(("minitaur", engine, count) for engine in ("bullet", "mujoco") for count in (1, 64)),
    *(("urdf", engine, 1) for engine in ("bullet", "mujoco")),
]
ROUNDS, STEPS_A_ROUND, WARM_UP = 7, 1024, 10
Round = Callable[[int], list[float]]
"""Takes some steps, and returns the seconds of all the work and of the bare engine's."""


def overrides_of(robot: str) -> list[str]:
    return [ARM] if robot == "urdf" else []


def ours(robot: str, engine: str, count: int) -> Round:
    env = gym.make_vector(robot, [f"env/engine={engine}", *overrides_of(robot)], count)
    rng, bare = np.random.default_rng(0), [0.0]
    env.reset(np.arange(count), range(count))
    if engine == "mujoco":
        batch = env.engine._batch
        step = batch.step

        def timed(*arguments: object) -> None:
            start = time.process_time()
            step(*arguments)
            bare[0] += time.process_time() - start

        batch.step = timed

    def play(steps: int) -> list[float]:
        bare[0], start = 0.0, time.process_time()
        for action in rng.uniform(-1, 1, (steps, count, *env.action_space.shape)):
            if len(ended := np.flatnonzero(env.step(action)[2])):
                env.reset(ended, rng.integers(2**31, size=len(ended)).tolist())
        return [time.process_time() - start, bare[0]]

    return play


def theirs(robot: str) -> Round:
    env, rng = gym.make(robot, overrides_of(robot)), np.random.default_rng(0)
    env.reset(seed=0)

    def play(steps: int) -> list[float]:
        start = time.process_time()
        for action in rng.uniform(-1, 1, (steps, *env.action_space.shape)):
            if env.step(action)[2]:
                env.reset()
        return [time.process_time() - start, 0.0]

    return play


def serve(robot: str, engine: str, count: int) -> None:
    """Play a round for each line of input. A process a case keeps its memory apart."""
    torch.set_num_threads(1)
    play = theirs(robot) if engine == "theirs" else ours(robot, engine, count)
    play(WARM_UP)
    steps = max(STEPS_A_ROUND // count, 4) if count > 1 else STEPS_A_ROUND // 4
    for _ in sys.stdin:
        seconds = np.divide(play(steps), steps * count)
        print(*seconds, psutil.Process().memory_info().rss, flush=True)


def measure(cases: list[tuple[str, str, int]], against: str | None) -> np.ndarray:
    """(rounds, cases, 3): seconds a step of one copy, the bare engine's seconds, and bytes."""
    workers = [
        subprocess.Popen(
            [against if case[1] == "theirs" else sys.executable, "-P", __file__, "--serve", *map(str, case)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for case in cases
    ]
    figures = []
    for worker in workers * ROUNDS:
        print(file=worker.stdin, flush=True)
        figures.append(worker.stdout.readline().split())
    for worker in workers:
        worker.communicate()
    return np.array(figures, float).reshape(ROUNDS, len(cases), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--robots", nargs="+", default=["a1", "minitaur", "urdf"])
    parser.add_argument("--serve", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(*options.serve[:2], int(options.serve[2]))
    print(
        "| Robot | Engine | Copies | µs a step of one copy | Speed against the first row | In MuJoCo | MiB |"
    )
    print("|---" * 7 + "|")
    for robot in options.robots:
        cases = [case for case in CASES if case[0] == robot]
        if options.against:
            cases.insert(0, (robot, "theirs", 1))
        whole, bare, memory = measure(cases, options.against).T
        medians = np.median([1e6 * whole, whole[0] / whole, bare / whole, memory / 2**20], axis=2).T
        for case, (micros, ratio, share, size) in zip(cases, medians, strict=True):
            cells = *case, f"{micros:,.0f}", f"{ratio:.2f}", f"{share:.0%}" if share else "", f"{size:,.0f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    return None


if __name__ == "__main__":
    main()
