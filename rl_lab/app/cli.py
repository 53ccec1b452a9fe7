"""The `rl-lab` executable."""

import importlib
import sys
from collections.abc import Sequence
from importlib import metadata

from rl_lab.app.console import exit_code
from rl_lab.app.verbs import VERBS
from rl_lab.results.runs import find_runs


def main() -> None:
    sys.exit(exit_code(lambda: run(sys.argv[1:])))


def run(argv: Sequence[str]) -> int:
    if argv and (verb := VERBS.get(argv[0])):
        return importlib.import_module(f"rl_lab.app.verbs.{verb.module}").main(list(argv[1:]))
    if "--version" in argv:
        print("rl-lab", metadata.version("rl-lab"))
        return 0
    return _hydra_app(argv)


def _hydra_app(argv: Sequence[str]) -> int:
    from rl_lab.app.mistakes import explained
    from rl_lab.app.training import argument_parser, composer_for, launch

    parser = argument_parser()
    arguments = parser.parse_intermixed_args(argv)
    composer = composer_for(arguments)
    name, overrides = composer.config_name, arguments.overrides
    with explained(composer.config_loader):
        if arguments.help:
            verbs = [
                f"  rl-lab {f'{word} {verb.arguments}':<24}{verb.purpose}" for word, verb in VERBS.items()
            ]
            print("rl-lab trains robots in simulation.\n")
            print(f"  rl-lab {'[KEY=VALUE...] [-m]':<24}train one run, or with -m a sweep", *verbs, sep="\n")
            composer.app_help(name, parser, arguments)
        elif arguments.hydra_help:
            composer.hydra_help(name, parser, arguments)
        elif arguments.cfg:
            composer.compose(overrides)
            composer.show_cfg(name, overrides, arguments.cfg, arguments.package, arguments.resolve)
        elif arguments.shell_completion:
            composer.shell_completion(name, overrides)
        elif arguments.info:
            composer.show_info(arguments.info, name, overrides)
    if (
        arguments.help
        or arguments.hydra_help
        or arguments.cfg
        or arguments.shell_completion
        or arguments.info
    ):
        return 0
    folder = launch(composer, overrides, arguments.multirun)
    return int(any(found.state != "finished" for found in find_runs(folder)))
