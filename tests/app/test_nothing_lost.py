"""A run stands alone, and no command harms what is in its folder."""

import json
import os
import re
import resource
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from lab_kit import ROOT, assert_same_run, contents, faulty, result, rl_lab, rows, tiny

from rl_lab import load_policy, train
from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.launchers import Launcher
from rl_lab.app.runs.assets.other_runs import copy_for_upload
from rl_lab.app.sweeps.sweep import Sweep
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import read_config, write_config

pytestmark = pytest.mark.usefixtures("here")

ARM = (ROOT / "examples/urdf/arm.urdf").read_text()
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def arm(here):
    (here / "robot/meshes").mkdir(parents=True)
    (here / "robot/meshes/base.obj").write_text(TETRAHEDRON)
    (here / "robot/arm.urdf").write_text(
        ARM.replace('<box size="0.14 0.14 0.1"/>', '<mesh filename="meshes/base.obj"/>')
    )
    return tiny("env.urdf=robot/arm.urdf", "steps=60", env="urdf")


def test_a_run_keeps_the_robot_that_it_trained_on(arm, here):
    whole, run = train([*arm, "steps=80"]), train([*arm, "hydra.run.dir=run"])
    urdf = here / "robot/arm.urdf"
    urdf.write_text(urdf.read_text().replace('upper="1.4"', 'upper="2.8"'))
    with pytest.raises(UserError, match="has been edited"):
        train([*arm, "hydra.run.dir=run"])
    assert cli.run(["resume", "run", "steps=80"]) == 0
    assert_same_run(whole, run)

    shutil.rmtree(here / "robot")
    assert_same_run(whole, train(["--config-path", "run"]))
    copy_for_upload(run, here / "elsewhere", code=False)
    shutil.rmtree(run)
    assert cli.run(["eval", "elsewhere"]) == cli.run(["export", "elsewhere"]) == 0
    assert "2.8" not in re.findall(r"[\d.]+", (here / "elsewhere/export/policy.json").read_text())


def test_a_kept_robot_outlives_the_record_of_it_and_an_edit_to_it_is_refused(arm, here):
    run = train([*arm, "steps=20"])
    kept = (file := run / "kept/robot/arm.urdf").read_text()
    assert not file.stat().st_mode & 0o222
    file.chmod(0o644)
    file.write_text(kept.replace('upper="1.4"', 'upper="2.8"'))
    before = contents(run)
    for command in (["eval", str(run)], ["resume", str(run), "steps=40"], ["--config-path", str(run)]):
        with pytest.raises(UserError, match=r"kept/robot should hold the env.urdf .* and is changed"):
            cli.run(command)
    assert contents(run) == before

    file.write_text(kept)
    (run / "origin.json").unlink()
    (here / "robot/arm.urdf").write_text(ARM)
    assert cli.run(["resume", str(run), "steps=40"]) == 0
    assert file.read_text() == kept


def test_a_run_keeps_its_objects(arm, here):
    (box := here / "box.urdf").write_text(
        '<robot name="b"><link name="b"><collision><geometry><box size=".1 .1 .1"/></geometry></collision>'
        '<inertial><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01"/></inertial></link></robot>'
    )
    run = train([*arm, "+env.objects.box.urdf=box.urdf"])
    box.unlink()
    assert cli.run(["eval", str(run)]) == cli.run(["resume", str(run), "steps=80"]) == 0


def test_a_run_keeps_the_model_that_it_trains_in_and_the_run_that_it_starts_from():
    source = train(tiny("steps=60", "hydra.run.dir=source", "algorithm/learner=sac", algorithm="dyna"))
    settings = "env.run=source", "init=source"
    whole, run = (train(tiny(*settings, f"steps={steps}", env="learned")) for steps in (80, 60))
    shutil.rmtree(source)
    assert cli.run(["eval", str(run)]) == cli.run(["resume", str(run), "steps=80"]) == 0
    assert_same_run(whole, run)
    assert_same_run(whole, train(["--config-path", str(run)]))


