"""`rl-lab eval RUN --against LOG`: how well a run's model predicts a log."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.console import shorten
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.device import env_or_stand_in
from rl_lab.app.runs.eval_overrides import require_same_layout
from rl_lab.app.runs.load import TrainedPolicy, load_dynamics
from rl_lab.app.runs.origin import Origin
from rl_lab.core.errors import UserError
from rl_lab.core.settings import check
from rl_lab.data.logs.datasets import dataset_files, is_dataset
from rl_lab.data.logs.settings import DataSettings
from rl_lab.envs.codec.logs import LogCodec
from rl_lab.results.outputs import OutputFolder
from rl_lab.runtime.digests import file_digest, folder_digest
from rl_lab.runtime.folder import read_config, write_record
from rl_lab.world.validation import against_log

AGAINST = "model_against_log.json"
READING_KEYS = ("strict", "units", "resample", "joint_targets")


def compare_model(
    policy: TrainedPolicy, config: dict[str, Any], origin: Origin, options: argparse.Namespace
) -> None:
    model, file = load_dynamics(options.run).model, options.against.absolute()
    output = OutputFolder(options.out or options.run / "eval", "eval", [AGAINST], flag="against")
    is_own_log = _digest(file) == origin.kept.get("log")
    data = read_config(options.run)["data"] if is_own_log else {}
    settings = _log_settings(data, options.overrides) | {"path": str(file), "share": 0}
    with origin.restored(), env_or_stand_in(options.run, "latest", policy, config) as env:
        require_same_layout(policy.codec, env.codec, {})
        checked = DataSettings(**check(DataSettings, settings, "data"))
        log_codec = LogCodec(env.codec, env.vector.reward_scalers)
        log = log_codec.read(checked, np.random.default_rng(0), key="--against ")
    found = against_log(model, log, is_own_log and data.get("share") != 0)
    with output.staged() as staging:
        write_record(staging / AGAINST, {"log": file.name, "step": policy.step, **found})
    print(f"The log holds {log.summary()}")
    _show_errors(found)
    print(f"Written to {shorten(output.folder / AGAINST)}. `rl-lab report` draws it from RUN/eval.")


def _show_errors(found: dict[str, Any]) -> None:
    print("Root-mean-square error of the model (and of no change):")
    width = max(map(len, found["channels"]))
    print(" " * (width + 2), *(f"{horizon} ahead".rjust(22) for horizon in found["ahead"]))
    for index, name in enumerate(found["channels"]):
        cells = (
            f"{each['error'][index]:.3g} ({each['baseline'][index]:.3g})" for each in found["ahead"].values()
        )
        print(f"  {name:<{width}}", *(cell.rjust(22) for cell in cells))


def _digest(log: Path) -> str:
    """The one that a run would keep for it. Empty if it is no log."""
    if is_dataset(log):
        return folder_digest(log, dataset_files(log))
    return file_digest(log) if log.is_file() else ""


def _log_settings(data: dict[str, Any], overrides: list[str]) -> dict[str, Any]:
    """How to read a log: as the run read it, and then as the overrides say."""
    settings: dict[str, Any] = {key: data[key] for key in READING_KEYS if key in data}
    settings["columns"] = dict(data.get("columns") or {})
    for override in Composer().parse(overrides):
        key = override.key_or_group
        if key in [f"data.{name}" for name in READING_KEYS]:
            settings[key.removeprefix("data.")] = override.value()
        elif key.startswith("data.columns."):
            settings["columns"][key.removeprefix("data.columns.")] = override.value()
        else:
            taken = ", ".join(f"data.{name}" for name in ("columns.KEY", *READING_KEYS))
            raise UserError(f"{override.input_line}: --against takes only {taken}.")
    return settings
