"""The real W&B SDK online, against a server on loopback."""

import contextlib
import json
import logging
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trimesh
import wandb
from lab_kit import PATIENCE, RL_LAB, ROOT, faulty, result, rl_lab, rows, tiny
from wandb_server import online

from rl_lab import load_policy, train
from rl_lab.app import cli
from rl_lab.runtime.wandb_logger import WandbLogger

WANDB = ["logger=wandb", "logger.video_seconds=0"]
LOGGED = [*WANDB, "hydra.run.dir=run"]
STEPS = [20, 40, 60, 80, 100, 120, 140, 150]


@pytest.fixture
def server(here, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "rl_lab")
    with online(monkeypatch, tmp_path) as server:
        yield server


def wandb_command(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "wandb", *arguments], capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def sync_as_advised(caplog):
    (advice,) = re.findall(r"To upload: wandb (sync .*)", caplog.text)
    wandb_command(*shlex.split(advice))


def assert_holds(sent, run):
    """Each row once and in order, with W&B's own step as ours."""
    assert [(row["_step"], row["step"]) for row in sent.history] == [(step, step) for step in STEPS]
    for theirs, ours in zip(sent.history, rows(run), strict=True):
        assert ours.items() <= theirs.items()


def assert_has_policy(server, run):
    copy = server.artifact(Path("downloaded"))
    assert load_policy(copy)([1, 0, 0.5]) == load_policy(run)([1, 0, 0.5])


def test_a_run_arrives_whole_where_wandbs_variables_say(server, monkeypatch, caplog):
    for name, value in {
        "PROJECT": "legs",
        "ENTITY": "lab",
        "RUN_GROUP": "friday",
        "NAME": "first try",
    }.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    run = train(tiny(*LOGGED, "logger.video_seconds=0.1"))
    (sent,) = server.runs.values()
    assert_holds(sent, run)
    assert_has_policy(server, run)
    assert sent.states == [0] and sent.history[-1]["eval/video"]["_type"] == "video-file"
    names = [sent.about[key] for key in ("project", "entity", "groupName", "displayName")]
    assert names == ["legs", "lab", "friday", "first try"]
    assert json.loads(sent.lines("summary.json")[-1])["eval_return"] == result(run)["eval_return"]
    assert f"W&B: {server.url}/lab/legs/runs/" in caplog.text and "offline" not in caplog.text


def test_the_artifact_works_where_the_run_its_robot_and_its_code_are_not(server, tmp_path):
    (project := Path("project").resolve()).mkdir()
    shutil.copy(ROOT / "tests/app/project/faults.py", project / "my_wrappers.py")
    robot = (ROOT / "examples/urdf/arm.urdf").read_text()
    (project / "arm.urdf").write_text(re.sub("<(box|capsule) .*?/>", '<mesh filename="part.stl"/>', robot))
    trimesh.creation.box([0.02] * 3).export(project / "part.stl")
    with contextlib.chdir(project):
        wrapper = "+env.wrappers.wire._target_=my_wrappers.Tripwire"
        run = train(tiny(*LOGGED, "env.urdf=arm.urdf", wrapper, "steps=60", "logger.code=true", env="urdf"))
    trained = result(run)["eval_return"]
    shutil.rmtree(project)
    copy = server.artifact(tmp_path / "elsewhere")
    assert list(copy.rglob("*.stl")) and list(copy.rglob("my_wrappers.py"))
    assert f"{trained:,.2f}" in rl_lab("eval", copy, "eval.episodes=1")
    assert cli.run(["export", str(copy)]) == 0


