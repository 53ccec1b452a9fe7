"""Turns a list of named sensors into one Gymnasium space and its observations."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from numpy.typing import ArrayLike

from rl_lab.core.channels import PRIVILEGED, Channel
from rl_lab.core.errors import UserError
from rl_lab.core.mirror import Mirror
from rl_lab.core.seeding import episode_stream
from rl_lab.robots.batching import PerEnv, is_batched
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sensors.signal import Signal, numbered_channels
from rl_lab.robots.sides import Sides

Layout = Literal["dict", "flat"]


class AmbiguousDtypeError(UserError):
    """Sensors of different dtypes were to be joined into one array."""


class UnsupportedConversionError(UserError):
    """A sensor's space has no place in the chosen layout."""


@dataclass(frozen=True)
class _Leaf:
    """One Box of one sensor."""

    sensor: str
    within: tuple[str, ...]
    signal: Signal

    @property
    def path(self) -> tuple[str, ...]:
        return self.within or (self.sensor,)


class SensorSuite:
    """Named sensors, read together every `period` seconds. They are laid out in the order of their names.

    In a batch of `num_envs` envs, `builders` make the further instances of a one-env sensor.
    """

    def __init__(
        self,
        sensors: Iterable[tuple[str, Sensor]],
        layout: Layout,
        period: float,
        key: str = "env.sensors",
        num_envs: int = 1,
        builders: Mapping[str, Callable[[], Sensor]] | None = None,
    ) -> None:
        named = sorted(sensors, key=lambda pair: pair[0])
        if not named:
            raise UserError(f"{key}: there is no sensor. Choose some, as in env/sensors=[motors,imu].")
        self.key, self._flat = key, layout == "flat"
        if self._flat:
            _check_flat(named, key)
        _check_kinds(named, key)
        _check_names(named, key)
        self.sensors = dict(named)
        self._readers: dict[str, Callable[[Any], Any]] = {
            name: sensor.read
            if is_batched(sensor.read)
            else PerEnv(sensor, (builders or {}).get(name, type(sensor)), num_envs, "read", f"{key}.{name}")
            for name, sensor in named
        }
        self._leaves = [
            leaf for name, sensor in named for leaf in _leaves(name, sensor, period, key, num_envs)
        ]
        self._leaves.sort(key=lambda leaf: leaf.path)
        self.signals = [leaf.signal for leaf in self._leaves]

        spaces = [signal.space for signal in self.signals]
        self.space: Space
        self.channels: list[Channel] | dict[str, Any]
        if self._flat:
            low, high = _joined([box.low for box in spaces]), _joined([box.high for box in spaces])
            self.space = Box(low, high)
            self.channels = [
                Channel(f"{leaf.sensor}.{channel.name}", channel.unit)
                for leaf in self._leaves
                for channel in leaf.signal.channels
            ]
        else:
            self.space = _dict_space(self._nested(spaces))
            self.channels = self._nested([leaf.signal.channels for leaf in self._leaves])

    def reset(self, state: Any, seeds: Sequence[int], extra_latency: ArrayLike = 0.0) -> Any:
        """The first observations of `state.copies`, whose measurements are `extra_latency` seconds later."""
        for name, reader in self._readers.items():
            if isinstance(reader, PerEnv):
                for env_id, seed in zip(state.copies, seeds, strict=True):
                    reader.instances[env_id].reset(episode_stream(seed, f"{self.key}.{name}"))
            else:
                self.sensors[name].reset(state.copies)
        readings = []
        for leaf, truth in zip(self._leaves, self._truths(state), strict=True):
            latency = extra_latency if self.sensors[leaf.sensor].measured else 0.0
            readings.append(leaf.signal.reset(truth, state.copies, seeds, latency))
        return self._assemble(readings)

    def observe(self, state: Any) -> Any:
        """Every env's observation, one period after the last."""
        return self._assemble(list(map(Signal.push, self.signals, self._truths(state))))

    def mirrors(self, sides: Sides) -> Any:
        """Laid out like an observation, with a `Mirror` for each array."""
        mirrors = []
        for leaf in self._leaves:
            sensor = self.sensors[leaf.sensor]
            if leaf.within or (mirror := sensor.mirror(sides)) is None:
                raise UserError(f"{self.key}.{leaf.sensor} has no known mirror image")
            mirrors.append(Mirror.joined([mirror] * sensor.signal_settings.history))
        return Mirror.joined(mirrors) if self._flat else self._nested(mirrors)

    def describe(self) -> dict[str, Any]:
        """What a real robot must do with its own readings to give the same observation."""
        return {
            name: {
                "class": f"{type(sensor).__module__}.{type(sensor).__qualname__}",
                "keys": [".".join(leaf.path) for leaf in self._leaves if leaf.sensor == name],
                "rate": sensor.signal_settings.rate,
                "history": sensor.signal_settings.history,
                "history_order": ("along the last axis, oldest first" if sensor.picture else "newest first")
                + ", one reading a control step, filled with the first reading",
                "wraps_at_bounds": np.asarray(sensor.circular).tolist(),
                **sensor.definition,
            }
            for name, sensor in self.sensors.items()
        }

    def _truths(self, state: Any) -> Iterator[Any]:
        read = {name: reader(state) for name, reader in self._readers.items()}
        for leaf in self._leaves:
            truth: Any = read[leaf.sensor]
            for part in leaf.within:
                truth = truth[part]
            yield truth

    def _assemble(self, readings: list[np.ndarray]) -> Any:
        return _joined(readings) if self._flat else self._nested(readings)

    def _nested(self, values: list[Any]) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        for leaf, value in zip(self._leaves, values, strict=True):
            *parents, name = leaf.path
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[name] = value
        return tree


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays, axis=-1, dtype=np.float32, casting="unsafe")


