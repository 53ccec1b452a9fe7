"""Saving the episodes under way, and bringing them back: from the simulator's state, or by replaying them."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_lab.core.specs import Transition
from rl_lab.core.state import pack, unpack
from rl_lab.envs.flat import FlatEnv
from rl_lab.envs.vector import OWN_RETURN

log = logging.getLogger(__name__)


class ResumableEnv(FlatEnv):
    """A flat env that a checkpoint can hold."""

    restarted: Sequence[int] = ()
    """The envs whose episodes `load_state_dict` could not restore."""
    _actions: list[np.ndarray]
    """The batch's latest actions, as far back as its oldest episode. With the seeds, they replay it."""

    def start(self, rng: np.random.Generator, seeds: Sequence[int] = ()) -> None:
        self._actions = []
        super().start(rng, seeds)

    def step(self, action: np.ndarray) -> Transition:
        transition = super().step(action)
        if not self.vector.exact_state:
            self._actions.append(action)
            if self.finished:
                del self._actions[: len(self._actions) - self.lengths.max()]
        return transition

    def is_reproducible(self) -> bool:
        """Whether the same seed and actions give the same first steps twice. It disturbs the episodes."""
        try:
            return self._first_steps() == self._first_steps()
        except Exception:  # Training will meet the same error, and report it with its step.
            return True

    def _first_steps(self) -> list[bytes]:
        rng, spec, seen = np.random.default_rng(0), self.codec.spec(), []
        self.start(rng)
        for _ in range(3):
            step = self.step(spec.random_actions(self.num_envs, rng))
            reward = self.vector.info(0).get(OWN_RETURN, step.reward)
            seen += [step.observation.tobytes(), np.asarray(reward).tobytes()]
        return seen

    def state_dict(self) -> dict[str, Any]:
        actions = np.reshape(self._actions, (-1, self.num_envs, len(self.codec.actions.low)))
        episodes = [
            {
                "seed": self.seeds[index],
                "actions": actions[len(actions) - self.lengths[index] :, index],
                "reward": self.returns[index],
            }
            for index in range(self.num_envs)
        ]
        state = {"streams": self._streams, "observation": self.observation, "episodes": episodes}
        state["persistent"] = self.vector.persistent_state()
        if self._reports_success:
            state["reports_success"] = True
        if self._stages:
            state["curriculum"] = self._steps, self._stages
        if self.vector.exact_state:
            state["snapshot"] = {"lengths": self.lengths, "vector": self.vector.state_dict()}
        return pack(state)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Call `start` first."""
        state = unpack(state)
        for stream, saved in zip(self._streams, state["streams"], strict=True):
            stream.bit_generator.state = saved
        episodes = state["episodes"]
        self.seeds[:] = [episode["seed"] for episode in episodes]
        self.returns[:] = [episode["reward"] for episode in episodes]
        self._reports_success = "reports_success" in state
        self._steps, self._stages = state.get("curriculum", (0, []))
        if snapshot := state.get("snapshot"):
            self.vector.load_state_dict(snapshot["vector"])
            self.lengths, self.observation = snapshot["lengths"], state["observation"]
            lost = np.zeros(self.num_envs, bool)
        elif self.vector.independent:
            lost = self._replay([episode["actions"] for episode in episodes])
            lost |= (self.observation != state["observation"]).any(1)
        else:
            lost = np.ones(self.num_envs, bool)
        self.vector.load_persistent_state(state["persistent"])
        self.restarted = np.flatnonzero(lost).tolist()
        if self.restarted:
            self._begin(np.flatnonzero(lost))
            log.warning("This env's state cannot be restored, so a new episode starts. All else is kept.")

    def _replay(self, episodes: list[np.ndarray]) -> np.ndarray:
        """Play each env's actions again from its seed, and return which envs ended on the way.

        The batch steps as one, so a shorter episode begins later, and its env idles until then.
        """
        self.lengths[:] = [len(actions) for actions in episodes]
        longest, action_size = max(episodes, key=len), len(self.codec.actions.low)
        batches = np.zeros((len(longest), self.num_envs, action_size), longest.dtype)
        for index, actions in enumerate(episodes):
            batches[len(batches) - len(actions) :, index] = actions.reshape(-1, action_size)
        self._actions = [] if self.vector.exact_state else list(batches)
        ended = np.zeros(self.num_envs, bool)
        self._reset(np.arange(self.num_envs))
        for steps_left, action in zip(reversed(range(len(batches))), batches, strict=True):
            observations, _, terminated, truncated = self.vector.step(self.codec.actions.decode(action))
            self.observation, done = self._encode(observations), terminated | truncated
            ended |= done & (self.lengths > steps_left)
            if len(due := np.flatnonzero(done | (self.lengths == steps_left))):
                self._reset(due)
        return ended
