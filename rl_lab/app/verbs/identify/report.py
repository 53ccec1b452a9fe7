"""What `rl-lab identify` tells: its tables, identified.json and the figure."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.console import printable
from rl_lab.core.errors import listed
from rl_lab.data.logs.joints import JointLog
from rl_lab.robots.identification.checks import rms
from rl_lab.robots.identification.fit import Fit
from rl_lab.robots.identification.rig import QUANTITIES, Dynamics, columns, servos
from rl_lab.robots.robot import Robot


@dataclass(frozen=True)
class Outcome:
    """The log, the first of its rows that was not fitted, and three open-loop replays of all of it."""

    log: JointLog
    held_out: int
    fit: Fit
    before: np.ndarray
    after: np.ndarray
    in_training: np.ndarray

    def errors(self, reached: np.ndarray) -> np.ndarray:
        """Each joint's, on the held-out rows."""
        return rms((reached - self.log.position)[self.held_out :])

    def error(self, reached: np.ndarray) -> float:
        return float(rms(self.errors(reached)))


def rounded(values: Dynamics) -> Dynamics:
    """To four digits, so that the errors are those of the values as they are written."""
    joints = np.array([[float(f"{round(value, 9):.4g}") for value in row] for row in values.joints])
    return Dynamics(joints, round(values.delay, 5))


def unfitted_joints(joints: list[str], log: JointLog, moving: np.ndarray) -> list[str]:
    notes = []
    if absent := [name for name in joints if name not in log.joints]:
        notes.append(f"Not in the log, so not fitted, and taken to hold the rest pose: {listed(absent)}.")
    if still := np.array(log.joints)[~moving].tolist():
        notes.append(f"Not fitted, as they barely move in the log's first two thirds: {listed(still)}.")
    return notes


def excitation_table(robot: Robot, plan: JointLog) -> str:
    motor, own = servos(robot), columns(robot, plan.joints)
    speeds = np.abs(np.diff(plan.target, axis=0)).max(axis=0) / plan.interval
    numbers = (
        plan.target[0],
        plan.target.min(axis=0),
        plan.target.max(axis=0),
        speeds,
        motor.kp[own],
        motor.kd[own],
    )
    rows = [
        [name, *(f"{value:.3g}" for value in values)]
        for name, *values in zip(plan.joints, *numbers, strict=True)
    ]
    return _aligned([["joint", "start", "lowest", "highest", "top speed", "kp", "kd"], *rows])


def describe(outcome: Outcome, robot: Robot) -> str:
    fit, log = outcome.fit, outcome.log
    before, after = outcome.errors(outcome.before), outcome.errors(outcome.after)
    rows = [["joint", *QUANTITIES, "error before", "after"]]
    for joint, name in enumerate(log.joints):
        cells = zip(
            fit.values.joints[:, joint], fit.margins.joints[:, joint], fit.loose_joints[:, joint], strict=True
        )
        rows.append(
            [
                name,
                *(_cell(*each) for each in cells),
                f"{1e3 * before[joint]:.1f}",
                f"{1e3 * after[joint]:.1f}",
            ]
        )
    slides = robot.slides[columns(robot, log.joints)]
    unit = " or ".join(dict.fromkeys("mm" if each else "mrad" for each in slides))
    errors = [1e3 * outcome.error(each) for each in (outcome.before, outcome.after, outcome.in_training)]
    lines = [
        _aligned(rows),
        "Each ± is two standard errors, if the gains and the masses are right.",
        f"Delay in ms: {_cell(1e3 * fit.values.delay, 1e3 * fit.margins.delay, fit.loose_delay)}",
        f"RMS error on the last third, which was not fitted: {errors[0]:.1f} {unit} before, "
        f"{errors[1]:.1f} after, and {errors[2]:.1f} at training's step of {robot.physics.time_step:g} s.",
    ]
    if fit.loose_joints.any() or fit.loose_delay:
        lines.append(
            "The log does not pin down the values marked ?, so training varies them more. They need "
            "fast motion of several sizes, like the excitation that this command writes without data.path."
        )
    if not fit.converged:
        lines.append("Warning: the search had not settled when it ended. Check the gains.")
    if errors[1] >= errors[0]:
        lines.append("Warning: the fit is no better than the robot's own values. Keep those.")
    return "\n".join(lines)


def record(outcome: Outcome, robot: Robot, time_step: float) -> dict[str, Any]:
    fit, names = outcome.fit, outcome.log.joints
    motor, own = servos(robot), columns(robot, names)

    def by_joint(table: np.ndarray) -> dict[str, dict[str, float | None]]:
        known = table.astype(object)
        known[np.isinf(table)] = None
        return {
            name: dict(zip(QUANTITIES, column, strict=True))
            for name, column in zip(names, known.T, strict=True)
        }

    loose = [f"joints.{names[joint]}.{QUANTITIES[row]}" for joint, row in np.argwhere(fit.loose_joints.T)]
    if fit.loose_delay:
        loose.append("delay")
    margins = rounded(fit.margins)
    return {
        "joints": by_joint(fit.values.joints),
        "delay": fit.values.delay,
        "error_before": outcome.error(outcome.before),
        "error_after": outcome.error(outcome.after),
        "margins": {"joints": by_joint(margins.joints), "delay": margins.delay},
        "not_pinned_down": loose,
        "kp": dict(zip(names, motor.kp[own].tolist(), strict=True)),
        "kd": dict(zip(names, motor.kd[own].tolist(), strict=True)),
        "time_step": time_step,
    }


def draw(outcome: Outcome, robot: Robot, stem: Path) -> None:
    """A row for each joint: both replays over the log, and their errors."""
    from rl_lab.results.figures import canvas  # Here, as it needs an extra.

    log, slides = outcome.log, robot.slides[columns(robot, outcome.log.joints)]
    replays = {"before the fit": (outcome.before, "C1"), "after": (outcome.after, "C0")}

    def fill(figure: Any) -> None:
        figure.set_figheight(0.5 + 0.9 * len(log.joints))
        panels = figure.subplots(len(log.joints), 2, sharex=True, squeeze=False, width_ratios=(3, 2))
        handles = {}
        for joint, (positions, errors) in enumerate(panels):
            measured, unit = log.position[:, joint], "m" if slides[joint] else "rad"
            [handles["log"]] = positions.plot(log.time, measured, color="black", linewidth=1.6)
            for label, (reached, colour) in replays.items():
                [handles[label]] = positions.plot(log.time, reached[:, joint], color=colour, linewidth=0.6)
                errors.plot(log.time, reached[:, joint] - measured, color=colour, linewidth=0.6)
            positions.set_title(f"{printable(log.joints[joint])} ({unit})", loc="left")
            errors.set_title(f"error ({unit})", loc="left")
            for axes in (positions, errors):
                span = log.time[outcome.held_out], log.time[-1]
                handles["not fitted"] = axes.axvspan(*span, color=canvas.GREY, alpha=0.15, linewidth=0)
        for axes in panels[-1]:
            axes.set_xlabel("time (s)")
        canvas.legend(figure, handles)

    canvas.save(fill, stem)


def _cell(value: float, margin: float, loose: bool) -> str:
    if np.isinf(margin):
        return f"{value:.3g} ?"
    return f"{value:.3g} ± {margin:.1g}{' ?' if loose else ''}"


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(printable(line.rstrip()) for line in lines)
