"""Events, as TensorBoard's own readers see them."""

import json
import shutil
import sys

import pytest
from lab_kit import rows, tiny, wandb_records
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

import rl_lab
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import RESULT, read_record, write_record

pytestmark = pytest.mark.usefixtures("here")


def assert_events_are_the_rows(run):
    """Nothing is purged as it is read, so a repeated row would show."""
    events = event_accumulator.EventAccumulator(str(run / "tensorboard"), purge_orphaned_data=False).Reload()
    logged = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert set(events.Tags()["scalars"]) == {name for row in logged for name in row} - {"step"}
    for name in events.Tags()["scalars"]:
        expected = [(row["step"], pytest.approx(row[name])) for row in logged if name in row]
        assert [(event.step, event.value) for event in events.Scalars(name)] == expected


def test_a_run_that_redoes_steps_repeats_no_row():
    run = rl_lab.train(tiny("logger=tensorboard", "checkpoint.every=70"))
    assert_events_are_the_rows(run)
    watching = plugin_event_accumulator.EventAccumulator(str(run / "tensorboard")).Reload()
    (run / "tensorboard/notes.txt").touch()
    # As after a kill: the rows go on past the checkpoint, which is that of step 140.
    shutil.move(run / "checkpoints/previous.pt", run / "checkpoints/latest.pt")
    write_record(run / RESULT, read_record(run / RESULT) | {"status": "running", "saved_step": 140})
    assert cli.run(["resume", str(run), "steps=200"]) == 0
    steps = list(range(20, 201, 20))
    assert [row["step"] for row in rows(run)] == steps
    assert_events_are_the_rows(run)
    assert [event.step for event in watching.Reload().Tensors("time/fps")] == steps
    assert (run / "tensorboard/notes.txt").exists()


def test_rows_can_be_read_while_it_trains(here, monkeypatch):
    seen = []

    def look(progress, row):
        [folder] = here.glob("outputs/*/*/tensorboard")
        seen.append(event_accumulator.EventAccumulator(str(folder)).Reload().Scalars("time/fps")[-1].step)

    monkeypatch.setattr("rl_lab.runtime.progress.Progress.log", look)
    rl_lab.train(tiny("logger=tensorboard", "steps=60"))
    assert seen == [20, 40, 60]


def test_it_joins_wandb_whose_keys_stay_where_they_are():
    run = rl_lab.train(tiny("logger=[wandb,tensorboard]", "logger.project=arms", "logger.video_seconds=0"))
    assert_events_are_the_rows(run)
    [file] = run.glob("wandb/*run-*/*.wandb")
    records = list(wandb_records(file))
    assert {record.run.project for record in records if record.HasField("run")} == {"arms"}
    assert sum(record.HasField("history") for record in records) == len(rows(run))


def test_it_goes_on_when_the_other_logger_fails(here, caplog):
    (here / "logger").mkdir()
    (here / "logger/broken.yaml").write_text("_target_: math.sqrt")
    run = rl_lab.train(["--config-dir", ".", *tiny("logger=[tensorboard,broken]")])
    assert "The logger failed" in caplog.text
    assert_events_are_the_rows(run)


def test_a_missing_extra_is_refused_before_training(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(UserError, match=r"pip install '.\[tensorboard\]'"):
        rl_lab.train(tiny("logger=tensorboard"))
    assert not list(here.iterdir())
