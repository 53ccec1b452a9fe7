"""`rl-lab report DIR...`: compare the runs below some folders."""

import argparse
import math
import re
from pathlib import Path

from rl_lab.core.errors import UserError

AXES = {"steps": "step", "cpu": "time/cpu_seconds", "wall": "time/time_elapsed"}
WIDTHS = {"column": "3.25in", "page": "7in"}
PER_INCH = {"in": 1.0, "cm": 2.54, "mm": 25.4, "pt": 72.27}
MIN_WIDTH, MAX_WIDTH = 2.5, 12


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
    naming = parser.add_mutually_exclusive_group()
    naming.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="GROUP[=LABEL]",
        help="rename a group, as in sac=SAC; groups come in the order of these",
    )
    naming.add_argument("--labels", type=Path, metavar="FILE", help="the same, as YAML lines of GROUP: LABEL")
    parser.add_argument(
        "--curve",
        action="append",
        default=[],
        metavar="KEY",
        help="draw a logged metric, such as train/critic_loss",
    )
    parser.add_argument("--x-axis", choices=AXES, help="draw curves against steps, CPU time or wall time")
    parser.add_argument(
        "--width",
        default="page",
        help="of the figures: column (3.25in), page (7in), or a length such as 8.5cm",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write here instead")
    options = parser.parse_intermixed_args(argv)
    # A sweep's folder may have "=" in its name.
    overrides = [word for word in options.words if _is_override(word)]
    folders = [Path(word) for word in options.words if not _is_override(word)]
    if not folders:
        raise UserError(f"{overrides[0]}: there is no such folder. Give DIR, and then any KEY=VALUE.")
    if (overrides or options.task_of) and (options.curve or options.x_axis):
        raise UserError(
            "--curve and --x-axis: a report that evaluates the final policies again has no curves. "
            "Leave them out, or else --task-of and any KEY=VALUE."
        )
    width = _inches(options.width)

    from rl_lab.results.comparison import compare
    from rl_lab.results.latex import unsettable
    from rl_lab.results.records import chosen_metric
    from rl_lab.results.report import Drawing, write_report

    metric, rejudge = chosen_metric(folders[0], options.metric, options.minimize), None
    if overrides or options.task_of:
        # It imports PyTorch, which a plain report does without.
        from rl_lab.app.runs.rejudge import Rejudging

        rejudge = Rejudging(folders, options.task_of, overrides, metric)
    comparison = compare(folders, _target(options.target), metric, rejudge, options.labels or options.label)
    if rejudge:
        rejudge.require_all_used()
    folder = options.out or folders[0] / "report"
    title = ", ".join(each.resolve().name for each in folders)
    drawing = Drawing(width, AXES.get(options.x_axis), list(dict.fromkeys(options.curve)))
    for section in write_report(comparison, title, folder, ["rl-lab", "report", *argv], drawing):
        if section.verdict:
            print(f"{section.title}:", "\n  ".join([*section.verdict, *section.cautions]))
    if uncounted := sum(not record.finished for record in comparison.records):
        print(f"Not counted: {uncounted} of {len(comparison.records)} runs. The report lists them.")
    labels = "".join(env.name + group.label for env in comparison.envs for group in env.groups)
    if lost := [letter for letter in sorted(unsettable(labels)) if letter.isprintable()]:
        print(
            f"pdflatex cannot set {' '.join(lost)}, so the .tex files give code points, and the figures may "
            "show boxes. --label renames a group."
        )
    print(f"Open {folder / 'index.html'}")
    return 0


def _is_override(word: str) -> bool:
    return ("=" in word or word.startswith("~env")) and not Path(word).is_dir()


def _inches(width: str) -> float:
    length = re.fullmatch(r"(\d+\.?\d*) *(in|cm|mm|pt)?", WIDTHS.get(width, width))
    inches = float(length[1]) / PER_INCH[length[2] or "in"] if length else math.nan
    if not MIN_WIDTH <= inches <= MAX_WIDTH:
        raise UserError(
            f"--width {width}: give column, page, or a length from {MIN_WIDTH}in to {MAX_WIDTH}in, "
            "such as 8.5cm or 241pt."
        )
    return inches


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
