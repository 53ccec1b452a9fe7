"""Training steps with and without core/compile/products.cpp, in turns, by CPU time: kernel.py [PRECISION]"""

import statistics
import sys
import time
from unittest import mock

import numpy as np
import torch

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.build import assemble, choose_execution, dry_run
from rl_lab.app.runs.schema import plan
from rl_lab.core.compile import products

ROUNDS, STEPS = 21, 32


def sac(width, batch):
    hidden = [f"model.{part}.hidden=[{width},{width}]" for part in ("policy", "critic")]
    return ["algorithm=sac", *hidden, f"algorithm.batch_size={batch}"]


WORK = {
    "float32": {"SAC, 2x64, batch 128": sac(64, 128), "SAC, 2x256, batch 256": sac(256, 256)},
    "bfloat16": {"SAC, 2x128, batch 128": sac(128, 128)},
}


def compiled_training(overrides):
    """Past its warm-up and compiled, with one update a step."""
    cadence = ["warmup_steps=320", "updates_per_step=1", f"update_every={STEPS}"]
    fixed = ["env=halfcheetah", "device=cpu", "compile=true", "threads=1"]
    composer = Composer()
    composed = composer.compose([*fixed, *overrides, *(f"algorithm.{each}" for each in cadence)])
    checked = plan(composer.resolve(composed))
    training = assemble(checked, choose_execution(checked, dry_run(checked)))
    while training.step <= 320 + STEPS:
        milliseconds(training)
    assert training.agent.parts.compiler.enabled
    return training


def milliseconds(training):
    """Of a whole step: acting, physics, storing and learning."""
    agent, env = training.agent, training.env
    began = time.process_time()
    for _ in range(STEPS):
        agent.observe(env.step(agent.act(env.observation)))
        agent.learn()
    return (time.process_time() - began) / STEPS * 1e3


def race(training, other):
    """Each one's time, and how many times as fast the first is, with the quartiles."""
    rounds = [(milliseconds(training), milliseconds(other)) for _ in range(ROUNDS)]
    low, gain, high = statistics.quantiles(theirs / ours for ours, theirs in rounds)
    ours, theirs = np.median(rounds, 0)
    return f"{ours:.2f} and {theirs:.2f} ms; {gain:.2f} ({low:.2f} to {high:.2f})"


def main(precision="float32"):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if getattr(torch, precision) not in products.supported_dtypes():
        sys.exit(f"The kernel does not run {precision} on this processor.")
    for name, overrides in WORK[precision].items():
        ours = compiled_training([*overrides, f"precision={precision}"])
        with mock.patch.object(products, "supported_dtypes", list):
            theirs = compiled_training([*overrides, f"precision={precision}"])
        print(f"{name}, with and without: {race(ours, theirs)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
