"""The layout of an observation as one flat float32 row."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.core.specs import ObservationPart
from rl_lab.envs.codec.spaces import Path, build, dotted, is_privileged, leaves, pick

MAX_CHANNELS = 2**22
_NARROW_DTYPES = {"bool": "uint8"} | {name: name for name in ("uint8", "int8", "int16", "float16")}


@dataclass(frozen=True)
class Part:
    """One leaf of the observation space, and where it lies in the row."""

    path: Path
    space: Any
    start: int
    stop: int

    @property
    def name(self) -> str:
        return dotted(self.path) or "observation"

    @property
    def privileged(self) -> bool:
        return is_privileged(self.path)

    @cached_property
    def categories(self) -> list[int]:
        """How many values each of its discrete entries takes. Each is one-hot in the row."""
        if isinstance(self.space, spaces.Discrete):
            return [int(self.space.n)]
        return self.space.nvec.ravel().tolist() if isinstance(self.space, spaces.MultiDiscrete) else []

    def spec(self) -> ObservationPart:
        groups = ("critic",) if self.privileged else ("policy", "critic")
        if not isinstance(self.space, spaces.Box):
            return ObservationPart(self.name, (self.stop - self.start,), "uint8", groups)
        dtype = _NARROW_DTYPES.get(np.dtype(self.space.dtype).name, "float32")
        return ObservationPart(self.name, self.space.shape, dtype, groups)

    def flatten(self, batch: np.ndarray) -> np.ndarray:
        """Its columns of the row. Gymnasium's `flatten` would first round a Box to its declared dtype."""
        if not self.categories:
            return batch.reshape(len(batch), self.stop - self.start)
        sizes = np.array(self.categories)
        indices = batch.reshape(len(batch), len(sizes)).astype(int) - np.ravel(self.space.start)
        if (outside := ((indices < 0) | (indices >= sizes)).any(1)).any():
            raise UserError(f"The observation {self.name} is {batch[outside][0]}, outside its {self.space}.")
        columns = np.zeros((len(batch), self.stop - self.start), np.float32)
        np.put_along_axis(columns, indices + sizes.cumsum() - sizes, 1, 1)
        return columns

    def unflatten(self, columns: np.ndarray) -> np.ndarray:
        """The inverse of `flatten`, as a new array. Of a model's columns, the nearest value of the space."""
        if self.categories:
            groups = np.split(columns, np.cumsum(self.categories)[:-1], -1)
            columns = np.stack([group.argmax(-1) for group in groups], -1) + np.ravel(self.space.start)
        elif self.space.dtype.kind != "f":
            columns = columns.round()
        return columns.astype(self.space.dtype).reshape(columns.shape[:-1] + self.space.shape)

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Its values in whole rows."""
        return self.unflatten(rows[..., self.start : self.stop])


class ObservationLayout:
    """Leaves in sorted order, privileged ones last; discrete leaves are one-hot."""

    def __init__(self, space: spaces.Space[Any], channels: Any = None) -> None:
        """`channels` is nested like the space, with a list of `Channel` for each leaf."""
        self.space = space
        self.parts: list[Part] = []
        self.size = 0
        for path, leaf in sorted(leaves(space), key=lambda item: is_privileged(item[0])):
            if not isinstance(leaf, spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete):
                raise UserError(
                    f"The observation {dotted(path) or 'space'} is an unsupported {type(leaf).__name__}. "
                    "Box, Discrete, MultiBinary and MultiDiscrete work, and Dict or Tuple of them; "
                    "env.wrappers can drop or convert the rest."
                )
            self.parts.append(Part(path, leaf, self.size, self.size + spaces.flatdim(leaf)))
            self.size = self.parts[-1].stop
        if self.size > MAX_CHANNELS:
            raise UserError(f"An observation has {self.size:,} channels, and the limit is {MAX_CHANNELS:,}.")
        self.visible = [part for part in self.parts if not part.privileged]
        self.policy_size = self.visible[-1].stop if self.visible else 0
        if not self.policy_size:
            raise UserError("The observation holds nothing that the policy may see.")
        self.channels = [channel for part in self.parts for channel in _channels_of(part, channels)]

    def encode_batch(self, observations: Any, privileged: bool = True) -> np.ndarray:
        """A row for each. Without `privileged`, those readings are neither needed nor taken."""
        parts = self.parts if privileged else self.visible
        columns = [part.flatten(pick(observations, part.path)) for part in parts]
        if len(columns) == 1:
            return columns[0].astype(np.float32)
        return np.concatenate(columns, 1, dtype=np.float32, casting="unsafe")

    def encode(self, observation: Any, row: np.ndarray) -> None:
        """Fill `row` with one observation. A row of `policy_size` takes no privileged readings."""
        for part in self.parts if len(row) == self.size else self.visible:
            row[part.start : part.stop] = part.flatten(np.asarray(pick(observation, part.path))[None])

    def decode(self, row: np.ndarray) -> Any:
        """The inverse of `encode`, for a whole row."""
        values = {
            part.path: spaces.unflatten(part.space, row[part.start : part.stop].copy()) for part in self.parts
        }
        return build(self.space, values.__getitem__)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        flat: list[Any] = [spaces.flatten_space(part.space) for part in self.parts]
        with np.errstate(over="ignore"):  # A float64 bound beyond float32 becomes infinite, as it should.
            low = np.concatenate([box.low.astype(np.float32) for box in flat])
            return low, np.concatenate([box.high.astype(np.float32) for box in flat])

    def one_hot(self) -> tuple[tuple[int, int], ...]:
        edges = [(part.start + np.cumsum([0, *part.categories])).tolist() for part in self.parts]
        return tuple(pair for edge in edges for pair in itertools.pairwise(edge))

    def whole(self) -> tuple[int, ...]:
        integral = [part for part in self.parts if part.space.dtype.kind in "iub"]
        return tuple(index for part in integral for index in range(part.start, part.stop))


def _channels_of(part: Part, declared: Any) -> list[Channel]:
    size = part.stop - part.start
    try:
        named = list(pick(declared, part.path))
    except (LookupError, TypeError):
        named = []
    if len(named) != size:
        digits = len(str(size - 1))
        return [Channel(f"{part.name}.{index:0{digits}}") for index in range(size)]
    prefix = f"{part.name}." if part.path else ""
    return [Channel(c.name if c.name.startswith(prefix) else prefix + c.name, c.unit) for c in named]
