"""The replay buffer: uniform or prioritized, with n-step returns."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.machine import require_memory
from rl_lab.core.schedules import value_at
from rl_lab.core.specs import Batch, Spec, Transition
from rl_lab.core.state import Stateful
from rl_lab.data.priorities import FAN_OUT, Prioritization, SumTree

RUNNING, TRUNCATED, TERMINATED = 0, 1, 2


class Replay(Stateful):
    """A ring of one-step transitions, in which the same env's next step lies `num_envs` slots on.

    Returns are assembled when sampling, so a dynamics model can read the same rows. Observations and
    actions live on the device; the few bytes a row that decide what is sampled stay on the host.
    """

    saved = ("added", "rng", "top_priority")

    def __init__(
        self,
        spec: Spec,
        capacity: int,
        rng: np.random.Generator,
        *,
        num_envs: int = 1,
        n_step: int = 1,
        prioritization: Prioritization | None = None,
        device: torch.device | None = None,
        key: str = "algorithm.replay_capacity",
    ) -> None:
        self.capacity = capacity = -(-capacity // num_envs) * num_envs
        self.device = device = device or torch.device("cpu")
        self.prioritization = prioritization or Prioritization()
        dtype = getattr(torch, spec.storage_dtype)
        row_bytes = 2 * spec.observation_size * dtype.itemsize + 4 * spec.action_size + 5
        row_bytes += 5 * self.prioritization.enabled
        require_memory(capacity * row_bytes, f"{key}={capacity}: the replay buffer", device)
        self.wide = {
            "observation": torch.empty(capacity, spec.observation_size, dtype=dtype, device=device),
            "action": torch.empty(capacity, spec.action_size, device=device),
            "next_observation": torch.empty(capacity, spec.observation_size, dtype=dtype, device=device),
        }
        self.reward = np.zeros(capacity, np.float32)
        self.ending = np.zeros(capacity, np.uint8)
        self.tree = SumTree(capacity) if self.prioritization.enabled else None
        self.top_priority = 1.0
        self.added = 0
        self.rng = rng
        self.num_envs = num_envs
        self.n_step = n_step
        # For a few rows, NumPy is several times quicker than PyTorch.
        self._views = {name: column.numpy() for name, column in self.wide.items() if column.is_cpu}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, step: Transition) -> None:
        count, start = len(step.reward), self.added % self.capacity
        if start + count > self.capacity:
            room = self.capacity - start
            self.add(Transition(*(column[:room] for column in step)))
            self.add(Transition(*(column[room:] for column in step)))
            return
        slots = slice(start, start + count)
        for name, column in self.wide.items():
            if self._views:
                self._views[name][slots] = getattr(step, name)
            else:
                column[slots] = self._tensor(getattr(step, name))
        self.reward[slots] = step.reward
        self.ending[slots] = np.where(step.terminated, TERMINATED, step.truncated)
        if self.tree:
            self.tree.set(np.arange(start, start + count), self.top_priority)
        self.added += count

    def sample(self, shape: tuple[int, ...], gamma: float) -> tuple[Batch, np.ndarray]:
        """Batches of `shape[-1]` rows, and the slots that the rows start from."""
        if self.tree:
            strata = (np.arange(shape[-1]) + self.rng.random(shape)) / shape[-1]
            slots = self.tree.find(strata.ravel()).reshape(shape)
            priority = self.tree.leaves[slots]
            weight = (priority.min(-1, keepdims=True) / priority) ** value_at(
                self.prioritization.beta, self.added
            )
        else:
            slots = self.rng.integers(len(self), size=shape)
            weight = np.ones(shape, np.float32)
        reward, discount, last = self._returns(slots, np.float32(gamma))
        batch = Batch(
            self._rows("observation", slots),
            self._rows("action", slots),
            self._tensor(reward),
            self._rows("next_observation", last),
            self._tensor(discount),
            self._tensor(weight),
        )
        return batch, slots

    def _returns(self, slots: np.ndarray, gamma: np.float32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        reward, last = self.reward.take(slots), slots
        discount = np.full(slots.shape, gamma)
        for _ in range(self.n_step - 1):
            next_slots, continues = self.next_slots(last)
            last = np.where(continues, next_slots, last)
            reward += discount * continues * self.reward.take(last)
            discount = np.where(continues, discount * gamma, discount)
        return reward, discount * (self.ending.take(last) != TERMINATED), last

    def next_slots(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slot of each one's next step, and whether that step is stored and of the same episode."""
        newest = (self.added - self.num_envs) % self.capacity
        stored = (slots < newest) | (slots >= newest + self.num_envs)
        next_slots = slots + self.num_envs
        if self.added > self.capacity:
            next_slots[next_slots >= self.capacity] -= self.capacity
        return next_slots, stored & (self.ending.take(slots) == RUNNING)

    def reprioritize(self, slots: np.ndarray, td_error: Tensor) -> None:
        if self.tree and len(slots):
            error = np.abs(td_error.detach().cpu().numpy()[: len(slots)])
            priority = (error + self.prioritization.epsilon) ** self.prioritization.alpha
            self.tree.set(slots, priority)
            self.top_priority = max(self.top_priority, float(priority.max()))

    def cut(self, env_index: int) -> None:
        """Mark an env's newest step as the last of its episode."""
        slot = (self.added - self.num_envs + env_index) % self.capacity
        self.ending[slot] = max(self.ending[slot], TRUNCATED)

    def newest(self, count: int) -> np.ndarray:
        """The slots of the last `count` transitions, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def steps(self, slots: np.ndarray) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Observation, action, reward, next observation and termination at `slots`, of any shape."""
        return (
            self._rows("observation", slots),
            self._rows("action", slots),
            self._tensor(self.reward[slots]),
            self._rows("next_observation", slots),
            self._tensor(self.ending[slots] == TERMINATED).float(),
        )

    def _rows(self, name: str, slots: np.ndarray) -> Tensor:
        if self._views:
            return torch.from_numpy(self._views[name].take(slots, 0).astype(np.float32, copy=False))
        return self.wide[name][self._tensor(slots)].float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._views else tensor.to(self.device, non_blocking=True)

    def _columns(self) -> dict[str, Tensor]:
        host = {"reward": self.reward, "ending": self.ending} | (
            {"priority": self.tree.leaves} if self.tree else {}
        )
        return self.wide | {name: torch.from_numpy(array) for name, array in host.items()}

    def state_dict(self) -> dict[str, Any]:
        # A sliced tensor would be saved with its whole storage, empty rows included.
        filled = {k: torch.from_numpy(v[: len(self)].cpu().numpy()) for k, v in self._columns().items()}
        return super().state_dict() | filled

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name, column in self._columns().items():
            column[: len(self)] = state[name]
        if self.tree:
            self.tree.set(np.arange(0, len(self), FAN_OUT), self.tree.leaves[: len(self) : FAN_OUT])


def first_observations(state: dict[str, Any], num_envs: int) -> np.ndarray:
    """Those that begin an episode, in a saved replay; its oldest if no episode has begun since."""
    observations, ending = state["observation"].float().numpy(), state["ending"].numpy()
    begins = np.roll(ending, num_envs) != RUNNING
    oldest = state["added"] % len(ending) + np.arange(num_envs)
    begins[oldest] = state["added"] == len(ending)
    return observations[begins if begins.any() else oldest]
