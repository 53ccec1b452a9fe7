"""Runs that are killed again and again, during saves too, end as undisturbed ones do."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from lab_kit import PATIENCE, assert_same_run, rl_lab, started, tiny

from rl_lab import train

KILLS, STEPS_FOR_A_KILL = 5, 150
CASES = [
    ("sac", "minitaur"),
    ("dyna", "reacher"),
    ("dqn", "cartpole"),
    ("ppo", "a1"),
    ("td3", "hopper"),
    ("ddpg", "pendulum"),
    ("auto_sac", "ant"),
    ("mbpo", "swingup"),
    ("ppo", "acrobot"),
    ("auto_sac", "halfcheetah"),
]


def spin_until(condition, process):
    """It looks often, since a save lasts milliseconds."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.0002)


def logged_steps():
    file = Path("cut/metrics.jsonl")
    return 20 * file.read_text().count("\n") if file.exists() else 0


def saving_since(moment):
    try:
        return Path("cut/checkpoints/partial").stat().st_mtime > moment
    except FileNotFoundError:
        return False


def kill_past(step, during_a_save, delay, arguments):
    """Whether the kill left a save half done."""
    with started(*arguments) as process:
        spin_until(lambda: logged_steps() > step, process)
        now = time.time()
        if during_a_save:
            spin_until(lambda: saving_since(now), process)
        else:
            time.sleep(delay)
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    return saving_since(now)


@pytest.mark.parametrize(
    ("algorithm", "env"), [CASES[0], *(pytest.param(*case, marks=pytest.mark.slow) for case in CASES[1:])]
)
def test_a_run_killed_at_random_moments_ends_the_same(algorithm, env, here):
    rng, steps = random.Random(f"{algorithm} {env}"), (KILLS + 3) * STEPS_FOR_A_KILL
    arguments = tiny(f"steps={steps}", "checkpoint.every=30", algorithm=algorithm, env=env)
    torn = 0
    for kill in range(KILLS):
        step = max(kill * STEPS_FOR_A_KILL + rng.randrange(STEPS_FOR_A_KILL), logged_steps())
        torn += kill_past(step, kill % 2, rng.uniform(0, 0.03), [*arguments, "hydra.run.dir=cut"])
    rl_lab("resume", "cut")
    assert_same_run(train(arguments), "cut")
    print(f"{algorithm} on {env}: {KILLS} kills, {torn} of them during a save; the same as undisturbed")
