"""An env with a device's spaces and none of its behaviour, for all that is built or checked without it."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.spaces import build
from rl_lab.envs.extras import Deployable, Modelled, NamedActions, NamedObservations


@dataclass(frozen=True)
class DeviceDescription:
    """What only an open device can tell. `limits` are in words."""

    codec: Codec
    deployment: dict[str, Any]
    episode_length: int
    limits: str


class StandIn(gymnasium.Env[Any, Any], Modelled, NamedObservations, NamedActions, Deployable):
    """Its rewards are noise, and so are its observations, with this `mean` and `std` for each channel."""

    def __init__(self, codec: Codec, deployment: dict[str, Any], mean: Any = 0.0, std: Any = 1.0) -> None:
        layout = codec.observations
        self.observation_space, self.action_space = layout.space, codec.actions.space
        self._parts = {part.path: part for part in layout.parts}
        named = {path: layout.channels[part.start : part.stop] for path, part in self._parts.items()}
        self.observation_channels = build(layout.space, named.__getitem__)
        self.action_channels = codec.described.actions or ()
        self.modelled_meaning, self.deployment = codec.described, deployment
        self._mean, self._std, self._bounds = mean, std, layout.bounds()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observation(), self.np_random.normal(), False, False, {}

    def _observation(self) -> Any:
        low, high = self._bounds
        row = self.np_random.normal(self._mean, self._std, len(low)).clip(low, high)
        return build(self.observation_space, lambda path: self._parts[path].read(row))
