"""From a log's units to the env's, and from joints' targets to the actions that give them."""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_lab.core.errors import UserError, counted, suggest
from rl_lab.core.settings import flatten
from rl_lab.data.logs.settings import DataSettings
from rl_lab.data.logs.table import Blocks, Key, LogLayout, Table, split_age
from rl_lab.envs.codec import Codec

ALL = "all"
FACTORS = {"degrees": math.pi / 180, "radians": 1.0}
ANGLE, VELOCITY = "motor_angle.", "motor_velocity."
UNITS_HINT = "+data.units=degrees, or for an SO-101 '+data.units={all:degrees,gripper:[0,100]}'"
TARGET_OVERSHOOT = 0.1
"""A target may lie beyond a joint's travel by this share of it, as a leader arm's does, and is clipped."""


class Quantity(NamedTuple):
    """One column of a log. `low` and `high` are the env's bounds, or for a joint its limits."""

    name: str
    unit: str
    low: float
    high: float
    joint: str | None = None
    is_rate: bool = False


def convert_units(table: Table, layout: LogLayout, codec: Codec, settings: DataSettings) -> None:
    """Applies `data.units` and `data.joint_targets` to the table."""
    is_robot = "env.action.mode" in (codec.meaning.action_map or {})
    if settings.joint_targets and not is_robot:
        raise UserError("data.joint_targets=true: this env is not one of rl-lab's robots. Remove it.")
    targets = table.joint_targets if settings.joint_targets is None else settings.joint_targets
    joints = [name.removeprefix("action.") for name in layout[Key.ACTIONS].names]
    travels = _travels(codec, joints) if targets and is_robot else None
    if settings.units is not None:
        _rescale(table, layout, codec, settings.units, joints if travels else None)
    if travels:
        _actions_from_targets(table, joints, *travels)
    elif targets is None and is_robot:
        _doubt_actions_that_follow_angles(table, layout, codec, joints)


def _rescale(table: Table, layout: LogLayout, codec: Codec, given: Any, joints: list[str] | None) -> None:
    """`joints` are those whose targets the actions are."""
    units = flatten(given) if isinstance(given, dict) else {ALL: given}
    observed = _observed(layout, codec)
    acted = _targets(joints, observed, codec) if joints else _actions(layout, codec)
    used = set()
    for key, quantities in (
        (Key.OBSERVATIONS, observed),
        (Key.NEXT_OBSERVATIONS, observed),
        (Key.ACTIONS, acted),
    ):
        if key not in table.arrays:
            continue
        scale, offset = np.ones(len(quantities)), np.zeros(len(quantities))
        for index, quantity in enumerate(quantities):
            if name := _key_for(quantity, units):
                scale[index], offset[index] = _conversion(quantity, name, units[name])
                used.add(name)
        table.arrays[key] = _scaled(table.arrays[key], scale, offset)
    for name in units.keys() - used:
        valid = [each.joint or each.name for each in observed + acted]
        raise UserError(
            f"data.units.{name}={units[name]}: this converts none of the env's channels. "
            f"Name one, as in +data.units.NAME=. {suggest(name, valid[:50])}"
        )


def _observed(layout: LogLayout, codec: Codec) -> list[Quantity]:
    """A discrete observation has a column of another name than its channels, and no bounds here."""
    lows, highs = (bound.tolist() for bound in codec.observations.bounds())
    known = {
        channel.name: (channel.unit, low, high)
        for channel, low, high in zip(codec.observations.channels, lows, highs, strict=True)
    }
    quantities = []
    for column in layout[Key.OBSERVATIONS].names:
        name = split_age(column)[0]
        joint = next((name.partition(sensor)[2] for sensor in (ANGLE, VELOCITY) if sensor in name), None)
        quantities.append(
            Quantity(name, *known.get(column, ("", -math.inf, math.inf)), joint, VELOCITY in name)
        )
    limits = {each.joint: each for each in quantities if each.joint and not each.is_rate}
    return [_with_limits(each, limits) if each.is_rate else each for each in quantities]


def _with_limits(quantity: Quantity, angles: dict[str, Quantity]) -> Quantity:
    if angle := angles.get(str(quantity.joint)):
        return quantity._replace(low=angle.low, high=angle.high)
    return quantity._replace(low=-math.inf, high=math.inf)


def _targets(joints: list[str], observed: list[Quantity], codec: Codec) -> list[Quantity]:
    angles = {each.joint: each for each in observed if each.joint and not each.is_rate}
    facts = codec.meaning.action_map or {}
    return [
        _with_limits(Quantity(f"action.{joint}", facts[f"the unit of {joint}'s target"], 0, 0, joint), angles)
        for joint in joints
    ]


def _actions(layout: LogLayout, codec: Codec) -> list[Quantity]:
    actions = codec.actions
    lows, highs = actions.centre + actions.scale * [actions.low, actions.high]
    columns = zip(layout[Key.ACTIONS].names, codec.meaning.actions or (), lows, highs, strict=True)
    return [Quantity(name, channel.unit, low, high) for name, channel, low, high in columns]


