"""A trained dynamics model, stepped like a Gymnasium environment, or asked about many steps at once."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise, draw_seed
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.spaces import build, dotted, pick
from rl_lab.envs.extras import Modelled, NamedObservations
from rl_lab.models.dynamics import Dynamics


class Predictions(NamedTuple):
    """Arrays in the env's own units. Observations are nested like their space."""

    next_observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    disagreement: np.ndarray


class LearnedEnv(gymnasium.Env[Any, Any], Modelled, NamedObservations):
    """An episode starts from a real first observation, or from `options["observation"]`."""

    def __init__(self, model: Dynamics, codec: Codec, starts: np.ndarray) -> None:
        self.model, self.codec, self.starts = model, codec, starts
        self.modelled_meaning = codec.described
        self.observation_space = codec.observations.space
        self.action_space = codec.actions.space
        self._parts = {part.path: part for part in codec.observations.parts}
        named = {
            path: codec.observations.channels[part.start : part.stop] for path, part in self._parts.items()
        }
        self.observation_channels = build(self.observation_space, named.__getitem__)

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

    def predict(self, observations: Any, actions: Any, seed: int | None = None) -> Predictions:
        """One step from each of a batch: the elites' mean, or with a `seed` a sample."""
        outcome = self._predicted(observations, self._flat_actions(actions, ("batch",))[None], seed)
        return self._decoded(*(column[0] for column in outcome))

    def rollout(self, observations: Any, actions: Any, seed: int | None = None) -> Predictions:
        """Open loop, along actions shaped (steps, batch, ...). Once `terminated`, a sequence stays so."""
        return self._decoded(
            *self._predicted(observations, self._flat_actions(actions, ("steps", "batch")), seed)
        )

    @torch.no_grad()
    def _predicted(self, observations: Any, actions: np.ndarray, seed: int | None) -> list[np.ndarray]:
        for path, part in self._parts.items():
            shape, wanted = np.shape(pick(observations, path)), (actions.shape[1], *part.space.shape)
            if shape != wanted:
                raise UserError(f"{part.name} has the shape {shape}. For these actions, give {wanted}.")
        arrays = build(self.observation_space, lambda path: np.asarray(pick(observations, path)))
        rows, steps = torch.from_numpy(self.codec.observations.encode_batch(arrays)), []
        noise = None if seed is None else Noise(seed)
        for action in torch.from_numpy(actions):
            steps.append(self.model.predict(rows, action, noise))
            rows = steps[-1].next_observation
        following, reward, terminated, disagreement = (
            torch.stack(c).numpy() for c in zip(*steps, strict=True)
        )
        return [following, reward, np.logical_or.accumulate(terminated), disagreement]

    def _flat_actions(self, actions: Any, axes: tuple[str, ...]) -> np.ndarray:
        codec, columns = self.codec.actions, []
        for path, (_, held) in codec.parts.items():
            values = np.asarray(pick(actions, path), float)
            if values.ndim < len(axes) or values.shape[len(axes) :] != held.shape or not values.size:
                wanted = ", ".join(map(str, (*axes, *held.shape)))
                raise UserError(f"{dotted(path) or 'actions'} has the shape {values.shape}. Give ({wanted}).")
            columns.append(values.reshape(*values.shape[: len(axes)], -1))
        return codec.scaled(np.concatenate(columns, -1)).astype(np.float32)

    def _decoded(self, rows: np.ndarray, *others: np.ndarray) -> Predictions:
        return Predictions(build(self.observation_space, lambda path: self._parts[path].read(rows)), *others)
