"""What chooses actions: in training, in evaluation, in `load_policy` and in an export."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from rl_lab.core.seeding import Noise

Carry = Tensor | None
"""What a controller remembers, a row for each env. None, or a row of zeros, is an episode's start."""


class Controller(nn.Module, ABC):
    @abstractmethod
    def act(self, observation: Tensor, carry: Carry, noise: Noise | None = None) -> tuple[Tensor, Carry]:
        """Flat actions for raw flat observations: the best ones, or with `noise` a sample."""


class Driver:
    """Calls a controller on arrays, step after step, and keeps its carry."""

    def __init__(self, controller: Controller, noise: Noise | None = None) -> None:
        self.controller, self.noise = controller, noise
        self.device = next(controller.buffers()).device
        self.carry: Carry = None

    @torch.inference_mode()
    def __call__(self, observation: np.ndarray, first: np.ndarray | None = None) -> np.ndarray:
        """`first` marks the rows that begin an episode."""
        if first is not None:
            self.forget(first)
        rows = torch.as_tensor(observation, device=self.device)
        action, self.carry = self.controller.act(rows, self.carry, self.noise)
        return action.cpu().numpy()

    def forget(self, rows: np.ndarray | Sequence[int]) -> None:
        """These rows begin an episode with the next call."""
        if self.carry is not None:
            with torch.inference_mode():
                self.carry[torch.as_tensor(rows, device=self.device)] = 0