def _key_for(quantity: Quantity, units: dict[str, Any]) -> str | None:
    """`all` is for every angle if it is a unit of angle, and otherwise for every joint."""
    for name in (quantity.name, quantity.joint):
        if name in units:
            return name
    if ALL not in units:
        return None
    covered = quantity.unit.startswith("rad") if str(units[ALL]) in FACTORS else quantity.joint
    return ALL if covered else None


def _conversion(quantity: Quantity, key: str, unit: Any) -> tuple[float, float]:
    """The factor and the offset that take the log's values to the env's."""
    match unit:
        case str() if unit in FACTORS:
            return FACTORS[unit], 0.0
        case int() | float() if not isinstance(unit, bool) and unit and math.isfinite(unit):
            return unit, 0.0
        case [int() | float() as first, int() | float() as last] if first != last:
            if not math.isfinite(span := quantity.high - quantity.low):
                raise UserError(
                    f"data.units.{key}={unit}: the env tells no limits for {quantity.name}. "
                    "Give a factor, or a robot the sensor motor_angle."
                )
            scale = span / (last - first)
            return scale, 0.0 if quantity.is_rate else quantity.low - scale * first
    raise UserError(
        f"data.units.{key}={unit}: give degrees, radians, a factor, or the log's values at the lower and the "
        "upper limit, as in [-100,100]."
    )


def _scaled(rows: Any, scale: np.ndarray, offset: np.ndarray) -> Any:
    if isinstance(rows, Blocks):
        edges = np.cumsum([block.shape[1] for block in rows.blocks])[:-1]
        return Blocks(list(map(_scaled, rows.blocks, np.split(scale, edges), np.split(offset, edges))))
    if (scale == 1).all() and not offset.any():
        return rows
    return rows * scale.astype(np.float32) + offset.astype(np.float32)


def _travels(codec: Codec, joints: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's target at an action of 0, and how far an action of 1 moves it from there."""
    facts = codec.meaning.action_map or {}
    is_direct = (
        facts["env.action.mode"] == "position"
        and "the filter of env.action.low_pass" not in facts
        and all(f"the travel of {joint}" in facts for joint in joints)
        and not any(
            f"the travel of {one} under action {other}" in facts for one in joints for other in joints
        )
    )
    if not is_direct:
        raise UserError(
            "its actions are joints' targets, and this env's are not one target a joint. Use "
            "env/action=position with env.action.low_pass=null; or if they are this env's own actions, set "
            "+data.joint_targets=false."
        )
    rest, travel = ([facts[f"the {what} of {joint}"] for joint in joints] for what in ("rest pose", "travel"))
    return np.array(rest), np.array(travel)


def _actions_from_targets(table: Table, joints: list[str], rest: np.ndarray, travel: np.ndarray) -> None:
    targets = np.asarray(table.arrays[Key.ACTIONS])
    actions = (targets - rest) / travel
    size = np.nan_to_num(np.abs(actions), posinf=0)
    if size.max() > 1 + TARGET_OVERSHOOT:
        row, column = np.unravel_index(size.argmax(), size.shape)
        low, high = rest[column] + abs(travel[column]) * np.array([-1, 1])
        table.doubts.append(
            f"the target of {joints[column]} comes to {targets[row, column]:.4g} in {table.place(int(row))}, "
            f"and this env's actions reach {low:.4g} to {high:.4g}. Give the log's units, as with "
            f"{UNITS_HINT}; or widen env.robot.travel."
        )
    table.arrays[Key.ACTIONS] = np.where(size > 1, np.sign(actions), actions).astype(np.float32)
    table.notes.append("Its actions are taken as joints' targets.")
    if clipped := np.count_nonzero((size > 1 + 1e-4).any(1)):
        table.notes.append(f"Targets are clipped to the joints' travel in {counted(clipped, 'row')}.")


def _doubt_actions_that_follow_angles(
    table: Table, layout: LogLayout, codec: Codec, joints: list[str]
) -> None:
    """Targets in radians can pass for actions in [-1, 1], but the joints' angles follow them."""
    names = layout[Key.OBSERVATIONS].names
    if not all(ANGLE + joint in names for joint in joints):
        return
    try:
        rest, travel = _travels(codec, joints)
    except UserError:
        return
    some = slice(None, None, len(table) // 200 + 1)
    angles = np.asarray(table.arrays[Key.OBSERVATIONS][some])[
        :, [names.index(ANGLE + joint) for joint in joints]
    ]
    actions = table.arrays[Key.ACTIONS][some]
    if np.nanmean(abs(actions - angles)) < 0.5 * np.nanmean(abs(rest + travel * actions - angles)):
        table.doubts.append(
            "its actions lie close to its joints' angles, as targets do, and this env takes -1 to 1 around a "
            "rest pose. Set +data.joint_targets=true."
        )
