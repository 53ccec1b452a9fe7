"""Installed outside the checkout, rl-lab trains from any folder."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from lab_kit import ROOT, result, tiny
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def shipped(folder):
    return {
        file.relative_to(folder) for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"
    }


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_is_whole_and_trains(kind, tmp_path, here):
    source = tmp_path / "source"
    for name in ("rl_lab", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = shipped(source / "rl_lab") | {"conf" / file for file in shipped(source / "conf")}
    if kind == "wheel":
        call(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        (requirement,), commit = tmp_path.glob("*.whl"), None
    else:
        git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            call(*git, *arguments)
        requirement, commit = f"git+{source.as_uri()}", call(*git, "rev-parse", "HEAD")

    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    # The dependencies are borrowed. The checkout is not: only its own .pth file would bring it in.
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    call(home / "bin/python", *PIP[1:], "install", *OFFLINE, "--ignore-installed", requirement)
    shutil.rmtree(source)

    assert shipped(packages / "rl_lab") == expected
    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    call(home / "bin/rl-lab", *tiny("hydra.run.dir=run"), env=bare)
    assert (result("run")["status"], result("run")["git_commit"]) == ("finished", commit)


def test_the_lock_pins_every_requirement_and_names_no_source():
    lines = Path(ROOT, "requirements.lock").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", line) for line in lines)
    pins = dict(line.split("==") for line in lines)
    project = tomllib.loads(Path(ROOT, "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            if requirement.name != project["name"]:
                assert pins[canonicalize_name(requirement.name)] in requirement.specifier
