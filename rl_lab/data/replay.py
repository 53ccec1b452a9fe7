"""The replay buffer: uniform or prioritized, with n-step returns."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.schedules import value_at
from rl_lab.core.specs import Batch, ObservationPart, Spec, Transition
from rl_lab.core.state import Stateful
from rl_lab.core.system.machine import require_memory
from rl_lab.data.frames import FrameStorage
from rl_lab.data.priorities import FAN_OUT, Prioritization, SumTree
from rl_lab.data.storage import Storage

RUNNING, TRUNCATED, TERMINATED = 0, 1, 2
SURVEYED, LONGEST_SURVEY = 512, 500
"""How many stretches of replay `largest_return` looks at, and the most steps in one."""
HORIZONS = 3
"""So many horizons hold 95% of a discounted return."""
LAST_STEPS = 5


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
        shares_frames: bool = False,
    ) -> None:
        self.capacity = capacity = math.ceil(capacity / num_envs) * num_envs
        self.device = device = device or torch.device("cpu")
        self.prioritization = prioritization or Prioritization()
        parts = [(part.dtype, part.size) for part in spec.parts]
        row_bytes = sum(_bytes(part, shares_frames) for part in spec.parts) + 4 * spec.action_size + 5
        if self.prioritization.enabled:
            row_bytes += 5
        require_memory(capacity * row_bytes, f"{key}={capacity}: the replay buffer", device)
        shared = FrameStorage(capacity, spec.parts, device, None) if shares_frames else None
        self.wide = {
            "observation": shared or Storage(capacity, parts, device),
            "action": Storage(capacity, [("float32", spec.action_size)], device),
            "next_observation": (
                FrameStorage(capacity, spec.parts, device, shared)
                if shared
                else Storage(capacity, parts, device)
            ),
        }
        self.reward = np.zeros(capacity, np.float32)
        self.done = np.zeros(capacity, np.uint8)
        self.tree = SumTree(capacity) if self.prioritization.enabled else None
        self.top_priority = 1.0
        self.added = 0
        self.rng = rng
        self.num_envs = num_envs
        self.n_step = n_step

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
        for name, storage in self.wide.items():
            storage.write(slots, getattr(step, name))
        self.reward[slots] = step.reward
        self.done[slots] = np.where(step.terminated, TERMINATED, step.truncated)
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
        reward, discount, last = self._returns(slots, np.float32(gamma), self.n_step)
        batch = Batch(
            self.wide["observation"].read(slots),
            self.wide["action"].read(slots),
            self._tensor(reward),
            self.wide["next_observation"].read(last),
            self._tensor(discount),
            self._tensor(weight),
        )
        return batch, slots

    def largest_return(self, gamma: float, horizon: float) -> float:
        """The largest size of a discounted return, from slots spread evenly.

        Targets bootstrap past a time limit. So if no episode is long enough to show a whole return, each
        is continued at its own rate of reward.
        """
        slots = np.linspace(0, len(self) - 1, min(len(self), SURVEYED)).astype(int)
        whole = round(HORIZONS * horizon)
        steps = min(whole, LONGEST_SURVEY)
        earned, discount, last = self._returns(slots, np.float32(gamma), steps)
        returns = [earned]
        cut = (self.done[last] == TRUNCATED) | self.next_slots(last)[1]
        if cut.any():
            rewards = self._rewards_up_to(last[cut], steps)
            if np.count_nonzero(~np.isnan(rewards), axis=1).max() < whole:
                # The median is for a goal that is reached late and held. It leaves out a final bonus.
                for rate in (np.nanmean(rewards, axis=1), np.nanmedian(rewards[:, :LAST_STEPS], axis=1)):
                    returns.append(earned[cut] + discount[cut] * rate * horizon)
        return float(np.abs(np.concatenate(returns)).max(initial=0))

    def _rewards_up_to(self, slots: np.ndarray, steps: int) -> np.ndarray:
        """A row for each slot: its reward, then those of the steps before it; NaN before its episode."""
        back = self.num_envs * np.arange(steps)
        age = (slots - (self.added - len(self))) % self.capacity
        earlier = (slots[:, None] - back) % self.capacity
        same_episode = (back <= age[:, None]) & ((self.done[earlier] == RUNNING) | (back == 0))
        return np.where(np.logical_and.accumulate(same_episode, axis=1), self.reward[earlier], np.nan)

    def _returns(
        self, slots: np.ndarray, gamma: np.float32, steps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        reward, last = self.reward.take(slots), slots
        discount = np.full(slots.shape, gamma)
        for _ in range(steps - 1):
            next_slots, continues = self.next_slots(last)
            last = np.where(continues, next_slots, last)
            reward += discount * continues * self.reward.take(last)
            discount = np.where(continues, discount * gamma, discount)
        return reward, discount * (self.done.take(last) != TERMINATED), last

    def next_slots(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slot of each one's next step, and whether that step is stored and of the same episode."""
        newest = (self.added - self.num_envs) % self.capacity
        stored = (slots < newest) | (slots >= newest + self.num_envs)
        next_slots = slots + self.num_envs
        if self.added > self.capacity:
            next_slots[next_slots >= self.capacity] -= self.capacity
        return next_slots, stored & (self.done.take(slots) == RUNNING)

    def reprioritize(self, slots: np.ndarray, td_error: Tensor) -> None:
        if self.tree:
            error = np.abs(td_error.detach().cpu().numpy())
            priority = (error + self.prioritization.epsilon) ** self.prioritization.alpha
            self.tree.set(slots, priority)
            self.top_priority = max(self.top_priority, float(priority.max()))

    def cut(self, env_index: int) -> None:
        """Mark an env's newest step as the last of its episode."""
        slot = (self.added - self.num_envs + env_index) % self.capacity
        self.done[slot] = max(self.done[slot], TRUNCATED)

    def discard(self, env_indices: list[int]) -> None:
        """Take back the newest step of these envs, and end their episodes before it.

        All envs keep one pace through the ring, so a copy of a sound step fills the slot.
        """
        newest = self.newest(self.num_envs)
        sound = np.delete(newest, env_indices)
        for slot in newest[env_indices]:
            if len(self) > self.num_envs:
                source = (slot - self.num_envs) % self.capacity
                self.done[source] = max(self.done[source], TRUNCATED)
            elif len(sound):
                source = sound[0]
            else:
                self.added = 0
                return
            for storage in self.wide.values():
                storage.write(slice(slot, slot + 1), storage.read(np.array([source])).cpu().numpy())
            self.reward[slot] = self.reward[source]
            self.done[slot] = max(self.done[source], TRUNCATED)

    def newest(self, count: int) -> np.ndarray:
        """The slots of the last `count` transitions, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def steps(self, slots: np.ndarray) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Observation, action, reward, next observation and termination at `slots`, of any shape."""
        return (
            self.wide["observation"].read(slots),
            self.wide["action"].read(slots),
            self._tensor(self.reward[slots]),
            self.wide["next_observation"].read(slots),
            self._tensor(self.done[slots] == TERMINATED).float(),
        )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def _narrow(self) -> dict[str, Any]:
        columns = {"reward": self.reward, "done": self.done}
        return columns | {"priority": self.tree.leaves} if self.tree else columns

    def state_dict(self) -> dict[str, Any]:
        wide = {name: storage.dump(len(self)) for name, storage in self.wide.items()}
        narrow = {name: torch.from_numpy(column[: len(self)]) for name, column in self._narrow().items()}
        return super().state_dict() | wide | narrow

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name, storage in self.wide.items():
            storage.load(state[name])
        for name, column in self._narrow().items():
            column[: len(self)] = state[name].numpy()
        if self.tree:
            self.tree.set(np.arange(0, len(self), FAN_OUT), self.tree.leaves[: len(self) : FAN_OUT])


def _bytes(part: ObservationPart, shares_frames: bool) -> int:
    """What a transition takes. Only the env knows how much of a picture is new; one RGB frame is assumed."""
    if shares_frames and (picture := part.picture):
        return picture.height * picture.width * min(picture.planes, 3) + 16 * picture.planes
    return 2 * np.dtype(part.dtype).itemsize * part.size


def first_observations(state: dict[str, Any], num_envs: int) -> np.ndarray:
    """Those that begin an episode, in a saved replay; its oldest if no episode has begun since."""
    dumped, done = state["observation"], state["done"].numpy()
    begins = np.roll(done, num_envs) != RUNNING
    oldest = state["added"] % len(done) + np.arange(num_envs)
    begins[oldest] = state["added"] == len(done)
    rows = begins if begins.any() else oldest
    blocks = dumped if isinstance(dumped, list) else [dumped]
    return np.concatenate([block.numpy()[rows] for block in blocks], 1, dtype=np.float32)
