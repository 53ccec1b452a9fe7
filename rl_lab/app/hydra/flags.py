"""Hydra's command-line flags, and those of them that only print something."""

import argparse
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.errors import explained
from rl_lab.core.errors import UserError

_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_COMPLETION_HELP = 'Tab completion for bash, zsh or fish, as in: eval "$(rl-lab -sc install=bash)"'


def parse_flags(argv: Sequence[str]) -> argparse.Namespace:
    def refuse(message: str) -> None:
        raise UserError(f"{message}. Settings are written KEY=VALUE; see rl-lab --help.")

    parser = _parser()
    parser.error = refuse  # type: ignore[method-assign, assignment]
    return parser.parse_intermixed_args(argv)


def _parser() -> argparse.ArgumentParser:
    """Hydra's flags. Its own parser cannot be built on Python 3.14, and keeps only one --config-dir."""
    parser = argparse.ArgumentParser("rl-lab", add_help=False)
    add = parser.add_argument
    add("overrides", nargs="*", help="Settings, as KEY=VALUE or GROUP=OPTION")
    add("--help", "-h", action="store_true", help="List the verbs, groups and main keys")
    add("--hydra-help", action="store_true", help="List these flags and Hydra's own groups")
    add("--version", action="version", version=f"rl-lab {metadata.version('rl-lab')}")
    add("--cfg", "-c", choices=["job", "hydra", "all"], help="Print a config: job, hydra or all")
    add("--resolve", action="store_true", help="With --cfg, resolve interpolations")
    add("--package", "-p", help="With --cfg, print only this part")
    add("--run", "-r", action="store_true", help="Train one run, which is the default")
    add("--multirun", "-m", action="store_true", help="Sweep over keys that are given as KEY=A,B")
    add("--shell-completion", "-sc", action="store_true", help=_COMPLETION_HELP)
    add("--config-path", "-cp", help="A folder to take the primary config from, such as a run's")
    add("--config-name", "-cn", help="The primary config's name, in place of config")
    add("--config-dir", "-cd", action="append", default=[], help="A folder of your own configs and code")
    add("--experimental-rerun", help="Not supported: use rl-lab resume")
    add("--info", "-i", nargs="?", const="all", choices=_TOPICS, help=f"Print one of: {', '.join(_TOPICS)}")
    return parser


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
            composer.app_help(name, _parser(), flags)
        elif flags.hydra_help:
            composer.hydra_help(name, _parser(), flags)
        elif flags.cfg:
            composer.compose(overrides)
            composer.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
        elif flags.shell_completion:
            _complete(composer, overrides)
        elif flags.info:
            composer.show_info(flags.info, name, overrides)
        else:
            return False
    return True


def _complete(composer: Composer, overrides: list[str]) -> None:
    from unittest import mock  # Imported here, as it is slow.

    # Internal: Hydra's completion reads the typed line with its own parser.
    with mock.patch("hydra._internal.utils.get_args_parser", _parser):
        composer.shell_completion(composer.config_name, overrides)
