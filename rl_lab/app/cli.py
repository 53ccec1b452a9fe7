"""The `rl-lab` executable."""

import importlib
import sys
from collections.abc import Sequence
from importlib import metadata

from rl_lab.app.console import exit_code
from rl_lab.app.runs.trust import TRUST, trusting
from rl_lab.app.verbs import VERBS


def main() -> None:
    sys.exit(exit_code(lambda: run(sys.argv[1:])))


def run(argv: Sequence[str]) -> int:
    trust, argv = TRUST in argv, [word for word in argv if word != TRUST]
    verb, words = (argv[0], argv[1:]) if argv and argv[0] in VERBS else ("train", argv)
    if verb == "train" and "--version" in words:
        print("rl-lab", metadata.version("rl-lab"))
        return 0
    with trusting(trust):
        return importlib.import_module(f"rl_lab.app.verbs.{VERBS[verb].module}").main(words)
