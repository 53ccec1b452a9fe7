"""Whole training steps a second: rl-lab and its peers take turns on one core."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from rl_lab.core.system.machine import has_native_bfloat16

HERE = Path(__file__).parent
CHEETAH = "HalfCheetahBulletEnv-v0"
SB3, SBX = "stable_baselines3", "sbx"


def work(algorithm, width, batch, env=CHEETAH):
    cadence = {"warmup": 0, "period": 2048} if algorithm == "ppo" else {"warmup": 1024, "period": 32}
    return {"algorithm": algorithm, "hidden": [width, width], "batch": batch, "env": env, **cadence}


# Each row: the work, our precisions, the peers.
ROWS = {
    "sac": (work("sac", 256, 256), ["float32", "bfloat16"], [SB3, SBX]),
    "ddpg": (work("ddpg", 256, 256), ["auto"], [SB3, SBX]),
    "td3": (work("td3", 256, 256), ["auto"], [SB3, SBX]),
    "sac-small": (work("sac", 64, 128), ["auto"], [SB3, SBX]),
    "sac-zoo": (work("sac", 400, 256) | {"hidden": [400, 300]}, [], [SB3]),
    "default": (work("auto_sac", 128, 128), ["auto"], []),
    "dqn": (work("dqn", 128, 128, "CartPole-v1"), ["auto"], [SB3]),
    "ppo": (work("ppo", 64, 64), ["auto"], [SB3]),
    "ppo-cartpole": (work("ppo", 64, 64, "CartPole-v1"), ["auto"], [SB3]),
}
FULL_REPLAY = "full-replay"


class Contender:
    def __init__(self, command):
        began = time.perf_counter()
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        self.last = self.answer()
        self.start_seconds = time.perf_counter() - began
        self.rates = []

    def answer(self):
        if not (line := self.process.stdout.readline()):
            self.log.seek(0)
            sys.exit(f"A contender stopped:\n{self.log.read()}")
        return json.loads(line)

    def take_turn(self, seconds):
        print(seconds, file=self.process.stdin, flush=True)
        self.last = self.answer()
        return self.last["rate"]

    def close(self):
        self.process.stdin.close()
        self.process.wait()
        self.log.close()


def ours(job, precision, stored=0):
    return [sys.executable, HERE / "ours.py", precision, str(stored), json.dumps(job)]


def race(commands, arguments):
    """Contenders by name, each with the rate of its turn in every round."""
    with contextlib.ExitStack() as stack:
        contenders = {
            name: stack.enter_context(contextlib.closing(Contender(c))) for name, c in commands.items()
        }
        for contender in contenders.values():
            contender.peak_bytes = contender.last["peak_bytes"]
            contender.take_turn(0.5)  # Not counted: caches warm up, and the floor is measured.
        for _ in range(arguments.rounds):
            for contender in contenders.values():
                contender.rates.append(contender.take_turn(arguments.seconds))
    return contenders


def spread(values, digits):
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def show(row, contenders, cold):
    for name, contender in contenders.items():
        last, is_peer = contender.last, name in (SB3, SBX)
        ratios = [
            spread([a / b for a, b in zip(contender.rates, contenders[peer].rates, strict=True)], 1)
            if peer in contenders and not is_peer
            else ""
            for peer in (SB3, SBX)
        ]
        cells = [
            row,
            name if is_peer else f"rl-lab, {last['precision']}" + (f", {name}" if row == FULL_REPLAY else ""),
            spread(contender.rates, 0),
            *ratios,
            f"{contender.start_seconds:.1f}",
            f"{cold[name] - contender.start_seconds:.0f}" if name in cold else "",
            f"{contender.peak_bytes / 2**20:.0f}",
            f"{last['floor'] * statistics.median(contender.rates):.0%}" if "floor" in last else "",
            ", ".join(f"{share:.0%}" for share in last["shares"].values()),
        ]
        print("|", " | ".join(cells), "|", flush=True)


def first_start(command):
    """Seconds to the first update. It leaves the compile cache warm."""
    with contextlib.closing(Contender(command)) as contender:
        return contender.start_seconds


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"of {', '.join([*ROWS, FULL_REPLAY])}; default all"
    )
    parser.add_argument("--peers", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="the length of a turn")
    parser.add_argument(
        "--cached", action="store_true", help="keep your compile cache, and do not time compiling"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - {*ROWS, FULL_REPLAY}:
        parser.error(f"no such row: {', '.join(unknown)}")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, one core. Medians, with the least and the most.\n")
    print(
        "| Work | Trainer | Steps/s | Times SB3 | Times SBX | Start, s | Compile, s | Peak MiB | Floor "
        "| Env, acting, learning |"
    )
    print("|---" * 10 + "|")
    for row in arguments.rows or [*ROWS, FULL_REPLAY]:
        if row == FULL_REPLAY:
            commands, peers = (
                {f"{n:,} stored": ours(ROWS["sac-small"][0], "auto", n) for n in (10**4, 10**6)},
                {},
            )
        else:
            job, precisions, libraries = ROWS[row]
            usable = [p for p in precisions if p != "bfloat16" or has_native_bfloat16(torch.device("cpu"))]
            commands = {precision: ours(job, precision) for precision in usable}
            peers = {name: [arguments.peers, HERE / "peer.py", name, json.dumps(job)] for name in libraries}
        with tempfile.TemporaryDirectory() as folder:
            if not arguments.cached:
                os.environ.update(RL_LAB_CACHE=folder, TORCHINDUCTOR_CACHE_DIR=folder)
            cold = {name: first_start(command) for name, command in commands.items()}
            show(row, race(commands | peers, arguments), {} if arguments.cached or not peers else cold)


main()
