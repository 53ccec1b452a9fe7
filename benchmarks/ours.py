"""rl-lab as a contender: ours.py PRECISION STORED_TRANSITIONS WORK_AS_JSON."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode
from turns import Turns

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.build import assemble, build_agent, choose_execution, dry_run
from rl_lab.app.runs.schema import plan
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.specs import Transition
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.metrics import MetricsFile


def planned(work, precision):
    hidden = work["hidden"]
    overrides = [
        *("env=gym", f"env.id={work['env']}", f"algorithm={work['algorithm']}", "preset=none"),
        *("steps=1e6", "eval.every=1e6", "checkpoint.every=1e6", f"precision={precision}", "device=cpu"),
        *(
            f"model.policy.hidden={hidden}",
            f"model.critic.hidden={hidden}",
            f"algorithm.batch_size={work['batch']}",
        ),
    ]
    if work["algorithm"] != "ppo":
        overrides += [
            f"algorithm.warmup_steps={work['warmup']}",
            "algorithm.updates_per_step=1",
            f"algorithm.update_every={work['period']}",
            "algorithm.n_step=1",
        ]
    composer = Composer()
    return plan(composer.resolve(composer.compose(overrides)))


def fill(replay, count):
    """With repeats of the real transitions that it holds."""
    *columns, terminated = (column.numpy() for column in replay.steps(np.arange(len(replay))))
    while len(replay) < count:
        replay.add(Transition(*columns, terminated > 0, np.zeros(len(terminated), bool)))


def floor_seconds(checked, training, precision):
    """The time of a step's matrix products, at the best rate that a library reaches on large ones."""
    agent = build_agent(checked, training.agent.parts.spec, 1, Compiler())
    agent.load_state_dict(training.agent.state_dict())
    agent.credit, agent.update_every = 0, 1
    with FlopCounterMode(display=False) as counter:
        for _ in range(2):
            agent.learn()
    square = torch.randn(1024, 1024, dtype=getattr(torch, precision))
    times = []
    for multiply in [
        torch.mm,
        lambda a, b: torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], ""),
    ] * 6:
        began = time.perf_counter()
        multiply(square, square)
        times.append(time.perf_counter() - began)
    return counter.get_total_flops() / 2 * min(times) / (2 * 1024**3)


def clock(owner, method, spent):
    """From now on, add the seconds that `owner.method` takes to `spent[method]`."""
    call, spent[method] = getattr(owner, method), 0.0

    def timed(*arguments):
        began = time.perf_counter()
        result = call(*arguments)
        spent[method] += time.perf_counter() - began
        return result

    setattr(owner, method, timed)


def main():
    precision, stored, work = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
    turns = Turns(work["warmup"], work["period"])
    checked = planned(work, precision)
    execution = choose_execution(checked, dry_run(checked))
    turns.notes["precision"] = execution.precision

    def take_turns():
        if stored and training.step == work["warmup"]:
            fill(training.agent.replay, stored)
        if turns.seconds and not stored and work["algorithm"] != "ppo" and "floor" not in turns.notes:
            turns.notes["floor"] = floor_seconds(checked, training, execution.precision)
        turns(training.step)
        return False

    with execution.applied(), tempfile.TemporaryDirectory() as folder:
        training = assemble(checked, execution)
        for owner, method in (
            (training.env.vector, "step"),
            (training.agent, "act"),
            (training.agent, "learn"),
        ):
            clock(owner, method, turns.spent)
        training.run(Checkpoints(Path(folder)), MetricsFile(Path(folder, "metrics.jsonl"), 0).log, take_turns)


main()
