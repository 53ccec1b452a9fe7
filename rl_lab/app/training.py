"""`rl-lab` with no verb, and `rl_lab.train`: Hydra's arguments in, a run or a sweep out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig

from rl_lab.app import single, sweep
from rl_lab.app.composer import Composer
from rl_lab.core.errors import UserError, import_extra


def train(overrides: Sequence[str] = ()) -> Path:
    """Train as `rl-lab` would with these arguments, and return the run's folder, or the sweep's.

    Raises what the run raises. Interrupted, it saves first.
    """
    if isinstance(overrides, str):
        raise UserError(f"Give the overrides as a list, such as {overrides.split()}.")
    arguments = argument_parser().parse_intermixed_args(overrides)
    return launch(composer_for(arguments), arguments.overrides, arguments.multirun)


def argument_parser() -> argparse.ArgumentParser:
    def refuse(message: str) -> None:
        raise UserError(f"{message}. Settings are written KEY=VALUE; see rl-lab --help.")

    parser = get_args_parser()
    parser.error = refuse  # type: ignore[method-assign, assignment]
    return parser


def composer_for(arguments: argparse.Namespace) -> Composer:
    if arguments.experimental_rerun:
        raise UserError("--experimental-rerun is not supported. Use: rl-lab resume DIR")
    folders = [Path(folder) for folder in (arguments.config_path, arguments.config_dir) if folder]
    return Composer(folders, arguments.config_name)


def launch(composer: Composer, overrides: Sequence[str], multirun: bool) -> Path:
    composer.announce_replacements()
    master = compose_first(composer, overrides)
    if not multirun and master.hydra.mode != RunMode.MULTIRUN:
        for override in filter(Override.is_sweep_override, composer.parse(overrides)):
            raise UserError(
                f"{override.input_line}: to sweep over these values, add -m. A list is written [a,b]."
            )
        return single.start(composer, master)
    sweeper = master.hydra.sweeper._target_
    if sweeper.endswith(".BasicSweeper"):
        return sweep.start(composer, master, overrides)
    if sweeper.endswith(".OptunaSweeper"):
        search = import_extra("rl_lab.app.search", "sweeps")
        return search.start(composer, master, overrides, sweep.open_sweep(composer, master))
    raise UserError(f"{sweeper} is not supported. Use hydra/sweeper=basic or optuna.")


def compose_first(composer: Composer, overrides: Sequence[str]) -> DictConfig:
    """With the first value of each swept key. Hydra would use the defaults, which may lack the other keys."""
    first = []
    for override in composer.parse(overrides):
        if not override.is_sweep_override():
            first.append(str(override.input_line))
        elif override.is_hydra_override():
            raise UserError(f"{override.input_line}: Hydra's own settings cannot be swept. Give one value.")
        elif override.is_discrete_sweep() and (value := next(override.sweep_string_iterator(), None)):
            first.append(f"{override.get_key_element()}={value}")
    return composer.compose(first)
