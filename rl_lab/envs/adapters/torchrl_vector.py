"""A TorchRL environment as a vector env."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict

from rl_lab.envs.adapters.torchrl_specs import translate
from rl_lab.envs.vector import Step, VectorEnv


class TorchRLVectorEnv(VectorEnv):
    """The env's batch, of any shape, flattened. An unbatched env is a batch of one."""

    independent = False  # TorchRL has one seed for the whole batch.

    def __init__(self, env: Any) -> None:
        self.env = env
        self.shape = tuple(env.batch_size)
        self.num_envs = math.prod(self.shape)
        self.action_key = env.action_keys[0] if len(env.action_keys) == 1 else None
        actions = env.full_action_spec[self.action_key] if self.action_key else env.full_action_spec
        self.actions = translate(actions, len(self.shape), "action")
        self.observations = translate(env.observation_spec, len(self.shape), "observation")
        self.observation_space, self.action_space = self.observations.space, self.actions.space
        self.state: Any = None

    @torch.no_grad()
    def reset(self, indices: np.ndarray, seeds: Sequence[int]) -> Any:
        self.env.set_seed(seeds[0])
        if len(seeds) == self.num_envs:
            self.state = self.env.reset()
        else:
            mask = torch.zeros(self.num_envs, dtype=torch.bool, device=self.env.device)
            mask[indices.tolist()] = True
            for key, done_key in zip(self.env.reset_keys, self.env.done_keys_groups, strict=True):
                self.state.set(key, self._like(mask, self.state[done_key[0]]))
            self.state = self.env.reset(self.state)
        return self._observations(indices.tolist())

    @torch.no_grad()
    def step(self, actions: Any) -> Step:
        action = self.actions.to_torch(actions)
        self.state.update(TensorDict({self.action_key: action} if self.action_key else action, self.shape))
        stepped = self.env.step(self.state)
        self.state = self.env.step_mdp(stepped)
        rewards: Any = sum(self._per_env(stepped["next"][key]).sum(1) for key in self.env.reward_keys)
        terminated, done = (self._per_env(stepped["next"][key]).any(1) for key in ("terminated", "done"))
        return self._observations(slice(None)), rewards.astype(float), terminated, done & ~terminated

    def _per_env(self, values: torch.Tensor) -> Any:
        return values.cpu().numpy().reshape(self.num_envs, -1)

    def _like(self, mask: torch.Tensor, done: torch.Tensor) -> torch.Tensor:
        return mask[:, None].expand(self.num_envs, done.numel() // self.num_envs).reshape(done.shape)

    def _observations(self, indices: list[int] | slice) -> Any:
        seen = self.state.select(*self.env.observation_spec.keys(True, True)).cpu().reshape(self.num_envs)
        return self.observations.to_gym(seen[indices])

    def close(self) -> None:
        self.env.close()
