"""The vector env: several envs that step together, with arrays in and arrays out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rl_lab.core.seeding import draw_seed
from rl_lab.envs.codec.spaces import stack, unstack

Step = tuple[Any, np.ndarray, np.ndarray, np.ndarray]
"""Observations, rewards, terminated and truncated."""
OWN_RETURN = "rl_lab/return"
"""A key of `info`: the return so far, where the rewards that `step` gives are rescaled for learning."""
SWING_HEIGHTS = "rl_lab/swing_heights"
"""A key of `info` in a robot's evaluation: the peak height of each swing of a foot so far."""
LEVELS = "rl_lab/levels"
"""A key of `info` under a curriculum: whole numbers that the env's next episode is to begin with."""
DIVERGED = "ending/diverged"
"""A key of `info["totals"]`: 1 if the simulation broke down on the episode's last step, which is void."""
SUCCESS_KEYS = ("is_success", "success")
EPISODE_INFO = (OWN_RETURN, SWING_HEIGHTS, LEVELS, "totals", *SUCCESS_KEYS)
"""All the keys of `info` that training reads."""


class VectorEnv(ABC):
    """The spaces are those of one env. Values are nested like them, with a first axis over envs at each leaf.

    It never resets by itself, and its caller sees to the time limit. A subclass named by `env._target_` is
    called as `(render_mode=None, num_envs=1, *, settings)`. `extras.py` has what else it may offer.
    """

    num_envs: int
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]
    independent = True
    """Whether an episode depends on its own seed and actions alone, whichever env of the batch plays it."""
    exact_state = False
    """Whether `state_dict` holds all that the future depends on. If not, episodes are replayed."""
    truncates = False
    """Whether it applies the time limit itself after all."""
    eval_batch = 1
    """The most evaluation episodes that are worth playing at once."""
    has_curriculum = False
    """Whether training calls `set_stages`."""
    reward_scalers: Sequence[str] = ()
    """The names of the wrappers that rescale its rewards for learning. Under any, `info` has `OWN_RETURN`."""
    metadata: dict[str, Any] = {}  # noqa: RUF012
    render_mode: str | None = None

    @abstractmethod
    def reset(self, indices: np.ndarray, seeds: Sequence[int]) -> Any:
        """Begin an episode in each of these envs, and return their observations alone, in that order."""

    @abstractmethod
    def step(self, actions: Any) -> Step: ...

    def set_stages(self, indices: np.ndarray, stages: Sequence[Sequence[int]]) -> None:  # noqa: B027
        """Called before each reset in training, if it `has_curriculum`.

        A stage is the run's step as the episode began, then any `LEVELS` that the one before it ended with.
        """

    def info(self, index: int) -> dict[str, Any]:
        """One env's Gymnasium `info`, as of its last step or reset. Training asks as an episode ends."""
        return {}

    def render(self) -> Any:
        """Draw the first env. As in Gymnasium, `metadata` gives the `render_modes` and `render_fps`."""
        return None

    def close(self) -> None:  # noqa: B027
        pass

    def state_dict(self) -> dict[str, Any]:
        """Arrays, generators and plain values, nested in dicts and lists."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Takes `state_dict()` back, with each generator as its `bit_generator.state`."""

    def unsaved_state(self) -> str | None:
        """Why a policy trained here would act otherwise once loaded. A new run is refused for it."""
        return None

    def persistent_state(self) -> list[Any]:
        """State that outlives an episode, which a replay cannot bring back."""
        return []

    def load_persistent_state(self, state: list[Any]) -> None:  # noqa: B027
        """Called after the replay."""


class SingleEnv(gymnasium.Env[Any, Any]):
    """A vector env of one as a Gymnasium env, with its attributes, so that any wrapper applies to it."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector = vector
        self.observation_space, self.action_space = vector.observation_space, vector.action_space
        self.metadata = vector.metadata or self.metadata
        self.render_mode = vector.render_mode

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("vector"), name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is None or not self.vector.independent:
            seed = draw_seed(self.np_random)
        observations = self.vector.reset(np.zeros(1, int), [seed])
        return unstack(self.observation_space, observations, 0), self.vector.info(0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, reward, terminated, truncated = self.vector.step(stack(self.action_space, [action]))
        observation = unstack(self.observation_space, observations, 0)
        return observation, float(reward[0]), bool(terminated[0]), bool(truncated[0]), self.vector.info(0)

    def render(self) -> Any:
        return self.vector.render()

    def close(self) -> None:
        self.vector.close()