def test_a_crash_and_a_resume_repeat_no_row_and_make_up_for_lost_ones(server, monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    arguments = faulty("raise", *LOGGED, "checkpoint.every=50")
    for _ in range(2):  # The first redoes step 60, which the server has.
        with pytest.raises(OverflowError):
            train(arguments)
    (sent,) = server.runs.values()
    assert [row["step"] for row in sent.history] == [20, 40, 60, 80, 100]
    for offset in (3, 4):  # As a kill would lose them, from before the checkpoint.
        del sent.files["wandb-history.jsonl"][offset]
    sent.files["wandb-summary.json"].clear()
    monkeypatch.delenv("FAULTS")
    cli.run(["resume", "run"])
    assert_holds(sent, "run")
    assert sent.states == [1, 1, 0]


def test_an_interrupted_run_is_preempted_and_then_goes_on(server, monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    with pytest.raises(KeyboardInterrupt):
        train(faulty("SIGINT", *LOGGED))
    monkeypatch.delenv("FAULTS")
    cli.run(["resume", "run"])
    (sent,) = server.runs.values()
    assert_holds(sent, "run")
    assert sent.states == ["preempting", 1, 0]


def test_a_run_whose_wandb_step_counts_rows_as_in_format_1_repeats_none(server):
    train(tiny(*LOGGED, "steps=60"))
    (sent,) = server.runs.values()
    for index, row in enumerate(sent.history):
        sent.files["wandb-history.jsonl"][index] = json.dumps(row | {"_step": index})
    cli.run(["resume", "run", "steps=100"])
    assert [row["step"] for row in sent.history] == [20, 40, 60, 80, 100]


def test_an_offline_run_is_uploaded_by_the_command_that_it_prints(server, caplog):
    run = train(tiny(*LOGGED, "logger.mode=offline"))
    assert not server.runs
    sync_as_advised(caplog)
    assert_holds(*server.runs.values(), run)
    assert_has_policy(server, run)


@pytest.mark.parametrize(
    "trouble", [{"lost": True}, {"refused": ["CreateArtifact"]}], ids=["lost", "refused"]
)
def test_what_a_server_misses_from_mid_run_on_is_uploaded_later(server, trouble, monkeypatch, caplog):
    def log(self, row, log=WandbLogger.log):
        if row["step"] == 80:
            vars(server).update(trouble)
        log(self, row)

    monkeypatch.setattr(WandbLogger, "log", log)
    monkeypatch.setenv("WANDB_HTTP_TIMEOUT", "3")
    run = train(tiny(*LOGGED, "logger.timeout=3"))
    assert not server.committed and "did not get all" in caplog.text
    server.lost, server.refused = False, ()
    sync_as_advised(caplog)
    (sent,) = server.runs.values()
    assert_holds(sent, run)
    assert_has_policy(server, run)
    assert sent.states[-1] == 0


@pytest.mark.parametrize(
    ("key", "lost", "why"),
    [
        (None, False, "no W&B key"),
        ("1" * 40, False, "refused the key"),
        ("short", False, "refused the key"),
        ("0" * 40, True, "cannot be reached"),
    ],
)
def test_without_a_good_key_or_a_server_the_run_logs_offline(server, key, lost, why, monkeypatch, caplog):
    monkeypatch.delenv("WANDB_API_KEY")
    if key:
        monkeypatch.setenv("WANDB_API_KEY", key)
    server.lost = lost
    train(tiny(*LOGGED, "logger.timeout=2"))
    assert why in caplog.text and "wandb sync " in caplog.text and "logger failed" not in caplog.text
    assert not server.runs and len(list(Path("run").glob("wandb/offline-run-*/policy"))) == 1


def test_names_that_wandb_would_refuse_are_mended_with_a_word(server, caplog):
    train(tiny(*LOGGED, "logger.project='lab/robots: v2'", f"logger.tags=[{'x' * 70},'',ok]"))
    (sent,) = server.runs.values()
    assert [sent.about[key] for key in ("entity", "project", "tags")] == [
        "lab",
        "robots- v2",
        ["x" * 64, "ok"],
    ]
    assert "logging to lab/robots- v2" in caplog.text and "logger.tags" in caplog.text


@pytest.mark.parametrize("variables", [{}, {"WANDB_RUN_ID": "mine", "WANDB_SWEEP_ID": "search"}])
def test_a_run_that_is_already_open_is_left_alone(server, variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with wandb.init(id="mine", project="notebook") as mine:
        run = train(tiny(*LOGGED))
        assert wandb.run is mine
        mine.log({"own": 1})
    assert [row["own"] for row in server.runs.pop("mine").history] == [1]
    assert_holds(*server.runs.values(), run)


def run_trial(server, *arguments):
    server.sweep = {"command": [RL_LAB, *arguments, "${args_no_hyphens}"]}
    settings = {"algorithm.gamma": {"value": 0.5}}
    server.trials = [{"type": "run", "run_id": "trial", "program": "", "args": settings}]
    return wandb_command("agent", "--count=1", "lab/legs/search")


def test_a_trial_of_a_wandb_sweep_is_the_agents_run_also_when_stopped_and_resumed(server, monkeypatch):
    monkeypatch.setenv("FAULTS", "on")
    run_trial(server, *faulty("SIGTERM", *LOGGED))
    monkeypatch.delenv("FAULTS")
    cli.run(["resume", "run"])
    ((name, sent),) = server.runs.items()
    assert_holds(sent, "run")
    assert (name, sent.about["sweep"], sent.about["project"]) == ("trial", "search", "legs")
    assert json.loads(sent.about["config"])["algorithm"]["value"]["gamma"] == 0.5
    assert sent.states == [255, 0]  # Preempted, a trial that its sweep stopped would be queued again.


def test_under_an_agent_each_job_of_a_sweep_has_its_own_run(server, monkeypatch):
    monkeypatch.setenv("WANDB_NAME", "friday")
    run_trial(server, "-m", *tiny(*WANDB, "seed=0,1", "hydra.sweep.dir=sweep"))
    sent = {run.about["displayName"]: run for run in server.runs.values()}
    assert sorted(sent) == ["friday/seed-0", "friday/seed-1"] and "trial" not in server.runs
    for name, run in sent.items():
        assert_holds(run, name.replace("friday", "sweep"))