def _dict_space(tree: dict[str, Any]) -> Dict:
    return Dict({name: _dict_space(item) if isinstance(item, dict) else item for name, item in tree.items()})


def _parts(space: Space, channels: Any, within: tuple[str, ...] = ()) -> Iterator[tuple[Any, Any, Any]]:
    """The path, space and channels of everything in `space` that is not a Dict."""
    if not isinstance(space, Dict):
        yield within, space, channels
        return
    for name, part in space.items():
        yield from _parts(
            part, channels.get(name) if isinstance(channels, Mapping) else None, (*within, name)
        )


def _leaves(name: str, sensor: Sensor, period: float, key: str, num_envs: int) -> Iterator[_Leaf]:
    for within, box, given in _parts(sensor.space, sensor.channels):
        channels = numbered_channels(box) if given is None else list(given)
        if len(channels) != math.prod(box.shape):
            raise UserError(
                f"{key}.{name}: it names {len(channels)} channels for a space of shape {box.shape}. "
                "Name one channel for each number."
            )
        signal = Signal(
            *(
                box,
                channels,
                sensor.signal_settings,
                period,
                f"{key}.{name}",
                sensor.circular,
                sensor.stepwise,
            ),
            # The name seeds the noise, so it must stay as stored runs had it.
            stream=f"flaws of {key}.{'.'.join(within or (name,))}",
            num_envs=num_envs,
            picture=sensor.picture,
        )
        yield _Leaf(name, within, signal)


def _check_flat(named: list[tuple[str, Sensor]], key: str) -> None:
    others = [
        f"{name} ({f'shape {s.space.shape}' if isinstance(s.space, Box) else type(s.space).__name__})"
        for name, s in named
        if not (isinstance(s.space, Box) and len(s.space.shape) == 1)
    ]
    if others:
        raise UnsupportedConversionError(
            f"env.observation=flat: unsupported conversion. Only one-dimensional Box sensors can be joined, "
            f"unlike {', '.join(others)}. Use env.observation=dict, or remove them with {key}.NAME=null."
        )
    by_dtype: dict[str, list[str]] = {}
    for name, sensor in named:
        by_dtype.setdefault(str(sensor.signal_settings.dtype or sensor.space.dtype), []).append(name)
    if len(by_dtype) > 1:
        groups = "; ".join(f"{dtype}: {', '.join(names)}" for dtype, names in by_dtype.items())
        raise AmbiguousDtypeError(
            f"env.observation=flat: ambiguous dtype, as the sensors' differ ({groups}). "
            f"Give them the same {key}.NAME.dtype, or use env.observation=dict."
        )


def _check_kinds(named: list[tuple[str, Sensor]], key: str) -> None:
    others = [
        f"{'.'.join((name, *within))} ({type(space).__name__})"
        for name, sensor in named
        for within, space, _ in _parts(sensor.space, None)
        if not isinstance(space, Box)
    ]
    if others:
        raise UnsupportedConversionError(
            f"{key}: unsupported conversion. A sensor's space must be a Box or a Dict of them, unlike that "
            f"of {', '.join(others)}. Declare a Box, with an integer dtype for counts or flags."
        )


def _check_names(named: list[tuple[str, Sensor]], key: str) -> None:
    names = [name for name, _ in named]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise UserError(f"{key}: names clash, as several sensors are called {', '.join(twice)}. Rename them.")
    owners = {PRIVILEGED: "the critic's sensors"}
    for name, sensor in named:
        for entry in sensor.space.keys() if isinstance(sensor.space, Dict) else [name]:
            if entry in owners:
                raise UserError(
                    f"{key}: names clash, as the observation key '{entry}' belongs both to {owners[entry]} "
                    f"and to the sensor {name}. Rename one."
                )
            owners[entry] = f"the sensor {name}"
