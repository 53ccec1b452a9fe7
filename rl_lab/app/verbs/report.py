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
        "words",
        nargs="+",
        metavar="DIR",
        help="a run, a sweep, or a folder of them; then any KEY=VALUE, as for eval, to change the task",
    )
    parser.add_argument(
        "--task-of",
        action="append",
        default=[],
        type=Path,
        metavar="RUN",
        help="evaluate every policy of RUN's env again, on RUN's task; once for each env",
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
        metavar="KEY",
        help="a logged metric to rank by, such as eval/success_rate; default: the return, or a search's own",
    )
    parser.add_argument("--minimize", action="store_true", help="lower is better, as for an error")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write here instead")
    options = parser.parse_intermixed_args(argv)
    # A sweep's folder may have "=" in its name.
    overrides = [word for word in options.words if _is_override(word)]
    folders = [Path(word) for word in options.words if not _is_override(word)]
    if not folders:
        raise UserError(f"{overrides[0]}: there is no such folder. Give DIR, and then any KEY=VALUE.")

    from rl_lab.results.comparison import compare
    from rl_lab.results.records import chosen_metric
    from rl_lab.results.report import write_report

    metric, rejudge = chosen_metric(folders[0], options.metric, options.minimize), None
    if overrides or options.task_of:
        # It imports PyTorch, which a plain report does without.
        from rl_lab.app.runs.rejudge import Rejudging

        rejudge = Rejudging(folders, options.task_of, overrides, metric)
    comparison = compare(folders, _target(options.target), metric, rejudge)
    if rejudge:
        rejudge.require_all_used()
    folder = options.out or folders[0] / "report"
    title = ", ".join(each.resolve().name for each in folders)
    for section in write_report(comparison, title, folder, ["rl-lab", "report", *argv]):
        if section.verdict:
            print(f"{section.title}:", "\n  ".join([*section.verdict, *section.cautions]))
    if uncounted := sum(not record.finished for record in comparison.records):
        print(f"Not counted: {uncounted} of {len(comparison.records)} runs. The report lists them.")
    print(f"Open {folder / 'index.html'}")
    return 0


def _is_override(word: str) -> bool:
    return ("=" in word or word.startswith("~env")) and not Path(word).is_dir()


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
