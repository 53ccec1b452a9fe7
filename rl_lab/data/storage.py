"""Flat float32 rows, stored on a device with each part in its own dtype."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Storage:
    def __init__(self, capacity: int, parts: Iterable[tuple[str, int]], device: torch.device) -> None:
        """`parts` gives the dtype and the width of each. Neighbours of one dtype share a block."""
        self.device, self.on_cpu = device, device.type == "cpu"
        runs = [(dtype, sum(p[1] for p in run)) for dtype, run in itertools.groupby(parts, lambda p: p[0])]
        self.blocks = [
            torch.empty(capacity, width, dtype=getattr(torch, dtype), device=device) for dtype, width in runs
        ]
        edges = itertools.accumulate((width for _, width in runs), initial=0)
        self._columns = list(itertools.starmap(slice, itertools.pairwise(edges)))
        # For a few rows, NumPy is several times quicker than PyTorch.
        self._views: list[Any] = [block.numpy() if self.on_cpu else block for block in self.blocks]

    def write(self, slots: slice, rows: np.ndarray) -> None:
        values = rows if self.on_cpu else torch.as_tensor(rows, device=self.device)
        for view, columns in zip(self._views, self._columns, strict=True):
            view[slots] = values[:, columns]

    def read(self, slots: np.ndarray) -> Tensor:
        if not self.on_cpu:
            index = torch.from_numpy(slots).to(self.device, non_blocking=True)
            return torch.cat([block[index].float() for block in self.blocks], -1)
        taken = [view.take(slots, 0) for view in self._views]
        rows = taken[0] if len(taken) == 1 else np.concatenate(taken, -1, dtype=np.float32)
        return torch.from_numpy(rows.astype(np.float32, copy=False))

    def dump(self, count: int) -> Tensor | list[Tensor]:
        """The first rows: one tensor, or one for each block."""
        # Through NumPy, since a sliced tensor would be saved with its whole storage, empty rows included.
        filled = [torch.from_numpy(block[:count].cpu().numpy()) for block in self.blocks]
        return filled[0] if len(filled) == 1 else filled

    def load(self, dumped: Tensor | list[Tensor]) -> None:
        saved = dumped if isinstance(dumped, list) else [dumped[:, columns] for columns in self._columns]
        for block, rows in zip(self.blocks, saved, strict=True):
            block[: len(rows)] = rows
