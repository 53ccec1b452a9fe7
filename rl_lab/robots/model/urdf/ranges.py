"""Each joint's range: its limits, its soft limits, those of a config, and the locks that they make."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Joint
from rl_lab.robots.model.names import select
from rl_lab.robots.model.urdf.document import Document

NO_LIMIT = 1e10  # Exporters write 1e16 or the largest float for none.
UNLIMITED = (-math.inf, math.inf)
Limits = Mapping[str, Sequence[float] | None]
"""The lower and upper limit by a joint's name or pattern. None is no limit."""


def with_ranges(
    document: Document, joints: list[Joint], elements: dict[str, Element], given: Limits
) -> list[Joint]:
    """The joints with the ranges that are `given`, or else those of their elements."""
    ranges = given_ranges(joints, given)
    for name, element in elements.items():
        if name not in ranges and element.get("type") in ("revolute", "prismatic"):
            ranges[name] = soft_range(document, element, *hard_range(document, element))
    return [
        replace(joint, lower=ranges[joint.name][0], upper=ranges[joint.name][1])
        if joint.name in ranges
        else joint
        for joint in joints
    ]


def given_ranges(joints: Sequence[Joint], given: Limits) -> dict[str, Sequence[float]]:
    key, movable = "env.robot.limits", [joint.name for joint in joints if joint.kind != "fixed"]
    ranges: dict[str, Sequence[float]] = {}
    for pattern, ends in given.items():
        if ends is not None and not (len(ends) == 2 and ends[0] <= ends[1] < ends[0] + NO_LIMIT):
            raise UserError(f"{key}.{pattern}={list(ends)}: give [lower,upper], or null for no limits.")
        ranges |= dict.fromkeys(select([pattern], movable, key, "movable joint"), ends or UNLIMITED)
    return ranges


def hard_range(document: Document, element: Element) -> tuple[float, float]:
    name, limit = element.attrib["name"], element.find("limit")
    lower, upper, effort, velocity = (
        document.number(name, limit, attribute, 0.0) for attribute in ("lower", "upper", "effort", "velocity")
    )
    if lower < upper < lower + NO_LIMIT:
        return lower, upper
    # An exporter writes four zeros for a <limit> that nobody filled in.
    filled_in = lower != 0 or effort > 0 or velocity > 0
    written = limit is not None and "lower" in limit.attrib and "upper" in limit.attrib
    if lower == upper and abs(lower) < NO_LIMIT and written and filled_in and element.find("mimic") is None:
        return lower, upper
    if lower > upper and (lower, upper) not in ((0, -1), (1, -1), (1, 0)):  # PyBullet's ways to say "none".
        raise document.error(
            f'<limit lower="{lower:g}" upper="{upper:g}"> of \'{name}\' has the lower limit above the '
            "upper one. Swap them, or remove both for no limits.",
            limit,
        )
    document.note("Taken as unlimited, as <limit> gives no range: {}.", name)
    return UNLIMITED


def soft_range(document: Document, element: Element, lower: float, upper: float) -> tuple[float, float]:
    """The part of a range that the real joint's safety controller keeps it in."""
    name, controller = element.attrib["name"], element.find("safety_controller")
    soft_lower = max(lower, document.number(name, controller, "soft_lower_limit", lower))
    soft_upper = min(upper, document.number(name, controller, "soft_upper_limit", upper))
    if (soft_lower, soft_upper) == (lower, upper):
        return lower, upper
    if not soft_lower < soft_upper < soft_lower + NO_LIMIT:
        document.note("The soft limits give no range, and are left out: {}.", name)
        return lower, upper
    document.note("Kept within the soft limits of <safety_controller>: {}.", name)
    return soft_lower, soft_upper


def with_locks(note: Callable[[str, str], None], joints: list[Joint]) -> list[Joint]:
    """The joints, with those fixed that have no room to move, or that mimic such a one."""
    locks = {joint.name: joint.lower for joint in joints if joint.lower == joint.upper}
    for joint in joints:
        if joint.mimic and joint.mimic.joint in locks:
            locks.setdefault(
                joint.name, joint.mimic.multiplier * locks[joint.mimic.joint] + joint.mimic.offset
            )
    for name, position in locks.items():
        note("Locked, as the limits leave no room to move: {}.", f"{name} at {position:g}")
    return [joint.fixed_at(locks[joint.name]) if joint.name in locks else joint for joint in joints]
