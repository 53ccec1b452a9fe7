"""The workspace, and what runs send at their end, against the records that the offline SDK writes."""

import json
import shutil
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from lab_kit import result, tiny, wandb_records
from report_kit import fake_run
from wandb_server import online

import rl_lab
from rl_lab.app.cli import run as command
from rl_lab.core.errors import UserError
from rl_lab.runtime import video

CAMERA = ["+env.camera.width=32", "+env.camera.height=32"]
LOGGER = {"logger._target_": "rl_lab.runtime.wandb_logger.WandbLogger", "logger.project": "legs"}


def sent(run):
    (file,) = run.glob("wandb/offline-run-*/*.wandb")
    return list(wandb_records(file))


def items(records, kind, field):
    return [
        (item.key or item.nested_key[0], json.loads(item.value_json))
        for record in records
        for item in getattr(getattr(record, kind), field)
    ]


def dashboard(folder):
    assert command(["dashboard", str(folder)]) == 0
    return json.loads((folder / "dashboard.json").read_bytes())["spec"]["section"]


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    root = tmp_path_factory.mktemp("logged")
    for algorithm, sensors in (("dyna", "[imu]"), ("sac", "[imu]"), ("sac", "[imu,last_action]")):
        folder = f"hydra.run.dir={root / f'{algorithm}-{len(sensors)}'}"
        settings = ["logger=wandb", "logger.video_seconds=0.5", f"env/sensors={sensors}", *CAMERA, folder]
        rl_lab.train(tiny(*settings, algorithm=algorithm, env="a1"))
    return root


def test_every_panel_filter_and_grouping_names_something_that_the_runs_sent(logged, capsys):
    section = dashboard(logged)
    assert "wandb login" in capsys.readouterr().out
    runs = [sent(file.parent) for file in logged.glob("*/result.json")]
    history = {name for records in runs for name, _ in items(records, "history", "item")}
    sections = {s["name"]: [p["config"] for p in s["panels"]] for s in section["panelBankConfig"]["sections"]}
    shown = {
        title: {name for p in panels for name in p.get("mediaKeys") or (*p["metrics"], p["xAxis"])}
        for title, panels in sections.items()
    }
    assert set.union(*shown.values()) <= history
    assert "eval/mean_reward" in shown["Returns"]
    assert "train/critic_loss" in shown["Training"]
    assert "model/error_1" in shown["Model"]
    assert "model/baseline_1/imu.roll" in shown["Model, by channel"]
    assert "eval/reward/speed" in shown["Reward terms"]
    assert "time/fps" in shown["Speed"]
    assert shown["Video"] == {"eval/video"}

    (run_set,) = section["runSets"]
    starts = [next(record.run for record in records if record.HasField("run")) for records in runs]
    assert run_set["filters"]["filters"][0]["value"] == sorted(start.run_group for start in starts)
    paths = [key["name"].split(".value.") for key in run_set["grouping"]]
    configs = [{item.key: json.loads(item.value_json) for item in start.config.update} for start in starts]
    assert sorted([config[top][name] for top, name in paths] for config in configs) == [
        ["dyna", "[imu]"],
        ["sac", "[imu,last_action]"],
        ["sac", "[imu]"],
    ]


def test_a_run_carries_its_summary_a_video_and_a_policy_that_loads(logged, tmp_path):
    run = logged / "sac-5"
    records = sent(run)
    summary = dict(items(records, "summary", "update"))
    assert (summary["status"], summary["eval_return"]) == ("finished", result(run)["eval_return"])
    (clip,) = run.glob("wandb/offline-run-*/files/media/**/*.mp4")
    with imageio.get_reader(clip) as reader:
        assert reader.count_frames() == 10

    (artifact,) = (record.artifact for record in records if record.HasField("artifact"))
    for entry in artifact.manifest.contents:
        assert Path(entry.local_path).is_relative_to(run)
        (tmp_path / entry.path).parent.mkdir(exist_ok=True)
        shutil.copy(entry.local_path, tmp_path / entry.path)
    assert (tmp_path / "checkpoints/latest.pt").stat().st_size < (
        run / "checkpoints/latest.pt"
    ).stat().st_size / 2
    for which in ("latest", "best"):
        ours, theirs = (rl_lab.load_policy(folder, which)({"imu": np.ones(6)}) for folder in (run, tmp_path))
        assert (ours == theirs).all()
    assert command(["eval", str(tmp_path)]) == 0


def test_without_the_video_extra_the_run_finishes_and_sends_the_rest(here, monkeypatch):
    real = video.import_extra
    monkeypatch.setattr(video, "import_extra", lambda module, extra: real("not_installed", extra))
    run = rl_lab.train(tiny("logger=wandb", "steps=20", "hydra.run.dir=run"))
    assert result(run)["status"] == "finished"
    assert "needs the 'video' extra" in (run / "train.log").read_text()
    assert {"artifact", "exit"} <= {record.WhichOneof("record_type") for record in sent(run)}


def test_envs_are_grouped_apart_and_an_odd_folder_name_is_no_obstacle(tmp_path):
    sweep = tmp_path / "\N{ROBOT FACE} it's"
    for env, gamma in (("maze", 0.9), ("maze", 0.5), ("cave", 0.9)):
        settings = {"algorithm.gamma": gamma, "logger.group": 'it\'s "lr=3"'}
        fake_run(sweep / f"{env}{gamma}", 1, env=env, settings=settings | LOGGER, typed=settings)
    (run_set,) = dashboard(sweep)["runSets"]
    assert [key["name"] for key in run_set["grouping"]] == ["env.value.name", "algorithm.value.gamma"]
    assert run_set["filters"]["filters"][0]["value"] == ['it\'s "lr=3"']


def test_each_folder_has_one_view_which_holds_the_latest_definition(tmp_path, monkeypatch, capsys):
    for sweep in ("one/main", "other/main"):
        fake_run(tmp_path / sweep / "a", 1, settings=LOGGER | {"logger.project": "lab/legs"})
    with online(monkeypatch, tmp_path) as server:
        first = dashboard(tmp_path / "one/main")
        fake_run(tmp_path / "one/main/b", 1, settings=LOGGER | {"logger.entity": "lab", "logger.group": "b"})
        second = dashboard(tmp_path / "one/main")
        (view,) = server.views
        assert json.loads(view["spec"])["section"] == second != first
        assert capsys.readouterr().out.count(f"Published: {server.url}/lab/legs?nw={view['name'][3:-2]}") == 2
        dashboard(tmp_path / "other/main")
        assert len(server.views) == 2
        server.refused = ["UpsertView2"]
        with pytest.raises(UserError, match=r"did not take the workspace: .*permission denied"):
            dashboard(tmp_path / "one/main")


def test_a_users_own_dashboard_file_is_left_alone(tmp_path):
    fake_run(tmp_path / "a", 1)
    (own := tmp_path / "dashboard.json").write_text('{"panels": []}')
    with pytest.raises(UserError, match="did not write"):
        dashboard(tmp_path)
    assert own.read_text() == '{"panels": []}'


def test_runs_of_two_projects_or_with_no_metrics_are_refused(tmp_path):
    fake_run(tmp_path / "a", [], status="pending", settings=LOGGER)
    with pytest.raises(UserError, match="no run has logged"):
        dashboard(tmp_path)
    fake_run(tmp_path / "b", 1, settings=LOGGER | {"logger.project": "arms"})
    with pytest.raises(UserError, match=r"logger\.project: .*arms.*legs"):
        dashboard(tmp_path)
