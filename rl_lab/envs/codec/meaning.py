"""What an env says of its own rows, beyond their spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rl_lab.core.channels import Channel
from rl_lab.core.meaning import Meaning
from rl_lab.envs import extras
from rl_lab.envs.codec.actions import ActionCodec

_FOLLOW_THE_ROBOT = ("frequency", "centres")
"""Parts of a sensor's definition that scale with the robot, so that its readings mean the same on another."""
_LAYOUT = ("class", "keys", "rate", "history", "history_order", "wraps_at_bounds", "formula")


def meaning_of(env: object, actions: ActionCodec, repeat: int) -> Meaning:
    """All but the observation's channels and layout, which the codec adds. `env` runs in this process."""
    if (model := extras.find(env, extras.Modelled)) is not None:
        return _of_a_model(model.modelled_meaning, actions, repeat)
    channels, period = _action_channels(env, actions), extras.control_period(env)
    action_map = _ranges(actions, channels)
    robot = extras.deployment(env)
    if "action" not in robot:
        return Meaning(actions=channels, action_map=action_map, control_period=period, repeat=repeat)
    rewarded = extras.find(env, extras.WeightedReward)
    return Meaning(
        actions=channels,
        readings=_sensor_definitions(robot["sensors"]),
        action_map=_joint_targets(robot["action"], channels) | action_map,
        control_period=period,
        rewards=dict(rewarded.reward_weights) if rewarded else None,
    )


def _of_a_model(real: Meaning, actions: ActionCodec, repeat: int) -> Meaning:
    """A learned model's rows mean what those of the env that it was fitted to did."""
    if real.actions is None or real.action_map is None:
        return real
    return replace(
        real,
        action_map={**real.action_map, **_ranges(actions, real.actions)},
        control_period=real.control_period * repeat if real.control_period else None,
        repeat=real.repeat * repeat if real.repeat else None,
    )


def _action_channels(env: object, actions: ActionCodec) -> tuple[Channel, ...]:
    if named := extras.action_channels(env, len(actions.centre)):
        return tuple(Channel(channel.name, channel.unit) for channel in named)
    return tuple(
        Channel(".".join(map(str, (*path, index))))
        for path, (_, held) in actions.parts.items()
        for index in range(len(held.low))
    )


def _ranges(actions: ActionCodec, channels: Sequence[Channel]) -> dict[str, Any]:
    """What a policy's -1 and 1 become."""
    lows, highs = (actions.centre - actions.scale).tolist(), (actions.centre + actions.scale).tolist()
    facts: dict[str, Any] = {}
    for channel, low, high in zip(channels, lows, highs, strict=True):
        if not actions.categories:
            facts[f"the range of action {channel.name}"] = [low, high]
        if channel.unit:
            facts[f"the unit of action {channel.name}"] = channel.unit
    return facts


def _joint_targets(action: Mapping[str, Any], channels: Sequence[Channel]) -> dict[str, Any]:
    """From what `ActionMap.describe` gives."""
    facts = {"env.action.mode": action["mode"]}
    if action["filter"]:
        facts["the filter of env.action.low_pass"] = action["filter"]["b"]
    if action["mode"] != "cartesian":  # A hand's motion means the same on any joints.
        for joint, unit in zip(action["joints"], action["units"], strict=True):
            facts[f"the unit of {joint}'s target"] = unit
    for joint, offset in zip(action["joints"], action.get("offset", ()), strict=False):
        facts[f"the rest pose of {joint}"] = offset
    for name, gains in zip(action.get("matrix_rows", action["joints"]), action["matrix"], strict=True):
        for channel, gain in zip(channels, gains, strict=False):
            if gain:
                moved = name if channel.name == name else f"{name} under action {channel.name}"
                facts[f"the travel of {moved}"] = gain
    return facts


def _sensor_definitions(sensors: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {
        f"env.sensors.{name}'s {key}": value
        for name, sensor in sensors.items()
        for key, value in sensor.items()
        if key not in (*_LAYOUT, *_FOLLOW_THE_ROBOT)
    }
