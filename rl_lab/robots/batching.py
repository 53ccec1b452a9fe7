"""Lets sensors and terms that are written for one robot run in a batch."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.robots.state import RobotState

Method = TypeVar("Method", bound=Callable[..., Any])


def batched(method: Method) -> Method:
    """Marks a sensor's `read` or a term's `__call__` that takes the state of many envs at once.

    The mark is on the method, so a subclass that overrides it is again taken to be written for one env.
    """
    method.batched = True  # type: ignore[attr-defined]
    return method


def is_batched(method: Callable[..., Any]) -> bool:
    return getattr(method, "batched", False)


class PerEnv:
    """Calls a one-env `method` across a batch. Each env has its own instance, which may keep state."""

    def __init__(self, first: Any, build: Callable[[], Any], num_envs: int, method: str, key: str) -> None:
        self.instances = [first, *(build() for _ in range(num_envs - 1))]
        self._method, self._key = method, key

    def __call__(self, state: RobotState) -> Any:
        methods = [getattr(self.instances[env_id], self._method) for env_id in state.copies.tolist()]
        return self._stack([method(one) for method, one in zip(methods, state.each_copy, strict=True)])

    def _stack(self, values: list[Any]) -> Any:
        if isinstance(values[0], Mapping):
            return {name: self._stack([value[name] for value in values]) for name in values[0]}
        try:
            return np.array(values, dtype=float)
        except (TypeError, ValueError):
            raise UserError(
                f"{self._key}: its {self._method} must give numbers of one shape, and gave {values[0]!r:.80}."
            ) from None