def test_a_finished_run_whose_last_checkpoint_is_damaged_is_finished_again():
    whole, run = (train(tiny("steps=100", "checkpoint.every=50")) for _ in range(2))
    (latest := run / "checkpoints/latest.pt").write_bytes(latest.read_bytes()[:1000])
    with pytest.raises(UserError, match="from step 50 of 100"):
        load_policy(run)
    assert cli.run(["resume", str(run)]) == 0
    assert_same_run(whole, run)


def test_a_sweep_stores_its_robot_once(arm, only_written):
    for seeds in ("0,1", "0,1,2"):
        train(["-m", *arm, f"seed={seeds}", "hydra.sweep.dir=sweep"])
    meshes = list(Path("sweep").rglob("*.obj"))
    assert len(meshes) == 3 and len({file.stat().st_ino for file in meshes}) == 1


def test_the_users_code_is_missed_when_changed_and_replaced_when_gone(here, monkeypatch, caplog):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (here / "project").mkdir()
    (helper := here / "project/my_gains.py").write_text("FACTOR = 2.0\n")
    (here / "project/my_reward.py").write_text(
        "import gymnasium, my_gains\nclass Scaled(gymnasium.RewardWrapper):\n"
        "    def reward(self, reward):\n        return reward * my_gains.FACTOR\n"
    )
    arguments = ["--config-dir", "project", *tiny("+env.wrappers.w._target_=my_reward.Scaled")]
    whole, run = train([*arguments, "steps=80"]), train([*arguments, "steps=60", "hydra.run.dir=run"])
    load_policy(run)
    assert "changed" not in caplog.text
    helper.write_text("FACTOR = 3.0\n")
    load_policy(run)
    assert f"{helper}: changed since this run began" in caplog.text

    with pytest.raises(UserError, match=r"my_gains.py: changed since run began") as refusal:
        train(["--config-path", "run", "--config-dir", "project"])
    offered = re.search("add: (.*)", str(refusal.value))[1].split()
    rl_lab("--config-path", "run", "--config-dir", "project", *offered, "steps=80", "hydra.run.dir=again")
    assert_same_run(whole, "again")

    shutil.rmtree(here / "project")
    assert "my_reward.py: not found, so the run's copy" in rl_lab("resume", "run", "steps=80")
    assert_same_run(whole, run)


