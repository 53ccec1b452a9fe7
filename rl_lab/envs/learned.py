"""A trained dynamics model, stepped like a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
import torch

from rl_lab.core.seeding import Noise, draw_seed
from rl_lab.envs.codec import Codec
from rl_lab.models.dynamics import Dynamics


class LearnedEnv(gymnasium.Env[Any, Any]):
    """An episode starts from a real first observation, or from `options["observation"]`."""

    def __init__(self, model: Dynamics, codec: Codec, starts: np.ndarray) -> None:
        self.model, self.codec, self.starts = model, codec, starts
        self.observation_space = codec.observations.space
        self.action_space = codec.actions.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._noise = Noise(draw_seed(self.np_random))
        self._row = self.np_random.choice(self.starts).copy()
        if options and "observation" in options:
            self.codec.observations.encode(options["observation"], self._row)
        return self.codec.observations.decode(self._row), {}

    @torch.no_grad()
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        flat = torch.from_numpy(self.codec.actions.encode(action))
        next_observation, reward, terminated, disagreement = self.model.predict(
            torch.from_numpy(self._row)[None], flat[None], self._noise
        )
        self._row = next_observation[0].numpy()
        info = {"disagreement": disagreement.item()}
        return self.codec.observations.decode(self._row), reward.item(), bool(terminated), False, info
