"""The manual's commands and programs run, shortened; its links lead somewhere; its reference is current."""

import importlib.util
import re
import runpy
import shlex
import sys

import pytest
from lab_kit import ROOT

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs import preflight
from rl_lab.app.runs.execute import execute_here

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHORT = ["steps=30", "eval.episodes=1", "env.max_episode_steps=10", "compile=false"]
VERBS = {verb: [] for verb in ("inspect", "resume", "status", "report", "export", "dashboard")}
VERBS["eval"] = ["eval.episodes=1"]


def shortened(words):
    if words and words[0] in VERBS:
        words = [word for word in words if not word.startswith("eval.episodes=")]
        return [re.sub(r"^(steps|.*n_trials)=.*", shorter, word) for word in words] + VERBS[words[0]]
    flags = [word for word in words if "=" not in word]
    keys = dict(word.split("=", 1) for word in [*words, *SHORT] if "=" in word)
    if "experiment" in keys or "search" in keys:
        keys["seed"] = "0"
    if "search" in keys:
        keys["hydra.sweeper.n_trials"] = "2"
        keys["hydra.sweeper.final.trials"] = keys["hydra.sweeper.final.seeds"] = "1"
    return [*(f"{key}={value}" for key, value in keys.items()), *flags]


def shorter(match):
    return f"{match[1]}={40 if match[1] == 'steps' else 3}"


@pytest.fixture
def quick(here, monkeypatch):
    """Jobs run in this process, whatever the launcher: other tests have the launchers."""
    (here / "examples").symlink_to(ROOT / "examples")
    train = rl_lab.train
    fitted = ["algorithm.warmup_steps=20", "algorithm.fit.max_updates=1"]
    monkeypatch.setattr(
        rl_lab, "train", lambda words: train(shortened(words) + fitted * ("fit_model" in words[0]))
    )
    monkeypatch.setattr("rl_lab.app.hydra.launchers.Launcher.require_installed", lambda _: None)
    monkeypatch.setattr(
        "rl_lab.app.sweeps.sweep.Sweep._launch", lambda _, jobs: list(map(execute_here, jobs))
    )
    for module in ("grid", "search"):
        monkeypatch.setattr(
            f"rl_lab.app.sweeps.{module}.check_all", lambda jobs, elsewhere: preflight.check(jobs[0])
        )


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words for words in lines if words and "--window" not in words]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_and_programs_run(page, quick, monkeypatch):
    for language, block in re.findall(r"^ *```(\w+)\n(.*?)```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(block, {})
        for program, *words in commands(block) if language in ("sh", "bash") else ():
            if program in ("rl-lab", "scripts/run"):
                assert cli.run(shortened(words)) == 0, words
            elif program == "python" and words[0].startswith("examples/"):
                monkeypatch.setattr(sys, "argv", words)
                monkeypatch.syspath_prepend(ROOT / words[0].rpartition("/")[0])
                runpy.run_path(words[0], run_name="__main__")
            elif "/" in (script := words[0] if program == "python" else program):
                assert (ROOT / script).is_file()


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
