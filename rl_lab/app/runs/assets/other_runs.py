"""A small copy of a run, without its replay: what another run keeps of it, or W&B is sent."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from rl_lab.app.runs.assets.inputs import kept_assets
from rl_lab.app.runs.load import model_starts, open_source
from rl_lab.app.runs.origin import Origin
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.digests import files_in
from rl_lab.runtime.folder import BEST, KEPT, KEPT_CODE, read_config, write_config


def copy_as_input(name: str, run: Path, copy: Path) -> None:
    """With as much of its checkpoint as a `teacher`, an `init` or a `model` is used for."""
    _, state, codec = open_source(run, describe_env=name != "model")
    kept = _policy(state) | {"codec": codec.state_dict()}
    if name != "teacher" and "training" in state:
        agent = state["training"]["agent"]
        networks = {key: agent[key] for key in ("learner", "fitted") if key in agent}
        if "trainer" in agent:
            networks["trainer"] = {"model": agent["trainer"]["model"]}
        if name == "model":
            networks["replay"] = {"starts": model_starts(run, state)}
        kept["training"] = {"agent": networks}
    Checkpoints(copy).save_latest(kept)
    _copy_records(run, copy, code=True, private=True)


def copy_for_upload(run: Path, copy: Path, code: bool) -> None:
    """A folder that `load_policy`, `eval` and `export` take for a run's. It has no log and no variables."""
    copy.mkdir(parents=True, exist_ok=True)
    Checkpoints(copy).save_latest(_policy(Checkpoints(run).load("latest")))
    _copy_files(run, BEST, copy)
    for asset in kept_assets(run, read_config(run)).values():
        if asset.name == "model":
            _copy_files(run, f"{KEPT}/model/checkpoints", copy)
            _copy_records(asset.folder, copy / KEPT / "model", code, private=False)
        elif asset.key[0] == "env":
            _copy_files(run, f"{KEPT}/{asset.name}", copy)
    _copy_records(run, copy, code, private=False)


def _policy(state: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in state.items() if name != "training"}


def _copy_records(run: Path, copy: Path, code: bool, private: bool) -> None:
    origin = Origin.read(run)
    write_config(copy, read_config(run))
    if code:
        _copy_files(run, KEPT_CODE, copy)
    if private:
        origin.write(copy)
    else:
        dataclasses.replace(origin, values={}, environment={}).write(copy)
    if origin.trusted:
        Origin.read(copy).mark()


def _copy_files(run: Path, name: str, copy: Path) -> None:
    """The file or the folder `name`."""
    files = [Path(name)] if (run / name).is_file() else [name / file for file in files_in(run / name)]
    for file in files:
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(run / file, copy / file)
