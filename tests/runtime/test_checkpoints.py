"""Checkpoints against damage, kills and hostile files."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from rl_lab.core.errors import UserError
from rl_lab.core.state import pack, unpack
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.metrics import MetricsFile


def state(step):
    return {"step": step, "weights": torch.arange(200.0) + step}


@pytest.fixture
def saved(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    for step in (1, 2):
        checkpoints.save_latest(state(step))
    return checkpoints


def test_damage_anywhere_never_gives_wrong_numbers(saved):
    sound, rng, steps = saved.latest.read_bytes(), random.Random(0), []
    for _ in range(300):
        damaged, at = bytearray(sound), rng.randrange(len(sound))
        damaged[at] ^= 1 << rng.randrange(8)
        saved.latest.write_bytes(damaged if rng.random() < 0.8 else sound[:at])
        loaded = saved.load_latest()
        assert torch.equal(loaded["weights"], state(loaded["step"])["weights"])
        steps.append(loaded["step"])
    assert steps.count(1) > 150


class Killed(BaseException):
    pass


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("survives", range(3))
def test_a_kill_at_any_point_of_a_save_leaves_a_checkpoint(saved, survives, damaged, monkeypatch):
    if damaged:
        saved.latest.write_bytes(b"junk")
    before, calls = saved.load_latest()["step"], iter(range(9))

    def mortal(function):
        def call(*arguments):
            if next(calls) == min(survives, 2 - damaged):
                raise Killed
            return function(*arguments)

        return call

    monkeypatch.setattr(os, "fsync", mortal(os.fsync))
    monkeypatch.setattr(Path, "replace", mortal(Path.replace))
    with pytest.raises(Killed):
        saved.save_latest(state(3))
    assert Checkpoints(saved.folder.parent).load_latest()["step"] == before


def test_a_damaged_checkpoint_does_not_displace_a_sound_one(saved):
    saved.latest.write_bytes(b"junk")
    saved.load_latest()
    saved.save_latest(state(3))
    assert torch.load(saved.previous)["step"] == 1


def test_pickled_code_is_not_run(saved, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for file in (saved.latest, saved.previous):
        torch.save({"format": 1, "step": Payload()}, file)
    with pytest.raises(UserError, match="damaged"):
        saved.load_latest()
    assert not (tmp_path / "ran").exists()


def test_a_later_format_is_refused(saved):
    torch.save({"format": 99}, saved.latest)
    with pytest.raises(UserError, match="format 99"):
        saved.load_latest()


@pytest.mark.parametrize("tail", [b"", b'{"step": 20}', b'{"step": 30}\n{"st', b"\0\0\0\n"])
def test_metrics_go_on_from_the_checkpoint(tail, tmp_path):
    (file := tmp_path / "metrics.jsonl").write_bytes(b'{"step": 10}\n' + tail)
    metrics = MetricsFile(file, step=20)
    metrics.log({"step": 30, "loss": float("inf")})
    metrics.close()
    whole = '{"step": 20}\n' * (tail == b'{"step": 20}')  # It lacks only its line break.
    assert file.read_text() == '{"step": 10}\n' + whole + '{"step": 30, "loss": null}\n'


def test_an_empty_array_that_points_into_another_is_saved(tmp_path):
    counts = np.arange(3)
    torch.save(pack({"counts": counts, "none": counts.view(float)[:0]}), tmp_path / "state.pt")
    state = unpack(torch.load(tmp_path / "state.pt", weights_only=True))
    assert (state["counts"].tolist(), state["none"].shape, state["none"].dtype) == ([0, 1, 2], (0,), float)
