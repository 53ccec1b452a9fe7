"""Independent random streams, all derived from a run's seed."""

import contextlib
import random
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from rl_lab.core.state import pack, unpack

Request = tuple[Literal["normal", "uniform"], tuple[int, ...]]


def stream(seed: int, name: str) -> np.random.Generator:
    """The stream called `name`. No two pairs of seed and name share one, as `seed + index` would."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(name.encode()),)))


def episode_stream(seed: int, name: str) -> np.random.Generator:
    """The stream of one part of an env, from an episode's seed. Stored episodes replay by this formula."""
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


class GlobalStreams:
    """Python's, NumPy's and PyTorch's global generators, which initialisers and users' code draw from."""

    def seed(self, seed: int) -> None:
        rng = stream(seed, "global")
        random.seed(draw_seed(rng))
        np.random.seed(draw_seed(rng))
        torch.manual_seed(draw_seed(rng))

    @contextlib.contextmanager
    def undisturbed(self) -> Iterator[None]:
        state = self.state_dict()
        try:
            yield
        finally:
            self.load_state_dict(state)

    def state_dict(self) -> dict[str, Any]:
        numpy = np.random.get_state(legacy=False)
        state = {"python": random.getstate(), "numpy": numpy, "torch": torch.get_rng_state()}
        return pack(state | ({"cuda": torch.cuda.get_rng_state()} if torch.cuda.is_initialized() else {}))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = unpack(state)
        version, words, gauss = state["python"]
        random.setstate((version, tuple(words), gauss))
        np.random.set_state(state["numpy"])
        torch.set_rng_state(state["torch"].clone())
        if "cuda" in state and torch.cuda.is_initialized():
            torch.cuda.set_rng_state(state["cuda"].clone())


class Noise(nn.Module):
    """Random tensors for code that may be compiled.

    A compiled graph takes its draws as inputs, made here in the same order, so it sees the numbers that
    the eager code would.
    """

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        super().__init__()
        self.generator = torch.Generator(device).manual_seed(seed)
        self.requests: list[Request] | None = None
        self.supplied: Iterator[Tensor] | None = None

    def normal(self, shape: Sequence[int]) -> Tensor:
        return self._next(("normal", tuple(shape)))

    def uniform(self, shape: Sequence[int]) -> Tensor:
        return self._next(("uniform", tuple(shape)))

    def draw(self, request: Request) -> Tensor:
        kind, shape = request
        function = torch.randn if kind == "normal" else torch.rand
        return function(shape, generator=self.generator, device=self.generator.device)

    def _next(self, request: Request) -> Tensor:
        if self.supplied is not None:
            return next(self.supplied)
        if self.requests is not None:
            self.requests.append(request)
        return self.draw(request)

    def get_extra_state(self) -> Tensor:
        return self.generator.get_state()

    def set_extra_state(self, state: Any) -> None:
        if state.shape == self.generator.get_state().shape:
            self.generator.set_state(state.cpu().clone())
        else:  # Saved on another kind of device, whose generator this one cannot continue.
            self.generator.manual_seed(zlib.crc32(state.cpu().numpy().tobytes()))
