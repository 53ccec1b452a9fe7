"""From a policy's flat action to one that the environment's own space contains."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rl_lab.core.errors import UserError
from rl_lab.envs.codec.spaces import Path, build, dotted, leaves, pick

ActionDtype = Literal[
    "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"
]
Bounds = tuple[float | list[float], float | list[float]]

UNBOUNDED = 1e6
"""A bound of this size, or the largest of its float type, is taken to stand for infinity."""
MAX_CATEGORIES = 2**22
"""The most that the number of discrete entries, times the values of the largest, may be."""
_EXACT_INTEGERS = 2.0**53
_DISCRETE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class Range:
    """The values of one Box that a dtype can hold. `low` and `high` are flat, and exact in that dtype."""

    low: np.ndarray
    high: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def within(cls, low: np.ndarray, high: np.ndarray, box: spaces.Box, dtype: str | None) -> "Range":
        kind: Any = np.dtype(dtype or box.dtype)
        if kind.kind == "f":
            top = float(np.finfo(kind).max)
            inner_low, inner_high = low.clip(-top, top).astype(kind), high.clip(-top, top).astype(kind)
            with np.errstate(over="ignore"):
                inner_low = np.where(inner_low < low, np.nextafter(inner_low, kind.type(np.inf)), inner_low)
                inner_high = np.where(
                    inner_high > high, np.nextafter(inner_high, kind.type(-np.inf)), inner_high
                )
        else:
            least, most = (0, 1) if kind.kind == "b" else (np.iinfo(kind).min, np.iinfo(kind).max)
            inner_low = np.maximum(np.ceil(low), max(least, -_EXACT_INTEGERS))
            inner_high = np.minimum(np.floor(high), min(most, _EXACT_INTEGERS))
        if (inner_low > inner_high).any():
            raise UserError(
                f"env.action.dtype={kind.name}: no such value lies between {low} and {high}. "
                "Choose another dtype or other env.action.bounds."
            )
        return cls(inner_low.astype(float), inner_high.astype(float), box.shape, kind)

    def cast(self, values: np.ndarray, batch: tuple[int, ...] = ()) -> np.ndarray:
        if self.dtype.kind != "f":
            values = np.rint(values)
        clipped = np.minimum(np.maximum(values, self.low), self.high)
        return clipped.astype(self.dtype).reshape((batch or values.shape[:-1]) + self.shape)


class ActionCodec:
    """Scales each bounded dimension from [-1, 1]; unbounded ones pass unscaled. Discrete ones are indices."""

    def __init__(
        self, space: spaces.Space[Any], dtype: str | None = None, bounds: Bounds | None = None
    ) -> None:
        self.space, self.dtype, self.bounds = space, dtype, bounds
        self.choices = int(space.n) if isinstance(space, spaces.Discrete) else 0
        self.parts: dict[Path, tuple[slice, Range]] = {}
        boxes, discrete = _boxes(space)
        if discrete and bounds is not None:
            raise UserError(f"env.action.bounds={list(bounds)}: this env's actions are discrete. Remove it.")
        low, high, huge = _joined_bounds(list(boxes.values()), bounds)
        start = 0
        for path, box in boxes.items():
            where = slice(start, start + box.low.size)
            start = where.stop
            self.parts[path] = where, Range.within(low[where], high[where], box, dtype)
        self.bounded = not huge.any()
        finite_low, finite_high = np.where(huge, -1, low), np.where(huge, 1, high)
        self.centre, self.scale = (finite_low + finite_high) / 2, (finite_high - finite_low) / 2
        with np.errstate(over="ignore"):
            self.low = np.where(huge, low, -1).astype(np.float32)
            self.high = np.where(huge, high, 1).astype(np.float32)
        self.categories = tuple((high - low + 1).astype(int).tolist()) if discrete else ()
        if discrete:
            if (size := len(low) * max(self.categories)) > MAX_CATEGORIES:
                raise UserError(
                    f"The action's entries, times the values of the largest, are {size:,}, and the limit is "
                    f"{MAX_CATEGORIES:,}. A Box of integers takes any range."
                )
            self.centre, self.scale, self.bounded = low, np.ones(len(low)), True
            self.low, self.high = np.zeros(len(low), np.float32), (high - low).astype(np.float32)

    def encode(self, action: Any) -> np.ndarray:
        values = np.concatenate([np.ravel(pick(action, path)) for path in self.parts])
        return self.scaled(values).astype(np.float32)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """From the env's units, with the action's numbers along the last axis. Nothing is clipped."""
        return (values - self.centre) / np.where(self.scale == 0, 1, self.scale)

    def decode(self, action: np.ndarray) -> Any:
        """One action from a row, or a batch from several."""
        batch = action.shape[:-1]
        # A batch of one is the common case, and quicker as a vector, which needs no broadcasting.
        values = self.centre + self.scale * (action[0] if batch == (1,) else action)

        def leaf(path: Path) -> Any:
            where, held = self.parts[path]
            cast = held.cast(values[..., where], batch)
            return cast[()] if self.categories else cast  # A Discrete's is a scalar.

        return build(self.space, leaf)


def constant_action(space: spaces.Space[Any], value: float = 0.0, dtype: str | None = None) -> Any:
    """The action of a space that is nearest to `value` everywhere."""
    parts = ActionCodec(space, dtype).parts
    return build(space, lambda path: parts[path][1].cast(np.full(len(parts[path][1].low), float(value))))


def _boxes(space: spaces.Space[Any]) -> tuple[dict[Path, spaces.Box], bool]:
    """Each leaf as a Box, and whether they are discrete. Either all are or none is."""
    found = dict(leaves(space))
    discrete = all(isinstance(leaf, _DISCRETE) for leaf in found.values())
    boxes = {}
    for path, leaf in found.items():
        if not discrete and not isinstance(leaf, spaces.Box):
            raise UserError(
                f"The action {dotted(path) or 'space'} is an unsupported {type(leaf).__name__}. Boxes work, "
                "or else Discrete, MultiDiscrete and MultiBinary, in Dicts and Tuples too; see env.wrappers."
            )
        boxes[path] = leaf if isinstance(leaf, spaces.Box) else _integers(leaf)
    if not sum(box.low.size for box in boxes.values()):
        raise UserError("The action space is empty.")
    return boxes, discrete


def _integers(space: Any) -> spaces.Box:
    if isinstance(space, spaces.MultiBinary):
        return spaces.Box(0, 1, space.shape, np.int8)
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return spaces.Box(np.array(space.start), np.array(space.start + (count - 1)), space.shape, space.dtype)


def _joined_bounds(boxes: list[Any], bounds: Bounds | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Low, high, and which dimensions count as unbounded."""
    low = np.concatenate([box.low.ravel().astype(float) for box in boxes])
    high = np.concatenate([box.high.ravel().astype(float) for box in boxes])
    if bounds is not None:
        if any(np.size(side) not in (1, len(low)) for side in bounds):
            raise UserError(
                f"env.action.bounds={list(bounds)}: give two numbers, or two lists of {len(low)}."
            )
        if (np.maximum(low, bounds[0]) > np.minimum(high, bounds[1])).any():
            raise UserError(
                f"env.action.bounds={list(bounds)}: give [LOW,HIGH] within the env's {low} to {high}."
            )
        return np.maximum(low, bounds[0]), np.minimum(high, bounds[1]), np.zeros(len(low), bool)
    tops = [float(np.finfo(box.low.dtype).max) if box.low.dtype.kind == "f" else np.inf for box in boxes]
    limit = np.minimum(np.repeat(tops, [box.low.size for box in boxes]), UNBOUNDED)
    return low, high, np.maximum(-low, high) >= limit
