"""A verb's folder: what is replaced, what is kept, and what is refused before any work."""

import contextlib
import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

from rl_lab.core.errors import UserError
from rl_lab.results.outputs import OutputFolder


def write(folder, files, verb="report"):
    with OutputFolder(folder, verb, files).staged() as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def held(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".json")
    return {str(file.relative_to(folder)): file.read_text() for file in files}


@contextlib.contextmanager
def disk_with_room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_its_own_files_are_replaced_or_removed_and_all_others_stay(tmp_path):
    write(tmp_path, {"index.html": "1", "figures/stale.png": "1", "figures/retouched.png": "1"})
    write(tmp_path, {"episodes.csv": "another verb's"}, "eval")
    (tmp_path / "figures/a.png").write_text("mine")
    (tmp_path / "figures/retouched.png").write_text("mine")
    write(tmp_path, {"index.html": "2"})
    assert held(tmp_path) == {
        "index.html": "2",
        "episodes.csv": "another verb's",
        "figures/a.png": "mine",
        "figures/retouched.png": "mine",
    }


@pytest.mark.parametrize("kind", ["own", "edited", "link", "folder"])
def test_a_users_file_in_the_way_is_refused_until_it_is_moved(tmp_path, kind):
    page = tmp_path / "out/index.html"
    write(page.parent, {"index.html" if kind == "edited" else "other": "1"})
    make = {"link": lambda: page.symlink_to("other"), "folder": page.mkdir}
    make.get(kind, lambda: page.write_text("mine"))()
    before = held(tmp_path)
    with pytest.raises(UserError, match=r"holds index\.html, which `rl-lab report` did not write.*Move it"):
        OutputFolder(page.parent, "report", ["index.html"])
    assert held(tmp_path) == before
    page.rename(tmp_path / "mine")
    write(page.parent, {"index.html": "2"})
    assert page.read_text() == "2"


def test_a_file_that_appears_during_the_work_is_kept_too(tmp_path):
    output = OutputFolder(tmp_path, "report", ["a"])
    (tmp_path / "a").write_text("mine")
    with pytest.raises(UserError, match="did not write"), output.staged() as staging:
        (staging / "a").write_text("1")
    assert held(tmp_path) == {"a": "mine"}


def test_an_interruption_among_the_moves_leaves_nothing_to_refuse(tmp_path, monkeypatch):
    def move_one(source, to):
        source.rename(to)
        raise KeyboardInterrupt

    write(tmp_path, {"a": "1", "b": "1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", move_one)
        write(tmp_path, {"a": "2", "b": "2"})
    assert sorted(held(tmp_path).values()) == ["1", "2"]
    write(tmp_path, {"a": "3"})
    assert held(tmp_path) == {"a": "3"}


def test_a_full_disk_is_found_before_the_work_and_one_that_fills_loses_nothing(tmp_path):
    write(tmp_path, {"a": "1", "b": "1"})
    with pytest.raises(UserError, match=r"cannot be written: File too large.*--out"), disk_with_room_for(0):
        OutputFolder(tmp_path / "new", "report", ["a"])
    with pytest.raises(UserError, match="cannot be written"), disk_with_room_for(100_000):
        write(tmp_path, {"a": "2", "b": "2" * 200_000})
    assert held(tmp_path) == {"a": "1", "b": "1"}
    assert sorted(file.name for file in tmp_path.iterdir()) == [".rl-lab-report.json", "a", "b"]


def test_a_read_only_folder_or_a_file_in_its_place_is_refused(tmp_path):
    (tmp_path / "figures").touch()
    with pytest.raises(UserError, match="figures cannot be written: Not a directory"):
        OutputFolder(tmp_path, "report", ["figures/a.png"])
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as run, pytest.raises(UserError, match="Permission denied"):
        Path(run).chmod(0o555)
        os.seteuid(user or 65534)  # Root may write anywhere.
        try:
            OutputFolder(Path(run, "eval"), "eval", ["summary.csv"])
        finally:
            os.seteuid(user)
