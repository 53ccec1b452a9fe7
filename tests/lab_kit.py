"""Tiny runs through the real command line, and what they leave behind."""

import contextlib
import json
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import torch

from rl_lab.app.hydra.composer import Composer

ROOT = Path(__file__).parent.parent
RL_LAB = str(Path(sys.executable).with_name("rl-lab"))
PROJECT = ["--config-dir", str(ROOT / "tests/app/project")]
PATIENCE = 300

SHORT = [
    *("steps=150", "log_every=20", "eval.every=60", "eval.episodes=1", "env.max_episode_steps=17"),
    *("preset=none", "compile=false", "precision=float32", "device=cpu", "threads=1"),
    *("model.policy.hidden=[8]", "model.critic.hidden=[8]", "algorithm.batch_size=8"),
]
OFF_POLICY = ["algorithm.warmup_steps=40", "algorithm.updates_per_step=0.25", "algorithm.update_every=4"]
MODEL_BASED = [
    *OFF_POLICY,
    *("model.dynamics.hidden=[8]", "algorithm.adaptive=false", "algorithm.fit.every=30"),
    *("algorithm.fit.max_updates=4", "algorithm.fit.batch_size=8", "algorithm.rollout.per_step=20"),
    "algorithm.rollout.capacity=2000",
]
PLANNING = [
    *MODEL_BASED,
    "algorithm.plan.horizon=2",
    "algorithm.plan.iterations=1",
    "algorithm.curious_steps=10",
]
ON_POLICY = ["algorithm.rollout_steps=32", "algorithm.epochs=2"]


def tiny(*more, algorithm="sac", env="pendulum"):
    own = {"ppo": ON_POLICY, "dyna": MODEL_BASED, "mbpo": MODEL_BASED, "mpc": PLANNING}.get(
        algorithm, OFF_POLICY
    )
    overrides = [f"env={env}", f"algorithm={algorithm}", *SHORT, *own, *map(str, more)]
    return list({override.partition("=")[0]: override for override in overrides}.values())


def resolved(*overrides, folders=()):
    composer = Composer(folders)
    return composer.resolve(composer.compose(overrides))


def faulty(fault, *more, at=75, **choices):
    wire = "+env.wrappers.wire"
    settings = [f"{wire}._target_=faults.Tripwire", f"{wire}.fault={fault}", f"{wire}.at={at}"]
    return [*PROJECT, *tiny(*settings, *more, **choices)]


def rl_lab(*arguments, code=0, env=None, **options):
    """What the command printed, once it has ended with `code`."""
    done = subprocess.run(
        [RL_LAB, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | (env or {}),
        timeout=PATIENCE,
        **options,
    )
    assert done.returncode == code, done.stdout
    return done.stdout


@contextlib.contextmanager
def started(*arguments):
    """The command under way, with faults on, in a process group of its own."""
    with subprocess.Popen(
        [RL_LAB, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"FAULTS": "on"},
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def waiting():
    """The ids of the processes that have reached their tripwire."""
    return [int(file.name.partition("-")[2]) for file in Path().glob("waiting-*")]


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def result(run):
    return json.loads(Path(run, "result.json").read_text())


def rows(run):
    """Less `time/*`."""
    lines = Path(run, "metrics.jsonl").read_text().splitlines()
    return [{k: v for k, v in json.loads(line).items() if not k.startswith("time/")} for line in lines]


def checkpoint(run, name="latest"):
    """Flat, in plain values, less the clocks."""

    def leaves(value, key):
        if isinstance(value, dict | list | tuple):
            for part, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(item, f"{key}/{part}")
        elif not key.endswith("seconds") and "/numbers/" not in key:
            yield key, repr(value.tolist() if isinstance(value, torch.Tensor) else value)

    return dict(leaves(torch.load(Path(run, "checkpoints", f"{name}.pt"), weights_only=True), ""))


def assert_same_run(one, other):
    assert result(one)["status"] == result(other)["status"] == "finished"
    assert rows(one) == rows(other), other
    for name in ("latest", "best"):
        ours, theirs = checkpoint(one, name), checkpoint(other, name)
        assert [key for key in ours | theirs if ours.get(key) != theirs.get(key)] == [], other


def wandb_records(file):
    """The records of a .wandb file: a 7-byte header, then 32 KiB blocks of chunks."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, body = Path(file).read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (room := -at % 32768) and room < 7:
            at += room
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        body += data[at + 7 : (at := at + 7 + length)]
        if kind in (1, 4) and at <= len(data):
            yield Record.FromString(body)
            body = b""
