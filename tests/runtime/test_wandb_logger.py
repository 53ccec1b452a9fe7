"""W&B through the real SDK, read back from its offline files."""

import json
from pathlib import Path

import pytest
import wandb
from lab_kit import assert_same_run, faulty, result, rl_lab, rows, tiny, wandb_records

from rl_lab import train
from rl_lab.app import cli

pytestmark = pytest.mark.usefixtures("here")


class Segment:
    def __init__(self, file):
        records = list(wandb_records(file))
        self.run = next(record.run for record in records if record.HasField("run"))
        self.config = values(self.run.config.update)
        self.history = [values(record.history.item) for record in records if record.HasField("history")]
        self.axes = {r.metric.glob_name: r.metric.step_metric for r in records if r.HasField("metric")}
        self.exits = [record.exit.exit_code for record in records if record.HasField("exit")]


def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def segments(run):
    return sorted(
        (Segment(file) for file in Path(run).glob("wandb/offline-run-*/*.wandb")), key=lambda s: s.run.run_id
    )


def test_each_job_is_a_closed_run_in_the_sweeps_group():
    arguments = faulty("none,raise", "logger=wandb", "hydra.sweep.dir=sweep")
    output = rl_lab("-m", *arguments, env={"FAULTS": "on"}, code=1)
    jobs = [segment for fault in ("none", "raise") for segment in segments(f"sweep/fault-{fault}")]
    assert len({job.run.run_id for job in jobs}) == 2
    assert [job.exits for job in jobs] == [[0], [1]]
    (group,) = {job.run.run_group for job in jobs}
    assert group.startswith("sweep") and output.count("wandb sync ") == 2
    finished = jobs[0]
    assert finished.config["algorithm"]["batch_size"] == 8 and finished.config["name"] == "pendulum-sac"
    assert finished.axes["*"] == "step"
    local = rows("sweep/fault-none")
    assert all(row.items() <= sent.items() for row, sent in zip(local, finished.history, strict=False))
    assert len(finished.history) >= len(local)


def test_redone_steps_are_logged_in_distinct_grouped_segments(monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    arguments = faulty("raise", "logger=wandb", "checkpoint.every=50", "hydra.run.dir=run")
    for _ in range(2):
        with pytest.raises(OverflowError):
            train(arguments)
    monkeypatch.delenv("FAULTS")
    cli.run(["resume", "run"])
    first, second, third = found = segments("run")
    assert len({s.run.run_id for s in found}) == 3
    assert len({(s.run.run_group, s.config["run_id"]) for s in found}) == 1
    assert [row["step"] for row in first.history] == [20, 40, 60]
    assert [row["step"] for row in second.history] == [
        60,
        80,
        100,
    ]  # Retracing the episode took 16 of the 75.
    assert third.history[0]["step"] == 120
    assert [row["step"] for row in rows("run")] == [20, 40, 60, 80, 100, 120, 140, 150]


@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.log", "wandb.Run.finish"])
def test_a_wandb_failure_never_stops_training(broken, monkeypatch, caplog):
    def fail(*_, **__):
        raise BrokenPipeError

    with monkeypatch.context() as patch:
        patch.setattr(broken, fail)
        run = train(tiny("logger=wandb"))
    wandb.teardown()
    assert result(run)["status"] == "finished" and "The logger failed" in caplog.text
    assert_same_run(run, train(tiny()))
