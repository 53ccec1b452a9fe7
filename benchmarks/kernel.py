"""Compiled updates with and without core/products.cpp, in turns, by CPU time: kernel.py [PRECISION]"""

import statistics
import sys
import time
from unittest import mock

import numpy as np
import torch

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.build import assemble, choose_execution, dry_run
from rl_lab.app.runs.schema import plan
from rl_lab.core import products

ROUNDS, STEPS = 21, 32


def sac(width, batch):
    hidden = [f"model.{part}.hidden=[{width},{width}]" for part in ("policy", "critic")]
    return ["algorithm=sac", *hidden, f"algorithm.batch_size={batch}"]


WORK = {
    "SAC, 2x64, batch 128": sac(64, 128),
    "brisk_sac, 2x128, batch 128": ["algorithm=brisk_sac"],
    "SAC, 2x256, batch 256": sac(256, 256),
}


def compiled_agent(overrides):
    """Past its warm-up, so that each `learn` makes an update."""
    cadence = ["algorithm.warmup_steps=300", "algorithm.updates_per_step=1", "algorithm.update_every=1"]
    composer = Composer()
    fixed = ["env=halfcheetah", "device=cpu", "compile=true", "threads=1"]
    checked = plan(composer.resolve(composer.compose([*fixed, *overrides, *cadence])))
    training = assemble(checked, choose_execution(checked, dry_run(checked)))
    agent, env = training.agent, training.env
    while agent.step <= 300:
        agent.observe(env.step(agent.parts.spec.random_actions(1, np.random.default_rng(agent.step))))
    milliseconds(agent)
    assert agent.parts.compiler.enabled
    return agent


def milliseconds(agent):
    began = time.process_time()
    for _ in range(STEPS):
        agent.learn()
    return (time.process_time() - began) / STEPS * 1e3


def race(agent, other):
    """Each one's time, and how many times as fast the first is, with the quartiles."""
    rounds = [(milliseconds(agent), milliseconds(other)) for _ in range(ROUNDS)]
    low, gain, high = statistics.quantiles(theirs / ours for ours, theirs in rounds)
    ours, theirs = np.median(rounds, 0)
    return f"{ours:.2f} and {theirs:.2f} ms; {gain:.2f} ({low:.2f} to {high:.2f})"


def main(precision="float32"):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if getattr(torch, precision) not in products.supported_dtypes():
        sys.exit(f"The kernel does not run {precision} on this processor.")
    for name, overrides in WORK.items():
        ours = compiled_agent([*overrides, f"precision={precision}"])
        with mock.patch.object(products, "supported_dtypes", list):
            theirs = compiled_agent([*overrides, f"precision={precision}"])
        print(f"{name}, with and without: {race(ours, theirs)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
