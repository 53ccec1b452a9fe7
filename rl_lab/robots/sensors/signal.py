"""Turns true values into what a real sensor would report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.state import Stateful
from rl_lab.robots.sensor import SignalSettings
from rl_lab.robots.sim.streams import Streams

MAX_CHANNELS = 2**20

_ROUNDING = 1e-9  # In steps: 0.06 s at 0.02 s a step must count as three whole steps.


class Signal(Stateful):
    """One array's way from truth to observation: delay, sampling, dropout, noise, bounds, dtype, history.

    It is fed the true values of `num_envs` envs every `period`. `circular` marks the entries that wrap around
    at their bounds, as angles do. A `stepwise` signal jumps between values, so a delay takes the older one.
    A `picture` has its history along its last axis, oldest first.
    """

    saved = ("_streams", "_delay", "_truths", "_newest", "_offset", "_steps", "_held", "_readings")

    def __init__(
        self,
        space: Box,
        channels: list[Channel],
        settings: SignalSettings,
        period: float,
        key: str,
        circular: ArrayLike = False,
        stepwise: bool = False,
        *,
        stream: str = "",
        num_envs: int = 1,
        picture: bool = False,
    ) -> None:
        if len(channels) * settings.history > MAX_CHANNELS:
            raise UserError(
                f"{key}.history={settings.history}: with {len(channels):,} channels a reading, that is over "
                f"{MAX_CHANNELS:,} numbers. Shorten the history or shrink the reading."
            )
        self._settings, self._period, self._stepwise = settings, period, stepwise
        self._key, self._shape, self._size = key, space.shape, math.prod(space.shape)
        self._noise = self._per_channel("noise")
        self._bias = self._per_channel("bias")
        self._bias_std = self._per_channel("bias_std")
        self._noisy = bool(self._noise.any())
        self._biased = bool(self._bias.any() or self._bias_std.any())
        self._dtype = np.dtype(settings.dtype or space.dtype)
        self._low, self._high = (bound.ravel() for bound in _bounds_in(space, self._dtype))
        self._circular = np.flatnonzero(np.broadcast_to(circular, space.shape))
        self._start = space.low.ravel()[self._circular].astype(float)
        self._turn = space.high.ravel()[self._circular] - self._start

        # With a history a vector stays a vector, so that it can still be joined to others.
        shape = space.shape
        if settings.history > 1:
            shape = (settings.history * self._size,) if len(shape) == 1 else (settings.history, *shape)
        self._order: np.ndarray | slice = slice(None)
        """Where each entry of the observation is among the readings, newest first."""
        if picture and settings.history > 1:
            self._order = np.concatenate(np.arange(math.prod(shape)).reshape(shape)[::-1], axis=-1).ravel()
            shape = (*space.shape[:-1], settings.history * space.shape[-1])
        low, high = (
            np.tile(each, settings.history)[self._order].reshape(shape) for each in (self._low, self._high)
        )
        self.space = Box(low.astype(self._dtype), high.astype(self._dtype), dtype=self._dtype.type)
        named = [
            Channel(f"{channel.name}[t-{age}]", channel.unit) if age else channel
            for age in range(settings.history)
            for channel in channels
        ]
        self.channels = [named[index] for index in np.arange(len(named))[self._order]]

        self._all, self._streams = np.arange(num_envs), Streams(stream, num_envs)
        self._delay = np.zeros(num_envs)  # In steps.
        self._truths = np.empty((0, num_envs, self._size))  # A ring, which grows to the longest delay.
        self._newest = 0
        self._offset = np.zeros((num_envs, self._size))
        self._steps = np.zeros(num_envs)
        self._held = np.zeros((num_envs, self._size), self._dtype)
        self._readings = np.zeros((num_envs, settings.history, self._size), self._dtype)

    def reset(
        self, truth: ArrayLike, env_ids: np.ndarray, seeds: Sequence[int], extra_latency: ArrayLike = 0.0
    ) -> np.ndarray:
        """Start these envs' episodes. The first reading stands in for all earlier ones."""
        truth, settings = self._checked(truth, len(env_ids)), self._settings
        self._delay[env_ids] = delay = np.add(settings.latency, extra_latency) / self._period
        if settings.rate or delay.any():
            self._remember(math.ceil(delay.max()) + 2)
        self._truths[:, env_ids] = truth
        self._steps[env_ids] = 0
        if self._biased or self._noisy or settings.dropout:
            self._streams.seed(env_ids, seeds)
            self._offset[env_ids] = self._bias + self._bias_std * self._streams.normal(env_ids, self._size)
        self._held[env_ids] = first = self._measure(truth, env_ids)
        self._readings[env_ids] = first[:, None]
        return self._arranged(self._readings[env_ids])

    def push(self, truth: ArrayLike) -> np.ndarray:
        """Advance every env one step, and return the observations."""
        truth, settings = self._checked(truth, len(self._all)), self._settings
        env_ids, age = self._all, self._delay
        if settings.rate:
            per_step = settings.rate * self._period
            previous = np.floor(self._steps * per_step + _ROUNDING)
            self._steps += 1
            sample = np.floor(self._steps * per_step + _ROUNDING)
            env_ids, age = np.flatnonzero(sample > previous), self._steps - sample / per_step + age
        if len(self._truths):
            self._newest = (self._newest - 1) % len(self._truths)
            self._truths[self._newest] = truth
            truth = self._truth_at(age)
        if settings.dropout:
            env_ids = env_ids[self._streams.uniform(env_ids) >= settings.dropout]
        if env_ids is self._all:
            reading = self._measure(truth, env_ids)
        else:
            self._held[env_ids] = self._measure(truth[env_ids], env_ids)
            reading = self._held.copy()
        if settings.history > 1:
            self._readings = np.concatenate((reading[:, None], self._readings[:, :-1]), axis=1)
            return self._arranged(self._readings.copy())
        return reading.reshape(-1, *self.space.shape)

    def _arranged(self, readings: np.ndarray) -> np.ndarray:
        return readings.reshape(len(readings), -1)[:, self._order].reshape(-1, *self.space.shape)

    def _remember(self, steps: int) -> None:
        if (missing := steps - len(self._truths)) > 0:
            older = np.zeros((missing, *self._truths.shape[1:]))
            self._truths = np.concatenate((np.roll(self._truths, -self._newest, axis=0), older))
            self._newest = 0

    def _truth_at(self, age: np.ndarray) -> np.ndarray:
        steps = np.floor(age + _ROUNDING)
        part, slot = (age - steps)[:, None], self._newest + steps.astype(int)
        newer = self._truths[slot % len(self._truths), self._all]
        older = self._truths[(slot + 1) % len(self._truths), self._all]
        if not self._stepwise:
            change = older - newer
            if self._circular.size:  # Go the short way round.
                half = self._turn / 2
                change[:, self._circular] = (change[:, self._circular] + half) % self._turn - half
            older = newer + part * change
        return np.where(part < _ROUNDING, newer, older)

    def _measure(self, truth: np.ndarray, env_ids: np.ndarray) -> np.ndarray:
        value = truth + self._offset[env_ids] if self._biased else truth
        if self._noisy:
            value = value + self._noise * self._streams.normal(env_ids, self._size)
        if self._circular.size:
            wrapped = (value.take(self._circular, axis=1) - self._start) % self._turn + self._start
            value = value.copy()
            value[:, self._circular] = wrapped
        if self._dtype.kind != "f":
            value = np.rint(value)
        return np.minimum(np.maximum(value, self._low), self._high).astype(self._dtype)

    def _checked(self, truth: ArrayLike, num_envs: int) -> np.ndarray:
        value = np.asarray(truth, dtype=float)
        if value.shape != (num_envs, *self._shape):
            raise UserError(
                f"{self._key}: a reading has the shape {value.shape[1:]}, but its space declares "
                f"{self._shape}. Make the two agree."
                if value.shape[:1] == (num_envs,)
                else f"{self._key}: a batched reading needs a row for each of the {num_envs} envs in "
                f"state.copies, and has the shape {value.shape}."
            )
        return value.reshape(num_envs, self._size)

    def _per_channel(self, setting: str) -> np.ndarray:
        given = getattr(self._settings, setting)
        values = np.array(given, dtype=float)
        if values.ndim and values.size != self._size:
            raise UserError(
                f"{self._key}.{setting}={given}: give one number, or one for each of the {self._size} "
                "channels."
            )
        return values


def numbered_channels(space: Any) -> list[Channel]:
    """Names for an array that came without any."""
    return [Channel(str(index)) for index in range(math.prod(space.shape or ()))]


def _bounds_in(space: Box, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of `space`, narrowed to what `dtype` can hold."""
    low, high = np.array(space.low, dtype=float), np.array(space.high, dtype=float)
    if dtype == space.dtype and dtype.name not in ("int64", "uint64"):
        return low, high
    if dtype.kind == "f":
        least, most = float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    else:  # Floats count exactly only up to 2**53.
        least, most = max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)
        low, high = np.rint(low), np.rint(high)
    return np.array(low.clip(least, most)), np.array(high.clip(least, most))
