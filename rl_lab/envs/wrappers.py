"""Wrappers for `env.wrappers` that change what the policy of any Gymnasium env sees.

A part of an observation is named by a path: keys of a Dict and positions in a Tuple, joined by dots.
"""

import re
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import episode_stream
from rl_lab.core.settings import Fraction
from rl_lab.envs.codec.spaces import ABSENT, Path, build, dotted, is_privileged, leaves, pick
from rl_lab.envs.extras import deployment, observation_channels
from rl_lab.robots.sensor import History, Offset, SignalSettings, Spread
from rl_lab.robots.sensors.signal import Signal, numbered_channels

MAX_DELAY = 1000


class Select(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Shows only some of the observation, in its original order.

    An entry is a key (`imu`), an index (`2`), an inclusive range (`0-3`) or a channel's name, or a key and
    one of those (`imu.0-1`, `imu.yaw`). An array that loses entries becomes a vector.

    keep: What to show. Null is everything. Privileged readings stay unless dropped.
    drop: What to hide, of that.
    """

    def __init__(
        self, env: gymnasium.Env, *, keep: list[str] | None = None, drop: list[str] | None = None
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, keep=keep, drop=drop)
        gymnasium.ObservationWrapper.__init__(self, env)
        self._inner = env.observation_space
        parts = _parts(env)
        kept, dropped = _match(parts, keep or [], "keep"), _match(parts, drop or [], "drop")
        self._chosen: dict[Path, np.ndarray | None] = {}
        spaces: dict[Path, Space] = {}
        channels: dict[Path, list[Channel]] = {}
        for path, (space, names) in parts.items():
            mask = (kept[path] | (keep is None or is_privileged(path))) & ~dropped[path]
            if mask.all():
                self._chosen[path], spaces[path], channels[path] = None, space, names
            elif mask.any() and isinstance(space, Box):
                indices = self._chosen[path] = np.flatnonzero(mask)
                spaces[path] = Box(
                    space.low.ravel()[indices], space.high.ravel()[indices], dtype=space.dtype.type
                )
                channels[path] = [names[index] for index in indices]
        if all(is_privileged(path) for path in spaces):
            raise UserError(f"env.wrappers: keep={keep} and drop={drop} leave the policy nothing to see.")
        self.observation_space = _nest(self._inner, spaces, (Dict, Tuple))
        self.observation_channels = _nest(self._inner, channels)
        indices_kept = {
            dotted(path): None if at is None else at.tolist() for path, at in self._chosen.items()
        }
        self.deployment = _deployment(env, {"select": indices_kept})

    def observation(self, observation: Any) -> Any:
        values = {}
        for path, indices in self._chosen.items():
            value = pick(observation, path)
            values[path] = value if indices is None else np.ravel(value)[indices]
        return _nest(self._inner, values)


class Degrade(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Treats the observation's arrays as readings of imperfect sensors. They stay within their bounds.

    Discrete, MultiDiscrete and MultiBinary readings take `delay`, `dropout` and `history`.

    keys: The keys to degrade. Null is all but the privileged ones. Where a key, or null, covers both Boxes
        and discrete readings, it means the Boxes: name the others too.
    noise: Standard deviation of Gaussian noise: one number, or one for each entry of an array.
    bias: A constant offset: one number, or one for each entry.
    bias_std: Standard deviation of a further offset, drawn once an episode.
    delay: Age of a reading in steps. A fraction is interpolated, or for a discrete one rounded up.
    dropout: Probability that a reading is lost, so that the previous one holds.
    history: Number of steps whose readings are shown, newest first.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        *,
        keys: list[str] | None = None,
        noise: Spread = 0.0,
        bias: Offset = 0.0,
        bias_std: Spread = 0.0,
        delay: Annotated[float, Field(ge=0, le=MAX_DELAY)] = 0.0,
        dropout: Fraction = 0.0,
        history: History = 1,
    ) -> None:
        settings = {name: value for name, value in locals().items() if name not in ("self", "env")}
        gymnasium.utils.RecordConstructorArgs.__init__(self, **settings)
        gymnasium.ObservationWrapper.__init__(self, env)
        self._inner = env.observation_space
        self._parts = parts = _parts(env)
        flaws = SignalSettings(noise, bias, bias_std, latency=delay, dropout=dropout, history=history)
        self._signals = {path: _signal(path, *parts[path], flaws) for path in _to_degrade(parts, keys)}
        spaces = {path: space for path, (space, _) in parts.items()}
        channels = {path: names for path, (_, names) in parts.items()}
        for path, signal in self._signals.items():
            spaces[path], channels[path] = _degraded_space(spaces[path], signal.space), signal.channels
        self._indices = {path for path in self._signals if isinstance(spaces[path], Discrete)}
        self.observation_space = _nest(self._inner, spaces, (Dict, Tuple))
        self.observation_channels = _nest(self._inner, channels)
        step = {"history": history, "order": "newest first", "keys": [dotted(path) for path in self._signals]}
        self.deployment = _deployment(env, step)
        self._seeds = np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:  # The depth tells stacked wrappers apart.
            self._seeds = episode_stream(seed, f"wrapper {len(self.deployment['wrappers'])}")
        episode = int(self._seeds.integers(2**63))
        values = {path: pick(observation, path) for path in self._parts}
        for path, signal in self._signals.items():
            values[path] = signal.reset([values[path]], np.zeros(1, int), [episode])[0, ...]
        return self._nested(values), info

    def observation(self, observation: Any) -> Any:
        values = {path: pick(observation, path) for path in self._parts}
        for path, signal in self._signals.items():
            values[path] = signal.push([values[path]])[0, ...]
        return self._nested(values)

    def _nested(self, values: dict[Path, Any]) -> Any:
        """A Discrete's value is a number, and not an array."""
        return _nest(self._inner, values | {path: values[path][()] for path in self._indices})


Parts = dict[Path, tuple[Any, list[Channel]]]


def _parts(env: gymnasium.Env) -> Parts:
    """The space and channels of each leaf of the observation."""
    named = observation_channels(env)
    parts = {}
    for path, space in leaves(env.observation_space):
        try:
            channels = list(pick(named, path))
        except (TypeError, LookupError):
            channels = []
        # Another library's wrapper may have changed the space and left the names.
        numbered = numbered_channels(space)
        parts[path] = space, channels if len(channels) == len(numbered) else numbered
    return parts


def _nest(space: Space, values: dict[Path, Any], kinds: tuple[Any, Any] = (dict, tuple)) -> Any:
    return build(space, lambda path: values.get(path, ABSENT), kinds)


def _covers(entry: str, name: str) -> bool:
    """Whether `entry` is `name`, a key above it, or the channel of which `name` is an earlier reading."""
    return name == entry or name.startswith((f"{entry}.", f"{entry}["))


def _match(parts: Parts, entries: list[str], setting: str) -> dict[Path, np.ndarray]:
    """For each leaf, which of its numbers the entries name."""
    masks = {path: np.zeros(len(channels), dtype=bool) for path, (_, channels) in parts.items()}
    for entry in map(str, entries):
        found = {path: _named(entry, path, *part) for path, part in parts.items()}
        if not any(found.values()):
            valid = ", ".join(
                f"{dotted(path) or 'indices'} (0-{len(channels) - 1})"
                for path, (_, channels) in parts.items()
            )
            raise UserError(f"env.wrappers: {setting}=[{entry}] names nothing. The observation has: {valid}.")
        for path, indices in found.items():
            masks[path][indices] = True
    return masks


def _named(entry: str, path: Path, space: Space, channels: list[Channel]) -> list[int]:
    if _covers(entry, dotted(path)):
        return list(range(len(channels)))
    prefix = f"{dotted(path)}." if path else ""
    if not entry.startswith(prefix) or not isinstance(space, Box):
        return []
    rest = entry.removeprefix(prefix)
    if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", rest):
        first, last = int(span[1]), int(span[2] or span[1])
        return list(range(first, last + 1)) if last < len(channels) else []
    return [index for index, channel in enumerate(channels) if _covers(rest, channel.name)]


def _to_degrade(parts: Parts, keys: list[str] | None) -> list[Path]:
    kinds = Box | Discrete | MultiDiscrete | MultiBinary
    readings = [path for path, (space, _) in parts.items() if isinstance(space, kinds)]
    groups = [[path for path in readings if not is_privileged(path)]] if keys is None else []
    for key in keys or []:
        groups.append([path for path in readings if _covers(key, dotted(path))])
        if not groups[-1]:
            valid = ", ".join(filter(None, map(dotted, readings))) or "none, so leave keys out"
            raise UserError(f"env.wrappers: keys=[{key}] names no reading. The observation's keys: {valid}.")
    chosen: set[Path] = set()
    for group in groups:
        boxes = [path for path in group if isinstance(parts[path][0], Box)]
        chosen.update(boxes or group)
    if not chosen:
        raise UserError("env.wrappers: Degrade has no observation to act on. Remove the wrapper.")
    return [path for path in readings if path in chosen]


def _signal(path: Path, space: Any, channels: list[Channel], flaws: SignalSettings) -> Signal:
    """A discrete reading passes through it as whole numbers."""
    discrete = not isinstance(space, Box)
    if discrete:
        for name in ("noise", "bias", "bias_std"):
            if np.any(value := getattr(flaws, name)):
                raise UserError(
                    f"env.wrappers: {name}={value} cannot be added to {dotted(path) or 'the observation'}, "
                    f"which is a {type(space).__name__}. Remove it, or move it to a Degrade of Boxes."
                )
        space = _as_box(space)
    return Signal(space, channels, flaws, 1.0, "env.wrappers.NAME", stepwise=discrete, stream=dotted(path))


def _as_box(space: Any) -> Box:
    if isinstance(space, MultiBinary):
        return Box(0, 1, space.shape, np.int8)
    sizes = space.n if isinstance(space, Discrete) else space.nvec
    return Box(np.array(space.start), np.array(space.start + sizes - 1), space.shape, space.dtype.type)


def _degraded_space(space: Space, box: Any) -> Space:
    """The space of the same kind as `space` that holds `box`'s values."""
    if isinstance(space, Box):
        return box
    if space.shape == box.shape:
        return space
    if isinstance(space, MultiBinary):
        return MultiBinary(box.shape)
    return MultiDiscrete(box.high - box.low + 1, box.dtype.type, start=box.low)


def _deployment(env: gymnasium.Env, step: dict[str, Any]) -> dict[str, Any]:
    """The env's own, with one more step that a real robot must apply to its readings."""
    inner = deployment(env)
    return inner | {"wrappers": [*inner.get("wrappers", []), step]}
