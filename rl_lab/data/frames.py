"""Observations with pictures in them, stored so that a frame which many of them show is kept once."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.specs import ObservationPart, Picture
from rl_lab.data.storage import Storage


class Frames:
    """One picture of each observation (side 0) and next observation (side 1), as references to its planes.

    A plane is one colour of one frame. Those of a history recur from step to step, wherever in the picture
    they lie, and are found by their content. Python frees one when the last row that shows it is overwritten.
    """

    def __init__(self, capacity: int, picture: Picture) -> None:
        self.picture = picture
        self.planes = np.empty((2, capacity, picture.planes), object)
        self._latest: dict[bytes, bytes] = {}

    def write(self, side: int, slots: slice, pixels: np.ndarray) -> None:
        images = pixels.astype(np.uint8).reshape(-1, *self.picture).transpose(0, 1, 4, 2, 3)
        known, self._latest = self._latest, {}
        for row, image in zip(self.planes[side, slots], images, strict=True):
            for index, plane in enumerate(map(np.ndarray.tobytes, itertools.chain(*image))):
                row[index] = self._latest.setdefault(plane, known.get(plane, plane))

    def read(self, side: int, slots: np.ndarray, into: np.ndarray) -> None:
        before, height, width, after = self.picture
        planes = np.frombuffer(b"".join(self.planes[side, slots].flat), np.uint8)
        planes = planes.reshape(*slots.shape, before, after, height * width)
        target = into.reshape(*slots.shape, before, height * width, after)
        for index in range(after):  # Several times as quick as one transposed copy.
            target[..., index] = planes[..., index, :]

    def dump(self, count: int) -> dict[str, Tensor]:
        numbers: dict[bytes, int] = {}
        filled = self.planes[:, :count]
        index = np.array([numbers.setdefault(plane, len(numbers)) for plane in filled.flat], np.int32)
        pool = np.frombuffer(bytearray().join(numbers), np.uint8)
        return {"pool": torch.from_numpy(pool), "index": torch.from_numpy(index.reshape(filled.shape))}

    def load(self, dumped: dict[str, Tensor]) -> None:
        pool = dumped["pool"].numpy().reshape(-1, self.picture.height * self.picture.width)
        index = dumped["index"].numpy()
        self.planes[:, : index.shape[1]] = np.array([plane.tobytes() for plane in pool], object)[index]


class FrameStorage(Storage):
    """One side of a replay's observations. Its pictures stay on the host, in `Frames` of both sides."""

    def __init__(
        self,
        capacity: int,
        parts: Sequence[ObservationPart],
        device: torch.device,
        other: "FrameStorage | None",
    ) -> None:
        """`other` is the storage of the observations, where this is that of the next ones."""
        vectors = [(part.dtype, part.size) for part in parts if not part.picture]
        super().__init__(capacity, vectors or [("float32", 0)], device)
        self.side = 0 if other is None else 1
        self.frames: list[Frames] = (
            other.frames if other else [Frames(capacity, part.picture) for part in parts if part.picture]
        )
        edges = itertools.pairwise(itertools.accumulate((part.size for part in parts), initial=0))
        self._pictures = [slice(*pair) for part, pair in zip(parts, edges, strict=True) if part.picture]
        is_vector = np.repeat([not part.picture for part in parts], [part.size for part in parts])
        self._vectors, self._width = np.flatnonzero(is_vector), len(is_vector)

    def write(self, slots: slice, rows: np.ndarray) -> None:
        super().write(slots, rows[:, self._vectors])
        for frames, columns in zip(self.frames, self._pictures, strict=True):
            frames.write(self.side, slots, rows[:, columns])

    def read(self, slots: np.ndarray) -> Tensor:
        pixels = np.empty((*slots.shape, self._width), np.uint8)
        for frames, columns in zip(self.frames, self._pictures, strict=True):
            frames.read(self.side, slots, pixels[..., columns])
        rows = torch.from_numpy(pixels).to(self.device).float()
        rows[..., self._vectors] = super().read(slots)
        return rows

    def dump(self, count: int) -> Any:
        frames = [] if self.side else [each.dump(count) for each in self.frames]
        return {"vectors": super().dump(count), "frames": frames}

    def load(self, dumped: Any) -> None:
        super().load(dumped["vectors"])
        for frames, saved in zip(self.frames, dumped["frames"], strict=False):
            frames.load(saved)
