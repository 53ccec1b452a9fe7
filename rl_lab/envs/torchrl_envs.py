"""A TorchRL environment behind the interfaces that the rest of the library knows."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from tensordict import TensorDict
from torch.utils._pytree import tree_map

from rl_lab.envs.copies import LockedCopies, Outcome
from rl_lab.envs.torchrl_specs import translate


class TorchRLCopies(LockedCopies):
    """The env's batch, of any shape, as a flat list of copies. An unbatched env is one copy."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.shape = tuple(env.batch_size)
        self.count = math.prod(self.shape)
        self.action_key = env.action_keys[0] if len(env.action_keys) == 1 else None
        actions = env.full_action_spec[self.action_key] if self.action_key else env.full_action_spec
        self.actions = translate(actions, len(self.shape), "action")
        self.observations = translate(env.observation_spec, len(self.shape), "observation")
        self.observation_space, self.action_space = self.observations.space, self.actions.space
        self.state: Any = None
        self.ages = np.zeros(self.count, int)

    @torch.no_grad()
    def reset(self, seeds: dict[int, int]) -> list[Any]:
        self.env.set_seed(next(iter(seeds.values())))
        if len(seeds) == self.count:
            self.state = self.env.reset()
        else:
            mask = torch.zeros(self.count, dtype=torch.bool, device=self.env.device)
            mask[list(seeds)] = True
            for key, done_key in zip(self.env.reset_keys, self.env.done_keys_groups, strict=True):
                self.state.set(key, self._like(mask, self.state[done_key[0]]))
            self.state = self.env.reset(self.state)
        self.ages[list(seeds)] = 0
        observations = self._observations()
        return [observations[index] for index in seeds]

    @torch.no_grad()
    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        action = tree_map(
            lambda *copies: torch.stack(copies).reshape((*self.shape, *copies[0].shape)),
            *map(self.actions.to_torch, actions),
        )
        self.state.update(TensorDict({self.action_key: action} if self.action_key else action, self.shape))
        stepped = self.env.step(self.state)
        self.state = self.env.step_mdp(stepped)
        self.ages += 1
        rewards: Any = sum(self._per_copy(stepped["next"][key]).sum(1) for key in self.env.reward_keys)
        terminated, done = (self._per_copy(stepped["next"][key]).any(1) for key in ("terminated", "done"))
        truncated = (done & ~terminated) | (self.ages >= self.time_limit)
        return list(zip(self._observations(), rewards, terminated, truncated, [{}] * self.count, strict=True))

    def _per_copy(self, values: torch.Tensor) -> Any:
        return values.cpu().numpy().reshape(self.count, -1)

    def _like(self, mask: torch.Tensor, done: torch.Tensor) -> torch.Tensor:
        return mask[:, None].expand(self.count, done.numel() // self.count).reshape(done.shape)

    def _observations(self) -> list[Any]:
        seen = (
            self.state.select(*self.env.observation_spec.keys(True, True)).cpu().reshape(self.count).to_dict()
        )
        return [
            self.observations.to_gym(tree_map(lambda leaf, index=index: leaf[index].numpy(), seen))
            for index in range(self.count)
        ]

    def close(self) -> None:
        self.env.close()


class TorchRLEnv(gymnasium.Env[Any, Any]):
    """An unbatched TorchRL env as a Gymnasium one, so that `env.num_envs` and wrappers apply to it."""

    def __init__(self, env: Any) -> None:
        self.single = TorchRLCopies(env)
        self.single.time_limit = np.iinfo(int).max  # A TimeLimit wrapper sees to it.
        self.observation_space, self.action_space = self.single.observation_space, self.single.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.single.reset({0: int(self.np_random.integers(2**31))})[0], {}

    def step(self, action: Any) -> Outcome:
        return self.single.step([action])[0]

    def close(self) -> None:
        self.single.close()
