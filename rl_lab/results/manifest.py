"""`policy.json`: what a robot's own code must know in order to use `policy.onnx`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_lab.core.channels import Channel
from rl_lab.envs import extras
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.actions import ActionCodec, Range
from rl_lab.envs.codec.meaning import meaning_of
from rl_lab.envs.codec.observations import Part
from rl_lab.envs.codec.spaces import Path
from rl_lab.envs.vector import VectorEnv
from rl_lab.results.graph import OPSET, carry_names, port_names

FORMAT = 1
_COMMAND_SENSOR = "rl_lab.robots.sensors.Command"


def describe(codec: Codec, env: VectorEnv) -> dict[str, Any]:
    layout, actions = codec.observations, codec.actions
    input_names, output_names = port_names(codec)
    deployment = extras.deployment(env)
    deployment.pop("control_period", None)
    period = meaning_of(env, actions, 1).control_period
    named = extras.action_channels(env, len(actions.centre))
    inputs = [
        _input(name, part, layout.channels[part.start : part.stop])
        for name, part in zip(input_names, layout.visible, strict=True)
    ]
    _state_trained_commands(inputs, deployment)
    return {
        "format": FORMAT,
        "opset": OPSET,
        "control_period": period,
        "inputs": inputs,
        "outputs": [
            _output(name, path, held, actions, named[where] if named else None)
            for name, (path, (where, held)) in zip(output_names, actions.parts.items(), strict=True)
        ],
        "robot_side": deployment,
    }


def describe_carry(codec: Codec, features: int) -> dict[str, Any]:
    """Its `input` takes zeros as an episode begins, and then the last step's `output`."""
    carry, next_carry = carry_names(codec)
    return {"input": carry, "output": next_carry, "dtype": "float32", "shape": ["batch", features]}


def _state_trained_commands(inputs: list[dict[str, Any]], deployment: dict[str, Any]) -> None:
    """A command's bounds become the range that it was trained on. Its sensor lets far more through."""
    if not (ranges := deployment.get("commands")):
        return
    sensors = [name for name, each in deployment["sensors"].items() if each["class"] == _COMMAND_SENSOR]
    trained = {f"{sensor}.{name}": ends for sensor in sensors for name, ends in ranges.items()}
    for channel in (channel for port in inputs for channel in port["channels"]):
        ends = trained.get(channel["name"].partition("[t-")[0])
        if ends and channel["low"] is not None:  # A wrapper that rescales a reading drops its bounds.
            channel["low"], channel["high"] = ends


def _input(name: str, part: Part, channels: Sequence[Channel]) -> dict[str, Any]:
    space, size = part.space, math.prod(part.space.shape)
    if part.categories:  # The graph takes the indices, whereas the layout's channels are their one-hot codes.
        low = np.ravel(space.start)
        return _port(name, part.path, space, _numbered(name, size), low, low + part.categories - 1)
    if isinstance(space, spaces.MultiBinary):
        return _port(name, part.path, space, channels, np.zeros(size), np.ones(size))
    return _port(name, part.path, space, channels, space.low.ravel(), space.high.ravel())


def _output(
    name: str, path: Path, held: Range, actions: ActionCodec, channels: Sequence[Channel] | None
) -> dict[str, Any]:
    top = np.finfo(held.dtype).max if held.dtype.kind == "f" else np.inf
    low, high = (np.where(np.abs(bound) >= top, np.inf, bound) for bound in (held.low, held.high))
    port = _port(name, path, held, channels or _numbered(name, len(low)), low, high)
    return port | {"discrete": bool(actions.categories)}


def _port(
    name: str, path: Path, space: Any, channels: Iterable[Channel], low: np.ndarray, high: np.ndarray
) -> dict[str, Any]:
    return {
        "name": name,
        "path": list(path),
        "dtype": space.dtype.name,
        "shape": ["batch", *map(int, space.shape)],
        "channels": [
            {"name": channel.name, "unit": channel.unit, "low": _bound(least), "high": _bound(most)}
            for channel, least, most in zip(channels, low, high, strict=True)
        ],
    }


def _numbered(name: str, size: int) -> list[Channel]:
    return [Channel(f"{name}.{index}") for index in range(size)]


def _bound(value: Any) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None
