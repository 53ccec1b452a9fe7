"""`rl-lab status`."""

import argparse
from pathlib import Path

from rl_lab.app.console import table
from rl_lab.core.errors import UserError
from rl_lab.results.runs import find_runs


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab status", description="State, step and return of each run below DIR."
    )
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = parser.parse_args(argv).folder
    if not (runs := find_runs(folder)):
        raise UserError(f"There are no runs below {folder}.")
    print(table(runs, folder))
    return 0
