"""The manual's commands and programs run, shortened; its links lead somewhere; its reference is current."""

import importlib.util
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from lab_kit import ROOT

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs import preflight
from rl_lab.app.runs.execute import execute_here

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TINY = {"steps": "30", "eval.episodes": "1", "env.max_episode_steps": "10", "compile": "false"}
TINY_SEARCH = {
    "hydra.sweeper.n_trials": "2",
    "hydra.sweeper.final.trials": "1",
    "hydra.sweeper.final.seeds": "1",
}
TINY_FIT = {"algorithm.warmup_steps": "20", "algorithm.fit.max_updates": "1"}
TINY_RESUME = {"steps": "40", "hydra.sweeper.n_trials": "3"}
VERBS = ("inspect", "identify", "resume", "status", "eval", "play", "report", "export", "dashboard")


def shortened(words):
    """The same command at a tiny size."""
    if words and words[0] in VERBS:
        return shortened_verb(words)
    flags = [word for word in words if "=" not in word]
    keys = dict(word.split("=", 1) for word in words if "=" in word) | TINY
    if "steps=0" in words:
        keys |= {"steps": "0", "data.updates": "2"}
    if "," in keys.get("seed", ""):
        keys["seed"] = "0"
    if "search" in keys:
        keys |= TINY_SEARCH
    if keys.get("experiment") == "fit_model":
        keys |= TINY_FIT
    elif "experiment" in keys:
        keys["env.num_envs"] = "2"
    return [*(f"{key}={value}" for key, value in keys.items()), *flags]


def shortened_verb(words):
    if words[0] == "play":
        return [*words, "--port", "0"]
    if words[0] == "eval":
        return [*(word for word in words if not word.startswith("eval.episodes=")), "eval.episodes=1"]
    keys = [word.partition("=")[0] for word in words]
    return [
        f"{key}={TINY_RESUME[key]}" if key in TINY_RESUME else word
        for key, word in zip(keys, words, strict=True)
    ]


@pytest.fixture
def quick(here, monkeypatch):
    """Jobs run in this process, whatever the launcher: other tests have the launchers."""
    (here / "examples").symlink_to(ROOT / "examples")
    train = rl_lab.train
    monkeypatch.setattr(rl_lab, "train", lambda words: train(shortened(words)))
    monkeypatch.setattr("rl_lab.app.hydra.launchers.Launcher.require_installed", lambda _: None)
    monkeypatch.setattr(
        "rl_lab.app.sweeps.sweep.Sweep._launch", lambda _, jobs: list(map(execute_here, jobs))
    )
    monkeypatch.setattr("rl_lab.app.verbs.play.page.Page.run", lambda page: page.session.step())
    for module in ("grid", "search"):
        monkeypatch.setattr(
            f"rl_lab.app.sweeps.{module}.check_all", lambda jobs, elsewhere: preflight.check(jobs[0])
        )


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def run_command(program, words, monkeypatch):
    """Run ours. Of a benchmark or another script, check only that it exists."""
    if program in ("rl-lab", "scripts/run"):
        assert cli.run(shortened(words)) == 0, words
    elif program == "python" and words[0].startswith("examples/"):
        monkeypatch.setattr(sys, "argv", words)
        monkeypatch.syspath_prepend((ROOT / words[0]).parent)
        runpy.run_path(words[0], run_name="__main__")
    elif "/" in (script := words[0] if program == "python" else program):
        assert (ROOT / script).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_and_programs_run(page, quick, monkeypatch):
    for language, block in re.findall(r"^ *```(\w*)\n(.*?)```", page.read_text(), re.MULTILINE | re.DOTALL):
        if named := re.match(r"# (\S+\.(py|yaml))\n", block):
            save(Path(named[1]), block)
        elif block.startswith("# @package _global_"):
            save(Path("mine/experiment/example.yaml"), block)
            run_command("rl-lab", ["--config-dir", "mine", "experiment=example"], monkeypatch)
        elif language == "python":
            exec(block, {})
        elif language == "sh":
            for line in block.replace("\\\n", "").splitlines():
                program, *words = shlex.split(line, comments=True)
                run_command(program, words, monkeypatch)
        else:
            assert not re.search(r"^rl-lab ", block, re.MULTILINE), "Mark it as sh, so that it is run."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_scripts_and_experiments_that_a_page_names_exist(page):
    text = page.read_text()
    for script in re.findall(r"\b(?:benchmarks|scripts)/[\w.]*\w", text):
        assert (ROOT / script).is_file()
    packaged = {path.stem for path in ROOT.glob("conf/**/experiment/*.yaml")}
    for name in re.findall(r"`experiment=([a-z_0-9]+)", text):
        assert name in packaged


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_reference_is_current():
    spec = importlib.util.spec_from_file_location("write_reference", ROOT / "scripts/write_reference.py")
    spec.loader.exec_module(writer := importlib.util.module_from_spec(spec))
    assert writer.PAGE.read_text() == writer.page(), "Run: python scripts/write_reference.py"
