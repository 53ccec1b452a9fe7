"""`rl-lab report DIR...`: compare the runs below some folders."""

import argparse
import math
from pathlib import Path

from rl_lab.core.errors import UserError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab report", description="Write report/index.html, its figures and its tables into the first DIR."
    )
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="a run, a sweep, or a folder of them"
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="[ENV=]VALUE",
        help="the value to reach, once or for each env; default: 90%% of the way to the best group's",
    )
    parser.add_argument(
        "--metric",
        default="eval/mean_reward",
        metavar="KEY",
        help="the logged metric to rank by, such as eval/success_rate; default: the return",
    )
    parser.add_argument("--minimize", action="store_true", help="lower is better, as for an error")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write here instead")
    options = parser.parse_intermixed_args(argv)

    from rl_lab.results.comparison import compare
    from rl_lab.results.records import Metric
    from rl_lab.results.report import write_report

    comparison = compare(options.folders, _target(options.target), Metric(options.metric, options.minimize))
    folder = options.out or options.folders[0] / "report"
    for section in write_report(comparison, ", ".join(f.resolve().name for f in options.folders), folder):
        if section.verdict:
            print(f"{section.title}:", "\n  ".join([*section.verdict, *section.cautions]))
    if uncounted := sum(not record.finished for record in comparison.records):
        print(f"Not counted: {uncounted} of {len(comparison.records)} runs. The report lists them.")
    print(f"Open {folder / 'index.html'}")
    return 0


def _target(arguments: list[str]) -> float | dict[str, float]:
    targets = {}
    for argument in arguments:
        env, _, text = argument.rpartition("=")
        try:
            targets[env] = float(text)
        except ValueError:
            targets[env] = math.nan
        if not math.isfinite(targets[env]) or ("" in targets and len(arguments) > 1):
            raise UserError(f"--target {argument}: give one number, or ENV=NUMBER for each env.")
    return targets.get("", targets)
