"""`rl-lab identify`: targets to play on a real robot, and then a simulator that is fitted to their log."""

import argparse
import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rl_lab.app.console import command, printable, shorten
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.naming import slug
from rl_lab.app.verbs.identify import report
from rl_lab.app.verbs.identify.configs import config_files, config_names
from rl_lab.app.verbs.identify.subject import Subject
from rl_lab.core.errors import UserError
from rl_lab.data.logs.joints import JointLog, read_joint_log
from rl_lab.results.outputs import OutputFolder
from rl_lab.robots.identification import checks
from rl_lab.robots.identification.excitation import RATE, SECONDS, design_excitation
from rl_lab.robots.identification.fit import fit
from rl_lab.robots.identification.rig import Dynamics, Rig

OUTPUTS = Path("outputs", "identify")
EXCITATION, RECORD, FIGURE = "excitation.csv", "identified.json", "identified"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab identify",
        description="Without data.path, write targets to play on the robot, with its base fixed. With "
        "data.path=LOG, fit each joint's armature, damping and friction, and the delay, and write "
        "env=identified.",
    )
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="the robot and its gains, as for training; data.path",
    )
    parser.add_argument(
        "--config-dir", "-cd", type=Path, action="append", default=[], metavar="DIR", help="your own configs"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"default: {OUTPUTS}/ROBOT")
    options = parser.parse_intermixed_args(argv)

    subject = Subject(Composer(options.config_dir[::-1]), options.overrides)
    folder = (options.out or OUTPUTS / slug(subject.robot.path.stem)).expanduser().absolute()
    if subject.data.path is None:
        _excite(subject, folder)
        print(f"Then fit:\n  {command('identify', *argv, 'data.path=LOG')}")
    else:
        _identify(subject, folder)
    return 0


def _excite(subject: Subject, folder: Path) -> None:
    outputs = OutputFolder(folder, "identify", [EXCITATION], flag="excitation")
    robot = subject.robot
    on_ground = robot.fixed_base and not subject.on_a_stand
    plan = design_excitation(robot, subject.joints, subject.time_step, on_ground)
    table = pd.DataFrame(plan.target, columns=[f"target.{name}" for name in plan.joints])
    table.insert(0, "time", plan.time)
    with outputs.staged() as staging:
        table.to_csv(staging / EXCITATION, index=False, float_format="%.6f")
    print(report.excitation_table(robot, plan))
    _say(*plan.notes, *subject.gain_notes())
    print(
        f"\nTargets for {SECONDS:g} s at {RATE} Hz: {shorten(folder / EXCITATION)}\n"
        "Fix the base upright, clear the space around the robot, and keep its emergency stop at hand.\n"
        "Move it slowly to the first row. Then, for each row, read the positions and send the targets.\n"
        "Log time, position.JOINT and target.JOINT."
    )


def _identify(subject: Subject, folder: Path) -> None:
    names = [RECORD, f"{FIGURE}.png", f"{FIGURE}.pdf", *config_names(subject)]
    outputs = OutputFolder(folder, "identify", names)
    with _about_the_log(subject):
        log = read_joint_log(Path(str(subject.data.path)), subject.joints, subject.data.columns)
        _say(*log.notes)
        _settle(subject, log.doubts)
        _settle(subject, checks.doubts_before_fit(subject.robot, log))
        held_out = 2 * len(log.time) // 3
        moving = checks.moving_joints(subject.robot, log[:held_out])
        _say(*subject.adopt_gains(log), *subject.adopt_speeds(log), *subject.gain_notes())
    robot = subject.robot
    _say(*report.unfitted_joints(subject.joints, log, moving))
    print(f"Fitting {moving.sum()} joints to the first {log.time[held_out] - log.time[0]:.1f} s.", flush=True)

    rig = Rig(robot, subject.time_step)
    fitted = fit(rig, log[:held_out], moving)
    fitted = replace(fitted, values=report.rounded(fitted.values))
    before, after = rig.replay(log, [Dynamics.of(robot, log.joints), fitted.values])
    with _about_the_log(subject):
        _settle(subject, checks.doubts_after_fit(rig, log, fitted.values, after))
    outcome = report.Outcome(
        log, held_out, fitted, before, after, _as_in_training(subject, log, fitted.values)
    )
    print(f"\n{report.describe(outcome, robot)}\n")

    with outputs.staged() as staging:
        record = report.record(outcome, robot, subject.time_step)
        (staging / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        for name, text in config_files(subject, log.joints, fitted).items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text, encoding="utf-8")
        try:
            report.draw(outcome, robot, staging / FIGURE)
            print(f"Figure: {shorten(folder / FIGURE)}.png")
        except UserError as error:
            print(f"No figure. {error}")
    print(f"Values: {shorten(folder / RECORD)}")
    if subject.on_a_stand:
        print("env=identified leaves out env.robot.fixed_base=true, as this robot stands on its own.")
    folders = [*reversed(subject.own_config_dirs()), folder]
    words = [word for each in dict.fromkeys(folders) for word in ("--config-dir", each)]
    print(f"Train on it, with any experiment:\n  {command(*words, 'env=identified')}")


def _as_in_training(subject: Subject, log: JointLog, values: Dynamics) -> np.ndarray:
    """Training takes longer physics steps, and rounds the delay to them."""
    step = subject.robot.physics.time_step
    rounded = replace(values, delay=step * round(values.delay / step))
    return Rig(subject.robot, step).replay(log, [rounded])[0]


@contextlib.contextmanager
def _about_the_log(subject: Subject) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"data.path={subject.data.path}: it cannot be read: {error.strerror}.") from None
    except UserError as error:
        raise UserError(f"data.path={subject.data.path}: {error}") from None


def _settle(subject: Subject, doubts: list[str]) -> None:
    if doubts and subject.data.strict:
        raise UserError(
            "\n".join([*map(printable, doubts), "To go on all the same, add +data.strict=false."])
        )
    _say(*(f"Going on, although {doubt}" for doubt in doubts))


def _say(*notes: str) -> None:
    for note in notes:
        print(printable(note))
