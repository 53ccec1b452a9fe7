"""What `rl-lab inspect` prints."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rl_lab.app.console import printable
from rl_lab.core.errors import listed
from rl_lab.envs.holding import SECONDS, UPRIGHT, Outcome
from rl_lab.physics import mechanics
from rl_lab.robots.robot import Robot

_COLUMNS = "joint kind lower upper rest travel torque speed damping friction armature carries kp kd"


def describe(robot: Robot) -> str:
    description = robot.description
    base = "fixed" if robot.fixed_base else "floating"
    lines = [
        printable(f"{description.name} ({robot.path})"),
        f"{robot.mass:.4g} kg, {robot.size:.3g} m across, {len(description.links)} links, "
        f"{len(description.movable)} movable joints, {len(robot.joints)} actuated.",
        printable(
            f"Its base, '{description.links[0].name}', is {base}, at a height of {robot.start[2]:.3g} m."
        ),
        "",
        *_joint_table(robot),
        "In rad, rad/s, N·m and kg·m²; m, m/s, N and kg for a slide. `carries` is the mass beyond it, in kg.",
    ]
    if description.source:
        lines += ["", *_on_the_scene(robot)]
    if description.notes:
        lines += [
            "",
            "Repaired or assumed in the file:",
            *(f"  {printable(note)}" for note in description.notes),
        ]
    guesses = [(key, _brief(guess.value), guess.reason) for key, guess in robot.guesses.items()]
    if guesses:
        lines += [
            "",
            "Guessed:",
            *(printable(f"  {key}={value}: {reason}.") for key, value, reason in guesses),
        ]
    return "\n".join(lines)


def verdict(robot: Robot, outcome: Outcome, position_control: bool) -> str:
    name = outcome.sagging[0] if outcome.sagging else max(outcome.errors, key=outcome.errors.__getitem__)
    off = (
        f"{outcome.errors[name]:.3f} {'m' if robot.slides[robot.joint_names.index(name)] else 'rad'} ({name})"
    )
    lines, advice = _on_holding(outcome, off) if robot.fixed_base else _on_standing(robot, outcome, off)
    for name, load in list(outcome.weak.items())[:4]:
        joint = robot.joint_names.index(name)
        lines.append(
            f"The motor of {name} is too weak: it needs {load:.3g} {'N' if robot.slides[joint] else 'N·m'}, "
            f"but has {robot.motor.max_torque[joint]:.3g}. "
            "Raise env.robot.motor.max_torque, or change env.robot.pose."
        )
    if advice:
        lines.append(advice if position_control else "Only with env/action=position does zero hold a pose.")
    if outcome.shaking:
        lines += [
            f"It SHAKES, at {max(outcome.shaking.values()):.2g} rad/s: {listed(list(outcome.shaking))}.",
            "Raise env.robot.motor.kd, or halve env.physics.time_step and double env.action.repeat.",
        ]
    else:
        lines.append("Nothing shakes.")
    for termination, seconds in outcome.terminations.items():
        lines.append(f"The episode would end after {seconds:.2f} s: {termination}.")
    return "\n".join(
        ["", f"After {SECONDS:g} s at zero action:", *(f"  {printable(line)}" for line in lines)]
    )


def _on_the_scene(robot: Robot) -> list[str]:
    step, objects = robot.physics.time_step, list(robot.scene.objects)
    kinds = Counter(joint.actuator.kind for joint in robot.joints if joint.actuator)
    actuators = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "none"
    lines = [f"The file's actuators: {actuators}. A physics step takes {1000 * step:g} ms."]
    if "torque" in kinds:
        lines.append("A position action drives a torque motor through a PD loop. env/action=torque has none.")
    if objects:
        lines.append(printable(f"Objects: {listed(objects, 8)}."))
    return lines


def _on_holding(outcome: Outcome, off: str) -> tuple[list[str], str]:
    if outcome.holds:
        return [f"It holds its pose: no joint is off by more than {off}."], ""
    advice = "" if outcome.weak else "Raise env.robot.motor.kp."
    return [f"It does NOT hold its pose: a joint is off by {off}."], advice


def _on_standing(robot: Robot, outcome: Outcome, off: str) -> tuple[list[str], str]:
    if outcome.stands:
        state, advice = f"It stands on {len(outcome.feet)} of its {len(robot.feet)} feet.", ""
    else:
        state = "It FALLS over." if outcome.tilt > UPRIGHT else "It does NOT stand up on its feet."
        advice = "Check env.robot.pose and env.robot.feet, or raise env.robot.motor.kp."
        if len(robot.feet) == 2:
            advice = "That is usual on two feet, where the policy must learn to balance."
    lines = [
        state,
        f"Its base sank {outcome.drop:.3f} m and tilts by {outcome.tilt:.2f} rad. Joints give up to {off}.",
    ]
    if outcome.touching:
        lines.append(f"On the ground, though no feet: {listed(outcome.touching)}.")
    return lines, advice


def _joint_table(robot: Robot) -> list[str]:
    description, motor = robot.description, robot.motor.describe()
    carried = description.moves @ mechanics.masses(description)
    rows = [_COLUMNS.split()]
    idle = [index for index in range(len(description.movable)) if index not in robot.indices]
    for place, index in enumerate([*robot.indices.tolist(), *idle]):
        joint, driven = description.movable[index], place < len(robot.joints)
        wheel = driven and robot.wheels[place]
        kind = "wheel" if wheel else "slide" if joint.slides else "hinge"
        if not any(joint.axis):
            kind = "actuator"
        elif joint.mimic:
            kind = f"mimics {joint.mimic.joint}"
        elif not driven:
            kind = f"{'held' if joint.name in robot.held else 'free'} {kind}"
        kp, kd = (motor[gain][place] if driven and gain in motor else math.inf for gain in ("kp", "kd"))
        limit = robot.motor.max_torque[place] if driven else math.inf
        if joint.name in robot.held:
            holding = robot.motor.describe_holding(joint.name)
            kp, kd, limit = holding["kp"], holding["kd"], holding["max_torque"] or math.inf
        numbers = (
            *(joint.lower, joint.upper, robot.pose[index]),
            robot.travel[place] if driven and not wheel else math.inf,
            limit,
            *(joint.velocity, joint.damping, joint.friction, joint.armature),
            *(carried[index], math.inf if wheel else kp, kd),
        )
        rows.append([printable(joint.name), printable(kind), *map(_number, numbers)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [_aligned(row, widths) for row in rows]


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    cells = enumerate(zip(row, widths, strict=True))
    return "  ".join(
        cell.ljust(width) if column < 2 else cell.rjust(width) for column, (cell, width) in cells
    )


def _number(value: float) -> str:
    return f"{float(f'{value + 0.0:.3g}'):g}" if math.isfinite(value) else "-"


def _brief(value: object) -> str:
    if isinstance(value, dict):
        value = np.array(list(value.values()))
    if isinstance(value, np.ndarray):
        return _number(value[0]) if np.ptp(value) == 0 else "(see above)"
    if isinstance(value, list):
        return f"[{','.join(item if isinstance(item, str) else _number(item) for item in value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
