"""Turns true values into what a real sensor would report."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike
from pydantic import Field

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative

MAX_HISTORY = 1000
MAX_CHANNELS = 2**20

Spread = NonNegative | list[NonNegative]
Offset = float | list[float]
History = Annotated[int, Field(ge=1, le=MAX_HISTORY)]
Dtype = Literal["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16"]

_ROUNDING = 1e-9  # In steps: 0.06 s at 0.02 s a step must count as three whole steps.


@dataclass(frozen=True)
class Flaws:
    """How a reading differs from the truth. `Sensor` describes each field."""

    noise: Spread = 0.0
    bias: Offset = 0.0
    bias_std: Spread = 0.0
    latency: float = 0.0
    rate: float | None = None
    dropout: float = 0.0
    history: int = 1
    dtype: Dtype | None = None


class Signal:
    """One array's way from truth to observation: delay, sampling, dropout, noise, bounds, dtype, history.

    It is fed one true value every `period`. `circular` marks the entries that wrap around at their bounds,
    as angles do. A `stepwise` signal jumps between values, so a delay takes the older one.
    """

    def __init__(
        self,
        space: Box,
        channels: list[Channel],
        flaws: Flaws,
        period: float,
        key: str,
        circular: ArrayLike = False,
        stepwise: bool = False,
    ) -> None:
        if len(channels) * flaws.history > MAX_CHANNELS:
            raise UserError(
                f"{key}.history={flaws.history}: with {len(channels):,} channels a reading, that is over "
                f"{MAX_CHANNELS:,} numbers. Shorten the history or shrink the reading."
            )
        self._flaws, self._period, self._stepwise = flaws, period, stepwise
        self._key, self._shape = key, space.shape
        self._noise = self._per_channel("noise")
        self._bias = self._per_channel("bias")
        self._bias_std = self._per_channel("bias_std")
        self._noisy = bool(self._noise.any())
        self._dtype = np.dtype(flaws.dtype or space.dtype)
        self._whole = self._dtype.kind != "f"
        self._low, self._high = _bounds_in(space, self._dtype)
        self._circular = np.flatnonzero(np.broadcast_to(circular, space.shape))
        self._start = space.low.ravel()[self._circular].astype(float)
        self._turn = space.high.ravel()[self._circular] - self._start

        # With a history a vector stays a vector, so that it can still be joined to others.
        self._join: Any = np.concatenate if len(space.shape) == 1 else np.stack
        low, high = (self._stack([bound] * flaws.history) for bound in (self._low, self._high))
        self.space = Box(low.astype(self._dtype), high.astype(self._dtype), dtype=self._dtype.type)
        self.channels = [
            Channel(f"{channel.name}[t-{age}]", channel.unit) if age else channel
            for age in range(flaws.history)
            for channel in channels
        ]

    def reset(self, truth: ArrayLike, rng: np.random.Generator, extra_latency: float = 0.0) -> np.ndarray:
        """Start an episode. The first reading stands in for all earlier ones."""
        self._rng = rng
        self._delay = (self._flaws.latency + extra_latency) / self._period
        self._truths = deque([self._checked(truth)], maxlen=math.ceil(self._delay) + 2)
        self._offset = self._bias + self._bias_std * rng.standard_normal(self._shape)
        self._biased = bool(self._offset.any())
        self._step = self._sample = 0
        self._held = self._measure(self._truths[0])
        self._readings = deque([self._held] * self._flaws.history, maxlen=self._flaws.history)
        return self._stack(self._readings)

    def push(self, truth: ArrayLike) -> np.ndarray:
        """Advance one step and return the observation."""
        self._truths.appendleft(self._checked(truth))
        self._step += 1
        age = self._age_of_new_sample()
        if age is not None and not (self._flaws.dropout and self._rng.random() < self._flaws.dropout):
            self._held = self._measure(self._truth_at(age + self._delay))
        self._readings.appendleft(self._held)
        return self._stack(self._readings)

    def _age_of_new_sample(self) -> float | None:
        """How many steps ago the sensor took its latest sample, or None if that one is already known."""
        if self._flaws.rate is None:
            return 0.0
        per_step = self._flaws.rate * self._period
        previous, self._sample = self._sample, math.floor(self._step * per_step + _ROUNDING)
        return self._step - self._sample / per_step if self._sample > previous else None

    def _truth_at(self, age: float) -> np.ndarray:
        age = min(age, len(self._truths) - 1)
        steps = math.floor(age + _ROUNDING)
        newer, part = self._truths[steps], age - steps
        if part < _ROUNDING:
            return newer
        older = self._truths[steps + 1]
        if self._stepwise:
            return older
        change = older - newer
        if self._circular.size:  # Go the short way round.
            half = self._turn / 2
            change.flat[self._circular] = (change.flat[self._circular] + half) % self._turn - half
        return newer + part * change

    def _measure(self, truth: np.ndarray) -> np.ndarray:
        value = truth.copy()
        if self._biased:
            value += self._offset
        if self._noisy:
            value += self._noise * self._rng.standard_normal(self._shape)
        if self._circular.size:
            value.flat[self._circular] = (value.flat[self._circular] - self._start) % self._turn + self._start
        if self._whole:
            np.rint(value, out=value)
        np.maximum(value, self._low, out=value)
        return np.minimum(value, self._high, out=value).astype(self._dtype)

    def _stack(self, readings: Any) -> np.ndarray:
        return readings[0].copy() if len(readings) == 1 else self._join(readings)

    def _checked(self, truth: ArrayLike) -> np.ndarray:
        value = np.array(truth, dtype=float)
        if value.shape != self._shape:
            raise UserError(
                f"{self._key}: a reading has the shape {value.shape}, but its space declares {self._shape}. "
                "Make the two agree."
            )
        return value

    def _per_channel(self, setting: str) -> np.ndarray:
        given = getattr(self._flaws, setting)
        values, size = np.array(given, dtype=float), math.prod(self._shape)
        if values.ndim and values.size != size:
            raise UserError(
                f"{self._key}.{setting}={given}: give one number, or one for each of the {size} channels."
            )
        return values.reshape(self._shape) if values.ndim else values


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