@pytest.mark.parametrize(("removed", "damaged"), [("[lp]*.pt", False), ("*.pt", False), ("[lp]*.pt", True)])
def test_a_run_without_its_checkpoints_is_not_started_over(removed, damaged, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("FAULTS", "on")
        train(arguments := faulty("SIGINT", "hydra.run.dir=run", at=70))
    for file in Path("run/checkpoints").glob(removed):
        file.unlink()
    if damaged:
        Path("run/result.json").write_text('{"format": 2, "sta')
    before = contents("run")
    for again in (arguments, ["resume", "run"], ["resume", "run", "steps=250"]):
        with pytest.raises(UserError, match="left as it is") as refusal:
            cli.run(again)
    assert contents("run") == before
    for offered in re.findall(r"rl-lab (.*)", str(refusal.value)):
        assert cli.run(shlex.split(offered)) == 0


def test_a_run_that_died_before_its_first_save_starts_over(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OverflowError):
        patch.setenv("FAULTS", "on")
        train(arguments := faulty("raise", "hydra.run.dir=run", at=70))
    assert Path("run/checkpoints/best.pt").exists()
    assert cli.run(["resume", "run"]) == 0
    assert_same_run("run", train([*arguments, "hydra.run.dir=whole"]))


def test_sound_rows_outlive_damaged_ones(caplog):
    run = train(tiny("steps=60"))
    first, second, third = (file := run / "metrics.jsonl").read_bytes().splitlines()
    file.write_bytes(b"\xef\xbb\xbf" + first + b'\r\n\n{"step": 3\xff\n' + second + b"\n[]\n" + third)
    cli.run(["resume", str(run), "steps=80"])
    assert [row["step"] for row in rows(run)] == [20, 40, 60, 80]
    assert "2 damaged" in caplog.text


@pytest.mark.parametrize("steps", [90, 120])
def test_an_extension_can_be_taken_back_to_the_steps_done(steps, monkeypatch):
    train(faulty("SIGINT", "steps=60", "hydra.run.dir=run", at=90))
    config = read_config(Path("run"))
    config["env"]["wrappers"]["wire"]["at"] = 30 + 60 % 17  # Resuming plays the last episode again.
    write_config(Path("run"), config)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("FAULTS", "on")
        cli.run(["resume", "run", "steps=1e5"])
    with pytest.raises(UserError, match="at least 90"):
        cli.run(["resume", "run", "steps=89"])
    assert cli.run(["resume", "run", f"steps={steps}"]) == 0
    assert (rows("run")[-1]["step"], rows("run")[-1]["eval/mean_reward"]) == (
        steps,
        result("run")["eval_return"],
    )


@pytest.mark.parametrize(("key", "value"), [("_target_", "absent.Env"), ("id", "MountainCarContinuous-v0")])
def test_an_extension_that_cannot_start_leaves_the_run_finished(key, value):
    run = train(tiny("steps=60"))
    write_config(run, (config := read_config(run)) | {"env": config["env"] | {key: value}})
    before = contents(run)
    with pytest.raises(UserError):
        cli.run(["resume", str(run), "steps=80"])
    assert contents(run) == before


@pytest.mark.parametrize("fault", ["raise", "crash"])
def test_a_sweep_whose_env_has_broken_since_is_not_extended(fault, monkeypatch):
    run = train(faulty(fault, "steps=20", "hydra.run.dir=sweep/one", at=0))
    sweep = Sweep(run.parent, Launcher.of(composer := Composer(), composer.compose([])))
    sweep.save()
    before = contents(run)
    monkeypatch.setenv("FAULTS", "on")
    with pytest.raises(UserError, match="built again"):
        cli.run(["resume", "sweep", "steps=40"])
    assert contents(run) == before


def test_each_of_several_config_folders_counts_and_the_last_wins(here, capsys):
    for folder, name, seed in ("a", "both", 1), ("b", "both", 2), ("a", "only", 3):
        (here / folder / "experiment").mkdir(parents=True, exist_ok=True)
        (here / folder / f"experiment/{name}.yaml").write_text(f"# @package _global_\nseed: {seed}\n")
    for name, seed in ("both", 2), ("only", 3):
        cli.run(["--config-dir", "a", "-cd", "b", f"experiment={name}", "--cfg", "job"])
        assert f"\nseed: {seed}\n" in capsys.readouterr().out


def test_the_same_command_goes_on_with_a_config_that_a_release_has_retuned(caplog):
    caplog.set_level("INFO", "rl_lab")
    run = train(arguments := tiny("steps=20", "hydra.run.dir=run"))
    config = read_config(run)
    write_config(run, config | {"algorithm": config["algorithm"] | {"tau": 0.25}})
    train(arguments[::-1])
    assert read_config(run)["algorithm"]["tau"] == 0.25 and "algorithm.tau: 0.25 there" in caplog.text
    with pytest.raises(UserError, match=r"algorithm.tau: 0.25 there, 0.005 here"):
        train([*arguments, "algorithm.tau=0.005"])


@pytest.mark.parametrize("name", ["metrics.jsonl", "result.json", "origin.json", "checkpoints/best.pt"])
def test_a_new_run_does_not_replace_the_files_of_another_program(name, here):
    (file := here / "mine" / name).parent.mkdir(parents=True)
    file.write_text(json.dumps({"mine": True}))
    with pytest.raises(UserError, match=name):
        train(tiny("hydra.run.dir=mine"))
    assert list(contents(here)) == [file]


def test_a_disk_that_is_full_from_the_start_is_named():
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    output = rl_lab(*tiny("hydra.run.dir=run", "steps=1"), code=1, preexec_fn=no_room)
    assert "The disk is full" in output and "Traceback" not in output
    assert result(train(tiny("hydra.run.dir=run", "steps=1")))["status"] == "finished"


@pytest.mark.skipif(os.geteuid() == 0, reason="Root may write anywhere.")
def test_a_read_only_run_is_not_extended():
    run = train(tiny("steps=20"))
    run.chmod(0o555)
    with pytest.raises(UserError, match="Make it writable"):
        cli.run(["resume", str(run), "steps=40"])
    assert cli.run(["resume", str(run)]) == 0
    run.chmod(0o755)
