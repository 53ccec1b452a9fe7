"""Opening a run is not running its code, and nothing private leaves the machine."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from lab_kit import ROOT, assert_same_run, contents, rl_lab, tiny, wandb_records

from rl_lab import load_env, load_policy, train
from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.variables import reveal
from rl_lab.app.runs.trust import foreign_names
from rl_lab.core.errors import UserError, without_source
from rl_lab.runtime.folder import read_config, write_config

pytestmark = pytest.mark.usefixtures("here")

LEAVES_A_TRACE = "import pathlib\npathlib.Path({trace!r}).touch()\n"
OWN_CODE = """
import os
import gymnasium
from rl_lab.models.policies import TanhPolicy

class Policy(TanhPolicy):
    pass

class Gate(gymnasium.Wrapper):
    def __init__(self, env, *, token: str = "open-sesame", fail: bool = False):
        super().__init__(env)
        assert token == "open-sesame" and os.environ.get("GATE_WORD", "swordfish") == "swordfish"
        self.token, self.steps = token, [] if fail else None

    def step(self, action):
        if self.steps is not None:
            self.steps.append(action)
            if len(self.steps) > 10:
                raise ValueError(f"refused {self.token}")  # patented_formula
        return self.env.step(action)
"""
GATE = "+env.wrappers.gate._target_=gated.Gate"


@pytest.fixture
def project(here, monkeypatch):
    """Its module leaves the file `ran` when it is imported."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (here / "project").mkdir()
    (here / "project/gated.py").write_text(LEAVES_A_TRACE.format(trace=str(here / "ran")) + OWN_CODE)
    yield ["--config-dir", "project"]
    sys.modules.pop("gated", None)


def as_someone_else(monkeypatch):
    monkeypatch.setenv("RL_LAB_KEY", "someone else")
    monkeypatch.setattr(sys, "path", [path for path in sys.path if not path.startswith(str(Path.cwd()))])
    sys.modules.pop("gated", None)
    Path("ran").unlink(missing_ok=True)


def test_someone_elses_code_runs_only_once_it_is_trusted(project, monkeypatch):
    settings = GATE, "model.policy._target_=gated.Policy", "steps=20"
    train([*project, *tiny(*settings, "hydra.run.dir=run")])
    as_someone_else(monkeypatch)
    before = contents("run")
    for command in (
        ["eval", "run"],
        ["export", "run"],
        ["resume", "run", "steps=40"],
        ["--config-path", "run"],
        tiny("init=run"),
        ["teacher=run"],
    ):
        with pytest.raises(UserError, match=r"(?s)gated\.(Policy|Gate).*--trust"):
            cli.run(command)
    for load in (load_policy, load_env):
        with pytest.raises(UserError, match="trust=True"):
            load("run")
    assert cli.run(["status", "run"]) == cli.run(["report", "run", "--out", "report"]) == 0
    assert not Path("ran").exists() and contents("run") == before

    assert cli.run(["eval", "run", "--trust"]) == cli.run(["eval", "run"]) == 0
    assert Path("ran").exists()


def test_ones_own_run_needs_no_flag_when_moved_but_does_when_altered(project, here):
    train([*project, *tiny(GATE, "steps=20", "hydra.run.dir=run")])
    shutil.rmtree("project")
    moved = shutil.move("run", here.parent / "moved")
    rl_lab("eval", moved, cwd=here.parent)
    (code := moved / "kept/code/gated.py").chmod(0o644)
    code.write_text(code.read_text() + "\nprint()\n")
    with pytest.raises(UserError, match="--trust"):
        load_env(moved)


@pytest.mark.parametrize("trust", [[], ["--trust"]])
def test_a_runs_files_answer_no_import_of_a_library(trust, here, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    run = train(tiny("steps=20", "hydra.run.dir=run"))
    as_someone_else(monkeypatch)
    for folder in (run, run / "kept/code", *([] if trust else [run / "more"])):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "optional_library.py").write_text("")
    origin = json.loads((run / "origin.json").read_text())
    (run / "origin.json").write_text(json.dumps(origin | {"cwd": str(run), "config_dirs": ["more"]}))
    assert cli.run(["eval", "run", *trust]) == 0
    with pytest.raises(ModuleNotFoundError):
        import optional_library  # noqa: F401


