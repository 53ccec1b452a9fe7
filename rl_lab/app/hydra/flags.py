"""Hydra's command-line flags, and those of them that only print something."""

import argparse
from collections.abc import Sequence
from pathlib import Path

# Internal: @hydra.main, the public way to these flags, reads sys.argv and exits on an error.
from hydra._internal.utils import get_args_parser

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.errors import explained
from rl_lab.core.errors import UserError


def parse_flags(argv: Sequence[str]) -> argparse.Namespace:
    def refuse(message: str) -> None:
        raise UserError(f"{message}. Settings are written KEY=VALUE; see rl-lab --help.")

    parser = argparse.ArgumentParser(parents=[get_args_parser()], add_help=False, conflict_handler="resolve")
    parser.add_argument("--config-dir", "-cd", action="append", default=[])  # Hydra keeps only the last.
    parser.error = refuse  # type: ignore[method-assign, assignment]
    return parser.parse_intermixed_args(argv)


def composer_for(flags: argparse.Namespace) -> Composer:
    if flags.experimental_rerun:
        raise UserError("--experimental-rerun is not supported. Use: rl-lab resume DIR")
    folders = [Path(folder) for folder in (flags.config_path, *reversed(flags.config_dir)) if folder]
    return Composer(folders, flags.config_name)


def show(composer: Composer, flags: argparse.Namespace) -> bool:
    """Print what a flag such as --help or --cfg asks for. False if none does."""
    name, overrides = composer.config_name, flags.overrides
    with explained(composer.config_loader):
        if flags.help:
            composer.app_help(name, get_args_parser(), flags)
        elif flags.hydra_help:
            composer.hydra_help(name, get_args_parser(), flags)
        elif flags.cfg:
            composer.compose(overrides)
            composer.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
        elif flags.shell_completion:
            composer.shell_completion(name, overrides)
        elif flags.info:
            composer.show_info(flags.info, name, overrides)
        else:
            return False
    return True