def test_a_searchs_files_answer_no_import_either(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    search = shutil.copytree(ROOT / "tests/formats/2-project/search", Path("search"))
    (search / "optional_library.py").write_text("")
    train(["--config-path", "search", "--config-name", "best", "steps=8"])
    with pytest.raises(ModuleNotFoundError):
        import optional_library  # noqa: F401


def test_someone_elses_run_does_not_reach_a_file_through_a_link(monkeypatch):
    run = train(tiny("steps=20", "hydra.run.dir=run"))
    (own := Path("notes.txt")).write_text("mine")
    (run / "train.log").unlink()
    (run / "train.log").symlink_to(own.absolute())
    as_someone_else(monkeypatch)
    for command in (["resume", "run", "steps=40"], ["--config-path", "run"]):
        with pytest.raises(UserError, match=r"(?s)the link train\.log.*--trust"):
            cli.run(command)
    assert own.read_text() == "mine"


@pytest.mark.parametrize(
    "node",
    [
        {"_target_": "os.system"},
        {"_target_": "rl_lab.app.api.train"},
        {"_target_": "rl_lab.app.runs.subprocesses.python"},
        {"_target_": "rl_lab.robots.sensor.ABC"},
        {"_target_": "rl_lab.robots.state.np.lib.npyio.os.system"},
        {"_target_": "rl_lab.robots.state:np.memmap"},
        {"_target_": "gymnasium.envs.registration.load_env_creator"},
        {
            "wrappers": [
                {"_target_": "gymnasium.wrappers.TransformReward", "func": {"_target_": "builtins.eval"}}
            ]
        },
        {"_target_": "rl_lab.envs.torchrl.make", "factory": "os.system"},
        {"id": "their_module:Pendulum-v1"},
        {"id": "rl_lab.app.gym:rl_lab/A1-v0"},
        {"name": "${oc.env:HOME}"},
    ],
)
def test_only_parts_may_be_named_without_trust(node):
    assert len(foreign_names({"env": node})) == 1


def test_our_parts_and_gymnasiums_need_no_trust():
    wrappers = ["gymnasium.wrappers.FrameStackObservation", "rl_lab.envs.wrappers.Degrade"]
    assert foreign_names([{"_target_": name} for name in wrappers]) == []
    for overrides in (
        ["experiment=sim2real"],
        ["experiment=push"],
        ["algorithm=mpc", "env=hopper", "logger=wandb"],
    ):
        composer = Composer()
        assert foreign_names(composer.resolve(composer.compose(overrides))) == []


def test_someone_elses_sweep_is_not_resumed_with_its_callbacks(only_written):
    train(["-m", *tiny("seed=0,1", "hydra.sweep.dir=sweep")])
    record = json.loads(Path("sweep/sweep.json").read_text())
    record["callbacks"] = {"own": {"_target_": "os.mkdir", "path": "ran"}}
    Path("sweep/sweep.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match=r"hydra\.callbacks\.own"):
        cli.run(["resume", "sweep"])
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("typed", "stored", "value"),
    [
        ("${oc.env:WORD}", "${oc.env:WORD}", "secret"),
        ("a-${oc.env:WORD,other}", "a-${oc.env:WORD}", "a-secret"),
        ("${oc.env:UNSET_WORD,other}", "other", "other"),
        ("${name}", "${oc.env:WORD}", "secret"),
        ("${oc.decode:${oc.env:SIZES}}", "${oc.decode:${oc.env:SIZES}}", [3, 4]),
        ("${oc.env:WORD}${oc.env:SIZES}", "${oc.env:RL_LAB_ENV_X}", "secret[3,4]"),
    ],
)
def test_a_stored_config_names_each_variable(typed, stored, value, monkeypatch):
    monkeypatch.setenv("WORD", "secret")
    monkeypatch.setenv("SIZES", "[3,4]")
    composer = Composer()
    config, values = composer.resolve_for_storing(
        composer.compose([f"+env.x='{typed}'", "name=${oc.env:WORD}"])
    )
    monkeypatch.setenv("WORD", "another")
    assert config["env"]["x"] == stored and "secret" not in str(config)
    assert reveal(config, values)["env"]["x"] == value


def test_variables_and_source_stay_on_the_machine_and_the_run_resumes(project, here, monkeypatch):
    private = ["+env.wrappers.gate.token=${oc.env:TOKEN}", "+hydra.job.env_set.GATE_WORD=swordfish"]
    logged = "logger=[wandb,tensorboard]", "logger.video_seconds=0", "name=n-${oc.env:TOKEN}"
    arguments = [*project, *tiny(GATE, *private, *logged, "steps=60", "hydra.run.dir=runs/run")]
    rl_lab(*arguments, env={"TOKEN": "open-sesame"})
    monkeypatch.setenv("TOKEN", "open-sesame")
    with pytest.raises(ValueError, match="refused"):
        train([*arguments, "+env.wrappers.gate.fail=true", "hydra.run.dir=runs/failed"])
    whole = train([*project, *tiny(GATE, "steps=80")])

    monkeypatch.delenv("TOKEN")
    monkeypatch.setenv("GATE_WORD", "another")
    assert cli.run(["resume", "runs/run", "steps=80"]) == 0
    assert_same_run(whole, "runs/run")
    assert cli.run(["export", "runs/run"]) == cli.run(["report", "runs"]) == 0
    monkeypatch.delenv("GATE_WORD")
    assert_same_run(whole, train(["--config-path", "runs/run", *project]))

    sent = {}
    for pattern in ("*/wandb", "*/tensorboard", "run/export", "report", "*/config.yaml", "*/origin.json"):
        for path in Path("runs").glob(pattern):
            sent |= contents(path) if path.is_dir() else {path: path.read_bytes()}
    records = [record for file in sent if file.suffix == ".wandb" for record in wandb_records(file)]
    assert any(record.HasField("artifact") for record in records)
    for secret in (b"open-sesame", b"swordfish", b"patented_formula"):
        assert [file for file, text in sent.items() if secret in text] == [], secret
    assert Path("runs/run/private.json").stat().st_mode & 0o077 == 0


def test_source_is_sent_when_asked_for(project):
    run = train(
        [*project, *tiny(GATE, "steps=20", "logger=wandb", "logger.video_seconds=0", "logger.code=true")]
    )
    [artifact] = run.glob("wandb/offline-*/policy")
    assert (artifact / "kept/code/gated.py").exists()
    load_env(artifact).close()


def test_an_earlier_releases_variable_is_hidden_and_still_used(monkeypatch):
    monkeypatch.setenv("LIMIT", "17")
    run = train(tiny("env.name=${oc.env:LIMIT}", "name=plain", "steps=20"))
    monkeypatch.delenv("LIMIT")
    config = read_config(run)
    write_config(run, config | {"env": config["env"] | {"name": "17"}})
    for name in ("private.json", ".marks"):
        (run / name).unlink()
    for name, old in (("config.yaml", "format 3"), ("origin.json", '"format": 3')):
        (run / name).write_text((run / name).read_text().replace(old, old.replace("3", "2")))
    assert read_config(run)["env"]["name"] == "${oc.env:LIMIT}"
    assert cli.run(["resume", str(run), "steps=40"]) == cli.run(["eval", str(run)]) == 0


def test_a_traceback_loses_its_lines_of_code():
    frame = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n'
    assert without_source(f"{frame}    g(x)\n    ^^^^\nKeyError: 3\n") == f"{frame}KeyError: 3\n"
